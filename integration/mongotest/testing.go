package mongotest

import (
	"errors"
	"os"
	"os/exec"
	"sync"
	"testing"
)

var shared = sync.OnceValues(func() (*Server, error) { return Launch(Options{}) })

// Shared returns the server that all tests of this binary share. Each takes a database of its own with NewDatabase.
func Shared(tb testing.TB) *Server {
	tb.Helper()
	server, err := shared()
	require(tb, err)
	return server
}

// Private returns a server that the test may configure, kill and restart.
func Private(tb testing.TB, options Options) *Server {
	tb.Helper()
	server, err := Launch(options)
	require(tb, err)
	tb.Cleanup(func() {
		if err := server.Close(); err != nil {
			tb.Errorf("removing the test's MongoDB: %v", err)
		}
	})
	return server
}

// Require skips the test where MongoDB is absent, and starts no server.
func Require(tb testing.TB) {
	tb.Helper()
	if _, err := exec.LookPath("mongod"); err != nil {
		require(tb, ErrNotInstalled)
	}
}

// require skips the test where MongoDB is absent, except in CI, which installs it.
func require(tb testing.TB, err error) {
	tb.Helper()
	if errors.Is(err, ErrNotInstalled) && os.Getenv("CI") != "true" {
		tb.Skip(err)
	}
	if err != nil {
		tb.Fatal(err)
	}
}
