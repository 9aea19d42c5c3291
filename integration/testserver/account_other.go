//go:build !unix

package testserver

import (
	"fmt"
	"os/exec"
)

// An Account is empty here: the servers need a Unix shell.
type Account struct{}

// Unprivileged always fails here.
func Unprivileged(string) (*Account, error) {
	return nil, fmt.Errorf("a Unix shell is %w", ErrNotInstalled)
}

// Own does nothing here.
func (*Account) Own(string) error { return nil }

// Assign does nothing here.
func (*Account) Assign(*exec.Cmd) {}

// Detach does nothing here.
func (*Account) Detach(*exec.Cmd) {}
