// Package plugin_test runs the plugin against a real hub, beside the standalone hub and an agent.
package plugin_test

import (
	"testing"
	"time"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
)

func TestPlugin(t *testing.T) {
	RegisterFailHandler(Fail)
	SetDefaultEventuallyTimeout(time.Minute)
	SetDefaultEventuallyPollingInterval(100 * time.Millisecond)

	s := new(scene)
	BeforeSuite(func(ctx SpecContext) { s.start(ctx) })
	Describe("The plugin, with a hub alone", s.specs)
	RunSpecs(t, "Plugin")
}

func (s *scene) specs() {
	BeforeEach(s.begin)

	Describe("a change of placement", s.placementSpecs)
	Describe("a live diff", s.liveSpecs)
	Describe("status", s.statusSpecs)
	Describe("windows, approvals and rollbacks", s.gateSpecs)
	Describe("an approval of removals", s.approveSpecs)
	Describe("the fleet's members", s.memberSpecs)
	Describe("a set that its cluster may not read", s.setSpecs)
	Describe("a chart", s.chartSpecs)
	Describe("what pack writes", s.packSpecs)
	Describe("the checks of diff", s.checkSpecs)
	Describe("output", s.outputSpecs)
}
