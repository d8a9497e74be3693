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
	// counted and held have the size of each work's sets and last render.
	counted, held map[*entry]int
}

func newMemoryBudget(limit int) memoryBudget {
	return memoryBudget{limit: limit, counted: map[*entry]int{}, held: map[*entry]int{}}
}

type memoryError struct{ size, limit int }

func (e memoryError) Error() string {
	return fmt.Sprintf("the works of this cluster pass the limit of %d MiB for what they render to, and this one is among the largest, at %d MiB; "+
		"make some smaller, or raise --render-memory-limit", e.limit>>20, (e.size+1<<20-1)>>20)
}

func (m *memoryBudget) forget(e *entry) {
	m.used -= m.counted[e]
	delete(m.counted, e)
	delete(m.held, e)
}

// account counts a work's sets and its last render, and holds the largest works until the rest fit.
func (s *state) account(e *entry) {
	m, size := &s.memory, e.setsSize()
	m.forget(e)
	if e.result != nil && e.result.rendered != nil {
		size += e.result.rendered.Size()
	}
	if e.substitute != nil {
		size += e.substitute.restored.Size()
	}
	if e.droppedSets > 0 {
		s.holdForMemory(e, size)
		return
	}
	m.counted[e] = size
	m.used += size
	for m.used > m.limit {
		largest := slices.MaxFunc(slices.Collect(maps.Keys(m.counted)), bySize(m.counted))
		s.holdForMemory(largest, m.counted[largest])
	}
}

func (s *state) holdForMemory(e *entry, size int) {
	s.memory.forget(e)
	if e.result != nil {
		s.memory.held[e] = size
	}
	// A work without a result is being rendered, and is counted again when that ends.
	if e.result != nil && e.result.rendered != nil {
		e.result = &result{hold: memoryError{size, s.memory.limit}, listed: compact(e.work, listedIn(e.result.rendered)), reads: e.result.reads, missed: e.result.missed}
		s.replan(e)
	}
	e.droppedSets, e.substitute = e.setsSize(), nil
	s.carry(e, nil)
}

// setsSize includes the sets that there was no room to keep.
func (e *entry) setsSize() int {
	size := e.droppedSets
	for _, set := range e.sets {
		size += set.Size()
	}
	return size
}

// readmit starts again with the smallest held work, if there is room for it.
func (s *state) readmit() {
	switch e := s.memory.fitting(); {
	case e == nil || e.job.running != nil || e.job.unscanned:
	case e.droppedSets > 0:
		e.droppedSets = 0
		s.jobs.needsScan(e)
		s.invalidate(e)
	default:
		s.jobs.retry(e)
	}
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
