package plugin_test

import (
	"fmt"
	"os"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	"github.com/onsi/gomega/gbytes"
	"golang.org/x/sys/unix"
)

// openTerminal returns a new pseudo-terminal, and what is written to it. Like many in CI, it has no size.
func openTerminal() (terminal *os.File, screen *gbytes.Buffer) {
	control := must(os.OpenFile("/dev/ptmx", os.O_RDWR|unix.O_NOCTTY, 0))
	DeferCleanup(control.Close)
	Expect(unix.IoctlSetPointerInt(int(control.Fd()), unix.TIOCSPTLCK, 0)).To(Succeed())
	number := must(unix.IoctlGetUint32(int(control.Fd()), unix.TIOCGPTN))
	terminal = must(os.OpenFile(fmt.Sprint("/dev/pts/", number), os.O_RDWR|unix.O_NOCTTY, 0))
	DeferCleanup(terminal.Close)
	return terminal, gbytes.BufferReader(control)
}
