// Package chart renders a Helm chart with Helm's own engine, and keeps what earlier renders generated.
package chart

import (
	"context"
	"errors"

	helmengine "helm.sh/helm/v4/pkg/engine"

	"github.com/bespoke-agent/bespoke/internal/bundle"
	"github.com/bespoke-agent/bespoke/internal/engine"
)

// LookupFunc reads from the cluster, with the work's rights.
type LookupFunc func(engine.Lookup) (engine.Answer, error)

// Render returns a chart's manifests.
func Render(context.Context, engine.Render, LookupFunc) (*bundle.Expansion, error) {
	_ = helmengine.Engine{}
	return nil, errors.ErrUnsupported
}
