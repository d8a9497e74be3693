package fields_test

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strconv"

	. "github.com/onsi/gomega"
	appsv1 "k8s.io/api/apps/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"
	"pgregory.net/rapid"
)

// place is a part of a Deployment. Each merges in another way.
type place string

const (
	label      place = "label"      // a map in metadata
	annotation place = "annotation" // a map in the body
	env        place = "env"        // a list that is keyed by name, inside another
	sidecar    place = "sidecar"    // a list whose items get defaults
	minReady   place = "minReady"   // a scalar
)

type slot struct {
	place place
	key   string
}

func slots() []slot {
	all := []slot{{place: minReady}}
	for _, place := range []place{label, annotation, env, sidecar} {
		all = append(all, slot{place, "a"}, slot{place, "b"})
	}
	return all
}

// settings are the parts of a Deployment that vary.
type settings map[slot]int64

func drawSettings(t *rapid.T) settings {
	return rapid.MapOf(rapid.SampledFrom(slots()), rapid.Int64Range(1, 2)).Draw(t, "stated")
}

// partial returns an object with nothing but the settings.
func (s settings) partial(name string) map[string]any {
	object := map[string]any{"apiVersion": "apps/v1", "kind": "Deployment", "metadata": map[string]any{"name": name}}
	var variables, containers []any
	for _, at := range slices.SortedFunc(maps.Keys(s), func(a, b slot) int { return cmp.Compare(a.key, b.key) }) {
		text := fmt.Sprint(s[at])
		switch at.place {
		case label:
			set(object, text, "metadata", "labels", at.key)
		case annotation:
			set(object, text, "spec", "template", "metadata", "annotations", at.key)
		case env:
			variables = append(variables, map[string]any{"name": at.key, "value": text})
		case sidecar:
			containers = append(containers, map[string]any{"name": at.key, "image": text})
		case minReady:
			set(object, s[at], "spec", "minReadySeconds")
		}
	}
	if variables != nil {
		set(object, []any{map[string]any{"name": "app", "env": variables}}, "spec", "template", "spec", "containers")
	}
	if containers != nil {
		set(object, containers, "spec", "template", "spec", "initContainers")
	}
	return object
}

// manifest returns a valid Deployment with the settings.
func (s settings) manifest(name string) *unstructured.Unstructured {
	object := s.partial(name)
	app := map[string]any{"name": "app"}
	if containers, _, _ := unstructured.NestedSlice(object, "spec", "template", "spec", "containers"); len(containers) > 0 {
		app, _ = containers[0].(map[string]any)
	}
	app["image"] = "app"
	set(object, []any{app}, "spec", "template", "spec", "containers")
	set(object, name, "spec", "selector", "matchLabels", "app")
	set(object, name, "spec", "template", "metadata", "labels", "app")
	return &unstructured.Unstructured{Object: object}
}

func set(object map[string]any, value any, path ...string) {
	if err := unstructured.SetNestedField(object, value, path...); err != nil {
		panic(err)
	}
}

func settingsOf(t *rapid.T, live *unstructured.Unstructured) settings {
	g := NewWithT(t)
	var deployment appsv1.Deployment
	g.Expect(runtime.DefaultUnstructuredConverter.FromUnstructured(live.Object, &deployment)).To(Succeed())
	found := settings{}
	add := func(place place, key, text string) {
		value, err := strconv.ParseInt(text, 10, 64)
		g.Expect(err).NotTo(HaveOccurred(), "%s %s", place, key)
		found[slot{place, key}] = value
	}
	for key, text := range deployment.Labels {
		add(label, key, text)
	}
	template := deployment.Spec.Template
	for key, text := range template.Annotations {
		add(annotation, key, text)
	}
	for _, variable := range template.Spec.Containers[0].Env {
		add(env, variable.Name, variable.Value)
	}
	for _, container := range template.Spec.InitContainers {
		add(sidecar, container.Name, container.Image)
	}
	if seconds := deployment.Spec.MinReadySeconds; seconds != 0 {
		found[slot{place: minReady}] = int64(seconds)
	}
	return found
}
