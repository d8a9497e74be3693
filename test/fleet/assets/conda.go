package assets

import (
	"context"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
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

// fromConda installs the packages into env and copies the binaries out of it. They need no library
// from there.
func (f Fetcher) fromConda(ctx context.Context, k kit, conda string, lock *os.File, env, staged string) error {
	fmt.Fprintf(f.Progress, "Fetching %s from conda-forge with %s\n", strings.Join(k.packages, ", "), filepath.Base(conda))
	args := []string{"create", "--yes", "--quiet", "--prefix", env, "--override-channels", "--channel", "conda-forge"}
	cmd := exec.CommandContext(ctx, conda, append(args, k.packages...)...)
	// An installer that outlives this process keeps the lock, so the next fetch waits for it.
	cmd.ExtraFiles = []*os.File{lock}
	cmd.WaitDelay = time.Second
	if output, err := cmd.CombinedOutput(); err != nil {
		return fmt.Errorf("%s create: %w\n%s", filepath.Base(conda), err, output)
	}
	for _, b := range k.binaries {
		if err := copyExecutable(filepath.Join(env, "bin", b.name), filepath.Join(staged, b.name)); err != nil {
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
