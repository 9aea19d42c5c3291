package tables_test

import (
	"strings"
	"testing"

	"github.com/rootstream/rootstream/integration/rig"
)

func TestPagilaArrivesWholeInACopyOfItsSchema(t *testing.T) {
	t.Parallel()
	schema := rig.Shared(t, "data/pagila/pagila-schema.sql")
	data := rig.Shared(t, "data/pagila/pagila-data.sql")
	tables := strings.Fields("actor address category city country customer film film_actor film_category inventory language " +
		"payment rental staff store")
	p := newPair(t, rig.Postgres, tables...)
	p.Source.Restore(schema)
	p.Source.Restore(data)
	p.replica.Restore(schema)
	allSame := func() {
		t.Helper()
		p.Wait()
		for _, table := range tables {
			p.same("SELECT t::text FROM " + table + " t ORDER BY 1")
		}
	}
	p.Apply()
	allSame()

	// The source's triggers set last_update and fulltext, and its cascade changes the key in other tables.
	p.Source.Exec("UPDATE film SET title = lower(title) WHERE film_id < 20", "UPDATE actor SET actor_id = 1000 WHERE actor_id = 1",
		"DELETE FROM payment WHERE customer_id = 1",
		"DELETE FROM rental WHERE customer_id = 1 AND rental_id NOT IN (SELECT rental_id FROM payment)")
	allSame()
}
