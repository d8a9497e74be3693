package preview

import (
	"context"
	"errors"
	"fmt"
	"slices"

	"k8s.io/apimachinery/pkg/util/sets"
	workv1 "open-cluster-management.io/api/work/v1"

	"github.com/bespoke-agent/bespoke/api/v1alpha1"
	"github.com/bespoke-agent/bespoke/internal/manifest"
	"github.com/bespoke-agent/bespoke/internal/plugin/schemas"
	"github.com/bespoke-agent/bespoke/internal/render"
	"github.com/bespoke-agent/bespoke/internal/render/document"
)

// Trial checks a work whose clusters aren't known. It renders it with the rules for every cluster, and then once more
// for each rule that has a selector, as for a cluster that only this rule selects.
type Trial struct {
	Renderer *Renderer
	Kinds    *Kinds
	// Validator is nil to check no schema.
	Validator *schemas.Validator
	// CRDs are known to the clusters, and not in the work.
	CRDs []document.Fields
}

// Findings are what a Trial shows.
type Findings struct {
	Violations Violations
	Notes      []string
	// Keys are those of the objects that some cluster may get. Without a chart that couldn't be rendered, they aren't Complete.
	Keys     []manifest.Key
	Complete bool
	// Guessed are the resources of the kinds that have no CRD here.
	Guessed []string
}

// triedRule is a rule among the work's own manifests.
type triedRule struct {
	id render.RuleID
	// selective says that the rule is for some clusters only, and shared that its set is for other works too.
	selective, shared bool
	resources         []workv1.ResourceIdentifier
}

// trialRun is one work's trial.
type trialRun struct {
	Trial
	Findings
	// work has its rules without their selectors.
	work  *workv1.ManifestWork
	rules []triedRule
	crds  []*render.Object
	// untried are the rules that can't run without a cluster.
	untried []triedRule
	// noCluster is the cause of a rule's failure to read the ManagedCluster.
	noCluster error
}

// Run tries a work that renders without its rules, or fails only for a chart or an artifact.
func (t Trial) Run(ctx context.Context, work *workv1.ManifestWork) Findings {
	r := &trialRun{Trial: t, work: work.DeepCopy(), noCluster: errors.New("there is no cluster")}
	for _, crd := range t.CRDs {
		r.crds = append(r.crds, givenCRD(crd))
	}
	r.takeSelectors()
	base, common := r.renderCommon(ctx)
	r.Notes = append(r.Notes, faultsOfGiven(t.Validator, r.crds)...)
	for i := 0; base.Rendered != nil && i < len(base.Rendered.Objects); i++ {
		// A cluster may serve a version that this program's libraries have dropped, so this is no error.
		if object := &base.Rendered.Objects[i]; object.Err != nil && !neverRuns(base.Rendered, object) {
			r.Notes = append(r.Notes, fmt.Sprintf("%s %s isn't checked, and may fail: %v", object.Kind.Kind, object.Key.Name, object.Err))
		}
	}
	var mended Violations
	for _, rule := range r.rules {
		if !rule.selective {
			continue
		}
		if w := r.try(ctx, common, rule); w != nil {
			_, added := w.Violations.Split(slices.Concat(base.Violations, r.Violations))
			_, gone := base.Violations.Split(w.Violations)
			r.Violations, mended = append(r.Violations, added...), append(mended, gone...)
		}
	}
	doubtful, others := base.Violations.Split(mended)
	var certain Violations
	for _, v := range others {
		if slices.ContainsFunc(r.untried, func(rule triedRule) bool { return slices.ContainsFunc(rule.resources, v.Object.Matches) }) {
			doubtful = append(doubtful, v)
		} else {
			certain = append(certain, v)
		}
	}
	for _, message := range doubtful.Messages() {
		r.Notes = append(r.Notes, "unless a rule corrects it for each cluster, "+message)
	}
	r.Violations = append(certain, r.Violations...)
	slices.SortFunc(r.Keys, manifest.Key.Compare)
	r.Keys, r.Guessed = slices.Compact(r.Keys), sets.List(sets.New(r.Guessed...))
	return r.Findings
}

// takeSelectors makes each rule select every cluster, so that Input.Skip alone chooses the rules.
func (r *trialRun) takeSelectors() {
	for i := range r.work.Spec.Workload.Manifests {
		carried := &r.work.Spec.Workload.Manifests[i]
		fields, _ := document.DecodeObject(carried.Raw) // rendering reports a manifest that doesn't parse
		for _, rule := range rulesOf(fields) {
			tried := triedRule{
				id:     render.RuleID{Set: render.SetID{Carrier: r.work.Name, Name: document.Text(fields, "metadata", "name")}, Name: document.Text(rule, "name")},
				shared: document.At(fields, "spec", "works") != nil,
			}
			tried.resources, _ = document.Strict[[]workv1.ResourceIdentifier](rule["resources"]) // the set has compiled
			for _, selector := range []string{"placements", "clusterSets", "clusterSelector", "clusters"} {
				tried.selective = tried.selective || rule[selector] != nil
				delete(rule, selector)
			}
			r.rules = append(r.rules, tried)
		}
		if rulesOf(fields) != nil {
			carried.Raw, _ = document.Encode(fields) // it came from JSON
		}
	}
}

// renderCommon renders the work with those of the rules for every cluster that can run, and returns them too.
func (r *trialRun) renderCommon(ctx context.Context) (base *Work, common []triedRule) {
	all := slices.DeleteFunc(slices.Clone(r.rules), func(rule triedRule) bool { return rule.selective })
	base, err := r.render(ctx, r.work, nil)
	r.Complete = err == nil
	if together, err := r.render(ctx, r.work, all); err == nil {
		r.noteUnmatched(together, all...)
		r.Complete = true
		return together, all
	}
	for _, rule := range all {
		if w := r.try(ctx, common, rule); w != nil {
			base, common = w, append(common, rule)
		}
	}
	if base.Rendered == nil {
		// The other manifests can still be checked.
		plain := r.work.DeepCopy()
		plain.Spec.Workload.Manifests = slices.DeleteFunc(plain.Spec.Workload.Manifests, func(m workv1.Manifest) bool {
			fields, _ := document.DecodeObject(m.Raw) // rendering reports a manifest that doesn't parse
			return fields["kind"] == v1alpha1.BundleKind && (document.At(fields, "spec", "helm") != nil || document.At(fields, "spec", "oci") != nil)
		})
		base, _ = r.render(ctx, plain, nil)
	}
	return base, common
}

// try returns nil if the work doesn't render with one more rule.
func (r *trialRun) try(ctx context.Context, common []triedRule, rule triedRule) *Work {
	w, err := r.render(ctx, r.work, append(slices.Clip(common), rule))
	if err == nil {
		r.noteUnmatched(w, rule)
		return w
	}
	r.untried = append(r.untried, rule)
	if _, bySet := errors.AsType[*render.SetError](err); bySet && !errors.Is(err, r.noCluster) {
		r.Notes = append(r.Notes, fmt.Sprintf("a rule fails when it is tried without a cluster; check it with `kubectl bespoke render`: %v", err))
	}
	return nil
}

func (r *trialRun) noteUnmatched(w *Work, rules ...triedRule) {
	for id := range w.rules(func(use render.SetUse) []string { return use.Unmatched }) {
		if slices.ContainsFunc(rules, func(rule triedRule) bool { return rule.id == id && !rule.shared }) {
			r.Notes = append(r.Notes, fmt.Sprintf("rule %s matches no object", id))
		}
	}
}

// render records the objects that it sees. With an error, the work has none.
func (r *trialRun) render(ctx context.Context, work *workv1.ManifestWork, rules []triedRule) (w *Work, err error) {
	w = &Work{Name: work.Name, Input: render.Input{
		Work: work, Kinds: r.Kinds, Cluster: render.Cluster{Name: "cluster", Err: r.noCluster},
		Skip: func(id render.RuleID) bool {
			return !slices.ContainsFunc(rules, func(rule triedRule) bool { return rule.id == id })
		},
	}}
	if w.Rendered, err = r.Renderer.Render(ctx, &w.Input); err == nil && r.Kinds.guessAll(w.Rendered) {
		w.Rendered, err = r.Renderer.Render(ctx, &w.Input)
	}
	if err != nil {
		return w, err
	}
	keys, _ := keysOf(w.Rendered)
	r.Keys = append(r.Keys, keys...)
	for _, object := range w.Rendered.Objects {
		if m, _ := r.Kinds.find(object.Kind); m.guessed {
			r.Guessed = append(r.Guessed, object.Key.GroupResource().String())
		}
	}
	if r.Validator != nil {
		w.validate(r.Validator, append((&Cluster{}).crdsOf(w), r.crds...))
	}
	return w, nil
}
