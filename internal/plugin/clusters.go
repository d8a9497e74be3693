package plugin

import (
	"cmp"
	"context"
	"fmt"
	"regexp"
	"slices"
	"strings"
	"text/tabwriter"
	"time"
	"unicode"

	"github.com/spf13/cobra"
	coordinationv1 "k8s.io/api/coordination/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/util/duration"
	clusterv1 "open-cluster-management.io/api/cluster/v1"
	workv1 "open-cluster-management.io/api/work/v1"

	"github.com/bespoke-agent/bespoke/internal/console"
	"github.com/bespoke-agent/bespoke/internal/credential"
	"github.com/bespoke-agent/bespoke/internal/kube"
	"github.com/bespoke-agent/bespoke/internal/livediff"
	"github.com/bespoke-agent/bespoke/internal/liveness"
	"github.com/bespoke-agent/bespoke/internal/plugin/membership"
	"github.com/bespoke-agent/bespoke/internal/plugin/source"
)

// These widths, with the columns that aren't cut and the gaps, fit in 80.
const nameWidth, kubernetesWidth, agentWidth = 20, 10, 8

// clustersOptions runs `kubectl bespoke clusters`.
type clustersOptions struct {
	*session
	selector string
}

func (o *clustersOptions) command() *cobra.Command {
	command := &cobra.Command{
		Use: "clusters", Short: "List the clusters, with their state, versions and works", Args: cobra.NoArgs,
		Example: "  kubectl bespoke clusters\n  kubectl bespoke clusters -l region=eu -o json",
		RunE:    func(command *cobra.Command, _ []string) error { return o.run(command.Context()) },
	}
	command.Flags().StringVarP(&o.selector, "selector", "l", "", "Only the clusters with these labels, as in region=eu")
	return command
}

func (o *clustersOptions) run(ctx context.Context) error {
	if _, err := labels.Parse(o.selector); err != nil {
		return fmt.Errorf("--selector: %w", err)
	}
	clusters, err := o.read(ctx)
	switch {
	case err != nil:
		return err
	case o.output != "":
		return o.emit(clusters)
	case len(clusters) == 0 && o.selector != "":
		o.printNotes("no cluster has the labels " + o.selector)
	case len(clusters) == 0:
		o.printNotes("the hub has no clusters; add one with kubectl bespoke join")
	default:
		return o.print(clusters, time.Now())
	}
	return nil
}

// read lists each resource once, whatever the size of the fleet.
func (o *clustersOptions) read(ctx context.Context) ([]membership.Cluster, error) {
	config, err := o.hubConfig()
	if err != nil {
		return nil, err
	}
	client, err := kube.NewClient(config, config.Timeout)
	if err != nil {
		return nil, err
	}
	managed, err := kube.List[*clusterv1.ManagedCluster](ctx, client.Collection(schema.GroupVersion(clusterv1.GroupVersion).WithResource("managedclusters"), ""), kube.ListOptions{LabelSelector: o.selector})
	if err != nil {
		return nil, notAHub(fmt.Errorf("read the hub's managedclusters: %w", err), config)
	}
	leases, leasesKnown := map[string]*coordinationv1.Lease{}, true
	for lease, err := range kube.Items[*coordinationv1.Lease](ctx, client.Collection(coordinationv1.SchemeGroupVersion.WithResource("leases"), ""), kube.ListOptions{FieldSelector: "metadata.name=" + liveness.LeaseName}) {
		switch {
		case apierrors.IsForbidden(err):
			leasesKnown = false
			o.printNotes("you may not list leases, so last contacts and agents' versions are unknown")
		case err != nil:
			return nil, fmt.Errorf("read the hub's leases: %w", err)
		default:
			leases[lease.Namespace] = lease
		}
	}
	works := map[string]membership.Works{}
	for work, err := range kube.Items[*workv1.ManifestWork](ctx, source.WorksOn(client, ""), kube.ListOptions{}) {
		if err != nil {
			return nil, fmt.Errorf("read the hub's manifestworks: %w", err)
		}
		if counts := works[work.Namespace]; !livediff.IsRequest(work) {
			counts.Count(work)
			works[work.Namespace] = counts
		}
	}
	clusters := make([]membership.Cluster, len(managed))
	for i, cluster := range managed {
		clusters[i] = membership.Describe(cluster, leases[cluster.Name], leasesKnown)
		clusters[i].Works = works[cluster.Name]
	}
	slices.SortFunc(clusters, func(a, b membership.Cluster) int { return cmp.Compare(a.Name, b.Name) })
	return clusters, nil
}

func (o *clustersOptions) print(clusters []membership.Cluster, now time.Time) error {
	var text strings.Builder
	table := tabwriter.NewWriter(&text, 0, 0, 2, ' ', 0)
	fmt.Fprintln(table, "NAME\tSTATE\tLAST SEEN\tKUBERNETES\tAGENT\tHEALTHY")
	// below has the lines that follow each row. They stay out of the table, whose columns they would break.
	below := make([][]string, 1, 1+len(clusters))
	pseudoVersion := regexp.MustCompile(`^v.*\d{14}-([0-9a-f]{7}).*`)
	for _, c := range clusters {
		name, works := c.Name, c.Works
		if len(name) > nameWidth {
			// A name is never cut, so a long one gets a line of its own.
			below[len(below)-1], name = append(below[len(below)-1], name), ""
		}
		release, _, _ := strings.Cut(c.AgentVersion, ",")
		fmt.Fprintf(table, "%s\t%s\t%s\t%s\t%s\t%d/%d\n", name, onlineState(c), contactOf(c, now), cell(c.KubernetesVersion, kubernetesWidth),
			cell(pseudoVersion.ReplaceAllString(release, "$1"), agentWidth), works.Healthy, works.Healthy+works.Progressing+works.Degraded+works.Deleting)
		below = append(below, detailLines(c, now))
	}
	if err := table.Flush(); err != nil {
		return err
	}
	for i, row := range strings.Split(strings.TrimSuffix(text.String(), "\n"), "\n") {
		if _, err := fmt.Fprintln(o.Out, strings.Join(append([]string{row}, below[i]...), "\n")); err != nil {
			return err
		}
	}
	return nil
}

func onlineState(c membership.Cluster) string {
	switch {
	case c.Leaving:
		return "Leaving"
	case c.Online:
		return "Online"
	}
	return "Offline"
}

func contactOf(c membership.Cluster, now time.Time) string {
	switch c.Contact {
	case membership.Seen:
		return duration.HumanDuration(max(now.Sub(c.LastSeen.Time), 0)) + " ago"
	case membership.NeverSeen:
		return "never"
	case membership.NotMonitored:
		return "not monitored"
	}
	return "unknown"
}

// detailLines tells of the works that aren't healthy, and of a credential that ends soon.
func detailLines(c membership.Cluster, now time.Time) (lines []string) {
	var counts []string
	for i, count := range []int{c.Works.Degraded, c.Works.Progressing, c.Works.Deleting} {
		if count > 0 {
			counts = append(counts, fmt.Sprint(count, " ", []string{"degraded", "progressing", "deleting"}[i]))
		}
	}
	if len(counts) > 0 {
		lines = append(lines, "  - works: "+strings.Join(counts, ", "))
	}
	if expires := c.CredentialExpires; expires != nil && expires.Sub(now) < credential.Notice {
		verb := "ends"
		if expires.Time.Before(now) {
			verb = "ended"
		}
		lines = append(lines, fmt.Sprintf("  - its credential %s at %s; join it again", verb, expires.UTC().Format(time.RFC3339)))
	}
	return lines
}

// cell fits a version that a cluster has supplied into a column. Versions are ASCII, whose characters are one cell wide.
func cell(text string, width int) string {
	text = strings.Map(func(r rune) rune {
		if r > unicode.MaxASCII {
			return '?'
		}
		return r
	}, console.Plain(text))
	if len(text) > width {
		return text[:width-1] + "~"
	}
	return cmp.Or(text, "-")
}
