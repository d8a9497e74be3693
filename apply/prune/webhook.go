package prune

import (
	"cmp"
	"iter"
	"maps"
	"slices"

	corev1 "k8s.io/api/core/v1"
	rbacv1 "k8s.io/api/rbac/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/runtime"

	"github.com/bespoke-agent/bespoke/internal/manifest"
)

// Objects are live objects by key.
type Objects map[manifest.Key]*unstructured.Unstructured

// MayServe reports whether an object of this kind can be among the Servers of a webhook.
func MayServe(key manifest.Key) bool {
	return key.Is("services") || key.IsNamespace() || key.Group == rbacv1.GroupName || isWorkload(key) || readByPods(key) ||
		key.Is("persistentvolumeclaims") || key.Is("persistentvolumes")
}

// CallsServices reports whether the API server may call a Service on behalf of an object of this kind.
func CallsServices(key manifest.Key) bool {
	return key.IsWebhook() || key.IsCRD() || key.Is("apiservices.apiregistration.k8s.io")
}

// MountedClaims returns the claims that a workload's pods mount.
func MountedClaims(key manifest.Key, live *unstructured.Unstructured) []manifest.Key {
	if !isWorkload(key) {
		return nil
	}
	references := referencesOf(templateOf(key, live).Spec, key.Namespace)
	return slices.DeleteFunc(references, func(reference manifest.Key) bool { return !reference.Is("persistentvolumeclaims") })
}

// Storage returns the claims that a workload mounts, or the volume that a claim is bound to.
func Storage(key manifest.Key, live *unstructured.Unstructured) []manifest.Key {
	if key.Is("persistentvolumeclaims") {
		return []manifest.Key{volumeOf(live)}
	}
	return MountedClaims(key, live)
}

// PossibleStorage returns the candidates that could be the Storage of an object whose content isn't known.
func PossibleStorage(key manifest.Key, candidates iter.Seq[manifest.Key]) []manifest.Key {
	var storage []manifest.Key
	for candidate := range candidates {
		if candidate.Is("persistentvolumeclaims") && candidate.Namespace == key.Namespace && isWorkload(key) ||
			candidate.Is("persistentvolumes") && key.Is("persistentvolumeclaims") {
			storage = append(storage, candidate)
		}
	}
	return storage
}

func volumeOf(claim *unstructured.Unstructured) manifest.Key {
	return manifest.Key{Resource: "persistentvolumes", Name: text(claim.Object, "spec", "volumeName")}
}

// Services returns the Services behind a webhook configuration, a CRD's conversion or an APIService.
func Services(webhook *unstructured.Unstructured) []manifest.Key {
	var services []manifest.Key
	add := func(object map[string]any, path ...string) {
		service, _, _ := unstructured.NestedMap(object, path...)
		key := manifest.Key{Resource: "services", Namespace: text(service, "namespace"), Name: text(service, "name")}
		if key.Name != "" && !slices.Contains(services, key) {
			services = append(services, key)
		}
	}
	for _, hook := range itemsAt(webhook.Object, "webhooks") {
		add(hook, "clientConfig", "service")
	}
	add(webhook.Object, "spec", "conversion", "webhook", "clientConfig", "service")
	add(webhook.Object, "spec", "service")
	return services
}

// Servers returns those of the released objects that a webhook's Service needs: the Service itself, its
// Namespace, the workloads behind it, and their settings, volumes, accounts and rights. Listed are the objects that
// the work keeps; a workload among them takes the place of the released ones.
func Servers(service manifest.Key, released, listed Objects) []manifest.Key {
	needed := map[manifest.Key]bool{service: true, service.NamespaceKey(): true}
	definition := cmp.Or(released[service], listed[service])
	backends := backendsOf(service, definition, listed)
	if len(backends) == 0 {
		backends = backendsOf(service, definition, released)
	}
	for key, pod := range backends {
		needed[key] = true
		for _, reference := range referencesOf(pod, key.Namespace) {
			needed[reference] = true
		}
	}
	for _, objects := range []Objects{released, listed} {
		for key, live := range objects {
			if role, grants := roleGranted(key, live, needed); grants {
				needed[key], needed[role] = true, true
			}
			if key.Is("persistentvolumeclaims") && needed[key] {
				needed[volumeOf(live)] = true
			}
		}
	}
	servers := slices.DeleteFunc(slices.Collect(maps.Keys(needed)), func(key manifest.Key) bool { return released[key] == nil })
	new(Sequence).Sort(servers)
	return servers
}

// backendsOf returns the pod specs of the workloads that a Service selects. If it isn't known which pods
// those are, they may be any in its namespace.
func backendsOf(service manifest.Key, definition *unstructured.Unstructured, candidates Objects) map[manifest.Key]corev1.PodSpec {
	var selector map[string]string
	if definition != nil {
		selector, _, _ = unstructured.NestedStringMap(definition.Object, "spec", "selector")
	}
	backends := map[manifest.Key]corev1.PodSpec{}
	for key, live := range candidates {
		if !isWorkload(key) || key.Group == "batch" || key.Namespace != service.Namespace {
			continue
		}
		pod := templateOf(key, live)
		if labels.SelectorFromValidatedSet(selector).Matches(labels.Set(pod.Labels)) {
			backends[key] = pod.Spec
		}
	}
	return backends
}

func templateOf(key manifest.Key, workload *unstructured.Unstructured) (pod corev1.PodTemplateSpec) {
	template := workload.Object
	if key.Is("cronjobs.batch") {
		template, _, _ = unstructured.NestedMap(template, "spec", "jobTemplate")
	}
	if !key.Is("pods") {
		template, _, _ = unstructured.NestedMap(template, "spec", "template")
	}
	_ = runtime.DefaultUnstructuredConverter.FromUnstructured(template, &pod) // the server has validated it
	return pod
}

// referencesOf returns the ServiceAccount, ConfigMaps, Secrets and claims without which a pod doesn't start.
func referencesOf(pod corev1.PodSpec, namespace string) []manifest.Key {
	var keys []manifest.Key
	add := func(resource, name string) {
		keys = append(keys, manifest.Key{Resource: resource, Namespace: namespace, Name: name})
	}
	add("serviceaccounts", cmp.Or(pod.ServiceAccountName, "default"))
	for _, secret := range pod.ImagePullSecrets {
		add("secrets", secret.Name)
	}
	for _, volume := range pod.Volumes {
		if volume.ConfigMap != nil {
			add("configmaps", volume.ConfigMap.Name)
		}
		if volume.Secret != nil {
			add("secrets", volume.Secret.SecretName)
		}
		if volume.PersistentVolumeClaim != nil {
			add("persistentvolumeclaims", volume.PersistentVolumeClaim.ClaimName)
		}
		for _, source := range cmp.Or(volume.Projected, &corev1.ProjectedVolumeSource{}).Sources {
			if source.ConfigMap != nil {
				add("configmaps", source.ConfigMap.Name)
			}
			if source.Secret != nil {
				add("secrets", source.Secret.Name)
			}
		}
	}
	for _, container := range slices.Concat(pod.InitContainers, pod.Containers) {
		environmentOf(container, add)
	}
	return keys
}

func environmentOf(container corev1.Container, add func(resource, name string)) {
	for _, source := range container.EnvFrom {
		if source.ConfigMapRef != nil {
			add("configmaps", source.ConfigMapRef.Name)
		}
		if source.SecretRef != nil {
			add("secrets", source.SecretRef.Name)
		}
	}
	for _, variable := range container.Env {
		source := cmp.Or(variable.ValueFrom, &corev1.EnvVarSource{})
		if source.ConfigMapKeyRef != nil {
			add("configmaps", source.ConfigMapKeyRef.Name)
		}
		if source.SecretKeyRef != nil {
			add("secrets", source.SecretKeyRef.Name)
		}
	}
}

// roleGranted returns the role that an object binds to one of the accounts, if it is such a binding.
func roleGranted(key manifest.Key, binding *unstructured.Unstructured, accounts map[manifest.Key]bool) (role manifest.Key, grants bool) {
	if key.Group != rbacv1.GroupName {
		return role, false
	}
	role = manifest.Key{Group: rbacv1.GroupName, Resource: "clusterroles", Name: text(binding.Object, "roleRef", "name")}
	if text(binding.Object, "roleRef", "kind") == "Role" {
		role.Resource, role.Namespace = "roles", key.Namespace
	}
	return role, slices.ContainsFunc(itemsAt(binding.Object, "subjects"), func(subject map[string]any) bool {
		account := manifest.Key{Resource: "serviceaccounts", Namespace: cmp.Or(text(subject, "namespace"), key.Namespace), Name: text(subject, "name")}
		return subject["kind"] == rbacv1.ServiceAccountKind && accounts[account]
	})
}
