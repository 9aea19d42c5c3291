package logreader

import (
	"crypto/rand"
	"errors"
	"fmt"
	mathrand "math/rand/v2"
	"slices"
	"testing"

	"github.com/nats-io/nats.go/jetstream"

	"github.com/rootstream/rootstream/messages"
	"github.com/rootstream/rootstream/services/internal/model"
	"github.com/rootstream/rootstream/services/internal/query"
	"github.com/rootstream/rootstream/services/internal/source"
)

// randomKeys gives keys that take about a number of bytes, however they are compressed.
func randomKeys(size int) (keys []string) {
	for range size / 26 {
		keys = append(keys, rand.Text())
	}
	return keys
}

func (f *fixture) storedMessages(id string) uint64 {
	f.t.Helper()
	subject := "rootstream.p.changes." + id
	stream, err := f.env.Bus.JetStream().Stream(f.t.Context(), "RS_p_CHANGES")
	f.must(err)
	info, err := stream.Info(f.t.Context(), jetstream.WithSubjectFilter(subject))
	f.must(err)
	return info.State.Subjects[subject]
}

func TestAnEntityThatTakesNothingCostsTheSourceNothingAndLosesNothing(t *testing.T) {
	f := newFixture(t, 0)
	large := randomKeys(1_250_000) // more than one message of the stream takes
	large = append(large[:source.WindowChanges-100], "the last")
	f.source.commit("a", "1")
	f.source.commit("a", large...)
	f.awaitForgotten()
	f.crash()

	cursor := f.open("a")
	var got []string
	for len(got) <= len(large) {
		keys, window, err := f.next(cursor)
		f.must(err)
		got = append(got, keys...)
		cursor.Published(window)
	}
	if !slices.Equal(got, append([]string{"1"}, large...)) {
		t.Errorf("got %d keys, from %s to %s", len(got), got[0], got[len(got)-1])
	}
	f.until("the stream is trimmed", func() bool { return f.storedMessages("a") == 0 && f.StateOf("a").Backlog == 0 })
}

// The entity reads, publishes and starts again at random, while the reader stores, saves and crashes.
func TestEveryChangeIsGivenUntilItHasBeenPublished(t *testing.T) {
	for seed := range uint64(4) {
		t.Run(fmt.Sprint(seed), func(t *testing.T) {
			f, random := newFixture(t, 0), mathrand.New(mathrand.NewPCG(seed, 1))
			var all, read []string
			var last Window
			published := map[string]bool{}
			cursor := f.open("a")
			publish := func() {
				cursor.Published(last)
				for _, key := range read {
					published[key] = true
				}
			}
			unread := func() bool {
				return len(all) > 0 && !published[all[len(all)-1]] && !slices.Contains(read, all[len(all)-1])
			}
			next := func() {
				keys, window, err := f.next(cursor)
				f.must(err)
				read, last = append(read, keys...), window
			}
			for step := range 60 {
				switch choice := random.IntN(20); {
				case choice < 8:
					all = append(all, fmt.Sprint(step))
					f.source.commit("a", fmt.Sprint(step))
					f.source.commit("b", "other")
				case choice < 13 && unread():
					next()
				case choice < 16:
					publish()
				case choice < 17 && len(read) == 0:
					f.awaitForgotten()
				case choice < 18:
					cursor, read, last = f.open("a"), nil, Window{}
				case choice < 19:
					f.crash()
					f.must(f.Keep(t.Context(), "b", subscriptionOf("b")))
					cursor, read, last = f.open("a"), nil, Window{}
				}
			}
			for unread() {
				next()
			}
			publish()
			if i := slices.IndexFunc(all, func(key string) bool { return !published[key] }); i >= 0 {
				t.Errorf("the change %s was never published", all[i])
			}
		})
	}
}

func TestTheLargestBacklogAloneIsGivenUp(t *testing.T) {
	f := newFixture(t, 100_000)
	f.source.commit("b", "1")
	f.source.commit("a", randomKeys(60_000)...)
	f.awaitForgotten()
	if a, b := f.StateOf("a"), f.StateOf("b"); a.Warning == nil || b.Warning != nil || a.Fault != nil {
		t.Errorf("at over half the limit, the states are %+v and %+v", a, b)
	}
	f.source.commit("a", randomKeys(60_000)...)
	f.awaitForgotten()
	f.until("the stream is trimmed", func() bool { return f.storedMessages("a") == 0 })
	f.crash()

	if _, err := f.Open(t.Context(), "a", subscriptionOf("a")); !model.HasCode(err, model.RebuildRequired) {
		t.Errorf("the entity that went past the limit opens with %v", err)
	}
	if keys, _, err := f.next(f.open("b")); err != nil || !slices.Equal(keys, []string{"1"}) {
		t.Errorf("the other entity got %q, %v", keys, err)
	}

	f.must(f.Subscribe(t.Context(), "a", subscriptionOf("a")))
	f.source.commit("a", "2")
	if keys, _, err := f.next(f.open("a")); err != nil || !slices.Equal(keys, []string{"2"}) {
		t.Errorf("from a new position it got %q, %v", keys, err)
	}
}

func TestAMessageThatIsGoneFromTheStreamIsAGap(t *testing.T) {
	for _, keep := range []uint64{0, 1} {
		t.Run(fmt.Sprint(keep), func(t *testing.T) {
			f := newFixture(t, 0)
			for _, key := range []string{"1", "2"} {
				f.source.commit("a", key)
				f.awaitForgotten()
			}
			stream, err := f.env.Bus.JetStream().Stream(t.Context(), "RS_p_CHANGES")
			f.must(err)
			f.must(stream.Purge(t.Context(), jetstream.WithPurgeSubject("rootstream.p.changes.a"), jetstream.WithPurgeKeep(keep)))
			if keys, _, err := f.next(f.open("a")); !model.HasCode(err, model.RebuildRequired) {
				t.Errorf("got %q, %v", keys, err)
			}
		})
	}
}

func TestALogThatFailsKeepsItsPositionUntilTheSourceKeepsTooMuch(t *testing.T) {
	f := newFixture(t, 3<<20) // The fake source takes 1 MiB for each commit.
	fail := func(err error) { f.source.update(func() { f.source.failures["a"] = err }) }
	broken := model.SourceWithoutBeforeImages.Issue("a partition has no identity").Fatal()
	fail(broken)
	if err := f.AwaitFault(t.Context(), "a"); !errors.Is(err, broken) {
		t.Fatalf("the fault is %v", err)
	}
	f.source.commit("a", "1")
	f.source.commit("b", "2")
	f.until("the other entity's position is retained", func() bool {
		f.source.mu.Lock()
		defer f.source.mu.Unlock()
		return f.source.retained["b"] == "2"
	})
	fail(nil)
	if keys, _, err := f.next(f.open("a")); err != nil || !slices.Equal(keys, []string{"1"}) {
		t.Fatalf("once it was mended, the entity got %q, %v", keys, err)
	}

	fail(broken)
	_ = f.AwaitFault(t.Context(), "a")
	for range 4 {
		f.source.commit("b", "3")
	}
	f.awaitForgotten()
	if err := f.StateOf("a").Fault; !model.HasCode(err, model.RebuildRequired) {
		t.Errorf("past the limit, the fault is %v", err)
	}
}

func TestADeletedEntityIsNoLongerRetained(t *testing.T) {
	f := newFixture(t, 0)
	f.source.commit("a", "1")
	f.awaitForgotten()
	f.must(f.env.Store.Entities.Delete(t.Context(), "a"))
	f.until("only the other entity is left", func() bool {
		f.source.mu.Lock()
		retained := len(f.source.retained)
		f.source.mu.Unlock()
		return retained == 1 && f.storedMessages("a") == 0
	})
}

func TestChangesArePackedSoThatALaterPlanCanReadThem(t *testing.T) {
	table := func(name string, watch []string, carry ...string) query.Tracked {
		tracked := query.Tracked{Name: model.TableName{Name: name}, Watch: watch}
		for _, column := range carry {
			tracked.Carry = append(tracked.Carry, model.Column{Name: column})
		}
		return tracked
	}
	read := &batch{layout: layoutOf([]query.Tracked{table("lines", []string{"qty"}, "id", "order"), table("notes", nil, "id")})}
	read.add(&source.Change{Op: source.Update, After: [][]byte{[]byte("1"), []byte("7")}, Changed: []bool{false}})
	read.add(&source.Change{Table: 1, Op: source.Delete, Before: [][]byte{[]byte("2")}})
	under := func(tables ...query.Tracked) (got string, err error) {
		err = (&Cursor{layout: layoutOf(tables)}).unpack(&read.Changes, func(c *source.Change) {
			got += fmt.Sprintf("%d %s %v;", c.Table, c.After, c.Changed)
		})
		return got, err
	}
	if got, err := under(table("lines", []string{"qty"}, "id", "order")); got != "0 [1 7] [false];" || err != nil {
		t.Errorf("with one table less: %s, %v", got, err)
	}
	if got, err := under(table("orders", nil, "id"), table("lines", []string{"sku"}, "order")); got != "1 [7] [];" || err != nil {
		t.Errorf("with other columns: %s, %v", got, err)
	}
	if _, err := under(table("lines", nil, "product")); !model.HasCode(err, model.RebuildRequired) {
		t.Errorf("with a new link: %v", err)
	}
}

func TestADoubtKeepsItsKindAndItsReason(t *testing.T) {
	for _, kind := range []error{source.ErrRewritten, source.ErrConverted, nil} {
		doubt := errors.Join(errors.New("in orders"), kind)
		var window Window
		window.extend(&messages.Changes{Doubt: packDoubt(doubt)})
		if window.Doubt.Error() != doubt.Error() || !errors.Is(errors.Unwrap(window.Doubt), kind) {
			t.Errorf("%q came back as %q, of the kind %v", doubt, window.Doubt, errors.Unwrap(window.Doubt))
		}
	}
}
