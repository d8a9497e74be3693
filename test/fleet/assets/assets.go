// Package assets finds the programs that the suites run (a control plane, a node's daemons and Helm),
// and fetches pinned versions of them when the machine has none.
package assets

import (
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"runtime"
	"syscall"
	"time"
)

// The binaries' file names.
const (
	Etcd              = "etcd"
	APIServer         = "kube-apiserver"
	ControllerManager = "kube-controller-manager"
	Kubectl           = "kubectl"
	Scheduler         = "kube-scheduler"
	Kubelet           = "kubelet"
	Proxy             = "kube-proxy"
	Helm              = "helm"
)

// The pinned versions, the same from either source.
const (
	EtcdVersion       = "3.4.16"
	KubernetesVersion = "1.34.3"
	HelmVersion       = "4.2.0"
)

const (
	lockRetry = 100 * time.Millisecond
	platform  = runtime.GOOS + "-" + runtime.GOARCH
)

// Fetcher provides the binaries.
type Fetcher struct {
	// Dir is where fetched binaries are kept, in a folder named after their versions.
	Dir string
	// EtcdReleases, KubernetesReleases and HelmReleases are the base URLs of the projects' releases.
	EtcdReleases       string
	KubernetesReleases string
	HelmReleases       string
	// Progress receives a line for each download.
	Progress io.Writer
}

// kit is a set of binaries that is fetched as one, into one folder.
type kit struct {
	// name holds the versions.
	name string
	// packages are conda-forge's, with their versions.
	packages []string
	binaries []binary
}

// NewFetcher returns a Fetcher for the official releases. progress may be nil.
func NewFetcher(dir string, progress io.Writer) Fetcher {
	if progress == nil {
		progress = io.Discard
	}
	return Fetcher{
		Dir:                dir,
		EtcdReleases:       "https://github.com/etcd-io/etcd/releases/download",
		KubernetesReleases: "https://dl.k8s.io/release",
		HelmReleases:       "https://get.helm.sh",
		Progress:           progress,
	}
}

// Ensure returns a folder that holds etcd, kube-apiserver and kube-controller-manager. That is
// KUBEBUILDER_ASSETS if it has all three. Otherwise they are fetched once, along with kubectl: from
// conda-forge if micromamba, mamba or conda is on PATH, else from the projects' releases.
//
// Any number of processes may call it at once, and the folder appears whole or not at all.
func (f Fetcher) Ensure(ctx context.Context) (string, error) {
	if dir := os.Getenv("KUBEBUILDER_ASSETS"); dir != "" && holds(dir, f.etcd(), f.kubernetes(APIServer), f.kubernetes(ControllerManager)) {
		return filepath.Abs(dir)
	}
	dir, err := f.ensure(ctx, kit{
		name:     "kubernetes-" + KubernetesVersion + "-etcd-" + EtcdVersion,
		packages: []string{"etcd=" + EtcdVersion, "kubernetes-server=" + KubernetesVersion, "kubernetes-client=" + KubernetesVersion},
		binaries: []binary{f.kubernetes(APIServer), f.kubernetes(ControllerManager), f.kubernetes(Kubectl), f.etcd()},
	})
	if err != nil {
		return "", fmt.Errorf("fetching the control plane (or set KUBEBUILDER_ASSETS to a folder with %s, %s and %s): %w",
			Etcd, APIServer, ControllerManager, err)
	}
	return dir, nil
}

// EnsureNode returns a folder that holds kube-scheduler, kubelet and kube-proxy, fetched as Ensure does.
func (f Fetcher) EnsureNode(ctx context.Context) (string, error) {
	dir, err := f.ensure(ctx, kit{
		name:     "node-" + KubernetesVersion,
		packages: []string{"kubernetes-server=" + KubernetesVersion, "kubernetes-node=" + KubernetesVersion},
		binaries: []binary{f.kubernetes(Scheduler), f.kubernetes(Kubelet), f.kubernetes(Proxy)},
	})
	if err != nil {
		return "", fmt.Errorf("fetching the node's programs: %w", err)
	}
	return dir, nil
}

// EnsureHelm returns the path of Helm: HELM if that is set, or else one fetched as Ensure does.
func (f Fetcher) EnsureHelm(ctx context.Context) (string, error) {
	if path := os.Getenv("HELM"); path != "" {
		return path, nil
	}
	dir, err := f.ensure(ctx, kit{name: "helm-" + HelmVersion, packages: []string{"kubernetes-helm=" + HelmVersion}, binaries: []binary{f.helm()}})
	if err != nil {
		return "", fmt.Errorf("fetching Helm (or set HELM to the path of one): %w", err)
	}
	return filepath.Join(dir, Helm), nil
}

func (f Fetcher) ensure(ctx context.Context, k kit) (string, error) {
	dir := filepath.Join(f.Dir, k.name+"-"+platform)
	if holds(dir, k.binaries...) {
		return dir, nil
	}
	return dir, f.fetch(ctx, k, dir)
}

func (f Fetcher) fetch(ctx context.Context, k kit, dir string) error {
	if err := os.MkdirAll(f.Dir, 0o755); err != nil {
		return err
	}
	lock, err := acquire(ctx, filepath.Join(f.Dir, "fetch.lock"))
	if err != nil {
		return err
	}
	defer lock.Close()
	if holds(dir, k.binaries...) {
		return nil
	}

	// Under the lock, whatever is in the scratch folder was left by a fetch that was killed.
	scratch := filepath.Join(f.Dir, "fetching")
	if err := os.RemoveAll(scratch); err != nil {
		return err
	}
	defer os.RemoveAll(scratch)
	staged := filepath.Join(scratch, "bin")
	if err := os.MkdirAll(staged, 0o755); err != nil {
		return err
	}
	if conda, found := findConda(); found {
		err = f.fromConda(ctx, k, conda, lock, filepath.Join(scratch, "env"), staged)
	} else {
		err = f.fromReleases(ctx, k, scratch, staged)
	}
	if err != nil {
		return err
	}
	if err := os.RemoveAll(dir); err != nil {
		return err
	}
	return os.Rename(staged, dir)
}

// acquire takes a lock that ends when the file is closed, and so also when its holder dies.
func acquire(ctx context.Context, path string) (*os.File, error) {
	file, err := os.OpenFile(path, os.O_CREATE|os.O_RDWR, 0o644)
	if err != nil {
		return nil, err
	}
	for ctx.Err() == nil {
		err := syscall.Flock(int(file.Fd()), syscall.LOCK_EX|syscall.LOCK_NB)
		if err == nil {
			return file, nil
		}
		if !errors.Is(err, syscall.EWOULDBLOCK) {
			return nil, errors.Join(fmt.Errorf("locking %s: %w", path, err), file.Close())
		}
		time.Sleep(lockRetry)
	}
	return nil, errors.Join(fmt.Errorf("waiting for another fetch: %w", ctx.Err()), file.Close())
}

func holds(dir string, binaries ...binary) bool {
	for _, b := range binaries {
		if info, err := os.Stat(filepath.Join(dir, b.name)); err != nil || !info.Mode().IsRegular() {
			return false
		}
	}
	return true
}

func writeExecutable(path string, content io.Reader) error {
	file, err := os.OpenFile(path, os.O_CREATE|os.O_WRONLY|os.O_TRUNC, 0o755)
	if err != nil {
		return err
	}
	_, err = io.Copy(file, content)
	return errors.Join(err, file.Close())
}
