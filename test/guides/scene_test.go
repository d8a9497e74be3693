package guides_test

import (
	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"

	"github.com/bespoke-agent/bespoke/internal/engine"
	"github.com/bespoke-agent/bespoke/test/demo/stage"
	"github.com/bespoke-agent/bespoke/test/fleet"
	"github.com/bespoke-agent/bespoke/test/must"
)

// scene is the fleet that all guides share.
type scene struct {
	stage.Stage
	// script is what `make fleet` tells the reader to source.
	script string
}

func (s *scene) start(ctx SpecContext) {
	for _, program := range []string{"agent", engine.ProgramName, "kubectl-bespoke"} {
		must.Get(fleet.Build(ctx, program))
	}
	s.Root, s.Progress = root, GinkgoWriter
	DeferCleanup(s.Stop)
	Expect(s.Start(ctx, func(what string, do func() error) error {
		By(what)
		return do()
	})).To(Succeed())
	s.script = must.Get(s.PrepareGuides(ctx))
}
