// Package feedback reads the values that a work's feedbackRules ask for from a live object.
package feedback

import (
	"encoding/json"
	"errors"
	"fmt"
	"slices"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	workv1 "open-cluster-management.io/api/work/v1"

	"github.com/bespoke-agent/bespoke/internal/jsonpath"
)

const (
	// hubRawLength is the longest jsonRaw that the hub's CRD takes. One longer fails the whole status.
	hubRawLength = 1024
	// maxBytes bounds one object's values, so that it leaves room in the status for the others.
	maxBytes = 256 << 10
	// valueOverhead is about what a value takes in the status besides its name and content.
	valueOverhead = 64

	// maxSteps limits one work's feedback. A step is about one value that a path visits.
	maxSteps = 30_000_000
	// What counts toward maxSteps besides: a path on one object, a character to parse, and text to encode.
	lookupSteps  = 100
	parseSteps   = 30
	bytesPerStep = 8
)

// Reader reads feedback.
type Reader struct {
	// Raw allows maps, lists, floats and several matches, as JSON.
	Raw bool
	// MaxRawLength lowers the hub's limit on such JSON. Zero leaves it.
	MaxRawLength int
}

// Run reads the feedback of one work, once, within that work's limit.
type Run struct {
	Reader
	steps int
	paths map[string]*jsonpath.Path
}

// Start begins a run.
func (r Reader) Start() *Run { return &Run{Reader: r, paths: map[string]*jsonpath.Path{}} }

// Read returns the values in rule order, and a problem for each that could not be had. A value that is
// missing or null is neither. Problems never quote the object.
func (r *Run) Read(live *unstructured.Unstructured, rules []workv1.FeedbackRule) (values []workv1.FeedbackValue, problems []string) {
	const exhausted = "the work's feedback passes the limit on the values that its paths may visit together; ask for less"
	pathOf := map[string]string{}
	room := maxBytes
	for _, rule := range rules {
		if !r.spend(lookupSteps) {
			return values, slices.Insert(problems, 0, exhausted)
		}
		paths, err := pathsOf(live, rule)
		if err != nil {
			problems = append(problems, err.Error())
		}
		for _, path := range paths {
			value, size, err := r.value(live, path)
			size += len(path.Name) + valueOverhead
			if !r.spend(lookupSteps + size/bytesPerStep) {
				return values, slices.Insert(problems, 0, exhausted)
			}
			switch earlier, taken := pathOf[path.Name]; {
			case err != nil:
				problems = append(problems, fmt.Sprintf("%.100s: %v", path.Name, err))
			case value == nil, taken && earlier == path.Path:
			case taken:
				problems = append(problems, fmt.Sprintf("%.100s: an earlier value has this name", path.Name))
			case size > room:
				problems = append(problems, fmt.Sprintf("%.100s: an object's values may take %d KiB together", path.Name, maxBytes>>10))
			default:
				pathOf[path.Name], room = path.Path, room-size
				values = append(values, workv1.FeedbackValue{Name: path.Name, Value: *value})
			}
		}
	}
	return values, problems
}

// spend reports whether the run is still within its limit.
func (r *Run) spend(steps int) bool {
	r.steps += steps
	return r.steps <= maxSteps
}

func (r *Run) find(live *unstructured.Unstructured, text string) ([]any, error) {
	path, parsed := r.paths[text]
	if !parsed {
		r.steps += parseSteps * len(text)
		var err error
		path, err = jsonpath.Parse(text)
		if err != nil {
			return nil, err
		}
		r.paths[text] = path
	}
	matches, steps, err := path.Find(live.Object, maxSteps-r.steps)
	r.steps += steps + len(text)/bytesPerStep
	return matches, err
}

func pathsOf(live *unstructured.Unstructured, rule workv1.FeedbackRule) ([]workv1.JsonPath, error) {
	switch rule.Type {
	case workv1.JSONPathsType:
		return rule.JsonPaths, nil
	case workv1.WellKnownStatusType:
		return wellKnown(live)
	}
	return nil, fmt.Errorf("feedback rules of type %q are not known", rule.Type)
}

func wellKnown(live *unstructured.Unstructured) ([]workv1.JsonPath, error) {
	kind := live.GroupVersionKind().GroupKind().String()
	switch kind {
	case "Deployment.apps", "StatefulSet.apps":
		return []workv1.JsonPath{
			{Name: "ReadyReplicas", Path: ".status.readyReplicas"},
			{Name: "Replicas", Path: ".status.replicas"},
			{Name: "AvailableReplicas", Path: ".status.availableReplicas"},
		}, nil
	case "DaemonSet.apps":
		return []workv1.JsonPath{
			{Name: "NumberReady", Path: ".status.numberReady"},
			{Name: "DesiredNumberScheduled", Path: ".status.desiredNumberScheduled"},
			{Name: "NumberAvailable", Path: ".status.numberAvailable"},
		}, nil
	case "Job.batch":
		return []workv1.JsonPath{
			{Name: "JobComplete", Path: `.status.conditions[?(@.type=="Complete")].status`},
			{Name: "JobSucceeded", Path: ".status.succeeded"},
		}, nil
	case "Pod":
		return []workv1.JsonPath{
			{Name: "PodReady", Path: `.status.conditions[?(@.type=="Ready")].status`},
			{Name: "PodPhase", Path: ".status.phase"},
		}, nil
	}
	return nil, fmt.Errorf("%s has no well-known status; use JSONPaths", kind)
}

// value returns what is at the path, and its size as JSON.
func (r *Run) value(live *unstructured.Unstructured, path workv1.JsonPath) (*workv1.FieldValue, int, error) {
	if version := live.GroupVersionKind().Version; path.Version != "" && path.Version != version {
		return nil, 0, fmt.Errorf("the path is for version %.100s, and the object is of version %s", path.Version, version)
	}
	matches, err := r.find(live, path.Path)
	if err != nil || len(matches) == 0 {
		return nil, 0, err
	}
	found := matches[0]
	if r.Raw && len(matches) > 1 {
		found = matches
	}
	switch found := found.(type) {
	case nil:
		return nil, 0, nil
	case int64:
		return &workv1.FieldValue{Type: workv1.Integer, Integer: &found}, 0, nil
	case bool:
		return &workv1.FieldValue{Type: workv1.Boolean, Boolean: &found}, 0, nil
	case string:
		return &workv1.FieldValue{Type: workv1.String, String: &found}, len(encode(found)), nil
	}
	if !r.Raw {
		return nil, 0, errors.New("the value is not an integer, a string or a boolean; others need the feature gate RawFeedbackJsonString")
	}
	limit := hubRawLength
	if r.MaxRawLength > 0 {
		limit = min(limit, r.MaxRawLength)
	}
	var raw string
	// Matches may repeat a large value many times, so they are measured before they are encoded.
	if roomAfter(found, limit) >= 0 {
		raw = encode(found)
	}
	if raw == "" || len(raw) > limit {
		r.steps += limit
		return nil, 0, fmt.Errorf("the value is longer than the limit of %d bytes of JSON", limit)
	}
	return &workv1.FieldValue{Type: workv1.JsonRaw, JsonRaw: &raw}, len(encode(raw)), nil
}

// roomAfter subtracts at most the length of the value's JSON from room, and stops once that is negative.
func roomAfter(value any, room int) int {
	room--
	switch value := value.(type) {
	case string:
		room -= len(value)
	case []any:
		for i := 0; i < len(value) && room >= 0; i++ {
			room = roomAfter(value[i], room)
		}
	case map[string]any:
		for key, field := range value {
			if room < 0 {
				break
			}
			room = roomAfter(field, room-len(key))
		}
	}
	return room
}

func encode(value any) string {
	// The value was decoded from JSON, so this can't fail.
	raw, _ := json.Marshal(value)
	return string(raw)
}
