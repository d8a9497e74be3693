package agent_test

import (
	"encoding/base64"
	"fmt"
	"net/http"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"

	"github.com/bespoke-agent/bespoke/test/fleet"
	"github.com/bespoke-agent/bespoke/test/must"
)

func (s *scene) secretSpecs() {
	const value = "hunter2-value"
	encoded := base64.StdEncoding.EncodeToString([]byte(value))
	secret := manifest("v1", "Secret", "s", "stringData: {password: "+value+"}")
	noValue := func() OmegaMatcher { return Not(Or(ContainSubstring(value), ContainSubstring(encoded))) }

	It("masks a value that a refusal repeats", func() {
		proxy := must.Get(s.spokeUser.StartProxy())
		DeferCleanup(proxy.Stop)
		proxy.Intercept(func(call *fleet.Call) {
			if call.Resource != "secrets" || !call.IsWrite() {
				call.Pass()
				return
			}
			call.Writer.Header().Set("Content-Type", "application/json")
			call.Writer.WriteHeader(http.StatusForbidden)
			fmt.Fprintf(call.Writer, `{"kind":"Status","apiVersion":"v1","status":"Failure","reason":"Forbidden","code":403,"message":"not %s nor %s"}`, value, encoded)
		})
		s.config.Spoke = proxy.Config
		s.restart()
		work := s.submit("w", secret)
		s.reports(work, "Applied", "False", "not *** nor ***")
		Expect(text(s.latest(work).Status) + string(s.log.Contents())).To(noValue())
	})

	It("withholds the error of an expression that ignores fields", func() {
		work := s.submit("w", secret, serverSide("secrets", `ignoreFields: [{condition: OnSpokePresent, jqPathExpressions: ["error(.stringData.password)"]}]`))
		s.reports(work, "Applied", "False", "withheld")
		Expect(text(s.latest(work).Status) + string(s.log.Contents())).To(noValue())
	})

	It("applies stringData server-side once, and repairs it", func() {
		s.applied("w", secret, serverSide("secrets", "force: true"))
		untouched := s.unmoved(version, secret)
		s.restart()
		s.catchUp()
		untouched()
		s.edit("kubectl-edit", secret, "{stringData: {password: edited}}")
		s.becomes(secret, "{.data.password}", encoded)
	})
}
