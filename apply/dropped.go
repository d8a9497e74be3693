package apply

import (
	"context"
	"fmt"
	"strings"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	workv1 "open-cluster-management.io/api/work/v1"

	"github.com/bespoke-agent/bespoke/apply/fields"
	"github.com/bespoke-agent/bespoke/health"
	"github.com/bespoke-agent/bespoke/internal/inventory"
	"github.com/bespoke-agent/bespoke/internal/manifest"
	"github.com/bespoke-agent/bespoke/internal/requeue"
	"github.com/bespoke-agent/bespoke/internal/spoke"
)

const (
	// An API server takes a moment to act on a changed CRD, so it is asked this often, at growing intervals.
	schemaChecks = 5
	// upgradeCheck is how often it is asked after that: nothing tells the agent that the cluster was upgraded.
	upgradeCheck = 10 * time.Minute
)

// fieldCheck finds the stated fields that the server drops because it doesn't know them. It asks the server
// only about an object that lacks a stated field, since admission and ignoreFields are other causes of that.
type fieldCheck struct{ *pass }

// droppedFields is what the server last said about a manifest that the live object falls short of.
type droppedFields struct {
	// checked is the ObjectState's, which the answers are about.
	checked string
	paths   []string
	err     error
	requeue.Backoff
}

// check returns errStale if the object is worth writing again. Wrote says that it has just been written.
func (c fieldCheck) check(ctx context.Context, t *target, wrote bool) error {
	m := t.memory
	if t.Live == nil || t.Outcome != health.Applied || m.complete == t.rendered.Digest {
		return nil
	}
	want, err := statedContent(t)
	if err != nil {
		return err
	}
	missing := fields.Missing(want, t.Live)
	if missing == "" {
		m.complete, m.dropped = t.rendered.Digest, nil
		c.record(t, "", false)
		return nil
	}

	content, last := inventory.Fingerprint(c.work.UID, t.rendered.Digest), c.pending.State(t.Key)
	checked := content + inventory.Fingerprint(c.work.UID, c.schemaOf(ctx, t))
	if last.Checked == checked && !last.Unknown && m.dropped == nil {
		return nil
	}
	wasUnknown := last.Unknown && strings.HasPrefix(last.Checked, content)
	if m.dropped == nil || !strings.HasPrefix(m.dropped.checked, content) {
		m.dropped = &droppedFields{}
	}
	d, now := m.dropped, c.Clock.Now()
	if d.checked != checked {
		d.checked, d.Backoff = checked, requeue.Backoff{}
	}
	if now.Before(d.Due) {
		return nil
	}
	before := d.paths
	paths, err := c.Spoke.UnknownFields(ctx, t.ref, want, t.Live)
	d.err = err
	d.Fail(retryPolicy(), now)
	if err != nil {
		return nil //nolint:nilerr // report has the work say so
	}
	if len(paths) == 0 && wasUnknown && t.options.Strategy == workv1.UpdateStrategyTypeCreateOnly {
		paths = []string{missing[1:]} // it arrives only with a new object
	}
	d.paths = paths
	builtIn := fields.BuiltIn(t.Key.Group)
	settled := builtIn || c.dryRun() || d.Failures >= schemaChecks
	if settled {
		d.Due = now.Add(upgradeCheck)
	}
	switch {
	case len(paths) == 0:
		m.dropped = nil
		c.record(t, checked, false)
	case settled || wasUnknown:
		c.record(t, checked, true)
	default:
		// The answer isn't final, so an agent that restarts must ask again.
		c.record(t, "", false)
	}

	// The server may have learnt a field since the last write, even if that was a moment ago.
	learnt := len(paths) == 0 && (!wrote || !builtIn) || len(paths) < len(before)
	if len(paths) == 0 && wrote && builtIn && t.options.Strategy == workv1.UpdateStrategyTypeUpdate {
		c.event(t.Live, corev1.EventTypeWarning, "FieldRemoved", "Work %s states %s, but admission or a disabled feature gate removed it", c.work.Name, pathFilterOf(t).stated(missing))
	}
	if !learnt || c.pending.State(t.Key).Accepted == "" {
		return nil
	}
	m.checked = ""
	c.pending.Update(t.Key, func(state *inventory.ObjectState) { state.Accepted = "" })
	return errStale
}

func (c fieldCheck) record(t *target, checked string, unknown bool) {
	if state := c.pending.State(t.Key); state.Checked != checked || state.Unknown != unknown {
		c.pending.Update(t.Key, func(state *inventory.ObjectState) { state.Checked, state.Unknown = checked, unknown })
	}
}

// report keeps a work whose fields were dropped, or may have been, from success.
func (c fieldCheck) report(t *target) {
	d := t.memory.dropped
	if d == nil || t.Outcome != health.Applied {
		return
	}
	c.Requeue.Within(max(d.Due.Sub(c.Clock.Now()), shortestBackoff))
	paths := pathFilterOf(t).all(d.paths)
	detail := "the server doesn't know " + abridge(paths) + "; its CRD may just have changed"
	switch {
	case len(d.paths) > 0 && c.pending.State(t.Key).Unknown:
		t.Dropped = paths
		return
	case d.err != nil:
		detail = "it lacks a stated field, and the server can't be asked why: " + explain(t, d.err)
	}
	c.assess(t.Key, health.Assessment{State: health.Progressing, Message: t.Key.String() + ": " + detail})
}

// statedContent returns what a manifest asks to have stored.
func statedContent(t *target) (*unstructured.Unstructured, error) {
	want, err := desired(t, additions{})
	if err != nil {
		return nil, err
	}
	delete(want.Object, "status")
	unstructured.RemoveNestedField(want.Object, "metadata", "ownerReferences")
	unstructured.RemoveNestedField(want.Object, "metadata", "finalizers")
	return withoutRemovals(want), nil
}

// schemaOf returns a text that changes with the CRD of a custom resource, and has the work woken when it does.
func (p *pass) schemaOf(ctx context.Context, t *target) string {
	if fields.BuiltIn(t.rendered.Kind.Group) {
		return ""
	}
	crd := spoke.Ref{Key: t.Key.CRD(), Version: "v1"}
	if schema, known := p.schemas[crd.Key]; known {
		return schema
	}
	p.also = append(p.also, crd)
	if p.schemas == nil {
		p.schemas = map[manifest.Key]string{}
	}
	p.schemas[crd.Key] = ""
	// An aggregated API has no CRD. It is like a built-in kind, and so is one whose CRD can't be read.
	if live, _ := p.Spoke.Get(ctx, crd); live != nil {
		p.schemas[crd.Key] = fmt.Sprint(live.GetUID(), live.GetGeneration())
	}
	return p.schemas[crd.Key]
}
