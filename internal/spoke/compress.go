package spoke

import (
	"slices"
	"sync"

	"github.com/klauspost/compress/s2"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
)

// compressAfter is how many objects of a resource are kept as they are. A dictionary takes as much memory as those.
const compressAfter = 32

// cached is an object's JSON as a watch keeps it.
type cached struct {
	data []byte
	// dictionary is nil if data isn't compressed.
	dictionary *s2.Dict
}

func (c cached) json() ([]byte, error) {
	if c.dictionary == nil {
		return c.data, nil
	}
	return c.dictionary.Decode(nil, c.data)
}

func (c cached) decode() (*unstructured.Unstructured, error) {
	raw, err := c.json()
	if err != nil {
		return nil, err
	}
	return decode(raw)
}

// compressor shrinks the objects of one resource. They have most of their text in common, above all their
// managed fields, so one of them serves as the dictionary.
type compressor struct {
	mu         sync.Mutex
	objects    int
	dictionary *s2.Dict
}

func (c *compressor) compress(raw []byte, previous cached) (cached, error) {
	c.mu.Lock()
	if previous.data == nil {
		c.objects++
	}
	if c.dictionary == nil && c.objects > compressAfter {
		c.dictionary = s2.MakeDict(slices.Clone(raw[:min(len(raw), s2.MaxDictSize)]), nil)
	}
	dictionary := c.dictionary
	c.mu.Unlock()
	if dictionary != nil {
		raw = dictionary.Encode(nil, raw)
	}
	return cached{slices.Clone(raw), dictionary}, nil
}
