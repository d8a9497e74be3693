package chart

import (
	"reflect"
	"slices"
	"strconv"
)

// difference is a field that has different values in two renders.
type difference struct {
	pointer string
	// old is the field's value on the cluster, or nil.
	first, second, old any
	// set changes the field in the first render.
	set func(any)
}

// differences walks two renders of an object together with its old state, which may be nil.
func differences(first, second, old fields) []difference {
	return difference{first: map[string]any(first), second: map[string]any(second), old: map[string]any(old)}.narrow()
}

// narrow returns the innermost fields that differ.
func (d difference) narrow() []difference {
	if reflect.DeepEqual(d.first, d.second) {
		return nil
	}
	var found []difference
	switch first := d.first.(type) {
	case map[string]any:
		second := mapAt(d.second)
		if !slices.Equal(sortedKeys(first), sortedKeys(second)) {
			// A key that varies must not reach a pointer, and has no old value. The other keys still count.
			found = append(found, difference{pointer: d.pointer, set: func(any) {}})
		}
		for _, key := range sortedKeys(first) {
			if _, inBoth := second[key]; !inBoth {
				continue
			}
			set := func(value any) { first[key] = value }
			found = append(found, difference{child(d.pointer, key), first[key], second[key], mapAt(d.old)[key], set}.narrow()...)
		}
	case []any:
		second, _ := d.second.([]any)
		if len(first) != len(second) || isPermutation(first, second) {
			return []difference{d}
		}
		old, _ := d.old.([]any)
		for i, item := range oldItems(first, second, old) {
			set := func(value any) { first[i] = value }
			found = append(found, difference{child(d.pointer, strconv.Itoa(i)), first[i], second[i], item, set}.narrow()...)
		}
	default:
		return []difference{d}
	}
	return found
}

func isPermutation(first, second []any) bool {
	return !slices.ContainsFunc(first, func(item any) bool {
		return !slices.ContainsFunc(second, func(other any) bool { return reflect.DeepEqual(item, other) })
	})
}

// oldItems returns for each item of a list the old one that it continues, or nil. Positions don't tell, since items
// come and go. An item goes by its name if it has a constant one, and otherwise by the constants in it.
func oldItems(first, second, old []any) []any {
	paired, old := make([]any, len(first)), slices.Clone(old)
	pair := func(i, at int) {
		if at >= 0 {
			paired[i] = old[at]
			old = slices.Delete(old, at, at+1)
		}
	}
	var rest []int
	for i, item := range first {
		switch name := fields(mapAt(item)).text("name"); {
		case name != "" && name == fields(mapAt(second[i])).text("name"):
			pair(i, slices.IndexFunc(old, func(other any) bool { return fields(mapAt(other)).text("name") == name }))
		case reflect.DeepEqual(item, second[i]):
			pair(i, slices.IndexFunc(old, func(other any) bool {
				same, total := likeness(item, item, other)
				return same == total
			}))
		default:
			rest = append(rest, i)
		}
	}
	// The best matches go first, so that a new item doesn't take what belongs to a later one.
	for _, least := range []float64{1, 0.5} {
		for _, i := range rest {
			if paired[i] == nil {
				pair(i, mostAlike(first[i], second[i], old, least))
			}
		}
	}
	return paired
}

// mostAlike returns the position of the old item that has most of an item's constants, and at least the given share.
func mostAlike(first, second any, old []any, least float64) int {
	best, most := -1, -1.0
	for at, other := range old {
		if same, total := likeness(first, second, other); same > most && same >= least*total {
			best, most = at, same
		}
	}
	return best
}

// likeness counts the fields that are wholly or partly constant, and how many of them an old value has too.
func likeness(first, second, old any) (same, total float64) {
	add := func(moreSame, moreTotal float64) { same, total = same+moreSame, total+moreTotal }
	switch first := first.(type) {
	case map[string]any:
		for _, key := range sortedKeys(first) {
			add(likeness(first[key], mapAt(second)[key], mapAt(old)[key]))
		}
		return same, total
	case []any:
		second, _ := second.([]any)
		old, _ := old.([]any)
		for i := range min(len(first), len(second)) {
			var other any
			if i < len(old) {
				other = old[i]
			}
			add(likeness(first[i], second[i], other))
		}
		return same, total
	case string:
		if second, is := second.(string); is && first != second {
			old, _ := old.(string)
			return textLikeness(first, second, old)
		}
	}
	switch {
	case !reflect.DeepEqual(first, second):
		return 0, 0
	case reflect.DeepEqual(first, old):
		return 1, 1
	}
	return 0, 1
}

// textLikeness goes by the constant start and end of a string, such as the name of a flag.
func textLikeness(first, second, old string) (same, total float64) {
	start, end := first[:commonPrefix(first, second)], first[len(first)-commonSuffix(first, second):]
	// Two random strings may begin or end alike.
	for start != "" && isAlphanumeric(start[len(start)-1]) {
		start = start[:len(start)-1]
	}
	for end != "" && isAlphanumeric(end[0]) {
		end = end[1:]
	}
	if start+end == "" {
		return 0, 0
	}
	same = float64(commonPrefix(start, old)+commonSuffix(end, old)) / float64(len(start+end))
	if start != "" && commonPrefix(start, old) == len(start) {
		return max(same, 0.5), 1
	}
	if end == "" {
		// Flags such as --db-password= and --db-user= have much in common, and are different.
		return 0, 1
	}
	return same, 1
}
