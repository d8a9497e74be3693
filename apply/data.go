package apply

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/bespoke-agent/bespoke/apply/inventory"
	"github.com/bespoke-agent/bespoke/apply/spoke"
	"github.com/bespoke-agent/bespoke/health"
	"github.com/bespoke-agent/bespoke/manifest"
)

// orphansNoted bounds the record.
const orphansNoted = 64

// dataGrace keeps a dropped object that bears data for a while, so that another work can claim it.
func (p *pass) dataGrace(key manifest.Key) stay {
	if !key.BearsData() {
		return stay{}
	}
	now := time.Now()
	p.draft.Amend(key, func(note *inventory.Note) {
		if note.Standing = ""; note.Dropped == 0 {
			note.Dropped = now.Unix() + 1
		}
	})
	due := time.Unix(p.draft.Note(key).Dropped, 0).Add(p.DataGrace)
	if !now.Before(due) {
		return stay{}
	}
	p.Again(due.Sub(now))
	return staying(health.Healthy, "%s was dropped and is deleted at %s, unless a work claims it", key, due.UTC().Format(time.RFC3339))
}

// noteOrphan remembers an object that is left behind, with the work's Namespace or CRD that contains it.
func (p *pass) noteOrphan(orphan manifest.Key) {
	for _, container := range orphan.Containers() {
		if _, listed := p.draft.Items[container]; !listed {
			continue
		}
		if note := p.draft.Note(container); note.MoreOrphans || slices.Contains(note.Orphans, orphan) {
			continue
		}
		noted := 0
		for _, note := range p.draft.Record.Notes {
			noted += len(note.Orphans)
		}
		p.draft.Amend(container, func(note *inventory.Note) {
			if note.MoreOrphans = noted >= orphansNoted; !note.MoreOrphans {
				note.Orphans = append(slices.Clone(note.Orphans), orphan)
			}
		})
	}
}

// contents keeps a Namespace or CRD from being deleted with something inside that must stay. A work
// that lives on waits for that to change. One that is going can't wait, and leaves the container behind.
func (p *pass) contents(ctx context.Context, ref spoke.Ref, live *unstructured.Unstructured, why occasion, leaving map[manifest.Key]bool) (s stay, left bool, err error) {
	key := ref.Key
	if !key.IsNamespace() && !key.IsCRD() {
		return stay{}, false, nil
	}
	kept, err := p.keptInside(ctx, key)
	if err != nil {
		return stay{}, false, err
	}
	if kept != "" {
		message := fmt.Sprintf("%s is not deleted: it contains %s", key, kept)
		if !p.announced(key, message) {
			p.event(live, corev1.EventTypeWarning, "DeletionSkipped", "%s", message)
		}
		if why != dropped {
			return stay{}, true, nil
		}
		p.Again(p.DataGrace / 4)
		return staying(health.Healthy, "%s", message), false, nil
	}
	for inside := range p.draft.Items {
		if key.Contains(inside) && !leaving[inside] && p.byKey[inside] == nil {
			return staying(health.Healthy, "%s goes after its contents", key), false, nil
		}
	}
	return stay{}, false, nil
}

// keptInside names something in a container that must not be deleted, if there is any.
func (p *pass) keptInside(ctx context.Context, container manifest.Key) (string, error) {
	if inside, work, found := p.Claims.ClaimInside(container); found {
		return fmt.Sprintf("%s, which work %s claims", inside, work), nil
	}
	for inside, t := range p.byKey {
		if container.Contains(inside) && t.Live != nil {
			return fmt.Sprintf("%s, which this work lists", inside), nil
		}
	}
	for _, sheet := range p.Inventory.All() {
		for inside := range sheet.Items {
			if sheet.UID == p.draft.Sheet.UID || !container.Contains(inside) {
				continue
			}
			// Another agent's claims aren't in the ledger, and neither are a deleted work's orphans.
			if !p.Inventory.Ours(sheet) || sheet.Record.Notes[inventory.IDOf(inside)].Orphan {
				return fmt.Sprintf("%s, which work %s keeps", inside, sheet.Spec.ManifestWorkName), nil
			}
		}
	}
	note := p.draft.Note(container)
	if note.MoreOrphans {
		return "objects that this work orphaned", nil
	}
	for _, orphan := range note.Orphans {
		exists, err := p.exists(ctx, orphan)
		if err != nil {
			return "", err
		}
		if exists {
			return fmt.Sprintf("%s, which this work orphaned", orphan), nil
		}
	}
	return "", nil
}

func (p *pass) exists(ctx context.Context, key manifest.Key) (bool, error) {
	version, known := p.Kinds.Version(key)
	if !known {
		var err error
		if version, err = p.Kinds.ServedVersion(ctx, key); err != nil || version == "" {
			return false, err
		}
	}
	ref := spoke.Ref{Key: key, Version: version}
	p.also = append(p.also, ref)
	live, err := p.Spoke.Get(ctx, ref)
	if errors.Is(err, spoke.ErrNotServed) {
		// The next try has the version that is served now, or finds that none is.
		_, _ = p.Kinds.Load(ctx)
	}
	return live != nil, err
}

// announced reports whether the last pass gave the same message about the container.
func (p *pass) announced(key manifest.Key, message string) bool {
	if p.work.ManifestWork == nil {
		return false
	}
	p.mu.Lock()
	defer p.mu.Unlock()
	last := p.memories[p.work.Name][key]
	p.notices = append(p.notices, notice{key, message})
	return last != nil && last.notice == message
}

type notice struct {
	key     manifest.Key
	message string
}
