package sources_test

import (
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/rootstream/rootstream/integration/rig"
)

const (
	setsIdentity    = "SETS_REPLICA_IDENTITY"
	identityPending = "REPLICA_IDENTITY_PENDING"
	newPartitions   = "NEW_PARTITIONS_NEED_IDENTITY"

	shelves = `CREATE TABLE shelf (id int PRIMARY KEY); INSERT INTO shelf VALUES (1), (2);
		CREATE TABLE box (id int PRIMARY KEY, shelf int) PARTITION BY RANGE (id);
		CREATE TABLE early PARTITION OF box FOR VALUES FROM (0) TO (100); INSERT INTO box VALUES (1, 1)`
	latePartition = "CREATE TABLE late PARTITION OF box FOR VALUES FROM (100) TO (200); INSERT INTO box VALUES (100, 1), (101, 1)"
)

func shelvesWithBoxes(t *testing.T) *pipeline {
	t.Parallel()
	p := newPipeline(t, postgres(t, shelves), "SELECT id FROM shelf")
	p.entity.Root.Children = []rig.Level{
		{Name: "boxes", Key: []string{"shelf", "id"}, Link: []string{"shelf=id"}, Query: "SELECT id, shelf FROM box"},
	}
	return p
}

// altered names the tables whose replica identity is not the default.
func (p *pipeline) altered() (names string) {
	p.t.Helper()
	rig.Must(p.t, p.Source.DB.QueryRow(`SELECT coalesce(string_agg(relname, ' ' ORDER BY relname), '') FROM pg_class
		WHERE relnamespace = 'public'::regnamespace AND relkind = 'r' AND relreplident <> 'd'`).Scan(&names))
	return names
}

func (p *pipeline) hasAltered(want string) {
	p.t.Helper()
	rig.Eventually(p.t, func() string {
		if got := p.altered(); got != want {
			return "the altered tables are " + got + ", not " + want
		}
		return ""
	})
}

func (p *pipeline) says(text string, words ...string) {
	p.t.Helper()
	for _, word := range words {
		if !strings.Contains(strings.Join(strings.Fields(text), " "), word) {
			p.t.Fatalf("%q is missing from:\n%s", word, text)
		}
	}
}

var alterStatement = regexp.MustCompile(`ALTER TABLE "[^;]+;`)

// runAlters runs the ALTER TABLE statements of a hint or a script.
func (p *pipeline) runAlters(text string) {
	p.t.Helper()
	p.Source.Exec(alterStatement.FindAllString(text, -1)...)
}

func TestPagilaNeedsNoDBA(t *testing.T) {
	t.Parallel()
	source := rig.Postgres(t)
	source.Restore(rig.Shared(t, "data/pagila/pagila-schema.sql"))
	source.Restore(rig.Shared(t, "data/pagila/pagila-data.sql"))
	child := func(name, link, key, statement string) rig.Level {
		return rig.Level{Name: name, Link: []string{link}, Key: []string{link, key}, Query: statement}
	}
	customers := &rig.Entity{Name: "customers", Prefix: "C", Root: rig.Level{
		Key: []string{"customer_id"}, Query: "SELECT customer_id, last_name FROM customer WHERE customer_id <= 20",
		Children: []rig.Level{
			child("rentals", "customer_id", "rental_id", "SELECT rental_id, customer_id, inventory_id FROM rental"),
			child("payments", "customer_id", "payment_id", "SELECT payment_id, customer_id, amount FROM payment"),
		},
	}}
	films := &rig.Entity{Name: "films", Prefix: "F", Root: rig.Level{
		Key: []string{"film_id"}, Query: "SELECT film_id, title FROM film WHERE film_id <= 20",
		Children: []rig.Level{
			child("actors", "film_id", "actor_id",
				"SELECT fa.film_id, fa.actor_id, a.last_name FROM film_actor fa JOIN actor a ON a.actor_id = fa.actor_id"),
			child("copies", "film_id", "inventory_id", "SELECT inventory_id, film_id, store_id FROM inventory"),
		},
	}}
	p := &pipeline{rig.Deploy(t, rig.Options{}).Pipeline(source, rig.KV(t), customers, films), t, customers}

	p.says(p.Run("plan", "-f", p.File()), setsIdentity, "FULL on public.rental", "FULL on public.inventory",
		"FULL on 7 of the partitions of public.payment and on each new partition")
	p.hasAltered("")
	p.run()
	const months = "payment_p2022_01 payment_p2022_02 payment_p2022_03 payment_p2022_04 payment_p2022_05 payment_p2022_06 payment_p2022_07"
	p.hasAltered("inventory " + months + " rental")
	source.Exec("UPDATE rental SET customer_id = 2 WHERE customer_id = 1", "DELETE FROM payment WHERE customer_id = 3",
		"UPDATE inventory SET film_id = 2 WHERE film_id = 1", "UPDATE actor SET last_name = 'NEW' WHERE actor_id = 1")
	p.Converge()

	// One transaction makes next month's partition and changes its rows, so that no identity can be set in between.
	rig.Must(t, source.Commit("CREATE TABLE payment_p2022_08 PARTITION OF payment FOR VALUES FROM ('2022-08-02') TO ('2022-09-01')",
		"UPDATE payment SET payment_date = '2022-08-15' WHERE customer_id IN (4, 5)",
		"UPDATE payment SET customer_id = 6 WHERE customer_id = 4", "DELETE FROM payment WHERE customer_id = 5"))
	p.Converge()
	p.hasAltered("inventory " + months + " payment_p2022_08 rental")
	source.Exec("UPDATE payment SET customer_id = 7 WHERE customer_id = 6")
	p.Converge()
	if notified := p.Notified(rebuildRequired); len(notified) > 0 {
		t.Fatalf("the stream was broken: %+v", notified)
	}

	p.Run("stop", p.Name)
	said := p.Run("delete", p.Name, "--yes")
	p.says(said, "the replica identity of public.rental", "8 of the partitions of public.payment")
	p.runAlters(said)
	p.hasAltered("")
}

func TestAPartitionThatWasChangedWhileItsEntityWasStoppedIsSwept(t *testing.T) {
	p := shelvesWithBoxes(t).run()
	p.Run("stop", p.Name)
	p.Source.Exec(latePartition)
	report, err := p.Source.DB.Begin()
	rig.Must(t, err)
	defer func() { _ = report.Rollback() }()
	_, err = report.Exec("SELECT FROM late")
	rig.Must(t, err)
	p.Run("start", p.Name)
	p.Converge()

	// The documents have the rows by now, and the log cannot say which of them these changes are about.
	p.Source.Exec("UPDATE box SET shelf = 2 WHERE id = 100", "DELETE FROM box WHERE id = 101")
	p.Converge()
	rig.Until(t, "status says what waits", func() bool {
		return slices.ContainsFunc(p.Status(p.entity).Warnings, func(w rig.Issue) bool { return w.Code == identityPending })
	})
	rig.Must(t, report.Commit())
	p.hasAltered("early late")
}

func TestAFirstStartWaitsForATableThatIsInUse(t *testing.T) {
	p := shelvesWithBoxes(t)
	report, err := p.Source.DB.Begin()
	rig.Must(t, err)
	defer func() { _ = report.Rollback() }()
	_, err = report.Exec("SELECT FROM box")
	rig.Must(t, err)
	p.Apply()
	p.says(p.Await(p.entity, "DEGRADED", identityPending).Error.Message, "public.early", "process ")
	p.Source.Exec("UPDATE box SET shelf = 2")
	rig.Must(t, report.Commit())
	p.Converge()
	p.hasAltered("early")
}

func TestTheCureForANewPartitionWorksAndEmptiesNothing(t *testing.T) {
	for name, autoRebuild := range map[string]bool{"with autoRebuild": true, "without": false} {
		t.Run(name, func(t *testing.T) {
			p := shelvesWithBoxes(t)
			p.entity.Options["autoRebuild"] = autoRebuild
			p.asNewLogin()
			p.Source.Exec(p.script())
			p.says(p.Run("plan", "-f", p.File()), newPartitions)
			p.run()

			p.Source.Exec(latePartition)
			rig.Until(t, "the entity stops", func() bool { return p.Status(p.entity).State == "FAILED" })
			p.Source.Exec("UPDATE box SET shelf = 2 WHERE id = 100", "DELETE FROM box WHERE id = 101")
			hint := p.Status(p.entity).Error.Hint
			command := regexp.MustCompile("`rootstream (start[^`]*)`").FindStringSubmatch(hint)
			if command == nil || strings.Contains(hint, "--empty-first") {
				t.Fatalf("the hint is: %s", hint)
			}
			p.runAlters(hint)
			p.Run(append(strings.Fields(command[1]), p.Name)...)
			p.Converge()
			p.Source.Exec("UPDATE box SET shelf = 1")
			p.Converge()
		})
	}
}

func TestALoginThatMayNotAlterATableGetsTheStatement(t *testing.T) {
	p := shelvesWithBoxes(t)
	p.Source.Exec("GRANT SELECT ON shelf, box TO " + p.asNewLogin())
	p.Limits["enableCapture"] = true
	p.refuses("plan", "SOURCE_WITHOUT_BEFORE_IMAGES", `ALTER TABLE "public"."early" REPLICA IDENTITY FULL;`)
}

func TestATableEntityWithAKeyOfItsOwnNeedsNoDBA(t *testing.T) {
	t.Parallel()
	p := newPipeline(t, postgres(t, "CREATE TABLE t (id int, note text); INSERT INTO t VALUES (1, 'a'), (2, 'b')"), "SELECT id, note FROM t")
	p.entity.Table, p.entity.Settings = "t", rig.Settings{"key": []string{"id"}}
	p.run()
	p.Source.Exec("UPDATE t SET id = 3 WHERE id = 1", "DELETE FROM t WHERE id = 2")
	p.Converge()
}

// Under the default identity a line's route starts from its id alone. Under FULL it could start from its order too.
func TestAnEntityKeepsItsRoutesWhenAnotherWidensItsTable(t *testing.T) {
	t.Parallel()
	p := newPipeline(t, postgres(t, "CREATE TABLE orders (id int PRIMARY KEY); INSERT INTO orders VALUES (1), (2)",
		"CREATE TABLE parcel (order_id int, line int, PRIMARY KEY (order_id, line)); INSERT INTO parcel VALUES (1, 1), (2, 2)",
		"CREATE TABLE line (id int PRIMARY KEY, order_id int, qty int); INSERT INTO line VALUES (1, 1, 5), (2, 2, 6)"),
		"SELECT id FROM orders")
	p.entity.Root.Children = []rig.Level{{
		Name: "parcels", Key: []string{"order_id", "line"}, Link: []string{"order_id=id"},
		Query: "SELECT p.order_id, p.line, l.qty FROM parcel p JOIN line l ON l.id = p.line AND l.order_id = p.order_id",
	}}
	p.run()
	p.hasAltered("")
	copied := p.Status(p.entity).Snapshot.Started

	widener := &rig.Entity{Name: "widener", Prefix: "L", Root: p.entity.Root}
	widener.Root.Children = []rig.Level{
		{Name: "lines", Key: []string{"order_id", "id"}, Link: []string{"order_id=id"}, Query: "SELECT id, order_id FROM line"},
	}
	p.Entities = append(p.Entities, widener)
	p.run()
	p.hasAltered("line")
	p.Source.Exec("UPDATE line SET qty = qty + 1", "UPDATE line SET order_id = 2")
	p.Converge()
	if said := p.Run("plan", "-f", p.File()); strings.Contains(strings.ToLower(said), "resync") {
		t.Fatalf("the plan asks for a resync:\n%s", said)
	}
	if again := p.Status(p.entity).Snapshot.Started; !again.Equal(copied) {
		t.Fatal("the entity was copied again")
	}

	// The identity is listed with the last entity that reads the table, whichever of them has set it.
	p.Run("stop", p.Name)
	if said := p.Run("delete", p.Of(widener), "--yes"); strings.Contains(said, "REPLICA IDENTITY") {
		t.Fatalf("a table that is still read is listed:\n%s", said)
	}
	p.runAlters(p.Run("delete", p.Name, "--yes"))
	p.hasAltered("")
}
