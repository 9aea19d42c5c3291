package command

import (
	"encoding/json"
	"fmt"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"

	"github.com/rootstream/rootstream/services/control/api"
	"github.com/rootstream/rootstream/services/internal/model"
	"github.com/rootstream/rootstream/services/internal/syncstatus"
	"github.com/rootstream/rootstream/services/rootstream/term"
)

func TestStatusSumsUpAndListsWhatNeedsAttention(t *testing.T) {
	var entities []api.Status
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
		_ = json.NewEncoder(w).Encode(api.Statuses{Entities: entities})
	}))
	defer server.Close()
	check := func(all bool, wantRows int, want ...string) {
		t.Helper()
		var out strings.Builder
		session := &Session{Out: term.NewPrinter(&out), Token: "token"}
		if err := (&Status{All: all, Remote: Remote{URL: server.URL}}).Run(t.Context(), session); err != nil {
			t.Fatal(err)
		}
		rest := out.String()
		for _, part := range want {
			var found bool
			if _, rest, found = strings.Cut(rest, part); !found {
				t.Fatalf("%q is missing or out of order in:\n%.5000s", part, out.String())
			}
		}
		if rows := strings.Count(out.String(), "\nshop/"); rows != wantRows {
			t.Errorf("%d entities are listed, want %d:\n%.5000s", rows, wantRows, out.String())
		}
	}
	grow := func(to int) {
		for n := len(entities); n < to; n++ {
			ref := api.EntityRef{Pipeline: "shop", Name: fmt.Sprint("t", n)}
			entities = append(entities, api.Status{EntityRef: ref, State: syncstatus.StateRunning, LagSeconds: new(0.0)})
		}
	}
	grow(3)
	check(false, 3, "3 entities: 3 RUNNING. The worst lag is 0s.")
	grow(1000)
	check(false, 0, "1,000 entities: 1,000 RUNNING.", "None needs attention")

	entities[5].LagSeconds = new(90.0)
	entities[900].State, entities[900].Error = syncstatus.StateFailed, new(model.RebuildRequired.Issue("lost"))
	check(false, 2, "1 FAILED, 999 RUNNING. The worst lag is 1m 30s, of shop/t5.", "\nshop/t900 ", "\nshop/t5 ", "REBUILD_REQUIRED")
	check(true, 1000, "1 FAILED", "\nshop/t999 ")

	for n := range 500 {
		entities[n].State, entities[n].Error = syncstatus.StateDegraded, new(model.SourceUnavailable.Issue("away"))
	}
	check(false, fewEntities, "501 entities", "\nshop/t900 ", "REBUILD_REQUIRED", "SOURCE_UNAVAILABLE", "499 other entities")
}
