package main

import (
	"bytes"
	"encoding/json"
	"fmt"
	"net/http"
	"slices"
	"strings"
	"time"

	"github.com/opensearch-project/opensearch-go/v4"
	"github.com/opensearch-project/opensearch-go/v4/opensearchapi"

	"github.com/rootstream/rootstream/integration/opensearchtest"
	"github.com/rootstream/rootstream/integration/rig"
)

// A searchStore is a cluster of one node.
type searchStore struct {
	*rig.SearchTarget
	t      *session
	client *opensearchapi.Client
}

func inOpenSearch(run func(*bench, storeShop) figure) func(*bench) []figure {
	return inStore("OpenSearch", startOpenSearch, run)
}

func startOpenSearch(t *session) documentStore {
	target := rig.OpenSearchOn(t, opensearchtest.Private(t, opensearchtest.Options{Measured: true}))
	client, err := opensearchapi.NewClient(opensearchapi.Config{Client: opensearch.Config{Addresses: []string{target.URL}}})
	rig.Must(t, err)
	t.Cleanup(func() { _ = client.Client.Close() })
	s := searchStore{SearchTarget: target, t: t, client: client}
	s.warmUp()
	return s
}

// warmUp has the server compile its code. Otherwise Rootstream, which runs first, would pay for that and the baseline would not.
func (s searchStore) warmUp() {
	const bulks = 20
	index := "/" + s.Prefix + "warm"
	s.Server.Do(s.t, http.MethodPut, index, `{"mappings":{"properties":{"lines":{"type":"nested"}}}}`)
	for bulk := range bulks {
		var request strings.Builder
		for n := bulk * bulkSize; n < (bulk+1)*bulkSize; n++ {
			fmt.Fprintf(&request, `{"create":{"_id":"%d"}}`+"\n"+`{"id":%[1]d,"lines":[{"sku":"S-%[1]d","price":1.5}]}`+"\n", n)
		}
		s.Server.Do(s.t, http.MethodPost, index+"/_bulk", request.String())
	}
	s.Server.Do(s.t, http.MethodDelete, index, "")
}

// plain names the baselines' index.
func (s searchStore) plain() string { return s.Prefix + "plain" }

func (s searchStore) PID() int { return s.Server.PID() }

// Rest has the server commit its indexes.
func (s searchStore) Rest() { s.Server.Do(s.t, http.MethodPost, "/_flush", "") }

// Load ends with a refresh, as `wait` does.
func (s searchStore) Load(e *rig.Entity, documents []readyDocument) time.Duration {
	for _, definition := range rig.Decode[map[string]json.RawMessage](s.t, s.Server.Do(s.t, http.MethodGet, "/"+s.Index(e)+"/_mapping", "")) {
		s.Server.Do(s.t, http.MethodPut, "/"+s.plain(), string(definition))
	}
	var requests []*bytes.Buffer
	for bulk := range slices.Chunk(documents, bulkSize) {
		request := &bytes.Buffer{}
		for _, document := range bulk {
			fmt.Fprintf(request, "{\"index\":{\"_id\":%q}}\n", document.id)
			rig.Must(s.t, json.Compact(request, document.body))
			request.WriteByte('\n')
		}
		requests = append(requests, request)
	}
	return timed(func() {
		for _, request := range requests {
			answer, err := s.client.Bulk(s.t.Context(), opensearchapi.BulkReq{Index: s.plain(), Body: request})
			rig.Must(s.t, err)
			if answer.Errors {
				s.t.Fatal("the bulk load has failed in part")
			}
		}
		s.Server.Do(s.t, http.MethodPost, "/"+s.plain()+"/_refresh", "")
	})
}

func (s searchStore) Put(document readyDocument) {
	request := opensearchapi.IndexReq{Index: s.plain(), DocumentID: document.id, Body: bytes.NewReader(document.body)}
	answer, err := s.client.Index(s.t.Context(), request)
	rig.Must(s.t, err)
	if answer.Result != "updated" {
		s.t.Fatalf("the plain loop did not change %s", document.id)
	}
}

// Showing reads by id. A search would see the documents only after the index's refresh interval.
func (s searchStore) Showing(e *rig.Entity, orders []int, orderNo string) (shown []int) {
	var ids []string
	for _, order := range orders {
		ids = append(ids, idOfOrder(order))
	}
	request, err := json.Marshal(map[string][]string{"ids": ids})
	rig.Must(s.t, err)
	type found struct {
		Docs []struct {
			Source struct {
				OrderNo string `json:"order_no"`
			} `json:"_source"`
		}
	}
	for i, document := range rig.Decode[found](s.t, s.Server.Do(s.t, http.MethodPost, "/"+s.Index(e)+"/_mget", string(request))).Docs {
		if document.Source.OrderNo == orderNo {
			shown = append(shown, orders[i])
		}
	}
	return shown
}
