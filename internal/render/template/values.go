package template

import (
	"encoding/json"
	"slices"
	"strings"

	"github.com/bespoke-agent/bespoke/internal/expression"
	"github.com/bespoke-agent/bespoke/internal/render/document"
)

// Placeholder starts the text that stands for an expression's result where only the spoke knows that.
const Placeholder = "<on the cluster: "

// Value is a ConfigMap or a Secret of the spoke, as expressions see it.
type Value struct {
	Data   map[string]string
	Secret bool
	// Unknown says that the spoke can't be asked.
	Unknown bool
}

// Reads is what expressions read beyond the ManagedCluster and the object.
type Reads struct {
	Version bool

	values    []string
	allValues bool
}

// Value reports whether the named value may be read.
func (r Reads) Value(name string) bool { return r.allValues || slices.Contains(r.values, name) }

func (r *Reads) add(other Reads) {
	r.Version, r.allValues = r.Version || other.Version, r.allValues || other.allValues
	for _, name := range other.values {
		if !slices.Contains(r.values, name) {
			r.values = append(r.values, name)
		}
	}
}

// TakeReads returns what all that was compiled since the last call reads.
func (c *Compiler) TakeReads() Reads {
	reads := c.reads
	c.reads = Reads{}
	return reads
}

// program is a compiled expression.
type program struct {
	*expression.Program
	source string
	reads  Reads
}

func newProgram(compiled *expression.Program, source string) *program {
	p := &program{Program: compiled, source: source}
	p.reads.values, p.reads.allValues = compiled.Keys(valuesVariable)
	keys, all := compiled.Keys(clusterVariable)
	p.reads.Version = compiled.Reads(versionVariable) || all || slices.Contains(keys, "version")
	return p
}

// Use sets the values that expressions see, by name.
func (s *Scope) Use(values map[string]Value) {
	data := make(map[string]map[string]string, len(values))
	for name, value := range values {
		data[name] = value.Data
	}
	s.values, s.variables[valuesVariable] = values, data
}

// Scrambled runs a function while every result that comes from a Secret is replaced with other text. What comes
// out the same as without that says nothing of the Secret.
func (s *Scope) Scrambled(run func()) {
	s.scrambled, s.produced = true, 0
	defer func() { s.scrambled = false }()
	run()
}

func (s *Scope) readsAny(p *program, test func(Value) bool) bool {
	for name, value := range s.values {
		if test(value) && p.reads.Value(name) {
			return true
		}
	}
	return false
}

func (s *Scope) readsSecret(p *program) bool {
	return s.readsAny(p, func(value Value) bool { return value.Secret })
}

func (s *Scope) readsUnknown(p *program) bool {
	return p.reads.Version && s.versionUnknown || s.readsAny(p, func(value Value) bool { return value.Unknown })
}

// scramble keeps a value's shape and length, so that a chart's schema is likely to accept it.
func scramble(value any) any {
	switch value := value.(type) {
	case string:
		return strings.Map(otherCharacter, value)
	case json.Number:
		if value == "1" {
			return json.Number("2")
		}
		return json.Number("1")
	case bool:
		return !value
	case []any:
		for i := range value {
			value[i] = scramble(value[i])
		}
	case document.Fields:
		for key := range value {
			value[key] = scramble(value[key])
		}
	}
	return value
}

func otherCharacter(r rune) rune {
	for _, class := range [][2]rune{{'0', '9'}, {'A', 'Z'}, {'a', 'z'}} {
		if first, last := class[0], class[1]; first <= r && r <= last {
			return first + (r-first+1)%(last-first+1)
		}
	}
	return 'x'
}
