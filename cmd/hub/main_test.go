package main

import (
	"testing"

	"github.com/bespoke-agent/bespoke/test/reference"
)

func TestTheFlagReferenceIsCurrent(t *testing.T) {
	reference.Check(t, "../../docs/flags.md", "hub", reference.Flags(newCommand().Flags()))
}
