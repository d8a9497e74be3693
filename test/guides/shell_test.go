package guides_test

import (
	"fmt"
	"io"
	"os"
	"os/exec"
	"regexp"
	"strconv"
	"strings"
	"syscall"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	"github.com/onsi/gomega/gbytes"

	"github.com/bespoke-agent/bespoke/test/must"
	"github.com/bespoke-agent/bespoke/test/terminal"
)

// shell is a reader's terminal, which keeps its folder and variables from one command to the next.
type shell struct {
	input   io.Writer
	written *gbytes.Buffer
	// read counts the bytes that earlier commands wrote.
	read int
}

// openShell starts bash for the rest of the spec, with none of the user's settings, and has it source a script.
func openShell(script string) *shell {
	GinkgoHelper()
	tty, written := terminal.Open(columns)
	bash := exec.Command("bash", "-o", "pipefail")
	bash.Env = []string{"PATH=" + os.Getenv("PATH"), "HOME=" + GinkgoT().TempDir(), "SCRIPT=" + script}
	bash.Stdout, bash.Stderr = tty, tty
	bash.SysProcAttr = &syscall.SysProcAttr{Setsid: true}
	s := &shell{input: must.Get(bash.StdinPipe()), written: written}
	Expect(bash.Start()).To(Succeed())
	DeferCleanup(func() {
		// The process group includes a command that hangs.
		Expect(syscall.Kill(-bash.Process.Pid, syscall.SIGKILL)).To(Succeed())
		_ = bash.Wait() // It reports the signal.
	})
	s.expect(`source "$SCRIPT"`, 0)
	return s
}

// expect runs a command that must exit with a status, and returns what stays on the screen of its output.
func (s *shell) expect(command string, status int) string {
	GinkgoHelper()
	must.Get(fmt.Fprintf(s.input, "{\n%s\n} </dev/null; printf '\\036%%d\\036' $?\n", command))
	unread := func() string { return string(s.written.Contents()[s.read:]) }
	ended := regexp.MustCompile(`(?s)^(.*)\x1e(\d+)\x1e$`)
	Eventually(unread).Should(MatchRegexp(ended.String()), "this command doesn't end:\n%s", command)
	match := ended.FindStringSubmatch(unread())
	s.read += len(match[0])

	var screen string
	for line := range strings.Lines(terminal.Screen(match[1])) {
		screen += strings.TrimRight(line, " \t\n") + "\n"
	}
	Expect(strconv.Atoi(match[2])).To(Equal(status), "the exit status of\n%s\nwhich printed\n%s", command, screen)
	return screen
}

// follow runs a step's commands, and returns what they print.
func (s *shell) follow(block step) (printed string) {
	GinkgoHelper()
	for i, command := range block.commands {
		By(strings.TrimSpace(command))
		status := 0
		if i == len(block.commands)-1 {
			status = block.status
		}
		printed += s.expect(command, status)
	}
	return printed
}
