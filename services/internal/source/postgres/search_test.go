package postgres

import (
	"errors"
	"fmt"
	"slices"
	"testing"

	"github.com/rootstream/rootstream/services/internal/model"
	"github.com/rootstream/rootstream/services/internal/query"
	"github.com/rootstream/rootstream/services/internal/source"
	"github.com/rootstream/rootstream/services/internal/source/sourcetest"
)

func TestOrderOfNulls(t *testing.T) { newShop(t).OrderOfNulls() }

// Each value goes from the log into a search, and from there through a stage into another. It must print as it does in its table.
func TestLinksOfEveryKindReachASearchUnchanged(t *testing.T) {
	s := newShop(t, "CREATE TYPE mood AS ENUM ('sad', 'so, so')", "CREATE DOMAIN positive AS int CHECK (VALUE > 0)",
		"CREATE TYPE pair AS (a int, b text)")
	// The digests do not compress, so this text is stored outside its row.
	const long = "(SELECT string_agg(md5(n::text), '') FROM generate_series(1, 2000) n)"
	var names []string
	create, insert := "CREATE TABLE t (id int PRIMARY KEY, other int", "INSERT INTO t VALUES (1, 0"
	for i, c := range [][2]string{
		{"int[]", "'[0:2]={1,NULL,3}'"}, {"varchar(5)[]", `'{{"a,b","\\"},{"NULL",""}}'`}, {"numeric[]", "'{1.50}'"}, {"int[]", "'{}'"},
		{"jsonb", "'null'"}, {"jsonb", `'"a"'`}, {"jsonb", "NULL"}, {"json", `'{"a":  [1, 2], "a": 3}'`}, {"jsonb[]", `ARRAY['[1]'::jsonb]`},
		{"daterange", "'[2024-01-01,)'"}, {"mood", "'so, so'"}, {"mood[]", "'{sad}'"}, {"positive", "7"}, {"pair", "(1, 'x y')"},
		{"box", "'(1,1),(0,0)'"}, {"interval day", "'3 days'"}, {"char(4)", "'a'"}, {"bit(3)", "B'101'"}, {"real", "0.1"},
		{"numeric", "'NaN'"}, {"timestamptz", "'infinity'"}, {"bytea", `'\x00ff'`}, {"text", long}, {"jsonb", "to_jsonb(" + long + ")"},
	} {
		names = append(names, fmt.Sprint("c", i))
		create += ", " + names[i] + " " + c[0]
		insert += ", " + c[1]
	}
	s.Exec(create+")", "ALTER TABLE t REPLICA IDENTITY FULL", insert+")")
	tracked := s.Track("t", names...)
	follower := s.Subscribe("one", tracked)
	s.Exec("UPDATE t SET other = 1")
	before, after := sourcetest.Links(follower.Drain())
	s.Equal("an update of another column leaves the link alone", slices.Equal(before, after), true)

	stage := query.Search{Link: tracked.Carry, Columns: tracked.Carry}
	for i := range names {
		stage.Out = append(stage.Out, "k."+query.ListColumn(i))
	}
	staged := s.Stage(stage, after...)
	s.Equal("a stage leaves the link alone", slices.Equal(staged, after), true)
	for i, name := range names {
		same := fmt.Sprintf("JOIN t AS h0 ON ROW(k.k%d)::text = ROW(h0.%s)::text", i, name)
		search := query.Search{Link: tracked.Carry, Joins: same, Out: []string{"h0.id"}, Columns: s.Columns("t", "id")}
		s.Equal(tracked.Carry[i].Type.Name, s.Search(search, staged...), []model.Key{"[1]"})
	}
}

func TestSearchesByArrays(t *testing.T) {
	s := newShop(t, "CREATE TABLE t (id int PRIMARY KEY, ids int[])", "INSERT INTO t VALUES (1, '{2,3}'), (2, NULL), (3, '{}')")
	id, ids := s.Columns("t", "id"), s.Columns("t", "ids")
	among := query.Search{Link: ids, Joins: "JOIN t AS h0 ON h0.id = ANY(k.k0)", Out: []string{"h0.id"}, Columns: id}
	s.Equal("ANY", s.Search(among, `["{3,9}"]`, "[null]", `["{1}"]`), []model.Key{"[1]", "[3]"})
	each := query.Search{Link: ids, Joins: "CROSS JOIN LATERAL unnest(k.k0) AS f0(v)", Out: []string{"f0.v"}, Columns: id}
	s.Equal("unnest", s.Search(each, `["{3,NULL,9}"]`, `["{1,3}"]`), []model.Key{"[1]", "[3]", "[9]"})

	_, err := s.Source.SearchRoots(t.Context(), sourcetest.Options, &each, []model.Key{`["{x}"]`}, "", 2)
	s.Equal("a value that the type no longer holds fails the search", errors.Is(err, source.ErrSearchFailed), true)
}

func TestTheCollationOfALinkIsImplicit(t *testing.T) {
	s := newShop(t, `CREATE TABLE t (id int PRIMARY KEY, word text COLLATE "C")`)
	search := query.Search{
		Link: s.Columns("t", "word"), Out: []string{"1"}, Columns: s.Columns("t", "id"),
		// Two explicit collations would be an error.
		Where: `pg_collation_for(k.k0) = '"C"' AND k.k0 = 'a' COLLATE "POSIX"`,
	}
	s.Equal("roots", s.Search(search, `["a"]`), []model.Key{"[1]"})
}
