package patch

import (
	"errors"
	"strings"

	"github.com/bespoke-agent/bespoke/internal/render/document"
)

// The patch libraries can't be stopped, and are quadratic in three ways. Each limit is about a second's work.
const (
	// maxCopiedBytes is there because they copy a value once for each level above it that the patch enters.
	maxCopiedBytes = 128 << 20
	// maxScannedMembers is there because they search a map, or shift a list, for each change to it.
	maxScannedMembers = 100_000_000
	// maxComparedItems is there because a strategic merge compares each item of a list with each other.
	maxComparedItems = 16_000_000
)

// shape is what the cost of a patch depends on.
type shape struct {
	depth, keys int
	// widestMap and widestList count the members of the largest of each.
	widestMap, widestList int
}

func shapeOf(value any) (s shape) {
	s.add(value, 0)
	return s
}

func (s *shape) add(value any, depth int) {
	s.depth = max(s.depth, depth)
	switch value := value.(type) {
	case document.Fields:
		s.keys, s.widestMap = s.keys+len(value), max(s.widestMap, len(value))
		for _, member := range value {
			s.add(member, depth+1)
		}
	case []any:
		s.widestList = max(s.widestList, len(value))
		for _, member := range value {
			s.add(member, depth+1)
		}
	}
}

func checkMergeCost(object Object, changes shape, changeBytes int) error {
	return checkCost(changes.depth, len(object.JSON)+changeBytes, changes.keys, shapeOf(object.Fields).widestMap+changes.widestMap)
}

// checkOperationsCost takes the operations as the library does: maps with op, path, from and value.
func checkOperationsCost(object Object, operations []any, operationBytes int) error {
	var deepest, moved int
	values := shapeOf(object.Fields)
	for _, operation := range operations {
		fields, _ := operation.(document.Fields)
		depth := strings.Count(document.Text(fields, "path"), "/")
		if from, moves := fields["from"].(string); moves {
			// Each move can put what has been entered below yet more levels.
			moved += max(depth-strings.Count(from, "/"), 0)
			depth = max(depth, strings.Count(from, "/"))
		}
		if fields["op"] == "test" {
			depth += shapeOf(fields["value"]).depth
		}
		deepest = max(deepest, depth)
		values.add(fields["value"], 0)
	}
	widest := max(values.widestMap, values.widestList) + len(operations)
	return checkCost(deepest+moved, len(object.JSON)+operationBytes, len(operations), widest)
}

func checkCost(depth, bytes, changes, widest int) error {
	switch {
	case int64(depth)*int64(bytes) > maxCopiedBytes:
		return errors.New("is too costly to patch: the patch passes the limit on depth for an object of this size; use type Replace")
	case int64(changes)*int64(widest) > maxScannedMembers:
		return errors.New("is too costly to patch: the patch passes the limit on changes for maps and lists of this size; split it, or use type Replace")
	}
	return nil
}

// lists sums up the lists that go by one field name.
type lists struct {
	count, items, longest int
}

// checkStrategicCost assumes that each list of the patch is merged into the longest of its name, after
// all the others of the patch.
func checkStrategicCost(object, changes document.Fields) error {
	inObject, inPatch := map[string]lists{}, map[string]lists{}
	collectLists(object, "", inObject)
	collectLists(changes, "", inPatch)
	var compared float64
	for name, patched := range inPatch {
		length := float64(inObject[name].longest + patched.items)
		compared += float64(patched.count) * length * length
	}
	if compared > maxComparedItems {
		return errors.New("is too costly to patch: its lists pass the limit on length for a StrategicMergePatch; use another type")
	}
	return nil
}

func collectLists(value any, name string, found map[string]lists) {
	switch value := value.(type) {
	case document.Fields:
		for key, member := range value {
			if isDirective(key) {
				_, key, _ = strings.Cut(key, "/") // as in $setElementOrder/env
			}
			collectLists(member, key, found)
		}
	case []any:
		sum := found[name]
		found[name] = lists{count: sum.count + 1, items: sum.items + len(value), longest: max(sum.longest, len(value))}
		for _, member := range value {
			collectLists(member, name, found)
		}
	}
}
