package agent_test

import (
	"slices"
	"strings"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	rbacv1 "k8s.io/api/rbac/v1"

	"github.com/bespoke-agent/bespoke/test/fleet"
)

// server is a workload with all that it needs to serve a webhook or to finalize custom resources.
func server() []string {
	const rbac = "rbac.authorization.k8s.io/v1"
	return []string{
		manifest("v1", "Service", "server", "spec: {selector: {app: server}, ports: [{port: 443}]}"),
		manifest("apps/v1", "Deployment", "server", `spec: {selector: {matchLabels: {app: server}}, template: {metadata: {labels: {app: server}},
 spec: {serviceAccountName: server, volumes: [{name: tls, secret: {secretName: server}}], containers: [{name: app, image: "app:1"}]}}}`),
		manifest("v1", "Secret", "server", "stringData: {a: b}"), manifest("v1", "ServiceAccount", "server", ""), manifest(rbac, "Role", "server", ""),
		manifest(rbac, "RoleBinding", "server", "roleRef: {apiGroup: rbac.authorization.k8s.io, kind: Role, name: server}, subjects: [{kind: ServiceAccount, name: server}]"),
	}
}

const servedWebhook = `{apiVersion: admissionregistration.k8s.io/v1, kind: ValidatingWebhookConfiguration, metadata: {name: $ns-served}, webhooks: [
 {name: check.example.com, sideEffects: None, admissionReviewVersions: [v1], clientConfig: {service: {namespace: $ns, name: server}}}]}`

func (s *scene) servingSpecs() {
	cm, other := configMap("a", ""), configMap("other", "")
	const finalizing, finalized = "{metadata: {finalizers: [example.com/clean-up]}}", "{metadata: {finalizers: null}}"
	allGo := func(manifests ...string) {
		GinkgoHelper()
		for _, manifest := range manifests {
			s.goes(manifest)
		}
	}

	DescribeTable("deletes an operator only after the resource that it finalizes", func(byWork, dropped bool) {
		s.allowAll()
		operator := append(server(), servedWebhook)
		parts := append(slices.Clone(operator), widgetCRD)
		if byWork {
			parts = append(parts, widget(""))
		}
		work := s.applied("w", parts...)
		if !byWork {
			Eventually(func() error { return s.spoke.Client.Create(s.ctx, s.object(widget(""))) }).Should(Succeed())
		}
		s.edit("operator", widget(""), finalizing)
		same, condition := s.unmoved(uid, operator...), "Deleting"
		if dropped {
			condition = "Progressing"
			s.revise(work, other)
		} else {
			s.withdraw(work)
		}
		s.reports(work, condition, "", "is being deleted, held by the finalizer", "which it may serve")
		Eventually(s.field(widget(""), "{.metadata.deletionTimestamp}")).ShouldNot(BeEmpty())
		s.restart()
		s.catchUp()
		same()
		s.edit("operator", widget(""), finalized)
		allGo(operator...)
	},
		Entry("when their work is deleted", true, false), Entry("when both are dropped", true, true),
		Entry("when the resource goes with its CRD", false, false),
	)

	It("keeps an operator for the resource of another replica set's work that one slip deletes too", func() {
		s.allowAll()
		operator, tenant := s.applied("operator", append(server(), widgetCRD, ofSet("operator"))...), s.installed("tenant", widget(""), ofSet("tenant"))
		s.edit("operator", widget(""), finalizing)
		same := s.unmoved(uid, server()...)
		s.withdraw(operator)
		s.reports(operator, "Deleting", "True", "waits a moment")
		s.withdraw(tenant)
		s.reports(operator, "Deleting", "True", "is releasing")
		same()
		s.edit("operator", widget(""), finalized)
		allGo(append(server(), widgetCRD)...)
	})

	It("keeps a dropped operator while an instance of its dropped CRD is finalized", func() {
		s.allowAll()
		work := s.applied("w", append(server(), widgetCRD)...)
		Eventually(func() error {
			return s.spoke.Client.Create(s.ctx, s.object(with(widget(""), "finalizers: [example.com/clean-up]")))
		}).Should(Succeed())
		s.delete(widget(""))
		same := s.unmoved(uid, server()...)
		s.revise(work, other)
		s.reports(work, "Progressing", "", "which it may serve")
		same()
		s.edit("operator", widget(""), finalized)
		allGo(server()...)
	})

	converted := strings.Replace(widgetCRD, "scope:",
		"conversion: {strategy: Webhook, webhook: {conversionReviewVersions: [v1], clientConfig: {service: {namespace: $ns, name: server}}}}, scope:", 1)

	It("leaves the server of a left CRD's conversion webhook", func() {
		s.remove(s.applied("w", append(server(), converted, ofSet("operator"))...))
		for _, object := range server() {
			s.wasLeft(object, "it serves customresourcedefinitions")
		}
	})

	It("lets a work go under OCM's rights whose webhook's server mounts a claim", func() {
		objects := append(server(), servedWebhook, claim("data"))
		objects[1] = strings.Replace(objects[1], "volumes: [", "volumes: [{name: v, persistentVolumeClaim: {claimName: data}}, ", 1)
		work := s.installed("w", objects...)
		s.becomes(objects[1], "{.status.availableReplicas}", "1")
		s.remove(work)
		allGo(objects...)
	})

	It("lets a work with a webhook go under OCM's rights, and keeps its server for as long as the webhook is there", func() {
		objects := append(server(), servedWebhook)
		work := s.applied("w", append(objects, cm, other)...)
		s.edit("backup", cm, finalizing)
		same := s.unmoved(uid, objects...)
		s.withdraw(work)
		s.goes(other)
		s.reports(work, "Deleting", "True", "configmaps $ns/a")
		same()
		s.edit("backup", cm, finalized)
		Eventually(s.latest).WithArguments(work).Should(BeNil())
		allGo(objects...)
	})

	It("keeps a dropped webhook with its server, names the missing right, and goes on once that is granted", func() {
		objects := append(server(), servedWebhook)
		work := s.applied("w", append(objects, cm)...)
		same := s.unmoved(uid, objects...)
		s.revise(work, other)
		s.goes(cm)
		s.reports(work, "Progressing", "True", "the agent lacks the right to delete validatingwebhookconfigurations", "is kept because it serves")
		same()
		Expect(s.spokeUser.Grant(s.ctx, fleet.Rights{{Name: "webhooks", Rules: []rbacv1.PolicyRule{
			fleet.Rule("admissionregistration.k8s.io", "validatingwebhookconfigurations", "delete"),
		}}})).To(Succeed())
		s.restart()
		allGo(objects...)
		s.succeeds(work)
	})

	It("keeps a dropped Service that a listed webhook still calls", func() {
		s.allowAll()
		work := s.applied("w", append(server(), servedWebhook, cm)...)
		same := s.unmoved(uid, server()...)
		s.revise(work, servedWebhook)
		s.reports(work, "Progressing", "", "services $ns/server is kept because it serves")
		same()
		s.remove(work)
		allGo(append(server(), servedWebhook, cm)...)
	})

	DescribeTable("keeps a dropped Service while its listed caller can't be read", func(caller, resource string) {
		s.allowAll()
		proxy := s.spokeViaProxy()
		work := s.applied("w", append(server(), caller)...)
		same := s.unmoved(uid, server()...)
		s.revise(work, caller)
		s.reports(work, "Progressing", "", "services $ns/server is kept because it serves")
		Eventually(failReads(proxy, resource)).Should(BeNumerically(">", 4))
		same()
		proxy.Pass()
		s.remove(work)
	},
		Entry("a webhook", servedWebhook, "validatingwebhookconfigurations"),
		Entry("a CRD with a conversion webhook", converted, "customresourcedefinitions"),
	)

	DescribeTable("leaves the server of a webhook that stays", func(parts ...string) {
		work := s.applied("w", slices.Concat(server(), parts, []string{cm})...)
		DeferCleanup(s.delete, servedWebhook)
		s.remove(work)
		Expect(s.live(cm)).To(BeNil())
		for _, object := range server() {
			s.wasLeft(object, "it serves validatingwebhookconfigurations")
		}
	},
		Entry("marked to keep", with(servedWebhook, keep("true"))),
		Entry("orphaned", servedWebhook, spec(`deleteOption: {propagationPolicy: SelectivelyOrphan, selectivelyOrphans: {orphaningRules: [
 {group: admissionregistration.k8s.io, resource: validatingwebhookconfigurations, name: $ns-served}]}}`)),
	)
}
