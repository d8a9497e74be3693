package preview

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"

	"k8s.io/apimachinery/pkg/api/meta"
	"k8s.io/apimachinery/pkg/types"
	clusterv1beta2 "open-cluster-management.io/api/cluster/v1beta2"
	workv1 "open-cluster-management.io/api/work/v1"

	"github.com/bespoke-agent/bespoke/api/v1alpha1"
	"github.com/bespoke-agent/bespoke/internal/hub/placement"
	"github.com/bespoke-agent/bespoke/internal/manifest"
	"github.com/bespoke-agent/bespoke/internal/render"
	"github.com/bespoke-agent/bespoke/internal/tier"
)

// Cluster is what one cluster gets.
type Cluster struct {
	Name string
	// Works are sorted by name.
	Works []*Work
	// Settlements are those of the objects that several works claim.
	Settlements map[manifest.Key]tier.Settlement
}

// Work is one work as a cluster gets it.
type Work struct {
	Name string
	// HubName is the name of the work on the hub, if it is there.
	HubName string
	// Affected works are part of the change, or selected by one of its sets.
	Affected bool
	Input    render.Input
	// Rendered is nil for a work that is held, or that can't be previewed. Unknown then says why it can't.
	Rendered      *render.Result
	Unknown       error
	Errors, Notes []string
	// Caveats say what only the spoke knows.
	Caveats []string
	// Unmatched is what the work and its sets say of objects that it doesn't have.
	Unmatched []Unmatched
	// Violations is empty until Result.Validate has run.
	Violations Violations
}

// Work returns the work of that name, or nil.
func (c *Cluster) Work(name string) *Work {
	if i, found := slices.BinarySearchFunc(c.Works, name, func(w *Work, name string) int { return cmp.Compare(w.Name, name) }); found {
		return c.Works[i]
	}
	return nil
}

// Lists reports whether the work yields the object with this key.
func (w *Work) Lists(key manifest.Key) bool {
	return w.Rendered != nil && slices.ContainsFunc(w.Rendered.Objects, func(object render.Object) bool { return object.Key == key })
}

// Options returns what the work says about one of its objects, besides its manifest.
func (w *Work) Options(object *render.Object) manifest.Options {
	return manifest.OptionsFor(&w.Input.Work.Spec, object.Key, object.Source)
}

// Writes reports whether the work's content for an object is what the cluster gets.
func (c *Cluster) Writes(w *Work, object *render.Object) bool {
	settlement, shared := c.Settlements[object.Key]
	standing := settlement.Standings[w.Name]
	return object.Err == nil && w.Options(object).Strategy != workv1.UpdateStrategyTypeReadOnly &&
		(!shared || object.Hook != nil || standing == tier.Wins || standing == tier.Coexists || standing == tier.Merges)
}

func (l *layout) cluster(ctx context.Context, name string) *Cluster {
	subject := render.Cluster{Name: name, Managed: l.fleet.Clusters[types.NamespacedName{Name: name}]}
	if subject.Managed == nil {
		subject.Err = errors.New("its ManagedCluster is not in the input")
	}
	var sets, changed []*render.Set
	add := func(isChanged bool, more ...*render.Set) {
		sets = append(sets, more...)
		if isChanged {
			changed = append(changed, more...)
		}
	}
	for _, set := range l.sets[name] {
		add(set.changed, set.Set)
	}
	for _, w := range l.works[name] {
		add(w.changed, w.carried...)
	}
	slices.SortFunc(sets, func(a, b *render.Set) int {
		return cmp.Or(cmp.Compare(a.ID.Name, b.ID.Name), cmp.Compare(a.ID.Carrier, b.ID.Carrier))
	})
	c := &Cluster{Name: name}
	for _, workName := range slices.Sorted(maps.Keys(l.works[name])) {
		source := l.works[name][workName]
		w := &Work{Name: workName, Input: render.Input{Work: source.ManifestWork, Sets: sets, Cluster: subject, Kinds: l.kinds}}
		w.Affected = source.changed || slices.ContainsFunc(changed, func(set *render.Set) bool { return set.Selects(source.ManifestWork) })
		if source.onHub != nil {
			w.HubName = source.onHub.Name
		}
		l.render(ctx, w)
		c.Works = append(c.Works, w)
	}
	l.holdForCarriers(ctx, c, sets)
	l.findUnmatched(c, sets)
	l.settle(c)
	l.checkDependencies(c)
	return c
}

func (l *layout) render(ctx context.Context, w *Work) {
	rendered, err := l.renderer.Render(ctx, &w.Input)
	if _, bySource := errors.AsType[*render.SourceError](err); err != nil && !bySource {
		// The rules may have failed on a kind that has yet to be guessed.
		unpatched := w.Input
		unpatched.Skip = func(render.RuleID) bool { return true }
		rendered, _ = l.renderer.Render(ctx, &unpatched)
	}
	base := rendered
	if base != nil && l.kinds.guessAll(base) {
		rendered, err = l.renderer.Render(ctx, &w.Input)
	}
	w.Rendered, w.Unknown, w.Errors, w.Notes, w.Caveats = nil, nil, nil, nil, nil
	for _, set := range w.Input.Sets {
		if set.Selects(w.Input.Work) {
			w.Errors = append(w.Errors, l.checkClusterSets(set)...)
		}
	}
	if unknown, is := errors.AsType[*UnknownError](err); is {
		w.Unknown = err
		if unknown.Fixable {
			w.Errors = append(w.Errors, err.Error())
		} else {
			w.Caveats = []string{"its objects are left out: " + strings.TrimSpace(err.Error())}
		}
		return
	}
	if err != nil {
		w.Errors = append(w.Errors, err.Error())
		if base != nil {
			l.noteGuesses(w, base.Objects)
		}
		return
	}
	w.Rendered = rendered
	w.Caveats = l.renderer.caveats(w)
	for _, object := range rendered.Objects {
		if object.Err != nil && !neverRuns(rendered, &object) {
			w.Errors = append(w.Errors, fmt.Sprintf("manifest %d: %v", object.Ordinal+1, object.Err))
		}
	}
}

func (l *layout) noteGuesses(w *Work, objects []render.Object) {
	for _, object := range objects {
		if m, _ := l.kinds.find(object.Kind); m.guessed {
			w.Notes = append(w.Notes, fmt.Sprintf("the resource of %s was guessed to be %s, and rules may depend on that; pass its CRD to be sure", object.Kind.Kind, m.resource))
		}
	}
}

// holdForCarriers renders the works again if a held carrier holds others.
func (l *layout) holdForCarriers(ctx context.Context, c *Cluster, sets []*render.Set) {
	carriers := map[string]*Work{}
	for _, w := range c.Works {
		if slices.ContainsFunc(l.works[c.Name][w.Name].carried, (*render.Set).Shared) {
			carriers[w.Name] = w
		}
	}
	resolved := render.ResolveSets(sets, slices.Collect(maps.Keys(carriers)), func(resolved render.ResolvedSets, name string) error {
		input := carriers[name].Input
		input.Sets = resolved.Sets
		_, err := l.renderer.Render(ctx, &input)
		if _, unknown := errors.AsType[*UnknownError](err); unknown {
			return nil
		}
		return err
	})
	for _, w := range c.Works {
		w.Input.Sets = resolved.Sets
		if len(resolved.Held) > 0 && w.Rendered != nil {
			l.render(ctx, w)
		}
	}
}

// checkClusterSets finds the rules that would silently select nothing, since a spoke sees only its own labels.
func (l *layout) checkClusterSets(set *render.Set) (faults []string) {
	for rule, name := range set.ClusterSets() {
		at := fmt.Sprintf("set %s, rule %s: the cluster set %s", rule.Set.Name, rule.Name, name)
		switch found := l.fleet.ClusterSets[types.NamespacedName{Name: name}]; {
		case name == placement.GlobalSet:
		case found == nil && (l.fleet.Online || len(l.fleet.ClusterSets) > 0):
			faults = append(faults, fmt.Sprintf("%s does not exist; create that ManagedClusterSet, or go by the label alone with clusterSelector: {matchLabels: {%s: %q}}", at, clusterv1beta2.ClusterSetLabel, name))
		case found != nil && found.Spec.ClusterSelector.SelectorType == clusterv1beta2.LabelSelector:
			selector, _ := json.Marshal(found.Spec.ClusterSelector.LabelSelector) // it came from JSON
			faults = append(faults, fmt.Sprintf("%s selects by labels, which a spoke can't see; use clusterSelector: %s", at, selector))
		}
	}
	return faults
}

func (l *layout) settle(c *Cluster) {
	if len(c.Works) < 2 {
		return
	}
	claims, byName := map[manifest.Key][]tier.Claim{}, map[string]*Work{}
	for _, w := range c.Works {
		byName[w.Name] = w
		if w.Rendered == nil {
			continue
		}
		for key, claim := range tier.Claims(w.Input.Work, w.Rendered) {
			// An executor's rights are known only on the spoke, and a work's age only once it is applied.
			claim.Access, claim.Created, claim.Name = tier.Granted, time.Time{}, w.Name[strings.LastIndex(w.Name, "/")+1:]
			if onHub := l.works[c.Name][w.Name].onHub; onHub != nil && applied(onHub, key) {
				claim.Was, claim.Created = tier.Wins, onHub.CreationTimestamp.Time
			}
			claims[key] = append(claims[key], claim)
		}
	}
	c.Settlements = map[manifest.Key]tier.Settlement{}
	for _, key := range slices.SortedFunc(maps.Keys(claims), manifest.Key.Compare) {
		if len(claims[key]) == 1 {
			continue
		}
		s := tier.Settle(claims[key])
		c.Settlements[key] = s
		for _, rival := range s.Rivals {
			w, lost := byName[rival.Work], fmt.Sprintf("%s: work %s wins it at tier %d", key, s.Winner.Work, s.Winner.Tier)
			switch s.Standings[rival.Work] {
			case tier.Tied:
				w.Affected = w.Affected || byName[s.Winner.Work].Affected
				w.Errors = append(w.Errors, lost+", with other content: give one of them a lower "+v1alpha1.TierKey)
			case tier.Outranked:
				w.Notes = append(w.Notes, lost)
			}
		}
	}
}

// applied reports whether a work has a status that doesn't say Applied=False for the object. The hub has no
// better sign of which work wins it.
func applied(onHub *workv1.ManifestWork, key manifest.Key) bool {
	return len(onHub.Status.Conditions) > 0 && !slices.ContainsFunc(onHub.Status.ResourceStatus.Manifests, func(m workv1.ManifestCondition) bool {
		return manifest.KeyOf(m.ResourceMeta) == key && meta.IsStatusConditionFalse(m.Conditions, workv1.ManifestApplied)
	})
}
