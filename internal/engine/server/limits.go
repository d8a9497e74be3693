package server

import (
	"errors"
	"runtime"
	"runtime/debug"
	"syscall"
	"time"

	"github.com/bespoke-agent/bespoke/internal/engine"
)

// maxCPUSeconds ends a process whose caller has died, and so can't end it.
const maxCPUSeconds = 120

// limitMemory has the kernel refuse memory past the limit, which also holds inside a single step of a template.
func limitMemory() error {
	debug.SetMemoryLimit(engine.MemoryLimit * 5 / 8)
	debug.SetMaxStack(engine.MemoryLimit / 4)
	if runtime.GOOS != "linux" {
		// Elsewhere the limit doesn't cover mapped memory.
		return nil
	}
	return setLimit(syscall.RLIMIT_DATA, engine.MemoryLimit)
}

// confine keeps the process from opening any file or socket from now on. It has no environment to begin with.
func confine() error {
	// The first timer makes the runtime open its poller, which it couldn't do later.
	time.AfterFunc(time.Hour, func() {}).Stop()
	return errors.Join(setLimit(syscall.RLIMIT_NOFILE, 0), setLimit(syscall.RLIMIT_CPU, maxCPUSeconds))
}

func setLimit(resource int, limit uint64) error {
	var current syscall.Rlimit
	if err := syscall.Getrlimit(resource, &current); err != nil {
		return err
	}
	limit = min(limit, current.Max)
	return syscall.Setrlimit(resource, &syscall.Rlimit{Cur: limit, Max: limit})
}
