package sqlite

import (
	"testing"

	"github.com/rootstream/rootstream/services/internal/model"
	"github.com/rootstream/rootstream/services/internal/query"
	"github.com/rootstream/rootstream/services/internal/source/sourcetest"
)

func TestFirstRowsSeek(t *testing.T) {
	sourcetest.CheckFirstRowsSeek(newFile(t, "wal").Fixture, "json(iif(r.id > 100, '{', '1')) IS NOT NULL")
}

func TestAPlanThatReadsAWholeTable(t *testing.T) {
	f := newFile(t, "wal",
		"CREATE TABLE k (id INTEGER PRIMARY KEY, film INT, other INT)", "CREATE INDEX by_film ON k (film)", "CREATE TABLE plain (a INT, b INT)")
	const key = "(SELECT k.k0 FROM (SELECT value AS k0 FROM json_each('[1]') LIMIT -1) AS k)"
	for statement, want := range map[string]bool{
		"SELECT id FROM k WHERE film = " + key + " ORDER BY other LIMIT 3":                                 false,
		"SELECT n FROM (SELECT film, other, count(*) AS n FROM k WHERE film = 1 GROUP BY 1, 2) ORDER BY n": false,
		"SELECT id FROM k WHERE other = " + key + " ORDER BY id LIMIT 3":                                   true,
		"SELECT id FROM k WHERE other = " + key + " ORDER BY film LIMIT 3":                                 true,
		"SELECT id, b FROM k LEFT JOIN plain ON a = other WHERE film = " + key:                             true,
	} {
		rows, err := f.app.Query("EXPLAIN QUERY PLAN " + statement)
		f.Must(err)
		steps, err := stepsOf(rows)
		f.Must(err)
		if readsWholeTable(steps) != want {
			t.Errorf("%s has the plan %q, want %t", statement, steps, want)
		}
	}
}

func TestFirstRowsMatchKeysAsAJoinDoes(t *testing.T) {
	f := newFile(t, "wal",
		"CREATE TABLE parent (number INT, word TEXT COLLATE NOCASE, plain TEXT, loose)",
		"CREATE TABLE child (id INTEGER PRIMARY KEY, number INT, word TEXT COLLATE NOCASE, plain TEXT, loose)",
		"INSERT INTO child VALUES (1, 7, '007', '007', '7'), (2, 'a', 'A', 'A', 7), (3, 7.5, '7', 'a', 'a')")
	parent := f.Level("SELECT number, word, plain, loose FROM parent")
	for _, given := range parent.Columns {
		if given.Name == "word" {
			given.Type.Collation = "NOCASE"
		}
		for _, link := range parent.Columns {
			level := f.Level("SELECT id, number, word, plain, loose FROM child", link.Name)
			level.Match[0].Given, level.OrderBy = given, []query.Order{{Column: "id"}}
			if link.Name == "word" {
				level.Match[0].Column.Type.Collation = "NOCASE"
			}
			for _, key := range []model.Key{`[7]`, `["7"]`, `["a"]`, `[7.5]`} {
				first, err := f.TryFirstRows(level, 9, key)
				f.Must(err)
				f.Equal(given.Name+" "+string(key)+" to "+link.Name, first, f.Rows(level, key))
			}
		}
	}
}
