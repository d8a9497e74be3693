// Package guides_test follows each page of docs/guides in a terminal of 80 columns, on the fleet of `make fleet`.
// With UPDATE_DOCS=1 it rewrites the output that the pages show.
package guides_test

import (
	"testing"
	"time"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
)

const (
	root    = "../.."
	columns = 80
	// patience bounds one command, on a busy machine.
	patience = time.Minute
)

func TestGuides(t *testing.T) {
	RegisterFailHandler(Fail)
	SetDefaultEventuallyTimeout(patience)
	SetDefaultEventuallyPollingInterval(20 * time.Millisecond)

	guides, err := readGuides()
	if err != nil {
		t.Fatal(err)
	}
	s := new(scene)
	BeforeSuite(s.start)
	for _, g := range guides {
		Describe(g.name(), func() { s.specs(g) })
	}
	Describe("the examples for other tools", s.exampleSpecs)
	RunSpecs(t, "Guides")
}
