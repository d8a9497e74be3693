package chart

import (
	"testing"

	. "github.com/onsi/gomega"
)

func TestSortOutline(t *testing.T) {
	NewWithT(t).Expect(sortOutline("shop:\n- b\n  - z\n  - y\n- a\ndb:\n- d\n- c\n")).To(Equal("shop:\n- a\n- b\n  - y\n  - z\ndb:\n- c\n- d\n"))
}
