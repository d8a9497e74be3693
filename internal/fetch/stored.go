package fetch

import (
	workv1 "open-cluster-management.io/api/work/v1"

	"github.com/bespoke-agent/bespoke/internal/bundle"
	"github.com/bespoke-agent/bespoke/internal/inventory/revisions"
	"github.com/bespoke-agent/bespoke/internal/manifest"
)

// Stored returns expansions as the store of revisions has them.
func Stored(expansions []*bundle.Expansion) (stored []revisions.Expansion) {
	for _, e := range expansions {
		one := revisions.Expansion{Key: e.Key, Digest: e.Digest, Revision: e.Revision, Regenerated: e.Regenerated, Gzip: e.Gzip, LookedUp: e.LookedUp}
		for _, marks := range e.Marks {
			one.Marks = append(one.Marks, revisions.Marks(marks))
		}
		stored = append(stored, one)
	}
	return stored
}

// expansionIn returns nil if the revision has none under the key, or was rendered with rights that the work may lack.
func expansionIn(revision *revisions.Revision, work *workv1.ManifestWork, key string) *bundle.Expansion {
	if revision == nil || work.Spec.Executor != nil && manifest.ExecutorOf(work) != manifest.ExecutorOf(revision.Work) {
		return nil
	}
	for _, e := range revision.Expansions {
		if e.Key != key {
			continue
		}
		expansion := &bundle.Expansion{Key: e.Key, Digest: e.Digest, Revision: e.Revision, Regenerated: e.Regenerated, Gzip: e.Gzip, LookedUp: e.LookedUp}
		for _, marks := range e.Marks {
			expansion.Marks = append(expansion.Marks, bundle.Marks(marks))
		}
		return expansion
	}
	return nil
}
