package apply

import (
	"fmt"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/bespoke-agent/bespoke/apply/fields"
)

// longestList keeps a message that lists paths or keys within the 1,024 bytes of an event or a condition.
const longestList = 500

// adopts reports whether the next write takes over an object that none of this agent's works has. It must
// be asked before the inventory lists the write.
func (w writer) adopts(t *target, repair bool) bool {
	if t.Live == nil {
		return false
	}
	winner := ownerWorkOf(t.Live)
	switch {
	case winner == "":
		return !repair && liveDigest(t.Live) == ""
	case hasWorkOwner(t.Live):
		return false
	case winner == w.work.Name:
		return w.pending.Items[t.Key].UID != t.Live.GetUID()
	}
	// A work that orphans its objects has them without owning them.
	appliedWork := w.Inventory.Latest(winner)
	if appliedWork == nil {
		return true
	}
	_, listed := appliedWork.Items[t.Key]
	return !listed
}

func hasWorkOwner(live *unstructured.Unstructured) bool {
	return slices.ContainsFunc(live.GetOwnerReferences(), isWork)
}

// announceAdoption says what taking an object over has changed. An object of OCM's agent that stays as it
// was gets no event, or replacing that agent would make one for every object.
func (w writer) announceAdoption(t *target, before *unstructured.Unstructured) {
	after, filter := t.Live, pathFilterSince(t, before)
	changed := "none of its content"
	if paths := fields.Changed(before, after); len(paths) > 0 {
		changed = abridge(filter.all(paths))
	} else if hasWorkOwner(before) {
		return
	}
	w.event(after, corev1.EventTypeNormal, "Adopted", "Work %s adopted the object and changed %s", w.work.Name, changed)
}

// abridge joins the names that fit in longestList, and counts the rest.
func abridge(names []string) string {
	length := 0
	for i, name := range names {
		length += len(name) + len(", ")
		if length > longestList {
			return strings.Join(append(slices.Clone(names[:i]), fmt.Sprintf("… (%d more)", len(names)-i)), ", ")
		}
	}
	return strings.Join(names, ", ")
}
