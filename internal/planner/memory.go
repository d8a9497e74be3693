package planner

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
)

// memoryBudget bounds what the rendered works take together, by holding the largest.
type memoryBudget struct {
	limit, used int
	// admitted and held have the size of each work's last render.
	admitted, held map[*entry]int
}

func newMemoryBudget(limit int) memoryBudget {
	return memoryBudget{limit: limit, admitted: map[*entry]int{}, held: map[*entry]int{}}
}

type memoryError struct{ size, limit int }

func (e memoryError) Error() string {
	return fmt.Sprintf("the works of this cluster pass the limit of %d MiB for what they render to, and this one is among the largest, at %d MiB; "+
		"make some smaller, or raise --render-memory-limit", e.limit>>20, (e.size+1<<20-1)>>20)
}

func (m *memoryBudget) forget(e *entry) {
	m.used -= m.admitted[e]
	delete(m.admitted, e)
	delete(m.held, e)
}

// admit counts a work's new result, and returns the works whose results it has replaced with a hold.
func (m *memoryBudget) admit(e *entry) (held []*entry) {
	m.forget(e)
	if e.result.rendered != nil {
		m.admitted[e] = e.result.rendered.Size()
		m.used += m.admitted[e]
	}
	for m.used > m.limit {
		largest := slices.MaxFunc(slices.Collect(maps.Keys(m.admitted)), bySize(m.admitted))
		size := m.admitted[largest]
		m.forget(largest)
		// A work without a result is being rendered again, and is counted when that ends.
		if largest.result == nil {
			continue
		}
		listed := listedIn(largest.result.rendered)
		for i := range listed {
			listed[i].JSON = nil
		}
		m.held[largest], largest.result = size, &result{hold: memoryError{size, m.limit}, listed: listed}
		held = append(held, largest)
	}
	return held
}

// fitting returns the smallest held work if there is room for it again, or nil.
func (m *memoryBudget) fitting() *entry {
	if len(m.held) == 0 {
		return nil
	}
	smallest := slices.MinFunc(slices.Collect(maps.Keys(m.held)), bySize(m.held))
	if m.used+m.held[smallest] > m.limit {
		return nil
	}
	return smallest
}

func bySize(sizes map[*entry]int) func(a, b *entry) int {
	return func(a, b *entry) int { return cmp.Or(cmp.Compare(sizes[a], sizes[b]), cmp.Compare(a.name, b.name)) }
}
