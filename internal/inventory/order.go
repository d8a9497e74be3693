package inventory

import "github.com/bespoke-agent/bespoke/internal/order"

// Order is an order.State.
type Order struct {
	Revision  string    `json:"revision,omitempty"`
	Content   string    `json:"content,omitempty"`
	Serial    int       `json:"serial,omitempty"`
	Mode      string    `json:"mode,omitempty"`
	From      int       `json:"from,omitempty"`
	Installed int       `json:"installed,omitempty"`
	Step      int       `json:"step,omitempty"`
	Since     int64     `json:"since,omitempty"`
	Failure   string    `json:"failure,omitempty"`
	Ungated   bool      `json:"ungated,omitempty"`
	Owes      bool      `json:"owes,omitempty"`
	NewCharts NewCharts `json:"newCharts,omitzero"`
}

// NewCharts is an order.NewCharts.
type NewCharts struct {
	NotInstalled   string `json:"notInstalled,omitempty"`
	PastPreInstall string `json:"pastPreInstall,omitempty"`
	Reached        int    `json:"reached,omitempty"`
}

// OrderOf returns a state as it is stored.
func OrderOf(state order.State) Order {
	return Order{
		Revision: state.Revision, Content: state.Content, Serial: state.Serial, Mode: string(state.Mode),
		From: int(state.From), Installed: int(state.Installed),
		Step: state.Step, Since: state.Since, Failure: state.Failure, Ungated: state.Ungated, Owes: state.Owes,
		NewCharts: NewCharts{NotInstalled: state.NewCharts.NotInstalled, PastPreInstall: state.NewCharts.PastPreInstall, Reached: int(state.NewCharts.Reached)},
	}
}

// State is the inverse of OrderOf.
func (o Order) State() order.State {
	return order.State{
		Revision: o.Revision, Content: o.Content, Serial: o.Serial, Mode: order.Mode(o.Mode),
		From: order.Installed(o.From), Installed: order.Installed(o.Installed),
		Step: o.Step, Since: o.Since, Failure: o.Failure, Ungated: o.Ungated, Owes: o.Owes,
		NewCharts: order.NewCharts{NotInstalled: o.NewCharts.NotInstalled, PastPreInstall: o.NewCharts.PastPreInstall, Reached: order.Installed(o.NewCharts.Reached)},
	}
}

// HookRun is one run of a hook.
type HookRun struct {
	// Serial is that of the Order that it belongs to.
	Serial int    `json:"serial,omitempty"`
	Event  string `json:"event,omitempty"`
	// Manifest is the Fingerprint of the hook's manifest, and Mark what its object is annotated with.
	Manifest string `json:"manifest,omitempty"`
	Mark     string `json:"mark,omitempty"`
	// Outcome is empty until the object is known to have been created.
	Outcome HookOutcome `json:"outcome,omitempty"`
	Reason  string      `json:"reason,omitempty"`
	// Dropped is a field of the manifest that the server didn't know.
	Dropped string `json:"dropped,omitempty"`
}

// HookOutcome is what has become of a run.
type HookOutcome string

// The outcomes.
const (
	HookStarted   HookOutcome = "started"
	HookSucceeded HookOutcome = "succeeded"
	HookFailed    HookOutcome = "failed"
)

// Ended reports whether the run has succeeded or failed.
func (r HookRun) Ended() bool { return r.Outcome == HookSucceeded || r.Outcome == HookFailed }
