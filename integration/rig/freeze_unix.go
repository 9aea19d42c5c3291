//go:build unix

package rig

import "syscall"

// Freeze stops the process where it is, with its connections open.
func (p *Process) Freeze() {
	p.t.Helper()
	Must(p.t, p.cmd.Process.Signal(syscall.SIGSTOP))
}

// Thaw lets a frozen process go on.
func (p *Process) Thaw() {
	p.t.Helper()
	Must(p.t, p.cmd.Process.Signal(syscall.SIGCONT))
}
