package main

import (
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/spf13/pflag"
	"k8s.io/apimachinery/pkg/api/resource"
	"k8s.io/apimachinery/pkg/util/validation"
	"k8s.io/client-go/rest"
	"k8s.io/client-go/util/flowcontrol"
	cliflag "k8s.io/component-base/cli/flag"
	"k8s.io/utils/clock"

	"github.com/bespoke-agent/bespoke/agent"
	"github.com/bespoke-agent/bespoke/health"
	"github.com/bespoke-agent/bespoke/internal/daemon"
	"github.com/bespoke-agent/bespoke/internal/engine"
	"github.com/bespoke-agent/bespoke/internal/fetch"
	"github.com/bespoke-agent/bespoke/internal/render"
)

const (
	rawFeedbackGate = "RawFeedbackJsonString"
	// userAgent is OCM's. The server also takes it for the field manager of a write that names none.
	userAgent = "work-agent"
)

type flags struct {
	daemon.Options
	agent agent.Config

	driver, hubKubeconfig, spokeKubeconfig string
	spokeQPS, hubQPS                       float32
	spokeBurst, hubBurst                   int
	renderMemory                           resource.QuantityValue
	gates                                  map[string]bool
	dryRun                                 bool
}

func (f *flags) define(set *pflag.FlagSet) {
	f.AddFlags(set)
	set.Lookup("namespace").Usage = "Namespace of the leader's lease and the store of revisions (default: the pod's namespace)"
	set.StringVar(&f.agent.ClusterName, "spoke-cluster-name", "", "This cluster's name on the hub (required)")
	set.StringVar(&f.agent.ClusterName, "cluster-name", "", "Same as --spoke-cluster-name")
	set.StringVar(&f.agent.AgentID, "agent-id", "", "Marks the AppliedManifestWorks that this agent may evict (default: the hub's hash)")
	set.BoolVar(&f.dryRun, "dry-run", false, "Print what the agent would do to the cluster, write nothing, and exit")
	set.StringVar(&f.driver, "workload-source-driver", "kube", "How works are pulled; only kube is supported")
	set.StringVar(&f.hubKubeconfig, "workload-source-config", "/spoke/hub-kubeconfig/kubeconfig", "Kubeconfig of the hub")
	set.StringVar(&f.spokeKubeconfig, "spoke-kubeconfig", "", "Kubeconfig of the managed cluster, if the agent runs elsewhere (default: --kubeconfig)")
	set.DurationVar(&f.agent.PollInterval, "status-sync-interval", 10*time.Second, "How often objects are read that the agent may not watch")
	set.DurationVar(&f.agent.EvictionGrace, "appliedmanifestwork-eviction-grace-period", time.Hour, "How long the objects of a vanished work stay; 876000h or more is forever")
	set.IntVar(&f.agent.Health.MaxRawLength, "max-json-raw-length", 1024, "Longest raw JSON feedback value")
	set.IntVar(&f.agent.Workers, "workload-agent-workers", 10, "How many works are applied at a time")
	f.renderMemory.Quantity = resource.MustParse("192Mi")
	set.Var(&f.renderMemory, "render-memory-limit", "Memory that all works may render to; past it, the largest are held")
	set.Float32Var(&f.spokeQPS, "kube-api-qps", 0, "Requests a second to the managed cluster (default: no limit but the number of workers)")
	set.IntVar(&f.spokeBurst, "kube-api-burst", 100, "Burst above --kube-api-qps")
	set.Float32Var(&f.hubQPS, "hub-kube-api-qps", 50, "Requests a second to the hub")
	set.IntVar(&f.hubBurst, "hub-kube-api-burst", 500, "Burst above --hub-kube-api-qps")
	set.Var(cliflag.NewMapStringBool(&f.gates), "feature-gates", "Name=true pairs; "+rawFeedbackGate+" allows JSON feedback values, and OCM's other gates change nothing")

	const unused = "Accepted for OCM's sake; has no effect"
	set.Int("max-feedback-watch", 50, unused)
	for _, name := range []string{"hub-kubeconfig", "hub-kubeconfig-dir", "config", "cloudevents-client-id", "cloudevents-client-codecs"} {
		set.String(name, "", unused)
	}
}

// config returns the agent's settings, and the cluster that it runs on.
func (f *flags) config(set *pflag.FlagSet) (config agent.Config, home *rest.Config, err error) {
	if err := f.check(set); err != nil {
		return config, nil, err
	}
	config = f.agent
	config.DataGrace, config.ReadGrace, config.DependentGrace = time.Minute, 15*time.Second, 10*time.Second
	config.Render, config.RenderBudget, config.RenderMemory = render.Work, render.Budget, int(f.renderMemory.Value())
	config.Fetch = fetch.Limits{Budget: render.Budget, Wait: render.Budget, Patience: time.Minute, VersionAge: 10 * time.Minute}
	if config.Engine, err = engine.Beside(); err != nil {
		return config, nil, err
	}
	config.Version = daemon.Version()
	config.OfflineAfter = 5 * time.Second
	config.Hosted = f.spokeKubeconfig != ""
	config.Clock = clock.RealClock{}
	config.Health.RawFeedback = f.gates[rawFeedbackGate]
	config.Health.Patience, config.Health.StatusGrace = health.DefaultPatience, health.DefaultStatusGrace
	if config.Hub, err = daemon.LoadKubeconfig("--workload-source-config", f.hubKubeconfig); err != nil {
		return config, nil, err
	}
	if f.spokeKubeconfig != "" {
		if config.Spoke, err = daemon.LoadKubeconfig("--spoke-kubeconfig", f.spokeKubeconfig); err != nil {
			return config, nil, err
		}
	}
	if config.Spoke == nil || !f.DisableElection && !f.dryRun {
		if home, err = daemon.LoadKubeconfig("--kubeconfig", f.Kubeconfig); err != nil {
			return config, nil, err
		}
	}
	if config.Spoke == nil {
		config.Spoke = rest.CopyConfig(home)
	}
	pace(config.Hub, f.hubQPS, f.hubBurst)
	pace(config.Spoke, f.spokeQPS, f.spokeBurst)
	return config, home, nil
}

func (f *flags) check(set *pflag.FlagSet) error {
	if f.agent.ClusterName == "" {
		return errors.New("--spoke-cluster-name is required: it is this cluster's name on the hub")
	}
	if faults := validation.IsDNS1123Label(f.agent.ClusterName); len(faults) > 0 {
		return fmt.Errorf("--spoke-cluster-name %q: %s", f.agent.ClusterName, faults[0])
	}
	if f.driver != "kube" {
		return fmt.Errorf("--workload-source-driver %q is not supported: only kube is", f.driver)
	}
	if f.hubKubeconfig == "" {
		return errors.New("--workload-source-config is required: it is the hub's kubeconfig")
	}
	for name, valid := range map[string]bool{
		"workload-agent-workers": f.agent.Workers > 0, "status-sync-interval": f.agent.PollInterval > 0,
		"max-json-raw-length": f.agent.Health.MaxRawLength > 0, "kube-api-burst": f.spokeBurst > 0, "hub-kube-api-burst": f.hubBurst > 0,
		"appliedmanifestwork-eviction-grace-period": f.agent.EvictionGrace >= 0, "render-memory-limit": f.renderMemory.Sign() > 0,
	} {
		if !valid {
			return fmt.Errorf("--%s must be positive, not %s", name, set.Lookup(name).Value)
		}
	}
	known := []string{rawFeedbackGate, "ExecutorValidatingCaches", "ManifestWorkApplyLogs", "ManifestWorkApplyMetrics"}
	for _, gate := range slices.Sorted(maps.Keys(f.gates)) {
		if !slices.Contains(known, gate) {
			return fmt.Errorf("--feature-gates: %q is unknown; there are %s", gate, strings.Join(known, ", "))
		}
	}
	return nil
}

// pace makes all clients of a server share one limit, or have none.
func pace(config *rest.Config, qps float32, burst int) {
	config.UserAgent, config.QPS = userAgent, -1
	if qps > 0 {
		config.RateLimiter = flowcontrol.NewTokenBucketRateLimiter(qps, burst)
	}
}
