package agent_test

import (
	"encoding/base64"
	"strings"
	"time"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"

	"github.com/bespoke-agent/bespoke/test/must"
)

// rollbackScopeSpecs are about what a rollback may touch, and what it must know of earlier revisions.
func (s *scene) rollbackScopeSpecs() {
	cm, web := configMap("cm", ""), deployment("web", "", 1)
	const restored = "runs in its place. It is healthy"

	It("rolls back the text around a generated string", func() {
		files := chartFiles(chartObject("Secret", "login", `stringData: {url: "postgres://shop:{{ randAlphaNum 20 }}@{{ .Values.greeting }}"}`))
		work := s.applied("w", rollsBack(), helmBundle(files, values("greeting: good")))
		s.revise(work, rollsBack(), helmBundle(files, values("greeting: typo")), refused())
		s.reports(work, "RolledBack", "True", restored)
		Expect(string(must.Get(base64.StdEncoding.DecodeString(s.field(secret("login", ""), "{.data.url}")())))).To(HaveSuffix("@good"))
	})

	It("deletes no object in a rollback that the failed revision only adopted", func() {
		s.create(deployment("web", "app:1", 1))
		same := s.unmoved(uid, web)
		work := s.applied("w", rollsBack(), configMap("cm", "v: one"))
		s.revise(work, rollsBack(), configMap("cm", "v: two"), deployment("web", "app:1", 1), configMap("new", ""), refused())
		s.reports(work, "RolledBack", "True", "but for what the work has adopted since: deployments.apps $ns/web. It is healthy")
		s.goes(configMap("new", ""))
		same()
	})

	It("deletes no object in a rollback that has moved in from another work", func() {
		old := s.applied("old", deployment("web", "app:1", 1), configMap("other", ""))
		same := s.unmoved(uid, web)
		work := s.applied("w", rollsBack(), configMap("cm", "v: one"))
		s.revise(work, rollsBack(), configMap("cm", "v: two"), deployment("web", "app:1", 1), balancer("lb"))
		s.becomes(cm, value, "two")
		s.revise(old, configMap("other", ""))
		s.succeeds(old)
		s.amend(work, deadline("1s"))
		s.reports(work, "RolledBack", "True", "adopted since: deployments.apps $ns/web")
		same()
	})

	It("doesn't try a rolled-back revision again for an edit of a rule for another cluster", func() {
		s.allowHubSets()
		set := func(v string) string {
			return overrideSet("s", "", rule("r", "configmaps/cm", mergePatch("{data: {x: z}}")),
				rule("elsewhere", "configmaps/cm", "clusters: [other], "+mergePatch("{data: {x: "+v+"}}")))
		}
		s.putOnHub(set("one"))
		work := s.applied("w", rollsBack(), configMap("cm", "v: one"))
		s.revise(work, rollsBack(), configMap("cm", "v: two"), refused())
		s.reports(work, "RolledBack", "True", restored)
		s.becomes(cm, value, "one")
		same := s.unmoved("{.metadata.resourceVersion}", cm)
		s.putOnHub(set("two"))
		s.catchUp()
		same()
	})

	It("refuses a rollback after a Job that the next revision no longer lists has completed", func() {
		work := s.applied("w", rollsBack(), configMap("cm", "v: one"))
		s.revise(work, rollsBack(), configMap("cm", "v: two"), heldJob("migrate"), balancer("lb"))
		s.becomes(cm, value, "two")
		s.revise(work, rollsBack(), configMap("cm", "v: held"), label("bespoke.dev/tier", "x"))
		s.reports(work, "Degraded", "True")
		s.edit("by-hand", heldJob("migrate"), "{spec: {suspend: false}}")
		s.becomes(heldJob("migrate"), "{.status.succeeded}", "1")
		s.revise(work, rollsBack(), configMap("cm", "v: three"), refused())
		s.reports(work, "RolledBack", "False", "$ns/migrate has run")
	})

	It("refuses a rollback after a Job that has completed and been removed", func() {
		work := s.applied("w", rollsBack(), configMap("cm", "v: one"))
		s.revise(work, rollsBack(), configMap("cm", "v: two"), job("migrate", "app", "ttlSecondsAfterFinished: 0, suspend: true"), balancer("lb"))
		s.becomes(cm, value, "two")
		s.reports(work, "Applied", "True")
		s.isStored(work)
		s.stop()
		s.edit("by-hand", heldJob("migrate"), "{spec: {suspend: false}}")
		s.goes(heldJob("migrate"))
		s.amend(work, deadline("1s"))
		s.start()
		s.reports(work, "RolledBack", "False")
	})

	It("can still roll back after the hub was restored", func() {
		parts := []string{rollsBack(), configMap("cm", "v: two"), job("old", "app", ""), refused()}
		work := s.applied("w", rollsBack(), configMap("cm", "v: one"), job("old", "app", ""))
		s.revise(work, parts...)
		s.reports(work, "RolledBack", "True", restored)
		s.vanish(work)
		work = s.submit("w", parts...)
		s.reports(work, "RolledBack", "True")
	})

	It("keeps what it restored repaired while the next revision waits", func() {
		work := s.applied("w", rollsBack(), configMap("cm", "v: one"))
		s.revise(work, rollsBack(), configMap("cm", "v: two"), refused())
		s.reports(work, "RolledBack", "True", restored)
		s.revise(work, policy("rollback: OnFailure, "+closedWindow()), configMap("cm", "v: three"))
		s.reports(work, "Progressing", "True WaitingForWindow")
		s.delete(cm)
		s.becomes(cm, value, "one")
		s.stays(refused(), uid, absent)
	})

	It("rolls back the successor of a work that went while the cluster was away", func() {
		s.available("True", time.Now().Add(-time.Hour))
		work := s.applied("first", rollsBack(), configMap("cm", "v: one"), ofSet("web"))
		s.isStored(work)
		s.outage(work)
		next := s.submit("second", rollsBack(), configMap("cm", "v: two"), refused(), ofSet("web"))
		s.reports(next, "RolledBack", "True")
	})

	It("rolls back the image of a workload with a checksum, after regenerate", func() {
		files := chartFiles(generator(), strings.NewReplacer("$ns", "'{{ .Release.Namespace }}'",
			"template: {metadata: {", `template: {metadata: {annotations: {checksum: '{{ include (print $.Template.BasePath "/t0.yaml") . | sha256sum }}'}, `).
			Replace(deployment("web", "{{ .Values.greeting }}", 1)))
		work := s.applied("w", rollsBack(), helmBundle(files, values("greeting: one")))
		s.revise(work, rollsBack(), helmBundle(files, values("greeting: crashloop")+`, regenerate: {"*": 1}`))
		s.reports(work, "RolledBack", "True", restored)
		Expect(s.field(web, appImage)()).To(Equal("one"))
	})

	It("gives an object back to the work that had it before the failed revision's tier", func() {
		s.applied("other", configMap("cm", "v: other"))
		work := s.applied("w", rollsBack(), tier(200), configMap("cm", "v: own"))
		s.revise(work, rollsBack(), tier(1), configMap("cm", "v: new"), refused())
		s.reports(work, "RolledBack", "True", restored)
		s.becomes(cm, value, "other")
	})

	It("leaves the Namespace of a claim that a rollback keeps", func() {
		work := s.applied("w", rollsBack(), configMap("cm", "v: one"))
		s.config.DataGrace = 0
		s.restart()
		s.revise(work, rollsBack(), namespace("$ns-new"), in("$ns-new", claim("data")), in("$ns-new", heldJob("j")), refused())
		s.reports(work, "RolledBack", "True")
		s.unmoved(uid, namespace("$ns-new"), in("$ns-new", claim("data")))()
	})

	It("says that a carrier's set stays in force", func() {
		s.applied("w", label("app", "shop"), configMap("cm", "v: base"))
		carrying := func(v string) string {
			return overrideSet("s", "works: {matchLabels: {app: shop}}", rule("r", "configmaps/cm", mergePatch("{data: {v: "+v+"}}")))
		}
		carrier := s.applied("carrier", rollsBack(), configMap("own", "v: one"), carrying("one"))
		s.revise(carrier, rollsBack(), configMap("own", "v: two"), carrying("two"), refused())
		s.reports(carrier, "RolledBack", "True", "carries for other works are not rolled back")
		s.becomes(configMap("own", ""), value, "one")
		s.stays(cm, value, "two")
	})

	It("deletes a new object in a rollback also if it couldn't be read at first", func() {
		account, proxy := manifest("v1", "ServiceAccount", "new", ""), s.spokeViaProxy()
		work := s.applied("w", rollsBack(), configMap("cm", "v: one"))
		failed := failFirstRead(proxy, "serviceaccounts", "new")
		s.revise(work, rollsBack(), configMap("cm", "v: two"), account, balancer("lb"))
		s.becomes(account, "{.metadata.name}", "new")
		Expect(failed()).To(BeTrue())
		s.amend(work, deadline("1s"))
		s.reports(work, "RolledBack", "True")
		Expect(s.condition(work, "RolledBack")()).NotTo(ContainSubstring("adopted"))
		s.goes(account)
	})
}
