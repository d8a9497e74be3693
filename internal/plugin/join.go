package plugin

import (
	"cmp"
	"context"
	"encoding/json"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/spf13/cobra"
	authenticationv1 "k8s.io/api/authentication/v1"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/validation"
	"k8s.io/client-go/kubernetes"
	"k8s.io/client-go/rest"
	kubeconfig "k8s.io/client-go/tools/clientcmd/api/v1"
	"k8s.io/client-go/util/retry"
	clusterclient "open-cluster-management.io/api/client/cluster/clientset/versioned/typed/cluster/v1"
	clusterv1 "open-cluster-management.io/api/cluster/v1"

	"github.com/bespoke-agent/bespoke/api/v1alpha1"
	"github.com/bespoke-agent/bespoke/internal/credential"
	"github.com/bespoke-agent/bespoke/internal/kube"
	"github.com/bespoke-agent/bespoke/internal/liveness"
	"github.com/bespoke-agent/bespoke/internal/plugin/membership"
)

// joinOptions runs `kubectl bespoke join`.
type joinOptions struct {
	*session
	server   string
	labels   map[string]string
	lifetime time.Duration
}

func (o *joinOptions) command() *cobra.Command {
	command := &cobra.Command{
		Use: "join CLUSTER", Short: "Add a cluster to a standalone hub, and print its kubeconfig", Args: cobra.ExactArgs(1),
		Example: "  kubectl bespoke join edge-7 --label region=eu > edge-7.kubeconfig",
		RunE: func(command *cobra.Command, args []string) error {
			o.cluster = args[0]
			return o.run(command.Context())
		},
	}
	command.Flags().StringToStringVar(&o.labels, "label", nil, "A label for a new ManagedCluster, as KEY=VALUE; repeatable")
	command.Flags().StringVar(&o.server, "hub-url", "", "The hub's address as the cluster's pods reach it (default: the one in use)")
	command.Flags().DurationVar(&o.lifetime, "duration", 365*24*time.Hour, "How long the credential lasts, if the hub allows that")
	return command
}

func (o *joinOptions) run(ctx context.Context) error {
	if err := checkClusterName(o.cluster); err != nil {
		return err
	}
	if o.cluster == "managed-clusters" {
		return fmt.Errorf("the name %s is that of a group which OCM puts every cluster in", o.cluster)
	}
	// The server would refuse it too, but only after the cluster is registered and placements select it.
	if o.lifetime < credential.MinLifetime {
		return fmt.Errorf("--duration must be at least %s, not %s", credential.MinLifetime, o.lifetime)
	}
	config, err := o.hubConfig()
	if err != nil {
		return err
	}
	typed, clusters, err := membershipClients(config)
	if err != nil {
		return err
	}
	cluster, err := o.register(ctx, clusters, typed)
	if err != nil {
		return err
	}
	agent := access{typed, o.cluster}
	ofOCM, err := leaseIsOCMs(ctx, agent, cluster)
	if err != nil {
		return err
	}
	token, err := typed.CoreV1().ServiceAccounts(o.cluster).CreateToken(ctx, identity, &authenticationv1.TokenRequest{
		Spec: authenticationv1.TokenRequestSpec{ExpirationSeconds: new(int64(o.lifetime.Seconds()))},
	}, metav1.CreateOptions{})
	if err != nil {
		return fmt.Errorf("issue the agent's credential: %w", err)
	}
	if err := rest.LoadTLSFiles(config); err != nil {
		return err
	}
	if err := admit(ctx, clusters, agent, !ofOCM); err != nil {
		return err
	}
	renewal := "The agent renews it at half its life."
	if ofOCM {
		renewal = "To renew it, run this again and give the agent the new kubeconfig."
		o.printNotes("OCM's registration manages " + o.cluster + ", so the agent renews neither the cluster's lease nor this credential. " +
			"If you have removed OCM, run this again once that lease has run out, which takes five of its periods")
	}
	say(o.ErrOut, "The credential lasts until "+token.Status.ExpirationTimestamp.UTC().Format(time.RFC3339)+". "+renewal)
	return o.emit(kubeconfig.Config{
		APIVersion: "v1", Kind: "Config", CurrentContext: "hub",
		Clusters: []kubeconfig.NamedCluster{{Name: "hub", Cluster: kubeconfig.Cluster{
			Server: cmp.Or(o.server, config.Host), CertificateAuthorityData: config.CAData, TLSServerName: config.ServerName,
		}}},
		AuthInfos: []kubeconfig.NamedAuthInfo{{Name: o.cluster, AuthInfo: kubeconfig.AuthInfo{Token: token.Status.Token}}},
		Contexts:  []kubeconfig.NamedContext{{Name: "hub", Context: kubeconfig.Context{Cluster: "hub", AuthInfo: o.cluster, Namespace: o.cluster}}},
	})
}

func membershipClients(config *rest.Config) (*kubernetes.Clientset, clusterclient.ManagedClusterInterface, error) {
	typed, err := kubernetes.NewForConfig(config)
	if err != nil {
		return nil, nil, err
	}
	clusters, err := clusterclient.NewForConfig(config)
	if err != nil {
		return nil, nil, err
	}
	return typed, clusters.ManagedClusters(), nil
}

func checkClusterName(name string) error {
	if faults := validation.IsDNS1123Label(name); len(faults) > 0 {
		return fmt.Errorf("the name %q: %s", name, faults[0])
	}
	return nil
}

// register creates what is missing, and changes nothing that exists.
func (o *joinOptions) register(ctx context.Context, clusters clusterclient.ManagedClusterInterface, typed kubernetes.Interface) (*clusterv1.ManagedCluster, error) {
	cluster, err := clusters.Create(ctx, &clusterv1.ManagedCluster{
		ObjectMeta: metav1.ObjectMeta{Name: o.cluster, Labels: o.labels}, Spec: clusterv1.ManagedClusterSpec{HubAcceptsClient: true},
	}, metav1.CreateOptions{})
	if apierrors.IsNotFound(err) {
		return nil, fmt.Errorf("the hub has no ManagedClusters; install the bespoke-hub chart with standalone=true: %w", err)
	}
	if apierrors.IsAlreadyExists(err) {
		cluster, err = clusters.Get(ctx, o.cluster, metav1.GetOptions{})
	}
	if err == nil && cluster.DeletionTimestamp != nil {
		return nil, fmt.Errorf("the ManagedCluster %s is being deleted, and waits for the finalizers %s", o.cluster, strings.Join(cluster.Finalizers, ", "))
	}
	if err == nil {
		_, err = typed.CoreV1().Namespaces().Create(ctx, &corev1.Namespace{ObjectMeta: metav1.ObjectMeta{Name: o.cluster}}, metav1.CreateOptions{})
	}
	if err == nil || apierrors.IsAlreadyExists(err) {
		_, err = typed.CoreV1().ServiceAccounts(o.cluster).Create(ctx, &corev1.ServiceAccount{ObjectMeta: metav1.ObjectMeta{Name: identity}}, metav1.CreateOptions{})
	}
	if err != nil && !apierrors.IsAlreadyExists(err) {
		return nil, fmt.Errorf("register the cluster: %w", err)
	}
	return cluster, nil
}

// leaseIsOCMs reports whether OCM's registration still looks after a cluster. Renewals by Bespoke's agent would then hide
// that the registration agent has stopped.
func leaseIsOCMs(ctx context.Context, agent access, cluster *clusterv1.ManagedCluster) (bool, error) {
	if !liveness.AcceptedByOCM(cluster) {
		return false, nil
	}
	lease, err := agent.lease(ctx)
	if err != nil {
		return false, err
	}
	// OCM's hub also accepts a cluster that join has made, and which has no registration agent.
	if renewed := membership.RenewedByOCM(cluster, lease, time.Now()); renewed || liveness.Joined(cluster) {
		return renewed, nil
	}
	return agent.ocmRuns(ctx)
}

// admit gives the agent its rights and its lease. The annotation comes last, since a running agent acts on it at once.
func admit(ctx context.Context, clusters clusterclient.ManagedClusterInterface, agent access, monitored bool) error {
	if err := agent.grant(ctx, monitored); err != nil {
		return fmt.Errorf("grant the agent its rights: %w", err)
	}
	annotations := map[string]*string{v1alpha1.JoinedKey: nil, v1alpha1.LeavingKey: nil}
	if monitored {
		if err := agent.createLease(ctx); err != nil {
			return err
		}
		if err := retry.RetryOnConflict(retry.DefaultRetry, func() error { return removeAwayTaints(ctx, clusters, agent.cluster) }); err != nil {
			return fmt.Errorf("remove the taints that OCM left on the ManagedCluster: %w", err)
		}
		annotations[v1alpha1.JoinedKey] = new("true")
	}
	return annotate(ctx, clusters, &metav1.ObjectMeta{Name: agent.cluster}, annotations)
}

// removeAwayTaints does what only OCM's hub would. With such a taint the agent takes its cluster for away, and keeps
// the objects of every replica set's work that is deleted.
func removeAwayTaints(ctx context.Context, clusters clusterclient.ManagedClusterInterface, name string) error {
	cluster, err := clusters.Get(ctx, name, metav1.GetOptions{})
	if err != nil || !slices.ContainsFunc(cluster.Spec.Taints, liveness.MeansAway) {
		return err
	}
	body, err := json.Marshal([]kube.Change{
		kube.Put("/spec/taints", slices.DeleteFunc(cluster.Spec.Taints, liveness.MeansAway)), kube.Put("/metadata/resourceVersion", cluster.ResourceVersion),
	})
	if err == nil {
		_, err = clusters.Patch(ctx, name, types.JSONPatchType, body, metav1.PatchOptions{FieldManager: fieldManager})
	}
	return err
}

// annotate removes the annotations whose value is nil. If the cluster was read with a resource version, it must still have that.
func annotate(ctx context.Context, clusters clusterclient.ManagedClusterInterface, cluster metav1.Object, annotations map[string]*string) error {
	var patch annotationPatch
	patch.Metadata.ResourceVersion, patch.Metadata.Annotations = cluster.GetResourceVersion(), annotations
	body, err := json.Marshal(patch)
	if err == nil {
		_, err = clusters.Patch(ctx, cluster.GetName(), types.MergePatchType, body, metav1.PatchOptions{FieldManager: fieldManager})
	}
	if err != nil {
		return fmt.Errorf("annotate the ManagedCluster: %w", err)
	}
	return nil
}
