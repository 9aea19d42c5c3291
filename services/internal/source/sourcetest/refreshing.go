package sourcetest

import "slices"

// testNothingCarried follows a table that has no route. Its changes carry no values, but each must still be reported.
func testNothingCarried(f *Fixture) {
	lines := f.Track("lines")
	lines.Watch = []string{"qty"}
	counted := f.Track("orders")
	counted.Watch = nil // A statement that only counts rows reads no column.
	r := f.Subscribe("shop", lines, counted)
	for _, step := range []struct {
		statement string
		table     int
	}{
		{"INSERT INTO lines (id, order_id, sku, qty) VALUES (6, 11, 'a', 1)", 0},
		{"UPDATE lines SET qty = 2 WHERE id = 6", 0},
		{"DELETE FROM lines WHERE id = 6", 0},
		{"INSERT INTO orders (id) VALUES (13)", 1},
		{"DELETE FROM orders WHERE id = 13", 1},
	} {
		f.Exec(step.statement)
		changes := r.Drain()
		if len(changes) != 1 || changes[0].Table != step.table || changes[0].Changed != nil && !slices.Contains(changes[0].Changed, "qty") {
			f.T.Errorf("%s: gave %+v", step.statement, changes)
		}
	}
}
