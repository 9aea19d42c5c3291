// Package testserver has what the packages that run a real database server for tests share: skipping a test whose server is missing,
// finding a port, and running a server as another user.
package testserver

import (
	"errors"
	"io"
	"net"
	"os"
	"testing"
)

// ErrNotInstalled is wrapped by the errors that say that a server cannot run on this machine.
var ErrNotInstalled = errors.New("not installed")

// Require fails the test on an error. If a server is not installed it skips the test, except in CI, which installs them all.
func Require(tb testing.TB, err error) {
	tb.Helper()
	if errors.Is(err, ErrNotInstalled) && os.Getenv("CI") != "true" {
		tb.Skip(err)
	}
	if err != nil {
		tb.Fatal(err)
	}
}

// CloseAtEnd removes a server when the test ends.
func CloseAtEnd(tb testing.TB, server io.Closer) {
	tb.Helper()
	tb.Cleanup(func() {
		if err := server.Close(); err != nil {
			tb.Errorf("removing the test's server: %v", err)
		}
	})
}

// FreePort returns a loopback port on which nothing listens now.
func FreePort() (int, error) {
	listener, err := net.ListenTCP("tcp", &net.TCPAddr{IP: net.IPv4(127, 0, 0, 1)})
	if err != nil {
		return 0, err
	}
	return listener.Addr().(*net.TCPAddr).Port, listener.Close()
}

// StartOnFreePort calls start with a free port. It tries several, since another process may take one before the server binds it.
func StartOnFreePort(start func(port int) error) (err error) {
	for range 3 {
		var port int
		if port, err = FreePort(); err != nil {
			return err
		}
		if err = start(port); err == nil {
			break
		}
	}
	return err
}
