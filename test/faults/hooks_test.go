package faults_test

import (
	"encoding/json"
	"fmt"
	"slices"
	"strconv"
	"strings"
	"sync"

	. "github.com/onsi/gomega"
	appsv1 "k8s.io/api/apps/v1"
	batchv1 "k8s.io/api/batch/v1"
	corev1 "k8s.io/api/core/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/bespoke-agent/bespoke/internal/inventory"
	"github.com/bespoke-agent/bespoke/test/must"
)

// hooked is the namespace of the works with hooks.
const hooked = "hooked"

// part is an object of such a work.
type part string

// An installation runs setup, and an upgrade migrate. Then come database, settings and notify.
const (
	setup    part = "setup"
	migrate  part = "migrate"
	database part = "database"
	settings part = "settings"
	notify   part = "notify"
)

// step is a part of one revision of one work. Setup is the same in every revision, and counts as part of the first.
type step struct {
	work     string
	revision int64
	part     part
}

func (s step) String() string {
	return fmt.Sprintf("%s of %s, revision %d", s.part, s.work, s.revision)
}

// hooks revises a work with hooks and waves. No set changes its objects, so its generations are its revisions.
type hooks struct {
	*series
	witness  *witness
	revision int64

	mu sync.Mutex
	// done has the hooks that have succeeded, and the ordinary objects that have been healthy.
	written, done map[step]bool
	// ended has those that were done before their deletion began. The agent may or may not see a later success.
	ended map[step]bool
	// installed has the works that have written an ordinary object.
	installed map[string]bool
	// reported is each work's last revision that the hub was told is a success.
	reported map[string]int64
	runs     map[part]int
	// writes has each work's last writes, which explain a violation.
	writes map[string][]string
}

func newHooks(w *world, witness *witness, history *history) *hooks {
	h := &hooks{
		series: newSeries(w, hooked), witness: witness,
		written: map[step]bool{}, done: map[step]bool{}, ended: map[step]bool{}, installed: map[string]bool{}, reported: map[string]int64{}, runs: map[part]int{},
		writes: map[string][]string{},
	}
	history.follow(h.see)
	h.send()
	return h
}

func (h *hooks) send() {
	h.revision++
	object := func(apiVersion, kind string, p part, annotations, body string) string {
		revision := h.revision
		if p == setup {
			revision = 1
		}
		return fmt.Sprintf(`{apiVersion: %s, kind: %s, metadata: {name: %[3]s-%[4]s, namespace: %[5]s,
  labels: {work: %[3]s, part: %[4]s, revision: "%[6]d"}, annotations: {%[7]s}}, %[8]s}`, apiVersion, kind, h.name(), p, hooked, revision, annotations, body)
	}
	const pod = "spec: {restartPolicy: Never, containers: [{name: run, image: run}]}"
	manifests := []string{
		object("batch/v1", "Job", setup, "helm.sh/hook: pre-install", "spec: {template: {"+pod+"}}"),
		object("batch/v1", "Job", migrate, "helm.sh/hook: pre-upgrade", "spec: {template: {"+pod+"}}"),
		object("apps/v1", "Deployment", database, "bespoke.dev/wave: '-1'", fmt.Sprintf(`spec: {revisionHistoryLimit: 0, selector: {matchLabels: {app: %s}},
  template: {metadata: {labels: {app: %[1]s}}, spec: {containers: [{name: db, image: "db:%d"}]}}}`, h.name(), h.revision)),
		object("v1", "ConfigMap", settings, "", "data: {}"),
		// A revision that supersedes an installation runs the post-install hooks in place of the post-upgrade ones.
		object("v1", "Pod", notify, "helm.sh/hook: 'post-install,post-upgrade', helm.sh/hook-delete-policy: 'before-hook-creation,hook-succeeded'", pod),
	}
	h.put(fmt.Sprintf("{apiVersion: work.open-cluster-management.io/v1, kind: ManifestWork, metadata: {name: %s, namespace: %s}, spec: {workload: {manifests: [%s]}}}",
		h.name(), cluster, strings.Join(manifests, ", ")))
}

func (h *hooks) next() {
	if h.random.IntN(6) == 0 {
		h.retire()
		h.revision = 0
	}
	h.send()
}

func (h *hooks) see(w write) {
	h.mu.Lock()
	defer h.mu.Unlock()
	if work := w.work(hooked); work != nil && succeeded(work) {
		h.reported[work.Name] = work.Generation
		// The last hook's start was checked against the steps before it.
		if last := (step{work.Name, work.Generation, notify}); !h.done[last] {
			h.note(last, "had not succeeded when success was reported")
		}
	}
	if applied := w.appliedWork(hooked); applied != nil {
		var record struct{ Order json.RawMessage }
		Expect(json.Unmarshal([]byte(applied.Annotations[inventory.RecordKey]), &record)).To(Succeed())
		h.log(applied.Spec.ManifestWorkName, "recorded "+string(record.Order))
	}
	// The pods of the Jobs and the Deployment are no parts.
	if object := w.object(hooked, "jobs", "pods", "deployments", "configmaps"); object != nil && object.GetLabels()["part"] != "" {
		h.seePart(w, object)
	}
}

func (h *hooks) seePart(w write, object client.Object) {
	labels := object.GetLabels()
	s := step{labels["work"], must.Get(strconv.ParseInt(labels["revision"], 10, 64)), part(labels["part"])}
	isHook := s.part != database && s.part != settings
	h.log(s.work, fmt.Sprintf("%s: created %t, done %t, terminating %t, deleted %t", s, w.created, isDone(object), object.GetDeletionTimestamp() != nil, w.deleted))
	if w.deleted {
		if !isHook && !h.isReleased(s.work) {
			h.note(s, "was deleted while claimed")
		}
		return
	}
	if isHook && w.created {
		h.runs[s.part]++
		switch {
		// A new revision replaces an install hook that is still running.
		case s.part == setup && h.ended[s]:
			h.note(s, "ran again after it had succeeded")
		case s.part != setup && h.written[s]:
			h.note(s, "ran twice")
		}
	}
	if !h.written[s] && !h.isDue(s) {
		h.note(s, "was written before the step ahead of it was done")
	}
	h.written[s] = true
	h.done[s] = h.done[s] || isDone(object)
	h.ended[s] = h.ended[s] || isDone(object) && object.GetDeletionTimestamp() == nil
	h.installed[s.work] = h.installed[s.work] || !isHook
}

func (h *hooks) log(work, line string) {
	const kept = 60
	lines := slices.Compact(append(h.writes[work], line))
	h.writes[work] = lines[max(0, len(lines)-kept):]
}

func (h *hooks) note(s step, violation string) {
	h.witness.note("%s %s, after:\n%s\n", s, violation, strings.Join(h.writes[s.work], "\n"))
}

// isDue reports whether the step ahead of this one is done.
func (h *hooks) isDue(s step) bool {
	after := func(p part) bool { return h.done[step{s.work, s.revision, p}] }
	isSetUp := h.done[step{s.work, 1, setup}]
	switch s.part {
	case migrate:
		return isSetUp && s.revision > 1
	case database:
		return after(migrate) || isSetUp && !h.installed[s.work]
	case settings:
		return after(database)
	case notify:
		return after(settings)
	default:
		return true
	}
}

func isDone(object client.Object) bool {
	switch o := object.(type) {
	case *batchv1.Job:
		return o.Status.CompletionTime != nil
	case *corev1.Pod:
		return o.Status.Phase == corev1.PodSucceeded
	case *appsv1.Deployment:
		return o.Status.ObservedGeneration == o.Generation && o.Status.UpdatedReplicas == 1 && o.Status.AvailableReplicas > 0
	}
	return true
}

// expectSettled checks that the latest revision runs, and that its success has been witnessed.
func (h *hooks) expectSettled(g Gomega) {
	g.Expect(h.expectSucceeded(g)).To(Equal(h.revision))
	for p, object := range map[part]client.Object{database: &appsv1.Deployment{}, settings: &corev1.ConfigMap{}} {
		g.Expect(h.spoke.Get(h.ctx, client.ObjectKey{Namespace: hooked, Name: h.name() + "-" + string(p)}, object)).To(Succeed())
		g.Expect(object.GetLabels()).To(HaveKeyWithValue("revision", strconv.FormatInt(h.revision, 10)))
	}
	h.mu.Lock()
	defer h.mu.Unlock()
	g.Expect(h.reported[h.name()]).To(Equal(h.revision))
}

// expectCleared checks that the hooks' objects have gone with their works.
func (h *hooks) expectCleared(g Gomega) {
	h.series.expectCleared(g)
	for _, list := range []client.ObjectList{&batchv1.JobList{}, &corev1.PodList{}, &appsv1.DeploymentList{}} {
		g.Expect(h.spoke.List(h.ctx, list, client.InNamespace(hooked))).To(Succeed())
		g.Expect(list).To(HaveField("Items", BeEmpty()))
	}
}

func (h *hooks) summary() string {
	h.mu.Lock()
	defer h.mu.Unlock()
	return fmt.Sprint(h.runs)
}
