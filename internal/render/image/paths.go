package image

import (
	"fmt"
	"maps"
	"strconv"
	"strings"

	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/bespoke-agent/bespoke/internal/render/document"
)

const (
	// anySegment stands for every item of a list or value of a map.
	anySegment    = "*"
	maxPathLength = 1024
)

// Paths are JSON Pointers to fields that hold an image, as their escaped segments.
type Paths [][]string

// CompilePaths parses a rule's imagePaths.
func CompilePaths(pointers []string) (paths Paths, err error) {
	for i, pointer := range pointers {
		if !strings.HasPrefix(pointer, "/") || len(pointer) > maxPathLength {
			return nil, fmt.Errorf("image path %d is %.100q, but must be a JSON Pointer such as /spec/image", i+1, pointer)
		}
		paths = append(paths, strings.Split(pointer[1:], "/"))
	}
	return paths, nil
}

// field is a place in an object that holds an image.
type field struct {
	// name is how an error refers to it.
	name  string
	value any
	set   func(image string)
}

// Found reports whether the object has a field at any of the paths.
func (p Paths) Found(object document.Fields) bool {
	return len(p.fields(schema.GroupKind{}, object)) > 0
}

// fields returns the images of an object's containers and those at the paths, each once, by their pointers.
func (p Paths) fields(kind schema.GroupKind, object document.Fields) map[string]field {
	found := map[string]field{}
	for _, path := range p {
		collect(field{value: object}, path, found)
	}
	if !HasPodSpec(kind) {
		return found
	}
	for _, list := range []string{"initContainers", "containers", "ephemeralContainers"} {
		containers := map[string]field{}
		collect(field{value: object}, append(podSpecPath(kind), list, anySegment), containers)
		for pointer, container := range containers {
			if fields, isObject := container.value.(document.Fields); isObject {
				found[pointer+"/image"] = field{
					name: "container " + document.Text(fields, "name"), value: document.Text(fields, "image"), set: func(image string) { fields["image"] = image },
				}
			}
		}
	}
	return found
}

func collect(at field, path []string, found map[string]field) {
	if len(path) == 0 {
		if at.value != nil {
			found[at.name] = at
		}
		return
	}
	visit := func(segment string, value any, set func(string)) {
		if path[0] == anySegment || path[0] == segment {
			collect(field{name: at.name + "/" + segment, value: value, set: set}, path[1:], found)
		}
	}
	switch parent := at.value.(type) {
	case document.Fields:
		for key := range maps.Keys(parent) {
			visit(document.Escape(key), parent[key], func(image string) { parent[key] = image })
		}
	case []any:
		for i := range parent {
			visit(strconv.Itoa(i), parent[i], func(image string) { parent[i] = image })
		}
	}
}
