package identity_test

import (
	"strings"
	"testing"

	"github.com/rootstream/rootstream/integration/rig"
)

const triggers = "SELECT count(*) FROM sqlite_schema WHERE type = 'trigger'"

// deleted deletes a pipeline, and gives the statements that are to remove what remains.
func deleted(t *testing.T, p *rig.Pipeline, flags ...string) (script []string) {
	t.Helper()
	p.Run("stop", p.Name)
	out := p.Run(append([]string{"delete", p.Name, "--yes", "--json"}, flags...)...)
	for _, leftover := range rig.Decode[struct{ Leftovers []struct{ SQL []string } }](t, out).Leftovers {
		script = append(script, leftover.SQL...)
	}
	return script
}

func TestDeleteGivesTheScriptThatRemovesWhatRemains(t *testing.T) {
	t.Parallel()
	remains := map[string]string{
		"postgres":        publications,
		"sqlite":          "SELECT count(*) FROM sqlite_schema WHERE name LIKE 'rootstream%'",
		"cdc":             "SELECT COUNT(*) FROM cdc.change_tables",
		"change tracking": "SELECT COUNT(*) FROM sys.change_tracking_tables",
	}
	for name, open := range sources {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			source := filled(open(t), "production")
			p := rig.Deploy(t, rig.Options{}).Pipeline(source, rig.KV(t), items())
			if name == "postgres" {
				p.Limits["enableCapture"] = false
				source.Exec(p.Run("plan", "-f", p.File(), "--sql"))
			}
			p.Apply()
			p.Converge()
			other := p.Pipeline(source, rig.KV(t), items())
			other.Name, other.Limits, other.Entities[0].Place = "other", p.Limits, "others"
			other.Apply()
			other.Converge()

			equal(t, "the script while another pipeline reads the table", strings.Join(deleted(t, p), "\n"), "")
			script := deleted(t, other)
			if source.Count(remains[name]) == 0 {
				t.Fatal("nothing remains, so the script cannot be tested")
			}
			source.Exec(script...)
			source.Exec(script...)
			equal(t, "what remains", source.Count(remains[name]), 0)
			source.Exec("DELETE FROM items")
		})
	}
}

func TestAForcedDeleteGivesTheScriptForASourceThatIsAway(t *testing.T) {
	t.Parallel()
	source := filled(rig.Postgres(t), "production")
	proxy := behindProxy(t, source)
	p := running(t, source)
	p.Run("stop", "shop")
	proxy.Down()
	out := p.Run("delete", "shop", "--yes", "--force")
	equal(t, "slots", source.Count(slots), 1)
	rig.Until(t, "the slot is idle", func() bool { return source.Count(slots+" AND active") == 0 })
	for line := range strings.Lines(out) {
		if strings.HasSuffix(line, ";\n") {
			source.Exec(line)
		}
	}
	equal(t, "what remains after\n"+out, source.Count(slots)+source.Count(publications), 0)
}

func TestDeleteSeesTheTablesBehindTheViewOfAnEntityThatNeverRan(t *testing.T) {
	t.Parallel()
	source := filled(rig.Postgres(t), "production")
	source.Exec("CREATE VIEW labels AS SELECT id, label FROM items")
	d := rig.Deploy(t, rig.Options{})
	saved := func(name string) *rig.Pipeline {
		entity := &rig.Entity{Name: "labels", Prefix: name, Root: rig.Level{Key: []string{"id"}, Query: "SELECT id, label FROM labels"}}
		p := d.Pipeline(source, rig.KV(t), entity)
		p.Name, p.Limits["enableCapture"] = name, false
		source.Exec(p.Run("plan", "-f", p.File(), "--sql"))
		p.Run("apply", "-f", p.File())
		return p
	}
	ran, neverRan := saved("first"), saved("second")
	ran.Run("start", ran.Name)
	ran.Converge()
	equal(t, "the script while another pipeline reads the table", strings.Join(deleted(t, ran), "\n"), "")
	source.Exec(deleted(t, neverRan)...)
	equal(t, "publications", source.Count(publications), 0)
}
