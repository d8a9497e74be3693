//go:build !linux

package plugin_test

import (
	"os"

	. "github.com/onsi/ginkgo/v2"
	"github.com/onsi/gomega/gbytes"
)

func openTerminal() (terminal *os.File, screen *gbytes.Buffer) {
	Skip("pseudo-terminals are opened only on Linux")
	return nil, nil
}
