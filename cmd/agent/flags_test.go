package main

import (
	"testing"

	. "github.com/onsi/gomega"

	"github.com/bespoke-agent/bespoke/test/reference"
)

func TestTheFlagReferenceIsCurrent(t *testing.T) {
	command, _, err := newCommand().Find([]string{"agent"})
	NewWithT(t).Expect(err).NotTo(HaveOccurred())
	reference.Check(t, "../../docs/flags.md", "agent", reference.Flags(command.Flags()))
}
