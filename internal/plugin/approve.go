package plugin

import (
	"context"
	"errors"
	"fmt"
	"strings"

	"github.com/spf13/cobra"
	authenticationv1 "k8s.io/api/authentication/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/json"
	"k8s.io/client-go/util/retry"
	workv1 "open-cluster-management.io/api/work/v1"

	"github.com/bespoke-agent/bespoke/internal/console"
	"github.com/bespoke-agent/bespoke/internal/hub/rollout"
	"github.com/bespoke-agent/bespoke/internal/kube"
	"github.com/bespoke-agent/bespoke/internal/mirror"
	"github.com/bespoke-agent/bespoke/internal/plugin/progress"
	"github.com/bespoke-agent/bespoke/internal/plugin/source"
)

// workPrefix makes an argument the name of a ManifestWork, also where a set has that name.
const workPrefix = "work/"

// approvalReport is what approve prints.
type approvalReport struct {
	// By is empty if nothing awaited approval.
	By       string         `json:"by,omitempty"`
	Approved []approvedWork `json:"approved"`
}

type approvedWork struct {
	Cluster    string `json:"cluster"`
	Work       string `json:"work"`
	Generation int64  `json:"generation"`
}

// approveOptions runs `kubectl bespoke approve`.
type approveOptions struct {
	*session
	removals bool
}

func (o *approveOptions) command() *cobra.Command {
	command := &cobra.Command{
		Use: "approve SET|WORK [--cluster NAME | --removals]", Short: "Approve a revision that awaits it, or a set's removals", Args: cobra.ExactArgs(1),
		Long: "Approve the present generation of each work of a set that awaits approval, in your name. With --cluster, approve " +
			"only that cluster's work of the set or, if it has none, its ManifestWork of that name.\n\n" +
			"When over half of a set's clusters leave it, the standalone hub keeps their works. --removals has it delete them. " +
			"That covers only the clusters that have left by now, which `kubectl bespoke status SET` shows.",
		Example: "  kubectl bespoke approve shop\n  kubectl bespoke approve shop --cluster dev\n  kubectl bespoke approve shop --removals",
		RunE: func(command *cobra.Command, args []string) error {
			// An empty name, as from an unset variable, would stand for every cluster.
			if command.Flags().Changed("cluster") && o.cluster == "" {
				return errors.New("--cluster is empty; leave it out to approve on every cluster")
			}
			if o.removals {
				return o.approveRemovals(command.Context(), types.NamespacedName{Namespace: o.namespace(), Name: args[0]})
			}
			return o.approveRevisions(command.Context(), args[0])
		},
		ValidArgsFunction: o.completeSet,
	}
	o.addCluster(command, "Approve only on this cluster")
	command.Flags().BoolVar(&o.removals, "removals", false, "Approve the deletion of the works of the clusters that have left, and no revision")
	command.MarkFlagsMutuallyExclusive("cluster", "removals")
	return command
}

func (o *approveOptions) approveRevisions(ctx context.Context, name string) error {
	client, err := o.hubClient()
	if err != nil {
		return err
	}
	subject, works, err := o.findWorks(ctx, client, name)
	if err != nil {
		return err
	}
	report, awaiting := approvalReport{Approved: []approvedWork{}}, progress.AwaitingApproval(works)
	if len(awaiting) > 0 {
		if report.By, err = whoAmI(ctx, client); err != nil {
			return fmt.Errorf("nothing was approved, since the hub didn't say who you are: %w", err)
		}
	}
	var failures []string
	for _, work := range awaiting {
		if err := approveWork(ctx, client, work, report.By); err != nil {
			o.printNotes(fmt.Sprintf("%s is not approved: %v", source.Name(work), err))
			failures = append(failures, work.Namespace)
			continue
		}
		report.Approved = append(report.Approved, approvedWork{work.Namespace, work.Name, work.Generation})
	}
	switch {
	case o.output != "":
		err = o.emit(report)
	case len(awaiting) == 0:
		o.printIdle(subject, works)
	case len(report.Approved) > 0:
		say(o.Out, "Approved as "+report.By+":")
		for _, work := range report.Approved {
			fmt.Fprintf(o.Out, "  %s/%s, generation %d\n", work.Cluster, console.Plain(work.Work), work.Generation)
		}
	}
	if len(failures) > 0 {
		return fmt.Errorf("%s was not approved on %s", subject, source.Abridge(failures))
	}
	return err
}

// findWorks reads as little as it can, so that rights in one cluster's namespace are enough to approve there.
func (o *approveOptions) findWorks(ctx context.Context, client *kube.Client, name string) (subject string, works []*workv1.ManifestWork, err error) {
	name, onlyWork := strings.CutPrefix(name, workPrefix)
	set := types.NamespacedName{Namespace: o.namespace(), Name: name}
	if name == "" || onlyWork && o.cluster == "" {
		return "", nil, errors.New("name a ManifestWorkReplicaSet, or a ManifestWork and its --cluster")
	}
	if !onlyWork {
		works, err = kube.List[*workv1.ManifestWork](ctx, source.WorksOn(client, o.cluster), kube.ListOptions{LabelSelector: rollout.WorkSelector(set.Namespace, set.Name)})
		if err != nil {
			return "", nil, fmt.Errorf("read the hub's manifestworks: %w", err)
		}
	}
	switch {
	case len(works) > 0:
		return set.String(), works, nil
	case o.cluster == "":
		_, err := setsIn(client, set.Namespace).Get(name).Do(ctx)
		if apierrors.IsNotFound(err) {
			return "", nil, fmt.Errorf("namespace %s has no ManifestWorkReplicaSet %s; choose another with --namespace or, for a ManifestWork, give its --cluster", set.Namespace, name)
		}
		if err != nil {
			return "", nil, fmt.Errorf("no work belongs to %s, and that set can't be read: %w", set, err)
		}
		return set.String(), nil, nil
	}
	work, err := getWork(ctx, source.WorksOn(client, o.cluster), name)
	if kube.Gone(err) && !onlyWork {
		return "", nil, fmt.Errorf("cluster %s has no work of the set %s, and no ManifestWork %s", o.cluster, set, name)
	}
	if err != nil {
		return "", nil, fmt.Errorf("read the work %s of cluster %s: %w", name, o.cluster, err)
	}
	return "work " + name, []*workv1.ManifestWork{work}, nil
}

func getWork(ctx context.Context, works kube.Collection, name string) (*workv1.ManifestWork, error) {
	body, err := works.Get(name).Do(ctx)
	if err != nil {
		return nil, err
	}
	work := new(workv1.ManifestWork)
	return work, mirror.Unmarshal(body, work)
}

// whoAmI returns the user's name as the hub knows it, which no kubeconfig can tell.
func whoAmI(ctx context.Context, client *kube.Client) (string, error) {
	review := authenticationv1.SelfSubjectReview{TypeMeta: metav1.TypeMeta{APIVersion: authenticationv1.SchemeGroupVersion.String(), Kind: "SelfSubjectReview"}}
	body, err := client.Collection(authenticationv1.SchemeGroupVersion.WithResource("selfsubjectreviews"), "").Create(review).Do(ctx)
	if apierrors.IsNotFound(err) {
		return "a user whom the hub can't name (it serves no SelfSubjectReview)", nil
	}
	if err == nil {
		err = json.Unmarshal(body, &review)
	}
	return review.Status.UserInfo.Username, err
}

// approveWork writes only to a work that is as it was read. The agent may write other parts of the status
// meanwhile, so a conflict is retried for as long as the work awaits approval of what was seen.
func approveWork(ctx context.Context, client *kube.Client, seen *workv1.ManifestWork, user string) error {
	works, latest := source.WorksOn(client, seen.Namespace), seen
	err := retry.RetryOnConflict(retry.DefaultRetry, func() (err error) {
		if latest == nil {
			if latest, err = getWork(ctx, works, seen.Name); err != nil {
				return err
			}
		}
		var patch struct {
			Metadata kube.Metadata `json:"metadata"`
			Status   struct {
				Conditions []metav1.Condition `json:"conditions"`
			} `json:"status"`
		}
		patch.Metadata = kube.Unchanged(latest)
		patch.Status.Conditions, err = progress.Approve(seen, latest, user, metav1.Now())
		if err != nil {
			return err
		}
		latest = nil
		_, err = works.Patch(seen.Name, types.MergePatchType, patch, "status").Param("fieldManager", fieldManager).Do(ctx)
		return err
	})
	if apierrors.IsForbidden(err) {
		return fmt.Errorf("an approval takes the right to patch manifestworks/status in namespace %s: %w", seen.Namespace, err)
	}
	return err
}

func (o *approveOptions) printIdle(subject string, works []*workv1.ManifestWork) {
	if o.cluster != "" {
		subject += " on " + o.cluster
	}
	say(o.Out, "Nothing to approve: no revision of "+subject+" awaits approval.")
	say(o.Out, progress.WhyNoneAwaits(works)...)
}
