package agent_test

import (
	"bytes"
	"io"
	"net/http"
	"sync/atomic"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"

	"github.com/bespoke-agent/bespoke/test/fleet"
)

// denying takes away the rights on a resource, as the spoke's authorizer would.
func denying(resource string) func(*fleet.Call) {
	return func(call *fleet.Call) {
		if call.Resource != "selfsubjectaccessreviews" {
			failing(resource, http.StatusForbidden)(call)
			return
		}
		// The server then answers for a resource that nobody has rights on.
		body, _ := io.ReadAll(call.HTTP.Body) // a body that is cut short fails at the server
		body = bytes.ReplaceAll(body, []byte(resource), bytes.Repeat([]byte("x"), len(resource)))
		call.HTTP.Body = io.NopCloser(bytes.NewReader(body))
		call.Pass()
	}
}

// refusalSpecs are about a 403 that says nothing of the agent's rights, as from an API server that is starting.
func (s *scene) refusalSpecs() {
	var proxy *fleet.Proxy
	BeforeEach(func() { proxy = s.spokeViaProxy() })
	// refuse answers the nth matching request with 403, and returns a function that tells whether that has come.
	refuse := func(nth int32, verb, resource, namespace string) func() bool {
		var seen atomic.Int32
		return failOnce(proxy, http.StatusForbidden, func(call *fleet.Call) bool {
			return call.Verb == verb && call.Resource == resource && call.Namespace == namespace && seen.Add(1) == nth
		})
	}

	DescribeTable("rolls back although a read of the store is refused", func(nth int32) {
		work := s.applied("w", rollsBack(), configMap("cm", "v: one"))
		Eventually(s.storedGenerations(work)).Should(Equal("1/1"))
		s.restart()
		happened := refuse(nth, "get", "secrets", s.config.Namespace)
		s.revise(work, rollsBack(), configMap("cm", "v: two"), refused())
		s.reports(work, "RolledBack", "True")
		s.becomes(configMap("cm", ""), value, "one")
		Expect(happened()).To(BeTrue())
	}, Entry("when it decides to", int32(1)), Entry("when it restores", int32(2)))

	It("leaves a Namespace for a marked object although the list of those is refused", func() {
		space := namespace("$ns-data")
		work := s.applied("w", space)
		s.create(in("$ns-data", with(configMap("a", ""), keep("true"))))
		happened := refuse(1, "list", "configmaps", s.ns+"-data")
		s.remove(work)
		Expect(happened()).To(BeTrue())
		Expect(s.field(space, `{.metadata.labels.bespoke\.dev/left}{.metadata.deletionTimestamp}`)()).To(Equal("true"))
	})

	DescribeTable("isn't Degraded", func(verb, resource string, namespaced bool) {
		s.empower(mayManageConfig)
		work := s.applied("w", configMap("a", "v: one"), asRobot())
		degraded, namespace := s.history(work, "Degraded"), ""
		if namespaced {
			namespace = s.ns
		}
		happened := refuse(1, verb, resource, namespace)
		s.revise(work, configMap("a", "v: two"), asRobot())
		s.succeeds(work)
		Expect(happened()).To(BeTrue())
		Expect(degraded()).To(HaveEach(BeEmpty()))
	},
		Entry("by a write", "update", "configmaps", true),
		Entry("by a review", "create", "subjectaccessreviews", false),
		Entry("by a write of its record", "patch", "appliedmanifestworks", false),
	)
}
