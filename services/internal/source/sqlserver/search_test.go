package sqlserver

import (
	"fmt"
	"slices"
	"testing"

	"github.com/rootstream/rootstream/services/internal/model"
	"github.com/rootstream/rootstream/services/internal/query"
	"github.com/rootstream/rootstream/services/internal/source/sourcetest"
)

func TestLinksOfEveryKindReachASearchUnchanged(t *testing.T) {
	var names []string
	create, insert := "CREATE TABLE t (id int PRIMARY KEY, other int", "INSERT t VALUES (1, 0"
	for i, c := range [][2]string{
		{"nvarchar(max)", "REPLICATE(CAST(N'é' AS nvarchar(max)), 9000)"}, {"varchar(max)", "'[1,2]'"}, {"varbinary(max)", "0x00ff"},
		{"nvarchar(max)", "NULL"}, {"nvarchar(2)", "N'é '"}, {"char(4)", "'a'"}, {"datetime", "'2024-02-29T13:05:00.997'"},
		{"decimal(5,2)", "1.5"}, {"bit", "1"}, {"date", "NULL"},
	} {
		names = append(names, fmt.Sprint("c", i))
		create += ", " + names[i] + " " + c[0]
		insert += ", " + c[1]
	}
	f := onAnyServer(t, byCDC, create+")", insert+")")
	tracked := f.Track("t", names...)
	follower := f.Subscribe("one", tracked)
	f.Exec("UPDATE t SET other = 1")
	before, after := sourcetest.Links(follower.Drain())
	f.Equal("an update of another column leaves the link alone", slices.Equal(before, after), true)
	for i, name := range names {
		same := fmt.Sprintf("JOIN t AS h0 ON k.k%[1]d = h0.%[2]s AND DATALENGTH(k.k%[1]d) = DATALENGTH(h0.%[2]s) "+
			"OR k.k%[1]d IS NULL AND h0.%[2]s IS NULL", i, name)
		search := query.Search{Link: tracked.Carry, Joins: same, Out: []string{"h0.id"}, Columns: f.Columns("t", "id")}
		f.Equal(tracked.Carry[i].Type.Name, f.Search(search, after...), []model.Key{"[1]"})
	}

	f.Exec("UPDATE t SET c0 = NULL, c3 = N'new'")
	old, updated := sourcetest.Links(follower.Drain())
	f.Equal("an update of large values has their old ones", slices.Equal(old, after), true)
	f.Exec("DELETE FROM t")
	old, _ = sourcetest.Links(follower.Drain())
	f.Equal("so has a delete", old, updated)
}

func TestAWithClauseBeginsEveryStatement(t *testing.T) {
	f := onAnyServer(t, byCDC, "CREATE TABLE t (id int PRIMARY KEY, word nvarchar(5))", "INSERT t VALUES (1, NCHAR(65533))")
	const with, rest = "WITH w AS (SELECT id, word FROM t)\n", "SELECT id, word FROM w"
	level := f.Level(with+rest, "id")
	level.With, level.SQL = with, rest
	f.Equal("a text that is read again as bytes", f.Rows(level, "[1]"), [][]string{{"1,\"\uFFFD\""}})
	level.Keyed = &query.Keyed{With: []string{with}, SQL: []string{rest + " WHERE id IN (SELECT k0 FROM ", " AS k)"}}
	f.Equal("the same by a keyed statement", f.Rows(level, "[1]"), [][]string{{"1,\"\uFFFD\""}})
}

func TestTryReadLooksIntoAWithClause(t *testing.T) {
	f := withUnusualTables(t, allowSnapshot)
	issue, err := f.Source.TryRead(t.Context(), sourcetest.Options, "WITH w (id) AS (SELECT id FROM m)\nSELECT id FROM w")
	if f.Must(err); issue == nil || issue.Code != model.SnapshotIsolationUnavailable {
		t.Errorf("got %v, want a warning that no snapshot covers the table", issue)
	}
}
