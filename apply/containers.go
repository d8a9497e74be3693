package apply

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/bespoke-agent/bespoke/internal/inventory"
	"github.com/bespoke-agent/bespoke/internal/manifest"
	"github.com/bespoke-agent/bespoke/internal/spoke"
)

const (
	// orphansNoted bounds the record.
	orphansNoted  = 64
	containerPoll = time.Second
)

// noteOrphan remembers an orphaned object with the work's Namespace or CRD that contains it.
func (r *releaser) noteOrphan(orphan manifest.Key) {
	for _, container := range orphan.Containers() {
		if _, listed := r.draft.Items[container]; !listed {
			continue
		}
		if note := r.draft.Note(container); note.MoreOrphans || slices.Contains(note.Orphans, orphan) {
			continue
		}
		noted := 0
		for _, note := range r.draft.Record.Notes {
			noted += len(note.Orphans)
		}
		r.draft.Amend(container, func(note *inventory.Note) {
			note.MoreOrphans = noted >= orphansNoted
			if !note.MoreOrphans {
				note.Orphans = append(slices.Clone(note.Orphans), orphan)
			}
		})
	}
}

// neededInside names something in a Namespace or CRD that a work lists or has orphaned, or returns "".
func (r *releaser) neededInside(ctx context.Context, container manifest.Key) (string, error) {
	if inside, work, found := r.Claims.ClaimInside(container, r.draft.Sheet.Spec.ManifestWorkName); found {
		return fmt.Sprintf("%s, which work %s claims", inside, work), nil
	}
	for _, t := range r.targets {
		if container.Contains(t.Key) && t.Live != nil {
			return fmt.Sprintf("%s, which this work lists", t.Key), nil
		}
	}
	// The ledger has neither another agent's claims, nor a deleted work's orphans, nor what a work has dropped.
	kept := r.listedByOthers(container, func(sheet *inventory.Sheet, note inventory.Note) bool {
		return !r.Inventory.Ours(sheet) || note.Orphan || note.Dropped != 0 && sheet.DeletionTimestamp == nil
	})
	if kept != "" {
		return kept + " keeps", nil
	}
	note := r.draft.Note(container)
	if note.MoreOrphans {
		return "objects that this work orphaned", nil
	}
	for _, orphan := range note.Orphans {
		exists, err := r.exists(ctx, orphan)
		if err != nil {
			return "", err
		}
		if exists {
			return fmt.Sprintf("%s, which this work orphaned", orphan), nil
		}
	}
	return "", nil
}

// pendingInside names something in a Namespace or CRD whose fate another work has yet to settle, or returns "".
func (r *releaser) pendingInside(container manifest.Key) string {
	pending := r.listedByOthers(container, func(_ *inventory.Sheet, note inventory.Note) bool { return note.Standing != "" })
	if pending == "" {
		return ""
	}
	return pending + " is releasing"
}

// listedByOthers returns "OBJECT, which work NAME" for the first chosen object in a container that another
// work's inventory lists. The choice is always the same, so that a status which names it doesn't flap.
func (r *releaser) listedByOthers(container manifest.Key, chosen func(*inventory.Sheet, inventory.Note) bool) (first string) {
	for _, sheet := range r.Inventory.All() {
		work := sheet.Spec.ManifestWorkName
		if sheet.UID == r.draft.Sheet.UID || r.Inventory.Ours(sheet) && (work == r.draft.Sheet.Spec.ManifestWorkName || r.Inventory.Superseded(sheet)) {
			continue
		}
		for inside := range sheet.Items {
			if !container.Contains(inside) || !chosen(sheet, sheet.Record.Notes[inventory.IDOf(inside)]) || r.Claims.Denied(work, inside) {
				continue
			}
			if found := fmt.Sprintf("%s, which work %s", inside, work); first == "" || found < first {
				first = found
			}
		}
	}
	return first
}

func (r *releaser) exists(ctx context.Context, key manifest.Key) (bool, error) {
	version, known := r.Kinds.Version(key)
	if !known {
		var err error
		if version, err = r.Kinds.ServedVersion(ctx, key); err != nil || version == "" {
			return false, err
		}
	}
	ref := spoke.Ref{Key: key, Version: version}
	r.also = append(r.also, ref)
	live, err := r.Spoke.Get(ctx, ref)
	if errors.Is(err, spoke.ErrNotServed) {
		// The next try has the version that is served now, or finds that none is.
		_, _ = r.Kinds.Load(ctx)
	}
	return live != nil, err
}

// announced reports whether the last pass gave the same message about the container.
func (r *releaser) announced(key manifest.Key, message string) bool {
	r.mu.Lock()
	defer r.mu.Unlock()
	last := r.memories[r.work.Name][key]
	r.unrendered[key] = &memory{notice: message}
	return last != nil && last.notice == message
}
