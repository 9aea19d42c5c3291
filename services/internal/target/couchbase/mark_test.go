package couchbase_test

import (
	"encoding/json"
	"errors"
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/couchbase/gocb/v2"

	standin "github.com/rootstream/rootstream/integration/standin/couchbase"
	"github.com/rootstream/rootstream/integration/standin/couchbase/couchbasetest"
	"github.com/rootstream/rootstream/services/internal/model"
	"github.com/rootstream/rootstream/services/internal/target"
	"github.com/rootstream/rootstream/services/internal/target/targettest"
)

// A watched is a collection that one process writes and another takes marks of,
// both as a user with only the documented roles.
type watched struct {
	t *testing.T
	*couchbasetest.Server
	collection      *gocb.Collection
	writer, watcher targettest.Fixture
	mark            target.Mark
}

func watch(t *testing.T, config standin.Config, bucket standin.Bucket, durability string) *watched {
	t.Helper()
	w := &watched{t: t, Server: couchbasetest.NewStandIn(t, config)}
	bucket.Name = w.Bucket
	w.StandIn.SetBucket(bucket)
	w.collection = w.NewCollection(t)
	w.grant()
	if bucket.Ephemeral || config.NoRangeScan {
		scope := w.collection.Bucket().Scope(w.collection.ScopeName())
		_, err := scope.Query("CREATE PRIMARY INDEX ON documents", &gocb.QueryOptions{Adhoc: true})
		must(t, err)
		w.grant("query_select")
	}
	settings := settingsOf(w.Server)
	settings.Username, settings.Durability = "app", durability
	settings.URL += "?kv_timeout=2000&kv_durable_timeout=2000&server_wait_backoff=50"
	w.writer = prepared(t, settings, w.collection)
	w.watcher = prepared(t, settings, w.collection)
	return w
}

func (w *watched) grant(more ...string) {
	var roles []string
	for _, role := range append(more, "data_reader", "data_writer") {
		roles = append(roles, fmt.Sprintf("%s[shop:%s:%s]", role, w.collection.ScopeName(), w.collection.Name()))
	}
	must(w.t, w.StandIn.SetUser("app", w.Password, roles...))
}

// look takes the next mark, and keeps it if there is no error.
func (w *watched) look() (loss string, err error) {
	marker, ok := w.watcher.Destination.(target.Marker)
	if !ok {
		w.t.Fatal("the destination has no marks")
	}
	mark, loss, err := marker.Mark(w.t.Context(), w.mark)
	if err == nil {
		w.mark = mark
	}
	return loss, err
}

// nextLoss waits for a mark, and gives the loss that it shows.
func (w *watched) nextLoss() (loss string) {
	w.t.Helper()
	eventually(w.t, func() (err error) {
		loss, err = w.look()
		return err
	})
	return loss
}

// shows waits for a mark, whose loss must say this, or be empty if this is.
func (w *watched) shows(says string) {
	w.t.Helper()
	loss := w.nextLoss()
	if !strings.Contains(loss, says) || says == "" && loss != "" {
		w.t.Fatalf("the loss is %q, want %q", loss, says)
	}
}

// awaitHistories takes marks, which must show no loss, until one has a history of every node. On a busy machine the first search
// for a document can run out of time, and a crash does not show without a history.
func (w *watched) awaitHistories(nodes int) {
	w.t.Helper()
	eventually(w.t, func() error {
		w.shows("")
		var mark struct{ Histories []json.RawMessage }
		must(w.t, json.Unmarshal([]byte(w.mark), &mark))
		if len(mark.Histories) < nodes {
			return fmt.Errorf("the mark has the histories of %d of %d nodes", len(mark.Histories), nodes)
		}
		return nil
	})
}

func (w *watched) write(docs ...target.Document) {
	w.t.Helper()
	eventually(w.t, func() error { return write(w.t, w.writer, docs...) })
}

func TestAMarkShowsWhatWasLost(t *testing.T) {
	t.Parallel()
	two := standin.Config{Nodes: 2}
	flush := func(w *watched) { w.Flush() }
	crash := func(w *watched) { w.StandIn.Crash(1) }
	failOver := func(w *watched) { w.StandIn.FailOver(1) }
	for name, c := range map[string]struct {
		config     standin.Config
		bucket     standin.Bucket
		durability string
		event      func(*watched)
		says       string
	}{
		"writes": {event: func(w *watched) { w.write(targettest.Items(200, "b")...) }},
		"restart": {event: func(w *watched) {
			w.StandIn.Stop()
			must(w.t, w.StandIn.Restart())
		}},
		"another collection":      {event: func(w *watched) { w.NewCollection(w.t) }},
		"another bucket":          {event: func(w *watched) { w.StandIn.SetBucket(standin.Bucket{Name: "other"}) }},
		"rebalance":               {config: two, event: func(w *watched) { w.StandIn.Rebalance(1) }},
		"crash":                   {config: two, event: crash},
		"failover to a replica":   {config: two, bucket: standin.Bucket{Replicas: 1}, event: failOver},
		"flush":                   {event: flush, says: "flushed"},
		"flush before 7.6":        {config: standin.Config{NoRangeScan: true}, event: flush, says: "flushed"},
		"failover with none":      {config: two, event: failOver, says: "no replica"},
		"crash, ephemeral":        {config: two, bucket: standin.Bucket{Ephemeral: true}, event: crash, says: "no replica"},
		"crash, not durable":      {config: two, durability: "none", event: crash, says: "crashed"},
		"crash, in two memories":  {config: two, bucket: standin.Bucket{Replicas: 1}, durability: "majority", event: crash, says: "crashed"},
		"crash, majority of one":  {config: two, durability: "majority", event: crash},
		"flush, and more written": {event: func(w *watched) { w.Flush(); w.write(targettest.Items(500, "b")...) }, says: "flushed"},
		"new collection": {says: "was created anew", event: func(w *watched) {
			w.DropCollection(w.collection)
			w.CreateCollection(w.collection)
			w.grant()
		}},
		"new bucket": {says: `the bucket "shop" was created anew`, event: func(w *watched) {
			w.DropBucket()
			w.CreateBucket(w.t, w.collection)
			w.grant()
		}},
	} {
		t.Run(name, func(t *testing.T) {
			w := watch(t, c.config, c.bucket, c.durability)
			w.write(targettest.Items(200, "a")...)
			w.awaitHistories(max(c.config.Nodes, 1))
			before := w.mark
			c.event(w)
			w.shows(c.says)
			if name == "writes" && w.mark != before {
				t.Errorf("writes changed the mark from %s to %s", before, w.mark)
			}
			// A failover's loss can show before its cluster map arrives. That map then counts once more, which costs only a sweep.
			loss := w.nextLoss()
			if name == "failover with none" && loss == target.PossibleLoss {
				loss = w.nextLoss()
			}
			if loss != "" {
				t.Errorf("a later mark shows the loss %q", loss)
			}
		})
	}
}

func TestAFlushBeforeAnyDocumentWasSeenIsALoss(t *testing.T) {
	t.Parallel()
	w := watch(t, standin.Config{}, standin.Bucket{}, "")
	w.shows("")
	w.NewCollection(t)
	w.shows("")
	for range 2 {
		w.write(targettest.Items(20, "a")...)
		w.Flush()
		w.shows("flushed")
		w.shows("")
	}
}

func TestACrashBeforeAnyHistoryWasKnownIsALoss(t *testing.T) {
	t.Parallel()
	for name, c := range map[string]struct {
		bucket          standin.Bucket
		durability      string
		writesOn, loses bool
	}{
		"ephemeral":                   {bucket: standin.Bucket{Ephemeral: true}, loses: true},
		"ephemeral, and more written": {bucket: standin.Bucket{Ephemeral: true}, writesOn: true, loses: true},
		"not durable":                 {durability: "none", loses: true},
		"durable":                     {},
	} {
		t.Run(name, func(t *testing.T) {
			w := watch(t, standin.Config{Nodes: 2}, c.bucket, c.durability)
			w.watcher = w.writer
			w.shows("")
			w.write(targettest.Items(200, "a")...)
			w.StandIn.Crash(1)
			if c.writesOn {
				w.write(targettest.Items(400, "b")[200:]...)
			}
			if c.loses {
				w.shows(target.PossibleLoss)
			}
			w.shows("")
			w.write(targettest.Items(200, "c")...)
			w.shows("")
		})
	}
}

func TestAMarkFollowsManyCrashes(t *testing.T) {
	t.Parallel()
	w := watch(t, standin.Config{}, standin.Bucket{}, "none")
	w.write(targettest.Item(1, "a"))
	w.shows("")
	for range 2 {
		w.StandIn.Crash(0)
		w.shows("crashed")
		w.shows("")
	}
	w.Flush()
	w.shows("flushed")
}

func TestAnAbsentDestinationIsWaitedFor(t *testing.T) {
	t.Parallel()
	w := watch(t, standin.Config{}, standin.Bucket{}, "")
	w.write(secret("a"))
	w.shows("")
	waits := func(code model.Code) {
		t.Helper()
		_, opening := w.writer.Target.Open(t.Context(), w.writer.Spec)
		_, marking := w.look()
		listing := w.writer.List(t.Context(), "", func([]string) error { return nil })
		for _, err := range []error{opening, marking, listing, write(t, w.writer, secret("b"))} {
			if !model.HasCode(err, code) || model.IsFatal(err) {
				t.Fatalf("got %v, want a transient %s", err, code)
			}
		}
		if issues, err := w.writer.Target.Check(t.Context(), w.writer.Spec); err != nil || !model.HasErrors(issues) {
			t.Fatalf("Check gave %v, %v", issues, err)
		}
	}
	w.DropBucket()
	waits(model.TargetNotFound)
	w.CreateBucket(t)
	must(t, w.StandIn.SetUser("app", w.Password, "data_reader[shop]"))
	waits(model.TargetNotFound)

	// The roles come back one at a time.
	w.CreateCollection(w.collection)
	if err := write(t, w.writer, secret("b")); !model.HasCode(err, model.AuthenticationFailed) || model.IsFatal(err) {
		t.Fatalf("got %v, want a transient refusal", err)
	}
	w.grant()
	w.shows("created anew")
	w.write(secret("b"))
	w.writer.Holds(secret("b"))
}

func TestNoWriteLandsInTheCollectionThatGotItsID(t *testing.T) {
	t.Parallel()
	s := couchbasetest.NewStandIn(t, standin.Config{VBuckets: 4})
	scope := s.NewScope(t, "orders", "customers")
	orders, customers := scope.Collection("orders"), scope.Collection("customers")
	settings := settingsOf(s)
	settings.URL += "?server_wait_backoff=20"
	f := prepared(t, settings, orders)
	for round, order := range [][]*gocb.Collection{{customers, orders}, {orders, customers}, {customers, orders}} {
		// The bucket goes while a batch is under way, with inserts that wait for a connection.
		docs := targettest.Items(3000, fmt.Sprint(round))[round*1000:][:1000]
		s.StandIn.Inject(standin.Fault{Effect: standin.TemporaryFailure, On: standin.Write, Skip: 300})
		before := s.StandIn.Counts().Faults
		ended := make(chan error)
		go func() { ended <- write(t, f, docs...) }()
		eventually(t, func() error {
			if s.StandIn.Counts().Faults < before+200 {
				return errors.New("the batch is not under way")
			}
			return nil
		})
		s.DropBucket()
		s.StandIn.Heal()
		s.CreateBucket(t, order...)
		if err := <-ended; model.IsFatal(err) {
			t.Fatal(err)
		}
		eventually(t, func() error { return write(t, f, docs...) })
		if stray := couchbasetest.ReadAll(t, s.Collection(customers)); len(stray) > 0 {
			t.Fatalf("%d orders are among the customers", len(stray))
		}
		f.Lists("", docs...)
	}
}

func TestTheMarksOfManyEntitiesTakeFewRequests(t *testing.T) {
	t.Parallel()
	const entities = 100
	s := couchbasetest.NewStandIn(t, standin.Config{VBuckets: 1024, Nodes: 2})
	to := open(t, settingsOf(s))
	var markers []target.Marker
	for i := range entities {
		spec := targettest.Spec()
		spec.Destination = model.Destination{Scope: "sales", Collection: fmt.Sprint("c", i)}
		s.StandIn.AddCollection(s.Bucket, "sales", spec.Destination.Collection)
		destination, err := to.Open(t.Context(), spec)
		must(t, err)
		marker, ok := destination.(target.Marker)
		if !ok {
			t.Fatal("the destination has no marks")
		}
		markers = append(markers, marker)
	}
	// Only one of the collections has documents, and another process wrote them.
	filled := s.Cluster.Bucket(s.Bucket).Scope("sales").Collection("c0")
	prepared(t, settingsOf(s), filled).Writes(target.Written, targettest.Items(500, "a")...)
	marks := make([]target.Mark, entities)
	round := func() {
		for i, marker := range markers {
			var err error
			marks[i], _, err = marker.Mark(t.Context(), marks[i])
			must(t, err)
		}
	}
	round()
	before, began := s.StandIn.Counts(), time.Now()
	round()
	after := s.StandIn.Counts()
	// The clients poll, and the bucket's settings are read again, every two seconds or so.
	periods := 1 + int(time.Since(began)/time.Second)
	if data, web := after.Requests-before.Requests, after.WebRequests-before.WebRequests; data > 3*entities+6*periods || web > periods {
		t.Errorf("%d marks took %d data requests and %d HTTP requests", entities, data, web)
	}
}

func TestANewerMarkIsRefused(t *testing.T) {
	t.Parallel()
	w := watch(t, standin.Config{}, standin.Bucket{}, "")
	w.mark = `{"v":2}`
	if _, err := w.look(); !model.IsFatal(err) || !strings.Contains(err.Error(), "newer") {
		t.Fatalf("got %v", err)
	}
}
