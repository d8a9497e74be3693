package charts

import (
	"os"
	"path/filepath"
	"strings"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	networkingv1 "k8s.io/api/networking/v1"
	rbacv1 "k8s.io/api/rbac/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/bespoke-agent/bespoke/internal/hub"
	"github.com/bespoke-agent/bespoke/test/fleet"
	"github.com/bespoke-agent/bespoke/test/helm"
	"github.com/bespoke-agent/bespoke/test/must"
)

// edge is the least that the agent's chart needs.
const edge = "clusterName: edge\n"

var _ = Describe("Both charts", func() {
	It("have the same version and common templates", func() {
		Expect(read(helm.HubChart, "templates/_common.tpl")).To(Equal(read(helm.AgentChart, "templates/_common.tpl")))
		versions := func(chart string) string {
			_, rest, _ := strings.Cut(read(chart, "Chart.yaml"), "\nversion:")
			return rest
		}
		Expect(versions(helm.HubChart)).To(And(Equal(versions(helm.AgentChart)), ContainSubstring("appVersion")))
	})

	It("pass Helm's lint", func(ctx SpecContext) {
		must.Get(run(ctx, "", edge, "lint", "--strict", helm.AgentChart))
		must.Get(run(ctx, "", "standalone: true", "lint", "--strict", helm.HubChart))
	})

	It("render from a plain clone, and say how to get OCM's CRDs once those are needed", func(ctx SpecContext) {
		clone := GinkgoT().TempDir()
		Expect(os.CopyFS(filepath.Join(clone, "charts"), os.DirFS(filepath.Join(root, "charts")))).To(Succeed())
		for chart, values := range map[string][2]string{helm.AgentChart: {edge, edge + "installCRD: Always"}, helm.HubChart: {"", "standalone: true"}} {
			bare := filepath.Join(clone, chart)
			Expect(os.RemoveAll(filepath.Join(bare, "ocm"))).To(Succeed())
			Expect(render(ctx, bare, values[0])).NotTo(BeEmpty())
			Expect(run(ctx, "", values[1], "template", bare)).Error().To(MatchError(ContainSubstring("run `make charts`")))
		}
	})

	It("render the same once they are packaged", func(ctx SpecContext) {
		for chart, values := range map[string]string{helm.AgentChart: edge, helm.HubChart: "standalone: true"} {
			dist := GinkgoT().TempDir()
			must.Get(run(ctx, "", "", "package", chart, "--destination", dist))
			archive := must.Get(filepath.Glob(filepath.Join(dist, "*.tgz")))[0]
			Expect(render(ctx, archive, values)).To(Equal(render(ctx, chart, values)))
		}
	})

	DescribeTable("refuse", func(ctx SpecContext, chart, values, complaint string) {
		Expect(run(ctx, "", values, "template", chart)).Error().To(MatchError(ContainSubstring(complaint)))
	},
		Entry("a missing cluster name", helm.AgentChart, "", "/clusterName"),
		Entry("a cluster name that no namespace can have", helm.AgentChart, "clusterName: Edge_7", "/clusterName"),
		Entry("an unknown kind", helm.AgentChart, edge+"kind: StatefulSet", "/kind"),
		Entry("a misspelt key", helm.AgentChart, edge+"replica: 1", "'replica'"),
		Entry("a misspelt key further down", helm.AgentChart, edge+"metrics: {serviceMonitor: {enable: true}}", "'enable'"),
		Entry("a misspelt key of a rule", helm.AgentChart, edge+"rbac: {rules: [{verbs: [get], resourceName: [a]}]}", "'resourceName'"),
		Entry("a misspelt alert", helm.AgentChart, edge+"metrics: {alerts: {enabled: true, disabled: [BespokeTie]}}", "no alert BespokeTie"),
		Entry("a key pair without its kubeconfig", helm.AgentChart, edge+"hub: {files: {tls.key: k}}", "hub.kubeconfig"),
		Entry("a selector for every pod", helm.AgentChart, "kind: None\nklusterlet: {podLabels: {app: null}}", "/klusterlet/podLabels"),
		Entry("a misspelt key of the hub's", helm.HubChart, "cluster: [edge]", "'cluster'"),
		Entry("a cluster whose group every cluster is in", helm.HubChart, "clusters: [managed-clusters]", "/clusters/0"),
		Entry("a requirement that no policy would enforce", helm.HubChart, "admissionPolicy: {enabled: false, requireExecutor: true}", "/admissionPolicy/requireExecutor"),
	)
})

var _ = Describe("The agent's chart", func() {
	DescribeTable("runs what kind says", func(ctx SpecContext, values string, want ...string) {
		Expect(render(ctx, helm.AgentChart, values+"\nrbac: {create: false}").kinds()).To(ConsistOf(want))
	},
		Entry("by default", edge, "Deployment", "PodDisruptionBudget", "ServiceAccount", "Service"),
		Entry("DaemonSet", edge+"kind: DaemonSet", "DaemonSet", "ServiceAccount", "Service"),
		Entry("None", "kind: None", "Service"),
	)

	It("takes the hub's credentials from OCM's Secret, or else from one of its own, whose change replaces the pods", func(ctx SpecContext) {
		pod := func(r release) corev1.PodTemplateSpec { return only[appsv1.Deployment](r, "Deployment").Spec.Template }
		Expect(pod(render(ctx, helm.AgentChart, edge)).Spec.Volumes).To(ConsistOf(HaveField("Secret.SecretName", "hub-kubeconfig-secret")))

		own := render(ctx, helm.AgentChart, edge+"hub: {kubeconfig: one, files: {tls.key: key}}")
		secret := only[corev1.Secret](own, "Secret")
		Expect(secret.Data).To(Equal(map[string][]byte{"kubeconfig": []byte("one"), "tls.key": []byte("key")}))
		Expect(pod(own).Spec.Volumes).To(ConsistOf(HaveField("Secret.SecretName", secret.Name)))
		Expect(pod(render(ctx, helm.AgentChart, edge+"hub: {kubeconfig: two, files: {tls.key: key}}")).Annotations).NotTo(Equal(pod(own).Annotations))
	})

	It("passes on where and how to run, and keeps text as text", func(ctx SpecContext) {
		digest := "sha256:" + strings.Repeat("a", 64)
		deployment := only[appsv1.Deployment](render(ctx, helm.AgentChart, `
clusterName: "007"
agentID: "a: b\n- {{ c }} $(D)"
image: {repository: example.com/bespoke, digest: "`+digest+`", pullSecrets: ["true"]}
replicas: 0
priorityClassName: "null"
tolerations: [{operator: Exists}]
podLabels: {team: "1", app.kubernetes.io/name: other}
resources: {limits: null}
`), "Deployment")

		Expect(deployment.Spec.Replicas).To(HaveValue(BeZero()))
		Expect(deployment.Spec.Template.Labels).To(And(HaveKeyWithValue("team", "1"), HaveKeyWithValue("app.kubernetes.io/name", "bespoke-agent")))
		Expect(deployment.Spec.Template.Spec).To(And(
			HaveField("PriorityClassName", "null"),
			HaveField("Tolerations", ConsistOf(corev1.Toleration{Operator: corev1.TolerationOpExists})),
			HaveField("ImagePullSecrets", ConsistOf(HaveField("Name", "true"))),
			HaveField("Containers", ConsistOf(And(
				HaveField("Image", "example.com/bespoke@"+digest),
				HaveField("Args", ContainElements("--spoke-cluster-name=007", "--agent-id=a: b\n- {{ c }} $$(D)")),
				HaveField("Env", BeEmpty()),
			))),
		))
	})

	It("points a ServiceMonitor at its Service, and then opens no plain port", func(ctx SpecContext) {
		r := render(ctx, helm.AgentChart, edge+"metrics: {serviceMonitor: {enabled: true, labels: {release: prometheus}}}")
		monitor := only[struct {
			Metadata metav1.ObjectMeta `json:"metadata"`
			Spec     struct {
				Selector  metav1.LabelSelector `json:"selector"`
				Endpoints []map[string]any     `json:"endpoints"`
			} `json:"spec"`
		}](r, "ServiceMonitor")
		service, pod := only[corev1.Service](r, "Service"), only[appsv1.Deployment](r, "Deployment").Spec.Template

		Expect(monitor.Metadata.Labels).To(HaveKeyWithValue("release", "prometheus"))
		Expect(monitor.Spec.Selector.MatchLabels).To(And(Not(BeEmpty()), Equal(service.Spec.Selector)))
		for key, value := range service.Spec.Selector {
			Expect([]map[string]string{service.Labels, pod.Labels}).To(HaveEach(HaveKeyWithValue(key, value)))
		}
		Expect(monitor.Spec.Endpoints).To(ConsistOf(And(HaveKeyWithValue("port", service.Spec.Ports[0].Name), HaveKeyWithValue("scheme", "https"))))
		Expect(pod.Spec.Containers[0].Ports).To(ConsistOf(HaveField("ContainerPort", service.Spec.Ports[0].Port)))
		Expect(pod.Annotations).To(BeEmpty())
	})

	It("ships the tested alerts, less those that are disabled, and the dashboard", func(ctx SpecContext) {
		r := render(ctx, helm.AgentChart, edge+"metrics: {alerts: {enabled: true, disabled: [BespokeAgentAbsent]}, dashboard: {enabled: true}}")
		shipped := only[struct {
			Spec ruleFile `json:"spec"`
		}](r, "PrometheusRule")
		Expect(shipped.Spec.Groups).To(ConsistOf(HaveField("Rules", alertsOf(helm.AgentChart)[1:])))
		Expect(only[corev1.ConfigMap](r, "ConfigMap").Data).To(ConsistOf(read(helm.AgentChart, "files/dashboard.json")))
	})

	It("admits only the named peers under a NetworkPolicy, and limits egress only if told how", func(ctx SpecContext) {
		policy := func(values string) networkingv1.NetworkPolicySpec {
			return only[networkingv1.NetworkPolicy](render(ctx, helm.AgentChart, edge+values), "NetworkPolicy").Spec
		}
		Expect(policy("networkPolicy: {enabled: true}")).To(And(
			HaveField("PodSelector.MatchLabels", HaveKeyWithValue("app.kubernetes.io/name", "bespoke-agent")),
			HaveField("Ingress", ConsistOf(HaveField("From", HaveLen(1)))),
			HaveField("PolicyTypes", ConsistOf(networkingv1.PolicyTypeIngress))))
		Expect(policy("networkPolicy: {enabled: true, metricsFrom: [], egress: [{ports: [{port: 443}]}]}")).To(And(
			HaveField("Ingress", BeEmpty()), HaveField("Egress", HaveLen(1)),
			HaveField("PolicyTypes", ConsistOf(networkingv1.PolicyTypeIngress, networkingv1.PolicyTypeEgress))))
	})
})

var _ = Describe("The hub's chart", func() {
	It("runs nothing and binds nothing by default", func(ctx SpecContext) {
		Expect(render(ctx, helm.HubChart, "").kinds()).To(ConsistOf("ClusterRole"))
	})

	It("has the admission policy unless that is turned off, also with the values of an earlier chart", func(ctx SpecContext) {
		const policy = "ValidatingAdmissionPolicy"
		Expect(render(ctx, helm.HubChart, "standalone: true").kinds()).To(ContainElements(policy, policy+"Binding"))
		Expect(render(ctx, helm.HubChart, "standalone: true\nadmissionPolicy: null")).To(Equal(render(ctx, helm.HubChart, "standalone: true")))
		Expect(render(ctx, helm.HubChart, "standalone: true\nadmissionPolicy: {enabled: false}").kinds()).NotTo(ContainElement(HavePrefix(policy)))
	})

	It("refuses a standalone hub that is too old for the admission policy, until that is turned off", func(ctx SpecContext) {
		on := func(version, values string) (string, error) {
			return run(ctx, "", values, "template", helm.HubChart, "--kube-version", version)
		}
		Expect(on("v1.29.9-eks-1", "standalone: true")).Error().To(MatchError(ContainSubstring("admissionPolicy.enabled=false")))
		Expect(on("v1.29.9-eks-1", "standalone: true\nadmissionPolicy: {enabled: false}")).To(ContainSubstring("kind: Deployment"))
		Expect(on("v1.25.0", "clusters: [edge]")).To(ContainSubstring("kind: RoleBinding"))
		Expect(on("v1.30.0-eks-1", "standalone: true")).To(ContainSubstring("kind: ValidatingAdmissionPolicy"))
	})

	It("gives the standalone hub exactly the rights that it is tested with", func(ctx SpecContext) {
		r := render(ctx, helm.HubChart, "standalone: true")
		var own release
		Expect(r).To(ContainElement(HaveField("GetName()", "bespoke-hub"), &own))
		Expect(only[rbacv1.ClusterRole](own, "ClusterRole").Rules).To(ConsistOf(fleet.StandaloneHubRules()))
		Expect(only[rbacv1.Role](own, "Role").Rules).To(ConsistOf(fleet.ElectionRules(hub.Lease)))
	})
})
