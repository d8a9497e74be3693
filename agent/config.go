package agent

import (
	"time"

	"github.com/go-logr/logr"
	"github.com/prometheus/client_golang/prometheus"
	"k8s.io/client-go/rest"
	"k8s.io/utils/clock"

	"github.com/bespoke-agent/bespoke/health"
	"github.com/bespoke-agent/bespoke/internal/engine"
	"github.com/bespoke-agent/bespoke/internal/fetch"
	"github.com/bespoke-agent/bespoke/internal/planner"
)

// Config says how to run an agent.
type Config struct {
	ClusterName string
	// Version is the agent's own, as the hub is told.
	Version string
	// AgentID is the hub's hash by default.
	AgentID string
	// Namespace is that of the agent's lease and of its store of revisions.
	Namespace string
	// Hosted says that the agent runs outside the spoke, so that the store is in the namespace of its account there.
	Hosted     bool
	Hub, Spoke *rest.Config
	Workers    int
	// PollInterval is how often objects are read that the agent may not watch.
	PollInterval  time.Duration
	EvictionGrace time.Duration
	// DataGrace is how long a dropped Namespace or CRD stays.
	DataGrace time.Duration
	// DependentGrace is how long a deleted work waits for the deletion of one that depends on it.
	DependentGrace time.Duration
	// ReadGrace is how long a read from the hub may fail before a work that needs it says so.
	ReadGrace time.Duration
	// OfflineAfter is how long a starting agent waits for its hub before it repairs drift from the store.
	OfflineAfter time.Duration
	// RenderBudget is how long one work's render may take, and RenderMemory how many bytes all may come to.
	RenderBudget time.Duration
	RenderMemory int
	Render       planner.RenderFunc
	// Engine pulls artifacts and renders charts.
	Engine  engine.Program
	Fetch   fetch.Limits
	Clock   clock.PassiveClock
	Health  health.Options
	Log     logr.Logger
	Metrics prometheus.Registerer
}
