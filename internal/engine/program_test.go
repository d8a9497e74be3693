package engine_test

import (
	"bytes"
	"compress/gzip"
	"context"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"runtime"
	"sync/atomic"
	"testing"

	. "github.com/onsi/gomega"

	"github.com/bespoke-agent/bespoke/internal/bundle"
	"github.com/bespoke-agent/bespoke/internal/engine"
	"github.com/bespoke-agent/bespoke/test/chartfile"
	"github.com/bespoke-agent/bespoke/test/fleet"
)

// built is the real program.
type built struct{ engine.Program }

// render returns the manifests of a chart with one ConfigMap, whose one value is the given template.
func (b built) render(ctx context.Context, template, schema string, lookup engine.LookupFunc) (string, error) {
	files := map[string]string{
		"values.yaml":      "port: http",
		"templates/a.yaml": "apiVersion: v1\nkind: ConfigMap\nmetadata: {name: a}\ndata:\n  a: '" + template + "'",
	}
	if schema != "" {
		files["values.schema.json"] = schema
	}
	release := bundle.Release{Name: "shop", Namespace: "shop", Archive: chartfile.Archive(files)}
	expansion, err := b.Render(ctx, bundle.Source{Release: &release}, engine.Render{Release: release, Revision: 1}, lookup)
	if err != nil {
		return "", err
	}
	unzipped, err := gzip.NewReader(bytes.NewReader(expansion.Gzip))
	if err != nil {
		return "", err
	}
	text, err := io.ReadAll(unzipped)
	return string(text), err
}

func TestProgram(t *testing.T) {
	path, err := fleet.Build(t.Context(), engine.ProgramName)
	NewWithT(t).Expect(err).NotTo(HaveOccurred())
	program := built{engine.Program{Path: path}}
	const lookup = `{{ (lookup "v1" "ConfigMap" "shop" "site").zone }}`

	t.Run("renders within its confinement", func(t *testing.T) {
		for template, want := range map[string]string{
			lookup:                                    `"a":"east"`,
			`{{ getHostByName "localhost" }}`:         `"a":""`,
			`{{ (genCA "a" 1).Cert | trunc 10 }}`:     `"a":"-----BEGIN"`,
			`{{ dateInZone "15:04" 0 "Asia/Tokyo" }}`: `"a":"09:00"`,
			`{{ date "15:04" 0 }}`:                    `"a":"00:00"`,
			`{{ range until 40 }}{{ $_ := repeat 20000000 "x" }}{{ end }}freed`: `"a":"freed"`,
		} {
			NewWithT(t).Expect(program.render(t.Context(), template, "", func(context.Context, engine.Lookup) (engine.Answer, error) {
				return engine.Answer{Object: []byte(`{"zone": "east"}`)}, nil
			})).To(ContainSubstring(want))
		}
	})

	t.Run("gives a chart no environment and no endless recursion", func(t *testing.T) {
		for template, want := range map[string]string{
			`{{ env "HOME" }}`:        `"env" not defined`,
			`{{ expandenv "$HOME" }}`: `"expandenv" not defined`,
			`{{ define "a" }}{{ include "a" . }}{{ end }}{{ include "a" . }}`: "templates/a.yaml",
		} {
			_, err := program.render(t.Context(), template, "", nil)
			NewWithT(t).Expect(err).To(MatchError(ContainSubstring(want)))
		}
	})

	t.Run("names the limit on memory", func(t *testing.T) {
		if runtime.GOOS != "linux" {
			t.Skip("only Linux enforces it")
		}
		for _, template := range []string{
			`{{ repeat 2000000000 "x" }}`,
			`{{ until 2000000000 }}`,
			`{{ $a := "x" }}{{ range until 40 }}{{ $a = print $a $a }}{{ end }}`,
			`{{ $a := dict }}{{ range until 100000 }}{{ $a = dict "a" $a "b" (repeat 20000 "x") }}{{ end }}`,
			`{{ $a := dict }}{{ $_ := set $a "a" $a }}{{ print $a }}`,
			`{{ $a := "{{ tpl . . }}" }}{{ tpl $a $a }}`,
		} {
			_, err := program.render(t.Context(), template, "", nil)
			NewWithT(t).Expect(err).To(MatchError("it passes the limit of 384 MiB of memory"), template)
		}
	})

	t.Run("ends an endless loop with the context", func(t *testing.T) {
		ctx, cancel := context.WithCancelCause(t.Context())
		late := errors.New("out of time")
		_, err := program.render(ctx, lookup+`{{ range 9000000000000000000 }}{{ end }}`, "", func(context.Context, engine.Lookup) (engine.Answer, error) {
			go cancel(late)
			return engine.Answer{}, nil
		})
		NewWithT(t).Expect(err).To(MatchError(late))
	})

	t.Run("returns the error of a lookup", func(t *testing.T) {
		down := errors.New("the API server is down")
		_, err := program.render(t.Context(), lookup, "", func(context.Context, engine.Lookup) (engine.Answer, error) { return engine.Answer{}, down })
		NewWithT(t).Expect(err).To(MatchError(down))
	})

	t.Run("reads no document that a schema names", func(t *testing.T) {
		g := NewWithT(t)
		var connections atomic.Int32
		server := httptest.NewUnstartedServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) { fmt.Fprint(w, "false") }))
		server.Config.ConnState = func(net.Conn, http.ConnState) { connections.Add(1) }
		server.Start()
		defer server.Close()
		file := filepath.Join(t.TempDir(), "schema.json")
		g.Expect(os.WriteFile(file, []byte("false"), 0o600)).To(Succeed())

		for _, address := range []string{server.URL, "file://" + file} {
			g.Expect(program.render(t.Context(), "fine", fmt.Sprintf(`{"properties": {"port": {"$ref": %q}}}`, address), nil)).To(ContainSubstring("fine"))
			// A reference that hides in data stays in the schema, so only the confinement stops it.
			_, err := program.render(t.Context(), "", fmt.Sprintf(`{"$ref": "#/default", "default": {"$ref": %q}}`, address), nil)
			g.Expect(err).To(MatchError(ContainSubstring("too many open files")))
		}
		g.Expect(connections.Load()).To(BeZero())
	})

	t.Run("says that it is missing", func(t *testing.T) {
		_, err := built{engine.Program{Path: filepath.Join(t.TempDir(), engine.ProgramName)}}.render(t.Context(), "", "", nil)
		NewWithT(t).Expect(err).To(MatchError(ContainSubstring("bespoke-helm, which is missing")))
	})
}
