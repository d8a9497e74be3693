package hub

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	workv1 "open-cluster-management.io/api/work/v1"

	"github.com/bespoke-agent/bespoke/api/v1alpha1"
	"github.com/bespoke-agent/bespoke/internal/hub/rollout"
	"github.com/bespoke-agent/bespoke/internal/kube"
)

// resolveDoubts reads the works whose copies can't be relied on. A write that timed out may have landed,
// and a plan that doesn't know would give its slot away.
func (p *pass) resolveDoubts(ctx context.Context) error {
	err := each(p.memory.doubts.UnsortedList(), func(name types.NamespacedName) error {
		_, err := p.works.refresh(ctx, name)
		return err
	})
	if err == nil {
		clear(p.memory.doubts)
	}
	return err
}

// start gives a cluster the revision. What the server refuses is no error: the next plan reports it, and
// goes on with the other clusters.
func (p *pass) start(ctx context.Context, c *rollout.Cluster) error {
	name := types.NamespacedName{Namespace: c.Name, Name: rollout.WorkName(p.set.Namespace, p.set.Name)}
	var written *rollout.Work
	var err error
	if c.Work == nil {
		written, err = p.create(ctx, name, c.Placement)
	} else {
		name = nameOf(c.Work)
		written, err = p.update(ctx, c.Work, c.Placement)
	}
	switch why := refusal(err); {
	case why != "":
		p.memory.refuse(c.Name, rollout.Refusal{Message: why})
	case err != nil:
		p.memory.doubt(name)
		return err
	case ownerOf(written) != p.set.owner() || !p.set.Current(written, c.Placement):
		p.memory.refuse(c.Name, rollout.Refusal{Altered: true, Message: "the hub's admission alters the labels or annotations of work " + name.Name})
	default:
		p.memory.accept(c.Name)
		p.log.V(1).Info("Work written", "set", nameOf(p.set).String(), "revision", p.set.Revision, "work", name.String())
	}
	return nil
}

// refusal says why the server certainly didn't store a work, or returns "".
func refusal(err error) string {
	status, answered := errors.AsType[*apierrors.StatusError](err)
	switch {
	case !answered:
		return ""
	case kube.Gone(err) && status.ErrStatus.Details != nil && status.ErrStatus.Details.Kind == "namespaces":
		return "its namespace doesn't exist on the hub"
	case apierrors.IsAlreadyExists(err):
		return status.Error() + ", and lacks this set's label"
	case apierrors.IsForbidden(err), apierrors.IsInvalid(err), apierrors.IsBadRequest(err), apierrors.IsRequestEntityTooLargeError(err):
		return status.Error()
	}
	return ""
}

func (p *pass) create(ctx context.Context, name types.NamespacedName, placement string) (*rollout.Work, error) {
	labels, annotations := p.set.Metadata(nil, placement, time.Now())
	created, err := p.works.create(ctx, name, struct {
		metav1.TypeMeta `json:",inline"`
		Metadata        metav1.ObjectMeta `json:"metadata"`
		Spec            json.RawMessage   `json:"spec"`
	}{
		metav1.TypeMeta{APIVersion: workv1.GroupVersion.String(), Kind: "ManifestWork"},
		metav1.ObjectMeta{Namespace: name.Namespace, Name: name.Name, Labels: labels, Annotations: annotations},
		p.set.template,
	})
	if !apierrors.IsAlreadyExists(err) {
		return created, err
	}
	if existing, unread := p.works.refresh(ctx, name); unread != nil || existing == nil || ownerOf(existing) == p.set.owner() {
		return nil, errStale
	}
	return nil, err
}

// update writes the template and the labels together, always as a new generation: conditions name the
// generation that they are about, and nothing else ties a verdict to labels. Where the spec would stay the
// same, a write of its own first makes it differ.
func (p *pass) update(ctx context.Context, w *rollout.Work, placement string) (_ *rollout.Work, err error) {
	// Only the reply tells that the server's defaults made the old spec of the new one. That takes a second try.
	for range 2 {
		if p.set.KeepsGeneration(w) {
			if w, err = p.works.patch(ctx, w, []change{put("/spec/manifestConfigs", p.withInertConfig(w))}); err != nil {
				return nil, err
			}
		}
		labels, annotations := p.set.Metadata(w, placement, time.Now())
		before := w.Generation
		w, err = p.works.patch(ctx, w, []change{put("/spec", p.set.template), put("/metadata/labels", labels), put("/metadata/annotations", annotations)})
		if err != nil || w.Generation > before {
			break
		}
	}
	return w, err
}

// withInertConfig returns the template's manifestConfigs, and one more that matches no object.
func (p *pass) withInertConfig(w *rollout.Work) []workv1.ManifestConfigOption {
	return append(slices.Clone(p.set.Spec.ManifestWorkTemplate.ManifestConfigs), workv1.ManifestConfigOption{
		ResourceIdentifier: workv1.ResourceIdentifier{Group: v1alpha1.GroupName, Resource: "generations", Name: fmt.Sprint(w.Generation)},
	})
}

func (p *pass) record(ctx context.Context, record rollout.Record) error {
	err := p.works.annotate(ctx, record.Work, rollout.StampAnnotation, record.Stamp.String())
	if err != nil {
		p.memory.doubt(nameOf(record.Work))
	}
	return err
}

func (p *pass) recordDeparture(ctx context.Context, departure rollout.Annotation) error {
	name := nameOf(departure.Work)
	if err := p.works.annotate(ctx, departure.Work, rollout.DepartureAnnotation, departure.Value); err != nil {
		p.memory.doubt(name)
		return err
	}
	p.log.Info("Cluster has left; its work stays for now", "set", nameOf(p.set).String(), "work", name.String(), "departure", departure.Value)
	return nil
}

func (p *pass) clearDeparture(ctx context.Context, w *rollout.Work) error {
	if err := p.works.removeAnnotation(ctx, w, rollout.DepartureAnnotation); err != nil {
		p.memory.doubt(nameOf(w))
		return err
	}
	p.log.Info("Cluster has returned", "set", nameOf(p.set).String(), "work", nameOf(w).String())
	return nil
}

func (p *pass) remove(ctx context.Context, w *rollout.Work) (err error) {
	name := nameOf(w)
	if option := p.set.Sparing(w); option != nil {
		w, err = p.works.patch(ctx, w, []change{put("/spec/deleteOption", option)})
	}
	if err == nil {
		err = p.works.delete(ctx, w)
	}
	if err != nil {
		p.memory.doubt(name)
		return err
	}
	p.log.Info("Work deleted", "set", nameOf(p.set).String(), "work", name.String())
	return nil
}
