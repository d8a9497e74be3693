// Command bespoke-helm pulls an artifact or renders a chart for the agent, which runs it from its own folder.
package main

import (
	"context"
	"fmt"
	"os"

	"github.com/bespoke-agent/bespoke/internal/engine/server"
)

func main() {
	if len(os.Args) > 1 {
		fmt.Fprintln(os.Stderr, "bespoke-helm takes no arguments. The agent runs it to pull artifacts and render charts; keep the two in one folder.")
		os.Exit(2)
	}
	if err := server.Serve(context.Background(), os.Stdin, os.Stdout); err != nil {
		fmt.Fprintln(os.Stderr, "bespoke-helm:", err)
		os.Exit(1)
	}
}
