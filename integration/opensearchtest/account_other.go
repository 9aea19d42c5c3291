//go:build !unix

package opensearchtest

import "os/exec"

func runUnprivileged(command *exec.Cmd, _ string) error { return command.Start() }
