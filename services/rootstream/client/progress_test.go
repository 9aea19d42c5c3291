package client

import (
	"io"
	"net/http"
	"net/http/httptest"
	"testing"

	"github.com/rootstream/rootstream/services/control/api"
	"github.com/rootstream/rootstream/services/internal/model"
	"github.com/rootstream/rootstream/services/rootstream/datadir"
)

func TestTheAnswerIsReadAfterLinesOfProgress(t *testing.T) {
	endings := map[string]model.Code{
		`{"status":200,"answer":{"done":true}}`:                                        "",
		`{"status":404,"answer":{"code":"NOT_FOUND","issues":[{"code":"NOT_FOUND"}]}}`: model.NotFound,
		``:                  model.ControlUnavailable,
		`{"status":200,"an`: model.ControlUnavailable,
	}
	for ending, want := range endings {
		server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
			w.Header().Set("Content-Type", api.ProgressType)
			_, _ = io.WriteString(w, `{"progress":{"step":"WAITING","done":1,"total":2}}`+"\n"+ending)
		}))
		defer server.Close()
		c, err := New(server.URL, "token", datadir.Dir(t.TempDir()))
		if err != nil {
			t.Fatal(err)
		}
		var told api.Progress
		c.OnProgress = func(p api.Progress) { told = p }
		waited, err := c.Wait(t.Context(), Name{Pipeline: "shop"}, 0)
		var got model.Code
		if err != nil {
			got = api.RefusalOf(err).Code
		}
		if got != want || waited.Done != (want == "") || told != (api.Progress{Step: api.StepWaiting, Done: 1, Total: 2}) {
			t.Errorf("after %q: got %+v, %v and %+v", ending, waited, err, told)
		}
	}
}
