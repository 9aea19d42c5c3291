package sqlite

import (
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/rootstream/rootstream/services/internal/model"
	"github.com/rootstream/rootstream/services/internal/query"
	"github.com/rootstream/rootstream/services/internal/source/sourcetest"
)

func TestOrderOfNulls(t *testing.T) { newFile(t, "wal").OrderOfNulls() }

// Each value goes from the log into a search. Expressions that depend on its storage class, affinity and collation must give there
// what they give in its table.
func TestALinkBehavesAsInItsColumn(t *testing.T) {
	const probe = "quote(@) || typeof(@) || quote(@ / 4) || quote(@ = '2') || quote(@ = 2) || quote(@ = 'ABC') || quote(@ = o.word) || " +
		"quote(@ < o.number) || quote(o.plain = @) || quote(@ IN ('2', 2.5))"
	values := []string{"2", "2.0", "2.5", "'2'", "'abc'", "''", "x''", "x'32'", "NULL", "9e999", "'Infinity'", "-9e999", "1e18"}
	f := newFile(t, "wal", "CREATE TABLE o (word TEXT, number INT, plain)", "INSERT INTO o VALUES ('2', 3, 2)")
	for i, declared := range []string{"INTEGER", "REAL", "NUMERIC", "TEXT", "TEXT COLLATE NOCASE", "BLOB", "", "DATE"} {
		table := fmt.Sprint("t", i)
		f.Exec("CREATE TABLE " + table + " (id INTEGER PRIMARY KEY, v " + declared + ")")
		tracked := f.Track(table, "id", "v")
		follower := f.Subscribe(table, tracked)
		f.Exec("INSERT INTO " + table + " (v) VALUES (" + strings.Join(values, "), (") + ")")
		_, links := sourcetest.Links(follower.Drain())
		search := query.Search{
			Link: tracked.Carry, Out: []string{"h0.id"}, Columns: tracked.Carry[:1],
			Joins: "CROSS JOIN o JOIN " + table + " AS h0 ON h0.id = k.k0",
			Where: strings.ReplaceAll(probe, "@", "k.k1") + " = " + strings.ReplaceAll(probe, "@", "h0.v"),
		}
		// The list is written in one way for values of one kind, and in another for a mixture.
		together := f.Search(search, links...)
		for n, value := range values {
			id := model.Key(fmt.Sprintf("[%d]", n+1))
			at := slices.IndexFunc(links, func(link model.Key) bool { return link.Values()[0] == id.Values()[0] })
			if alone := f.Search(search, links[at]); !slices.Contains(alone, id) || !slices.Contains(together, id) {
				t.Errorf("%s in a column of type %q: found %v alone, and %v with the others", value, declared, alone, together)
			}
		}
	}
}

func TestAKeyFromBranchesOfTwoTypes(t *testing.T) {
	f := newFile(t, "wal", "CREATE TABLE a (id INTEGER PRIMARY KEY)", "CREATE TABLE b (id TEXT PRIMARY KEY)",
		"INSERT INTO a VALUES (5), (70)", "INSERT INTO b VALUES ('10'), ('6'), ('x')")
	for _, statement := range []string{"SELECT id FROM a UNION ALL SELECT id FROM b", "SELECT id FROM b UNION SELECT id FROM a"} {
		level := f.Level(statement, "id")
		level.Grouped = true
		keys := f.Keys(level, 100)
		f.Equal("small pages", f.Keys(level, 1), keys)
		f.Equal("the number of keys", len(keys), 5)
		for i, rows := range f.Rows(level, keys...) {
			f.Equal("rows", rows, []string{string(keys[i].Values()[0])})
			f.Equal("the rows of one key", f.Rows(level, keys[i]), [][]string{rows})
		}
	}
}
