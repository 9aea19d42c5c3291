package sourcetest

import (
	"context"
	"encoding/json"
	"fmt"
	"slices"

	"github.com/rootstream/rootstream/services/internal/model"
	"github.com/rootstream/rootstream/services/internal/query"
	"github.com/rootstream/rootstream/services/internal/source"
)

// withBeforeImages applies the catalog's cure, if it has one, and reports
// whether all the table's columns then have before images.
func (f *Fixture) withBeforeImages(table string) bool {
	if cure := f.Table(table).Capture.BeforeImageCure; cure != "" {
		f.Exec(cure)
	}
	return !slices.ContainsFunc(f.Table(table).Columns, func(c query.TableColumn) bool { return !c.BeforeImage })
}

func testChanges(f *Fixture) {
	// A source without before images carries the primary key alone.
	carry := []string{"id"}
	image := func(id int, _ string) []string { return []string{fmt.Sprint(id)} }
	if f.withBeforeImages("lines") {
		carry = []string{"order_id", "id"}
		image = func(id int, order string) []string { return []string{fmt.Sprint(order, ",", id)} }
	}
	f.Track("orders")
	r := f.Subscribe("shop", f.Track("customers", "id"), f.Track("lines", carry...))
	f.Equal("changes at first", r.Drain(), []Change{})

	for _, step := range []struct {
		statement     string
		before, after []string
	}{
		{"INSERT INTO lines (id, order_id, sku, qty) VALUES (6, 11, 'a', 1)", nil, image(6, "11")},
		{"UPDATE lines SET qty = 2 WHERE id = 6", image(6, "11"), image(6, "11")},
		{"UPDATE lines SET order_id = 12 WHERE id = 6", image(6, "11"), image(6, "12")},
		{"UPDATE lines SET order_id = NULL WHERE id = 6", image(6, "12"), image(6, "null")},
		{"UPDATE lines SET id = 7 WHERE id = 6", image(6, "null"), image(7, "null")},
		{"DELETE FROM lines WHERE id = 3", image(3, "9"), nil},
		{"UPDATE orders SET total = 1 WHERE id = 9", nil, nil},
	} {
		f.Exec(step.statement)
		changes := r.Drain()
		before, after := Images(changes, 1)
		f.Equal(step.statement, [][]string{before, after}, [][]string{step.before, step.after})
		for _, c := range changes {
			wrongBefore := c.Op == source.Insert && c.Before != ""
			wrongAfter := (c.Op == source.Delete) != (c.After == "")
			if c.Table != 1 || wrongBefore || wrongAfter {
				f.T.Errorf("%s: gave %+v", step.statement, c)
			}
		}
	}

	if f.Database.Exec("DELETE FROM lines WHERE id = 1", "INSERT INTO absent (id) VALUES (1)") == nil {
		f.T.Fatal("an insert into no table worked")
	}
	f.Must(f.Database.Exec("INSERT INTO customers (id, name) VALUES (4, 'Di')", "DELETE FROM lines WHERE id = 2"))
	windows, err := r.TryWindows()
	f.Must(err)
	if len(windows) != 1 || len(windows[0]) != 2 {
		f.T.Fatalf("a transaction that was rolled back and one of two changes gave %+v", windows)
	}
	_, inserted := Images(windows[0], 0)
	deleted, _ := Images(windows[0], 1)
	f.Equal("the transaction", [][]string{inserted, deleted}, [][]string{{"4"}, image(2, "10")})

	health, err := f.Source.Health(f.T.Context(), r.Subscription, r.At)
	f.Must(err)
	f.Equal("stalled", health.Stalled, (*model.Issue)(nil))
}

func testChangedColumns(f *Fixture) {
	f.withBeforeImages("lines")
	lines := f.Track("lines", "id")
	lines.Watch = []string{"qty", "id"}
	r := f.Subscribe("shop", lines)
	check := func(statement string, want ...string) {
		f.Exec(statement)
		changes := r.Drain()
		if len(changes) != 1 || changes[0].Op != source.Update {
			f.T.Fatalf("%s: gave %+v", statement, changes)
		}
		if changes[0].Changed == nil && f.Database.VagueUpdates {
			return
		}
		f.Equal(statement+": says which columns changed", changes[0].Changed != nil, true)
		f.Equal(statement, changes[0].Changed, want)
	}
	check("UPDATE lines SET qty = 9 WHERE id = 1", "qty")
	check("UPDATE lines SET sku = 'xx' WHERE id = 1")

	// The model starts to read another column while the entity is stopped.
	r.Close()
	f.Exec("UPDATE lines SET sku = 'yy' WHERE id = 1")
	r.Subscription.Tables[0].Watch = []string{"id", "sku"}
	if changes := r.Drain(); len(changes) != 1 || changes[0].Changed != nil && !slices.Contains(changes[0].Changed, "sku") {
		f.T.Errorf("a change made before its column was watched gave %+v", changes)
	}
	check("UPDATE lines SET sku = 'zz', qty = 1 WHERE id = 1", "sku")
}

func (f *Fixture) addCustomer(id int) {
	f.T.Helper()
	f.Exec(fmt.Sprintf("INSERT INTO customers (id, name) VALUES (%d, 'new')", id))
}

func inserted(changes ...[]Change) []string {
	_, after := Images(slices.Concat(changes...), 0)
	return after
}

func testResume(f *Fixture) {
	customers := f.Track("customers", "id")
	r := f.Subscribe("shop", customers)
	f.addCustomer(4)
	f.Equal("made before the log was opened", inserted(r.Drain()), []string{"4"})

	saved := r.At
	var position struct{ V int }
	if err := json.Unmarshal([]byte(saved), &position); err != nil || position.V < 1 {
		f.T.Errorf("position %s has no version", saved)
	}
	f.addCustomer(5)
	windows, err := r.TryWindows()
	f.Must(err)
	f.Equal("read and not saved", inserted(windows...), []string{"5"})
	r.Close()
	f.addCustomer(6)

	_, err = f.Source.Health(f.T.Context(), r.Subscription, saved)
	f.Must(err)
	r = New(f.T, f.Database).Reader(r.Subscription.ReaderID).Adopt(r.Subscription, saved)
	f.Equal("after a restart", inserted(r.Drain()), []string{"5", "6"})

	f.addCustomer(7)
	_, err = r.TryWindows()
	f.Must(err)
	r.Close()
	f.addCustomer(8)
	f.Equal("from a position that was saved and not confirmed", inserted(r.Drain()), []string{"8"})

	cancelled, cancel := context.WithCancel(f.T.Context())
	cancel()
	f.Eventually("a cancelled Next fails", func() bool {
		_, _, err := r.Next(cancelled)
		return err != nil
	})
	r.Close()
	again := f.Subscribe("shop", customers)
	f.addCustomer(9)
	f.Equal("in a new subscription", slices.Contains(inserted(again.Drain()), "9"), true)
}

func testTwoReaders(f *Fixture) {
	customers := f.Track("customers", "id")
	quick := f.Subscribe("quick", customers)
	slow := f.Subscribe("slow", f.Track("lines", "id"), customers)
	for id := 4; id <= 6; id++ {
		f.addCustomer(id)
		f.Equal("the quick one", inserted(quick.Drain()), []string{fmt.Sprint(id)})
	}
	quick.Close()
	for range 2 {
		f.Must(f.Source.Unsubscribe(f.T.Context(), quick.Subscription.ReaderID))
	}
	f.addCustomer(7)
	_, after := Images(slow.Drain(), 1)
	f.Equal("the slow one", after, []string{"4", "5", "6", "7"})
}

func testReadSeesWindow(f *Fixture) {
	const commits = 100
	r := f.Subscribe("shop", f.Track("customers", "id"))
	f.Must(r.Open())
	level := f.Level("SELECT c.id FROM customers c", "id")
	ctx, cancel := context.WithTimeout(f.T.Context(), patience)
	done := make(chan error, 1)
	go func() {
		var err error
		for id := 100; id < 100+commits && err == nil && ctx.Err() == nil; id++ {
			err = f.Database.Exec(fmt.Sprintf("INSERT INTO customers (id, name) VALUES (%d, 'new')", id))
		}
		done <- err
	}()
	defer func() {
		cancel()
		f.Must(<-done)
	}()
	for seen := 0; seen < commits; {
		changes, _, err := r.Next(ctx)
		f.Must(err)
		for _, c := range slices.Backward(changes) {
			f.Equal("the row of a change", f.Rows(level, model.Key("["+c.After+"]")), [][]string{{c.After}})
		}
		r.Save()
		seen += len(changes)
	}
}

func testForeignPosition(f *Fixture) {
	r := f.Subscribe("shop", f.Track("customers", "id"))
	for _, r.At = range []source.Position{"", "not JSON", `{"v":999}`} {
		if err := r.Open(); !model.IsFatal(err) {
			f.T.Fatalf("position %q: got %v, want a fatal error", r.At, err)
		}
	}
}
