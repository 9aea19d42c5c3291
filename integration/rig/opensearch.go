package rig

import (
	"encoding/json"
	"fmt"
	"net/http"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/rootstream/rootstream/integration/opensearchtest"
)

// A SearchTarget is an OpenSearch server with an index for each entity.
type SearchTarget struct {
	// URL is what the pipeline connects to. A test may point it at a proxy.
	URL    string
	Server *opensearchtest.Server
	// Prefix begins the names of the test's indexes.
	Prefix string
	t      testing.TB
}

// OpenSearchOn gives names of the test's own on a server.
func OpenSearchOn(t testing.TB, server *opensearchtest.Server) *SearchTarget {
	return &SearchTarget{URL: server.URL, Server: server, Prefix: server.NewName(t), t: t}
}

// Settings is the pipeline's target.
func (s *SearchTarget) Settings() Settings { return Settings{"type": "opensearch", "url": s.URL} }

// Destination is the entity's target.
func (s *SearchTarget) Destination(e *Entity) Settings {
	return Settings{"index": s.Index(e), "keyMapping": Settings{"prefix": e.Prefix}}
}

// Index is the name that the entity's readers use.
func (s *SearchTarget) Index(e *Entity) string { return s.Prefix + strings.ToLower(e.place()) }

// Indexes lists the real indexes behind and beside that name.
func (s *SearchTarget) Indexes(e *Entity) []string {
	s.t.Helper()
	return strings.Fields(string(s.Server.Do(s.t, http.MethodGet, "/_cat/indices/"+s.Index(e)+"*?h=index", "")))
}

// Read gives what a search finds. It does not refresh the index.
func (s *SearchTarget) Read(_ *Deployment, e *Entity) map[string]Stored {
	s.t.Helper()
	type page struct {
		Scroll string `json:"_scroll_id"`
		Hits   struct {
			Hits []struct {
				ID      string          `json:"_id"`
				Version uint64          `json:"_version"`
				Source  json.RawMessage `json:"_source"`
			}
		}
	}
	stored := map[string]Stored{}
	path, body := "/"+s.Index(e)+"/_search?scroll=5m&ignore_unavailable=true", `{"size":5000,"sort":"_doc","version":true}`
	for {
		found := Decode[page](s.t, s.Server.Do(s.t, http.MethodPost, path, body))
		if len(found.Hits.Hits) == 0 {
			_, _, _ = s.Server.Try(http.MethodDelete, "/_search/scroll", fmt.Sprintf(`{"scroll_id":%q}`, found.Scroll)) // It expires too.
			return stored
		}
		for _, hit := range found.Hits.Hits {
			stored[hit.ID] = Stored{Body: hit.Source, Version: hit.Version}
		}
		path, body = "/_search/scroll", fmt.Sprintf(`{"scroll":"5m","scroll_id":%q}`, found.Scroll)
	}
}

type searchCount struct{ Count int }

func (s *SearchTarget) count(e *Entity, query string) (status int, answer []byte, err error) {
	return s.Server.Try(http.MethodPost, "/"+s.Index(e)+"/_count", `{"query":`+query+`}`)
}

// Count gives the number of documents that a query finds.
func (s *SearchTarget) Count(e *Entity, query string) int {
	s.t.Helper()
	status, answer, err := s.count(e, query)
	if err != nil || status != http.StatusOK {
		s.t.Fatalf("the search gave %d %s, %v", status, answer, err)
	}
	return Decode[searchCount](s.t, answer).Count
}

// KeepSearching runs a query again and again until stop is called, and fails the test if it ever finds another number of
// documents. With outages, a server that is down or whose shards are starting is no failure.
func (s *SearchTarget) KeepSearching(e *Entity, query string, want int, outages bool) (stop func()) {
	stopped := make(chan struct{})
	var reader sync.WaitGroup
	reader.Go(func() {
		for last := false; !last; {
			select {
			case <-stopped:
				last = true
			case <-time.After(10 * time.Millisecond):
			}
			status, answer, err := s.count(e, query)
			if outages && (err != nil || status == http.StatusServiceUnavailable) {
				continue
			}
			var found searchCount
			if err != nil || json.Unmarshal(answer, &found) != nil || found.Count != want {
				s.t.Errorf("a reader got %d %s, %v, want %d documents", status, answer, err, want)
				return
			}
		}
	})
	stop = sync.OnceFunc(func() {
		close(stopped)
		reader.Wait()
	})
	s.t.Cleanup(stop)
	return stop
}
