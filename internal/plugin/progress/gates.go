package progress

import (
	"slices"
	"strings"
	"time"

	"k8s.io/apimachinery/pkg/api/meta"

	"github.com/bespoke-agent/bespoke/internal/hub/rollout"
)

// Wait is a work that waits for an approval or a window.
type Wait struct {
	Cluster string       `json:"cluster"`
	Work    string       `json:"work"`
	For     rollout.Gate `json:"for"`
	// Until is when the window opens, if the agent says so.
	Until time.Time `json:"until,omitzero"`
	// Message is the agent's.
	Message string `json:"message"`
}

func waitOf(work *rollout.Work) Wait {
	wait := Wait{Cluster: work.Namespace, Work: work.Name, For: work.Gate, Message: work.Detail}
	if _, rest, found := strings.Cut(work.Detail, "window that opens at "); found && work.Gate == rollout.WindowGate {
		text, _, _ := strings.Cut(rest, " ")
		wait.Until, _ = time.Parse(time.RFC3339, strings.TrimRight(text, ";,.")) // the message is shown either way
	}
	return wait
}

// addGates adds who waits for what, and who was rolled back.
func (r *Rollout) addGates(plan *rollout.Plan) {
	for _, c := range plan.Clusters {
		// An OCM hub may have timed the cluster out, and it waits all the same.
		if c.Current && c.Work.Gate != "" {
			r.Waiting = append(r.Waiting, waitOf(c.Work))
		}
		if c.RolledBack() {
			r.RolledBack = append(r.RolledBack, c.Name)
		}
	}
	if slices.ContainsFunc(r.Waiting, func(w Wait) bool { return w.For == rollout.ApprovalGate }) {
		r.ApproveWith = plan.Set.ApproveCommand()
	}
	r.NeedsApproval = r.Phase == rollout.Rolling && plan.NeedsApproval()
	if r.NeedsApproval && len(plan.Start) > 0 {
		// Only the hub knows which works the API server refuses. Those are always about to be written, and never are.
		r.NeedsApproval = meta.FindStatusCondition(plan.Set.Status.Conditions, rollout.ConditionWorksRefused) != nil
		if r.NeedsApproval {
			r.lags = append(r.lags, "works are about to be written")
		}
	}
}
