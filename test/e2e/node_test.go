//go:build e2e

package e2e

import (
	"context"
	"fmt"
	"net"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	"golang.org/x/sys/unix"
	corev1 "k8s.io/api/core/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/bespoke-agent/bespoke/internal/release/image"
	"github.com/bespoke-agent/bespoke/test/fleet"
	"github.com/bespoke-agent/bespoke/test/fleet/assets"
	"github.com/bespoke-agent/bespoke/test/must"
)

const (
	// gateway is the address of the bridge that isolate makes.
	gateway       = "10.200.0.1"
	nodeName      = "node"
	workloadImage = "localhost/workload:test"
)

// startFleet runs a hub, and a spoke with a real node that has the images.
func startFleet(ctx context.Context) *fleet.Fleet {
	var sysctl unix.Statfs_t
	Expect(unix.Statfs("/proc/sys/kernel/panic", &sysctl)).To(Succeed())
	Expect(sysctl.Type).NotTo(BeEquivalentTo(unix.PROC_SUPER_MAGIC), "A kubelet would change this machine: use `make test-e2e`")

	controllers := append(fleet.WorkloadControllers(), "root-ca-cert-publisher", "nodelifecycle", "endpointslice", "disruption")
	f := must.Get(fleet.Start(ctx, fleet.Options{
		Spokes:     []fleet.SpokeOptions{{Name: clusterName, Controllers: controllers}},
		PodGateway: net.ParseIP(gateway),
	}))
	DeferCleanup(f.Stop)
	startContainerd(ctx, f)
	startNode(ctx, f)
	return f
}

func testdata(f *fleet.Fleet, name string) string {
	return filepath.Join(f.Root, "test/e2e/testdata", name)
}

func startContainerd(ctx context.Context, f *fleet.Fleet) {
	ctr := func(ctx context.Context, args ...string) error {
		if output, err := exec.CommandContext(ctx, "ctr", append([]string{"--namespace=k8s.io"}, args...)...).CombinedOutput(); err != nil {
			return fmt.Errorf("ctr %v: %w\n%s", args, err, output)
		}
		return nil
	}
	Expect(os.Symlink(os.Getenv("CNI_PATH"), "/run/cni-plugins")).To(Succeed())
	Expect(os.Mkdir("/run/cni-config", 0o755)).To(Succeed())
	Expect(os.Symlink(testdata(f, "bridge.conflist"), "/run/cni-config/bridge.conflist")).To(Succeed())
	serving := func(ctx context.Context) error { return ctr(ctx, "version") }
	Expect(f.Run(ctx, serving, "containerd", "--config="+testdata(f, "containerd.toml"))).To(Succeed())

	workload := filepath.Join(f.Dir, "workload.tar")
	Expect(image.Spec{
		Reference: workloadImage, Arch: runtime.GOARCH, Command: []string{"/workload"},
		Programs: map[string]string{"workload": filepath.Join(f.Root, ".tools/e2e/workload")},
	}.Write(workload)).To(Succeed())
	for _, archive := range []string{workload, filepath.Join(f.Root, "dist", "bespoke-image-"+runtime.GOARCH+".tar")} {
		Expect(ctr(ctx, "images", "import", archive)).To(Succeed())
	}
}

func startNode(ctx context.Context, f *fleet.Fleet) {
	spoke := f.Spokes[0]
	binaries := must.Get(assets.NewFetcher(filepath.Join(f.Root, ".tools"), nil).EnsureNode(ctx))
	run := func(ready func(context.Context) error, name string, flags ...string) {
		GinkgoHelper()
		Expect(f.Run(ctx, ready, filepath.Join(binaries, name), append(flags, "--kubeconfig="+spoke.Kubeconfig)...)).To(Succeed())
	}
	schedulable := func(ctx context.Context) error {
		var node corev1.Node
		if err := spoke.Client.Get(ctx, client.ObjectKey{Name: nodeName}, &node); err != nil {
			return err
		}
		if len(node.Spec.Taints) > 0 {
			return fmt.Errorf("the node has the taints %v", node.Spec.Taints)
		}
		return nil
	}
	proxying := func(ctx context.Context) error {
		connection, err := (&net.Dialer{Timeout: polling}).DialContext(ctx, "tcp", "10.96.0.1:443")
		if err != nil {
			return err
		}
		return connection.Close()
	}
	run(nil, assets.Scheduler, "--leader-elect=false", "--secure-port=0")
	run(schedulable, assets.Kubelet, "--config="+testdata(f, "kubelet.yaml"), "--hostname-override="+nodeName, "--node-ip="+gateway)
	// The zeros keep it from tuning the machine.
	run(proxying, assets.Proxy, "--proxy-mode=nftables", "--hostname-override="+nodeName, "--cluster-cidr="+gateway+"/24",
		"--oom-score-adj=0", "--conntrack-max-per-core=0", "--conntrack-tcp-timeout-established=0", "--conntrack-tcp-timeout-close-wait=0")
}
