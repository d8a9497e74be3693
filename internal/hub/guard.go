package hub

import (
	"context"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/go-logr/logr"
	coordinationv1 "k8s.io/api/coordination/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/tools/leaderelection/resourcelock"

	"github.com/bespoke-agent/bespoke/internal/daemon"
	"github.com/bespoke-agent/bespoke/internal/kube"
	"github.com/bespoke-agent/bespoke/internal/liveness"
)

const (
	// releasedLeaseGrace is how long a lease that was given up still counts, since a restarting controller does that.
	releasedLeaseGrace = time.Minute
	// maxFailedChecks is how many checks in a row may fail before a serving hub stands by.
	maxFailedChecks = 3
)

// guard keeps the hub from working where it would fight OCM's controllers, or has no API to serve.
type guard struct {
	client   *kube.Client
	clock    *serverClock
	log      logr.Logger
	interval time.Duration
}

// awaitClear waits until the CRDs are served and OCM's controllers are not running. It returns false if
// the context ends first.
func (g *guard) awaitClear(ctx context.Context) bool {
	return daemon.StandBy(ctx, g.log, g.interval, func(ctx context.Context) (string, error) {
		if why, err := g.ocmLease(ctx); why != "" || err != nil {
			return why, err
		}
		return g.missingAPIs(ctx)
	})
}

// awaitOCM returns once OCM's controllers are running, or could be for all that is known.
func (g *guard) awaitOCM(ctx context.Context) {
	for failures := 0; failures < maxFailedChecks && daemon.Pause(ctx, g.interval); {
		why, err := g.ocmLease(ctx)
		switch {
		case err != nil:
			failures++
		case why != "":
			return
		default:
			failures = 0
		}
	}
}

// ocmLease describes a live lease of OCM's: that of its placement or its work controller in any namespace,
// or any lease in its own namespace.
func (g *guard) ocmLease(ctx context.Context) (string, error) {
	all := g.client.Collection(coordinationv1.SchemeGroupVersion.WithResource("leases"), "")
	for _, selector := range []string{
		"metadata.name=placement-lock",
		"metadata.name=work-manager-lock",
		"metadata.namespace=" + liveness.OCMNamespace + ",metadata.name!=" + Lease,
	} {
		leases, err := kube.List[coordinationv1.Lease](ctx, all, kube.ListOptions{FieldSelector: selector})
		if err != nil {
			return "", fmt.Errorf("cannot tell whether OCM's controllers are running: list leases: %w", err)
		}
		if i := slices.IndexFunc(leases, g.live); i >= 0 {
			return fmt.Sprintf("OCM's controllers are running: they hold the lease %s. An OCM hub doesn't need this one", nameOf(&leases[i])), nil
		}
	}
	return "", nil
}

func (g *guard) live(lease coordinationv1.Lease) bool {
	record := resourcelock.LeaseSpecToLeaderElectionRecord(&lease.Spec)
	lasts := time.Duration(record.LeaseDurationSeconds) * time.Second
	if record.HolderIdentity == "" {
		lasts = releasedLeaseGrace
	}
	return g.clock.now().Sub(record.RenewTime.Time) < lasts
}

// missingAPIs names the CRDs to install, or returns "".
func (g *guard) missingAPIs(ctx context.Context) (string, error) {
	// This store is never run. It only names the resources that the hub reads.
	unused := &store{client: g.client}
	unused.connect(handlers{})
	var missing []string
	for _, source := range unused.sources() {
		api := source.API()
		var served metav1.APIResourceList
		err := g.client.Discover(api.GroupVersion()).Into(ctx, &served)
		if err != nil && !apierrors.IsNotFound(err) {
			return "", fmt.Errorf("cannot tell whether OCM's CRDs are installed: %w", err)
		}
		if !slices.ContainsFunc(served.APIResources, func(r metav1.APIResource) bool { return r.Name == api.Resource }) {
			missing = append(missing, api.GroupResource().String())
		}
	}
	if len(missing) == 0 {
		return "", nil
	}
	return "OCM's CRDs are missing; install them from the module open-cluster-management.io/api: " + strings.Join(missing, ", "), nil
}
