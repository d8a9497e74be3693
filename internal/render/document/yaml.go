package document

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"regexp"
	"unicode/utf8"

	"go.yaml.in/yaml/v3"
	kubeyaml "sigs.k8s.io/yaml"
)

const (
	// MaxDepth limits nesting, since the patch libraries copy a value once for each level above it.
	MaxDepth = 200
	// maxNodes limits one document, whose conversion takes several hundred bytes for each.
	maxNodes = 200_000
	// nodeBytes is what a node that an alias repeats counts for, apart from its text.
	nodeBytes = 32
)

// fromYAML converts one document the way that kubectl does. That conversion expands aliases however
// large they are, and ignores whatever follows the first document, so the syntax tree is checked first.
func (p *Parser) fromYAML(text []byte) (converted []byte, err error) {
	defer func() {
		if cause := recover(); cause != nil {
			converted, err = nil, Withhold("is not valid YAML", fmt.Errorf("%v", cause))
		}
	}()
	// The libraries would take UTF-16 here, whose elements have not been counted.
	if !utf8.Valid(text) {
		return nil, errors.New("is not valid UTF-8")
	}
	decoder := yaml.NewDecoder(bytes.NewReader(text))
	var root, next yaml.Node
	err = decoder.Decode(&root)
	if errors.Is(err, io.EOF) {
		return []byte("null"), nil
	}
	if err != nil {
		return nil, syntaxError(err)
	}
	if err := decoder.Decode(&next); !errors.Is(err, io.EOF) {
		return nil, errors.New("has text after its end; separate documents with ---")
	}
	if countNodes(&root) > maxNodes {
		return nil, fmt.Errorf("passes the limit of %d keys and values in one YAML document", maxNodes)
	}
	if err := p.inspect(&root, 0, false); err != nil {
		return nil, err
	}
	converted, err = kubeyaml.YAMLToJSON(text)
	if err != nil {
		return nil, syntaxError(err)
	}
	return converted, nil
}

func countNodes(node *yaml.Node) int {
	count := 1
	for _, child := range node.Content {
		count += countNodes(child)
	}
	return count
}

func (p *Parser) inspect(node *yaml.Node, depth int, repeated bool) error {
	if depth > MaxDepth {
		return fmt.Errorf("passes the limit of %d levels of nesting", MaxDepth)
	}
	if repeated {
		p.aliasBytes += nodeBytes + len(node.Value)
		if p.aliasBytes > maxAliasBytes {
			return fmt.Errorf("passes the limit of %d MiB for what YAML aliases expand to", maxAliasBytes>>20)
		}
	}
	if node.Alias != nil {
		return p.inspect(node.Alias, depth+1, true)
	}
	keys := map[string]bool{}
	for i, child := range node.Content {
		if isKind := p.UniqueKind && depth == 1 && child.Value == "kind"; (p.UniqueKeys || isKind) && node.Kind == yaml.MappingNode && i%2 == 0 && child.Kind == yaml.ScalarNode {
			switch {
			case keys[child.Value] && isKind:
				return fmt.Errorf("has a second kind in line %d; separate objects with ---", child.Line)
			case keys[child.Value]:
				return fmt.Errorf("repeats a key in line %d", child.Line)
			}
			keys[child.Value] = true
		}
		if err := p.inspect(child, depth+1, repeated); err != nil {
			return err
		}
	}
	return nil
}

// syntaxError shows the scanner's and the parser's messages, which are fixed phrases after a line
// number, except in the first line. The libraries' other messages quote the text.
func syntaxError(err error) error {
	if found := regexp.MustCompile(`^yaml: (line \d+: .*)$`).FindStringSubmatch(err.Error()); found != nil {
		return errors.New("is not valid YAML: " + found[1])
	}
	if found := regexp.MustCompile(`^yaml: ((found|did not find|could not find) .*|.* are not allowed in this context)$`).FindStringSubmatch(err.Error()); found != nil {
		return errors.New("is not valid YAML: line 1: " + found[1])
	}
	return Withhold("is not valid YAML", err)
}
