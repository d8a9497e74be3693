package jsonpath_test

import (
	"errors"
	"strings"
	"testing"

	. "github.com/onsi/gomega"
	clientgo "k8s.io/client-go/util/jsonpath"

	"github.com/bespoke-agent/bespoke/internal/jsonpath"
)

func sample() map[string]any {
	return map[string]any{
		"m": map[string]any{"c": "1", "a": "3", "b": "2"}, "z": nil, "f": 0.5,
		"l": []any{
			map[string]any{"n": "x", "v": int64(1), "l": []any{int64(1), int64(2), nil}},
			map[string]any{"n": "y", "v": int64(2), "l": []any{}, "b": true},
			map[string]any{"n": "", "l": []any{"s"}},
		},
	}
}

func find(text string, object map[string]any) ([]any, error) {
	path, err := jsonpath.Parse(text)
	if err != nil {
		return nil, err
	}
	matches, _, err := path.Find(object, jsonpath.MaxSteps)
	return matches, err
}

func TestMapsAreVisitedInKeyOrder(t *testing.T) {
	for range 20 {
		NewWithT(t).Expect(find(".m.*", sample())).To(Equal([]any{"3", "2", "1"}))
	}
}

func TestRefusals(t *testing.T) {
	var deep any = "x"
	for range 200 {
		deep = []any{deep}
	}
	for path, want := range map[string]string{
		"range .l[*]}{[0]}{end":                          "one expression",
		"range .l[*]":                                    "one expression",
		strings.Repeat(".a", 2000):                       "limit of 2048",
		".deep" + strings.Repeat("[0,0]", 40):            "passed the limit",
		".deep" + strings.Repeat("...*", 5):              "passed the limit",
		".deep[?(@" + strings.Repeat("[0,0]", 40) + ")]": "passed the limit",
	} {
		_, err := find(path, map[string]any{"deep": deep})
		NewWithT(t).Expect(err).To(MatchError(ContainSubstring(want)), path)
	}
}

// FuzzFind compares with client-go, which OCM's agent uses.
func FuzzFind(f *testing.F) {
	for _, seed := range []string{
		"", ".m.a", ".z.a", ".l[*].l[*]", ".l[-1].n", ".l[0:3:2].n", ".l[7]", ".l[0,1]['n','v']", "..n", "..", ".m.*", ".f[0]",
		`.l[?(@.n=="y")].v`, ".l[?(@.v>=2)]", ".l[?(@.b)].n", ".l[?(@.n[0])]", ".l[?(@.b!=true)]", ".l[?(@.v<1.5)]", `"text"`, ".l[*] 1",
	} {
		f.Add(seed)
	}
	f.Fuzz(func(t *testing.T, text string) {
		if _, err := jsonpath.Parse(text); err != nil {
			return
		}
		got, err := find(text, sample())
		// client-go splits a string into bytes at a wildcard.
		if errors.Is(err, jsonpath.ErrLimit) || len(got) > 200 || strings.Contains(strings.ReplaceAll(text, "[*]", ""), "*") && text != ".m.*" {
			return
		}
		reference := clientgo.New("").AllowMissingKeys(true)
		g := NewWithT(t)
		g.Expect(reference.Parse("{" + text + "}")).To(Succeed())
		if strings.Contains(text, "range") || strings.Contains(text, "..") && strings.Contains(text, "[") || strings.Count(text, ":") > 1 && len(text) > 18 {
			return // client-go's result depends on the order of maps, or its index overflows
		}
		results, wantErr := reference.FindResults(sample())
		g.Expect(err != nil).To(Equal(wantErr != nil), "got %v, want %v", err, wantErr)
		if err != nil {
			return
		}
		var want []any
		for _, result := range results[0] {
			want = append(want, result.Interface())
		}
		if strings.Contains(text, "..") || text == ".m.*" {
			g.Expect(got).To(ConsistOf(want))
		} else {
			g.Expect(append([]any{}, got...)).To(Equal(append([]any{}, want...)))
		}
	})
}
