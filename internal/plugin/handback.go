package plugin

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/spf13/cobra"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/client-go/util/retry"
	workv1 "open-cluster-management.io/api/work/v1"

	"github.com/bespoke-agent/bespoke/internal/kube"
	"github.com/bespoke-agent/bespoke/internal/plugin/handback"
	"github.com/bespoke-agent/bespoke/internal/plugin/preview"
	"github.com/bespoke-agent/bespoke/internal/plugin/source"
)

// handbackTimeout bounds each request, so that what the lease said is still recent when a condition is removed.
const handbackTimeout = 30 * time.Second

// handbackReport is what handback prints.
type handbackReport struct {
	Works []handback.Review `json:"works"`
	// Leftovers counts the conditions of Bespoke's that the works still have.
	Leftovers int `json:"leftovers"`
	// Leader is the identity of OCM's agent, if the lease was read.
	Leader  string    `json:"leader,omitempty"`
	Removed []removal `json:"removed,omitempty"`
}

type removal struct {
	Work       string              `json:"work"`
	Conditions []handback.Leftover `json:"conditions"`
}

// handbackOptions runs `kubectl bespoke handback`.
type handbackOptions struct {
	*session
	remove bool
	agent  agentSite
}

func (o *handbackOptions) command() *cobra.Command {
	command := &cobra.Command{
		Use: "handback CLUSTER [--remove-conditions]", Short: "Return a cluster to OCM's work agent", Args: cobra.ExactArgs(1),
		Long: "List the works of a cluster that OCM's work agent can't run, and exit 1 if there are any. " +
			"Once that agent leads, --remove-conditions removes the conditions that Bespoke wrote and it would never clear.",
		Example: "  kubectl bespoke handback edge-7\n  kubectl bespoke handback edge-7 --remove-conditions --agent-context edge-7",
		RunE: func(command *cobra.Command, args []string) error {
			o.cluster = args[0]
			return o.run(command.Context())
		},
		ValidArgsFunction: o.completeCluster,
	}
	flags := command.Flags()
	flags.BoolVar(&o.remove, "remove-conditions", false, "Remove Bespoke's conditions from the cluster's works, if OCM's agent leads")
	flags.StringVar(&o.agent.context, "agent-context", "", "The kubeconfig context of the cluster that the agent runs on")
	flags.StringVar(&o.agent.kubeconfig, "agent-kubeconfig", "", "The kubeconfig of that cluster, if it isn't the hub's")
	flags.StringVar(&o.agent.namespace, "agent-namespace", "open-cluster-management-agent", "The namespace that the agent runs in")
	return command
}

func (o *handbackOptions) run(ctx context.Context) error {
	// An empty name would stand for every namespace.
	if o.cluster == "" || o.agent.namespace == "" {
		return errors.New("neither the cluster's name nor --agent-namespace may be empty")
	}
	if o.remove && o.agent.context == "" && o.agent.kubeconfig == "" {
		return errors.New("the hub can't tell which agent leads, so nothing was removed; " +
			"give --agent-context or --agent-kubeconfig for the cluster that the agent runs on")
	}
	hub, err := o.readHub(ctx, source.Scope{Cluster: o.cluster})
	if err != nil {
		return err
	}
	// A Bundle is a problem whatever it holds, so none is pulled.
	result, err := preview.Fleet(ctx, new(preview.Renderer), hub, &source.Fleet{}, o.cluster)
	if err != nil {
		return err
	}
	if hub.SetsForbidden {
		o.printNotes(setsForbidden)
	}
	report := handbackReport{Works: handback.Reviews(hub, result.Clusters[0]), Leftovers: countLeftovers(hub.Works.Sorted())}
	var failure error
	if o.remove {
		failure = retry.RetryOnConflict(retry.DefaultBackoff, func() error { return o.removeConditions(ctx, &report) })
	}
	// What was removed is printed also if the rest failed.
	if o.output != "" {
		err = o.emit(report)
	} else {
		o.print(report)
	}
	if err == nil && !o.remove && slices.ContainsFunc(report.Works, func(r handback.Review) bool { return len(r.Problems) > 0 }) {
		return exitError(1)
	}
	return errors.Join(failure, err)
}

// removeConditions reads the lease after the works, and writes only to a work that hasn't changed since. So it
// removes nothing that Bespoke wrote after the lease was read.
func (o *handbackOptions) removeConditions(ctx context.Context, report *handbackReport) error {
	config, err := o.hubConfig()
	if err != nil {
		return err
	}
	client, err := kube.NewClient(config, handbackTimeout)
	if err != nil {
		return err
	}
	collection := source.WorksOn(client, o.cluster)
	works, err := kube.List[*workv1.ManifestWork](ctx, collection, kube.ListOptions{})
	if err != nil {
		return fmt.Errorf("read the hub's manifestworks: %w", err)
	}
	o.agent.kubeconfig = cmp.Or(o.agent.kubeconfig, *o.flags.KubeConfig)
	site, err := o.agent.connect()
	if err != nil {
		return fmt.Errorf("the agent's cluster: %w", err)
	}
	report.Leftovers = countLeftovers(works)
	report.Leader, err = o.agent.stockLeader(ctx, site, o.cluster)
	if err != nil {
		return err
	}
	for _, work := range works {
		leftovers := handback.Leftovers(work)
		if len(leftovers) == 0 {
			continue
		}
		// The lease may change hands while many works are written.
		report.Leader, err = o.agent.stockLeader(ctx, site, o.cluster)
		if err != nil {
			return err
		}
		_, err = collection.Patch(work.Name, types.JSONPatchType, removalPatch(work, leftovers), "status").Param("fieldManager", fieldManager).Do(ctx)
		if err != nil && !kube.Gone(err) {
			return fmt.Errorf("remove the conditions of work %s: %w", work.Name, err)
		}
		report.Leftovers -= len(leftovers)
		report.Removed = append(report.Removed, removal{work.Name, leftovers})
	}
	return nil
}

func countLeftovers(works []*workv1.ManifestWork) (count int) {
	for _, work := range works {
		count += len(handback.Leftovers(work))
	}
	return count
}

// removalPatch removes from the end, so that the earlier indexes hold.
func removalPatch(work *workv1.ManifestWork, leftovers []handback.Leftover) []kube.Change {
	patch := []kube.Change{kube.Put("/metadata/resourceVersion", work.ResourceVersion)}
	for _, leftover := range slices.Backward(leftovers) {
		patch = append(patch, kube.Change{Op: "remove", Path: leftover.Pointer})
	}
	return patch
}

func (o *handbackOptions) print(report handbackReport) {
	unfit := 0
	for _, review := range report.Works {
		unfit += min(len(review.Problems), 1)
		say(o.Out, review.Work+":")
		for _, problem := range review.Problems {
			say(o.Out, "  - "+problem)
		}
		for _, warning := range review.Warnings {
			say(o.Out, "  - warning: "+warning)
		}
	}
	say(o.Out, fmt.Sprintf("Works of %s that OCM's agent can't run: %d", o.cluster, unfit))
	if report.Leader != "" {
		say(o.Out, "OCM's agent leads, as "+report.Leader+".")
	}
	for _, removed := range report.Removed {
		var names []string
		for _, c := range removed.Conditions {
			names = append(names, strings.TrimSuffix(c.Type+" of "+c.Manifest, " of "))
		}
		say(o.Out, "Removed from "+removed.Work+": "+source.Abridge(names))
	}
	say(o.Out, fmt.Sprint("Conditions of Bespoke's that are left: ", report.Leftovers))
	if report.Leftovers > 0 && !o.remove {
		say(o.Out, "Once OCM's agent leads, run this with --remove-conditions and --agent-context.")
	}
}
