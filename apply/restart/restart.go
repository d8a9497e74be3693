// Package restart finds what a workload's pods read of ConfigMaps and Secrets only when they start. It is pure.
package restart

import (
	"cmp"
	"crypto/sha256"
	"fmt"
	"maps"
	"path"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	kjson "k8s.io/apimachinery/pkg/util/json"

	"github.com/bespoke-agent/bespoke/api/v1alpha1"
	"github.com/bespoke-agent/bespoke/internal/manifest"
)

const configMaps, secrets = "configmaps", "secrets"

// Rolls reports whether an object replaces its pods when its template changes.
func Rolls(key manifest.Key) bool {
	return key.Is("deployments.apps") || key.Is("statefulsets.apps") || key.Is("daemonsets.apps")
}

// Reference is something that pods read at their start.
type Reference struct {
	// Resource and Name are those of a ConfigMap or Secret in the workload's namespace.
	Resource, Name string
	// Key is empty if they read all keys.
	Key string
}

// Source returns the object that is read, given the workload.
func (r Reference) Source(workload manifest.Key) manifest.Key {
	return manifest.Key{Resource: r.Resource, Namespace: workload.Namespace, Name: r.Name}
}

// workload has only the fields that name a source. The others include quantities, which can take minutes to parse.
type workload struct {
	Metadata struct {
		Annotations map[string]string `json:"annotations"`
	} `json:"metadata"`
	Spec struct {
		Template struct {
			Spec struct {
				Containers     []container `json:"containers"`
				InitContainers []container `json:"initContainers"`
				Volumes        []volume    `json:"volumes"`
			} `json:"spec"`
		} `json:"template"`
	} `json:"spec"`
}

type container struct {
	Env []struct {
		ValueFrom struct {
			ConfigMap corev1.ConfigMapKeySelector `json:"configMapKeyRef"`
			Secret    corev1.SecretKeySelector    `json:"secretKeyRef"`
		} `json:"valueFrom"`
	} `json:"env"`
	EnvFrom []struct {
		ConfigMap corev1.LocalObjectReference `json:"configMapRef"`
		Secret    corev1.LocalObjectReference `json:"secretRef"`
	} `json:"envFrom"`
	VolumeMounts []corev1.VolumeMount `json:"volumeMounts"`
}

type volume struct {
	Name      string                       `json:"name"`
	ConfigMap corev1.ConfigMapVolumeSource `json:"configMap"`
	Secret    corev1.SecretVolumeSource    `json:"secret"`
	Projected struct {
		Sources []struct {
			ConfigMap corev1.ConfigMapProjection `json:"configMap"`
			Secret    corev1.SecretProjection    `json:"secret"`
		} `json:"sources"`
	} `json:"projected"`
}

// References returns, sorted, what the pods of a workload's manifest can't see a change of. With allMounts, a
// manifest that doesn't say otherwise is taken to read its files only at the start.
func References(manifestJSON []byte, allMounts bool) ([]Reference, error) {
	var w workload
	if kjson.Unmarshal(manifestJSON, &w) != nil {
		return nil, nil //nolint:nilerr // the server refuses such a manifest, and names the field
	}
	mode, stated := w.Metadata.Annotations[v1alpha1.RestartOnChangeKey]
	switch {
	case mode == "false":
		return nil, nil
	case stated && mode != "true":
		return nil, fmt.Errorf(`%s must be "true" or "false", not %q`, v1alpha1.RestartOnChangeKey, mode)
	}
	pod, volumes := w.Spec.Template.Spec, map[string]*volume{}
	for i := range pod.Volumes {
		volumes[pod.Volumes[i].Name] = &pod.Volumes[i]
	}
	found := references{}
	for _, c := range slices.Concat(pod.InitContainers, pod.Containers) {
		for _, env := range c.Env {
			found.add(configMaps, env.ValueFrom.ConfigMap.Name, env.ValueFrom.ConfigMap.Key)
			found.add(secrets, env.ValueFrom.Secret.Name, env.ValueFrom.Secret.Key)
		}
		for _, from := range c.EnvFrom {
			found.add(configMaps, from.ConfigMap.Name, "")
			found.add(secrets, from.Secret.Name, "")
		}
		for _, mount := range c.VolumeMounts {
			// The kubelet keeps the files of any other mount current.
			if v := volumes[mount.Name]; v != nil && (stated || allMounts || mount.SubPath != "" || mount.SubPathExpr != "") {
				found.addVolume(v, path.Clean(mount.SubPath))
			}
		}
	}
	return slices.SortedFunc(maps.Keys(found), func(a, b Reference) int {
		return cmp.Or(cmp.Compare(a.Resource, b.Resource), cmp.Compare(a.Name, b.Name), cmp.Compare(a.Key, b.Key))
	}), nil
}

type references map[Reference]struct{}

func (r references) add(resource, name, key string) {
	if name != "" {
		r[Reference{resource, name, key}] = struct{}{}
	}
}

// addVolume adds the keys whose files are at or under a path of the volume, which is "." for all of it.
func (r references) addVolume(v *volume, under string) {
	add := func(resource, name string, items []corev1.KeyToPath) {
		if len(items) == 0 && under == "." {
			r.add(resource, name, "")
		} else if len(items) == 0 {
			r.add(resource, name, under)
		}
		for _, item := range items {
			if under == "." || strings.HasPrefix(path.Clean(item.Path)+"/", under+"/") {
				r.add(resource, name, item.Key)
			}
		}
	}
	add(configMaps, v.ConfigMap.Name, v.ConfigMap.Items)
	add(secrets, v.Secret.SecretName, v.Secret.Items)
	for _, source := range v.Projected.Sources {
		add(configMaps, source.ConfigMap.Name, source.ConfigMap.Items)
		add(secrets, source.Secret.Name, source.Secret.Items)
	}
}

// Content has a hash of each key of a ConfigMap or Secret, and under "" one of them all, as a Reference names
// them. A hash can be used to guess a value, so it must not leave the process.
type Content map[string][sha256.Size]byte

// ContentOf takes an object as the server stores it. It leaves out the keys that are named.
func ContentOf(object map[string]any, without ...string) Content {
	content, all := Content{}, sha256.New()
	for _, field := range []string{"data", "binaryData"} {
		values, _ := object[field].(map[string]any)
		for key, value := range values {
			text, _ := value.(string)
			content[key] = sha256.Sum256([]byte(field + text))
		}
	}
	for _, key := range without {
		delete(content, key)
	}
	for _, key := range slices.Sorted(maps.Keys(content)) {
		_, _ = fmt.Fprintf(all, "%q %x\n", key, content[key])
	}
	content[""] = [sha256.Size]byte(all.Sum(nil))
	return content
}
