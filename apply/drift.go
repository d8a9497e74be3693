package apply

import (
	"cmp"
	"fmt"
	"time"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/bespoke-agent/bespoke/api/v1alpha1"
	"github.com/bespoke-agent/bespoke/apply/fields"
	"github.com/bespoke-agent/bespoke/health"
	"github.com/bespoke-agent/bespoke/internal/requeue"
)

const (
	// freeRepairs is how many repairs in a row are made at once. A person's few edits stay below it.
	freeRepairs = 5
	// truce is how long a repair must last to end a contest.
	truce = 30 * time.Second
)

// contest tracks a writer that keeps undoing repairs.
type contest struct {
	strikes  int
	repaired time.Time
	// undone is set while the object has drifted again and its repair is put off.
	undone bool
	writer string
}

// allows reports whether to repair now.
func (c *contest) allows(now time.Time, writer string) bool {
	if !c.undone && now.Sub(c.repaired) > truce {
		c.strikes = 0
	}
	c.writer = cmp.Or(writer, c.writer)
	c.undone = now.Before(c.due())
	return !c.undone
}

func (c *contest) strike(now time.Time) {
	c.strikes++
	c.repaired = now
}

func (c *contest) due() time.Time {
	if c.strikes < freeRepairs {
		return time.Time{}
	}
	return c.repaired.Add(requeue.Policy{First: time.Second, Max: longestBackoff}.Delay(c.strikes - freeRepairs))
}

func (w writer) reportContest(t *target) {
	c, now := &t.memory.contest, w.Clock.Now()
	if t.Live != nil && t.memory.checked == t.Live.GetResourceVersion() {
		c.undone = false
	}
	switch peace := c.repaired.Add(truce); {
	case c.undone:
		w.Requeue.Within(c.due().Sub(now))
	case c.strikes > freeRepairs && now.Before(peace):
		w.Requeue.Within(peace.Sub(now))
	default:
		return
	}
	writer := "a writer that left no name"
	if c.writer != "" {
		writer = fmt.Sprintf("field manager %q", c.writer)
	}
	t.Drift = &health.Drift{
		Reason:  v1alpha1.ReasonContested,
		Message: fmt.Sprintf("%s keeps being changed back by %s; repairs are slowed down", t.Key, writer),
	}
	// Its health may be that of the other writer's content.
	w.trouble(t.Key, health.Concern{State: health.Progressing, Message: t.Drift.Message})
}

func describeRepair(before *unstructured.Unstructured, difference fields.Difference) string {
	switch {
	case before == nil:
		return "created the object again"
	case difference.Path == "":
		return "restored its ownership"
	case difference.Writer == "":
		return "restored " + difference.Path
	}
	return fmt.Sprintf("restored %s, changed by field manager %q", difference.Path, difference.Writer)
}
