// Package oci pulls and pushes the artifacts that Bundles name.
package oci

import (
	"context"
	"errors"

	"github.com/bespoke-agent/bespoke/internal/bundle"
	"github.com/bespoke-agent/bespoke/internal/engine"
)

// Pull returns the layer of an artifact.
func Pull(context.Context, engine.Pull) ([]byte, error) { return nil, errors.ErrUnsupported }

// Unpack returns the manifests in a layer.
func Unpack([]byte) (*bundle.Expansion, error) { return nil, errors.ErrUnsupported }
