// Package opensearch_test runs the built binary with a real OpenSearch as its target.
package opensearch_test

import (
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/rootstream/rootstream/integration/opensearchtest"
	"github.com/rootstream/rootstream/integration/rig"
)

func TestMain(m *testing.M) { rig.Main(m) }

// A lab is a pipeline into indexes of its own. e is its first entity.
type lab struct {
	*rig.Pipeline
	t      *testing.T
	e      *rig.Entity
	target *rig.SearchTarget
}

// newLab turns the index's own refreshes off, so that a search finds only what `wait` has made searchable.
func newLab(t *testing.T, source *rig.Source, e *rig.Entity) *lab {
	target := rig.OpenSearchOn(t, opensearchtest.Shared(t))
	e.Target = rig.Settings{"settings": rig.Settings{"refresh_interval": -1}}
	return &lab{Pipeline: rig.Deploy(t, rig.Options{}).Pipeline(source, target, e), t: t, e: e, target: target}
}

// do sends a request about the entity's index.
func (l *lab) do(method, path, body string) {
	l.t.Helper()
	l.target.Server.Do(l.t, method, "/"+l.target.Index(l.e)+path, body)
}

func (l *lab) finds(want int, query string) {
	l.t.Helper()
	if got := l.target.Count(l.e, query); got != want {
		l.t.Errorf("%s finds %d documents, want %d", query, got, want)
	}
}

// refuses fails the test unless a command fails with all these texts in its output.
func (l *lab) refuses(args []string, texts ...string) {
	l.t.Helper()
	result := l.Try(args...)
	for _, text := range texts {
		if result.Status == 0 || !strings.Contains(result.Out+result.Err, text) {
			l.t.Errorf("%v gave %+v, want a failure with %q", args, result, text)
		}
	}
}

func (l *lab) awaitOneIndex() {
	l.t.Helper()
	rig.Until(l.t, "one index is left", func() bool { return len(l.target.Indexes(l.e)) == 1 })
}

func TestEverySourceConverges(t *testing.T) {
	t.Parallel()
	for name, open := range map[string]func(testing.TB) *rig.Source{
		"PostgreSQL": rig.Postgres, "SQLite": rig.SQLite, "SQL Server": rig.SQLServer, "Change Tracking": rig.ChangeTracking,
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			l := newLab(t, open(t).LoadShop(40), rig.Orders())
			l.Apply()
			l.Converge()
			l.Source.Exec("UPDATE CUSTOMERS SET NAME = 'Zoe'", "DELETE FROM ORDERS WHERE ORDER_ID < 5",
				"INSERT INTO ORDERS VALUES (99, 'new', 1)")
			l.Converge()
			l.Run("verify", l.Of(l.e))
		})
	}
}

func TestALostOrBlockedIndex(t *testing.T) {
	t.Parallel()
	l := newLab(t, rig.SQLite(t).LoadShop(40), rig.Orders())
	l.Apply()
	l.Converge()

	l.do("PUT", "/_settings", `{"index.blocks.write":true}`)
	l.Source.Exec("UPDATE ORDERS SET ORDER_NO = 'blocked'")
	l.Await(l.e, "DEGRADED", "TARGET_BLOCKED")
	l.do("PUT", "/_settings", `{"index.blocks.write":null}`)
	l.Converge()

	// Neither of these has been refreshed when verify looks.
	l.do("PUT", "/_doc/ORDER::77", "{}")
	l.do("DELETE", "/_doc/ORDER::20", "")
	l.refuses([]string{"verify", l.Of(l.e)}, "ORDER::77", "ORDER::20")
	l.Run("start", l.Of(l.e), "--empty-first", "--yes")
	l.Converge()

	l.do("DELETE", "*", "")
	l.Source.Exec("UPDATE ORDERS SET ORDER_NO = 'changed' WHERE ORDER_ID = 1")
	l.Await(l.e, "FAILED", "TARGET_NOT_FOUND")
	if left := l.target.Indexes(l.e); len(left) > 0 {
		t.Errorf("a write has created %v", left)
	}
	l.Run("start", l.Of(l.e))
	l.Converge()

	// Somebody puts an index of their own in its place.
	l.target.Server.Do(t, "PUT", "/"+l.target.Prefix+"theirs", "{}")
	l.target.Server.Do(t, "POST", "/_aliases", `{"actions":[{"remove_index":{"index":"`+l.target.Indexes(l.e)[0]+`"}},`+
		`{"add":{"index":"`+l.target.Prefix+`theirs","alias":"`+l.target.Index(l.e)+`"}}]}`)
	l.Converge()
}

func TestInitAndPlan(t *testing.T) {
	t.Parallel()
	l := newLab(t, rig.SQLite(t).LoadShop(3), rig.Orders())
	l.e.Target["mappings"] = rig.Settings{"properties": rig.Settings{"ORDER_NO": rig.Settings{"analyzer": "klingon"}}}
	l.refuses([]string{"plan", "-f", l.File()}, "TARGET_MAPPING_INVALID", "klingon")

	other := rig.Orders()
	other.Name, other.Prefix, other.Place, l.e.Target = "others", "OTHER", "orders", nil
	l.Entities = append(l.Entities, other)
	l.refuses([]string{"plan", "-f", l.File()}, "DOCUMENT_KEYSPACE_SHARED", "an index of its own")

	drafted := l.Run("init", "drafted", "--source-type", "sqlite", "--source-url", l.Source.URL,
		"--enable-capture", "--target-type", "opensearch")
	drafted = strings.NewReplacer("${DRAFTED_TARGET_URL}", l.target.URL, "index: ", "index: "+l.target.Prefix).Replace(drafted)
	file := filepath.Join(t.TempDir(), "drafted.yaml")
	rig.Must(t, os.WriteFile(file, []byte(drafted), 0o600))
	l.Run("apply", "-f", file, "--start")
	l.Run("wait", "drafted")
	l.finds(1, `{"term":{"ORDER_NO.keyword":"SO-2"}}`)
}
