package plugin

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/spf13/cobra"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/util/retry"
	clusterclient "open-cluster-management.io/api/client/cluster/clientset/versioned/typed/cluster/v1"
	clusterv1 "open-cluster-management.io/api/cluster/v1"
	workv1 "open-cluster-management.io/api/work/v1"

	"github.com/bespoke-agent/bespoke/api/v1alpha1"
	"github.com/bespoke-agent/bespoke/internal/daemon"
	"github.com/bespoke-agent/bespoke/internal/kube"
	"github.com/bespoke-agent/bespoke/internal/liveness"
	"github.com/bespoke-agent/bespoke/internal/plugin/membership"
	"github.com/bespoke-agent/bespoke/internal/plugin/source"
)

const leavePoll = 500 * time.Millisecond

// leaveOptions runs `kubectl bespoke leave`.
type leaveOptions struct {
	*session
	keep, force, dryRun bool
	timeout, patience   time.Duration

	clusters clusterclient.ManagedClusterInterface
	access   access
	works    *leavingWorks
}

func (o *leaveOptions) command() *cobra.Command {
	command := &cobra.Command{
		Use: "leave CLUSTER [--keep-workloads]", Short: "Take a cluster out of a standalone hub, and revoke its access", Args: cobra.ExactArgs(1),
		Long: "Delete a cluster's works, wait for its agent to remove their objects, revoke its access and delete its ManagedCluster. " +
			"An agent that is gone is not waited for, and its cluster keeps what it runs. The command is safe to run again.",
		Example: "  kubectl bespoke leave edge-7 --dry-run\n  kubectl bespoke leave edge-7 --keep-workloads",
		RunE: func(command *cobra.Command, args []string) error {
			o.cluster = args[0]
			return o.run(command.Context())
		},
		ValidArgsFunction: o.completeCluster,
	}
	flags := command.Flags()
	flags.BoolVar(&o.keep, "keep-workloads", false, "Leave all that runs on the cluster")
	flags.BoolVar(&o.force, "force", false, "Don't wait for the agent")
	flags.BoolVar(&o.dryRun, "dry-run", false, "Print what would be done, and change nothing")
	flags.DurationVar(&o.timeout, "timeout", 5*time.Minute, "How long to wait for an agent that is at work, before failing with its access intact")
	flags.DurationVar(&o.patience, "agent-timeout", 20*time.Second, "How long an agent may show no reaction before it counts as gone")
	return command
}

func (o *leaveOptions) run(ctx context.Context) error {
	if o.timeout <= 0 || o.patience <= 0 {
		return errors.New("--timeout and --agent-timeout must be positive; --force waits for nothing")
	}
	if err := checkClusterName(o.cluster); err != nil {
		return err
	}
	if err := o.connect(); err != nil {
		return err
	}
	var cluster *clusterv1.ManagedCluster
	if err := retry.RetryOnConflict(retry.DefaultRetry, func() (err error) {
		cluster, err = o.mark(ctx)
		return err
	}); err != nil {
		return err
	}
	o.works.orphan = o.keep
	report := leaveReport{Cluster: o.cluster, KeepWorkloads: o.keep, DryRun: o.dryRun}
	leave := o.leave
	if o.dryRun {
		leave = o.forecast
	}
	if err := leave(ctx, cluster, &report); err != nil {
		if !o.dryRun {
			o.printNotes("a cluster that is marked as leaving gets no revision; run this again to finish, or `kubectl bespoke join " + o.cluster + "` to call it off")
		}
		return err
	}
	if o.output != "" {
		return o.emit(report)
	}
	say(o.Out, report.lines()...)
	return nil
}

func (o *leaveOptions) connect() error {
	config, err := o.hubConfig()
	if err != nil {
		return err
	}
	typed, clusters, err := membershipClients(config)
	if err != nil {
		return err
	}
	client, err := kube.NewClient(config, config.Timeout)
	if err != nil {
		return err
	}
	o.clusters, o.access = clusters, access{typed, o.cluster}
	o.works = newLeavingWorks(source.WorksOn(client, o.cluster))
	return nil
}

// mark records on the ManagedCluster that it leaves, and whether it keeps its workloads. Once it does, that holds for every later run.
func (o *leaveOptions) mark(ctx context.Context) (*clusterv1.ManagedCluster, error) {
	cluster, err := o.clusters.Get(ctx, o.cluster, metav1.GetOptions{})
	if apierrors.IsNotFound(err) {
		return nil, fmt.Errorf("the hub has no cluster %s, so nothing was changed; kubectl bespoke clusters lists those that it has", o.cluster)
	}
	if err != nil {
		return nil, fmt.Errorf("read the ManagedCluster: %w", err)
	}
	lease, err := o.access.lease(ctx)
	if err != nil {
		return nil, err
	}
	if liveness.AcceptedByOCM(cluster) && !liveness.Joined(cluster) || membership.RenewedByOCM(cluster, lease, time.Now()) {
		return nil, fmt.Errorf("OCM's registration manages %[1]s, so nothing was changed; detach it with clusteradm unjoin and "+
			"kubectl delete managedcluster %[1]s. If OCM is gone from this hub, run kubectl bespoke join %[1]s first", o.cluster)
	}
	if cluster.Annotations[v1alpha1.LeavingKey] == v1alpha1.LeavingKeepsWorkloads && !o.keep {
		o.keep = true
		o.printNotes("an earlier run had --keep-workloads, which still holds; join the cluster again to call that off")
	}
	choice := v1alpha1.LeavingDeletesWorkloads
	if o.keep {
		choice = v1alpha1.LeavingKeepsWorkloads
	}
	if o.dryRun {
		return cluster, nil
	}
	return cluster, annotate(ctx, o.clusters, cluster, map[string]*string{v1alpha1.LeavingKey: &choice})
}

// leave revokes before it removes finalizers, so that an agent which is still there can't take the works for vanished.
// The ManagedCluster goes last, since a rerun starts from it.
func (o *leaveOptions) leave(ctx context.Context, cluster *clusterv1.ManagedCluster, report *leaveReport) (err error) {
	if report.Agent, err = o.awaitAgent(ctx, cluster); err != nil {
		return err
	}
	if report.Revoked, err = o.access.revoke(ctx, metav1.DeleteOptions{}); err != nil {
		return fmt.Errorf("revoke the agent's access: %w", err)
	}
	remaining, err := o.works.abandon(ctx)
	if err != nil {
		return err
	}
	report.Released, report.Abandoned, report.Unapplied = o.works.named(releasedByAgent), o.works.named(abandoned), o.works.named(unapplied)
	for _, work := range remaining {
		report.Remaining = append(report.Remaining, work.Name)
	}
	err = o.clusters.Delete(ctx, o.cluster, *metav1.NewPreconditionDeleteOptions(string(cluster.UID)))
	if err != nil && !apierrors.IsNotFound(err) {
		return fmt.Errorf("delete the ManagedCluster: %w", err)
	}
	report.ClusterFinalizers = cluster.Finalizers
	return nil
}

// skipsWait returns why the agent isn't waited for at all, or Waiting.
func (o *leaveOptions) skipsWait(ctx context.Context, cluster *clusterv1.ManagedCluster) (membership.Outcome, error) {
	if o.force {
		return membership.Forced, nil
	}
	// The agent of a cluster that join has never marked may have rights from elsewhere.
	if !liveness.Joined(cluster) {
		return membership.Waiting, nil
	}
	revoked, err := o.access.revoked(ctx)
	if revoked {
		return membership.Revoked, nil
	}
	return membership.Waiting, err
}

// awaitAgent deletes the works, also those that the hub writes meanwhile, until there is no reason to wait.
func (o *leaveOptions) awaitAgent(ctx context.Context, cluster *clusterv1.ManagedCluster) (membership.Outcome, error) {
	skipped, err := o.skipsWait(ctx, cluster)
	if err != nil {
		return "", fmt.Errorf("read the agent's rights: %w", err)
	}
	wait := membership.Wait{Patience: o.patience, Deadline: time.Now().Add(o.timeout)}
	for first := true; ; first = false {
		if cluster, err = o.stillLeaving(ctx); err != nil {
			return "", err
		}
		works, err := o.works.deleteAll(ctx)
		if err != nil || skipped != membership.Waiting {
			return skipped, err
		}
		switch outcome := wait.Observe(works, liveness.Offline(cluster), time.Now()); {
		case outcome == membership.TimedOut:
			return "", o.timedOut(works)
		case outcome != membership.Waiting:
			return outcome, nil
		case first:
			fmt.Fprintf(o.ErrOut, "Waiting for the agent of %s to release its works.\n", o.cluster)
		}
		if !daemon.Pause(ctx, leavePoll) {
			return "", fmt.Errorf("%w; %s still has its access, so run this again", context.Cause(ctx), o.cluster)
		}
	}
}

// stillLeaving rereads the ManagedCluster, which another command may have changed.
func (o *leaveOptions) stillLeaving(ctx context.Context) (*clusterv1.ManagedCluster, error) {
	cluster, err := o.clusters.Get(ctx, o.cluster, metav1.GetOptions{})
	if err != nil {
		return nil, fmt.Errorf("read the ManagedCluster: %w", err)
	}
	switch choice, leaving := cluster.Annotations[v1alpha1.LeavingKey]; {
	case !leaving:
		return nil, fmt.Errorf("%s has been joined again meanwhile, and keeps its access", o.cluster)
	case choice == v1alpha1.LeavingKeepsWorkloads && !o.keep:
		return nil, errors.New("another run has --keep-workloads, so this one stops")
	}
	return cluster, nil
}

func (o *leaveOptions) timedOut(works []*workv1.ManifestWork) error {
	for _, work := range works {
		if membership.AwaitsAgent(work) {
			o.printNotes("work " + work.Name + ": " + cmp.Or(membership.Blocker(work), "the agent has not reported on its deletion"))
		}
	}
	return fmt.Errorf("the agent has not released all works within %s, so %s keeps its access; run this again, or add --force to go on without the agent", o.timeout, o.cluster)
}

// forecast is leave for --dry-run.
func (o *leaveOptions) forecast(ctx context.Context, cluster *clusterv1.ManagedCluster, report *leaveReport) (err error) {
	if report.Agent, err = o.skipsWait(ctx, cluster); err != nil {
		return fmt.Errorf("read the agent's rights: %w", err)
	}
	if report.Agent == membership.Waiting && liveness.Offline(cluster) {
		report.Agent = membership.Offline
	}
	works, err := o.works.list(ctx)
	if err != nil {
		return err
	}
	for _, work := range works {
		switch {
		case !membership.AwaitsAgent(work):
			report.Unapplied = append(report.Unapplied, work.Name)
		case report.Agent == membership.Waiting:
			report.Released = append(report.Released, work.Name)
		default:
			report.Abandoned = append(report.Abandoned, work.Name)
		}
	}
	report.Revoked, err = o.access.revoke(ctx, metav1.DeleteOptions{DryRun: []string{metav1.DryRunAll}})
	return err
}
