package opensearch_test

import (
	"encoding/pem"
	"errors"
	"io"
	"log"
	"net/http"
	"net/http/httptest"
	"net/http/httputil"
	"net/url"
	"os"
	"path/filepath"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/rootstream/rootstream/services/internal/model"
	"github.com/rootstream/rootstream/services/internal/target"
	"github.com/rootstream/rootstream/services/internal/target/opensearch"
	"github.com/rootstream/rootstream/services/internal/target/targettest"
)

// A filter answers a request, or passes it on to the server.
type filter func(w http.ResponseWriter, r *http.Request, server http.Handler)

// proxy makes a server in front of the lab's. It is not started.
func (l *lab) proxy(handle filter) *httptest.Server {
	address, err := url.Parse(l.server.URL)
	must(l.t, err)
	server := httputil.NewSingleHostReverseProxy(address)
	proxy := httptest.NewUnstartedServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) { handle(w, r, server) }))
	proxy.Config.ErrorLog = log.New(io.Discard, "", 0)
	server.ErrorLog = proxy.Config.ErrorLog
	l.t.Cleanup(proxy.Close)
	return proxy
}

// withBulks prepares the destination through a proxy that filters the bulk requests.
func (l *lab) withBulks(handle filter) targettest.Fixture {
	proxy := l.proxy(func(w http.ResponseWriter, r *http.Request, server http.Handler) {
		if strings.HasSuffix(r.URL.Path, "/_bulk") {
			handle(w, r, server)
		} else {
			server.ServeHTTP(w, r)
		}
	})
	proxy.Start()
	return targettest.Prepared(l.t, open(l.t, model.Target{URL: proxy.URL}), l.spec())
}

func TestARefusedDocumentCostsOnlyItself(t *testing.T) {
	t.Parallel()
	f := newLab(t).prepared()
	results := f.WritesBatch(target.Batch{Documents: []target.Document{
		{ID: "secret", Body: []byte(`{"id":"secret"}`)}, targettest.Item(1, "a"), {ID: "two", Body: []byte("{}\n{}")},
	}}, target.Refused, target.Written, target.Refused)
	if reason := results[0].Reason; !strings.Contains(reason, "field id") || strings.Contains(reason, "secret") {
		t.Errorf("the reason is %q, want one that names the field and quotes nothing", reason)
	}
}

func TestABlockedIndexIsNamedAsSuch(t *testing.T) {
	t.Parallel()
	l := newLab(t)
	f := l.prepared()
	blocked := func(text string) {
		t.Helper()
		_, err := f.Write(t.Context(), target.Batch{Documents: targettest.Items(2, "a")})
		if !model.HasCode(err, model.TargetBlocked) || model.IsFatal(err) || !strings.Contains(err.Error(), text) {
			t.Errorf("Write gave %v, want a transient block with %q", err, text)
		}
	}
	for block, text := range map[string]string{"write": "index write", "read_only_allow_delete": "disk usage"} {
		l.do("PUT", "/@/_settings", `{"index.blocks.`+block+`":true}`)
		blocked(text)
		l.reports(l.spec(), model.TargetBlocked, block)
		l.do("PUT", "/@/_settings", `{"index.blocks.`+block+`":null}`)
	}
	l.do("POST", "/@/_close", "")
	blocked("closed")
	l.do("POST", "/@/_open", "")
	f.Writes(target.Written, targettest.Items(2, "a")...)
}

func TestPushbackIsRetriedAndEqualDocumentsAreNotSent(t *testing.T) {
	t.Parallel()
	var bulks atomic.Int64
	f := newLab(t).withBulks(func(w http.ResponseWriter, r *http.Request, server http.Handler) {
		switch bulks.Add(1) {
		case 1:
			w.WriteHeader(http.StatusTooManyRequests)
		case 2:
			_, _ = io.WriteString(w, `{"items":[{"create":{"status":429,"error":{"type":"rejected_execution_exception"}}}]}`)
		default:
			server.ServeHTTP(w, r)
		}
	})
	f.Writes(target.Written, targettest.Item(1, "a"))
	f.Writes(target.Unchanged, targettest.Item(1, "a"), targettest.Gone(2))
	if bulks.Load() != 3 {
		t.Errorf("%d bulk requests were sent, want 3", bulks.Load())
	}
}

func TestRequestsAreBoundedByBytes(t *testing.T) {
	t.Parallel()
	f := newLab(t).withBulks(func(w http.ResponseWriter, r *http.Request, server http.Handler) {
		if r.ContentLength > 5<<20 {
			t.Errorf("a request has %d bytes", r.ContentLength)
		}
		if r.ContentLength <= 1<<20 {
			server.ServeHTTP(w, r)
			return
		}
		_, _ = io.Copy(io.Discard, r.Body)
		w.WriteHeader(http.StatusRequestEntityTooLarge)
	})
	sized := func(id string, bytes int) target.Document {
		return target.Document{ID: id, Body: []byte(`{"a":"` + strings.Repeat("x", bytes) + `"}`)}
	}
	f.WritesBatch(target.Batch{Documents: []target.Document{sized("a", 600_000), sized("b", 600_000), sized("c", 4_500_000), sized("d", 1)}},
		target.Written, target.Written, target.TooLarge, target.Written)
}

func TestAWrongGuessThatDocumentsAreNewIsMended(t *testing.T) {
	t.Parallel()
	f := newLab(t).prepared()
	f.Writes(target.Written, targettest.Item(198, "old"), targettest.Item(199, "new"))
	docs := targettest.Items(200, "new")
	results, err := f.Write(t.Context(), target.Batch{Documents: docs})
	if err != nil || results[198].Outcome != target.Written || results[199].Outcome != target.Unchanged {
		t.Fatalf("Write gave %v, %v", results, err)
	}
	f.Holds(docs...)
}

func TestAWriteWithoutAnAnswerIsAmbiguous(t *testing.T) {
	t.Parallel()
	var bulks atomic.Int64
	f := newLab(t).withBulks(func(w http.ResponseWriter, r *http.Request, server http.Handler) {
		switch bulks.Add(1) {
		case 1:
			w.WriteHeader(http.StatusForbidden)
		case 2:
			w.WriteHeader(http.StatusGatewayTimeout)
		case 3:
			_, _ = io.WriteString(w, `{"items":[{"create":{"status":503,"error":{"type":"unavailable_shards_exception","reason":"secret"}}}]}`)
		default:
			server.ServeHTTP(httptest.NewRecorder(), r)
			panic(http.ErrAbortHandler)
		}
	})
	for n, ambiguous := range []bool{false, true, true, true} {
		_, err := f.Write(t.Context(), target.Batch{Documents: targettest.Items(1, "a")})
		if err == nil || model.IsFatal(err) || errors.Is(err, target.ErrAmbiguous) != ambiguous || strings.Contains(err.Error(), "secret") {
			t.Errorf("write %d gave %v", n+1, err)
		}
	}
	f.Writes(target.Unchanged, targettest.Items(1, "a")...)
}

func TestTLSAndPasswords(t *testing.T) {
	t.Parallel()
	l := newLab(t)
	proxy := l.proxy(func(w http.ResponseWriter, r *http.Request, server http.Handler) {
		if user, password, _ := r.BasicAuth(); user != "app" || password != "secret/1" {
			http.Error(w, "wrong: "+password, http.StatusUnauthorized)
			return
		}
		http.StripPrefix("/search", server).ServeHTTP(w, r)
	})
	proxy.StartTLS()
	address, caFile := proxy.URL+"/search/", filepath.Join(t.TempDir(), "ca.pem")
	must(t, os.WriteFile(caFile, pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: proxy.Certificate().Raw}), 0o600))

	to := open(t, model.Target{URL: address, Username: "app", Password: "secret/1", CAFile: caFile})
	targettest.Prepared(t, to, l.spec()).Writes(target.Written, targettest.Item(1, "a"))
	must(t, open(t, model.Target{URL: strings.Replace(address, "//", "//app:secret%2F1@", 1), CAFile: caFile}).Ping(t.Context()))

	for want, settings := range map[string]model.Target{
		"AUTHENTICATION_FAILED": {URL: address, Username: "app", Password: "secret2", CAFile: caFile},
		"unknown authority":     {URL: address, Username: "app", Password: "secret/1"},
		"does not use TLS":      {URL: l.server.URL, CAFile: caFile},
		"cannot be read":        {URL: address, CAFile: "secret"},
		"only one of":           {URL: address, Password: "secret"},
		"not the address":       {URL: strings.Replace(address, "//", "//app:secret/1@", 1)},
	} {
		to, err := opensearch.Open(settings)
		if err == nil {
			err = errors.Join(to.Ping(t.Context()), to.Close())
		}
		if err == nil || !strings.Contains(err.Error(), want) || strings.Contains(err.Error(), "secret") {
			t.Errorf("got %v, want %q and no secret", err, want)
		}
	}
}
