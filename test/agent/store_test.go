package agent_test

import (
	"errors"
	"fmt"
	"net/http"
	"slices"
	"strings"
	"sync/atomic"

	"github.com/go-logr/logr"
	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/client-go/rest"
	workv1 "open-cluster-management.io/api/work/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/bespoke-agent/bespoke/internal/inventory/revisions"
	"github.com/bespoke-agent/bespoke/test/fleet"
	"github.com/bespoke-agent/bespoke/test/must"
)

func (s *scene) storedSecrets(work *workv1.ManifestWork) []corev1.Secret {
	var all corev1.SecretList
	Expect(s.spoke.Client.List(s.ctx, &all, client.InNamespace(s.config.Namespace), client.HasLabels{revisions.OwnerLabel})).To(Succeed())
	return slices.DeleteFunc(all.Items, func(secret corev1.Secret) bool { return secret.Annotations["bespoke.dev/work"] != work.Name })
}

// stored returns the work's last applied and last healthy revision, as an agent that starts now would find them.
func (s *scene) stored(work *workv1.ManifestWork) (applied, healthy *revisions.Revision) {
	store := must.Get(revisions.New(revisions.Config{Spoke: s.spoke.Config, Namespace: s.config.Namespace, Log: logr.Discard(), Changed: func(string) {}}))
	owner := s.appliedWorks(work)()[0].UID
	return must.Get(store.Applied(s.ctx, owner)), must.Get(store.Healthy(s.ctx, owner))
}

// storedGenerations returns "applied/healthy", with 0 for a revision that isn't there.
func (s *scene) storedGenerations(work *workv1.ManifestWork) func() string {
	generation := func(revision *revisions.Revision) int64 {
		if revision == nil {
			return 0
		}
		return revision.Work.Generation
	}
	return func() string {
		applied, healthy := s.stored(work)
		return fmt.Sprint(generation(applied), "/", generation(healthy))
	}
}

// isStored waits until the work's present generation is the last applied one in the store.
func (s *scene) isStored(work *workv1.ManifestWork) {
	GinkgoHelper()
	Eventually(s.storedGenerations(work)).Should(HavePrefix(fmt.Sprint(s.latest(work).Generation, "/")))
}

func (s *scene) storeWrites() func() []fleet.Request {
	all := s.allRequests()
	return func() []fleet.Request {
		return slices.DeleteFunc(all(), func(r fleet.Request) bool { return !isToStore(r) || !r.IsWrite() })
	}
}

// bulky yields ConfigMaps with 2.4 MB of random text, from a work that is small.
func bulky(values string) string {
	return helmBundle(chartFiles(`{{ range $n := until 4 }}`+"\n---\n"+chartObject("ConfigMap", "bulk-{{ . }}",
		`data: {bulk: "{{ range $i := until 9000 }}{{ sha256sum (print $i $.Values.greeting $n) }}{{ end }}"}`)+"{{ end }}"), values)
}

func (s *scene) storeSpecs() {
	It("keeps the last applied and the last healthy revision, with at most two writes for each and none after a restart", func() {
		writes := s.storeWrites()
		release := func(value string) []string { return []string{configMap("cm", "v: "+value), balancer("web")} }
		work := s.installed("w", release("one")...)
		Eventually(s.storedGenerations(work)).Should(Equal("1/0"))
		s.setHealthy("web", true)
		Eventually(s.storedGenerations(work)).Should(Equal("1/1"))
		Expect(writes()).To(HaveLen(2))

		s.setHealthy("web", false)
		s.reports(work, "Progressing", "True")
		for i, value := range []string{"two", "three"} {
			s.revise(work, release(value)...)
			Eventually(s.storedGenerations(work)).Should(Equal(fmt.Sprint(i+2, "/1")))
		}
		applied, healthy := s.stored(work)
		Expect(string(applied.Objects[0].Manifest)).To(ContainSubstring(`"v":"three"`))
		Expect(string(healthy.Objects[0].Manifest)).To(ContainSubstring(`"v":"one"`))
		Expect(s.storedSecrets(work)).To(HaveLen(2))

		s.restart()
		s.edit("kubectl-edit", configMap("cm", ""), "{data: {v: edited}}")
		s.becomes(configMap("cm", ""), "{.data.v}", "three")
		Consistently(writes).Should(HaveLen(4))
	})

	It("stores no revision that is held or has yet to start", func() {
		work := s.applied("w", configMap("cm", ""))
		Eventually(s.storedGenerations(work)).Should(Equal("1/1"))
		s.revise(work, configMap("cm", "v: two"), dependsOn("absent"))
		s.reports(work, "Progressing", "True WaitingForDependency")
		s.revise(work, configMap("cm", "v: two"), label("bespoke.dev/tier", "x"))
		s.reports(work, "Degraded", "True")
		Consistently(s.storedGenerations(work), 2*aWhile).Should(Equal("1/1"))
	})

	DescribeTable("has the Secrets go with the work", func(parts ...string) {
		work := s.applied("w", append(parts, configMap("cm", ""))...)
		s.isStored(work)
		s.remove(work)
		Eventually(s.storedSecrets).WithArguments(work).Should(BeEmpty())
	}, Entry("that is deleted"), Entry("that orphans its objects", orphaning()))

	It("splits a large revision, and leaves the earlier one whole if it stops between two writes", func() {
		var allowed atomic.Int64
		allowed.Store(1 << 20)
		s.config.Spoke = rest.CopyConfig(s.config.Spoke)
		s.config.Spoke.Wrap(func(next http.RoundTripper) http.RoundTripper {
			return roundTripper(func(request *http.Request) (*http.Response, error) {
				if request.Method != http.MethodGet && strings.Contains(request.URL.Path, storeNamespace+"/secrets") && allowed.Add(-1) < 0 {
					return nil, errors.New("the agent has died")
				}
				return next.RoundTrip(request)
			})
		})
		s.restart()
		work := s.installed("w", bulky(values("greeting: one")), balancer("web"))
		Eventually(s.storedGenerations(work)).Should(Equal("1/0"))
		parts := len(s.storedSecrets(work))
		Expect(parts).To(BeNumerically(">", 2))

		allowed.Store(int64(parts - 1))
		s.revise(work, bulky(values("greeting: two")), balancer("web"))
		Eventually(allowed.Load).Should(BeNumerically("<", 0))
		s.stop()
		Expect(s.storedSecrets(work)).To(HaveLen(2*parts - 1))
		Expect(s.storedGenerations(work)()).To(Equal("1/0"))

		allowed.Store(1 << 20)
		s.start()
		Eventually(s.storedGenerations(work)).Should(Equal("2/0"))
		Eventually(s.storedSecrets).WithArguments(work).Should(HaveLen(parts))
	})

	DescribeTable("ignores a damaged revision, and stores it again", func(patch string) {
		login := secret("login", "")
		work := s.applied("w", helmBundle(chartFiles(generator()), ""))
		Eventually(s.storedGenerations(work)).Should(Equal("1/1"))
		same := s.unmoved("{.metadata.resourceVersion}", login)
		s.stop()
		s.edit("by-hand", in(storeNamespace, secret(s.storedSecrets(work)[0].Name, "")), patch)
		Expect(s.storedGenerations(work)()).To(Equal("0/0"))
		s.start()
		Eventually(s.storedGenerations(work)).Should(Equal("1/1"))
		same()
	},
		Entry("with other content", "{stringData: {revision.gz: garbage}}"),
		Entry("of an unknown format", "{metadata: {annotations: {bespoke.dev/format: '99'}}}"),
	)

	It("applies works while it can't store them, and says so until it can", func() {
		s.config.Namespace = s.ns + "-store"
		s.create(namespace(s.config.Namespace))
		quota := in(s.config.Namespace, manifest("v1", "ResourceQuota", "full", "spec: {hard: {secrets: 0}}"))
		s.create(quota)
		Expect(s.spoke.Client.Status().Patch(s.ctx, s.object(quota), client.RawPatch(types.MergePatchType, s.json("{status: {hard: {secrets: 0}, used: {secrets: 0}}}")))).To(Succeed())
		s.restart()
		work := s.applied("w", helmBundle(chartFiles(generator(), greeter()), ""))
		s.reports(work, "RevisionStored", "False StoreFailed", "exceeded quota")
		Expect(s.scrape()).To(ContainElement("bespoke_revisions_unstored 1"))

		same, version := s.unmoved("{.metadata.resourceVersion}", secret("login", ""), configMap("shop", "")), s.latest(work).ResourceVersion
		s.restart()
		Eventually(s.scrape).Should(ContainElement("bespoke_revisions_unstored 1"))
		same()
		Expect(s.latest(work).ResourceVersion).To(Equal(version))

		s.delete(quota)
		Eventually(s.condition(work, "RevisionStored")).Should(BeEmpty())
		Expect(s.storedGenerations(work)()).To(Equal("1/1"))
		Expect(s.scrape()).To(ContainElement("bespoke_revisions_unstored 0"))
	})

	It("applies a chart although it may neither read nor write Secrets", func() {
		Expect(s.spokeUser.Revoke(s.ctx, fleet.SpokeRights(s.ns)[:1])).To(Succeed())
		s.restart()
		work := s.applied("w", helmBundle(chartFiles(greeter()), ""))
		s.reports(work, "RevisionStored", "False StoreFailed", `cannot list resource "secrets"`)
	})

	It("stores in the namespace of its service account when it is hosted", func() {
		s.create(manifest("v1", "ServiceAccount", "agent", ""))
		s.create(manifest(rbac, "ClusterRoleBinding", "$ns-agent",
			"roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: cluster-admin}, subjects: [{kind: ServiceAccount, name: agent, namespace: $ns}]"))
		s.config.Spoke = rest.CopyConfig(s.spoke.Config)
		s.config.Spoke.Impersonate.UserName, s.config.Hosted = "system:serviceaccount:"+s.ns+":agent", true
		s.restart()
		work := s.applied("w", configMap("cm", ""))
		s.config.Namespace = s.ns
		s.isStored(work)
	})
}
