package plugin

import (
	"errors"
	"fmt"
	"maps"
	"slices"
	"strconv"
	"strings"

	"github.com/spf13/cobra"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/util/sets"
	"k8s.io/apimachinery/pkg/util/validation"
	workv1 "open-cluster-management.io/api/work/v1"

	"github.com/bespoke-agent/bespoke/api/v1alpha1"
	"github.com/bespoke-agent/bespoke/internal/manifest"
	"github.com/bespoke-agent/bespoke/internal/plugin/preview"
	"github.com/bespoke-agent/bespoke/internal/plugin/source"
)

// workFlags are the flags of pack that say how the agent treats the work.
type workFlags struct {
	labels            map[string]string
	serverSide, force bool
	orphanAll         bool
	orphans           []manifest.Key
}

func (f *workFlags) addTo(command *cobra.Command) {
	f.labels = map[string]string{}
	flags := command.Flags()
	flags.Func("label", "A label for the work, as `KEY=VALUE`; repeatable", func(text string) error {
		for pair := range strings.SplitSeq(text, ",") {
			key, value, isPair := strings.Cut(pair, "=")
			if !isPair {
				return errors.New("it must be KEY=VALUE")
			}
			if err := f.addLabel(key, value); err != nil {
				return err
			}
		}
		return nil
	})
	flags.Func("tier", "The work's tier, a `number` from 1; between works, the lowest wins an object (default 100)", func(text string) error {
		tier, err := strconv.Atoi(text)
		if err != nil || tier < 1 {
			return errors.New("it must be a number from 1")
		}
		return f.addLabel(v1alpha1.TierKey, strconv.Itoa(tier))
	})
	flags.BoolVar(&f.serverSide, "server-side", false, "Have the agent use ServerSideApply for every object but CRDs")
	flags.BoolVar(&f.force, "force-conflicts", false, "With --server-side, take over the fields that others manage, and so repair edits")
	flags.BoolVar(&f.orphanAll, "orphan", false, "Leave every object on the cluster when it is dropped or the work is deleted")
	flags.Func("orphan-object", "Like --orphan, for one object, as `RESOURCE[.GROUP]/[NAMESPACE/]NAME`; repeatable", func(text string) error {
		parts := strings.Split(text, "/")
		if len(parts) < 2 || len(parts) > 3 || slices.Contains(parts, "") || strings.Contains(text, "*") {
			return errors.New("it must name one object, as deployments.apps/shop/web or namespaces/shop do")
		}
		resource := schema.ParseGroupResource(parts[0])
		key := manifest.Key{Group: resource.Group, Resource: resource.Resource, Name: parts[len(parts)-1]}
		if len(parts) == 3 {
			key.Namespace = parts[1]
		}
		if !slices.Contains(f.orphans, key) {
			f.orphans = append(f.orphans, key)
		}
		return nil
	})
	command.MarkFlagsMutuallyExclusive("orphan", "orphan-object")
}

func (f *workFlags) addLabel(key, value string) error {
	earlier, repeated := f.labels[key]
	switch faults := slices.Concat(validation.IsQualifiedName(key), validation.IsValidLabelValue(value)); {
	case len(faults) > 0:
		return errors.New(faults[0])
	case strings.HasPrefix(key, workv1.GroupName+"/") || key == v1alpha1.PreviewLabel:
		return fmt.Errorf("the label %s is reserved", key)
	case repeated && earlier != value:
		return fmt.Errorf("the label %s is %q already", key, earlier)
	}
	f.labels[key] = value
	return nil
}

// options returns a spec without manifests, for the objects that a trial has found.
func (f *workFlags) options(found preview.Findings) (spec workv1.ManifestWorkSpec, notes []string, err error) {
	if f.orphanAll {
		spec.DeleteOption = &workv1.DeleteOption{PropagationPolicy: workv1.DeletePropagationPolicyTypeOrphan}
	}
	var rules []workv1.OrphaningRule
	for _, key := range f.orphans {
		switch {
		case slices.Contains(found.Keys, key):
		case found.Complete:
			// With a typo, the object that was meant would be deleted.
			return spec, nil, fmt.Errorf("--orphan-object: %s matches no object%s", key, preview.Suggest(key, found.Keys))
		default:
			notes = append(notes, fmt.Sprintf("without the chart's objects, pack can't tell whether the work has %s; check it with `kubectl bespoke render`", key))
		}
		rules = append(rules, workv1.OrphaningRule(key))
	}
	if len(rules) > 0 {
		spec.DeleteOption = &workv1.DeleteOption{
			PropagationPolicy: workv1.DeletePropagationPolicyTypeSelectivelyOrphan, SelectivelyOrphan: &workv1.SelectivelyOrphan{OrphaningRules: rules},
		}
	}
	if f.serverSide && !found.Complete {
		return spec, nil, errors.New("--server-side needs an entry for each kind, and the chart's kinds aren't known unless pack renders it")
	}
	if f.serverSide {
		spec.ManifestConfigs = f.serverSideConfigs(found.Keys)
	}
	if len(found.Guessed) > 0 && (f.serverSide || len(rules) > 0) {
		notes = append(notes, "these resources were guessed from their kinds; give their CRDs with --crd to be sure: "+source.Abridge(found.Guessed))
	}
	return spec, notes, nil
}

// serverSideConfigs has an entry for each resource, since an entry's group and resource take no wildcard.
func (f *workFlags) serverSideConfigs(keys []manifest.Key) (configs []workv1.ManifestConfigOption) {
	strategy := &workv1.UpdateStrategy{Type: workv1.UpdateStrategyTypeServerSideApply}
	if f.force {
		strategy.ServerSideApply = &workv1.ServerSideApplyConfig{Force: true}
	}
	patterns := sets.New[manifest.Key]()
	for _, key := range keys {
		// An apply is a patch, and OCM gives its agent no right to patch a CRD.
		if !key.IsCRD() {
			patterns.Insert(manifest.Key{Group: key.Group, Resource: key.Resource, Namespace: "*", Name: "*"})
		}
	}
	for _, pattern := range slices.SortedFunc(maps.Keys(patterns), manifest.Key.Compare) {
		configs = append(configs, workv1.ManifestConfigOption{ResourceIdentifier: workv1.ResourceIdentifier(pattern), UpdateStrategy: strategy})
	}
	return configs
}
