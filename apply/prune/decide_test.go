package prune_test

import (
	"fmt"
	"slices"
	"testing"
	"time"

	. "github.com/onsi/gomega"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"pgregory.net/rapid"
	"sigs.k8s.io/yaml"

	"github.com/bespoke-agent/bespoke/apply/prune"
	"github.com/bespoke-agent/bespoke/health"
	"github.com/bespoke-agent/bespoke/internal/manifest"
)

func now() time.Time { return time.Date(2030, 1, 1, 0, 0, 0, 0, time.UTC) }

func parse(text string) *unstructured.Unstructured {
	data, err := yaml.YAMLToJSON([]byte("{apiVersion: v1, kind: Any, " + text + "}"))
	object := &unstructured.Unstructured{}
	if err != nil || object.UnmarshalJSON(data) != nil {
		panic("bad fixture: " + text)
	}
	return object
}

func key(groupResource, name string) manifest.Key {
	parsed := schema.ParseGroupResource(groupResource)
	k := manifest.Key{Group: parsed.Group, Resource: parsed.Resource, Namespace: "shop", Name: name}
	if k.IsContainer() || k.IsWebhook() || slices.Contains([]string{"clusterroles", "clusterrolebindings", "persistentvolumes"}, k.Resource) {
		k.Namespace = ""
	}
	return k
}

// object is owned by the work, and was looked into: it holds the given data, and has no marks inside.
func object(groupResource, live, data string) prune.Object {
	return prune.Object{
		Key: key(groupResource, "x"), Live: parse(live), Work: "shop", Cause: prune.Dropped, Owned: true,
		Data: &prune.Data{Reason: data}, Marks: &prune.Marks{},
	}
}

const (
	crds     = "customresourcedefinitions.apiextensions.k8s.io"
	webhooks = "validatingwebhookconfigurations.admissionregistration.k8s.io"
)

func secret(kind, writer string) prune.Object {
	return object("secrets", fmt.Sprintf(`type: %q, data: {a: YQ==}, metadata: {managedFields: [
 {manager: %s, operation: Update, fieldsType: FieldsV1, fieldsV1: {"f:data": {"f:a": {}}}}]}`, kind, writer), "")
}

func holdingData() map[string]prune.Object {
	return map[string]prune.Object{
		"a claim":                           object("persistentvolumeclaims", "", ""),
		"a volume":                          object("persistentvolumes", "", ""),
		"a Secret with a generated key":     secret("Opaque", "server"),
		"a Secret without managed fields":   object("secrets", "data: {a: YQ==}", ""),
		"a pull secret made by hand":        secret("kubernetes.io/dockercfg", "kubectl-create"),
		"a Namespace with a claim":          object("namespaces", "", "it contains a claim"),
		"a StatefulSet that owns a claim":   object("statefulsets.apps", "", "it owns a claim"),
		"a StatefulSet that is about to":    object("statefulsets.apps", "spec: {volumeClaimTemplates: [{}], persistentVolumeClaimRetentionPolicy: {whenDeleted: Delete}}", ""),
		"a custom resource that owns one":   object("clusters.postgres.example.com", "", "it owns a claim"),
		"a CRD with instances":              object(crds, "", "it contains an instance"),
		"a custom resource that can't tell": object("gateways.gateway.networking.k8s.io", "", "the agent can't tell"),
	}
}

func holdingNone() map[string]prune.Object {
	openShift := secret("kubernetes.io/dockercfg", "openshift-controller-manager")
	openShift.Live.SetAnnotations(map[string]string{"kubernetes.io/service-account.name": "app"})
	return map[string]prune.Object{
		"a ConfigMap":                     object("configmaps", "data: {a: b}", ""),
		"a Deployment":                    object("deployments.apps", "", "is never asked"),
		"a Secret that a work wrote":      secret("Opaque", "work-agent"),
		"a service account's token":       secret("kubernetes.io/service-account-token", "kube-controller-manager"),
		"a service account's pull secret": openShift,
		"a StatefulSet that retains":      object("statefulsets.apps", "spec: {volumeClaimTemplates: [{}]}", ""),
		"a custom resource":               object("widgets.example.com", "", ""),
	}
}

// The causes, in the order of the table's columns.
func causes() []prune.Cause {
	return []prune.Cause{prune.WorkDeleted, prune.SetWorkDeleted, prune.Dropped, prune.Omitted, prune.Evicted, prune.Recreated}
}

func marked(field, name, value string) func(*prune.Object) {
	return func(o *prune.Object) {
		_ = unstructured.SetNestedField(o.Live.Object, value, "metadata", field, name)
	}
}

func TestTheTable(t *testing.T) {
	const deleted, left = prune.Delete, prune.Leave
	asItIs := func(*prune.Object) {}
	inManifest := func(keep manifest.Keep) func(*prune.Object) { return func(o *prune.Object) { o.Keep = keep } }
	empty := func() map[string]prune.Object {
		return map[string]prune.Object{"a Namespace": object("namespaces", "", ""), "a CRD": object(crds, "", "")}
	}
	always := []prune.Action{left, left, left, left, left, left}
	for _, row := range []struct {
		name    string
		objects func() map[string]prune.Object
		mark    func(*prune.Object)
		// fates are for: its work is deleted, a replica set's work is deleted, dropped, omitted, evicted, recreated.
		fates []prune.Action
	}{
		{"marked to keep in its manifest", holdingNone, inManifest(manifest.KeepAlways), always},
		{"marked to keep live", holdingNone, marked("annotations", "bespoke.dev/keep", "true"), always},
		{"marked to keep by Helm", empty, marked("annotations", "helm.sh/resource-policy", "keep"), always},
		{"marked to keep live, and not to in its manifest", holdingData, func(o *prune.Object) {
			o.Keep = manifest.KeepNever
			marked("labels", "kustomize.toolkit.fluxcd.io/prune", "disabled")(o)
		}, always},
		{"marked not to keep in its manifest", holdingData, inManifest(manifest.KeepNever), []prune.Action{deleted, deleted, deleted, left, left, left}},
		{"marked not to keep, but only live", holdingData, marked("annotations", "bespoke.dev/keep", "false"), []prune.Action{deleted, left, left, left, left, left}},
		{"holding data", holdingData, asItIs, []prune.Action{deleted, left, left, left, left, left}},
		{"an empty Namespace or CRD", empty, asItIs, []prune.Action{deleted, deleted, deleted, left, left, left}},
		{"anything else", holdingNone, asItIs, []prune.Action{deleted, deleted, deleted, deleted, deleted, deleted}},
	} {
		for name, o := range row.objects() {
			t.Run(row.name+"/"+name, func(t *testing.T) {
				row.mark(&o)
				var fates []prune.Action
				for _, o.Cause = range causes() {
					fates = append(fates, prune.Decide(o, now()).Action)
				}
				NewWithT(t).Expect(fates).To(Equal(row.fates))
			})
		}
	}
}

func TestWhatComesBeforeAndAfterTheTable(t *testing.T) {
	type change = func(*prune.Object)
	var (
		settings  = func() prune.Object { return object("configmaps", "", "") }
		service   = func() prune.Object { return object("services", "", "") }
		claim     = func() prune.Object { return object("persistentvolumeclaims", "", "") }
		namespace = func() prune.Object { return object("namespaces", "", "") }
		crd       = func() prune.Object { return object(crds, "", "") }
		webhook   = func() prune.Object { return object(webhooks, "", "") }
		database  = func() prune.Object { return object("statefulsets.apps", "", "it owns a claim") }

		failing     = func(o *prune.Object) { o.Revision.Unapplied = "deployments.apps typo/web" }
		workDeleted = func(o *prune.Object) { o.Cause = prune.WorkDeleted }
		claimed     = func(o *prune.Object) { o.Claimant = "other" }
		orphaned    = func(o *prune.Object) { o.Orphaned = true }
		rolling     = func(o *prune.Object) { o.Revision.Rolling = "deployments.apps shop/web" }
		finalizing  = func(o *prune.Object) { o.Siblings.Finalizing = "widgets.example.com shop/w" }
		restored    = func(o *prune.Object) { o.Revision.Restored = true }
		needed      = func(o *prune.Object) { o.Needed = "configmaps x/a, which work other claims" }
		inGrace     = func(o *prune.Object) { o.GraceEnds = now().Add(time.Minute) }
		expendable  = func(o *prune.Object) { o.Keep = manifest.KeepNever }
		undeletable = func(o *prune.Object) { o.Undeletable = true }
		absent      = func(o *prune.Object) { o.Live = nil }
		paused      = marked("annotations", "bespoke.dev/paused-until", "2031-01-01T00:00:00Z")
		inTheWay    = marked("annotations", "bespoke.dev/keep", "false")
	)
	unplaced := func(name string) change {
		return func(o *prune.Object) { o.Revision.Unapplied, o.Revision.Unplaced = "Typo shop/"+name, []string{name} }
	}
	serving := func(action prune.Action) change {
		return func(o *prune.Object) {
			o.Siblings.Serves = prune.Dependent{Key: key(webhooks, "check"), Action: action}
		}
	}
	for _, c := range []struct {
		name    string
		object  func() prune.Object
		changes []change
		action  prune.Action
		reason  string
	}{
		{"an object that is gone is forgotten", settings, []change{absent}, prune.Forget, ""},
		{"but not before the revision is applied", settings, []change{absent, failing}, prune.Wait, ""},
		{"one that the work doesn't own is forgotten", claim, []change{func(o *prune.Object) { o.Owned = false }}, prune.Forget, ""},
		{"another of the same name loses the owner", settings, []change{func(o *prune.Object) { o.Replaced = true }}, prune.Disown, ""},
		{"orphaning comes first", claim, []change{orphaned, expendable, failing}, prune.Disown, ""},
		{"so does another owner", claim, []change{workDeleted, func(o *prune.Object) { o.Shared = true }}, prune.Disown, ""},
		{"so does another work's claim", claim, []change{claimed, expendable, failing}, prune.HandOver, ""},
		{"a pause stops even orphaning", claim, []change{paused, orphaned}, prune.Wait, "is paused until 2031"},
		{"a claim that may be unseen is waited for", settings, []change{func(o *prune.Object) { o.ClaimsUnknown = true }}, prune.Wait, "one may claim it"},

		{"nothing is pruned while a manifest fails", settings, []change{failing}, prune.Wait, "until deployments.apps typo/web is applied"},
		{"nor left", claim, []change{failing}, prune.Wait, "typo/web"},
		{"unless it is marked as being in the way", service, []change{failing, inTheWay, finalizing}, prune.Delete, ""},
		{"also in its manifest", settings, []change{failing, expendable, rolling}, prune.Delete, ""},
		{"which doesn't give up data if only marked live", claim, []change{failing, inTheWay}, prune.Leave, "volume's data"},
		{"nor an object that a misspelt manifest may stand for", settings, []change{unplaced("x"), expendable}, prune.Wait, "Typo shop/x"},
		{"or a nameless one", settings, []change{unplaced(""), expendable}, prune.Wait, "Typo"},
		{"one of another name doesn't stand for it", settings, []change{unplaced("y"), expendable}, prune.Delete, ""},
		{"a work with a misspelt manifest hands nothing over", settings, []change{unplaced("y"), claimed}, prune.Wait, "Typo"},
		{"a deleted work's last revision doesn't matter", settings, []change{failing, restored, rolling, workDeleted}, prune.Delete, ""},
		{"settings outlast the old pods", settings, []change{rolling, expendable}, prune.Wait, "shop/web may have pods of an earlier revision"},
		{"also those of a dropped workload", settings, []change{func(o *prune.Object) { o.Siblings.Running = "old" }}, prune.Wait, "old may have pods"},
		{"a Service doesn't", service, []change{rolling}, prune.Delete, ""},
		{"a restored work prunes nothing", settings, []change{restored, expendable}, prune.Wait, "generation went backwards"},
		{"nor does one without manifests", settings, []change{func(o *prune.Object) { o.Revision.Empty = true }}, prune.Wait, "yields no object"},

		{"what may serve a custom resource outlasts it", service, []change{finalizing, workDeleted}, prune.Wait, "goes after widgets.example.com shop/w"},
		{"data is left without waiting for that", database, []change{finalizing}, prune.Leave, "work shop dropped it, but it owns a claim"},
		{"the CRD of another kind doesn't wait", crd, []change{finalizing, workDeleted}, prune.Delete, ""},
		{"a pool that holds data is not left to run twice", database, []change{func(o *prune.Object) { o.Pool = true }}, prune.Wait, "is not retired"},

		{"a webhook that can't be deleted goes with its work", webhook, []change{undeletable, workDeleted}, prune.Collect, ""},
		{"and so does what serves it", service, []change{serving(prune.Collect), workDeleted}, prune.Collect, ""},
		{"unless that holds data", database, []change{serving(prune.Collect), func(o *prune.Object) { o.Cause = prune.Evicted }}, prune.Leave, "was evicted"},
		{"a dropped one stays, naming the right", webhook, []change{undeletable}, prune.Wait, "the right to delete " + webhooks},
		{"with what serves it", service, []change{serving(prune.Wait), failing, inTheWay}, prune.Wait, "it serves " + webhooks + " check"},
		{"what serves a webhook that is left is left", service, []change{serving(prune.Leave), workDeleted, expendable}, prune.Leave, "check, which stays"},

		{"a Namespace is left with what was left in it", namespace, []change{workDeleted, expendable, func(o *prune.Object) { o.LeftInside = "a" }}, prune.Leave, "contains a"},
		{"also by another work", crd, []change{workDeleted, func(o *prune.Object) { o.Marks.Kept = "it contains a, which was left" }}, prune.Leave, "contains a"},
		{"it waits for a paused object in it", namespace, []change{workDeleted, func(o *prune.Object) { o.Marks.Paused = "a, which is paused" }}, prune.Wait, "is paused"},
		{"and for its contents", namespace, []change{workDeleted, func(o *prune.Object) { o.Siblings.PendingInside = "a" }}, prune.Wait, "goes after its contents"},
		{"a dropped one waits while a work needs something in it", namespace, []change{needed}, prune.Wait, "which work other claims"},
		{"a deleted work can't wait for that", namespace, []change{needed, workDeleted}, prune.Leave, "which work other claims"},
		{"but a replica set's CRD gives other deletions a moment to arrive", crd, []change{needed, inGrace, func(o *prune.Object) { o.Cause = prune.SetWorkDeleted }}, prune.Wait, "waits a moment"},
		{"an owner is left with a claim that is marked", database, []change{workDeleted, func(o *prune.Object) { o.Marks.Kept = "it owns a" }}, prune.Leave, "it owns a"},
		{"a dropped one gives another work time to claim it", namespace, []change{inGrace}, prune.Wait, "deleted at 2030-01-01T00:01:00Z"},
		{"unless its manifest gave it up", namespace, []change{inGrace, expendable}, prune.Delete, ""},

		{"its data is asked for when the answer matters", namespace, []change{func(o *prune.Object) { o.Data = nil }}, prune.ReadData, ""},
		{"and only then", database, []change{workDeleted, func(o *prune.Object) { o.Data = nil }}, prune.Delete, ""},
		{"its marks are asked for last", namespace, []change{func(o *prune.Object) { o.Marks = nil }}, prune.ReadMarks, ""},
		{"and not during the grace period", namespace, []change{inGrace, func(o *prune.Object) { o.Marks = nil }}, prune.Wait, "was dropped"},
	} {
		t.Run(c.name, func(t *testing.T) {
			o := c.object()
			for _, change := range c.changes {
				change(&o)
			}
			NewWithT(t).Expect(prune.Decide(o, now())).To(And(HaveField("Action", c.action), HaveField("Reason", ContainSubstring(c.reason))))
		})
	}
}

func TestASecretIsRecreatedIfItsManifestStatesEveryKey(t *testing.T) {
	o := secret("Opaque", "kubectl-create")
	o.Live.SetKind("Secret")
	o.Cause, o.Replacement = prune.Recreated, parse("data: {b: Yg==}")
	g := NewWithT(t)
	g.Expect(prune.Decide(o, now()).Reason).To(HavePrefix("it is never recreated, since it has keys that no work wrote (a)"))
	o.Replacement = parse("data: {a: Yg==}")
	g.Expect(prune.Decide(o, now()).Action).To(Equal(prune.Delete))
}

func TestADroppedCRDHoldsUpItsOperatorOnlyWhileAnInstanceIsFinalized(t *testing.T) {
	o := object(crds, "", "")
	o.GraceEnds = now().Add(time.Minute)
	for _, o.Data.Finalizing = range []bool{false, true} {
		NewWithT(t).Expect(prune.Decide(o, now())).To(And(HaveField("Action", prune.Wait), HaveField("Idle", !o.Data.Finalizing)))
	}
}

func TestAPauseUsesUpNoDeadlineAndEndsOnTime(t *testing.T) {
	o := object("configmaps", `metadata: {annotations: {bespoke.dev/paused-until: "2030-01-01T01:00:00Z"}}`, "")
	g := NewWithT(t)
	g.Expect(prune.Decide(o, now())).To(And(HaveField("State", health.Paused), HaveField("Retry", time.Hour)))
	g.Expect(prune.Decide(o, now().Add(time.Hour)).Action).To(Equal(prune.Delete))
}

// Whatever else is true of it, data goes only on purpose.
func TestNoCombinationOfFactsLosesData(t *testing.T) {
	objects := holdingData()
	var names []string
	for name := range objects {
		names = append(names, name)
	}
	slices.Sort(names)
	rapid.Check(t, func(t *rapid.T) {
		flag := func(name string) bool { return rapid.IntRange(0, 5).Draw(t, name) == 5 }
		word := func(name string) string { return rapid.SampledFrom([]string{"", "", "", "", name}).Draw(t, name) }
		o := objects[rapid.SampledFrom(names).Draw(t, "object")]
		o.Live = o.Live.DeepCopy()
		o.Cause = rapid.SampledFrom(causes()).Draw(t, "cause")
		o.Keep = rapid.SampledFrom([]manifest.Keep{"", manifest.KeepAlways, manifest.KeepNever}).Draw(t, "keep")
		liveKeep := rapid.SampledFrom([]string{"false", "true"}).Draw(t, "live")
		marked("annotations", "bespoke.dev/keep", liveKeep)(&o)
		o.Orphaned, o.Shared, o.Claimant, o.ClaimsUnknown = flag("orphaned"), flag("shared"), word("claimant"), flag("unknown")
		o.Pool, o.Undeletable, o.Needed = flag("pool"), flag("undeletable"), word("needed")
		o.Revision = prune.Revision{Restored: flag("restored"), Unapplied: word("unapplied"), Rolling: word("rolling")}
		o.Siblings = prune.Siblings{Finalizing: word("finalizing"), PendingInside: word("pending")}
		o.Siblings.Serves.Action = rapid.SampledFrom([]prune.Action{0, prune.Wait, prune.Collect}).Draw(t, "serves")

		if action := prune.Decide(o, now()).Action; action != prune.Delete && action != prune.Collect {
			return
		}
		givenUp := o.Keep == manifest.KeepNever && (o.Cause == prune.Dropped || o.Cause == prune.SetWorkDeleted)
		kept := o.Keep == manifest.KeepAlways || liveKeep == "true" || o.Orphaned || o.Shared || o.Claimant != "" || o.ClaimsUnknown
		if kept || o.Cause != prune.WorkDeleted && !givenUp {
			t.Fatalf("%+v is deleted", o)
		}
	})
}
