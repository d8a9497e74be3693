package executor

import (
	"math/rand/v2"
	"testing"
	"testing/synctest"
	"time"

	. "github.com/onsi/gomega"
	"k8s.io/apimachinery/pkg/types"
)

// A check that runs before the server's authorizer has caught up keeps the old verdict, and nothing would repeat it.
func TestEveryChangeIsPublishedOnceItHasSettled(t *testing.T) {
	for seed := range uint64(50) {
		synctest.Test(t, func(t *testing.T) {
			g, random := NewWithT(t), rand.New(rand.NewPCG(seed, 0))
			published := make(chan time.Time, 100)
			c := &Checker{epochs: newEpochs(), changed: func(string) { published <- time.Now() }}
			c.epochs.of(types.NamespacedName{Namespace: "shop", Name: "robot"}, "")
			var changes []time.Time
			for range 1 + random.IntN(20) {
				changes = append(changes, time.Now())
				c.record(func(e *epochs) { e.changeRights("", everyone) })
				time.Sleep(time.Duration(random.Int64N(int64(settleTime * 3 / 2))))
			}
			time.Sleep(time.Minute)
			var times []time.Time
			for len(published) > 0 {
				times = append(times, <-published)
			}
			for _, change := range changes {
				settled := And(BeTemporally(">=", change.Add(settleTime)), BeTemporally("<=", change.Add(2*settleTime)))
				g.Expect(times).To(ContainElement(settled), "seed %d", seed)
			}
			for i := 1; i < len(times); i++ {
				g.Expect(times[i].Sub(times[i-1])).To(BeNumerically(">=", settleTime), "seed %d: a burst is gathered", seed)
			}
		})
	}
}
