// Package template evaluates the ${{ CEL }} in the strings of a parsed override. It works on parsed
// values, never on their source, so a result can't add structure and isn't evaluated again.
package template

import (
	"encoding/json"
	"errors"
	"fmt"
	"strconv"
	"strings"

	"github.com/google/cel-go/cel"

	"github.com/bespoke-agent/bespoke/internal/expression"
	"github.com/bespoke-agent/bespoke/internal/render/document"
)

const (
	opening = "${{"
	closing = "}}"
	// maxExpressions bounds a set's memory: a compiled expression takes about 17 KiB.
	maxExpressions = 2000
	// maxExpressionBytes and maxCheckCost bound the time of compiling them.
	maxExpressionBytes = 256 << 10
	maxCheckCost       = 10_000_000
	// maxValues bounds the memory of a set's parsed patches.
	maxValues = 250_000
)

// Compiler compiles the templates of one set. The zero value is ready for use.
type Compiler struct {
	environment *expression.Environment
	programs    map[string]*program
	reads       Reads

	expressionBytes, checkCost, values int
}

// Size is about how many bytes of memory all that was compiled takes, beside its text.
func (c *Compiler) Size() int {
	const perValue, perProgram, perExpressionByte = 256, 32 << 10, 128
	return c.values*perValue + len(c.programs)*perProgram + c.expressionBytes*perExpressionByte
}

// count is called for each value and each use of an expression.
func (c *Compiler) count() error {
	c.values++
	if c.values > maxValues {
		return fmt.Errorf("the set passes the limit of %d values in its patches", maxValues)
	}
	return nil
}

// Text is a string that may hold expressions.
type Text struct {
	source string
	// literals has the text before, between and after the programs.
	literals []string
	programs []*program
}

// Text compiles a string.
func (c *Compiler) Text(source string) (*Text, error) {
	text := &Text{source: source}
	for {
		literal, rest, found := strings.Cut(source, opening)
		text.literals = append(text.literals, literal)
		if !found {
			return text, nil
		}
		end := expressionEnd(rest)
		if end < 0 {
			return nil, errors.New("an expression has no closing " + closing)
		}
		program, err := c.program(strings.TrimSpace(rest[:end]))
		if err != nil {
			return nil, err
		}
		c.reads.add(program.reads)
		text.programs = append(text.programs, program)
		source = rest[end+len(closing):]
	}
}

func (c *Compiler) program(source string) (*program, error) {
	if err := c.count(); err != nil {
		return nil, err
	}
	if program, known := c.programs[source]; known {
		return program, nil
	}
	if len(c.programs) == maxExpressions {
		return nil, fmt.Errorf("the set passes the limit of %d different expressions", maxExpressions)
	}
	c.expressionBytes += len(source)
	if c.expressionBytes > maxExpressionBytes {
		return nil, fmt.Errorf("the set passes the limit of %d KiB of expressions", maxExpressionBytes>>10)
	}
	if c.checkCost > maxCheckCost {
		return nil, errors.New("the set passes the limit on the complexity of its expressions together")
	}
	if c.environment == nil {
		// Declaring each part of the cluster lets Program.Reads tell which ones an expression needs.
		names := cel.MapType(cel.StringType, cel.StringType)
		c.programs = map[string]*program{}
		c.environment = expression.NewEnvironment(
			cel.Variable(objectVariable, cel.DynType),
			cel.Variable(clusterVariable, cel.MapType(cel.StringType, cel.DynType)),
			cel.Variable(nameVariable, cel.StringType),
			cel.Variable(labelsVariable, names),
			cel.Variable(annotationsVariable, names),
			cel.Variable(claimsVariable, names),
			cel.Variable(versionVariable, cel.StringType),
			cel.Variable(valuesVariable, cel.MapType(cel.StringType, names)),
		)
	}
	compiled, err := c.environment.Compile(source)
	if err != nil {
		// The price of a failed check isn't known, and a work may carry many invalid sets.
		c.checkCost += maxCheckCost / 10
		return nil, document.Withhold("an expression doesn't compile", fmt.Errorf("%.100s: %w", source, err))
	}
	c.checkCost += compiled.CheckCost()
	c.programs[source] = newProgram(compiled, source)
	return c.programs[source], nil
}

// expressionEnd returns the index of the first }} that is outside CEL's strings and braces, or -1.
func expressionEnd(source string) int {
	depth := 0
	for i := 0; i < len(source); i++ {
		switch source[i] {
		case '\'', '"':
			i = stringEnd(source, i)
		case '{':
			depth++
		case '}':
			if depth == 0 && strings.HasPrefix(source[i:], closing) {
				return i
			}
			depth = max(depth-1, 0)
		}
	}
	return -1
}

// stringEnd returns the index of the last byte of the CEL string whose first quote is at start.
func stringEnd(source string, start int) int {
	quote := source[start : start+1]
	if triple := strings.Repeat(quote, 3); strings.HasPrefix(source[start:], triple) {
		quote = triple
	}
	raw := strings.HasSuffix(source[:start], "r") || strings.HasSuffix(source[:start], "R")
	for i := start + len(quote); i < len(source); i++ {
		if strings.HasPrefix(source[i:], quote) {
			return i + len(quote) - 1
		}
		if source[i] == '\\' && !raw {
			i++
		}
	}
	return len(source)
}

// Source returns the string as it was written.
func (t *Text) Source() string { return t.source }

// Constant reports whether the string has no expression.
func (t *Text) Constant() bool { return len(t.programs) == 0 }

func (t *Text) whole() bool {
	return len(t.programs) == 1 && t.literals[0] == "" && t.literals[1] == ""
}

// Expand returns the string with each expression replaced by its result.
func (t *Text) Expand(scope *Scope) (string, error) {
	return t.join(scope, func(result string) string { return result })
}

// Pointer expands a JSON Pointer. A result stays within its segment, unless it is the whole pointer.
func (t *Text) Pointer(scope *Scope) (string, error) {
	if t.whole() {
		return t.Expand(scope)
	}
	return t.join(scope, document.Escape)
}

func (t *Text) join(scope *Scope, escape func(string) string) (string, error) {
	if t.Constant() {
		return t.source, nil
	}
	var joined strings.Builder
	joined.WriteString(t.literals[0])
	for i, program := range t.programs {
		result, err := scope.evaluate(program)
		if err != nil {
			return "", err
		}
		switch result := result.(type) {
		case string:
			joined.WriteString(escape(result))
		case json.Number:
			joined.WriteString(result.String())
		case bool:
			joined.WriteString(strconv.FormatBool(result))
		default:
			return "", errors.New("an expression inside text must give a string, a number or a boolean")
		}
		joined.WriteString(t.literals[i+1])
	}
	return joined.String(), nil
}
