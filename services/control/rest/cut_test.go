package rest_test

import (
	"fmt"
	"maps"
	"path/filepath"
	"strings"
	"testing"

	"github.com/nats-io/nats.go/jetstream"

	"github.com/rootstream/rootstream/services/internal/lifecycle"
)

// The records of an apply are written one by one. This puts the store back as it
// was after each of them, as a crash would leave it, and applies the file again.
func TestApplyingAgainFinishesAnApplyThatWasCutShort(t *testing.T) {
	t.Parallel()
	for _, query := range []string{"start=true", "start=true&resync=true&confirmSource=true"} {
		t.Run(query, func(t *testing.T) {
			t.Parallel()
			s := newShop(newAPI(t))
			a, elsewhere := s.testAPI, filepath.Join(t.TempDir(), "copy.db")
			s.exec("VACUUM INTO '" + elsewhere + "'")
			a.apply("start=true", s.yaml(ordersEntity, customersEntity))
			changed := s.yaml(ordersEntity, customersEntity+"    fields: {name: who}\n",
				"  - {name: lines, table: lines, target: {bucket: lines}}\n")
			if strings.Contains(query, "confirmSource") {
				changed = with(changed, s.path, elsewhere)
			} else {
				changed = "description: changed\n" + with(changed, "prefix: ORDER", "prefix: SALE")
			}

			bucket, err := a.env.Bus.JetStream().KeyValue(a.ctx, "rootstream_config")
			a.must(err)
			a.keepHistory("rootstream_config")
			watcher, err := bucket.WatchAll(a.ctx)
			a.must(err)
			records := map[string][]byte{}
			for entry := <-watcher.Updates(); entry != nil; entry = <-watcher.Updates() {
				records[entry.Key()] = entry.Value()
			}
			before := a.writes()
			a.apply(query, changed)
			var moments []map[string][]byte
			for range a.writes() - before {
				entry := <-watcher.Updates()
				records[entry.Key()] = entry.Value()
				moments = append(moments, maps.Clone(records))
			}
			a.must(watcher.Stop())
			if len(moments) < 4 {
				t.Fatalf("the pipeline and three entities took %d writes", len(moments))
			}

			want := a.wanted()
			for i, moment := range moments {
				a.putBack(bucket, moment)
				a.apply(query, changed)
				equal(a, fmt.Sprint("cut after write ", i+1), a.wanted(), want)
			}
		})
	}
}

// keepHistory makes a bucket keep earlier values. Otherwise a watcher may never get a value that is replaced at once.
func (a *testAPI) keepHistory(bucket string) {
	js := a.env.Bus.JetStream()
	stream, err := js.Stream(a.ctx, "KV_"+bucket)
	a.must(err)
	config := stream.CachedInfo().Config
	config.MaxMsgsPerSubject = jetstream.KeyValueMaxHistory
	_, err = js.UpdateStream(a.ctx, config)
	a.must(err)
}

// wanted says of each entity what it is, whether it runs, and whether it has a copy coming or due.
func (a *testAPI) wanted() (lines []string) {
	a.must(a.env.Mirror.Sync(a.ctx))
	for _, v := range a.env.Mirror.Views() {
		e := v.Entity
		state := fmt.Sprint("running ", e.Phase() == lifecycle.Running, " snapshot at start ", e.Starts().Snapshot, " due ", e.ResyncDue())
		lines = append(lines, fmt.Sprintln(v.Name(), v.Pipeline.Source.URL, e.Definition.Fields, state))
	}
	return lines
}

func (a *testAPI) putBack(bucket jetstream.KeyValue, records map[string][]byte) {
	keys, err := bucket.Keys(a.ctx)
	a.must(err)
	for _, key := range keys {
		if records[key] == nil {
			a.must(bucket.Delete(a.ctx, key))
		}
	}
	for key, value := range records {
		_, err := bucket.Put(a.ctx, key, value)
		a.must(err)
	}
}
