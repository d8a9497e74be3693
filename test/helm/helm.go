// Package helm runs the pinned Helm on the project's charts.
package helm

import (
	"bytes"
	"context"
	"fmt"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"strings"

	"github.com/bespoke-agent/bespoke/test/fleet/assets"
)

// The charts, as the docs name them from the project's root.
const (
	AgentChart = "./charts/bespoke-agent"
	HubChart   = "./charts/bespoke-hub"
)

// Helm runs in the project's root folder, and sees none of the user's settings or clusters.
type Helm struct {
	// Kubeconfig is that of the cluster to act on, if any.
	Kubeconfig string

	path, root, home string
}

// New fetches Helm if need be. What Helm caches goes into the folder home.
func New(ctx context.Context, root, home string, progress io.Writer) (Helm, error) {
	path, err := assets.NewFetcher(filepath.Join(root, ".tools"), progress).EnsureHelm(ctx)
	return Helm{Kubeconfig: os.DevNull, path: path, root: root, home: home}, err
}

// Run returns what Helm prints, or an error that quotes its complaint.
func (h Helm) Run(ctx context.Context, args ...string) (string, error) {
	var stderr bytes.Buffer
	cmd := exec.CommandContext(ctx, h.path, args...)
	cmd.Dir, cmd.Stderr, cmd.Env = h.root, &stderr, []string{"HOME=" + h.home, "KUBECONFIG=" + h.Kubeconfig}
	out, err := cmd.Output()
	if err != nil {
		return "", fmt.Errorf("helm %s: %w\n%s%s", strings.Join(args, " "), err, out, &stderr)
	}
	return string(out), nil
}
