package rest

import (
	"encoding/json"
	"io"
	"net/http"
	"net/http/httptest"
	"testing"

	"github.com/rootstream/rootstream/services/control/api"
	"github.com/rootstream/rootstream/services/internal/model"
)

func TestProgressGoesBeforeTheAnswerOnlyForThoseWhoAsk(t *testing.T) {
	goOn := make(chan struct{})
	server := httptest.NewServer(withProgress(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if r.URL.Path == "/long" {
			api.BeginStep(r.Context(), api.StepChecking, 3)()
			<-goOn
		}
		refuse(w, model.NotFound.Issue("nothing is there"))
	})))
	defer server.Close()
	ask := func(path, accept string) *http.Response {
		request, _ := http.NewRequestWithContext(t.Context(), http.MethodPost, server.URL+path, nil)
		request.Header.Set("Accept", accept)
		response, err := server.Client().Do(request)
		if err != nil {
			t.Fatal(err)
		}
		return response
	}

	streamed := ask("/long", api.ProgressType)
	defer streamed.Body.Close()
	lines := json.NewDecoder(streamed.Body)
	close(goOn)
	var line, before api.ProgressLine
	for line.Status == 0 {
		before, line = line, api.ProgressLine{}
		if err := lines.Decode(&line); err != nil {
			t.Fatal(err)
		}
	}
	if before.Progress == nil || before.Progress.Step != api.StepChecking || before.Progress.Total != 3 || line.Status != http.StatusNotFound {
		t.Errorf("the last lines are %+v and %+v", before, line)
	}
	for path, accept := range map[string]string{"/long": "application/json", "/without-steps": api.ProgressType} {
		response := ask(path, accept)
		body, _ := io.ReadAll(response.Body)
		_ = response.Body.Close()
		kind := response.Header.Get("Content-Type")
		if response.StatusCode != http.StatusNotFound || kind != "application/json" || string(body) != string(line.Answer)+"\n" {
			t.Errorf("%s: got %d, %s, %s", path, response.StatusCode, kind, body)
		}
	}
}
