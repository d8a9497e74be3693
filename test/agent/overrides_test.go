package agent_test

import (
	"bytes"
	"compress/gzip"
	"encoding/base64"
	"fmt"
	"strings"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	"k8s.io/apimachinery/pkg/types"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/bespoke-agent/bespoke/test/must"
)

// putOnHub creates or changes an object on the hub, and for a set waits until the agent has reported on it.
func (s *scene) putOnHub(manifest string) {
	GinkgoHelper()
	object := s.object(manifest)
	Expect(s.hub.Client.Apply(s.ctx, client.ApplyConfigurationFromUnstructured(object), client.FieldOwner("spec"), client.ForceOwnership)).To(Succeed())
	Eventually(s.setStatus(manifest)).Should(ContainSubstring(fmt.Sprint("observedGeneration:", object.GetGeneration())))
}

func (s *scene) setStatus(manifest string) func() string {
	return func() string {
		object := s.object(manifest)
		Expect(s.hub.Client.Get(s.ctx, keyOf(object), object)).To(Succeed())
		return text(object.Object["status"])
	}
}

func (s *scene) relabel(labels string) {
	GinkgoHelper()
	cluster := s.object("{apiVersion: cluster.open-cluster-management.io/v1, kind: ManagedCluster, metadata: {name: $ns}}")
	Expect(s.hub.Client.Patch(s.ctx, cluster, client.RawPatch(types.MergePatchType, s.json("{metadata: {labels: {"+labels+"}}}")))).To(Succeed())
}

func bundle(name string, tier int, manifests ...string) string {
	return fmt.Sprintf("{apiVersion: bespoke.dev/v1alpha1, kind: Bundle, metadata: {name: %s}, spec: {tier: %d, manifests: %q}}", name, tier, "---\n"+strings.Join(manifests, "\n---\n"))
}

func (s *scene) zipped(name string, manifests ...string) string {
	var packed bytes.Buffer
	writer := gzip.NewWriter(&packed)
	must.Get(writer.Write([]byte(s.expand("---\n" + strings.Join(manifests, "\n---\n")))))
	Expect(writer.Close()).To(Succeed())
	return fmt.Sprintf("{apiVersion: bespoke.dev/v1alpha1, kind: Bundle, metadata: {name: %s}, spec: {gzip: %q}}", name, base64.StdEncoding.EncodeToString(packed.Bytes()))
}

func (s *scene) overrideSpecs() {
	cm := configMap("a", "v: base")
	setTo := func(value string) string { return mergePatch("{data: {v: " + value + "}}") }

	It("renders each step as a hub set is added, edited and deleted, and the cluster relabelled", func() {
		s.allowHubSets()
		work := s.applied("w", cm)
		set := overrideSet("set", "", rule("r", "configmaps/a", setTo("one")))
		s.putOnHub(set)
		s.becomes(cm, data+note("overrides"), `{"v":"one"}set/r`)
		s.reports(work, "OverridesApplied", "True", "set/r")
		Eventually(s.setStatus(set)).Should(And(ContainSubstring("status:True"), ContainSubstring("name:"+work.Name+" rules:[r]")))

		s.putOnHub(overrideSet("set", "", rule("r", "configmaps/a", setTo("two")), rule("us", "configmaps/a", "clusterSelector: {matchLabels: {region: us}}, "+setTo("us"))))
		s.becomes(cm, data, `{"v":"two"}`)
		s.relabel("region: us")
		s.becomes(cm, data, `{"v":"us"}`)
		Expect(s.hub.Client.Delete(s.ctx, s.object(set))).To(Succeed())
		s.becomes(cm, data+note("overrides"), `{"v":"base"}`)
		Eventually(s.condition(work, "OverridesApplied")).Should(BeEmpty())
	})

	It("gives the same objects when the set comes first, and waits for a required one", func() {
		s.allowHubSets()
		writes := s.writes()
		work := s.submit("w", cm, label("bespoke.dev/requires", "set"))
		s.reports(work, "OverridesApplied", "False OverrideSetMissing")
		s.reports(work, "Progressing", "True Applying")
		s.putOnHub(overrideSet("set", "", rule("r", "configmaps/*", setTo("patched"))))
		s.succeeds(work)
		s.applied("late", configMap("b", "v: base"))
		Expect(s.field(cm, data)() + s.field(configMap("b", ""), data)()).To(Equal(`{"v":"patched"}{"v":"patched"}`))
		Expect(only("update", "configmaps")(writes())).To(BeEmpty())
	})

	It("applies region, environment and cluster rules in that order, each to its own target only", func() {
		app := deployment("a", "app:1", 1)
		work := s.applied("w", cm, app, overrideSet("set", "",
			rule("own", "configmaps/a", "clusters: [$ns], "+setTo("own")),
			rule("region", "configmaps/a", "clusterSelector: {matchLabels: {region: eu}}, "+mergePatch("{data: {v: eu, region: x}}")),
			rule("env", "configmaps/a", "clusterSets: [prod], "+mergePatch("{data: {v: prod, env: x}}")),
			rule("size", "deployments.apps/a", mergePatch("{spec: {replicas: 2}}"))))
		Expect(s.field(cm, data+note("overrides")+replicas)()).To(Equal(`{"env":"x","region":"x","v":"own"}set/env,set/region,set/own`))
		Expect(s.field(app, replicas+data)()).To(Equal("2"))
		Expect(s.manifestCondition(work, "set", "Available")()).To(HavePrefix("True"))
	})

	It("reports a misspelled target: as an error in a carried set, and in status on the hub", func() {
		s.allowHubSets()
		typo := overrideSet("set", "", rule("typo", "configmaps/aa", setTo("x")))
		s.reports(s.submit("carrier", cm, typo), "OverridesApplied", "False OverrideFailed", "typo", "$ns/aa")
		Expect(s.live(cm)).To(BeNil())
		work := s.applied("plain", configMap("b", ""))
		s.putOnHub(typo)
		Eventually(s.setStatus(typo)).Should(ContainSubstring("unmatchedRules:[typo]"))
		s.reports(work, "OverridesApplied", "True", "Matched no object here: set/typo")
		lonely := overrideSet("lonely", "works: {matchLabels: {no: one}}", rule("r", "configmaps/a", setTo("x")))
		s.putOnHub(strings.Replace(lonely, "no:", "nobody:", 1))
		Eventually(s.setStatus(lonely)).Should(ContainSubstring("selects no work"))
	})

	It("patches none of ten objects when one lacks the path, names that one, and holds no other work", func() {
		s.allowHubSets()
		var objects []string
		for i := range 9 {
			objects = append(objects, configMap(fmt.Sprint("cm-", i), "v: base"))
		}
		objects = append(objects, configMap("cm-odd", ""))
		work, other := s.applied("w", objects...), s.applied("other", cm)
		untouched := s.unmoved(version, objects...)
		set := overrideSet("set", "", rule("all", "configmaps/cm-*", jsonPatch("[{op: replace, path: /data/v, value: patched}]")))
		s.putOnHub(set)
		s.reports(work, "Degraded", "True", "set set", "rule all", "patch 1", "/data/v", "$ns/cm-odd")
		Eventually(s.setStatus(set)).Should(And(ContainSubstring("status:False"), ContainSubstring("cm-odd")))
		s.succeeds(other)
		untouched()
	})

	It("keeps the last good state on a cluster that loses a label, and goes on reporting its objects", func() {
		work := s.applied("w", cm, configMap("b", ""), overrideSet("set", "", rule("region", "configmaps/a", setTo(`"${{ cluster.labels.region }}"`))))
		untouched := s.unmoved(version+data, cm)
		s.relabel("region: null")
		s.reports(work, "OverridesApplied", "False OverrideFailed", "region")
		s.reports(work, "Available", "True")
		untouched()
		s.delete(configMap("b", ""))
		s.reports(work, "Available", "False")
		s.relabel("region: us")
		s.succeeds(work)
		Expect(s.field(cm, data)()).To(Equal(`{"v":"us"}`))
	})

	It("prunes an omitted object, and counts its manifest as Available", func() {
		work := s.applied("w", cm)
		s.revise(work, cm, overrideSet("set", "", rule("none", "configmaps/a", "omit: true")))
		s.goes(cm)
		s.reports(work, "Available", "True")
		s.succeeds(work)
	})

	It("applies Bundles by reference tier, and lists their objects only when they have trouble", func() {
		base := s.zipped("base", cm, configMap("b", ""))
		work := s.applied("w", base, bundle("overlay", 10, configMap("a", "v: overlay")))
		Expect(s.field(cm, data+note("reference-kind")+note("reference-name")+note("reference-tier"))()).To(Equal(`{"v":"overlay"}Bundleoverlay10`))
		Expect(s.latest(work).Status.ResourceStatus.Manifests).To(HaveExactElements(HaveField("ResourceMeta.Name", "base"), HaveField("ResourceMeta.Name", "overlay")))
		s.revise(work, base, bundle("overlay", 10, configMap("Invalid", "")))
		s.becomes(cm, data, `{"v":"base"}`)
		Eventually(s.manifestCondition(work, "Invalid", "Applied")).Should(HavePrefix("False"))
		Expect(s.entry(work, "Invalid").ResourceMeta.Ordinal).To(BeEquivalentTo(1))
	})

	It("keeps big integers whole", func() {
		s.allowAll()
		thing := widget("big: 9007199254740993")
		s.applied("w", widgetCRD, thing, overrideSet("set", "", rule("r", "widgets.$ns.example.com/w", mergePatch("{spec: {more: 9007199254740995}}"))))
		s.edit("kubectl-edit", thing, "{spec: {big: 9007199254740992}}")
		s.becomes(thing, "{.spec}", `{"big":9007199254740993,"more":9007199254740995}`)
	})

	It("goes on listing the rules that are in effect while a work is held for another cause", func() {
		work := s.applied("w", configMap("a", ""), overrideSet("set", "", rule("r", "configmaps/a", mergePatch("{data: {v: patched}}"))))
		s.amend(work, label("bespoke.dev/tier", "x"))
		s.reports(work, "Degraded", "True")
		s.reports(work, "OverridesApplied", "True", "set/r")
	})
}
