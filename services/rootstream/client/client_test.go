package client

import (
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"

	"github.com/rootstream/rootstream/services/rootstream/datadir"
)

func TestTheGeneratedTokenStaysOnItsMachine(t *testing.T) {
	dir := datadir.Dir(t.TempDir())
	token, err := dir.Secret(datadir.Token)
	if err != nil {
		t.Fatal(err)
	}
	for address, want := range map[string]string{
		"": token, "localhost:1": token, "http://[::1]:1": token, "https://rootstream.invalid": "", "http://localhost.invalid": "",
	} {
		if c, err := New(address, "", dir); err != nil || c.token != want {
			t.Errorf("%q: %+v, %v", address, c, err)
		}
	}
}

func TestAnswersThatAreNotRootstreams(t *testing.T) {
	for _, status := range []int{http.StatusOK, http.StatusFound, http.StatusBadGateway} {
		server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
			if r.URL.EscapedPath() != "/prefix/pipelines/a%20b%3F/entities-status" || r.URL.Query().Get("entity") != "c&d" {
				t.Errorf("the request is for %s", r.URL)
			}
			w.Header().Set("Location", "/elsewhere")
			w.WriteHeader(status)
			_, _ = w.Write([]byte("<html>"))
		}))
		c, _ := New(server.URL+"/prefix/", "token", datadir.Dir(t.TempDir()))
		if _, err := c.Status(t.Context(), Name{"a b?", "c&d"}); err == nil || !strings.Contains(err.Error(), "not as Rootstream does") {
			t.Errorf("%d gives %v", status, err)
		}
		server.Close()
		if _, err := c.Status(t.Context(), Name{}); err == nil || !strings.Contains(err.Error(), "no answer from") {
			t.Errorf("a closed port gives %v", err)
		}
	}
}
