package schema_test

import (
	"testing"

	"github.com/rootstream/rootstream/integration/rig"
)

func TestDocumentsFollowAnotherLocaleWithNoRestart(t *testing.T) {
	t.Parallel()
	source := rig.Postgres(t)
	configure := func(language string) {
		source.Exec("DO $$ BEGIN EXECUTE format('ALTER DATABASE %I SET default_text_search_config = " + language +
			"', current_database()); END $$")
	}
	configure("english")
	source.Exec("CREATE TABLE notes (id int PRIMARY KEY, body text NOT NULL)", "INSERT INTO notes VALUES (1, 'running'), (2, 'running')")
	notes := &rig.Entity{Name: "notes", Prefix: "N", Root: rig.Level{
		Key: []string{"id"}, Query: "SELECT id, strip(to_tsvector(body))::text AS words FROM notes",
	}}
	p := rig.Deploy(t, rig.Options{}).Pipeline(source, rig.KV(t), notes)
	expect := func(want string) {
		t.Helper()
		p.Wait()
		stored := p.Read(notes)
		for _, id := range []string{"N::1", "N::2"} {
			if got := rig.Decode[struct{ Words string }](t, stored[id].Body).Words; got != want {
				t.Fatalf("%s has the words %s, want %s", id, got, want)
			}
		}
	}
	p.Apply()
	expect("'run'")
	configure("simple")
	expect("'running'")
}
