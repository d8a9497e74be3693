package agent_test

import (
	"bytes"
	"encoding/base64"
	"encoding/json"
	"encoding/pem"
	"fmt"
	"net/http"
	"net/http/httptest"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	admissionv1 "k8s.io/api/admission/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"
)

// admit has the spoke ask a webhook about one operation on one resource in the spec's namespace.
func (s *scene) admit(operation, resource string, decide func(*http.Request, *admissionv1.AdmissionRequest, *admissionv1.AdmissionResponse)) {
	server := httptest.NewTLSServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		var review admissionv1.AdmissionReview
		if json.NewDecoder(r.Body).Decode(&review) == nil {
			review.Response = &admissionv1.AdmissionResponse{UID: review.Request.UID, Allowed: true}
			decide(r, review.Request, review.Response)
			_ = json.NewEncoder(w).Encode(review)
		}
	}))
	DeferCleanup(server.Close)
	authority := base64.StdEncoding.EncodeToString(pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: server.Certificate().Raw}))
	hook := fmt.Sprintf(`{apiVersion: admissionregistration.k8s.io/v1, kind: MutatingWebhookConfiguration, metadata: {name: $ns}, webhooks: [
 {name: spec.example.com, sideEffects: None, admissionReviewVersions: [v1], timeoutSeconds: 30, clientConfig: {url: %q, caBundle: %q},
  namespaceSelector: {matchLabels: {kubernetes.io/metadata.name: $ns}},
  rules: [{apiGroups: ["*"], apiVersions: ["*"], operations: [%s], resources: [%s]}]}]}`, server.URL, authority, operation, resource)
	s.create(hook)
	DeferCleanup(s.delete, hook)
}

func (s *scene) admissionSpecs() {
	It("leaves a Job alone whose image was rewritten when it was created", func() {
		s.admit("CREATE", "jobs", func(_ *http.Request, _ *admissionv1.AdmissionRequest, response *admissionv1.AdmissionResponse) {
			response.PatchType = new(admissionv1.PatchTypeJSONPatch)
			response.Patch = []byte(`[{"op":"replace","path":"/spec/template/spec/containers/0/image","value":"mirror/app:1"}]`)
		})
		run := with(job("run", "app:1", ""), "annotations: {bespoke.dev/on-immutable: recreate}")
		Eventually(func() (string, error) {
			trial := s.object(run)
			err := s.spoke.Client.Create(s.ctx, trial, client.DryRunAll)
			return text(trial), err
		}).Should(ContainSubstring("mirror/app:1"))
		work := s.applied("w", run)
		same, writes := s.unmoved(uid, run), s.writes()
		s.restart()
		s.revise(work, run, configMap("a", ""))
		s.succeeds(work)
		Expect(only("update", "jobs")(writes())).To(BeEmpty())
		s.amend(work, tier(5))
		s.becomes(run, note("owner-tier"), "5")
		same()
	})

	It("doesn't recreate a Secret to get past a policy that forbids updating it", func() {
		secret := manifest("v1", "Secret", "s", "stringData: {a: one}")
		work := s.applied("w", secret)
		s.enforce("UPDATE", "secrets", "expression: \"object.metadata.namespace != '$ns'\"")
		Eventually(func() error {
			return s.spoke.Client.Update(s.ctx, s.live(secret), client.DryRunAll)
		}).Should(MatchError(ContainSubstring("denied")))
		same := s.unmoved(uid+data, secret)
		s.revise(work, manifest("v1", "Secret", "s", "stringData: {a: two}"))
		s.reports(work, "Applied", "False", "secrets $ns/s")
		same()
	})

	It("applies other works while a webhook hangs on one", func() {
		entered, released := make(chan struct{}, 8), make(chan struct{})
		s.admit("CREATE", "configmaps", func(_ *http.Request, request *admissionv1.AdmissionRequest, response *admissionv1.AdmissionResponse) {
			response.Allowed = request.Name != "trial"
			if bytes.Contains(request.Object.Raw, []byte("slow")) {
				entered <- struct{}{}
				<-released
			}
		})
		Eventually(func() error { return s.spoke.Client.Create(s.ctx, s.object(configMap("trial", "")), client.DryRunAll) }).Should(HaveOccurred())
		var slow []string
		// There are more of them than workers.
		for i := range s.config.Workers + 2 {
			slow = append(slow, configMap(fmt.Sprint("slow-", i), ""))
			s.submit(fmt.Sprint("slow-", i), slow[i])
		}
		func() {
			defer close(released)
			Eventually(entered).Should(HaveLen(len(slow)))
			s.catchUp()
			Expect(s.live(slow[0])).To(BeNil())
		}()
		s.becomes(slow[0], note("owner-tier"), "100")
	})
}

// enforce adds a validating admission policy with one validation.
func (s *scene) enforce(operations, resource, validation string) {
	const group = "apiVersion: admissionregistration.k8s.io/v1"
	s.create(fmt.Sprintf(`{%s, kind: ValidatingAdmissionPolicy, metadata: {name: $ns}, spec: {validations: [{%s}],
 matchConstraints: {resourceRules: [{apiGroups: [""], apiVersions: [v1], operations: [%s], resources: [%s]}]}}}`, group, validation, operations, resource))
	binding := "{" + group + ", kind: ValidatingAdmissionPolicyBinding, metadata: {name: $ns}, spec: {policyName: $ns, validationActions: [Deny]}}"
	s.create(binding)
	DeferCleanup(s.delete, binding)
}
