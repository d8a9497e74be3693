package mirror

import "k8s.io/apimachinery/pkg/types"

// Copy returns a mirror that has what this one knows now, and follows nothing. It must not be Run.
func (m *Mirror[T]) Copy() *Mirror[T] {
	m.mu.RLock()
	defer m.mu.RUnlock()
	copied := New(Config[T]{})
	copied.err, copied.listed = m.err, m.listed
	copied.watching.Store(m.Watching())
	for name, e := range m.entries {
		copied.entries[name] = new(*e)
	}
	return copied
}

// Set changes a Copy.
func (m *Mirror[T]) Set(name types.NamespacedName, value T) {
	m.mu.Lock()
	defer m.mu.Unlock()
	m.entries[name] = &entry[T]{value: value, presence: Present}
}
