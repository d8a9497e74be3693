// Package ignore removes from a manifest the fields that a work's ignoreFields name. It is pure.
package ignore

import (
	"context"
	"crypto/md5" //nolint:gosec // OCM's agent compares this hash, so the choice is not ours.
	"encoding/json"
	"errors"
	"fmt"
	"regexp"
	"strings"
	"time"

	jsonpatch "github.com/evanphx/json-patch/v5"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	kjson "k8s.io/apimachinery/pkg/util/json"
	workv1 "open-cluster-management.io/api/work/v1"

	"github.com/bespoke-agent/bespoke/internal/jsonpath"
)

const (
	// timeLimit holds for all the selectors of one manifest together.
	timeLimit = 5 * time.Second
	// maxPointerDepth is there because the patch library copies a value once for each level above it.
	maxPointerDepth = 32
)

// Error reports a selector that can't be used.
type Error struct {
	Selector string
	// Err may quote the manifest.
	Err error
}

func (e *Error) Error() string { return fmt.Sprintf("ignoreFields %.300q: %.1000v", e.Selector, e.Err) }

// Strip returns a copy of the manifest without the fields that are ignored under the condition.
func Strip(ctx context.Context, manifest *unstructured.Unstructured, fields []workv1.IgnoreField, condition workv1.IgnoreFieldsCondition) (*unstructured.Unstructured, error) {
	object := manifest.DeepCopy().Object
	limited, cancel := context.WithTimeoutCause(ctx, timeLimit, fmt.Errorf("the manifest's selectors ran for more than the limit of %s", timeLimit))
	defer cancel()
	for _, field := range fields {
		if field.Condition != condition && (field.Condition != "" || condition != workv1.IgnoreFieldsConditionOnSpokePresent) {
			continue
		}
		for _, selectors := range []struct {
			all    []string
			remove remover
		}{{field.JSONPaths, byPath}, {field.JSONPointers, byPointer}, {field.JQPathExpressions, byJQ}} {
			for _, selector := range selectors.all {
				var err error
				object, err = selectors.remove.run(limited, object, selector)
				if ctx.Err() != nil {
					return nil, context.Cause(ctx) // the selector is not at fault
				}
				if err == nil {
					err = sameIdentity(manifest, &unstructured.Unstructured{Object: object})
				}
				if err != nil {
					return nil, &Error{Selector: selector, Err: err}
				}
			}
		}
	}
	return &unstructured.Unstructured{Object: object}, nil
}

// remover removes what one selector selects. It may change the object.
type remover func(ctx context.Context, object map[string]any, selector string) (map[string]any, error)

// run turns a library's panic into the selector's error.
func (remove remover) run(ctx context.Context, object map[string]any, selector string) (rest map[string]any, err error) {
	if ctx.Err() != nil {
		return nil, context.Cause(ctx)
	}
	defer func() {
		if cause := recover(); cause != nil {
			rest, err = nil, fmt.Errorf("it can't be evaluated: %v", cause)
		}
	}()
	return remove(ctx, object, selector)
}

// Hash is the value of OCM's config-spec-hash annotation for a stripped manifest.
func Hash(stripped *unstructured.Unstructured) string {
	return fmt.Sprintf("%x", md5.Sum(fmt.Appendf(nil, "%v", stripped))) //nolint:gosec // See the import.
}

func sameIdentity(a, b *unstructured.Unstructured) error {
	if a.GroupVersionKind() != b.GroupVersionKind() || a.GetNamespace() != b.GetNamespace() || a.GetName() != b.GetName() {
		return errors.New("an object's apiVersion, kind, namespace and name can't be ignored")
	}
	return nil
}

func byPath(_ context.Context, object map[string]any, path string) (map[string]any, error) {
	if len(path) > jsonpath.MaxLength {
		return nil, fmt.Errorf("it passes the limit of %d characters", jsonpath.MaxLength)
	}
	parts := regexp.MustCompile(`^(.*[^\\]|)\.((?:[^.\\\[\]()]|\\.)+)$`).FindStringSubmatch(path)
	if parts == nil {
		return nil, errors.New("a JSONPath must end in a dot and a field name")
	}
	parent, name := parts[1], strings.ReplaceAll(parts[2], `\.`, ".")
	if parent == "" {
		delete(object, name)
		return object, nil
	}
	parents, err := jsonpath.Parse(parent)
	if err != nil {
		return nil, err
	}
	// A path that parses but doesn't fit this object, like an index past a list's end, selects nothing.
	matches, _, err := parents.Find(object, jsonpath.MaxSteps)
	if errors.Is(err, jsonpath.ErrLimit) {
		return nil, err
	}
	for _, match := range matches {
		if fields, isMap := match.(map[string]any); isMap {
			delete(fields, name)
		}
	}
	return object, nil
}

func byPointer(_ context.Context, object map[string]any, pointer string) (map[string]any, error) {
	if !strings.HasPrefix(pointer, "/") {
		return nil, errors.New("a JSON Pointer must start with a slash")
	}
	if strings.Count(pointer, "/") > maxPointerDepth {
		return nil, fmt.Errorf("it passes the limit of %d segments", maxPointerDepth)
	}
	operations, err := json.Marshal([]map[string]string{{"op": "remove", "path": pointer}})
	if err != nil {
		return nil, err
	}
	patch, err := jsonpatch.DecodePatch(operations)
	if err != nil {
		return nil, err
	}
	raw, err := json.Marshal(object)
	if err != nil {
		return nil, err
	}
	raw, err = patch.ApplyWithOptions(raw, &jsonpatch.ApplyOptions{AllowMissingPathOnRemove: true})
	if err != nil {
		return nil, err
	}
	return decode(raw)
}

func decode(raw []byte) (object map[string]any, err error) {
	err = kjson.Unmarshal(raw, &object)
	return object, err
}
