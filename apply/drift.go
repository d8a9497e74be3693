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
	// quietPeriod is how long a repair must last for the next one to be made at once again.
	quietPeriod = 30 * time.Second
)

// repairLimiter slows repairs down while another writer keeps undoing them.
type repairLimiter struct {
	count    int
	repaired time.Time
	// undone is set while the object has drifted again and its repair is put off.
	undone bool
	writer string
}

// allows reports whether to repair now.
func (c *repairLimiter) allows(now time.Time, writer string) bool {
	if !c.undone && now.Sub(c.repaired) > quietPeriod {
		c.count = 0
	}
	c.writer = cmp.Or(writer, c.writer)
	c.undone = now.Before(c.due())
	return !c.undone
}

func (c *repairLimiter) record(now time.Time) {
	c.count++
	c.repaired = now
}

func (c *repairLimiter) due() time.Time {
	if c.count < freeRepairs {
		return time.Time{}
	}
	return c.repaired.Add(requeue.Policy{First: time.Second, Max: longestBackoff}.Delay(c.count - freeRepairs))
}

func (w writer) reportRepairLimit(t *target) {
	c, now := &t.memory.repairs, w.Clock.Now()
	if t.Live != nil && t.memory.checked == t.Live.GetResourceVersion() {
		c.undone = false
	}
	switch quietAt := c.repaired.Add(quietPeriod); {
	case c.undone:
		w.Requeue.Within(c.due().Sub(now))
	case c.count > freeRepairs && now.Before(quietAt):
		w.Requeue.Within(quietAt.Sub(now))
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
	w.assess(t.Key, health.Assessment{State: health.Progressing, Message: t.Drift.Message})
}

func describeRepair(t *target, before *unstructured.Unstructured, difference fields.Difference) string {
	difference.Path = pathFilterSince(t, before).stated(difference.Path)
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
