package plugin

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"

	workv1 "open-cluster-management.io/api/work/v1"

	"github.com/bespoke-agent/bespoke/api/v1alpha1"
	"github.com/bespoke-agent/bespoke/internal/manifest"
	"github.com/bespoke-agent/bespoke/internal/plugin/preview"
	"github.com/bespoke-agent/bespoke/internal/plugin/source"
	"github.com/bespoke-agent/bespoke/internal/render"
	"github.com/bespoke-agent/bespoke/internal/render/document"
)

// newTrial reads the CRDs of --crd. Their files may have other objects too, as an operator's release does.
func (o *packOptions) newTrial() (preview.Trial, error) {
	trial := preview.Trial{Renderer: &o.renderer, Kinds: &preview.Kinds{}}
	if o.skipRender {
		trial.Renderer = &preview.Renderer{}
	}
	if o.validates {
		trial.Validator = o.validator
	}
	for _, path := range o.crds {
		documents, err := source.Read(path, o.stdin)
		if err != nil {
			return trial, err
		}
		documents = slices.DeleteFunc(documents, func(d source.Document) bool { return d.Kind.Kind != "CustomResourceDefinition" })
		if len(documents) == 0 {
			return trial, fmt.Errorf("--crd: %s has no CustomResourceDefinition", path)
		}
		for _, d := range documents {
			if scope := document.Text(d.Fields, "spec", "scope"); scope != "Namespaced" && scope != "Cluster" {
				return trial, d.Errorf("spec.scope must be Namespaced or Cluster, not %q", scope)
			}
			trial.Kinds.Define(d.Fields)
			trial.CRDs = append(trial.CRDs, d.Fields)
		}
	}
	return trial, nil
}

// examine checks the work, and adds the Namespace of --create-namespace unless the manifests or the chart have it.
func (o *packOptions) examine(ctx context.Context, p *packing, trial preview.Trial) (preview.Findings, error) {
	if err := o.tryOut(ctx, p, trial); err != nil {
		return preview.Findings{}, err
	}
	found := trial.Run(ctx, o.trialWork(p))
	if name := *o.flags.Namespace; o.extras.createNamespace && !slices.Contains(found.Keys, manifest.Key{Resource: "namespaces", Name: name}) {
		p.manifests = slices.Insert(p.manifests, 0, keptNamespace(name))
		found = trial.Run(ctx, o.trialWork(p))
	}
	o.printNotes(found.Notes...)
	o.printErrors(found.Violations.Messages()...)
	if len(found.Violations) > 0 {
		return found, exitError(1)
	}
	return found, context.Cause(ctx)
}

func (o *packOptions) trialWork(p *packing) *workv1.ManifestWork {
	work := &workv1.ManifestWork{}
	work.Name, work.Labels, work.Spec.Workload.Manifests = p.name, maps.Clone(o.work.labels), p.all()
	// A set that the work requires may be on the hub.
	delete(work.Labels, v1alpha1.RequiresKey)
	return work
}

// tryOut renders the work once, for no cluster and so without its rules.
func (o *packOptions) tryOut(ctx context.Context, p *packing, trial preview.Trial) error {
	_, err := trial.Renderer.Render(ctx, &render.Input{Work: o.trialWork(p), Kinds: trial.Kinds, Skip: func(render.RuleID) bool { return true }})
	_, bySource := errors.AsType[*render.SourceError](err)
	unknown, isUnknown := errors.AsType[*preview.UnknownError](err)
	switch {
	case !bySource:
		return err
	case o.skipRender:
		return nil
	case isUnknown:
		return unknown.Err
	case slices.ContainsFunc(p.manifests, givesHelmValues):
		o.printNotes("without the helmValues of its rules, the chart fails; try the work with `kubectl bespoke render`: " + err.Error())
		return nil
	}
	return fmt.Errorf("%w (if only a cluster can render it, add --skip-render)", err)
}

func givesHelmValues(manifest workv1.Manifest) bool {
	fields, _ := document.DecodeObject(manifest.Raw) // it was encoded here
	return isOwnKind(fields) && slices.ContainsFunc(document.Objects(fields, "spec", "overrides"), func(rule document.Fields) bool { return rule["helmValues"] != nil })
}
