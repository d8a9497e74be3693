package chart

import (
	"errors"
	"fmt"

	utiljson "k8s.io/apimachinery/pkg/util/json"

	"github.com/bespoke-agent/bespoke/internal/engine"
)

// LookupFunc reads from the cluster, with the work's rights.
type LookupFunc func(engine.Lookup) (engine.Answer, error)

// forbiddenError says why the work may not read an object.
type forbiddenError string

func (e forbiddenError) Error() string { return string(e) }

func isForbidden(err error) bool {
	_, is := errors.AsType[forbiddenError](err)
	return is
}

// cluster asks for each object once, so that all renders of a run see the same state.
type cluster struct {
	lookup  LookupFunc
	answers map[engine.Lookup]engine.Answer
	// failure is the last error of lookup. Helm's engine keeps only the text of what a template function returns.
	failure error
}

// read returns a copy that the caller may change, or nil if there is no such object.
func (c *cluster) read(lookup engine.Lookup) (fields, error) {
	answer, known := c.answers[lookup]
	if !known && c.lookup != nil {
		var err error
		if answer, err = c.lookup(lookup); err != nil {
			c.failure = fmt.Errorf("read a %s from the cluster: %w", lookup.Kind, err)
			return nil, c.failure
		}
		c.answers[lookup] = answer
	}
	if answer.Forbidden != "" {
		return nil, forbiddenError(answer.Forbidden)
	}
	var found map[string]any
	if len(answer.Object) > 0 && utiljson.Unmarshal(answer.Object, &found) != nil {
		// The decoder's error may quote a Secret.
		return nil, fmt.Errorf("the cluster's %s is no JSON object", lookup.Kind)
	}
	return found, nil
}

// live returns the object that a manifest describes.
func (c *cluster) live(manifest fields) (fields, error) {
	id := manifest.identity()
	if id.name == "" {
		return nil, nil
	}
	return c.read(engine.Lookup{APIVersion: manifest.text("apiVersion"), Kind: id.kind, Namespace: id.namespace, Name: id.name})
}

// itemsOf returns the objects in the answer to a lookup.
func itemsOf(lookup engine.Lookup, found fields) []fields {
	if lookup.Name != "" && found != nil {
		return []fields{found}
	}
	var items []fields
	listed, _ := found["items"].([]any)
	for _, item := range listed {
		items = append(items, mapAt(item))
	}
	return items
}
