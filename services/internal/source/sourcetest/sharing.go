package sourcetest

import (
	"context"
	"fmt"
	"time"

	"github.com/rootstream/rootstream/services/internal/model"
	"github.com/rootstream/rootstream/services/internal/source"
)

// These tests are of several logs under one reader.

func (f *Fixture) addLine(id int) {
	f.T.Helper()
	f.Exec(fmt.Sprintf("INSERT INTO lines (id, order_id, sku, qty) VALUES (%d, 10, 'new', 1)", id))
}

func (f *Fixture) open(followers ...*Follower) {
	f.T.Helper()
	for _, r := range followers {
		f.Must(r.Open())
	}
}

func testSharedReader(f *Fixture) {
	customers, lines := f.Track("customers", "id"), f.Track("lines", "id")
	reader := f.Reader("shop")
	first, second := reader.Subscribe("customers", customers), reader.Subscribe("lines", lines)
	both := reader.Subscribe("both", lines, customers)
	f.open(first, second, both)
	f.addCustomer(4)
	f.Must(f.Database.Exec(
		"INSERT INTO lines (id, order_id, sku, qty) VALUES (6, 10, 'new', 1)", "INSERT INTO customers (id, name) VALUES (5, 'new')"))

	followers := []*Follower{first, second, both}
	windows := make([][][]Change, len(followers))
	failures := make(chan error, len(followers))
	for i, r := range followers {
		go func() {
			var err error
			windows[i], err = r.TryWindows()
			failures <- err
		}()
	}
	for range followers {
		f.Must(<-failures)
	}
	f.Equal("customers", inserted(windows[0]...), []string{"4", "5"})
	f.Equal("lines", inserted(windows[1]...), []string{"6"})
	f.Equal("the lines of the entity with both tables", inserted(windows[2]...), []string{"6"})
	if len(windows[2]) > 0 {
		_, after := Images(windows[2][len(windows[2])-1], 1)
		f.Equal("the transaction is in one window", len(after) > 0 && after[len(after)-1] == "5", true)
		f.Equal("its line is in the same", inserted(windows[2][len(windows[2])-1]), []string{"6"})
	}
}

func testLogsThatLag(f *Fixture) {
	customers := f.Track("customers", "id")
	reader := f.Reader("shop")
	quick, unread := reader.Subscribe("quick", customers), reader.Subscribe("unread", customers)
	closed, unopened := reader.Subscribe("closed", customers), reader.Subscribe("unopened", customers)
	failed := reader.Subscribe("failed", customers)
	f.open(quick, unread, closed, failed)

	cancelled, cancel := context.WithCancel(f.T.Context())
	cancel()
	f.Eventually("a cancelled Next fails", func() bool {
		_, _, err := failed.Next(cancelled)
		return err != nil
	})
	failed.Close()
	for id := 4; id <= 6; id++ {
		f.addCustomer(id)
		f.Equal("the quick one", inserted(quick.Drain()), []string{fmt.Sprint(id)})
		closed.Close()
	}
	for _, r := range []*Follower{unread, closed, unopened, failed} {
		f.Equal("the "+r.Subscription.EntityID+" one", inserted(r.Drain()), []string{"4", "5", "6"})
	}
	f.addCustomer(7)
	for _, r := range []*Follower{quick, unread, closed, unopened, failed} {
		changes := r.Drain()
		f.Equal("the "+r.Subscription.EntityID+" one goes on", inserted(changes), []string{"7"})
		f.Equal("doubts", r.Doubts, 0)
	}
}

func testGapOfOneLog(f *Fixture) {
	reader := f.Reader("shop")
	sound, broken := reader.Subscribe("sound", f.Track("customers", "id")), reader.Subscribe("broken", f.Track("lines", "id"))
	f.open(sound, broken)
	f.addCustomer(4)
	if f.Database.BreakLines == "" {
		f.Exec("TRUNCATE TABLE lines")
	} else {
		f.Exec(f.Database.BreakLines)
	}
	f.addCustomer(5)
	broken.Gap(model.RebuildRequired)
	f.Equal("around the gap", inserted(sound.Drain()), []string{"4", "5"})

	reader.Remove(broken)
	f.addCustomer(6)
	broken = reader.Subscribe("broken", f.Track("lines", "id"))
	f.addLine(6)
	f.Equal("in a new subscription", inserted(broken.Drain()), []string{"6"})
	f.Equal("after the gap", inserted(sound.Drain()), []string{"6"})
	f.Equal("doubts", sound.Doubts, 0)
}

func testRetain(f *Fixture) {
	customers := f.Track("customers", "id")
	reader, neighbour := f.Reader("shop"), f.Reader("other")
	quick, slow := reader.Subscribe("quick", customers), reader.Subscribe("slow", customers)
	leaving := reader.Subscribe("leaving", customers, f.Track("lines", "id"))
	other := neighbour.Subscribe("elsewhere", customers)
	f.addCustomer(4)
	quick.Drain()
	reader.Remove(leaving)
	f.addCustomer(5)
	quick.Drain()
	quick.Close()
	health, err := f.Source.Health(f.T.Context(), slow.Subscription, slow.At)
	f.Must(err)
	if f.Database.Kept != nil {
		f.Equal("the log after the slow one counts as kept", health.RetainedBytes > 0, true)
	}

	restarted := New(f.T, f.Database).Reader(reader.ID)
	quick, slow = restarted.Adopt(quick.Subscription, quick.At), restarted.Adopt(slow.Subscription, slow.At)
	restarted.Retain()
	f.Equal("the quick one after a restart", inserted(quick.Drain()), []string{})
	f.Equal("the slow one after a restart", inserted(slow.Drain()), []string{"4", "5"})
	restarted.Remove(quick)
	restarted.Remove(slow)
	f.addCustomer(6)
	f.Equal("the entity of another reader", inserted(other.Drain()), []string{"4", "5", "6"})
	if f.Database.Kept == nil {
		return
	}
	kept := func() int {
		count, err := f.Database.Kept()
		f.Must(err)
		return count
	}
	f.Equal("something is kept for the other reader", kept() > 0, true)
	neighbour.Remove(other)
	f.addCustomer(7)
	f.Eventually("nothing is kept", func() bool { return kept() == 0 })
}

// testMarkWakes tries until it succeeds once, since load may delay any one attempt. A log that sleeps through a mark never succeeds.
func testMarkWakes(f *Fixture) {
	reader := f.Reader("shop")
	idle, busy := reader.Subscribe("idle", f.Track("customers", "id")), reader.Subscribe("busy", f.Track("lines", "id"))
	f.open(idle, busy)
	id := 5
	f.Eventually("a waiting Next reaches a mark before it would have ended by itself", func() bool {
		idle.Drain()
		began := time.Now()
		ended := make(chan error, 1)
		go func() {
			_, _, err := idle.Next(f.T.Context())
			ended <- err
		}()
		id++
		f.addLine(id)
		mark, err := idle.Log.Mark(f.T.Context())
		f.Must(<-ended)
		for err == nil && !idle.Log.Reached(idle.At, mark) {
			_, _, err = idle.Next(f.T.Context())
		}
		f.Must(err)
		return time.Since(began) < source.IdleWait/2
	})
}

func testNewSubscription(f *Fixture) {
	narrow := f.Track("lines", "id")
	narrow.Watch = []string{"id"}
	reader := f.Reader("shop")
	running, lagging := reader.Subscribe("running", narrow), reader.Subscribe("lagging", narrow)
	f.open(running, lagging)
	f.addLine(6)
	f.Equal("before", inserted(running.Drain()), []string{"6"})
	f.addLine(7)
	_, err := running.Log.Mark(f.T.Context()) // The source has now captured the change.
	f.Must(err)

	wide := reader.Subscribe("wide", f.Track("lines", "id"), f.Track("customers", "id"))
	f.addLine(8)
	f.addCustomer(4)
	changes := wide.Drain()
	_, customers := Images(changes, 1)
	f.Equal("the new one", [][]string{inserted(changes), customers}, [][]string{{"8"}, {"4"}})
	reader.Remove(wide)
	f.addLine(9)
	f.Equal("the running one", inserted(running.Drain()), []string{"7", "8", "9"})
	f.Equal("the lagging one", inserted(lagging.Drain()), []string{"6", "7", "8", "9"})
	f.Equal("doubts", running.Doubts+lagging.Doubts, 0)
}
