package fleet

import (
	"context"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"strings"
	"time"
)

const (
	pollInterval = 100 * time.Millisecond
	// patience is generous because several fleets may be starting at once on two cores.
	patience     = 3 * time.Minute
	logTailLines = 20
)

// command is a program to run in the background, with its output appended to a file.
type command struct {
	path string
	args []string
	env  []string
	log  string
}

type process struct {
	command
	cmd    *exec.Cmd
	exited chan struct{}
}

func (c command) start() (*process, error) {
	log, err := os.OpenFile(c.log, os.O_CREATE|os.O_WRONLY|os.O_APPEND, 0o600)
	if err != nil {
		return nil, fmt.Errorf("opening the log of %s: %w", c.name(), err)
	}
	defer log.Close()

	p := &process{command: c, cmd: exec.Command(c.path, c.args...), exited: make(chan struct{})}
	p.cmd.Env = append(os.Environ(), c.env...)
	p.cmd.Stdout, p.cmd.Stderr = log, log
	p.cmd.SysProcAttr = childAttributes()

	started := make(chan error)
	go func() {
		// The kernel signals the child when the thread that started it ends, so hold that thread.
		runtime.LockOSThread()
		defer runtime.UnlockOSThread()
		defer close(p.exited)
		err := p.cmd.Start()
		started <- err
		if err == nil {
			_ = p.cmd.Wait() // The outcome is read from ProcessState.
		}
	}()
	if err := <-started; err != nil {
		return nil, fmt.Errorf("starting %s: %w", c.name(), err)
	}
	return p, nil
}

func (c command) name() string { return filepath.Base(c.path) }

// output returns the log so far. A failure to read it takes its place, since it goes to a person.
func (c command) output() string {
	text, err := os.ReadFile(c.log)
	if err != nil {
		return err.Error()
	}
	return string(text)
}

func (c command) tail() string {
	lines := strings.Split(strings.TrimSpace(c.output()), "\n")
	return strings.Join(lines[max(0, len(lines)-logTailLines):], "\n")
}

func (p *process) running() bool {
	select {
	case <-p.exited:
		return false
	default:
		return true
	}
}

func (p *process) kill() {
	_ = p.cmd.Process.Kill() // It fails only if the process has ended already.
	<-p.exited
}

// await polls until ready succeeds, and gives up at once if the process ends.
func (p *process) await(ctx context.Context, ready func(context.Context) error) error {
	ctx, cancel := context.WithCancelCause(ctx)
	defer cancel(nil)
	go func() {
		select {
		case <-p.exited:
			cancel(fmt.Errorf("it ended with %s; its log ends:\n%s", p.cmd.ProcessState, p.tail()))
		case <-ctx.Done():
		}
	}()
	if err := poll(ctx, ready); err != nil {
		return fmt.Errorf("waiting for %s: %w", p.name(), err)
	}
	return nil
}

// poll retries try until it succeeds, and otherwise reports its last failure.
func poll(ctx context.Context, try func(context.Context) error) error {
	ctx, cancel := context.WithTimeout(ctx, patience)
	defer cancel()
	for {
		err := try(ctx)
		if err == nil {
			return nil
		}
		select {
		case <-ctx.Done():
			return fmt.Errorf("%w\nlast attempt: %w", context.Cause(ctx), err)
		case <-time.After(pollInterval):
		}
	}
}
