package agent_test

import (
	"fmt"
	"math/rand/v2"
	"slices"
	"strings"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	workv1 "open-cluster-management.io/api/work/v1"

	"github.com/bespoke-agent/bespoke/apply/fields"
	"github.com/bespoke-agent/bespoke/internal/livediff"
	"github.com/bespoke-agent/bespoke/test/must"
)

// stackMaker makes up manifests for a few names, and works of them.
type stackMaker struct{ *rand.Rand }

func (m stackMaker) pick(choices ...string) string { return choices[m.IntN(len(choices))] }

func stackNames() []string { return []string{"cm0", "cm1", "cm2", "login", "web", "svc"} }

func (m stackMaker) manifest(name string) string {
	switch name {
	case "login":
		return secret(name, m.pick("a: one", "a: two", "a: one, b: one"))
	case "web":
		reads := m.pick("", "envFrom: [{configMapRef: {name: cm0, optional: true}}],")
		return strings.Replace(workload("Deployment", name, m.pick("app:1", "app:2"), m.pick("replicas: 0", "replicas: 1, revisionHistoryLimit: 3")), "name: app,", "name: app, "+reads, 1)
	case "svc":
		return manifest("v1", "Service", name, "spec: {ports: ["+m.pick("{name: a, port: 80}", "{name: a, port: 80}, {name: b, port: 81}", "{name: a, port: 81}", "{name: a, port: 0}")+"]}")
	}
	return configMap(name, m.pick("a: one", "a: two", "a: one, b: one", "b: two"))
}

func (m stackMaker) work(tierOfWork int) []string {
	parts := []string{tier(tierOfWork), takeover(m.pick("Merge", "Merge", "Merge", "IfIdentical")), configMap(fmt.Sprint("own", tierOfWork), "")}
	for _, name := range stackNames() {
		if m.IntN(3) > 0 {
			parts = append(parts, with(m.manifest(name), m.pick("labels: {}", "labels: {l: one}", "labels: {}", keep("true"))))
		}
	}
	strategy := m.pick("type: Update", "type: Update", "type: ServerSideApply", "type: ServerSideApply, serverSideApply: {force: true}", "type: CreateOnly")
	return append(parts, spec(`manifestConfigs: [`+strings.Join(slices.Collect(func(yield func(string) bool) {
		for _, resource := range []string{`group: "", resource: configmaps`, `group: "", resource: secrets`, `group: "", resource: services`, "group: apps, resource: deployments"} {
			yield(fmt.Sprintf(`{resourceIdentifier: {%s, namespace: $ns, name: "*"}, updateStrategy: {%s}}`, resource, strategy))
		}
	}), ", ")+"]"))
}

// whatHappened says of two states of the cluster what a preview says, as far as that shows in the objects' content.
func whatHappened(before, after map[string]*unstructured.Unstructured) (lines []string) {
	for _, name := range stackNames() {
		switch was, is := before[name], after[name]; {
		case was == nil && is != nil:
			lines = append(lines, name+" is created")
		case was != nil && is == nil:
			lines = append(lines, name+" is deleted")
		case was != nil:
			// The Deployment's controller counts its revisions.
			for _, path := range slices.DeleteFunc(fields.Changed(was, is), func(path string) bool { return strings.HasSuffix(path, "kubernetes.io/revision") }) {
				if !strings.HasSuffix(path, "bespoke.dev/left") || was.GetLabels()["bespoke.dev/left"] != "" {
					lines = append(lines, name+" changes at "+path)
				} else {
					lines = append(lines, name+" is left")
				}
			}
		}
	}
	return lines
}

func whatIsPredicted(result *livediff.Result) (lines []string) {
	for _, object := range result.Objects {
		_, name, _ := strings.Cut(object.Name, "/")
		if !slices.Contains(stackNames(), name) {
			continue
		}
		if slices.Contains([]livediff.Action{livediff.Created, livediff.Deleted, livediff.Left}, object.Action) {
			lines = append(lines, fmt.Sprint(name, " is ", object.Action))
		}
		for _, field := range object.Fields {
			lines = append(lines, name+" changes at "+field.Path)
		}
	}
	return lines
}

func (s *scene) randomPreviewSpecs() {
	DescribeTable("says what applying then does", func(seed int) {
		maker, works := stackMaker{rand.New(rand.NewPCG(uint64(seed), 0))}, map[int]*workv1.ManifestWork{}
		read := func() map[string]*unstructured.Unstructured {
			state := map[string]*unstructured.Unstructured{}
			for _, name := range stackNames() {
				state[name] = s.live(stackMaker{rand.New(rand.NewPCG(0, 0))}.manifest(name))
			}
			return state
		}
		// settle waits until no work has anything left to do.
		settle := func() {
			for _, work := range works {
				Eventually(func() string { return s.condition(work, "Progressing")() }).Should(Or(HavePrefix("False"), HavePrefix("True Failed")))
			}
			Eventually(func() []string {
				before := read()
				s.catchUp()
				return whatHappened(before, read())
			}).Should(BeEmpty())
		}
		for step := range 12 {
			if name := maker.pick(stackNames()...); read()[name] == nil && name != "svc" && len(works) < 2 {
				[]func(manager, manifest string){s.install, s.installServerSide}[maker.IntN(2)](maker.pick("helm", "kubectl", "operator"), maker.manifest(name))
				settle()
			}
			slot := 1 + maker.IntN(2)
			name, parts, work := fmt.Sprint("w", slot), maker.work(slot), works[slot]
			change := livediff.Change{Works: []*workv1.ManifestWork{s.proposed(name, parts...)}}
			deletes := work != nil && maker.IntN(5) == 0
			if deletes {
				change = livediff.Change{Deleted: []string{work.Name}}
			}
			before, request := read(), s.requestPreview(change, nil)
			s.reports(request, "Previewed", "True")
			result := must.Get(livediff.ResultOf(s.latest(request)))
			Expect(whatHappened(before, read())).To(BeEmpty())
			switch {
			case deletes:
				s.remove(work)
				delete(works, slot)
			case work == nil:
				works[slot] = s.submit(name, parts...)
			default:
				s.revise(work, parts...)
			}
			settle()
			context := fmt.Sprintf("step %d, %s: %s\n%s", step, name, strings.Join(parts, "\n"), plan(result))
			Eventually(func() []string { return whatHappened(before, read()) }).Should(ConsistOf(whatIsPredicted(result)), context)
			if !deletes {
				fails := slices.ContainsFunc(result.Works, func(work livediff.Work) bool { return work.Name == works[slot].Name && work.Degraded != "" })
				Eventually(func() bool { return s.condition(works[slot], "Degraded")() != "" }).Should(Equal(fails), context)
			}
		}
	}, Entry("seed 1", 1), Entry("seed 2", 2), Entry("seed 3", 3), Entry("seed 4", 4))
}
