package main

import (
	"fmt"
	"strings"
)

// Each transaction updates one row of one table.
const wideBacklogSQL = `DO $$
BEGIN
	SET synchronous_commit = off;
	PERFORM setseed(0.5);
	FOR n IN 1..%d LOOP
		EXECUTE format('UPDATE t%%s SET name = $1 WHERE id = $2', floor(random() * %d)) USING 'Change ' || n, 1 + floor(random() * %d)::int;
		COMMIT;
	END LOOP;
	RESET synchronous_commit;
END $$`

// wideBacklog lets a backlog over many tables build up in the source, and times Rootstream and logical replication as they catch up.
// The tables have four rows for each transaction, so that few changes are to a row that has changed before.
func wideBacklog(b *bench) (figures []figure) {
	from, to := b.clusters()
	b.apart(func(t *session) {
		tables := max(b.schemaSize()/10, 3)
		rows := 4 * b.orders / tables
		s := newSchema(t, from, to, tables, rows)
		var names, statements []string
		for _, e := range s.Entities {
			names, statements = append(names, e.Name), append(statements, tableSQL(e.Name, rows))
		}
		s.Apply()
		s.await("")
		plain := s.subscribe(to, "wide", strings.Join(names, ", "), "copy_data = false", statements...)
		defer plain.drop()
		plain.pause()
		s.pause()
		s.awaitNoReader()

		s.Source.Exec(fmt.Sprintf(wideBacklogSQL, b.orders, tables, rows))
		end := s.endOfWAL()
		s.rest()
		plain.onTarget("VACUUM ANALYZE", "CHECKPOINT")

		ours := s.costOf(s.catchUp)
		s.pause() // so that it takes nothing from the other
		native := plain.catchUp(end)
		s.checkTables()
		for _, name := range names {
			s.same(name, "TABLE "+name, "TABLE "+name, plain.target)
		}
		what := fmt.Sprintf("Catching up over %d tables", tables)
		speed := ratio(what, rate(b.orders, ours.took), rate(b.orders, native), 1, "transactions", "logical replication")
		figures = []figure{speed.costing(ours, b.orders)}
	})
	return figures
}
