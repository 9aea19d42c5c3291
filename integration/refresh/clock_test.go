package refresh_test

import (
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/rootstream/rootstream/integration/rig"
)

// now is the source's expression for its present time, moved by a number of seconds.
func now(source *rig.Source, seconds int) string {
	switch {
	case source.Type == rig.TypePostgres && seconds == 0:
		return "now()"
	case source.Type == rig.TypePostgres:
		return fmt.Sprintf("now() + interval '%d seconds'", seconds)
	case source.Type == rig.TypeSQLite:
		return fmt.Sprintf("datetime('now', '%d seconds')", seconds)
	case seconds == 0:
		return "SYSUTCDATETIME()"
	}
	return fmt.Sprintf("DATEADD(second, %d, SYSUTCDATETIME())", seconds)
}

const (
	hour = 3600
	day  = 24 * hour
)

// withTimes makes five events of just now, and five products that are due in a day. Each product has a price until then, and another after.
func withTimes(source *rig.Source) *rig.Source {
	moment := "datetime2"
	switch source.Type {
	case rig.TypePostgres:
		moment = "timestamptz"
	case rig.TypeSQLite:
		moment = "text"
	}
	source.Exec(
		"CREATE TABLE events (id int NOT NULL PRIMARY KEY, seen "+moment+" NOT NULL)",
		"CREATE TABLE products (id int NOT NULL PRIMARY KEY, due "+moment+" NOT NULL)",
		"CREATE TABLE prices (product_id int NOT NULL, cents int NOT NULL, valid_from "+moment+" NOT NULL, valid_to "+moment+" NULL, "+
			"PRIMARY KEY (product_id, cents))",
	)
	for id := 1; id <= 5; id++ {
		source.Exec(
			fmt.Sprintf("INSERT INTO events VALUES (%d, %s)", id, now(source, 0)),
			fmt.Sprintf("INSERT INTO products VALUES (%d, %s)", id, now(source, day)),
			fmt.Sprintf("INSERT INTO prices VALUES (%d, 100, %s, %s), (%[1]d, 200, %[3]s, NULL)", id, now(source, -day), now(source, day)),
		)
	}
	return source
}

func recentEvents(source *rig.Source) *rig.Entity {
	return &rig.Entity{Name: "recent", Prefix: "E", Root: rig.Level{
		Key: []string{"id"}, Query: "SELECT e.id FROM events e WHERE e.seen > " + now(source, -hour),
	}}
}

func pricedProducts(source *rig.Source) *rig.Entity {
	return &rig.Entity{Name: "priced", Prefix: "P", Root: rig.Level{
		Key: []string{"id"}, Query: "SELECT p.id FROM products p",
		Children: []rig.Level{{
			Name: "prices", Key: []string{"cents"}, Link: []string{"product_id=id"},
			Query: fmt.Sprintf("SELECT r.product_id, r.cents FROM prices r "+
				"WHERE r.valid_from <= %s AND (r.valid_to IS NULL OR r.valid_to > %[1]s)", now(source, 0)),
		}},
	}}
}

func overdueProducts(source *rig.Source) *rig.Entity {
	return &rig.Entity{Name: "overdue", Prefix: "O", Root: rig.Level{
		Key:   []string{"id"},
		Query: "SELECT p.id, CASE WHEN p.due < " + now(source, 0) + " THEN 'late' ELSE 'open' END AS state FROM products p",
	}}
}

// cross has the rows with the ids from first to last cross their bounds, with no write to announce it. It moves their times to a moment
// from now, waits for that write to reach the target, and calls meanwhile. If the moment has passed by then, it calls undo and begins
// again with a later one. It returns once the source says that the moment has passed.
func (s *shop) cross(first, last int, meanwhile, undo func()) {
	s.t.Helper()
	source, ids := s.Source, fmt.Sprintf(" BETWEEN %d AND %d", first, last)
	ahead := func(table, column, id string, offset int) int {
		return source.Count(fmt.Sprintf("SELECT COUNT(*) FROM %s WHERE %s%s AND %s", table, id, ids, column+now(source, offset)))
	}
	for margin := 2; ; margin *= 2 {
		rig.Must(s.t, source.Commit(
			"UPDATE events SET seen = "+now(source, margin-hour)+" WHERE id"+ids,
			"UPDATE prices SET valid_to = "+now(source, margin)+" WHERE cents = 100 AND product_id"+ids,
			"UPDATE prices SET valid_from = "+now(source, margin)+" WHERE cents = 200 AND product_id"+ids,
			"UPDATE products SET due = "+now(source, margin)+" WHERE id"+ids,
		))
		s.Wait()
		meanwhile()
		if ahead("events", "seen > ", "id", -hour) == last-first+1 { // The events cross first, and the products last.
			break
		}
		undo()
	}
	rig.Until(s.t, "the moment has passed", func() bool { return ahead("products", "due >= ", "id", 0) == 0 })
}

func nothing() {}

func (s *shop) holds(e *rig.Entity, id, text string) {
	s.t.Helper()
	if body := string(s.Read(e)[id].Body); !strings.Contains(body, text) {
		s.t.Fatalf("%s is %q, which lacks %s", id, body, text)
	}
}

func TestDocumentsFollowTheClock(t *testing.T) {
	onEachSource(t, func(t *testing.T, source *rig.Source) {
		recent, priced, overdue := recentEvents(source), pricedProducts(source), overdueProducts(source)
		s := newShop(t, withTimes(source), recent, priced, overdue).run()

		s.cross(1, 1, nothing, nothing)
		s.convergeUnasked()
		equal(t, "recent events", len(s.Read(recent)), 4)
		s.holds(priced, "P::1", `"cents":200`)
		s.holds(priced, "P::2", `"cents":100`)
		s.holds(overdue, "O::1", "late")
		s.holds(overdue, "O::2", "open")

		process := s.Processes[0]
		s.cross(2, 2, process.Stop, process.Start)
		process.Start()
		s.Converge()
		equal(t, "recent events after a restart", len(s.Read(recent)), 3)

		start := func() { s.Run("start", s.Name) }
		s.cross(3, 3, func() { s.Run("stop", s.Name) }, start)
		start()
		s.Converge()
		equal(t, "recent events after a stop", len(s.Read(recent)), 2)
		s.quiet()
		equal(t, "refreshes", s.metric("refreshes_total"), 0)
	})
}

// onStandIn gives a SQL Server stand-in, whose clock a test can set. Its CDC job would stop while the clock is set back.
func onStandIn(t *testing.T) *rig.Source {
	t.Helper()
	t.Parallel()
	source := rig.ChangeTracking(t)
	if source.SQLServer.Server == nil {
		t.Skip("needs the stand-in's controls")
	}
	return withTimes(source)
}

func TestWaitAndVerifyAllowForTheClock(t *testing.T) {
	source := onStandIn(t)
	recent, overdue, server := recentEvents(source), overdueProducts(source), source.SQLServer.Server
	s := newShop(t, source, recent, overdue).run()

	windows := s.metric("datamodel_derivation_seconds_count")
	s.Converge()
	s.Converge()
	equal(t, "windows for ticks that found no root", s.metric("datamodel_derivation_seconds_count"), windows)

	for name, check := range map[string]func(){
		"wait":   s.Converge,
		"verify": func() { s.Run("verify", s.Name) },
		"a dry run": func() {
			s.StartSweep(recent, "&dryRun=true")
			equal(t, "orphans", s.AwaitSweep(recent).Orphans, 0)
		},
	} {
		server.AdvanceClock(25 * time.Hour)
		check()
		s.Converge()
		equal(t, "recent events a day later, after "+name, len(s.Read(recent)), 0)

		server.AdvanceClock(-25 * time.Hour)
		s.Converge()
		equal(t, "recent events when the clock is set back", len(s.Read(recent)), 5)
	}
	s.quiet()
}

func TestTooManyExpiringAfterACrashAreHeld(t *testing.T) {
	source := onStandIn(t)
	recent := recentEvents(source)
	recent.Options = rig.Settings{"maxDeletesPerWindow": 4}
	s := newShop(t, source, recent).run()
	s.Processes[0].Kill()
	source.SQLServer.Server.AdvanceClock(2 * time.Hour)
	s.Processes[0].Start()
	s.Await(recent, "HELD", massDeleteHeld)
	equal(t, "documents", len(s.Read(recent)), 5)
	s.Run("release", s.Of(recent), "--yes")
	s.Converge()
	equal(t, "documents after the release", len(s.Read(recent)), 0)
}

func TestTheClockIsFollowedOnceASaveBringsItIn(t *testing.T) {
	source := onStandIn(t)
	recent := recentEvents(source)
	filtered := recent.Root.Query
	recent.Root.Query = "SELECT e.id FROM events e"
	s := newShop(t, source, recent).run()
	recent.Root.Query = filtered
	s.Apply("--resync", "--yes")
	s.Converge()
	source.SQLServer.Server.AdvanceClock(2 * time.Hour)
	s.Converge()
	equal(t, "documents", len(s.Read(recent)), 0)
}
