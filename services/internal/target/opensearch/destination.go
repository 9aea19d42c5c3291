package opensearch

import (
	"bytes"
	"context"
	"encoding/json"
	"fmt"
	"iter"
	"net/http"
	"slices"
	"strconv"
	"strings"
	"sync/atomic"
	"unicode/utf8"

	"github.com/rootstream/rootstream/services/internal/target"
)

const (
	pageSize = 1000
	// longestID is OpenSearch's limit, in bytes.
	longestID = 512
)

// A destination is the indexes of one name. It remembers nothing about them: each call asks which they are.
type destination struct {
	client   *client
	name     string
	entityID string
	wanted   definition
	// form is the fingerprint of wanted.
	form  string
	share *target.Share
	// lacking holds the ids that kept the last Switch from happening.
	lacking atomic.Pointer[[]string]
}

// An entry is what an index holds under an id.
type entry struct {
	Found  bool            `json:"found"`
	Source json.RawMessage `json:"_source"`
	SeqNo  int64           `json:"_seq_no"`
	Term   int64           `json:"_primary_term"`
	Error  *refusal        `json:"error"`
}

func validID(id string) bool { return id != "" && len(id) <= longestID && utf8.ValidString(id) }

// read gives an entry for each id. It asks the primary shards, which know of writes that no search sees yet.
func (d *destination) read(ctx context.Context, x *index, ids []string, bodies bool) ([]entry, error) {
	path := pathOf(x.name) + "/_mget?realtime=true&preference=_primary&_source=" + strconv.FormatBool(bodies)
	entries := make([]entry, 0, len(ids))
	for chunk := range slices.Chunk(ids, pageSize) {
		var answer struct{ Docs []entry }
		err := d.client.call(ctx, http.MethodPost, path, object{"ids": chunk}, &answer)
		if err == nil && len(answer.Docs) != len(chunk) {
			err = errStrangeAnswer
		}
		for _, e := range answer.Docs {
			if e.Error != nil {
				err = e.Error
			} else if bodies && e.Found && e.Source == nil {
				err = errStrangeAnswer
			}
		}
		if err != nil {
			return nil, explain(ctx, err, "read the index "+x.name)
		}
		entries = append(entries, answer.Docs...)
	}
	return entries, nil
}

// Get gives what readers see. Where they see nothing it gives what the replacement has, which the old mapping may have refused.
func (d *destination) Get(ctx context.Context, ids []string) ([][]byte, error) {
	found, err := d.resolve(ctx)
	if err != nil {
		return nil, err
	}
	bodies := make([][]byte, len(ids))
	for _, x := range found.written() {
		var asked []string
		var places []int
		for i, id := range ids {
			if bodies[i] == nil && validID(id) {
				asked, places = append(asked, id), append(places, i)
			}
		}
		entries, err := d.read(ctx, x, asked, true)
		if err != nil {
			return nil, err
		}
		for n, e := range entries {
			bodies[places[n]] = e.Source
		}
	}
	return bodies, nil
}

// Equal compares bytes, since OpenSearch keeps a document's own.
func (*destination) Equal(stored, want []byte) bool {
	return (stored == nil) == (want == nil) && bytes.Equal(stored, want)
}

func (d *destination) List(ctx context.Context, prefix string, page func(ids []string) error) error {
	found, err := d.describe(ctx)
	if err != nil {
		return err
	}
	for _, x := range found.written() {
		for ids, err := range d.pages(ctx, x) {
			ids = slices.DeleteFunc(ids, func(id string) bool { return !strings.HasPrefix(id, prefix) })
			if err == nil && x == found.next {
				ids, err = d.filter(ctx, found.live, ids, false) // The others have been listed.
			}
			if err == nil && len(ids) > 0 {
				err = page(ids)
			}
			if err != nil {
				return err
			}
		}
	}
	return nil
}

// pages lists the ids of an index, shard by shard, in the order of their last writes. That order needs no scroll, which
// could expire between two pages, and no sorting by id, which would load all ids into the server's heap.
// A document that is written meanwhile moves to the end, so it is not missed.
func (d *destination) pages(ctx context.Context, x *index) iter.Seq2[[]string, error] {
	return func(yield func([]string, error) bool) {
		shards, err := strconv.Atoi(x.setting("number_of_shards"))
		if err != nil {
			err = explain(ctx, errStrangeAnswer, "list the index "+x.name)
		} else {
			err = d.refresh(ctx, x)
		}
		if err != nil {
			yield(nil, err)
			return
		}
		for shard := range shards {
			for after, more := int64(-1), true; more; {
				var ids []string
				ids, after, err = d.pageAfter(ctx, x, shard, after)
				if !yield(ids, err) || err != nil {
					return
				}
				more = len(ids) == pageSize
			}
		}
	}
}

func (d *destination) pageAfter(ctx context.Context, x *index, shard int, after int64) (ids []string, last int64, err error) {
	path := fmt.Sprintf("%s/_search?preference=_shards:%d%%7C_primary&allow_partial_search_results=false", pathOf(x.name), shard)
	search := object{
		"size": pageSize, "_source": false, "track_total_hits": false, "sort": "_seq_no",
		"query": object{"range": object{"_seq_no": object{"gt": after}}},
	}
	var answer struct {
		TimedOut bool                     `json:"timed_out"`
		Shards   struct{ Successful int } `json:"_shards"`
		Hits     struct {
			Hits []struct {
				ID   string   `json:"_id"`
				Sort [1]int64 `json:"sort"`
			}
		}
	}
	err = d.client.call(ctx, http.MethodPost, path, search, &answer)
	if err == nil && (answer.TimedOut || answer.Shards.Successful != 1) {
		err = errShardsFailed
	}
	for _, hit := range answer.Hits.Hits {
		ids, last = append(ids, hit.ID), hit.Sort[0]
	}
	return ids, last, explain(ctx, err, "list the index "+x.name)
}

func (d *destination) Empty(ctx context.Context, prefix string, ours func(id string) bool) error {
	return d.List(ctx, prefix, func(ids []string) error {
		var deletes target.Batch
		for _, id := range ids {
			if ours == nil || ours(id) {
				deletes.Documents = append(deletes.Documents, target.Document{ID: id})
			}
		}
		_, err := d.Write(ctx, deletes)
		return err
	})
}

// MakeSearchable implements target.Searched.
func (d *destination) MakeSearchable(ctx context.Context) error {
	found, err := d.resolve(ctx)
	if err != nil {
		return err
	}
	return d.refresh(ctx, found.live)
}
