// Command kubectl-bespoke is the kubectl plugin.
package main

import (
	"context"
	"fmt"
	"os"

	"k8s.io/cli-runtime/pkg/genericiooptions"
	_ "k8s.io/client-go/plugin/pkg/client/auth/oidc" // kubeconfigs that kubectl takes work here too

	"github.com/bespoke-agent/bespoke/internal/daemon"
	"github.com/bespoke-agent/bespoke/internal/engine"
	"github.com/bespoke-agent/bespoke/internal/engine/server"
	"github.com/bespoke-agent/bespoke/internal/plugin"
)

// engineCommand makes this program do the job of bespoke-helm, so that the plugin is a single file.
const engineCommand = "__engine"

func main() {
	if len(os.Args) == 2 && os.Args[1] == engineCommand {
		if err := server.Serve(context.Background(), os.Stdin, os.Stdout); err != nil {
			fmt.Fprintln(os.Stderr, "error:", err)
			os.Exit(1)
		}
		return
	}
	own, err := os.Executable()
	if err != nil {
		own = os.Args[0]
	}
	program := plugin.Plugin{Version: daemon.Version(), Engine: engine.Program{Path: own, Args: []string{engineCommand}}}
	os.Exit(program.Run(context.Background(), os.Args[1:], genericiooptions.IOStreams{In: os.Stdin, Out: os.Stdout, ErrOut: os.Stderr}))
}
