package agent_test

import (
	"net/http"
	"net/http/httptest"
	"strings"
	"sync/atomic"
	"time"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	admissionv1 "k8s.io/api/admission/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/utils/clock"
	workv1 "open-cluster-management.io/api/work/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/bespoke-agent/bespoke/internal/hub/rollout"
)

// shiftedClock runs ahead of the real one.
type shiftedClock struct {
	clock.RealClock
	ahead time.Duration
}

func (c shiftedClock) Now() time.Time { return time.Now().Add(c.ahead) }

func (c shiftedClock) Since(t time.Time) time.Duration { return c.Now().Sub(t) }

func (s *scene) restartAhead(ahead time.Duration) {
	s.config.Clock = shiftedClock{ahead: ahead}
	s.restart()
}

// hubReads returns what the standalone hub and the plugin conclude from a work's status.
func (s *scene) hubReads(work *workv1.ManifestWork) rollout.Health {
	return rollout.ReadWork(s.latest(work)).Health
}

func (s *scene) awaitingSpecs() {
	// silentWebhook drops each call about a ConfigMap or Secret, until the returned function is called.
	silentWebhook := func() (answer func()) {
		var answers atomic.Bool
		s.admit("CREATE, UPDATE", "configmaps, secrets", func(*http.Request, *admissionv1.AdmissionRequest, *admissionv1.AdmissionResponse) {
			if !answers.Load() {
				panic(http.ErrAbortHandler)
			}
		})
		Eventually(func() error { return s.spoke.Client.Create(s.ctx, s.object(configMap("trial", "")), client.DryRunAll) }).ShouldNot(Succeed())
		return func() { answers.Store(true) }
	}
	lateKind := func() func() {
		s.allowAll()
		return func() { s.create(widgetCRD) }
	}
	lateNamespace := func() func() { return func() { s.create(namespace("$ns-late")) } }

	for _, test := range []struct {
		awaited, what, object string
		withhold              func() (provide func())
	}{
		{"its kind", "a custom resource", widget(""), lateKind},
		{"its namespace", "a ConfigMap", in("$ns-late", configMap("a", "")), lateNamespace},
		{"a webhook", "a ConfigMap", configMap("a", ""), silentWebhook},
		{"a webhook", "a Secret", manifest("v1", "Secret", "s", "stringData: {a: one}"), silentWebhook},
	} {
		It("is never Degraded while "+test.what+" waits for "+test.awaited, func() {
			provide := test.withhold()
			work := s.submit("w", test.object)
			degraded := s.history(work, "Degraded")
			s.reports(work, "Progressing", "True Applying", "waiting for "+test.awaited)
			Expect(s.hubReads(work)).To(Equal(rollout.Applying))
			provide()
			s.succeeds(work)
			Expect(degraded()).To(HaveEach(BeEmpty()))
		})

		It("is Degraded once "+test.what+" has waited too long for "+test.awaited+", across restarts", func() {
			provide := test.withhold()
			work := s.submit("w", test.object, label("bespoke.dev/progress-deadline", "24h"))
			s.reports(work, "Progressing", "True Applying", "waiting for "+test.awaited)
			s.restartAhead(s.config.Health.Patience)
			s.reports(work, "Degraded", "True")
			Expect(s.manifestCondition(work, s.object(test.object).GetName(), "Applied")()).To(HavePrefix("False AppliedManifestFailed"))
			provide()
			s.succeeds(work)
		})
	}

	It("waits for a conversion webhook", func() {
		s.allowAll()
		server := httptest.NewTLSServer(http.NotFoundHandler())
		DeferCleanup(server.Close)
		crd := strings.Replace(widgetCRD, "storage: true,", "storage: false, schema: {openAPIV3Schema: {type: object}}}, {name: v2, served: true, storage: true,", 1)
		s.create(strings.Replace(crd, "versions:",
			`conversion: {strategy: Webhook, webhook: {conversionReviewVersions: [v1], clientConfig: {url: "`+server.URL+`"}}}, versions:`, 1))
		work := s.submit("w", manifest("$ns.example.com/v1", "Widget", "w", ""))
		s.reports(work, "Progressing", "True Applying", "conversion webhook", "waiting for a webhook")
		s.edit("kubectl-edit", crd, "{spec: {conversion: {strategy: None, webhook: null}}}")
		s.succeeds(work)
	})

	It("is Degraded at once when a webhook refuses, even with a server's error code", func() {
		s.admit("CREATE", "configmaps", func(_ *http.Request, _ *admissionv1.AdmissionRequest, response *admissionv1.AdmissionResponse) {
			response.Allowed, response.Result = false, &metav1.Status{Code: http.StatusInternalServerError, Message: "failed calling webhook"}
		})
		Eventually(func() error { return s.spoke.Client.Create(s.ctx, s.object(configMap("trial", "")), client.DryRunAll) }).ShouldNot(Succeed())
		s.reports(s.submit("w", configMap("a", "")), "Degraded", "True", "denied the request")
	})

	It("doesn't fail a carrier whose set patches the late kind", func() {
		s.allowAll()
		work := s.submit("w", widget("size: 1"), label("role", "target"))
		s.reports(work, "Progressing", "True Applying", "waiting for its kind")
		carrier := s.submit("carrier", overrideSet("set", "works: {matchLabels: {role: target}}", rule("r", "widgets.$ns.example.com/w", mergePatch("{spec: {size: 2}}"))))
		degraded := s.history(carrier, "Degraded")
		s.reports(carrier, "Progressing", "True", work.Name, "serves no kind Widget")
		s.create(widgetCRD)
		s.succeeds(work)
		s.becomes(widget(""), "{.spec.size}", "2")
		s.succeeds(carrier)
		Expect(degraded()).To(HaveEach(BeEmpty()))
	})

	It("has a work wait whose own set patches the late kind", func() {
		s.allowAll()
		work := s.submit("w", widget("size: 1"), overrideSet("set", "", rule("r", "widgets.$ns.example.com/w", mergePatch("{spec: {size: 2}}"))))
		degraded := s.history(work, "Degraded")
		s.reports(work, "Progressing", "True Applying", "waiting for its kind")
		s.create(widgetCRD)
		s.succeeds(work)
		Expect(s.field(widget(""), "{.spec.size}")()).To(Equal("2"))
		Expect(degraded()).To(HaveEach(BeEmpty()))
	})
}

func (s *scene) clockSpecs() {
	It("soaks the next revision from the present", func() {
		s.restartAhead(time.Hour)
		work := s.applied("w", configMap("a", "v: one"))
		Expect(s.soakStart(work)).To(BeTemporally(">", time.Now().Add(time.Minute)))
		s.stop()
		s.revise(work, configMap("a", "v: two"))
		s.restartAhead(0)
		s.succeeds(work)
		Expect(s.latest(work).Status.Conditions).To(HaveEach(HaveField("LastTransitionTime.Time", BeTemporally("<=", time.Now()))))
	})

	It("runs a dropped Namespace's grace period from the present", func() {
		s.restartAhead(24 * time.Hour)
		space := namespace("$ns-data")
		work := s.applied("w", space, configMap("a", ""))
		s.revise(work, configMap("a", ""))
		s.reports(work, "Progressing", "False", "is deleted at")
		s.config.DataGrace = time.Millisecond
		s.restartAhead(0)
		Eventually(s.field(space, "{.status.phase}")).ShouldNot(Equal("Active"))
	})
}
