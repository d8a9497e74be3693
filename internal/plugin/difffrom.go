package plugin

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"reflect"
	"slices"
	"strings"

	"github.com/spf13/cobra"
	"k8s.io/apimachinery/pkg/types"

	"github.com/bespoke-agent/bespoke/internal/plugin/preview"
	"github.com/bespoke-agent/bespoke/internal/plugin/source"
)

func (o *diffOptions) addFrom(command *cobra.Command) {
	command.Flags().Func("from", "Compare with the same paths in this other checkout, or else with the files in this `folder`, and not with the hub", func(folder string) error {
		if o.from = folder; folder == "" {
			return errors.New("it must be a folder")
		}
		return nil
	})
	_ = command.MarkFlagDirname("from")
	command.MarkFlagsMutuallyExclusive("from", "live")
}

// baseName says in a diff's header what the change is compared with.
func (o *diffOptions) baseName() string {
	if o.from != "" {
		return "old"
	}
	return "hub"
}

// runFrom runs `kubectl bespoke diff --from`. Each version is the whole fleet, so what the new one lacks is removed.
func (o *diffOptions) runFrom(ctx context.Context, args []string) error {
	old, next, notes, err := o.readCheckouts(args)
	if err != nil {
		return err
	}
	if err := o.checkCheckouts(old, next); err != nil {
		return err
	}
	before, err := o.previewCheckout(ctx, old, next)
	if err != nil {
		return fmt.Errorf("in %s: %w", o.from, err)
	}
	after, err := o.previewCheckout(ctx, next, old)
	if err != nil {
		return err
	}
	return o.report(before, after, slices.Concat(notes, align(before, after), labelOnlyChanges(old, next), hubOnlyChanges(old, next)))
}

func (o *diffOptions) readCheckouts(args []string) (old, next *source.Fleet, notes []string, err error) {
	var inputs []source.Input
	for _, path := range slices.Concat(o.files, args) {
		inputs = append(inputs, source.Input{Path: path})
	}
	for _, path := range o.kustomizations {
		inputs = append(inputs, source.Input{Path: path, Kustomize: true})
	}
	read, err := source.ReadCheckouts(o.from, inputs, o.stdin)
	if err != nil {
		return nil, nil, nil, err
	}
	if len(read.Old)+len(read.New) == 0 {
		return nil, nil, nil, errors.New(strings.Join(read.Notes, "; "))
	}
	// A kubeconfig's namespace would make the result depend on the machine.
	namespace := cmp.Or(*o.flags.Namespace, "default")
	if old, err = source.FromFiles(read.Old, namespace); err != nil {
		return nil, nil, nil, err
	}
	if next, err = source.FromFiles(read.New, namespace); err != nil {
		return nil, nil, nil, err
	}
	// Clusters and CRDs that come into the files were there before.
	if len(old.Clusters) == 0 {
		old.Clusters = next.Clusters
	}
	old.CRDs = next.With(old).CRDs
	return old, next, read.Notes, nil
}

// checkCheckouts refuses what would otherwise give a wrong result in silence.
func (o *diffOptions) checkCheckouts(old, next *source.Fleet) error {
	for _, set := range next.ReplicaSets.Sorted() {
		for _, ref := range set.Spec.PlacementRefs {
			if name := (types.NamespacedName{Namespace: set.Namespace, Name: ref.Name}); old.Placements[name] != nil && next.Placements[name] == nil {
				return fmt.Errorf("the change removes the Placement %s, which the ManifestWorkReplicaSet %s still names", name, set.Name)
			}
		}
	}
	both := old.With(next)
	needsClusters := len(both.ReplicaSets) > 0 || slices.ContainsFunc(slices.Collect(maps.Keys(both.Works)), func(name types.NamespacedName) bool { return name.Namespace == "" })
	switch {
	case len(both.Works)+len(both.ReplicaSets) == 0:
		return errors.New("neither version has a ManifestWork or a ManifestWorkReplicaSet")
	case needsClusters && len(both.Clusters) == 0 && o.cluster == "":
		return errors.New("the files have no ManagedCluster, so the works would reach none; add the output of `kubectl get managedclusters -o yaml` with -f")
	}
	return nil
}

// previewCheckout gives no cluster if --cluster names one that only the other version has.
func (o *diffOptions) previewCheckout(ctx context.Context, fleet, other *source.Fleet) (*preview.Result, error) {
	if o.cluster != "" && !hasCluster(fleet, o.cluster) && hasCluster(other, o.cluster) {
		return &preview.Result{}, nil
	}
	return o.previewFleet(ctx, &source.Fleet{}, fleet)
}

func hasCluster(fleet *source.Fleet, cluster string) bool {
	return fleet.Clusters[types.NamespacedName{Name: cluster}] != nil ||
		slices.ContainsFunc(slices.Collect(maps.Keys(fleet.Works)), func(name types.NamespacedName) bool { return name.Namespace == cluster })
}

// align makes two whole fleets read as a hub and a change to it: a removed cluster is there without works, and only the works
// that differ are affected. It returns notes on the works that go, and on those that fail as they did.
func align(before, after *preview.Result) []string {
	notes, now := clusterNotes{}, clustersByName(after.Clusters)
	for _, was := range before.Clusters {
		if now[was.Name] == nil {
			now[was.Name] = &preview.Cluster{Name: was.Name}
			after.Clusters = append(after.Clusters, now[was.Name])
		}
		for _, old := range was.Works {
			w := now[was.Name].Work(old.Name)
			if w == nil {
				notes.add(was.Name, "work "+old.Name+" is removed")
				continue
			}
			w.Affected = inputsOf(old) != inputsOf(w) || settingsOf(old) != settingsOf(w) || contentOf(old) != contentOf(w) ||
				!reflect.DeepEqual(old.Unmatched, w.Unmatched)
			old.Affected = w.Affected
			if !w.Affected && len(w.Errors) > 0 && slices.Equal(old.Errors, w.Errors) {
				notes.add(was.Name, "work "+w.Name+" fails as before the change: "+w.Errors[0])
			}
		}
	}
	slices.SortFunc(after.Clusters, func(a, b *preview.Cluster) int { return cmp.Compare(a.Name, b.Name) })
	return notes.list()
}

func contentOf(w *preview.Work) string {
	if w.Rendered == nil {
		return ""
	}
	return w.Rendered.Content
}

// hubOnlyChanges names the changes that a comparison of clusters doesn't show, or shows only on an assumption.
func hubOnlyChanges(old, next *source.Fleet) (notes []string) {
	for _, set := range next.ReplicaSets.Sorted() {
		if was := old.ReplicaSets[source.Name(set)]; was != nil && !reflect.DeepEqual(was.Spec.PlacementRefs, set.Spec.PlacementRefs) {
			notes = append(notes, fmt.Sprintf("the placementRefs of %s change; the diff shows where its rollout ends, not its strategy", source.Name(set)))
		}
		for _, ref := range set.Spec.PlacementRefs {
			name := types.NamespacedName{Namespace: set.Namespace, Name: ref.Name}
			if next.Placements[name] == nil || old.Placements[name] == nil && old.ReplicaSets[source.Name(set)] != nil {
				notes = append(notes, fmt.Sprintf("where the files lack the Placement %s, it is taken to select every cluster", name))
			}
		}
	}
	if len(old.Bindings) > 0 && len(next.Bindings) == 0 {
		notes = append(notes, "the change removes the last ManagedClusterSetBinding; the diff takes every cluster to be bound, and a hub would select none")
	}
	slices.Sort(notes)
	return slices.Compact(notes)
}
