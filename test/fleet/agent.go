package fleet

import (
	"cmp"
	"context"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"syscall"
	"time"
)

// stopGrace is a pod's default termination grace period.
const stopGrace = 30 * time.Second

// AgentOptions say how to run an agent.
type AgentOptions struct {
	// Cluster is the cluster's name on the hub, and also the agent's ID.
	Cluster         string
	HubKubeconfig   string
	SpokeKubeconfig string
	// Flags, each as --name or --name=value, are added to the usual ones and replace those of the same name.
	Flags []string
	// Env holds further NAME=value pairs.
	Env []string
	// Binary is bin/agent by default.
	Binary string
}

// Agent is the agent's binary running as a child process. Its methods are for one goroutine.
type Agent struct {
	// Address is the host:port given to --listen, unless Flags replaced it.
	Address string
	LogPath string

	fleet   *Fleet
	process *process
}

// StartAgent runs an agent without leader election, and returns without waiting for it.
func (f *Fleet) StartAgent(opts AgentOptions) (*Agent, error) {
	address, err := FreeAddress()
	if err != nil {
		return nil, err
	}
	dir, err := os.MkdirTemp(f.Dir, "agent-"+opts.Cluster+"-")
	if err != nil {
		return nil, fmt.Errorf("creating the agent's folder: %w", err)
	}
	a := &Agent{Address: address, LogPath: filepath.Join(dir, "agent.log"), fleet: f}
	a.process, err = f.run(command{
		path: cmp.Or(opts.Binary, filepath.Join(f.Root, "bin", "agent")),
		log:  a.LogPath,
		env:  opts.Env,
		args: overrideFlags([]string{
			"agent",
			"--spoke-cluster-name=" + opts.Cluster,
			"--kubeconfig=" + opts.SpokeKubeconfig,
			"--workload-source-config=" + opts.HubKubeconfig,
			"--agent-id=" + opts.Cluster,
			"--disable-leader-election",
			"--namespace=default",
			"--listen=" + address,
		}, opts.Flags),
	})
	if err != nil {
		return nil, err
	}
	return a, nil
}

func overrideFlags(args, overrides []string) []string {
	name := func(arg string) string {
		before, _, _ := strings.Cut(arg, "=")
		return before
	}
	kept := slices.DeleteFunc(slices.Clone(args), func(arg string) bool {
		return slices.ContainsFunc(overrides, func(override string) bool { return name(override) == name(arg) })
	})
	return append(kept, overrides...)
}

// Stop sends SIGTERM and returns the exit status. An agent that outstays a pod's grace period is
// killed, and that is an error.
func (a *Agent) Stop() (int, error) {
	_ = a.process.cmd.Process.Signal(syscall.SIGTERM) // It fails only if the agent has ended already.
	ctx, cancel := context.WithTimeout(context.Background(), stopGrace)
	defer cancel()
	status, err := a.Wait(ctx)
	if err != nil {
		a.Kill()
	}
	return status, err
}

// Wait returns the exit status once the agent has ended: -1 if a signal ended it.
func (a *Agent) Wait(ctx context.Context) (int, error) {
	select {
	case <-a.process.exited:
		return a.process.cmd.ProcessState.ExitCode(), nil
	case <-ctx.Done():
		return -1, fmt.Errorf("waiting for the agent to exit: %w", ctx.Err())
	}
}

// Kill ends the agent with no chance to clean up, as a crash would.
func (a *Agent) Kill() { a.process.kill() }

// Restart stops the agent if it is running, and starts it again with any further flags, which
// replace those of the same name. The log carries on.
func (a *Agent) Restart(flags ...string) error {
	if _, err := a.Stop(); err != nil {
		return err
	}
	next := a.process.command
	next.args = overrideFlags(next.args, flags)
	restarted, err := a.fleet.run(next)
	if err != nil {
		return err
	}
	a.process = restarted
	return nil
}

// Running reports whether the agent's process is alive.
func (a *Agent) Running() bool { return a.process.running() }

// PID is the ID of the agent's latest process.
func (a *Agent) PID() int { return a.process.cmd.Process.Pid }

// Log returns all that the agent has printed, across restarts.
func (a *Agent) Log() string { return a.process.output() }
