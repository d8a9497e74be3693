package feedback_test

import (
	"encoding/json"
	"fmt"
	"strings"
	"testing"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	workv1 "open-cluster-management.io/api/work/v1"

	"github.com/bespoke-agent/bespoke/health/feedback"
)

func live(apiVersion, kind string) *unstructured.Unstructured {
	return &unstructured.Unstructured{Object: map[string]any{
		"apiVersion": apiVersion, "kind": kind,
		"data": map[string]any{"c": "hunter2", "a": "1", "b": "2"},
		"spec": map[string]any{"on": true, "ratio": 0.5, "null": nil, "list": []any{int64(2), int64(1)},
			"long": []any{strings.Repeat("x", 1024)}, "huge": strings.Repeat("x", 300<<10)},
		"status": map[string]any{"replicas": int64(3), "readyReplicas": int64(0), "numberReady": int64(1), "phase": "Running",
			"conditions": []any{map[string]any{"type": "Ready", "status": "True"}, map[string]any{"type": "Complete", "status": "False"}}},
	}}
}

func describe(values []workv1.FeedbackValue) string {
	var parts []string
	for _, value := range values {
		raw, _ := json.Marshal(value.Value)
		var fields map[string]any
		_ = json.Unmarshal(raw, &fields)
		kind := string(value.Value.Type)
		parts = append(parts, fmt.Sprintf("%s:%s=%v", value.Name, kind, fields[strings.ToLower(kind[:1])+kind[1:]]))
	}
	return strings.Join(parts, " ")
}

func TestPaths(t *testing.T) {
	plain, raw := feedback.Reader{}, feedback.Reader{Raw: true, MaxRawLength: 4096}
	for _, test := range []struct {
		reader        feedback.Reader
		path          workv1.JsonPath
		want, problem string
	}{
		{plain, workv1.JsonPath{Name: "v", Path: ".spec.on", Version: "v1"}, "v:Boolean=true", ""},
		{plain, workv1.JsonPath{Name: "v", Path: ".spec.on", Version: "v2"}, "", "version"},
		{plain, workv1.JsonPath{Name: "v", Path: ".spec.missing.deeper"}, "", ""},
		{plain, workv1.JsonPath{Name: "v", Path: ".spec.null"}, "", ""},
		{plain, workv1.JsonPath{Name: "v", Path: ".spec.list[*]"}, "v:Integer=2", ""},
		{plain, workv1.JsonPath{Name: "v", Path: ".spec.ratio"}, "", "RawFeedbackJsonString"},
		{plain, workv1.JsonPath{Name: "v", Path: ".spec.huge"}, "", "256 KiB"},
		{plain, workv1.JsonPath{Name: "v", Path: ".spec["}, "", "doesn't parse"},
		{plain, workv1.JsonPath{Name: "v", Path: ".data[?(@.x==1)]"}, "", "doesn't fit"},
		{plain, workv1.JsonPath{Name: "v", Path: "['spec','spec']" + strings.Repeat("[0,0]", 30)}, "", "doesn't fit"},
		{plain, workv1.JsonPath{Name: "v", Path: "range .status.conditions[*]}{[0]}{end"}, "", "one expression"},
		{raw, workv1.JsonPath{Name: "v", Path: "[" + strings.Repeat("'spec',", 250) + "'spec']"}, "", "1024"},
		{plain, workv1.JsonPath{Name: "first", Path: ".spec.on"}, "", "earlier value"},
		{plain, workv1.JsonPath{Name: "first", Path: ".status.replicas"}, "", ""},
		{raw, workv1.JsonPath{Name: "v", Path: ".spec.ratio"}, "v:JsonRaw=0.5", ""},
		{raw, workv1.JsonPath{Name: "v", Path: ".spec.list[*]"}, "v:JsonRaw=[2,1]", ""},
		{raw, workv1.JsonPath{Name: "v", Path: ".data.*"}, `v:JsonRaw=["1","2","hunter2"]`, ""},
		{raw, workv1.JsonPath{Name: "v", Path: ".spec.long"}, "", "1024"},
		{feedback.Reader{Raw: true, MaxRawLength: 4}, workv1.JsonPath{Name: "v", Path: ".spec.list"}, "", "limit of 4"},
	} {
		values, problems := test.reader.Start().Read(live("v1", "Secret"), []workv1.FeedbackRule{{Type: workv1.JSONPathsType, JsonPaths: []workv1.JsonPath{
			{Name: "first", Path: ".status.replicas"}, test.path, {Name: "last", Path: ".status.phase"},
		}}})
		want := strings.Join(strings.Fields("first:Integer=3 "+test.want+" last:String=Running"), " ")
		problem := strings.Join(problems, "\n")
		if describe(values) != want || (problem == "") != (test.problem == "") || !strings.Contains(problem, test.problem) || strings.Contains(problem, "hunter2") {
			t.Errorf("%+v: got %s and %q, want %s and %q", test.path, describe(values), problem, want, test.problem)
		}
	}
}

func TestWellKnownStatus(t *testing.T) {
	for kind, want := range map[string]string{
		"apps/v1 Deployment":  "ReadyReplicas:Integer=0 Replicas:Integer=3",
		"apps/v1 StatefulSet": "ReadyReplicas:Integer=0 Replicas:Integer=3",
		"apps/v1 DaemonSet":   "NumberReady:Integer=1",
		"batch/v1 Job":        "JobComplete:String=False",
		"v1 Pod":              "PodReady:String=True PodPhase:String=Running",
		"example.com/v1 Pod":  "",
	} {
		apiVersion, name, _ := strings.Cut(kind, " ")
		values, problems := feedback.Reader{}.Start().Read(live(apiVersion, name), []workv1.FeedbackRule{{Type: workv1.WellKnownStatusType}})
		if describe(values) != want || (len(problems) > 0) != (want == "") {
			t.Errorf("%s: got %s and %q, want %s", kind, describe(values), problems, want)
		}
	}
}

func TestAWorksFeedbackIsBoundedAsAWhole(t *testing.T) {
	object := live("v1", "ConfigMap")
	object.Object["list"] = make([]any, 100_000)
	rules := []workv1.FeedbackRule{{Type: workv1.JSONPathsType, JsonPaths: []workv1.JsonPath{{Name: "v", Path: ".list[*].a"}}}}
	run := feedback.Reader{}.Start()
	var problems [2000][]string
	for i := range problems {
		_, problems[i] = run.Read(object, rules)
	}
	if first, last := problems[0], problems[1999]; len(first) > 0 || len(last) != 1 || !strings.Contains(last[0], "work's feedback passes the limit") {
		t.Fatalf("got %q, and in the end %q", first, last)
	}
}

func FuzzRead(f *testing.F) {
	for _, seed := range []string{".data.*", "..status", ".spec.list[-1:]", `.status.conditions[?(@.type!="Ready")]`, "range .a}{end"} {
		f.Add(seed)
	}
	object := live("v1", "Secret")
	f.Fuzz(func(t *testing.T, path string) {
		rules := []workv1.FeedbackRule{{Type: workv1.JSONPathsType, JsonPaths: []workv1.JsonPath{{Name: "v", Path: path}}}}
		values, problems := feedback.Reader{Raw: true}.Start().Read(object, rules)
		again, _ := feedback.Reader{Raw: true}.Start().Read(object, rules)
		if describe(values) != describe(again) || len(values)+len(problems) > 1 {
			t.Fatalf("got %s and %q, and then %s", describe(values), problems, describe(again))
		}
		if strings.Contains(fmt.Sprint(problems), "hunter2") && !strings.Contains(path, "hunter2") {
			t.Fatalf("%q quotes the Secret", problems)
		}
	})
}
