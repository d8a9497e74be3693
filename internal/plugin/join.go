package plugin

import (
	"cmp"
	"context"
	"fmt"
	"time"

	"github.com/spf13/cobra"
	authenticationv1 "k8s.io/api/authentication/v1"
	corev1 "k8s.io/api/core/v1"
	rbacv1 "k8s.io/api/rbac/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/validation"
	rbacconfig "k8s.io/client-go/applyconfigurations/rbac/v1"
	"k8s.io/client-go/kubernetes"
	"k8s.io/client-go/rest"
	kubeconfig "k8s.io/client-go/tools/clientcmd/api/v1"
	clusterclient "open-cluster-management.io/api/client/cluster/clientset/versioned/typed/cluster/v1"
	clusterv1 "open-cluster-management.io/api/cluster/v1"
	workv1 "open-cluster-management.io/api/work/v1"

	"github.com/bespoke-agent/bespoke/api/v1alpha1"
)

// identity names the agent's service account, role and binding in its cluster's namespace.
const identity = "bespoke-agent"

// joinOptions runs `kubectl bespoke join`.
type joinOptions struct {
	*session
	server   string
	labels   map[string]string
	lifetime time.Duration
}

func (o *joinOptions) command() *cobra.Command {
	command := &cobra.Command{
		Use: "join CLUSTER", Short: "Add a cluster to a standalone hub, and print its agent's kubeconfig", Args: cobra.ExactArgs(1),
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
	if faults := validation.IsDNS1123Label(o.cluster); len(faults) > 0 {
		return fmt.Errorf("the name %q: %s", o.cluster, faults[0])
	}
	if o.cluster == "managed-clusters" {
		return fmt.Errorf("the name %s is that of a group which OCM puts every cluster in", o.cluster)
	}
	config, err := o.hubConfig()
	if err != nil {
		return err
	}
	kube, err := kubernetes.NewForConfig(config)
	if err != nil {
		return err
	}
	if err := o.register(ctx, config, kube); err != nil {
		return err
	}
	if err := o.grant(ctx, kube); err != nil {
		return fmt.Errorf("grant the agent its rights: %w", err)
	}
	token, err := kube.CoreV1().ServiceAccounts(o.cluster).CreateToken(ctx, identity, &authenticationv1.TokenRequest{
		Spec: authenticationv1.TokenRequestSpec{ExpirationSeconds: new(int64(o.lifetime.Seconds()))},
	}, metav1.CreateOptions{})
	if err != nil {
		return fmt.Errorf("issue the agent's credential: %w", err)
	}
	if err := rest.LoadTLSFiles(config); err != nil {
		return err
	}
	fmt.Fprintf(o.ErrOut, "The credential lasts until %s. To renew it, run this again and give the agent the new kubeconfig.\n",
		token.Status.ExpirationTimestamp.UTC().Format(time.RFC3339))
	return o.emit(kubeconfig.Config{
		APIVersion: "v1", Kind: "Config", CurrentContext: "hub",
		Clusters: []kubeconfig.NamedCluster{{Name: "hub", Cluster: kubeconfig.Cluster{
			Server: cmp.Or(o.server, config.Host), CertificateAuthorityData: config.CAData, TLSServerName: config.ServerName,
		}}},
		AuthInfos: []kubeconfig.NamedAuthInfo{{Name: o.cluster, AuthInfo: kubeconfig.AuthInfo{Token: token.Status.Token}}},
		Contexts:  []kubeconfig.NamedContext{{Name: "hub", Context: kubeconfig.Context{Cluster: "hub", AuthInfo: o.cluster, Namespace: o.cluster}}},
	})
}

// register creates what is missing, and changes nothing that exists.
func (o *joinOptions) register(ctx context.Context, config *rest.Config, kube kubernetes.Interface) error {
	clusters, err := clusterclient.NewForConfig(config)
	if err != nil {
		return err
	}
	_, err = clusters.ManagedClusters().Create(ctx, &clusterv1.ManagedCluster{
		ObjectMeta: metav1.ObjectMeta{Name: o.cluster, Labels: o.labels}, Spec: clusterv1.ManagedClusterSpec{HubAcceptsClient: true},
	}, metav1.CreateOptions{})
	if apierrors.IsNotFound(err) {
		return fmt.Errorf("the hub has no ManagedClusters; install the bespoke-hub chart with standalone=true: %w", err)
	}
	if err == nil || apierrors.IsAlreadyExists(err) {
		_, err = kube.CoreV1().Namespaces().Create(ctx, &corev1.Namespace{ObjectMeta: metav1.ObjectMeta{Name: o.cluster}}, metav1.CreateOptions{})
	}
	if err == nil || apierrors.IsAlreadyExists(err) {
		_, err = kube.CoreV1().ServiceAccounts(o.cluster).Create(ctx, &corev1.ServiceAccount{ObjectMeta: metav1.ObjectMeta{Name: identity}}, metav1.CreateOptions{})
	}
	if err != nil && !apierrors.IsAlreadyExists(err) {
		return fmt.Errorf("register the cluster: %w", err)
	}
	return nil
}

func (o *joinOptions) grant(ctx context.Context, kube kubernetes.Interface) error {
	rbac, options, own := kube.RbacV1(), metav1.ApplyOptions{FieldManager: fieldManager, Force: true}, identity+":"+o.cluster
	rule := func(group, resource string, verbs ...string) *rbacconfig.PolicyRuleApplyConfiguration {
		return rbacconfig.PolicyRule().WithAPIGroups(group).WithResources(resource).WithVerbs(verbs...)
	}
	role := func(kind, name string) *rbacconfig.RoleRefApplyConfiguration {
		return rbacconfig.RoleRef().WithAPIGroup(rbacv1.GroupName).WithKind(kind).WithName(name)
	}
	agent := rbacconfig.Subject().WithKind(rbacv1.ServiceAccountKind).WithNamespace(o.cluster).WithName(identity)
	if _, err := rbac.Roles(o.cluster).Apply(ctx, rbacconfig.Role(identity, o.cluster).WithRules(
		rule(workv1.GroupName, "manifestworks", "get", "list", "watch", "patch"), rule(workv1.GroupName, "manifestworks/status", "patch"),
		rule(v1alpha1.GroupName, "overridesets", "get", "list", "watch"), rule(v1alpha1.GroupName, "overridesets/status", "patch"),
	), options); err != nil {
		return err
	}
	if _, err := rbac.ClusterRoles().Apply(ctx, rbacconfig.ClusterRole(own).WithRules(
		rule(clusterv1.GroupName, "managedclusters", "get", "list", "watch").WithResourceNames(o.cluster),
	), options); err != nil {
		return err
	}
	if _, err := rbac.RoleBindings(o.cluster).Apply(ctx, rbacconfig.RoleBinding(identity, o.cluster).WithRoleRef(role("Role", identity)).WithSubjects(agent), options); err != nil {
		return err
	}
	_, err := rbac.ClusterRoleBindings().Apply(ctx, rbacconfig.ClusterRoleBinding(own).WithRoleRef(role("ClusterRole", own)).WithSubjects(agent), options)
	return err
}
