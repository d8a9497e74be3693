package rollback

import (
	"slices"
	"time"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/bespoke-agent/bespoke/internal/manifest"
)

// Run is a Job or an upgrade hook that has completed, and may have migrated data.
type Run struct {
	// ID is the same for as long as it is the same run.
	ID   string
	Name string
}

// History is what must be known of a work's runs to tell whether going back is safe. It is stored.
type History struct {
	// Settled are the runs that had completed when the work was last healthy, on the revision SettledBy.
	Settled   []string
	SettledBy string
	// Migration names a run that has completed since, under whichever revision.
	Migration string
}

// IsUpgrade reports whether a hook that runs at the event may change data of an installed work.
func IsUpgrade(event manifest.Event) bool {
	return slices.Contains([]manifest.Event{manifest.PreUpgrade, manifest.PostUpgrade, manifest.PreSync, manifest.Sync, manifest.PostSync}, event)
}

// After returns the history after a pass over a revision that has started.
func (h History) After(revision string, completed []Run, healthy bool) History {
	if !healthy {
		i := slices.IndexFunc(completed, func(run Run) bool { return !slices.Contains(h.Settled, run.ID) })
		if i >= 0 && h.Migration == "" {
			h.Migration = completed[i].Name
		}
		return h
	}
	var settled []string
	for _, run := range completed {
		settled = append(settled, run.ID)
	}
	slices.Sort(settled)
	// A work that never had a run costs no write.
	if len(settled) == 0 && h.SettledBy == "" && h.Migration == "" {
		return History{}
	}
	return History{Settled: settled, SettledBy: revision}
}

// Allows reports whether the data is known to be as the given healthy revision left it. The store may have missed a later one.
func (h History) Allows(healthyRevision string) bool {
	return h.Migration == "" && (h.SettledBy == "" || h.SettledBy == healthyRevision)
}

// startGrace is how long a new Job has to get its first status.
const startGrace = 5 * time.Second

// MayBeMigrating reports whether an unfinished Job has a pod that runs or, unless the Job is stuck, one that is about to.
func MayBeMigrating(job *unstructured.Unstructured, stuck bool, now time.Time) bool {
	ready, _, _ := unstructured.NestedInt64(job.Object, "status", "ready")
	_, started, _ := unstructured.NestedString(job.Object, "status", "startTime")
	suspended, _, _ := unstructured.NestedBool(job.Object, "spec", "suspend")
	starting := now.Sub(job.GetCreationTimestamp().Time).Abs() < startGrace
	return ready > 0 || !stuck && !suspended && (started || starting)
}
