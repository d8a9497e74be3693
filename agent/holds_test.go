package agent

import (
	"errors"
	"testing"
	"time"

	. "github.com/onsi/gomega"

	"github.com/bespoke-agent/bespoke/internal/expression"
	"github.com/bespoke-agent/bespoke/internal/planner"
)

func TestRerenders(t *testing.T) {
	began := time.Unix(1000, 0)
	byClock, restoring := &expression.LimitError{ByClock: true}, planner.RestoringError{Until: began.Add(time.Minute)}
	g, r := NewWithT(t), rerenders{}
	for i, step := range []struct {
		hold  error
		at    time.Duration
		again bool
		after time.Duration
	}{
		{hold: nil},
		{hold: &expression.LimitError{}},
		{hold: byClock, after: 5 * time.Second},
		{hold: byClock, at: 4 * time.Second, after: time.Second},
		{hold: byClock, at: 5 * time.Second, again: true, after: 20 * time.Second},
		{hold: errors.New("another fault"), at: 6 * time.Second},
		{hold: byClock, at: 7 * time.Second, after: 5 * time.Second},
		{hold: restoring, at: 10 * time.Second, after: 50 * time.Second},
		{hold: restoring, at: 61 * time.Second, again: true, after: time.Second},
	} {
		again, after := r.due(step.hold, began.Add(step.at))
		g.Expect(again).To(Equal(step.again), "step %d", i)
		g.Expect(after).To(Equal(step.after), "step %d", i)
	}
}
