// Command fetch brings pinned programs into .tools/ for the Makefile, and prints where they are.
package main

import (
	"context"
	"fmt"
	"os"

	"github.com/bespoke-agent/bespoke/test/fleet/assets"
)

func main() {
	fetcher := assets.NewFetcher(".tools", os.Stderr)
	kits := map[string]func(context.Context) (string, error){
		"control-plane": fetcher.Ensure, "node": fetcher.EnsureNode, "helm": fetcher.EnsureHelm,
	}
	for _, name := range os.Args[1:] {
		ensure, known := kits[name]
		if !known {
			fmt.Fprintln(os.Stderr, "Usage: fetch [control-plane] [node] [helm]")
			os.Exit(2)
		}
		path, err := ensure(context.Background())
		if err != nil {
			fmt.Fprintln(os.Stderr, "Error:", err)
			os.Exit(1)
		}
		fmt.Println(path)
	}
}
