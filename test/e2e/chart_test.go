//go:build e2e

package e2e

import (
	"context"
	"fmt"
	"strings"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	workv1 "open-cluster-management.io/api/work/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/bespoke-agent/bespoke/test/chartfile"
	"github.com/bespoke-agent/bespoke/test/must"
	"github.com/bespoke-agent/bespoke/test/registry"
)

func (s *site) chartSpecs() {
	It("rolls a chart out from a registry, and keeps its password when a value of the cluster changes", func(ctx SpecContext) {
		source := must.Get(registry.Start(registry.Options{Address: gateway + ":0", Tokens: true}))
		DeferCleanup(source.Close)
		web := strings.Replace(app("charted", workloadImage, "serve")[1], "replicas: 1", "replicas: {{ .Values.replicas }}", 1)
		image := must.Get(source.PushChart("charts/shop", chartfile.Archive(map[string]string{
			"templates/web.yaml":   web + "        envFrom: [{secretRef: {name: login}}]\n",
			"templates/login.yaml": `{apiVersion: v1, kind: Secret, metadata: {name: login}, stringData: {PASSWORD: "{{ randAlphaNum 20 }}"}}`,
			"templates/bomb.yaml":  `{{ if .Values.bomb }}{{ repeat 2000000000 "x" }}{{ end }}`,
		})))
		Expect(s.spoke.Client.Create(ctx, &corev1.Secret{
			ObjectMeta: metav1.ObjectMeta{Namespace: "default", Name: "registry"}, Type: corev1.SecretTypeDockerConfigJson,
			Data: map[string][]byte{corev1.DockerConfigJsonKey: source.DockerConfig(), "ca.crt": source.CA},
		})).To(Succeed())
		must.Get(s.kubectl(ctx, "", "create", "configmap", "site", "--namespace=default", "--from-literal=replicas=1"))
		deliver := func(values string) {
			s.deliver(ctx, "charted", app("charted", workloadImage, "serve")[0], fmt.Sprintf(`{apiVersion: bespoke.dev/v1alpha1, kind: Bundle, metadata: {name: shop},
 spec: {oci: {image: %q, pullSecret: {namespace: default, name: registry}}, helm: {namespace: charted, values: %q}}}`, image, values),
				`{apiVersion: bespoke.dev/v1alpha1, kind: OverrideSet, metadata: {name: site}, spec: {values: [{name: site, configMap: {namespace: default, name: site}}],
 overrides: [{name: size, resources: [{group: bespoke.dev, resource: bundles, name: shop}], helmValues: "replicas: ${{ int(values.site.replicas) }}"}]}}`)
		}
		password := func(ctx context.Context) (string, error) {
			return s.kubectl(ctx, "", "get", "secret/login", "--namespace=charted", "--output=jsonpath={.data.PASSWORD}")
		}

		deliver("")
		Eventually(ctx, s.conditionsOf("charted")).Should(beHealthy())
		first, generated := s.awaitPods(ctx, "charted", 1), must.Get(password(ctx))
		must.Get(s.kubectl(ctx, "", "patch", "configmap/site", "--namespace=default", `--patch={"data": {"replicas": "2"}}`))
		Expect(s.awaitPods(ctx, "charted", 2)).To(ContainElement(first[0]))
		Expect(password(ctx)).To(And(Equal(generated), Not(BeEmpty())))
		Eventually(ctx, func(ctx context.Context) ([]corev1.Secret, error) {
			var stored corev1.SecretList
			err := s.spoke.Client.List(ctx, &stored, client.InNamespace(agentNamespace))
			return stored.Items, err
		}).Should(ContainElement(HaveField("Annotations", HaveKeyWithValue("bespoke.dev/work", "charted"))))

		By("passing the limit on memory, which the agent's pod survives")
		agents := s.awaitPods(ctx, agentNamespace, 2)
		deliver("bomb: true")
		Eventually(ctx, s.conditionsOf("charted")).Should(haveCondition(workv1.WorkDegraded, metav1.ConditionTrue, ContainSubstring("MiB of memory")))
		Expect(s.podsIn(agentNamespace)(ctx)).To(Equal(agents))
		Expect(s.Hub.Client.Delete(ctx, &workv1.ManifestWork{ObjectMeta: metav1.ObjectMeta{Namespace: clusterName, Name: "charted"}})).To(Succeed())
		Eventually(ctx, s.podsIn("charted")).Should(BeEmpty())
	})
}
