package apply

import (
	"time"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/bespoke-agent/bespoke/api/v1alpha1"
	"github.com/bespoke-agent/bespoke/health"
	"github.com/bespoke-agent/bespoke/manifest"
)

// pause is a request, on a live object, not to write to it.
type pause struct {
	// left is zero for a pause without an end.
	left    time.Duration
	message string
}

func (p pause) drift(key manifest.Key) health.Drift {
	return health.Drift{Reason: v1alpha1.ReasonPaused, Message: key.String() + " " + p.message}
}

// pauseOf takes a malformed time for a pause too: whoever set it wants to keep what is there.
func pauseOf(live *unstructured.Unstructured, now time.Time) (pause, bool) {
	text, asked := annotation(live, v1alpha1.PausedUntilKey)
	if !asked {
		return pause{}, false
	}
	until, err := time.Parse(time.RFC3339, text)
	if err != nil {
		return pause{message: "is paused until its " + v1alpha1.PausedUntilKey + " annotation is removed or holds an RFC 3339 time"}, true
	}
	return pause{left: until.Sub(now), message: "is paused until " + until.Format(time.RFC3339)}, now.Before(until)
}
