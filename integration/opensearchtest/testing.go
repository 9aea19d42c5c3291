package opensearchtest

import (
	"context"
	"crypto/rand"
	"io"
	"net/http"
	"os"
	"os/exec"
	"strings"
	"sync"
	"testing"

	"github.com/rootstream/rootstream/integration/testserver"
)

var shared = sync.OnceValues(func() (*Server, error) {
	if url := os.Getenv("ROOTSTREAM_TEST_OPENSEARCH"); url != "" {
		return &Server{URL: url}, nil
	}
	return Launch(Options{})
})

// Shared returns the server that all tests of this binary share, or the one at the url in ROOTSTREAM_TEST_OPENSEARCH.
// Each test takes names of its own with NewName.
func Shared(tb testing.TB) *Server {
	tb.Helper()
	server, err := shared()
	testserver.Require(tb, err)
	return server
}

// Private returns a server that the test may kill and restart.
func Private(tb testing.TB, options Options) *Server {
	tb.Helper()
	server, err := Launch(options)
	testserver.Require(tb, err)
	testserver.CloseAtEnd(tb, server)
	return server
}

// Require skips the test where OpenSearch is absent, and starts no server.
func Require(tb testing.TB) {
	tb.Helper()
	if _, err := exec.LookPath("opensearch"); err != nil {
		testserver.Require(tb, ErrNotInstalled)
	}
}

// NewName gives a name that no index begins with. The indexes that begin with it are deleted when the test ends.
func (s *Server) NewName(tb testing.TB) string {
	name := "t" + strings.ToLower(rand.Text()[:10])
	tb.Cleanup(func() { _, _, _ = s.Try(http.MethodDelete, "/"+name+"*?expand_wildcards=all", "") }) // The server may be gone.
	return name
}

// Try sends a request with a body of JSON, which may be empty.
func (s *Server) Try(method, path, body string) (status int, answer []byte, err error) {
	ctx, cancel := context.WithTimeout(context.Background(), patience)
	defer cancel()
	request, err := http.NewRequestWithContext(ctx, method, s.URL+path, strings.NewReader(body))
	if err != nil {
		return 0, nil, err
	}
	request.Header.Set("Content-Type", "application/json")
	response, err := http.DefaultClient.Do(request)
	if err != nil {
		return 0, nil, err
	}
	defer response.Body.Close()
	answer, err = io.ReadAll(response.Body)
	return response.StatusCode, answer, err
}

// Do is like Try, and fails the test unless the request succeeds.
func (s *Server) Do(tb testing.TB, method, path, body string) []byte {
	tb.Helper()
	status, answer, err := s.Try(method, path, body)
	if err != nil || status >= http.StatusMultipleChoices {
		tb.Fatalf("%s %s gave %d %.1000s; error: %v", method, path, status, answer, err)
	}
	return answer
}
