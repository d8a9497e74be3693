package render

import (
	"errors"
	"fmt"
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/labels"
	clusterv1beta2 "open-cluster-management.io/api/cluster/v1beta2"
	workv1 "open-cluster-management.io/api/work/v1"
	workv1alpha1 "open-cluster-management.io/api/work/v1alpha1"

	"github.com/bespoke-agent/bespoke/api/v1alpha1"
	"github.com/bespoke-agent/bespoke/internal/manifest"
	"github.com/bespoke-agent/bespoke/internal/render/document"
	"github.com/bespoke-agent/bespoke/internal/render/image"
)

// level ranks the ways to select a cluster, from coarse to fine.
type level int

const (
	everywhere level = iota
	byPlacement
	byClusterSet
	byLabels
	byName
)

// field returns the rule's field that selects at this level.
func (l level) field() string {
	return [...]string{"", "placements", "clusterSets", "clusterSelector", "clusters"}[l]
}

// clusterSelector says on which clusters a rule applies. The zero value selects all.
type clusterSelector struct {
	level  level
	names  []string
	labels labels.Selector
}

func compileClusterSelector(rule document.Fields) (selector clusterSelector, err error) {
	for level := byPlacement; level <= byName; level++ {
		value, stated := rule[level.field()]
		switch {
		case !stated:
			continue
		case selector.level != everywhere:
			err = errors.New("at most one of placements, clusterSets, clusterSelector and clusters may be set")
		case value == nil:
			err = checkNotNull(rule, level.field())
		case level == byLabels:
			selector.labels, err = compileSelector(level.field(), value)
		default:
			selector.names, err = document.Strict[[]string](value)
			if err != nil || len(selector.names) == 0 {
				err = errors.New(level.field() + " must be a list of one or more names")
			}
		}
		if err != nil {
			return clusterSelector{}, err
		}
		selector.level = level
	}
	return selector, nil
}

// selects returns an error if the answer takes the ManagedCluster, and that is not known.
func (s clusterSelector) selects(work *workv1.ManifestWork, cluster Cluster) (bool, error) {
	listed := func(labels map[string]string, key string) bool {
		value, has := labels[key]
		return has && slices.Contains(s.names, value)
	}
	switch {
	case s.level == everywhere, s.level == byLabels && s.labels.Empty(),
		s.level == byClusterSet && slices.Contains(s.names, v1alpha1.GlobalClusterSet):
		return true, nil
	case s.level == byPlacement:
		return listed(work.Labels, workv1alpha1.ManifestWorkReplicaSetPlacementNameLabelKey), nil
	case s.level == byName:
		return slices.Contains(s.names, cluster.Name), nil
	case cluster.Managed == nil:
		return false, cluster.unknown()
	case s.level == byClusterSet:
		return listed(cluster.Managed.Labels, clusterv1beta2.ClusterSetLabel), nil
	}
	return s.labels.Matches(labels.Set(cluster.Managed.Labels)), nil
}

func (c Cluster) unknown() error {
	if c.Err == nil {
		return fmt.Errorf("the ManagedCluster %s is not known", c.Name)
	}
	return fmt.Errorf("the ManagedCluster %s is not known: %w", c.Name, c.Err)
}

// maxPatternLength bounds the time of matching wildcards.
const maxPatternLength = 1024

// target is one of a rule's resources.
type target struct {
	pattern workv1.ResourceIdentifier
	// partial marks an invalid entry, whose blank fields could have meant anything.
	partial bool
	// workloads stands for every object with a pod spec, instead of a pattern.
	workloads bool
}

// compileTargets returns, with an error, targets for all that the rule could have meant.
func compileTargets(rule document.Fields) (targets []target, err error) {
	value, stated := rule["resources"]
	if !stated {
		has := func(field string) bool { return rule[field] != nil }
		if (has("images") || has("imagePullSecrets")) && !slices.ContainsFunc([]string{"patches", "omit", "nodePools", "helmValues", "imagePaths"}, has) {
			return []target{{workloads: true}}, nil
		}
		return []target{{partial: true}}, errors.New("resources is required, except on a rule that has only images and imagePullSecrets")
	}
	list, _ := value.([]any)
	if len(list) == 0 {
		return []target{{partial: true}}, errors.New("resources must be a list of one or more entries")
	}
	for i, element := range list {
		pattern, entryErr := document.Strict[workv1.ResourceIdentifier](element)
		switch {
		case entryErr != nil:
		case len(pattern.Namespace)+len(pattern.Name) > maxPatternLength:
			entryErr = fmt.Errorf("namespace and name pass the limit of %d characters", maxPatternLength)
			pattern.Namespace, pattern.Name = "", ""
		case pattern.Resource == "" || pattern.Name == "":
			entryErr = errors.New(`resource and name are required; name "*" selects all`)
		case strings.Contains(pattern.Group+pattern.Resource, "*"):
			entryErr = errors.New("* works only in name and namespace")
			pattern.Group, pattern.Resource = "", ""
		}
		if err == nil && entryErr != nil {
			err = fmt.Errorf("resource %d: %w", i+1, entryErr)
		}
		targets = append(targets, target{pattern: pattern, partial: entryErr != nil})
	}
	return targets, err
}

// selects reports whether the target certainly selects the object.
func (t *target) selects(object *candidate) bool {
	if t.workloads {
		return image.HasPodSpec(object.Kind.GroupKind())
	}
	return object.Key.Matches(t.pattern)
}

// couldSelect is like selects, but a part that is missing on either side matches anything.
func (t *target) couldSelect(object *candidate) bool {
	if t.workloads || !t.partial && !object.keyIncomplete() {
		return t.selects(object)
	}
	key, pattern := object.Key, t.pattern
	if t.partial && pattern.Group == "" || object.Kind.Kind == "" {
		pattern.Group = key.Group
	}
	if pattern.Resource == "" || object.guessed {
		pattern.Resource = key.Resource
	}
	if pattern.Namespace == "" && (t.partial || object.guessed) || key.Namespace == "" && object.keyIncomplete() {
		pattern.Namespace = "*"
	}
	if pattern.Name == "" || key.Name == "" {
		pattern.Name = "*"
	}
	return key.Matches(pattern)
}

// exact reports whether the target names one object.
func (t *target) exact() bool {
	return !t.workloads && !strings.Contains(t.pattern.Namespace+t.pattern.Name, "*")
}

func (t *target) key() manifest.Key { return manifest.Key(t.pattern) }

func (t *target) String() string { return t.key().String() }
