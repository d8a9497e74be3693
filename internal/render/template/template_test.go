package template_test

import (
	"context"
	"strconv"
	"strings"
	"testing"
	"unicode/utf8"

	. "github.com/onsi/gomega"

	"github.com/bespoke-agent/bespoke/internal/render/template"
)

func expand(compiler *template.Compiler, source string) (string, error) {
	text, err := compiler.Text(source)
	if err != nil {
		return "", err
	}
	return text.Expand(template.NewScope(context.Background(), "edge", nil, nil))
}

func TestWhereAnExpressionEnds(t *testing.T) {
	for source, want := range map[string]string{
		`$ {{ a }} ${ b } }}`:        `$ {{ a }} ${ b } }}`,
		`$${{1}}}${{2}}`:             `$1}2`,
		`${{ {'a': {'b': 1}}.a.b }}`: `1`,
		`${{ '}}' }}${{ "'}}" }}`:    `}}'}}`,
		`${{ '\'}}' }}`:              `'}}`,
		`${{ r'\' }}'`:               `\'`,
		`${{ '''a'}}''' }}`:          `a'}}`,
		`${{ '' }}x`:                 `x`,
		"${{\n  cluster.name\n}}":    `edge`,
	} {
		NewWithT(t).Expect(expand(&template.Compiler{}, source)).To(Equal(want), source)
	}
	for _, source := range []string{`${{`, `${{ 1 }`, `${{ '}}`, `${{ '\`, `${{ { }}`, `${{}}`} {
		_, err := expand(&template.Compiler{}, source)
		NewWithT(t).Expect(err).To(HaveOccurred(), source)
	}
}

func FuzzText(f *testing.F) {
	for _, seed := range []string{`a ${{ cluster.name }} b`, `${{ {'a': {'b': r'\'}}.a.b }}`, `${{ """}}""" }}`, `${{ [1].map(x, x)[0] }}`} {
		f.Add(seed)
	}
	f.Fuzz(func(t *testing.T, source string) {
		g := NewWithT(t)
		compiler := &template.Compiler{}
		if got, err := expand(compiler, source); !strings.Contains(source, "${{") {
			g.Expect(got, err).To(Equal(source))
		}
		// Whatever a string literal holds, it neither ends its expression nor is evaluated again.
		if utf8.ValidString(source) && len(source) < 1000 {
			g.Expect(expand(compiler, "<${{ "+strconv.Quote(source)+" }}>")).To(Equal("<" + source + ">"))
		}
	})
}
