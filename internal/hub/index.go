package hub

import (
	"sync"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/bespoke-agent/bespoke/internal/mirror"
)

// index finds a mirror's objects by a key, so that a reconcile reads only its own. An object whose key is the
// zero value is not indexed.
type index[K comparable] struct {
	mu    sync.Mutex
	keys  map[types.NamespacedName]K
	byKey map[K]sets.Set[types.NamespacedName]
}

func (x *index[K]) names(key K) []types.NamespacedName {
	x.mu.Lock()
	defer x.mu.Unlock()
	return x.byKey[key].UnsortedList()
}

// reindex brings one name up to date, and returns the keys that it had and has.
func reindex[K comparable, T metav1.Object](x *index[K], r *resource[T], name types.NamespacedName, keyOf func(T) K) (touched []K) {
	x.mu.Lock()
	defer x.mu.Unlock()
	if x.keys == nil {
		x.keys, x.byKey = map[types.NamespacedName]K{}, map[K]sets.Set[types.NamespacedName]{}
	}
	var key, none K
	if object, presence := r.Get(name); presence == mirror.Present {
		key = keyOf(object)
	}
	if old, had := x.keys[name]; had && old != key {
		delete(x.keys, name)
		if x.byKey[old].Delete(name).Len() == 0 {
			delete(x.byKey, old)
		}
		touched = append(touched, old)
	}
	if key == none {
		return touched
	}
	if x.byKey[key] == nil {
		x.byKey[key] = sets.New[types.NamespacedName]()
	}
	x.keys[name] = key
	x.byKey[key].Insert(name)
	return append(touched, key)
}

// byIndex returns the objects that have a key.
func byIndex[K comparable, T metav1.Object](x *index[K], r *resource[T], key K, keyOf func(T) K) []T {
	names := x.names(key)
	objects := make([]T, 0, len(names))
	for _, name := range names {
		if object, presence := r.Get(name); presence == mirror.Present && keyOf(object) == key {
			objects = append(objects, object)
		}
	}
	return objects
}
