package source

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"strings"

	"helm.sh/helm/v4/pkg/chart/v2/loader"
	"helm.sh/helm/v4/pkg/strvals"

	"github.com/bespoke-agent/bespoke/internal/render/document"
)

// ValueFlags are helm's flags for a chart's values.
type ValueFlags struct {
	Files, SetJSON, Set, SetString, SetFile, SetLiteral []string
}

// Merge reads the values with Helm's parsers, in Helm's order. Helm's own function for this would link its plugin
// runtime and downloaders, and reads no UTF-16.
func (f ValueFlags) Merge(stdin io.Reader) (document.Fields, error) {
	values := document.Fields{}
	mergeText := func(text []byte) error {
		more, err := loader.LoadValues(bytes.NewReader(text))
		values = loader.MergeMaps(values, more)
		return err
	}
	for _, flag := range []struct {
		name  string
		given []string
		parse func(string) error
	}{
		{"--values", f.Files, func(path string) error {
			text, err := readTextFile(path, stdin)
			if err != nil {
				return err
			}
			if err := mergeText(text); err != nil {
				return fmt.Errorf("%s isn't a YAML map: %w", path, err)
			}
			return nil
		}},
		{"--set-json", f.SetJSON, func(text string) error {
			if strings.HasPrefix(strings.TrimSpace(text), "{") {
				more, err := document.DecodeObject([]byte(text))
				values = loader.MergeMaps(values, more)
				return err
			}
			return strvals.ParseJSON(text, values)
		}},
		{"--set", f.Set, func(text string) error { return strvals.ParseInto(text, values) }},
		{"--set-string", f.SetString, func(text string) error { return strvals.ParseIntoString(text, values) }},
		{"--set-file", f.SetFile, func(text string) error {
			return strvals.ParseIntoFile(text, values, func(path []rune) (any, error) {
				content, err := readTextFile(string(path), stdin)
				return string(content), err
			})
		}},
		{"--set-literal", f.SetLiteral, func(text string) error { return strvals.ParseLiteralInto(text, values) }},
	} {
		for _, given := range flag.given {
			if err := flag.parse(given); err != nil {
				return nil, fmt.Errorf("%s: %w", flag.name, err)
			}
		}
	}
	return values, nil
}

func readTextFile(path string, stdin io.Reader) ([]byte, error) {
	if path == "-" {
		return readText(stdinName, stdin)
	}
	file, err := os.Open(path)
	if errors.Is(err, fs.ErrNotExist) {
		return nil, fmt.Errorf("%s does not exist", path)
	}
	if err != nil {
		return nil, err
	}
	defer file.Close()
	return readText(path, file)
}
