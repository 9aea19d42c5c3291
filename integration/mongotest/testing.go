package mongotest

import (
	"os/exec"
	"sync"
	"testing"

	"github.com/rootstream/rootstream/integration/testserver"
)

var shared = sync.OnceValues(func() (*Server, error) { return Launch(Options{}) })

// Shared returns the server that all tests of this binary share. Each takes a database of its own with NewDatabase.
func Shared(tb testing.TB) *Server {
	tb.Helper()
	server, err := shared()
	testserver.Require(tb, err)
	return server
}

// Private returns a server that the test may configure, kill and restart.
func Private(tb testing.TB, options Options) *Server {
	tb.Helper()
	server, err := Launch(options)
	testserver.Require(tb, err)
	testserver.CloseAtEnd(tb, server)
	return server
}

// Require skips the test where MongoDB is absent, and starts no server.
func Require(tb testing.TB) {
	tb.Helper()
	if _, err := exec.LookPath("mongod"); err != nil {
		testserver.Require(tb, ErrNotInstalled)
	}
}
