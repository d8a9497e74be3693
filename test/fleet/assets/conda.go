package assets

import (
	"context"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"time"
)

func findConda() (string, bool) {
	for _, name := range []string{"micromamba", "mamba", "conda"} {
		if path, err := exec.LookPath(name); err == nil {
			return path, true
		}
	}
	return "", false
}

// fromConda installs the packages into env and copies the binaries out of it. They are statically
// linked, so they need nothing else from there.
func (f Fetcher) fromConda(ctx context.Context, conda string, lock *os.File, env, staged string) error {
	fmt.Fprintf(f.Progress, "Fetching Kubernetes %s and etcd %s from conda-forge with %s\n",
		KubernetesVersion, EtcdVersion, filepath.Base(conda))
	cmd := exec.CommandContext(ctx, conda, "create", "--yes", "--quiet", "--prefix", env,
		"--override-channels", "--channel", "conda-forge",
		"etcd="+EtcdVersion, "kubernetes-server="+KubernetesVersion, "kubernetes-client="+KubernetesVersion)
	// An installer that outlives this process keeps the lock, so the next fetch waits for it.
	cmd.ExtraFiles = []*os.File{lock}
	cmd.WaitDelay = time.Second
	if output, err := cmd.CombinedOutput(); err != nil {
		return fmt.Errorf("%s create: %w\n%s", filepath.Base(conda), err, output)
	}
	for _, name := range []string{Etcd, APIServer, ControllerManager, Kubectl} {
		if err := copyExecutable(filepath.Join(env, "bin", name), filepath.Join(staged, name)); err != nil {
			return err
		}
	}
	return nil
}

func copyExecutable(from, to string) error {
	source, err := os.Open(from)
	if err != nil {
		return err
	}
	defer source.Close()
	return writeExecutable(to, source)
}
