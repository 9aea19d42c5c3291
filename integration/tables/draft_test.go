package tables_test

import (
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/rootstream/rootstream/integration/rig"
)

// drafted runs init, and gives the comments and the rest of a file that plan accepts.
func drafted(t *testing.T, d *rig.Deployment, source *rig.Source, flags ...string) (comments, rest string) {
	t.Helper()
	text := d.Run(append([]string{"init", "--source-type", source.Type, "--source-url", source.URL, "--enable-capture"}, flags...)...)
	path := filepath.Join(t.TempDir(), "draft.yaml")
	rig.Must(t, os.WriteFile(path, []byte(strings.Replace(text, "${MAIN_SOURCE_URL}", "'"+source.URL+"'", 1)), 0o600))
	d.Run("plan", "-f", path)
	for line := range strings.Lines(text) {
		if strings.HasPrefix(strings.TrimSpace(line), "#") {
			comments += line
		} else {
			rest += line
		}
	}
	return comments, rest
}

func leavesOut(t *testing.T, comments, rest string, kept string, columns ...string) {
	t.Helper()
	for _, column := range columns {
		if !strings.Contains(comments, column) || strings.Contains(strings.ReplaceAll(rest, kept, ""), column) {
			t.Errorf("%s is drafted, or no comment says that it is not:\n%s%s", column, comments, rest)
		}
	}
	if !strings.Contains(rest, kept) {
		t.Errorf("%s is not drafted:\n%s", kept, rest)
	}
}

func TestDraftsLeaveOutSecretsAndLargeBinaryColumns(t *testing.T) {
	t.Parallel()
	d := rig.Deploy(t, rig.Options{})
	t.Run("Pagila", func(t *testing.T) {
		source := rig.Postgres(t)
		source.Restore(rig.Shared(t, "data/pagila/pagila-schema.sql"))
		source.Exec("ALTER TABLE rental REPLICA IDENTITY FULL")
		comments, rest := drafted(t, d.For(t), source, "--root", "customer")
		leavesOut(t, comments, rest, "staff_username", "password", "picture")
	})
	t.Run("Northwind", func(t *testing.T) {
		comments, rest := drafted(t, d.For(t), rig.SQLServer(t).LoadNorthwind(), "--root", "Employees")
		leavesOut(t, comments, rest, "PhotoPath", "Photo")
	})
	t.Run("tables", func(t *testing.T) {
		source := rig.SQLite(t)
		source.Exec("CREATE TABLE users (id BLOB PRIMARY KEY NOT NULL, name TEXT, api_key TEXT, \"face\nentities: []\" BLOB)",
			"CREATE TABLE sessions (token TEXT PRIMARY KEY NOT NULL, owner BLOB REFERENCES users (id))")
		for _, flags := range [][]string{nil, {"--root", "users"}} {
			comments, rest := drafted(t, d.For(t), source, flags...)
			leavesOut(t, comments, rest, "name", "api_key", "face", "sessions")
		}
	})
}
