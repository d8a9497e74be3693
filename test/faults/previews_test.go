package faults_test

import (
	"fmt"
	"maps"
	"slices"

	. "github.com/onsi/gomega"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"
	workv1 "open-cluster-management.io/api/work/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/yaml"

	"github.com/bespoke-agent/bespoke/api/v1alpha1"
	"github.com/bespoke-agent/bespoke/internal/livediff"
	"github.com/bespoke-agent/bespoke/test/must"
)

const (
	// previewMark is in all that is previewed, and in nothing that is delivered.
	previewMark   = "only-previewed"
	requestPrefix = "bespoke-preview-"
)

// previews asks what changes to the other works would do, and makes none of them. If the agent carried out a
// previewed deletion, the checks on that work's objects would see it.
type previews struct {
	*world
	witness *witness
	slips   *slips
	hooks   *hooks
	charts  *charts

	open     []*workv1.ManifestWork
	outcomes map[string]int
}

func newPreviews(witness *witness, history *history, slips *slips, hooks *hooks, charts *charts) *previews {
	p := &previews{world: slips.world, witness: witness, slips: slips, hooks: hooks, charts: charts, outcomes: map[string]int{}}
	history.follow(p.see)
	return p
}

func (p *previews) see(w write) {
	if !w.onHub && (w.mentions(previewMark) || w.mentions(requestPrefix)) {
		p.witness.note("a preview reached the spoke, in %s", w.path)
	}
	if request := w.work(requestPrefix); request != nil && len(request.Finalizers) > 0 {
		p.witness.note("request %s was taken for a work to apply", request.Name)
	}
}

func manifestOf(text string) workv1.Manifest {
	return workv1.Manifest{RawExtension: runtime.RawExtension{Raw: must.Get(yaml.YAMLToJSON([]byte(text)))}}
}

func markedConfigMap(name string) workv1.Manifest {
	return manifestOf(fmt.Sprintf("{apiVersion: v1, kind: ConfigMap, metadata: {name: %s, namespace: %s}, data: {holder: %s}}", name, namespace, previewMark))
}

// rival is a new work that would take the shared ConfigMap from all but the first tier, and create another.
func rival() livediff.Change {
	work := &workv1.ManifestWork{ObjectMeta: metav1.ObjectMeta{Name: previewMark, Labels: map[string]string{"bespoke.dev/tier": "1"}}}
	work.Spec.Workload.Manifests = []workv1.Manifest{markedConfigMap(shared), markedConfigMap(previewMark)}
	return livediff.Change{Works: []*workv1.ManifestWork{work}}
}

func deletionOf(name string) livediff.Change { return livediff.Change{Deleted: []string{name}} }

// editOf marks a work's plain manifests or its chart's values, and adds a ConfigMap.
func (p *previews) editOf(name string) livediff.Change {
	work := &workv1.ManifestWork{ObjectMeta: metav1.ObjectMeta{Namespace: cluster, Name: name}}
	// A work that a slip has withdrawn is previewed as a new one.
	Expect(client.IgnoreNotFound(p.hub.Get(p.ctx, client.ObjectKeyFromObject(work), work))).To(Succeed())
	work.Spec.Workload.Manifests = append(work.Spec.Workload.Manifests, markedConfigMap(previewMark))
	manifests := work.Spec.Workload.Manifests
	for i := range manifests {
		var object unstructured.Unstructured
		Expect(object.UnmarshalJSON(manifests[i].Raw)).To(Succeed())
		if object.GetAPIVersion() != v1alpha1.APIVersion {
			Expect(unstructured.SetNestedField(object.Object, previewMark, "metadata", "annotations", "mark")).To(Succeed())
			manifests[i].Raw = must.Get(object.MarshalJSON())
		}
	}
	if name == p.charts.name() {
		manifests[0] = manifestOf(p.charts.bundle(previewMark, omitNothing))
	}
	return livediff.Change{Works: []*workv1.ManifestWork{work}}
}

func (p *previews) ask(change livediff.Change) {
	request := must.Get(change.Request(cluster, nil))
	Expect(p.hub.Create(p.ctx, request)).To(Succeed())
	p.open = append(p.open, request)
}

func (p *previews) next() {
	names := []string{carrier, guarded, p.slips.fragile.workName(), p.slips.steady.workName(), p.hooks.name(), p.charts.name()}
	for _, slot := range slices.Sorted(maps.Keys(p.apps)) {
		names = append(names, p.apps[slot].name)
	}
	switch name, dice := names[p.random.IntN(len(names))], p.random.IntN(6); {
	case dice == 0:
		p.ask(rival())
	case dice < 3:
		p.ask(deletionOf(name))
	default:
		p.ask(p.editOf(name))
	}
	// The new request is abandoned before it can be answered, and an older one at any point.
	if p.random.IntN(3) == 0 {
		at := p.random.IntN(len(p.open))
		Expect(p.hub.Delete(p.ctx, p.open[at])).To(Succeed())
		p.open = slices.Delete(p.open, at, at+1)
		p.outcomes["abandoned"]++
	}
}

func (p *previews) expectAnswered(g Gomega) {
	for _, request := range p.open {
		g.Expect(p.hub.Get(p.ctx, client.ObjectKeyFromObject(request), request)).To(Succeed())
		g.Expect(livediff.Answered(request)).To(BeTrue(), "request %s has no answer", request.Name)
	}
}

// collect deletes the requests, which have been answered. A fault may have made the answer a failure.
func (p *previews) collect() {
	for _, request := range p.open {
		outcome := "answered"
		if _, err := livediff.ResultOf(request); err != nil {
			outcome = "answered with a failure"
		}
		p.outcomes[outcome]++
		Expect(p.hub.Delete(p.ctx, request)).To(Succeed())
		Expect(p.hub.Get(p.ctx, client.ObjectKeyFromObject(request), request)).To(MatchError(apierrors.IsNotFound, "IsNotFound"))
	}
	p.open = nil
}

// rehearse shows, on a settled spoke, that each kind of request is one that would write or delete if it were carried out.
func (p *previews) rehearse(await func(...func(Gomega))) {
	cases := []struct {
		change livediff.Change
		action livediff.Action
		object string
	}{
		{rival(), livediff.Created, previewMark},
		{p.editOf(p.hooks.name()), livediff.Hook, string(migrate)},
		{p.editOf(p.charts.name()), livediff.Changed, p.charts.name()},
		{deletionOf(p.hooks.name()), livediff.Deleted, string(database)},
	}
	for _, c := range cases {
		p.ask(c.change)
	}
	await(p.expectAnswered)
	for i, c := range cases {
		Expect(must.Get(livediff.ResultOf(p.open[i])).Objects).To(ContainElement(And(HaveField("Action", c.action), HaveField("Name", HaveSuffix(c.object)))))
	}
	p.collect()
}
