package fleet

import (
	"bytes"
	"context"
	"fmt"
	"os/exec"
	"path/filepath"
	"strings"
	"sync"

	"github.com/bespoke-agent/bespoke/internal/engine"
)

const (
	projectModule = "github.com/bespoke-agent/bespoke"
	ocmModule     = "open-cluster-management.io/api"
)

// Build brings bin/<name> up to date with cmd/<name>, so that a suite run with plain `go test`
// never meets a stale binary, and returns its path.
func Build(ctx context.Context, name string) (string, error) {
	root, err := moduleDir(ctx, projectModule)
	if err != nil {
		return "", err
	}
	binary := filepath.Join(root, "bin", name)
	args := []string{"build", "-o", binary}
	if name == engine.ProgramName || name == "kubectl-bespoke" {
		// The race detector's shadow memory doesn't fit in the limit that the engine sets itself.
		args = append(args, "-race=false")
	}
	if _, err := runGo(ctx, append(args, projectModule+"/cmd/"+name)...); err != nil {
		return "", err
	}
	return binary, nil
}

// BuildOnce returns a function that calls Build the first time, for specs that may run in any order.
func BuildOnce(name string) func() (string, error) {
	return sync.OnceValues(func() (string, error) { return Build(context.Background(), name) })
}

func moduleDir(ctx context.Context, module string) (string, error) {
	dir, err := runGo(ctx, "list", "-m", "-f", "{{.Dir}}", module)
	if err == nil && dir == "" {
		return "", fmt.Errorf("module %s is not on disk: run `go mod download`", module)
	}
	return dir, err
}

func runGo(ctx context.Context, args ...string) (string, error) {
	var stderr bytes.Buffer
	cmd := exec.CommandContext(ctx, "go", args...)
	cmd.Stderr = &stderr
	out, err := cmd.Output()
	if err != nil {
		return "", fmt.Errorf("go %s: %w\n%s", strings.Join(args, " "), err, &stderr)
	}
	return strings.TrimSpace(string(out)), nil
}
