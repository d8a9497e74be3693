package rollout

import (
	"time"

	"k8s.io/apimachinery/pkg/util/sets"
)

// Incumbents ranks, for placement.Select, the clusters that are in a placement's decisions or still have one of
// its works. A cluster that has left ranks above those that were selected in its place. So when a wrong label is
// corrected, neither a taint nor numberOfClusters keeps the cluster out until it loses its work.
func Incumbents(name string, decided sets.Set[string], works []*Work, now time.Time) []sets.Set[string] {
	departed, created := sets.New[string](), map[string]time.Time{}
	var firstCreated time.Time
	firstLeft := now
	for _, w := range works {
		if w.DeletionTimestamp != nil || w.Labels[PlacementLabel] != name {
			continue
		}
		if oldest, has := created[w.Namespace]; !has || w.CreationTimestamp.Time.Before(oldest) {
			created[w.Namespace] = w.CreationTimestamp.Time
		}
		if decided.Has(w.Namespace) {
			continue
		}
		if len(departed) == 0 || w.CreationTimestamp.Time.Before(firstCreated) {
			firstCreated = w.CreationTimestamp.Time
		}
		if w.departure != nil && w.departure.Since.Before(firstLeft) {
			firstLeft = w.departure.Since
		}
		departed.Insert(w.Namespace)
	}
	if len(departed) == 0 {
		return []sets.Set[string]{decided}
	}
	// The server rounds the time of creation down to the second.
	firstLeft = firstLeft.Truncate(time.Second)
	replacements := sets.New[string]()
	for cluster := range decided {
		if at, has := created[cluster]; !has || at.After(firstCreated) && !at.Before(firstLeft) {
			replacements.Insert(cluster)
		}
	}
	return []sets.Set[string]{decided.Difference(replacements), departed, replacements}
}
