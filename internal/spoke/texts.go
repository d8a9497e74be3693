package spoke

import (
	"bytes"
	"crypto/sha256"
	"iter"
	"slices"
	"sync"

	"github.com/go-json-experiment/json/jsontext"
	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/bespoke-agent/bespoke/internal/manifest"
)

const (
	// longText is the length from which a string is worth keeping in memory only once.
	longText = 2 << 10
	// hugeText is the length from which that is worth the risk of reading the object again.
	hugeText = 64 << 10
)

// isBulky reports whether a resource's objects may be large, and have no status that changes by itself. They are
// watched by their metadata, and read when that changes.
func isBulky(resource schema.GroupResource) bool {
	return resource.Group == "" && (resource.Resource == "secrets" || resource.Resource == "configmaps")
}

type textID [sha256.Size]byte

// longTexts yields the offset and the JSON of each long string in a document, as far as that is valid.
func longTexts(document []byte) iter.Seq2[int, []byte] {
	return func(yield func(int, []byte) bool) {
		if len(document) < longText {
			return
		}
		// The decoder reads a bytes.Buffer in place.
		decoder := jsontext.NewDecoder(bytes.NewBuffer(document), jsontext.AllowDuplicateNames(true), jsontext.AllowInvalidUTF8(true))
		for {
			if decoder.PeekKind() != jsontext.KindString {
				if _, err := decoder.ReadToken(); err != nil {
					return
				}
				continue
			}
			text, err := decoder.ReadValue()
			end := int(decoder.InputOffset())
			if start := end - len(text); err != nil || len(text) >= longText && !yield(start, document[start:end:end]) {
				return
			}
		}
	}
}

// manifestTexts has the long strings of the works' manifests. A live object nearly always has its manifest's, so a watch
// keeps only their digests.
type manifestTexts struct {
	mu sync.RWMutex
	// byID has each text, as part of the manifest, by the works that state it.
	byID   map[textID]map[string][]byte
	byWork map[string][]textID
}

// SetManifests replaces the manifests that a work has rendered. Their JSON must not change afterwards.
func (o *Objects) SetManifests(work string, manifests iter.Seq2[manifest.Key, []byte]) {
	stated := map[textID][]byte{}
	for key, document := range manifests {
		if isBulky(key.GroupResource()) {
			for _, text := range longTexts(document) {
				stated[sha256.Sum256(text)] = text
			}
		}
	}
	o.texts.set(work, stated)
}

func (m *manifestTexts) set(work string, stated map[textID][]byte) {
	m.mu.Lock()
	defer m.mu.Unlock()
	if m.byID == nil {
		m.byID, m.byWork = map[textID]map[string][]byte{}, map[string][]textID{}
	}
	for _, id := range m.byWork[work] {
		if delete(m.byID[id], work); len(m.byID[id]) == 0 {
			delete(m.byID, id)
		}
	}
	delete(m.byWork, work)
	for id, text := range stated {
		if m.byID[id] == nil {
			m.byID[id] = map[string][]byte{}
		}
		m.byID[id][work], m.byWork[work] = text, append(m.byWork[work], id)
	}
}

// get returns nil for a text that no manifest has.
func (m *manifestTexts) get(id textID) []byte {
	m.mu.RLock()
	defer m.mu.RUnlock()
	for _, text := range m.byID[id] {
		return text
	}
	return nil
}

// omitted is a text that was cut out of an object's JSON.
type omitted struct {
	// offset is its place in what is left.
	offset int
	id     textID
}

// cut removes the texts that manifests have and, with alsoHuge, those that are huge.
func (m *manifestTexts) cut(document []byte, alsoHuge bool) (rest []byte, cuts []omitted) {
	from := 0
	for start, text := range longTexts(document) {
		if id := textID(sha256.Sum256(text)); alsoHuge && len(text) >= hugeText || m.get(id) != nil {
			rest, from = append(rest, document[from:start]...), start+len(text)
			cuts = append(cuts, omitted{len(rest), id})
		}
	}
	if cuts == nil {
		return document, nil
	}
	return append(rest, document[from:]...), cuts
}

// restore undoes cut. It returns false if no manifest has one of the texts.
func (m *manifestTexts) restore(rest []byte, cuts []omitted) ([]byte, bool) {
	parts, from := make([][]byte, 0, 2*len(cuts)+1), 0
	for _, cut := range cuts {
		text := m.get(cut.id)
		if text == nil {
			return nil, false
		}
		parts, from = append(parts, rest[from:cut.offset], text), cut.offset
	}
	return slices.Concat(append(parts, rest[from:])...), true
}
