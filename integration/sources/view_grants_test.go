package sources_test

import (
	"testing"

	"github.com/rootstream/rootstream/integration/rig"
)

var viewsOnViews = []string{
	"CREATE TABLE t (id int PRIMARY KEY, kind int, secret int)", "CREATE TABLE kinds (id int PRIMARY KEY, label varchar(9), secret int)",
	"INSERT INTO t VALUES (1, 1, 0)", "INSERT INTO kinds VALUES (1, 'old', 0)",
	"CREATE VIEW below AS SELECT t.id, k.label FROM t JOIN kinds k ON k.id = t.kind", "CREATE VIEW above AS SELECT id, label FROM below",
}

func TestOneScriptIsEnoughForViewsOnSQLServer(t *testing.T) {
	withBothCaptures(t, func(t *testing.T, source *rig.Source) {
		source.Exec(viewsOnViews...)
		p := newPipeline(t, source.AsReader(), "SELECT id, label FROM above")
		p.Limits["enableCapture"] = false
		p.run()
		source.Exec("UPDATE kinds SET label = 'new'")
		p.Converge()
		p.selects(false, "SELECT secret FROM t", "SELECT secret FROM kinds")
	})
}

func TestOneScriptIsEnoughForViewsOnPostgreSQL(t *testing.T) {
	t.Parallel()
	source := postgres(t, viewsOnViews...)
	p := newPipeline(t, source, "SELECT id, label FROM above")
	role := p.asNewLogin()
	source.Exec(p.script())
	p.run()
	source.Exec("UPDATE kinds SET label = 'new'")
	p.Converge()
	secrets := "SELECT count(*) FROM pg_attribute WHERE attname = 'secret' AND has_column_privilege('" + role +
		"', attrelid, attnum, 'SELECT')"
	if n := source.Count(secrets); n > 0 {
		t.Errorf("%d columns that nobody reads were granted", n)
	}
}
