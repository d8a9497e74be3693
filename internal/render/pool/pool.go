// Package pool splits a Deployment or a StatefulSet into one independent workload per node pool.
package pool

import (
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"strconv"
	"strings"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/util/validation"
	"k8s.io/utils/ptr"

	"github.com/bespoke-agent/bespoke/api/v1alpha1"
	"github.com/bespoke-agent/bespoke/internal/render/document"
)

// maxStatefulSetName leaves room for the hash in the controller-revision-hash label of its pods. The
// API server accepts a longer name, and then no pod can be created.
const maxStatefulSetName = validation.LabelValueMaxLength - 11

// Validate checks all that doesn't depend on a workload.
func Validate(pools []v1alpha1.NodePool) error {
	names := map[string]bool{}
	for i, pool := range pools {
		switch {
		case len(validation.IsDNS1123Label(pool.Name)) > 0:
			return fmt.Errorf("node pool %d needs a name that is a DNS label", i+1)
		case names[pool.Name]:
			return fmt.Errorf("two node pools are named %s", pool.Name)
		case pool.Replicas != nil && *pool.Replicas < 0:
			return fmt.Errorf("node pool %s has negative replicas", pool.Name)
		case pool.Storage != nil && len(ptr.Deref(pool.Storage.StorageClassName, "")) > validation.DNS1123SubdomainMaxLength:
			return fmt.Errorf("node pool %s has a storageClassName past the limit of %d characters", pool.Name, validation.DNS1123SubdomainMaxLength)
		}
		names[pool.Name] = true
	}
	return nil
}

// Shape turns a workload, in place, into one of its pools. An error reads on from the workload's name.
func Shape(workload document.Fields, pool v1alpha1.NodePool) error {
	retention := document.Object(workload, "spec", "persistentVolumeClaimRetentionPolicy")
	if retention["whenDeleted"] == "Delete" || retention["whenScaled"] == "Delete" {
		return errors.New("has Delete in its persistentVolumeClaimRetentionPolicy, so a move between pools would delete its volume claims")
	}
	podSpec := document.Object(workload, "spec", "template", "spec")
	if podSpec == nil || len(document.Object(workload, "spec", "selector")) == 0 {
		return errors.New("needs a selector and a pod template")
	}
	if err := rename(workload, pool.Name); err != nil {
		return err
	}
	if pool.Replicas != nil {
		document.Ensure(workload, "spec")["replicas"] = json.Number(strconv.Itoa(int(*pool.Replicas)))
	}
	if err := place(podSpec, pool); err != nil {
		return err
	}
	if err := size(podSpec, pool); err != nil {
		return err
	}
	return store(workload, pool.Storage)
}

func rename(workload document.Fields, pool string) error {
	if pool == v1alpha1.DefaultPool {
		return nil
	}
	name, limit := document.Text(workload, "metadata", "name")+"-"+pool, validation.DNS1123SubdomainMaxLength
	if workload["kind"] == "StatefulSet" {
		limit = maxStatefulSetName
	}
	if len(name) > limit {
		return fmt.Errorf("would be named %s, which passes the limit of %d characters", name, limit)
	}
	document.Ensure(workload, "metadata")["name"] = name
	document.Ensure(workload, "spec", "selector", "matchLabels")[v1alpha1.PoolLabel] = pool
	document.Ensure(workload, "spec", "template", "metadata", "labels")[v1alpha1.PoolLabel] = pool
	return nil
}

func place(podSpec document.Fields, pool v1alpha1.NodePool) error {
	for key, value := range pool.NodeSelector {
		document.Ensure(podSpec, "nodeSelector")[key] = value
	}
	for _, toleration := range pool.Tolerations {
		data, err := json.Marshal(toleration)
		if err != nil {
			return err
		}
		fields, err := document.DecodeObject(data)
		if err != nil {
			return err
		}
		inherited, _ := podSpec["tolerations"].([]any)
		podSpec["tolerations"] = append(inherited, fields)
	}
	return nil
}

func size(podSpec document.Fields, pool v1alpha1.NodePool) error {
	if pool.Resources == nil && pool.Container == "" {
		return nil
	}
	containers := slices.Concat(document.Objects(podSpec, "containers"), document.Objects(podSpec, "initContainers"))
	i := slices.IndexFunc(containers, func(container document.Fields) bool {
		return pool.Container == "" || container["name"] == pool.Container
	})
	if i < 0 {
		return errors.New(strings.TrimSpace("has no container " + pool.Container))
	}
	if pool.Resources != nil {
		for field, list := range map[string]corev1.ResourceList{"requests": pool.Resources.Requests, "limits": pool.Resources.Limits} {
			for name, quantity := range list {
				document.Ensure(containers[i], "resources", field)[string(name)] = quantity.String()
			}
		}
	}
	return nil
}

func store(workload document.Fields, storage *v1alpha1.PoolStorage) error {
	if storage == nil {
		return nil
	}
	claims := document.Objects(workload, "spec", "volumeClaimTemplates")
	if len(claims) == 0 {
		return errors.New("has no volumeClaimTemplates for the pool's storage")
	}
	for _, claim := range claims {
		if storage.StorageClassName != nil {
			document.Ensure(claim, "spec")["storageClassName"] = *storage.StorageClassName
		}
		if storage.Size != nil {
			size := storage.Size.DeepCopy() // String writes to it, and works share the set
			document.Ensure(claim, "spec", "resources", "requests")["storage"] = size.String()
		}
	}
	return nil
}

// ScaleTarget returns the kind and name of the workload that an autoscaler scales. For any other
// object, the name is empty.
func ScaleTarget(kind schema.GroupKind, object []byte) (targetKind schema.GroupKind, name string) {
	var field string
	switch kind.String() {
	case "HorizontalPodAutoscaler.autoscaling", "ScaledObject.keda.sh":
		field = "scaleTargetRef"
	case "VerticalPodAutoscaler.autoscaling.k8s.io":
		field = "targetRef"
	default:
		return targetKind, ""
	}
	fields, _ := document.DecodeObject(object)
	target := document.Object(fields, "spec", field)
	// KEDA's defaults; the other two state what they scale.
	apiVersion := cmp.Or(document.Text(target, "apiVersion"), "apps/v1")
	targetKind = schema.FromAPIVersionAndKind(apiVersion, cmp.Or(document.Text(target, "kind"), "Deployment")).GroupKind()
	return targetKind, document.Text(target, "name")
}
