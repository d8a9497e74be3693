package agent_test

import (
	"encoding/json"
	"fmt"
	"slices"
	"strings"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	workv1 "open-cluster-management.io/api/work/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/bespoke-agent/bespoke/test/must"
)

// A work is written as parts: manifests, and these merge patches on the work itself.
const workPatch = "work:"

func spec(fields string) string { return workPatch + "{spec: {" + fields + "}}" }

func label(name, value string) string {
	return fmt.Sprintf("%s{metadata: {labels: {%s: %q}}}", workPatch, name, value)
}

func tier(n int) string { return label("bespoke.dev/tier", fmt.Sprint(n)) }

// ofSet makes the work that of a ManifestWorkReplicaSet.
func ofSet(name string) string {
	return label("work.open-cluster-management.io/manifestworkreplicaset", "default."+name)
}

func orphaning() string { return spec("deleteOption: {propagationPolicy: Orphan}") }

// configured gives the work one manifestConfigs entry, for all objects of a resource in the spec's namespace.
func configured(groupResource, fields string) string {
	resource, group, _ := strings.Cut(groupResource, ".")
	return spec(fmt.Sprintf(`manifestConfigs: [{resourceIdentifier: {group: %q, resource: %s, namespace: $ns, name: "*"}, %s}]`, group, resource, fields))
}

func serverSide(groupResource, options string) string {
	return configured(groupResource, "updateStrategy: {type: ServerSideApply, serverSideApply: {"+options+"}}")
}

func (s *scene) compose(work *workv1.ManifestWork, parts []string) {
	work.Spec.Workload.Manifests = nil
	for _, part := range parts {
		if patch, isPatch := strings.CutPrefix(part, workPatch); isPatch {
			Expect(json.Unmarshal(s.json(patch), work)).To(Succeed())
			continue
		}
		var manifest workv1.Manifest
		manifest.Raw = s.json(part)
		work.Spec.Workload.Manifests = append(work.Spec.Workload.Manifests, manifest)
	}
}

func (s *scene) submit(name string, parts ...string) *workv1.ManifestWork {
	GinkgoHelper()
	work := &workv1.ManifestWork{ObjectMeta: metav1.ObjectMeta{Namespace: s.ns, Name: s.ns + "-" + name}}
	s.compose(work, parts)
	Expect(s.hub.Client.Create(s.ctx, work)).To(Succeed())
	return work
}

// revise replaces the work's spec and labels.
func (s *scene) revise(work *workv1.ManifestWork, parts ...string) {
	GinkgoHelper()
	next := &workv1.ManifestWork{ObjectMeta: metav1.ObjectMeta{Labels: map[string]string{"revised": "yes"}}}
	s.compose(next, parts)
	patch := must.Get(json.Marshal([]map[string]any{
		{"op": "add", "path": "/spec", "value": next.Spec}, {"op": "add", "path": "/metadata/labels", "value": next.Labels},
	}))
	Expect(s.hub.Client.Patch(s.ctx, work.DeepCopy(), client.RawPatch(types.JSONPatchType, patch))).To(Succeed())
}

// amend applies one of the patches above, and leaves the rest of the work.
func (s *scene) amend(work *workv1.ManifestWork, part string) {
	GinkgoHelper()
	patch := client.RawPatch(types.MergePatchType, s.json(strings.TrimPrefix(part, workPatch)))
	Expect(s.hub.Client.Patch(s.ctx, work.DeepCopy(), patch)).To(Succeed())
}

func (s *scene) withdraw(work *workv1.ManifestWork) {
	GinkgoHelper()
	Expect(s.hub.Client.Delete(s.ctx, work.DeepCopy())).To(Succeed())
}

// remove deletes a work and waits until the agent has let it go.
func (s *scene) remove(work *workv1.ManifestWork) {
	GinkgoHelper()
	s.withdraw(work)
	Eventually(s.latest).WithArguments(work).Should(BeNil())
}

// vanish makes works disappear without the agent seeing them deleted, as when the hub loses its data.
func (s *scene) vanish(works ...*workv1.ManifestWork) {
	GinkgoHelper()
	s.stop()
	for _, work := range works {
		s.amend(work, "{metadata: {finalizers: null}}")
		s.withdraw(work)
	}
	s.start()
}

func (s *scene) latest(work *workv1.ManifestWork) *workv1.ManifestWork {
	latest := &workv1.ManifestWork{}
	err := s.hub.Client.Get(s.ctx, client.ObjectKeyFromObject(work), latest)
	if apierrors.IsNotFound(err) {
		return nil
	}
	return must.Get(latest, err)
}

func show(condition *metav1.Condition) string {
	if condition == nil {
		return ""
	}
	return fmt.Sprintf("%s %s: %s", condition.Status, condition.Reason, condition.Message)
}

// condition returns "status reason: message" for the work's present generation, or "".
func (s *scene) condition(work *workv1.ManifestWork, kind string) func() string {
	return func() string {
		latest := s.latest(work)
		if found := meta.FindStatusCondition(latest.Status.Conditions, kind); found != nil && found.ObservedGeneration == latest.Generation {
			return show(found)
		}
		return ""
	}
}

// entry returns the status of the manifest with that name.
func (s *scene) entry(work *workv1.ManifestWork, name string) workv1.ManifestCondition {
	manifests := s.latest(work).Status.ResourceStatus.Manifests
	if i := slices.IndexFunc(manifests, func(m workv1.ManifestCondition) bool { return m.ResourceMeta.Name == name }); i >= 0 {
		return manifests[i]
	}
	return workv1.ManifestCondition{}
}

func (s *scene) manifestCondition(work *workv1.ManifestWork, name, kind string) func() string {
	return func() string { return show(meta.FindStatusCondition(s.entry(work, name).Conditions, kind)) }
}

func (s *scene) feedback(work *workv1.ManifestWork, name string) func() string {
	return func() string { return string(must.Get(json.Marshal(s.entry(work, name).StatusFeedbacks))) }
}

// reports waits for a condition that starts with the first text and contains the others.
func (s *scene) reports(work *workv1.ManifestWork, kind, start string, parts ...string) {
	GinkgoHelper()
	matchers := []OmegaMatcher{HavePrefix(start)}
	for _, part := range parts {
		matchers = append(matchers, ContainSubstring(s.expand(part)))
	}
	Eventually(s.condition(work, kind)).Should(And(matchers...), func() string { return fmt.Sprintf("%s; all: %+v", kind, s.latest(work).Status.Conditions) })
}

func (s *scene) succeeds(work *workv1.ManifestWork) {
	GinkgoHelper()
	s.reports(work, "Progressing", "False Completed")
}

// installed submits a work and waits until its objects are written. A claim is never healthy here.
func (s *scene) installed(name string, parts ...string) *workv1.ManifestWork {
	GinkgoHelper()
	work := s.submit(name, parts...)
	s.reports(work, "Applied", "True")
	return work
}

// applied submits a work and waits until it is healthy.
func (s *scene) applied(name string, parts ...string) *workv1.ManifestWork {
	GinkgoHelper()
	work := s.submit(name, parts...)
	s.succeeds(work)
	return work
}
