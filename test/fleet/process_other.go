//go:build !linux

package fleet

import "syscall"

// childAttributes leave a child in its parent's process group. With no parent-death signal on this
// system, that at least lets Ctrl-C reach it.
func childAttributes() *syscall.SysProcAttr { return nil }
