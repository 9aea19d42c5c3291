package opensearch_test

import (
	"fmt"
	"strings"
	"testing"

	"github.com/rootstream/rootstream/integration/rig"
)

const everything = `{"match_all":{}}`

func TestPagilasFilmsAreSearchedThroughAChangeOfMapping(t *testing.T) {
	t.Parallel()
	source := rig.Postgres(t)
	source.Restore(rig.Shared(t, "data/pagila/pagila-schema.sql"))
	source.Restore(rig.Shared(t, "data/pagila/pagila-data.sql"))
	id := []string{"film_id"}
	l := newLab(t, source, &rig.Entity{Name: "films", Prefix: "FILM", Root: rig.Level{
		Key: id, Query: "SELECT f.film_id, f.title, f.rental_rate FROM public.film f",
		Children: []rig.Level{{Name: "actors", Key: []string{"film_id", "actor_id"}, Link: id, OrderBy: []string{"actor_id"},
			Query: `SELECT fa.film_id, fa.actor_id, a.first_name, a.last_name
				FROM public.film_actor fa JOIN public.actor a ON a.actor_id = fa.actor_id`,
		}},
	}})
	withActor := func(first, lastQuery string) string {
		return fmt.Sprintf(`{"nested":{"path":"actors","query":{"bool":{"must":[{"match":{"actors.first_name":%q}},%s]}}}}`, first, lastQuery)
	}
	byOldName := withActor("penelope", `{"match":{"actors.last_name":"guiness"}}`) //nolint:misspell // Pagila spells it so.
	films, hers := source.Count("SELECT count(*) FROM public.film"), source.Count("SELECT count(*) FROM public.film_actor WHERE actor_id = 1")
	if hers == 0 {
		t.Fatal("the actor has no films")
	}
	l.Apply()
	l.Converge()
	l.finds(hers, byOldName)

	stop := l.target.KeepSearching(l.e, everything, films, false)
	source.Exec("UPDATE public.actor SET last_name = 'Van Dyke' WHERE actor_id = 1")
	l.Wait()
	l.finds(hers, withActor("penelope", `{"match":{"actors.last_name":"dyke"}}`))
	l.finds(0, byOldName)

	exactly := withActor("penelope", `{"term":{"actors.last_name":"Van Dyke"}}`)
	l.finds(0, exactly)
	lastName := rig.Settings{"last_name": rig.Settings{"type": "keyword"}}
	l.e.Target["mappings"] = rig.Settings{"properties": rig.Settings{"actors": rig.Settings{"properties": lastName}}}
	if plan := l.Try("plan", "-f", l.File()); !strings.Contains(plan.Out+plan.Err, "actors.last_name is text instead of keyword") {
		t.Errorf("plan gave %+v", plan)
	}
	l.Apply()
	source.Exec("UPDATE public.film SET rental_rate = 7.25 WHERE film_id % 10 = 0")
	l.Converge()
	l.finds(hers, exactly)
	l.awaitOneIndex()
	stop()
	l.Run("verify", l.Of(l.e))
	if rebuilds := l.Notified("REBUILD_REQUIRED"); len(rebuilds) > 0 {
		t.Errorf("the switch was taken for a loss: %+v", rebuilds)
	}
}

func TestATableEntityFollowsSchemaChanges(t *testing.T) {
	t.Parallel()
	source := rig.Postgres(t)
	source.Exec("CREATE TABLE items (id int PRIMARY KEY, qty int)", "INSERT INTO items VALUES (1, 5), (2, 6)")
	l := newLab(t, source, &rig.Entity{Name: "items", Prefix: "I", Table: "public.items", Settings: rig.Settings{"schemaChanges": "evolve"}})
	l.Apply()
	l.Wait()
	source.Exec("ALTER TABLE items ADD due date DEFAULT '1970-01-02'")
	l.Wait()
	l.finds(2, `{"range":{"due":{"gt":"1970-01-01"}}}`)
	source.Exec("ALTER TABLE items ALTER qty TYPE numeric(12,2)", "UPDATE items SET qty = 5.5 WHERE id = 1")
	l.Wait()
	l.finds(1, `{"range":{"qty":{"gt":5.25,"lt":5.75}}}`)
	l.Run("verify", l.Of(l.e))
	l.awaitOneIndex()
}

func TestAMappingThatRefusesADocumentIsNotSwitchedTo(t *testing.T) {
	t.Parallel()
	source := rig.SQLite(t)
	source.Exec("CREATE TABLE codes (id INTEGER PRIMARY KEY, code TEXT)", "INSERT INTO codes VALUES (1, '10'), (2, 'twenty')")
	l := newLab(t, source, &rig.Entity{Name: "codes", Prefix: "C", Root: rig.Level{Key: []string{"id"}, Query: "SELECT id, code FROM codes"}})
	retype := func(kind string) {
		l.e.Target["mappings"] = rig.Settings{"properties": rig.Settings{"code": rig.Settings{"type": kind}}}
		l.Apply()
		if detail := l.Await(l.e, "DEGRADED", "REPLACEMENT_INCOMPLETE").Error.Detail; !strings.Contains(detail, "C::2") {
			t.Errorf("the detail is %q, want the id of the document", detail)
		}
	}
	l.Apply()
	l.Converge()
	stop := l.target.KeepSearching(l.e, everything, 2, false)

	retype("long")
	skipped := l.Notified("DATA_MODEL_ROOTS_SKIPPED")
	if len(skipped) == 0 || !strings.Contains(skipped[0].Message, "DOCUMENT_REFUSED") || strings.Contains(skipped[0].Message, "twenty") {
		t.Errorf("the notifications are %+v", skipped)
	}
	source.Exec("UPDATE codes SET code = '200' WHERE id = 2")
	l.Converge()
	l.finds(1, `{"range":{"code":{"gt":99}}}`)

	// An entity that is deleted during a change leaves only the index that readers use.
	retype("byte")
	l.Run("stop", l.Of(l.e))
	l.Run("delete", l.Of(l.e), "--yes")
	if left := l.target.Indexes(l.e); len(left) != 1 {
		t.Errorf("the indexes are %v", left)
	}
	stop()
}
