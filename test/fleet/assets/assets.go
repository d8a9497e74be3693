// Package assets finds the control-plane binaries that a local fleet runs, and fetches pinned
// versions of them when the machine has none.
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
)

// The pinned versions, the same from either source.
const (
	EtcdVersion       = "3.4.16"
	KubernetesVersion = "1.34.3"
)

const lockRetry = 100 * time.Millisecond

// Fetcher provides the binaries.
type Fetcher struct {
	// Dir is where fetched binaries are kept, in a folder named after their versions.
	Dir string
	// EtcdReleases and KubernetesReleases are the base URLs of the projects' releases.
	EtcdReleases       string
	KubernetesReleases string
	// Progress receives a line for each download.
	Progress io.Writer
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
		Progress:           progress,
	}
}

// Ensure returns a folder that holds etcd, kube-apiserver and kube-controller-manager. That is
// KUBEBUILDER_ASSETS if it has all three. Otherwise they are fetched once, along with kubectl: from
// conda-forge if micromamba, mamba or conda is on PATH, else from the projects' releases.
//
// Any number of processes may call it at once, and the folder appears whole or not at all.
func (f Fetcher) Ensure(ctx context.Context) (string, error) {
	if dir := os.Getenv("KUBEBUILDER_ASSETS"); dir != "" && complete(dir) {
		return filepath.Abs(dir)
	}
	dir := filepath.Join(f.Dir, fmt.Sprintf("kubernetes-%s-etcd-%s-%s-%s", KubernetesVersion, EtcdVersion, runtime.GOOS, runtime.GOARCH))
	if complete(dir) {
		return dir, nil
	}
	if err := f.fetch(ctx, dir); err != nil {
		return "", fmt.Errorf("fetching the control plane (or set KUBEBUILDER_ASSETS to a folder with %s, %s and %s): %w",
			Etcd, APIServer, ControllerManager, err)
	}
	return dir, nil
}

func (f Fetcher) fetch(ctx context.Context, dir string) error {
	if err := os.MkdirAll(f.Dir, 0o755); err != nil {
		return err
	}
	lock, err := acquire(ctx, filepath.Join(f.Dir, "fetch.lock"))
	if err != nil {
		return err
	}
	defer lock.Close()
	if complete(dir) {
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
		err = f.fromConda(ctx, conda, lock, filepath.Join(scratch, "env"), staged)
	} else {
		err = f.fromReleases(ctx, scratch, staged)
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

func complete(dir string) bool {
	for _, name := range []string{Etcd, APIServer, ControllerManager} {
		if info, err := os.Stat(filepath.Join(dir, name)); err != nil || !info.Mode().IsRegular() {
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
