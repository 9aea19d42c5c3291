//go:build !unix

package postgrestest

import "os/exec"

// account is empty here: clusters need a Unix shell.
type account struct{}

func serverAccount() (*account, error) { return nil, ErrNotInstalled }

func (*account) own(string) error { return nil }

func (*account) detach(*exec.Cmd) {}
