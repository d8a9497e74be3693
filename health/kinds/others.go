package kinds

import (
	"bytes"
	"strings"
	"time"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
)

// selectedNodeKey is what the scheduler puts on a claim once a pod wants it.
const selectedNodeKey = "volume.kubernetes.io/selected-node"

func readClaim(live *unstructured.Unstructured) Reading {
	if text(live.Object, "status", "phase") == "Lost" {
		return failed("it has lost its volume")
	}
	reading := compute(live)
	reading.Unbound = reading.Phase == Pending && StorageClass(live) != "" &&
		text(live.Object, "spec", "volumeName") == "" && text(live.Object, "metadata", "annotations", selectedNodeKey) == ""
	return reading
}

// StorageClass returns the name of a claim's class.
func StorageClass(claim *unstructured.Unstructured) string {
	if class := text(claim.Object, "metadata", "annotations", "volume.beta.kubernetes.io/storage-class"); class != "" {
		return class
	}
	return text(claim.Object, "spec", "storageClassName")
}

func readVolume(live *unstructured.Unstructured) Reading {
	if text(live.Object, "status", "phase") == "Failed" {
		return failed(joinDetail("it failed", text(live.Object, "status", "message")))
	}
	return Reading{}
}

// readService waits for a load balancer's address. kstatus looks only for a cluster IP, which every
// Service has from its creation.
func readService(live *unstructured.Unstructured) Reading {
	if text(live.Object, "spec", "type") == "LoadBalancer" &&
		len(field[[]any](live.Object, "status", "loadBalancer", "ingress"))+len(field[[]any](live.Object, "spec", "externalIPs")) == 0 {
		return pending("its load balancer has no address")
	}
	return Reading{}
}

func readAPIService(live *unstructured.Unstructured) Reading {
	if available := conditionOf(live, "Available"); !available.holds() {
		return pending(joinDetail("it is not available", available.explain()))
	}
	return Reading{}
}

// readOther follows kstatus's conventions. kstatus gives up on a status that has any unusual shape,
// so it is shown only the parts that it looks for.
func readOther(live *unstructured.Unstructured) Reading {
	if generation, found := observedAnywhere(live); found && live.GetGeneration() != 0 && generation != live.GetGeneration() {
		return lagging(live)
	}
	var conditions []any
	for _, conditionType := range conventions() {
		if found := conditionOf(live, conditionType); found != nil {
			conditions = append(conditions, map[string]any{
				"type": conditionType, "status": conditionStatus(found), "message": found.explain(),
			})
		}
	}
	if conditions == nil {
		return Reading{}
	}
	return compute(&unstructured.Unstructured{Object: map[string]any{"status": map[string]any{"conditions": conditions}}})
}

// conventions are the condition types that kstatus knows. It goes by the first that applies.
func conventions() [3]string { return [...]string{"Stalled", "Reconciling", "Ready"} }

// conditionStatus makes sure that a status which kstatus would skip doesn't pass for True.
func conditionStatus(c condition) string {
	if field[bool](c, "status") || strings.EqualFold(text(c, "status"), "True") {
		return "True"
	}
	return "False"
}

// observedAnywhere returns the generation that a status describes. Many controllers give it only in
// their conditions, where kstatus doesn't look.
func observedAnywhere(live *unstructured.Unstructured) (newest int64, found bool) {
	if generation, stated := observed(statusOf(live)); stated {
		return generation, true
	}
	for _, conditionType := range conventions() {
		if generation, _ := observed(conditionOf(live, conditionType)); generation > newest {
			newest, found = generation, true
		}
	}
	return newest, found
}

// Custom reports whether the object's kind is not one of Kubernetes' own.
func Custom(live *unstructured.Unstructured) bool {
	group := live.GroupVersionKind().Group
	switch strings.TrimSuffix(group, ".k8s.io") {
	case "", "apps", "autoscaling", "batch", "policy", "admissionregistration", "apiextensions", "apiregistration",
		"certificates", "coordination", "discovery", "events", "flowcontrol.apiserver", "internal.apiserver", "networking",
		"node", "rbac.authorization", "resource", "scheduling", "storage", "storagemigration":
		return false
	}
	return true
}

// Silent reports whether the object has no status.
func Silent(live *unstructured.Unstructured) bool { return len(statusOf(live)) == 0 }

// UnansweredSince returns when the spec was last written, if no status has been written since and the
// status doesn't say which generation it describes. Otherwise it returns the zero time.
func UnansweredSince(live *unstructured.Unstructured) time.Time {
	if _, found := observedAnywhere(live); found || live.GetGeneration() <= 1 {
		return time.Time{}
	}
	var asked, answered time.Time
	for _, entry := range live.GetManagedFields() {
		switch {
		case entry.Time == nil || entry.FieldsV1 == nil:
		case entry.Subresource == "status":
			if entry.Time.After(answered) {
				answered = entry.Time.Time
			}
		case entry.Time.After(asked) && bytes.Contains(entry.FieldsV1.GetRawBytes(), []byte(`"f:spec"`)):
			asked = entry.Time.Time
		}
	}
	if asked.After(answered) {
		return asked
	}
	return time.Time{}
}

// HasObserved reports whether the status says which generation it describes.
func HasObserved(live *unstructured.Unstructured) bool {
	generation, _ := observedAnywhere(live)
	return generation > 0
}
