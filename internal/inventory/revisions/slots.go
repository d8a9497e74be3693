package revisions

import (
	"crypto/sha256"
	"encoding/hex"
	"fmt"
	"slices"
	"strconv"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"

	"github.com/bespoke-agent/bespoke/api/v1alpha1"
)

// A work has two slots, each a Secret with the start of a revision. What doesn't fit is in further Secrets, which are
// named after the checksum and written first. Replacing the slot's own Secret therefore switches to a revision at once.
const (
	// OwnerLabel is on each of the store's Secrets, and holds the UID of its AppliedManifestWork.
	OwnerLabel = v1alpha1.GroupName + "/revision-of"
	secretType = v1alpha1.GroupName + "/revision"
	dataKey    = "revision.gz"

	workKey     = v1alpha1.GroupName + "/work"
	formatKey   = v1alpha1.GroupName + "/format"
	idKey       = v1alpha1.GroupName + "/revision"
	sequenceKey = v1alpha1.GroupName + "/sequence"
	healthyKey  = v1alpha1.GroupName + "/healthy"
	checksumKey = v1alpha1.GroupName + "/checksum"
	partsKey    = v1alpha1.GroupName + "/parts"

	// partSize is below the limit of 1 MiB on a Secret's data.
	partSize = 1000 << 10
	maxParts = 100
)

// slot is what the annotations of a slot's Secret say. With an empty id it has no revision.
type slot struct {
	exists, healthy bool
	id, checksum    string
	// sequence is higher for the revision that was applied later.
	sequence int
	// parts counts the Secrets that the revision takes, this one included.
	parts int
}

// slots are the Secrets of one AppliedManifestWork.
type slots struct {
	work string
	slot [2]slot
	// parts are the names of the further Secrets that exist, whether or not a slot needs them.
	parts []string
}

func slotName(owner types.UID, index int) string {
	sum := sha256.Sum256([]byte(owner))
	return fmt.Sprintf("bespoke-revision-%x-%c", sum[:8], 'a'+index)
}

func checksumOf(data []byte) string {
	sum := sha256.Sum256(data)
	return hex.EncodeToString(sum[:])
}

// secretNames returns the names of the Secrets that hold the revision, in order.
func (s slot) secretNames(owner types.UID, index int) []string {
	names := []string{slotName(owner, index)}
	for part := 1; part < s.parts; part++ {
		names = append(names, fmt.Sprintf("%s-%.12s-%d", names[0], s.checksum, part))
	}
	return names
}

func (s slot) annotations() map[string]string {
	return map[string]string{
		formatKey: format, idKey: s.id, checksumKey: s.checksum,
		sequenceKey: strconv.Itoa(s.sequence), healthyKey: strconv.FormatBool(s.healthy), partsKey: strconv.Itoa(s.parts),
	}
}

// slotOf takes a Secret that is damaged, or of another format, for an empty slot.
func slotOf(secret metav1.Object) slot {
	annotations := secret.GetAnnotations()
	sequence, sequenceErr := strconv.Atoi(annotations[sequenceKey])
	parts, partsErr := strconv.Atoi(annotations[partsKey])
	if annotations[formatKey] != format || sequenceErr != nil || partsErr != nil || parts < 1 || parts > maxParts {
		return slot{exists: true}
	}
	return slot{exists: true, healthy: annotations[healthyKey] == "true", id: annotations[idKey], checksum: annotations[checksumKey], sequence: sequence, parts: parts}
}

// add takes in a Secret that was listed.
func (s *slots) add(owner types.UID, secret metav1.Object) {
	s.work = secret.GetAnnotations()[workKey]
	for index := range s.slot {
		if secret.GetName() == slotName(owner, index) {
			s.slot[index] = slotOf(secret)
			return
		}
	}
	s.parts = append(s.parts, secret.GetName())
}

// dropIncomplete empties the slots that lack a part.
func (s *slots) dropIncomplete(owner types.UID) {
	for index, one := range s.slot {
		if slices.ContainsFunc(one.secretNames(owner, index)[1:], func(name string) bool { return !slices.Contains(s.parts, name) }) {
			s.slot[index] = slot{exists: true}
		}
	}
}

// latest returns the slot of the revision that was applied last, among the healthy ones if so asked.
func (s *slots) latest(healthy bool) (index int, found bool) {
	for i, one := range s.slot {
		if one.id != "" && (one.healthy || !healthy) && (!found || one.sequence > s.slot[index].sequence) {
			index, found = i, true
		}
	}
	return index, found
}

// has reports whether a revision is stored as the last applied one, and as healthy if it is.
func (s *slots) has(id string, healthy bool) bool {
	index, found := s.latest(false)
	return found && s.slot[index].id == id && (s.slot[index].healthy || !healthy)
}

// place returns the slot for a revision, and what that slot is to say. If stored is false, the revision has yet
// to be written there, and the checksum and the parts are the caller's to fill in.
func (s *slots) place(id string, healthy bool) (index int, next slot, stored bool) {
	sequence := max(s.slot[0].sequence, s.slot[1].sequence) + 1
	kept, keeps := s.latest(true)
	for i, one := range s.slot {
		if one.id == id {
			// An older revision that comes back has to prove itself again.
			one.sequence, one.healthy = sequence, healthy || keeps && i == kept
			return i, one, true
		}
	}
	if keeps {
		index = 1 - kept
	} else {
		index, _ = s.latest(false)
	}
	return index, slot{exists: true, id: id, healthy: healthy, sequence: sequence}, false
}

// obsolete returns the further Secrets that no slot needs.
func (s *slots) obsolete(owner types.UID) []string {
	needed := slices.Concat(s.slot[0].secretNames(owner, 0), s.slot[1].secretNames(owner, 1))
	return slices.DeleteFunc(slices.Clone(s.parts), func(name string) bool { return slices.Contains(needed, name) })
}
