package requeue_test

import (
	"testing"
	"time"

	. "github.com/onsi/gomega"

	"github.com/bespoke-agent/bespoke/internal/requeue"
)

func TestTheEarliestTimeCounts(t *testing.T) {
	g := NewWithT(t)
	var schedule, other requeue.Schedule
	after := func() time.Duration {
		after, asked := schedule.After()
		g.Expect(asked).To(Equal(after > 0))
		return after
	}
	schedule.Merge(other)
	g.Expect(after()).To(BeZero())
	schedule.Within(time.Minute)
	schedule.Within(time.Hour)
	g.Expect(after()).To(Equal(time.Minute))
	other.Within(-time.Second)
	schedule.Merge(other)
	g.Expect(after()).To(Equal(time.Millisecond), "a time that has passed is due at once")
}

func TestABackoffDoublesOnlyOnceItsDelayHasPassed(t *testing.T) {
	var backoff requeue.Backoff
	var waits []time.Duration
	for _, second := range []int64{0, 0, 1, 2, 3, 7, 12} {
		waits = append(waits, backoff.Fail(requeue.Policy{First: time.Second, Max: 5 * time.Second}, time.Unix(second, 0))/time.Second)
	}
	g := NewWithT(t)
	g.Expect(waits).To(Equal([]time.Duration{1, 1, 2, 1, 4, 5, 5}))
	g.Expect(requeue.Policy{First: time.Minute, Max: time.Hour}.Delay(1000)).To(Equal(time.Hour))
}
