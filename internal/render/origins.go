package render

import (
	"maps"
	"reflect"
	"slices"
	"strconv"

	"github.com/bespoke-agent/bespoke/internal/render/document"
)

// origin mirrors the parts of an object that rules have changed. It is a tree rather than a map of
// pointers, so that a list element's history moves with it. Nil means untouched, and none is ever changed.
type origin struct {
	rules    []RuleID
	children map[string]*origin
}

// after returns the history of a value once the rule has turned it from was into is.
func (o *origin) after(was, is any, rule RuleID) *origin {
	if reflect.DeepEqual(was, is) {
		return o
	}
	var old origin
	if o != nil {
		old = *o
	}
	next := &origin{rules: old.rules, children: map[string]*origin{}}
	wasFields, _ := was.(document.Fields)
	isFields, _ := is.(document.Fields)
	wasList, _ := was.([]any)
	isList, _ := is.([]any)
	switch {
	case len(isFields) > 0 || isFields != nil && len(wasFields) > 0:
		maps.Copy(next.children, old.children)
		for key := range wasFields {
			next.children[key] = old.children[key].after(wasFields[key], isFields[key], rule)
		}
		for key, value := range isFields {
			if _, existed := wasFields[key]; !existed {
				next.children[key] = old.children[key].after(nil, value, rule)
			}
		}
		return next
	case len(isList) > 0:
		kept := 0
		for i, j := range align(wasList, isList) {
			if j < 0 {
				next.children[strconv.Itoa(i)] = (*origin)(nil).after(nil, isList[i], rule)
				continue
			}
			next.children[strconv.Itoa(i)] = old.children[strconv.Itoa(j)].after(wasList[j], isList[i], rule)
			kept++
		}
		// A removed element has no pointer of its own, so its list records the rule.
		if kept == len(wasList) {
			return next
		}
	}
	next.rules = append(slices.Clone(old.rules), rule)
	return next
}

// align returns, for each element of is, its index in was, or -1 if it is new. Elements are paired by
// name, or else by content, and what is left without a name by position.
func align(was, is []any) []int {
	name := func(element any) string {
		fields, _ := element.(document.Fields)
		return document.Text(fields, "name")
	}
	label := func(element any) string {
		if name(element) != "" {
			return "name " + name(element)
		}
		return document.Digest(element)
	}
	free := map[string][]int{}
	for j, element := range was {
		free[label(element)] = append(free[label(element)], j)
	}
	indices, taken := make([]int, len(is)), make([]bool, len(was))
	for i, element := range is {
		indices[i] = -1
		if unpaired := free[label(element)]; len(unpaired) > 0 {
			indices[i], taken[unpaired[0]], free[label(element)] = unpaired[0], true, unpaired[1:]
		}
	}
	for i := range min(len(is), len(was)) {
		if indices[i] < 0 && !taken[i] && name(was[i]) == "" {
			indices[i] = i
		}
	}
	return indices
}

func (o *origin) flatten() map[string][]RuleID {
	if o == nil {
		return nil
	}
	pointers := map[string][]RuleID{}
	o.collect("", pointers)
	return pointers
}

func (o *origin) collect(pointer string, pointers map[string][]RuleID) {
	if o == nil {
		return
	}
	if len(o.rules) > 0 {
		pointers[pointer] = o.rules
	}
	for key, child := range o.children {
		child.collect(pointer+"/"+document.Escape(key), pointers)
	}
}
