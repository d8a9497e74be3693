package fleet

import (
	"context"
	"fmt"
	"net"
	"os"
	"path/filepath"
	"strings"

	apiextensionsv1 "k8s.io/apiextensions-apiserver/pkg/apis/apiextensions/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apiserver/pkg/authentication/user"
	"k8s.io/client-go/dynamic"
	"k8s.io/client-go/kubernetes"
	clientgoscheme "k8s.io/client-go/kubernetes/scheme"
	"k8s.io/client-go/rest"
	clusterv1 "open-cluster-management.io/api/cluster/v1"
	clusterv1beta1 "open-cluster-management.io/api/cluster/v1beta1"
	clusterv1beta2 "open-cluster-management.io/api/cluster/v1beta2"
	workv1 "open-cluster-management.io/api/work/v1"
	workv1alpha1 "open-cluster-management.io/api/work/v1alpha1"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/envtest"

	"github.com/bespoke-agent/bespoke/test/fleet/assets"
)

const (
	// lazyCollection trades memory for time: garbage collection is much of a control plane's start.
	lazyCollection = "GOGC=300"
	// apiServiceIP is the first of the range of services, where pods look for their API server.
	apiServiceIP = "10.96.0.1"
)

// Cluster is one API server. Its kubeconfig, config and clients are the administrator's.
type Cluster struct {
	Name       string
	URL        string
	Kubeconfig string
	Config     *rest.Config
	// Client knows the built-in kinds, CRDs and OCM's kinds. Add others to Client.Scheme().
	Client  client.WithWatch
	Kube    kubernetes.Interface
	Dynamic dynamic.Interface

	fleet  *Fleet
	dir    string
	server *process
}

func (f *Fleet) startCluster(ctx context.Context, name string, crds []string) (*Cluster, error) {
	address, err := FreeAddress()
	if err != nil {
		return nil, err
	}
	if f.podGateway != nil {
		address = strings.Replace(address, loopback, f.podGateway.String(), 1)
	}
	c := &Cluster{Name: name, URL: "https://" + address, fleet: f, dir: filepath.Join(f.Dir, "clusters", name)}
	if err := os.MkdirAll(filepath.Dir(c.dir), 0o700); err != nil {
		return nil, err
	}
	// This fails if two clusters have one name, which would also give them one etcd prefix.
	if err := os.Mkdir(c.dir, 0o700); err != nil {
		return nil, err
	}
	if err := c.connect(); err != nil {
		return nil, err
	}
	if err := c.startAPIServer(ctx, address); err != nil {
		return nil, err
	}
	return c, c.InstallCRDs(crds...)
}

func (c *Cluster) connect() error {
	admin, err := c.NewUser("admin", user.SystemPrivilegedGroup)
	if err != nil {
		return err
	}
	c.Kubeconfig, c.Config = admin.Kubeconfig, admin.Config

	scheme := runtime.NewScheme()
	kinds := runtime.NewSchemeBuilder(clientgoscheme.AddToScheme, apiextensionsv1.AddToScheme,
		workv1.Install, workv1alpha1.Install, clusterv1.Install, clusterv1beta1.Install, clusterv1beta2.Install)
	if err := kinds.AddToScheme(scheme); err != nil {
		return err
	}
	if c.Client, err = client.NewWithWatch(c.Config, client.Options{Scheme: scheme}); err != nil {
		return err
	}
	if c.Kube, err = kubernetes.NewForConfig(c.Config); err != nil {
		return err
	}
	c.Dynamic, err = dynamic.NewForConfig(c.Config)
	return err
}

func (c *Cluster) startAPIServer(ctx context.Context, address string) error {
	host, port, err := net.SplitHostPort(address)
	if err != nil {
		return err
	}
	policy := filepath.Join(c.dir, "audit-policy.yaml")
	if err := replaceFile(policy, []byte(auditPolicy)); err != nil {
		return err
	}
	var withoutPods []string
	if c.fleet.podGateway == nil {
		withoutPods = []string{
			// Endpoints may not hold a loopback address, so the server must not publish its own.
			"--endpoint-reconciler-type=none",
			// Pods would otherwise need the controller that gives each namespace a service account.
			"--disable-admission-plugins=ServiceAccount",
		}
	}
	ca := c.fleet.authority
	return c.runAPIServer(ctx, command{
		path: filepath.Join(c.fleet.Assets, assets.APIServer),
		log:  filepath.Join(c.dir, "apiserver.log"),
		env:  []string{lazyCollection},
		args: append([]string{
			"--etcd-servers=" + c.fleet.etcdURL,
			"--etcd-prefix=/" + c.Name,
			"--bind-address=" + host,
			"--secure-port=" + port,
			"--advertise-address=" + host,
			"--tls-cert-file=" + ca.servingCertPath,
			"--tls-private-key-file=" + ca.servingKeyPath,
			"--client-ca-file=" + ca.caPath,
			"--authorization-mode=RBAC",
			"--service-account-issuer=" + c.URL,
			"--service-account-key-file=" + ca.servingKeyPath,
			"--service-account-signing-key-file=" + ca.servingKeyPath,
			"--service-cluster-ip-range=10.96.0.0/16",
			"--allow-privileged",
			"--audit-policy-file=" + policy,
			"--audit-log-path=" + c.auditLog(),
			// In megabytes: large enough never to rotate.
			"--audit-log-maxsize=10000",
		}, withoutPods...),
	})
}

// Restart kills the API server, starts it again, and returns once it is ready.
func (c *Cluster) Restart(ctx context.Context) error {
	c.server.kill()
	return c.runAPIServer(ctx, c.server.command)
}

func (c *Cluster) runAPIServer(ctx context.Context, server command) (err error) {
	if c.server, err = c.fleet.run(server); err != nil {
		return err
	}
	return c.server.await(ctx, func(ctx context.Context) error {
		if err := c.Kube.Discovery().RESTClient().Get().AbsPath("/readyz").Do(ctx).Error(); err != nil {
			return err
		}
		// The server creates its system namespaces in the background, default among the last.
		return c.Kube.CoreV1().RESTClient().Get().Resource("namespaces").Name("default").Do(ctx).Error()
	})
}

// InstallCRDs installs the CRDs in the given files or folders, and waits until they are served.
func (c *Cluster) InstallCRDs(paths ...string) error {
	_, err := envtest.InstallCRDs(c.Config, envtest.CRDInstallOptions{
		Paths: paths, ErrorIfPathMissing: true, MaxTime: patience,
	})
	if err != nil {
		return fmt.Errorf("installing CRDs: %w", err)
	}
	return nil
}
