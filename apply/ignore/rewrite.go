package ignore

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"github.com/itchyny/gojq"
)

// The meter's functions that the rewriter inserts.
const (
	chargeValue   = "_charge_value"
	chargeMembers = "_charge_members"
	chargeKey     = "_charge_key"
)

// deletion is del(f), after stand-ins for the functions whose work is the product of their operands.
const deletion = `
def _metered_contains($x): _charge_pairs($x) | contains($x);
def _metered_inside($x): _charge_pairs($x) | inside($x);
def _metered_index($x): _charge_bytes($x) | index($x);
def _metered_rindex($x): _charge_bytes($x) | rindex($x);
def _metered_split($x): _charge_bytes($x) | split($x);
def _metered_join($x): _charge_bytes($x) | join($x);
def _metered_tonumber: _charge_bytes(.) | tonumber;
def _metered_test($pattern): _charge_regex($pattern) | test($pattern);
def _metered_test($pattern; $flags): _charge_regex($pattern) | test($pattern; $flags);
def _metered_getpath($path): ($path | _charge_value | map(_charge_key)) as $keys | getpath($keys);
def _metered_minus($a; $b): $a | _charge_pairs($b) | . - $b;
delpaths([path(_selected) | _charge_path])`

// meteredDeletion returns a query that deletes what the expression selects, and pays the meter for each
// value that it builds. It refuses every construct that it doesn't know to be bounded.
func meteredDeletion(expression string) (*gojq.Query, error) {
	selected, err := gojq.Parse(expression)
	if err != nil {
		return nil, err
	}
	var r rewriter
	r.query(selected)
	if r.refused != "" {
		return nil, fmt.Errorf("%s is not supported, because its time and memory can't be kept within the limits; "+
			"use paths, select, comparisons and tests of strings", r.refused)
	}
	query, err := gojq.Parse(deletion)
	if err != nil {
		return nil, err
	}
	query.FuncDefs = append(query.FuncDefs, &gojq.FuncDef{Name: "_selected", Body: selected})
	return query, nil
}

// rewriter changes a syntax tree in place.
type rewriter struct {
	// refused names the first construct that isn't supported.
	refused string
}

func (r *rewriter) refuse(construct string) { r.refused = cmp.Or(r.refused, construct) }

func (r *rewriter) query(queries ...*gojq.Query) {
	for _, q := range queries {
		switch {
		case q == nil:
		case q.Meta != nil || len(q.Imports)+len(q.FuncDefs) > 0:
			r.refuse("def, import or module")
		case slices.ContainsFunc(q.Patterns, func(pattern *gojq.Pattern) bool { return pattern.Name == "" }):
			r.refuse("destructuring")
		case q.Term != nil:
			q.Term = r.term(q.Term)
		case q.Left == nil:
			r.refuse("an empty expression")
		default:
			r.operator(q)
		}
	}
}

// charged rewrites queries so that each of their results is paid for.
func (r *rewriter) charged(charge string, queries ...*gojq.Query) {
	for _, q := range queries {
		if q != nil {
			r.query(q)
			inner := *q
			*q = gojq.Query{Term: pipe(group(&inner), call(charge))}
		}
	}
}

func (r *rewriter) operator(q *gojq.Query) {
	switch q.Op {
	case gojq.OpPipe, gojq.OpComma, gojq.OpAlt, gojq.OpAnd, gojq.OpOr, gojq.OpEq, gojq.OpNe, gojq.OpLt, gojq.OpLe, gojq.OpGt, gojq.OpGe:
		r.query(q.Left, q.Right)
	case gojq.OpAdd:
		r.charged(chargeValue, q.Left, q.Right)
	case gojq.OpSub:
		r.query(q.Left, q.Right)
		*q = gojq.Query{Term: call("_metered_minus", q.Left, q.Right)}
	default:
		r.refuse("the operator " + q.Op.String())
	}
}

func (r *rewriter) term(t *gojq.Term) *gojq.Term {
	suffixes := t.SuffixList
	t.SuffixList = nil
	t = r.operand(t)
	for _, suffix := range suffixes {
		r.index(suffix.Index)
		if suffix.Iter {
			// Iterating copies the members.
			t = pipe(t, call(chargeMembers))
		}
		t.SuffixList = append(t.SuffixList, suffix)
	}
	return t
}

func (r *rewriter) operand(t *gojq.Term) *gojq.Term {
	switch t.Type {
	case gojq.TermTypeIdentity, gojq.TermTypeNull, gojq.TermTypeTrue, gojq.TermTypeFalse, gojq.TermTypeNumber:
	case gojq.TermTypeRecurse:
		return pipe(call(chargeValue), t)
	case gojq.TermTypeFunc:
		return r.function(t)
	case gojq.TermTypeIndex:
		r.index(t.Index)
	case gojq.TermTypeString:
		r.text(t.Str)
	case gojq.TermTypeUnary:
		t.Unary.Term = r.term(t.Unary.Term)
	case gojq.TermTypeQuery:
		r.query(t.Query)
	case gojq.TermTypeTry:
		r.query(t.Try.Body, t.Try.Catch)
	case gojq.TermTypeIf:
		r.query(t.If.Cond, t.If.Then, t.If.Else)
		for _, branch := range t.If.Elif {
			r.query(branch.Cond, branch.Then)
		}
	case gojq.TermTypeArray:
		r.charged(chargeValue, t.Array.Query)
	case gojq.TermTypeObject:
		for _, field := range t.Object.KeyVals {
			r.text(field.KeyString)
			r.charged(chargeValue, field.KeyQuery, field.Val)
		}
		// A field in shorthand, as in {$a, $b}, has no query to charge.
		return pipe(t, call(chargeValue))
	default:
		r.refuse("reduce, foreach, label or @format")
	}
	return t
}

func (r *rewriter) index(index *gojq.Index) {
	if index != nil {
		r.text(index.Str)
		r.charged(chargeKey, index.Start, index.End)
	}
}

func (r *rewriter) text(text *gojq.String) {
	if text != nil {
		r.charged(chargeValue, text.Queries...)
	}
}

func (r *rewriter) function(t *gojq.Term) *gojq.Term {
	f := t.Func
	if strings.HasPrefix(f.Name, "$") {
		return t
	}
	switch signature := fmt.Sprintf("%s/%d", f.Name, len(f.Args)); signature {
	// These build nothing.
	case "select/1", "empty/0", "error/0", "error/1", "not/0", "type/0", "length/0", "has/1", "in/1", "IN/1", "IN/2", "isempty/1",
		"startswith/1", "endswith/1", "ltrimstr/1", "rtrimstr/1", "first/0", "first/1", "last/0", "limit/2", "range/1", "range/2",
		"any/2", "all/2", "values/0", "nulls/0", "booleans/0", "numbers/0", "strings/0", "arrays/0", "objects/0", "iterables/0", "scalars/0":
		r.query(f.Args...)
		return t
	case "recurse/0":
		return pipe(call(chargeValue), t)
	// These have a stand-in.
	case "contains/1", "inside/1", "index/1", "rindex/1", "split/1", "join/1", "tonumber/0", "test/1", "test/2", "getpath/1":
		f.Name = "_metered_" + f.Name
		r.query(f.Args...)
		return t
	// These build a small multiple of their operands.
	case "keys/0", "to_entries/0", "from_entries/0", "with_entries/1", "map/1", "any/0", "any/1", "all/0", "all/1", "add/0",
		"sort/0", "unique/0", "reverse/0", "min/0", "max/0", "flatten/0", "paths/0", "paths/1", "path/1",
		"ascii_downcase/0", "ascii_upcase/0", "trim/0", "tostring/0", "tojson/0":
		r.charged(chargeValue, f.Args...)
		return pipe(call(chargeValue), pipe(t, call(chargeValue)))
	default:
		r.refuse("the function " + signature)
		return t
	}
}

func call(name string, args ...*gojq.Query) *gojq.Term {
	return &gojq.Term{Type: gojq.TermTypeFunc, Func: &gojq.Func{Name: name, Args: args}}
}

func group(q *gojq.Query) *gojq.Term { return &gojq.Term{Type: gojq.TermTypeQuery, Query: q} }

func pipe(left, right *gojq.Term) *gojq.Term {
	return group(&gojq.Query{Left: &gojq.Query{Term: left}, Op: gojq.OpPipe, Right: &gojq.Query{Term: right}})
}
