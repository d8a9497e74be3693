package handback

import (
	"fmt"
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/api/meta"
	clusterv1alpha1 "open-cluster-management.io/api/cluster/v1alpha1"
	workv1 "open-cluster-management.io/api/work/v1"

	"github.com/bespoke-agent/bespoke/api/v1alpha1"
	"github.com/bespoke-agent/bespoke/internal/hub/rollout"
	"github.com/bespoke-agent/bespoke/internal/manifest"
	"github.com/bespoke-agent/bespoke/internal/plugin/preview"
	"github.com/bespoke-agent/bespoke/internal/plugin/source"
	"github.com/bespoke-agent/bespoke/internal/render"
	"github.com/bespoke-agent/bespoke/internal/render/document"
)

// Review is what would become of one work under OCM's agent.
type Review struct {
	Work string `json:"work"`
	// Problems are why that agent would fail, or would apply something else.
	Problems []string `json:"problems,omitempty"`
	// Warnings are what the work relies on, and would lose.
	Warnings []string `json:"warnings,omitempty"`
}

// Reviews covers the works of a cluster about which there is something to say.
func Reviews(hub *source.Fleet, cluster *preview.Cluster) []Review {
	reviews := []Review{}
	for _, w := range cluster.Works {
		r := Review{Work: w.HubName, Problems: slices.Concat(manifestProblems(w.Input.Work), overrideProblems(w, hub.SetsForbidden))}
		for i := 0; w.Rendered != nil && i < len(w.Rendered.Objects); i++ {
			object := &w.Rendered.Objects[i]
			r.Problems = append(r.Problems, objectProblems(cluster, w, object)...)
			r.Warnings = append(r.Warnings, objectWarnings(object, w.Options(object))...)
		}
		r.Problems = append(r.Problems, revisionProblems(w.Input.Work)...)
		if stallsRollout(hub, w.Input.Work) {
			r.Warnings = append(r.Warnings, "its set rolls out progressively, and stalls at a cluster that reports no Progressing condition; "+
				"add a condition rule for Progressing, or use the strategy All")
		}
		if len(r.Problems)+len(r.Warnings) > 0 {
			reviews = append(reviews, r)
		}
	}
	return reviews
}

// manifestProblems reads the spec itself, and so also covers a work that can't be rendered.
func manifestProblems(work *workv1.ManifestWork) (problems []string) {
	for i, m := range work.Spec.Workload.Manifests {
		fields, _ := document.DecodeObject(m.Raw) // neither agent applies a manifest that doesn't parse
		version, kind := document.Text(fields, "apiVersion"), document.Text(fields, "kind")
		ours := strings.HasPrefix(version, v1alpha1.GroupName+"/")
		switch {
		case ours && kind == v1alpha1.OverrideSetKind:
			problems = append(problems, fmt.Sprintf("manifest %d is an OverrideSet, which OCM's agent can't apply; remove it", i+1))
		case ours && kind == v1alpha1.WorkPolicyKind:
			problems = append(problems, fmt.Sprintf("manifest %d is a WorkPolicy, which OCM's agent can't apply; remove it", i+1))
		case ours && kind == v1alpha1.BundleKind, version == "v1" && kind == "List":
			problems = append(problems, fmt.Sprintf("manifest %d is a %s, which OCM's agent can't apply; replace it with its manifests", i+1, kind))
		}
	}
	return problems
}

func overrideProblems(w *preview.Work, setsForbidden bool) []string {
	if w.Unknown != nil {
		return []string{"it needs a chart, an artifact or values of the cluster, and OCM's agent reads none of them; put its objects in the work as the cluster has them"}
	}
	if w.Rendered == nil {
		return []string{"Bespoke can't render it, and OCM's agent would apply it as it is written: " + strings.Join(w.Errors, "; ")}
	}
	const fix = "OCM's agent would apply the manifests unpatched; put the output of `kubectl bespoke render` in their place"
	var rules []string
	for _, use := range w.Rendered.Sets {
		for _, rule := range use.Matched {
			rules = append(rules, use.ID.Name+"/"+rule)
		}
	}
	switch {
	case len(rules) > 0:
		return []string{"it is patched by " + source.Abridge(rules) + ", and " + fix}
	case setsForbidden && meta.FindStatusCondition(w.Input.Work.Status.Conditions, v1alpha1.ConditionOverridesApplied) != nil:
		return []string{"a set that you may not list may patch it, and " + fix}
	}
	return nil
}

func objectProblems(cluster *preview.Cluster, w *preview.Work, object *render.Object) (problems []string) {
	if settlement := cluster.Settlements[object.Key]; settlement.Standings[w.Name].Lost() {
		winner := cluster.Works[slices.IndexFunc(cluster.Works, func(other *preview.Work) bool { return other.Name == settlement.Winner.Work })]
		problems = append(problems, fmt.Sprintf("%s: work %s wins it, and OCM's agent would have the two overwrite each other; list it in only one",
			object.Key, winner.HubName))
	}
	if object.Hook != nil {
		problems = append(problems, fmt.Sprintf("%s is a %.60q hook, which OCM's agent would apply at once; remove it", object.Key, object.Hook.Stated))
	}
	if object.Err != nil || object.Key.Namespace != "" || object.Bundled {
		return problems
	}
	written, _ := document.DecodeObject(w.Input.Work.Spec.Workload.Manifests[object.Ordinal].Raw) // it has been rendered
	if document.Text(written, "metadata", "namespace") != "" && document.Text(written, "kind") == object.Kind.Kind &&
		!ignoresNamespace(object.Key, w.Options(object).Strategy) {
		problems = append(problems, fmt.Sprintf("%s is cluster-scoped but names a namespace, on which OCM's agent fails; remove that", object.Key))
	}
	return problems
}

// ignoresNamespace covers the cluster-scoped kinds that OCM's agent updates with code of their own.
func ignoresNamespace(key manifest.Key, strategy workv1.UpdateStrategyType) bool {
	return strategy == workv1.UpdateStrategyTypeUpdate && slices.Contains([]string{
		"namespaces", "customresourcedefinitions", "clusterroles", "clusterrolebindings", "storageclasses", "csidrivers", "volumesnapshotclasses",
		"mutatingwebhookconfigurations", "validatingwebhookconfigurations", "validatingadmissionpolicies", "validatingadmissionpolicybindings",
	}, key.Resource)
}

func objectWarnings(object *render.Object, options manifest.Options) (warnings []string) {
	warn := func(when bool, text string) {
		if when {
			warnings = append(warnings, object.Key.String()+" "+text)
		}
	}
	warn(object.Key.Is("statefulsets.apps") && slices.ContainsFunc(options.FeedbackRules, func(r workv1.FeedbackRule) bool { return r.Type == workv1.WellKnownStatusType }),
		"has WellKnownStatus feedback, which OCM's agent lacks for its kind; use JSONPaths")
	if options.Strategy == workv1.UpdateStrategyTypeReadOnly {
		return warnings
	}
	fields, _ := document.DecodeObject(object.JSON) // a manifest that doesn't parse has none of these
	warn(object.Wave != 0, "has a wave, which OCM's agent ignores")
	warn(object.Keep == manifest.KeepAlways && !options.Orphan, "is marked to keep, which OCM's agent ignores; orphan it in deleteOption")
	warn(document.Text(fields, "metadata", "annotations", v1alpha1.OnImmutableKey) != "",
		"has "+v1alpha1.OnImmutableKey+", which OCM's agent ignores, so a change to an immutable field will fail")
	warn(object.Key.Is("jobs.batch") && document.At(fields, "spec", "ttlSecondsAfterFinished") != nil && !hasRule(options.ConditionRules, workv1.ManifestComplete),
		"deletes itself once it has finished, and OCM's agent would run it again; remove it from the work, or add a condition rule for Complete")
	return warnings
}

func hasRule(rules []workv1.ConditionRule, conditionType string) bool {
	return slices.ContainsFunc(rules, func(rule workv1.ConditionRule) bool { return rule.Condition == conditionType })
}

func revisionProblems(work *workv1.ManifestWork) []string {
	switch reported := rollout.ReadWork(work); {
	case reported.Rollback != nil && reported.Rollback.Done:
		return []string{"its revision was rolled back, and OCM's agent would apply the failed one again at once; revert it on the hub, or correct it"}
	case reported.Gate == rollout.WindowGate:
		return []string{"a change waits for a window, and OCM's agent would apply it at once; wait for the window, or revert the change on the hub"}
	case reported.Gate == rollout.ApprovalGate:
		return []string{"its revision awaits approval, for which OCM's agent doesn't wait; approve it, or revert it on the hub"}
	case unfinished(work):
		return []string{"its revision is unfinished, so it may still own objects that it has dropped, " +
			"and OCM's agent would delete those, volumes included; wait for Progressing=False, or put back what it dropped and remove what fails"}
	}
	return nil
}

// unfinished reports whether Bespoke has yet to complete the work's present revision, and so may have yet to prune.
func unfinished(work *workv1.ManifestWork) bool {
	c := meta.FindStatusCondition(work.Status.Conditions, workv1.WorkProgressing)
	return c != nil && slices.Contains(ownReasons(c.Type), c.Reason) &&
		(c.Reason != workv1.WorkProgressingReasonCompleted || c.ObservedGeneration != work.Generation)
}

func stallsRollout(hub *source.Fleet, work *workv1.ManifestWork) bool {
	if slices.ContainsFunc(work.Spec.ManifestConfigs, func(c workv1.ManifestConfigOption) bool { return hasRule(c.ConditionRules, workv1.WorkProgressing) }) {
		return false
	}
	for name, set := range hub.ReplicaSets {
		if rollout.Owner(name.Namespace, name.Name) != work.Labels[rollout.OwnerLabel] {
			continue
		}
		for _, ref := range set.Spec.PlacementRefs {
			if ref.Name == work.Labels[rollout.PlacementLabel] && ref.RolloutStrategy.Type != clusterv1alpha1.All {
				return true
			}
		}
	}
	return false
}
