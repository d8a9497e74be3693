// Command mkimage writes Bespoke's image, laid out as the Dockerfile's is, for `make image`.
package main

import (
	"flag"
	"fmt"
	"os"
	"path/filepath"
	"runtime"

	"github.com/bespoke-agent/bespoke/internal/engine"
	"github.com/bespoke-agent/bespoke/internal/release/image"
)

func main() {
	var spec image.Spec
	flag.StringVar(&spec.Reference, "name", "", "The image's name and tag")
	flag.StringVar(&spec.Arch, "arch", runtime.GOARCH, "The binaries' architecture")
	binaries := flag.String("binaries", "bin", "The folder that holds agent, bespoke-helm and hub")
	archive := flag.String("output", "image.tar", "The archive to write")
	flag.Parse()

	spec.Programs = map[string]string{
		"work":             filepath.Join(*binaries, "agent"),
		engine.ProgramName: filepath.Join(*binaries, engine.ProgramName),
		"hub":              filepath.Join(*binaries, "hub"),
	}
	if err := spec.Write(*archive); err != nil {
		fmt.Fprintln(os.Stderr, "Error:", err)
		os.Exit(1)
	}
}
