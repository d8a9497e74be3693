package livediff_test

import (
	"encoding/json"
	"fmt"
	"strings"
	"testing"
	"time"

	. "github.com/onsi/gomega"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	workv1 "open-cluster-management.io/api/work/v1"

	"github.com/bespoke-agent/bespoke/internal/livediff"
)

func request(g Gomega, change *livediff.Change) *workv1.ManifestWork {
	work, err := change.Request("edge", nil)
	g.Expect(err).NotTo(HaveOccurred())
	return work
}

func TestRequest(t *testing.T) {
	g := NewWithT(t)
	change := &livediff.Change{Works: []*workv1.ManifestWork{{ObjectMeta: metav1.ObjectMeta{Name: "a"}}}, Deleted: []string{"b"}}
	work := request(g, change)
	g.Expect(livediff.ChangeOf(work)).To(Equal(change))
	g.Expect(livediff.IsRequest(work)).To(BeTrue())
	work.Finalizers = []string{workv1.ManifestWorkFinalizer}
	g.Expect(livediff.IsRequest(work)).To(BeFalse())

	for want, bad := range map[string]*livediff.Change{
		"has no name": {Works: []*workv1.ManifestWork{nil}},
		"1000 works":  {Works: make([]*workv1.ManifestWork, 1001)},
		"4 MiB":       {Deleted: []string{strings.Repeat("a", 5<<20)}},
	} {
		g.Expect(livediff.ChangeOf(request(g, bad))).Error().To(MatchError(ContainSubstring(want)))
	}
}

func TestLargeResultKeepsItsCountsAndItsGravestObjects(t *testing.T) {
	g := NewWithT(t)
	result, objects := &livediff.Result{}, []livediff.Object{{Name: "z", Action: livediff.Deleted}}
	for i := range 20000 {
		objects = append(objects, livediff.Object{Name: fmt.Sprint("a", i), Action: livediff.Changed, Fields: []livediff.Field{{Path: ".v", After: `"<>"`}}})
	}
	result.Add(objects...)
	work := request(g, &livediff.Change{})
	work.Status = livediff.Answer(work, result, nil, time.Now())
	g.Expect(json.Marshal(work.Status)).To(WithTransform(func(text []byte) int { return len(text) }, BeNumerically("<", 512<<10)))
	cut, err := livediff.ResultOf(work)
	g.Expect(err).NotTo(HaveOccurred())
	g.Expect(cut.Summary()).To(Equal("1 deleted, 20000 changed"))
	g.Expect(cut.Objects[0].Name).To(Equal("z"))
	g.Expect(cut.Lines(0)).To(ContainElement(ContainSubstring("is cut")))
}

func TestNewField(t *testing.T) {
	for _, c := range []struct {
		before, after         any
		wantBefore, wantAfter string
	}{
		{"1", int64(1), `"1"`, "1"},
		{nil, map[string]any{"a": "<b>"}, "", `{"a":"<b>"}`},
		{"a\nb\nc\n", "a\nx\ny\nc\n", "b\n", "x\ny\n"},
		{[]any{"a", "c"}, []any{"a", "b", "c"}, "", `"b"`},
		{"", strings.Repeat("é", 700), `""`, `"` + strings.Repeat("é", 599) + "…"},
	} {
		NewWithT(t).Expect(livediff.NewField(".v", c.before, c.after)).To(Equal(livediff.Field{Path: ".v", Before: c.wantBefore, After: c.wantAfter}))
	}
}

func TestAFaultIsToldOnce(t *testing.T) {
	result := &livediff.Result{Works: []livediff.Work{
		{Name: "a", Degraded: "secrets s/one: it is invalid; and 1 more"}, {Name: "b", Waits: "secrets s/three is forbidden"},
	}}
	result.Add(
		livediff.Object{Name: "secrets s/one", Action: livediff.Refused, Detail: "it is invalid"},
		livediff.Object{Name: "secrets s/two", Action: livediff.Refused, Detail: "it is invalid"},
		livediff.Object{Name: "secrets s/three", Action: livediff.Refused, Detail: "is forbidden"},
	)
	NewWithT(t).Expect(result.Lines(0)).To(Equal([]string{
		"! work a is Degraded: secrets s/one: it is invalid; and 1 more",
		"  work b is Progressing: secrets s/three is forbidden",
		"! refused   secrets s/one",
		"! refused   secrets s/three",
		"! refused   secrets s/two: it is invalid",
	}))
}
