package render

import (
	"slices"
	"unsafe"

	"github.com/bespoke-agent/bespoke/internal/manifest"
)

// Size estimates the bytes that the result keeps in memory beyond the work itself.
func (r *Result) Size() int {
	const keyBytes, ruleBytes = int(unsafe.Sizeof(manifest.Key{})), int(unsafe.Sizeof(RuleID{}))
	size := int(unsafe.Sizeof(*r)) + len(r.Omitted)*(keyBytes+ruleBytes)
	for i := range r.Objects {
		object := &r.Objects[i]
		size += int(unsafe.Sizeof(*object)) + len(object.Digest) + cap(object.Rules)*ruleBytes +
			len(object.Key.Namespace) + len(object.Key.Name) + len(object.Kind.Group) + len(object.Kind.Version) + len(object.Kind.Kind)
		if !object.sharesJSON {
			size += cap(object.JSON)
		}
	}
	for _, expansion := range r.Expansions {
		size += cap(expansion.Gzip)
		for _, marks := range expansion.Marks {
			size += int(unsafe.Sizeof(marks)) + len(marks.Template)
			for _, pointer := range slices.Concat(marks.Random, marks.Sensitive) {
				size += int(unsafe.Sizeof(pointer)) + len(pointer)
			}
		}
	}
	for _, entry := range r.Entries {
		size += int(unsafe.Sizeof(entry)) + len(entry.Note) + cap(entry.Yields)*keyBytes
	}
	for _, use := range r.Sets {
		size += int(unsafe.Sizeof(use)) + (cap(use.Matched)+cap(use.Unmatched))*int(unsafe.Sizeof(""))
	}
	return size
}
