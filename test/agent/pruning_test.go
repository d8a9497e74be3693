package agent_test

import (
	"bytes"
	"compress/gzip"
	"encoding/base64"
	"fmt"
	"strings"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"

	"github.com/bespoke-agent/bespoke/test/must"
)

func bundleOf(text string) string {
	return fmt.Sprintf("{apiVersion: bespoke.dev/v1alpha1, kind: Bundle, metadata: {name: b}, spec: {manifests: %q}}", text)
}

func zippedBundleOf(text string) string {
	var zipped bytes.Buffer
	writer := gzip.NewWriter(&zipped)
	must.Get(writer.Write([]byte(text)))
	Expect(writer.Close()).To(Succeed())
	return "{apiVersion: bespoke.dev/v1alpha1, kind: Bundle, metadata: {name: b}, spec: {gzip: " + base64.StdEncoding.EncodeToString(zipped.Bytes()) + "}}"
}

func nodePortService(name string, port int) string {
	return manifest("v1", "Service", name, fmt.Sprintf("spec: {type: NodePort, ports: [{port: 80, nodePort: %d}]}", port))
}

func (s *scene) pruningSpecs() {
	cm, other := configMap("a", ""), configMap("other", "")

	DescribeTable("prunes nothing, and says why, until the revision is applied", func(faulty, named string) {
		work := s.applied("w", cm)
		same := s.unmoved(uid, cm)
		s.revise(work, other, faulty)
		s.reports(work, "Progressing", "True", "configmaps $ns/a is kept until "+named+" is applied")
		s.restart()
		s.catchUp()
		same()
		s.revise(work, other)
		s.goes(cm)
	},
		Entry("with a misspelt namespace", in("no-such-namespace", cm), "configmaps no-such-namespace/a"),
		Entry("with a name that the server refuses", configMap("A_", ""), "configmaps $ns/A_"),
		Entry("with a misspelt kind", manifest("v1", "ConfigMop", "a", ""), "ConfigMop $ns/a"),
	)

	It("prunes beside a manifest that is outranked, but not beside one that is tied", func() {
		s.applied("pin", configMap("shared", "v: pin"), tier(10))
		work := s.applied("w", cm, other)
		same := s.unmoved(uid, cm)
		s.revise(work, configMap("shared", "v: fleet"), tier(10))
		s.reports(work, "Progressing", "True", "configmaps $ns/a is kept")
		same()
		s.revise(work, configMap("shared", "v: fleet"))
		s.goes(cm)
	})

	It("deletes an object that is in its successor's way once it is marked on the cluster", func() {
		old, renamed := nodePortService("old", 30777), nodePortService("new", 30777)
		work := s.applied("w", old, cm)
		s.revise(work, renamed)
		s.reports(work, "Applied", "False", "port is already allocated")
		s.edit("kubectl-annotate", old, "{metadata: {"+keep("false")+"}}")
		s.succeeds(work)
		s.goes(cm)
		s.remove(work)
	})

	It("doesn't run a finished Job again after a revision with a typo", func() {
		run := job("run", "job:1", "ttlSecondsAfterFinished: 0")
		work := s.applied("w", run)
		s.goes(run)
		s.revise(work, in("no-such-namespace", run))
		s.reports(work, "Applied", "False")
		writes := s.writes()
		s.revise(work, run)
		s.succeeds(work)
		Expect(only("create", "jobs")(writes())).NotTo(ContainElement(HaveField("Namespace", s.ns)))
	})

	It("keeps the settings and the account of the old pods until those are gone", func() {
		needed := []string{cm, manifest("v1", "Secret", "a", "stringData: {a: b}"), manifest("v1", "ServiceAccount", "a", "")}
		service := manifest("v1", "Service", "a", "spec: {ports: [{port: 80}]}")
		work := s.applied("w", append(needed, service, deployment("web", "app:1", 1))...)
		same := s.unmoved(uid, needed...)
		s.revise(work, deployment("web", "unpullable:2", 1))
		s.goes(service)
		s.reports(work, "Progressing", "True", "configmaps $ns/a is kept while deployments.apps $ns/web may have pods of an earlier revision")
		same()
		s.revise(work, deployment("web", "app:3", 1))
		for _, object := range needed {
			s.goes(object)
		}
	})

	It("keeps the settings of a pool that waits for its turn to shrink", func() {
		pools := func(blue, green int, image string) []string {
			return []string{deployment("web", image, 1), overrideSet("set", "",
				rule("r", "deployments.apps/web", fmt.Sprintf("nodePools: [{name: blue, replicas: %d}, {name: green, replicas: %d}]", blue, green)))}
		}
		work := s.applied("w", append(pools(2, 0, "app:1"), cm)...)
		same := s.unmoved(uid, cm)
		s.revise(work, pools(0, 2, "unpullable:2")...)
		s.reports(work, "Progressing", "True", "web-blue shrinks once", "configmaps $ns/a is kept")
		s.becomes(deployment("web-green", "", 0), "{.status.updatedReplicas}/{.status.replicas}", "2/2")
		same()
	})

	DescribeTable("deletes nothing for a source that came out empty", func(cause string, parts ...string) {
		work := s.applied("w", bundleOf(cm))
		same := s.unmoved(uid, cm)
		s.revise(work, parts...)
		s.reports(work, "Degraded", "True", cause)
		same()
		s.remove(work)
		s.goes(cm)
	},
		Entry("a Bundle", "Bundle b: it yields no object", bundleOf("# nothing\n---\n"), other),
		Entry("a List", "has no items", "{apiVersion: v1, kind: List, items: []}", other),
		Entry("a Bundle with only its set left", "the work yields no object", bundleOf(overrideSet("set", "", rule("r", "configmaps/*", "omit: false")))),
		Entry("the work", "the work yields no object"),
	)

	It("prunes nothing for a work whose generation went backwards, until it changes", func() {
		work := s.applied("w", other)
		s.revise(work, other, cm)
		s.succeeds(work)
		same := s.unmoved(uid, cm)
		s.vanish(work)
		work = s.submit("w", other)
		s.reports(work, "Progressing", "False", "configmaps $ns/a is kept until the work's next change")
		s.restart()
		s.catchUp()
		same()
		s.revise(work, configMap("other", "v: next"))
		s.goes(cm)
	})

	DescribeTable("passes an object to a work that only lists it, and lets the deletion go on", func(parts ...string) {
		volume := claim("data")
		old := s.installed("old", volume, cm)
		same := s.unmoved(uid, volume)
		held := s.submit("held", parts...)
		s.reports(held, "Applied", "False")
		s.remove(old)
		Expect(s.live(cm)).To(BeNil())
		Expect(s.field(volume, owners)()).To(Equal(hubHash(s.hub.URL) + "-" + held.Name))
		s.restart()
		s.catchUp()
		same()
		s.remove(held)
		s.goes(volume)
	},
		Entry("a held one", claim("data"), label("bespoke.dev/tier", "high")),
		Entry("one that waits for a set", claim("data"), label("bespoke.dev/requires", "absent")),
		Entry("one whose Bundle is broken before that object", bundleOf(strings.Join([]string{"a: [", claim("data")}, "\n---\n"))),
	)

	It("keeps a Namespace for what a held work lists in it", func() {
		space := namespace("$ns-data")
		old := s.applied("old", space)
		same := s.unmoved(uid, space)
		s.reports(s.submit("held", in("$ns-data", cm), label("bespoke.dev/tier", "high")), "Applied", "False")
		s.remove(old)
		same()
	})

	It("passes to a held work only what its executor may apply", func() {
		s.create(manifest("rbac.authorization.k8s.io/v1", "Role", "team", `rules: [{apiGroups: [""], resources: [configmaps], resourceNames: [a], verbs: ["*"]}]`))
		s.create(manifest("rbac.authorization.k8s.io/v1", "RoleBinding", "team",
			"roleRef: {apiGroup: rbac.authorization.k8s.io, kind: Role, name: team}, subjects: [{kind: ServiceAccount, name: team, namespace: $ns}]"))
		space := namespace("$ns-data")
		old := s.applied("old", cm, other, space)
		held := s.submit("held", cm, other, in("$ns-data", cm), label("bespoke.dev/tier", "high"),
			spec("executor: {subject: {type: ServiceAccount, serviceAccount: {namespace: $ns, name: team}}}"))
		s.reports(held, "Applied", "False")
		s.withdraw(old)
		s.goes(other)
		s.becomes(cm, owners, hubHash(s.hub.URL)+"-"+held.Name)
		Eventually(s.field(space, "{.status.phase}")).Should(BeElementOf("Terminating", absent))
	})
}
