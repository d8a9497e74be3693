package template

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/google/cel-go/common/types/ref"
	utiljson "k8s.io/apimachinery/pkg/util/json"
	clusterv1 "open-cluster-management.io/api/cluster/v1"

	"github.com/bespoke-agent/bespoke/internal/expression"
	"github.com/bespoke-agent/bespoke/internal/render/document"
)

const (
	objectVariable      = "object"
	clusterVariable     = "cluster"
	nameVariable        = "cluster.name"
	labelsVariable      = "cluster.labels"
	annotationsVariable = "cluster.annotations"
	claimsVariable      = "cluster.claims"
	versionVariable     = "cluster.version"
	valuesVariable      = "values"

	// workCostLimit is what all the expressions may cost while one work is rendered.
	workCostLimit = 2 * expression.CostLimit
)

// Scope is what expressions see while one work is rendered. It is not safe for concurrent use.
type Scope struct {
	ctx        context.Context
	variables  map[string]any
	clusterErr error
	budget     *expression.Budget
	// results keeps the results that are the same for every object.
	results map[*program]ref.Val
	// values are those of the present rule's set.
	values                    map[string]Value
	versionUnknown, scrambled bool
	object                    []byte
	// produced counts the bytes of the results since Bind.
	produced int
}

// NewScope returns a scope for a cluster. If managed is nil, an expression that reads more of the
// cluster than its name fails with unknown.
func NewScope(ctx context.Context, name string, managed *clusterv1.ManagedCluster, unknown error) *Scope {
	scope := &Scope{
		ctx:       ctx,
		variables: map[string]any{nameVariable: name},
		budget:    expression.NewBudget(workCostLimit),
		results:   map[*program]ref.Val{},
	}
	if managed == nil {
		scope.clusterErr = unknown
		return scope
	}
	claims := map[string]string{}
	for _, claim := range managed.Status.ClusterClaims {
		claims[claim.Name] = claim.Value
	}
	scope.variables[labelsVariable] = managed.Labels
	scope.variables[annotationsVariable] = managed.Annotations
	scope.variables[claimsVariable] = claims
	scope.variables[clusterVariable] = map[string]any{
		"name": name, "labels": managed.Labels, "annotations": managed.Annotations, "claims": claims,
	}
	return scope
}

// SetVersion sets the cluster's Kubernetes version. Without one, expressions that read it give a placeholder.
func (s *Scope) SetVersion(version string) {
	s.variables[versionVariable], s.versionUnknown = version, version == ""
	if cluster, known := s.variables[clusterVariable].(map[string]any); known {
		cluster["version"] = version
	}
}

// Err returns an error once the rendering has been stopped.
func (s *Scope) Err() error {
	if s.ctx.Err() == nil {
		return nil
	}
	return fmt.Errorf("rendering was stopped: %w", context.Cause(s.ctx))
}

// Bind sets the JSON that expressions see as object. It is parsed only if one of them reads it.
func (s *Scope) Bind(object []byte) {
	s.object, s.produced = object, 0
	delete(s.variables, objectVariable)
}

// evaluate returns a tree of its own for each call, so that callers may change it.
func (s *Scope) evaluate(program *program) (any, error) {
	if s.readsUnknown(program) {
		return Placeholder + program.source + ">", nil
	}
	value, known := s.results[program]
	if !known {
		var err error
		value, err = s.run(program)
		if err != nil {
			return nil, err
		}
	}
	result, size, err := expression.JSON(value, document.MaxObjectBytes-s.produced)
	if _, tooLarge := errors.AsType[*expression.LimitError](err); tooLarge {
		return nil, fmt.Errorf("the results pass the limit of %d MiB for a patched object", document.MaxObjectBytes>>20)
	}
	s.produced += size
	if s.scrambled && s.readsSecret(program) {
		result = scramble(result)
	}
	return result, err
}

func (s *Scope) run(program *program) (ref.Val, error) {
	if s.clusterErr != nil &&
		slices.ContainsFunc([]string{clusterVariable, labelsVariable, annotationsVariable, claimsVariable}, program.Reads) {
		return nil, s.clusterErr
	}
	readsObject := program.Reads(objectVariable)
	if _, parsed := s.variables[objectVariable]; readsObject && !parsed {
		// CEL takes a json.Number for a string; this decoder gives int64 and float64.
		var object document.Fields
		if err := utiljson.Unmarshal(s.object, &object); err != nil {
			return nil, document.Withhold("an expression can't read the object", err)
		}
		s.variables[objectVariable] = object
	}
	value, err := program.Eval(s.ctx, s.variables, s.budget)
	if err := s.Err(); err != nil {
		return nil, err
	}
	if err != nil {
		return nil, failure(err, program.source, readsObject, s.readsSecret(program))
	}
	if !readsObject && !program.Reads(valuesVariable) {
		s.results[program] = value
	}
	return value, nil
}

func failure(err error, source string, readsObject, readsSecret bool) error {
	if _, limited := errors.AsType[*expression.LimitError](err); limited {
		return fmt.Errorf("an expression %w", err)
	}
	// A label that the cluster lacks is the usual failure, and is safe to name even for a Secret. CEL
	// has no error type for it. A key that the expression doesn't spell out may be a Secret's value.
	key, missing := strings.CutPrefix(err.Error(), "no such key: ")
	switch {
	case missing && !readsObject && (!readsSecret || strings.Contains(source, key)):
		return fmt.Errorf("an expression failed: %.200s", err.Error())
	case readsSecret:
		return errors.New("an expression failed (the cause is withheld, as it may quote a Secret)")
	}
	return document.Withhold("an expression failed", err)
}
