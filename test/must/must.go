// Package must fails a spec at a call that returns an error.
package must

import (
	"github.com/onsi/ginkgo/v2"
	"github.com/onsi/gomega"
)

// Get returns a call's value.
func Get[T any](value T, err error) T {
	ginkgo.GinkgoHelper()
	gomega.Expect(err).NotTo(gomega.HaveOccurred())
	return value
}
