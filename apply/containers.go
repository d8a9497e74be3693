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
	// maxRecordedOrphans bounds the record.
	maxRecordedOrphans = 64
	containerPoll      = time.Second
)

// recordOrphan remembers an orphaned object with the work's Namespace or CRD that contains it.
func (r *releaser) recordOrphan(orphan manifest.Key) {
	for _, container := range orphan.Containers() {
		if _, listed := r.pending.Items[container]; !listed {
			continue
		}
		if state := r.pending.State(container); state.MoreOrphans || slices.Contains(state.Orphans, orphan) {
			continue
		}
		recorded := 0
		for _, state := range r.pending.Record.Objects {
			recorded += len(state.Orphans)
		}
		r.pending.Update(container, func(state *inventory.ObjectState) {
			state.MoreOrphans = recorded >= maxRecordedOrphans
			if !state.MoreOrphans {
				state.Orphans = append(slices.Clone(state.Orphans), orphan)
			}
		})
	}
}

// neededInside names something in a Namespace or CRD that a work lists or has orphaned, or returns "".
func (r *releaser) neededInside(ctx context.Context, container manifest.Key) (string, error) {
	if inside, work, found := r.Claims.ClaimInside(container, r.pending.Saved.Spec.ManifestWorkName); found {
		return fmt.Sprintf("%s, which work %s claims", inside, work), nil
	}
	for _, t := range r.targets {
		mayExist := t.Live != nil || t.ReadErr != nil && !errors.Is(t.ReadErr, spoke.ErrNotServed)
		if container.Contains(t.Key) && mayExist {
			return fmt.Sprintf("%s, which this work lists", t.Key), nil
		}
	}
	// The ledger has neither another agent's claims, nor a deleted work's orphans, nor what a work has dropped.
	kept := r.listedByOthers(container, func(appliedWork *inventory.AppliedWork, state inventory.ObjectState) bool {
		return !r.Inventory.Ours(appliedWork) || state.Orphan || state.Dropped != 0 && appliedWork.DeletionTimestamp == nil
	})
	if kept != "" {
		return kept + " keeps", nil
	}
	state := r.pending.State(container)
	if state.MoreOrphans {
		return "objects that this work orphaned", nil
	}
	for _, orphan := range state.Orphans {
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
	pending := r.listedByOthers(container, func(_ *inventory.AppliedWork, state inventory.ObjectState) bool { return state.Standing != "" })
	if pending == "" {
		return ""
	}
	return pending + " is releasing"
}

// listedByOthers returns "OBJECT, which work NAME" for the first chosen object in a container that another
// work's inventory lists. The choice is always the same, so that a status which names it doesn't flap.
func (r *releaser) listedByOthers(container manifest.Key, chosen func(*inventory.AppliedWork, inventory.ObjectState) bool) (first string) {
	for appliedWork, inside := range r.Inventory.Inside(container) {
		work := appliedWork.Spec.ManifestWorkName
		if !r.isOthers(appliedWork) || !chosen(appliedWork, appliedWork.Record.State(inside)) || r.Claims.Denied(work, inside) {
			continue
		}
		if found := fmt.Sprintf("%s, which work %s", inside, work); first == "" || found < first {
			first = found
		}
	}
	return first
}

// isOthers is false for the AppliedManifestWorks of the releasing work, and for this agent's that have been replaced.
func (r *releaser) isOthers(appliedWork *inventory.AppliedWork) bool {
	sameWorkOrReplaced := appliedWork.Spec.ManifestWorkName == r.pending.Saved.Spec.ManifestWorkName || r.Inventory.Superseded(appliedWork)
	return appliedWork.UID != r.pending.Saved.UID && (!r.Inventory.Ours(appliedWork) || !sameWorkOrReplaced)
}

func (r *releaser) exists(ctx context.Context, key manifest.Key) (bool, error) {
	version, known := r.Kinds.Version(key)
	if !known {
		var err error
		version, err = r.Kinds.ServedVersion(ctx, key)
		if err != nil || version == "" {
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

// announced reports whether the last pass gave the same message about the object.
func (p *pass) announced(key manifest.Key, message string) bool {
	p.mu.Lock()
	defer p.mu.Unlock()
	last := p.memories[p.work.Name][key]
	p.unrendered[key] = &memory{notice: message}
	return last != nil && last.notice == message
}
