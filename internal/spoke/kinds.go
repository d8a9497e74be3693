package spoke

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"
	"sync"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"
	kubeversion "k8s.io/apimachinery/pkg/version"
	"k8s.io/client-go/discovery"
	"k8s.io/client-go/rest"

	"github.com/bespoke-agent/bespoke/internal/manifest"
)

const discoveryTimeout = 10 * time.Second

// Kinds knows which resources the spoke serves. Only Load, Lookup, ServedVersion and ServerVersion send requests.
type Kinds struct {
	client  *discovery.DiscoveryClient
	changed func()

	mu     sync.RWMutex
	served map[schema.GroupVersion][]resource
	// assumed are the resources of the CRDs that a dry run has written.
	assumed map[schema.GroupVersionKind]resource
	// cluster is what a dry run's copy was made from.
	cluster *Kinds
}

type resource struct {
	kind, name            string
	namespaced, hasStatus bool
	// stored is false for a resource that can't be listed and deleted, such as a review or a metric.
	stored bool
}

// NewKinds returns Kinds that know nothing until Load. It calls changed when what is served changes.
func NewKinds(config *rest.Config, changed func()) (*Kinds, error) {
	config = rest.CopyConfig(config)
	config.Timeout = discoveryTimeout
	client, err := discovery.NewDiscoveryClientForConfig(config)
	if err != nil {
		return nil, fmt.Errorf("discovery client: %w", err)
	}
	return &Kinds{client: client, changed: changed, served: map[schema.GroupVersion][]resource{}}, nil
}

// Load reads all of discovery. It returns the group versions that didn't answer, and keeps what it
// knew of those.
func (k *Kinds) Load(ctx context.Context) (failed map[schema.GroupVersion]error, err error) {
	_, lists, err := k.client.ServerGroupsAndResourcesWithContext(ctx)
	if partial, ok := errors.AsType[*discovery.ErrGroupDiscoveryFailed](err); ok {
		failed = partial.Groups
	} else if err != nil {
		return nil, fmt.Errorf("discover the cluster's kinds: %w", err)
	}
	served := map[schema.GroupVersion][]resource{}
	for _, list := range lists {
		if version, err := schema.ParseGroupVersion(list.GroupVersion); err == nil {
			served[version] = resourcesOf(list)
		}
	}
	k.update(func(known map[schema.GroupVersion][]resource) {
		maps.DeleteFunc(known, func(version schema.GroupVersion, _ []resource) bool { return failed[version] == nil })
		maps.Copy(known, served)
	})
	return failed, nil
}

// Lookup reads one group version again. On an error, what was known stays.
func (k *Kinds) Lookup(ctx context.Context, version schema.GroupVersion) error {
	list, err := k.client.ServerResourcesForGroupVersionWithContext(ctx, version.String())
	if err != nil && !apierrors.IsNotFound(err) {
		return fmt.Errorf("discover %s: %w", version, err)
	}
	k.update(func(known map[schema.GroupVersion][]resource) {
		if err != nil {
			delete(known, version)
		} else {
			known[version] = resourcesOf(list)
		}
	})
	return nil
}

// ServedVersion finds a version in which a resource can be read now. It returns "" only if the
// resource certainly doesn't exist.
func (k *Kinds) ServedVersion(ctx context.Context, key manifest.Key) (string, error) {
	failed, err := k.Load(ctx)
	if err != nil {
		return "", err
	}
	for _, version := range slices.SortedFunc(maps.Keys(failed), func(a, b schema.GroupVersion) int { return cmp.Compare(a.Version, b.Version) }) {
		if version.Group == key.Group {
			return "", fmt.Errorf("discover %s: %w", version, failed[version])
		}
	}
	version, _ := k.Version(key)
	return version, nil
}

// Version returns the most stable version in which a resource was served when last asked.
func (k *Kinds) Version(key manifest.Key) (latest string, known bool) {
	k.mu.RLock()
	defer k.mu.RUnlock()
	for version, resources := range k.served {
		if version.Group == key.Group && slices.ContainsFunc(resources, func(r resource) bool { return r.name == key.Resource }) {
			if latest == "" || kubeversion.CompareKubeAwareVersionStrings(version.Version, latest) > 0 {
				latest = version.Version
			}
		}
	}
	return latest, latest != ""
}

// Namespaced returns, sorted and in one version each, the resources whose objects go with their Namespace.
func (k *Kinds) Namespaced() []schema.GroupVersionResource {
	k.mu.RLock()
	defer k.mu.RUnlock()
	var all []schema.GroupVersionResource
	for version, resources := range k.served {
		for _, r := range resources {
			if r.namespaced && r.stored {
				all = append(all, version.WithResource(r.name))
			}
		}
	}
	slices.SortFunc(all, func(a, b schema.GroupVersionResource) int {
		return cmp.Or(cmp.Compare(a.Group, b.Group), cmp.Compare(a.Resource, b.Resource), kubeversion.CompareKubeAwareVersionStrings(b.Version, a.Version))
	})
	return slices.CompactFunc(all, func(a, b schema.GroupVersionResource) bool { return a.GroupResource() == b.GroupResource() })
}

// ServerVersion asks for the cluster's Kubernetes version.
func (k *Kinds) ServerVersion(ctx context.Context) (*kubeversion.Info, error) {
	info, err := k.client.ServerVersionWithContext(ctx)
	if err != nil {
		return nil, fmt.Errorf("read the cluster's version: %w", err)
	}
	return info, nil
}

// APIVersions returns, sorted, each group version and each kind in it, as Helm spells them: apps/v1, apps/v1/Deployment.
func (k *Kinds) APIVersions() (all []string) {
	k.mu.RLock()
	defer k.mu.RUnlock()
	for version, resources := range k.served {
		all = append(all, version.String())
		for _, r := range resources {
			all = append(all, version.String()+"/"+r.kind)
		}
	}
	slices.Sort(all)
	return slices.Compact(all)
}

// Resolve maps a kind to its resource.
func (k *Kinds) Resolve(kind schema.GroupVersionKind) (name string, namespaced, found bool) {
	r, found := k.find(kind)
	return r.name, r.namespaced, found
}

// HasStatus reports whether the kind has a status subresource.
func (k *Kinds) HasStatus(kind schema.GroupVersionKind) bool {
	r, _ := k.find(kind)
	return r.hasStatus
}

func (k *Kinds) find(kind schema.GroupVersionKind) (resource, bool) {
	k.mu.RLock()
	defer k.mu.RUnlock()
	for _, r := range k.served[kind.GroupVersion()] {
		if r.kind == kind.Kind {
			return r, true
		}
	}
	return resource{}, false
}

func (k *Kinds) update(change func(map[schema.GroupVersion][]resource)) {
	k.mu.Lock()
	before := maps.Clone(k.served)
	change(k.served)
	for kind, r := range k.assumed {
		if served := k.served[kind.GroupVersion()]; !slices.ContainsFunc(served, func(other resource) bool { return other.kind == r.kind }) {
			k.served[kind.GroupVersion()] = append(slices.Clone(served), r)
			slices.SortFunc(k.served[kind.GroupVersion()], byName)
		}
	}
	same := maps.EqualFunc(before, k.served, slices.Equal)
	k.mu.Unlock()
	if !same {
		k.changed()
	}
}

func resourcesOf(list *metav1.APIResourceList) []resource {
	var resources []resource
	for _, r := range list.APIResources {
		if !strings.Contains(r.Name, "/") {
			hasStatus := slices.ContainsFunc(list.APIResources, func(sub metav1.APIResource) bool { return sub.Name == r.Name+"/status" })
			stored := slices.Contains(r.Verbs, "list") && slices.Contains(r.Verbs, "delete")
			resources = append(resources, resource{kind: r.Kind, name: r.Name, namespaced: r.Namespaced, hasStatus: hasStatus, stored: stored})
		}
	}
	slices.SortFunc(resources, byName)
	return resources
}

func byName(a, b resource) int { return strings.Compare(a.name, b.name) }

// DryRun returns a copy, which gains the kinds of the CRDs that a dry run writes.
func (k *Kinds) DryRun(changed func()) *Kinds {
	k.mu.RLock()
	defer k.mu.RUnlock()
	return &Kinds{cluster: k, client: k.client, changed: changed, served: maps.Clone(k.served), assumed: map[schema.GroupVersionKind]resource{}}
}

// assume takes a CRD that the server has accepted. Its resources have no objects, so none counts as stored.
func (k *Kinds) assume(crd *unstructured.Unstructured) {
	text := func(path ...string) string {
		value, _, _ := unstructured.NestedString(crd.Object, append([]string{"spec"}, path...)...)
		return value
	}
	listed, _, _ := unstructured.NestedFieldNoCopy(crd.Object, "spec", "versions")
	versions, _ := listed.([]any)
	k.update(func(map[schema.GroupVersion][]resource) {
		for _, item := range versions {
			if version, _ := item.(map[string]any); version["served"] == true {
				kind := schema.GroupVersionKind{Group: text("group"), Version: fmt.Sprint(version["name"]), Kind: text("names", "kind")}
				k.assumed[kind] = resource{kind: kind.Kind, name: text("names", "plural"), namespaced: text("scope") == "Namespaced"}
			}
		}
	})
}
