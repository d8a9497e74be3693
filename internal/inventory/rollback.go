package inventory

// Runs is a rollback.History.
type Runs struct {
	Settled   []string `json:"settled,omitempty"`
	SettledBy string   `json:"settledBy,omitempty"`
	Migration string   `json:"migration,omitempty"`
}

// Rollback is set from when a revision is given up until another starts.
type Rollback struct {
	// Attempt stands for the revision that failed.
	Attempt string `json:"attempt,omitempty"`
	// To is the revision that has replaced it, and Generation the work's at that time.
	To         string `json:"to,omitempty"`
	Generation int64  `json:"generation,omitempty"`
	// Cause is the first failure, and Carriers the works whose sets patched an object that had it.
	Cause    string   `json:"cause,omitempty"`
	Carriers []string `json:"carriers,omitempty"`
}
