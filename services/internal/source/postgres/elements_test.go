package postgres

import (
	"fmt"
	"strings"
	"testing"

	"github.com/rootstream/rootstream/services/internal/model"
	"github.com/rootstream/rootstream/services/internal/query"
	"github.com/rootstream/rootstream/services/internal/source"
)

func TestContainmentFindsEveryElementThatHasAText(t *testing.T) {
	values := []string{`"a"`, `"5"`, `"[x"`, `""`, `7`, `-1.50`, `true`, `{"x": 1}`, `[1, 2]`, strings.Repeat("9", 150)}
	s := newShop(t, "CREATE TABLE tags (id int PRIMARY KEY, code text)", "CREATE TABLE posts (id int PRIMARY KEY, doc jsonb)")
	for i, value := range values {
		s.Exec(fmt.Sprintf(`INSERT INTO posts VALUES (%d, '{"plain": [null, %[2]s], "nested": [{"code": %[2]s, "other": 0}]}')`, i, value))
	}
	s.Exec("INSERT INTO tags SELECT id, doc -> 'plain' ->> 1 FROM posts")
	for _, elements := range []string{
		"jsonb_array_elements_text(p.doc -> 'plain') AS e WHERE e = t.code",
		"jsonb_array_elements(p.doc -> 'nested') AS e WHERE t.code = e ->> 'code'",
	} {
		root := model.Level{Query: "SELECT t.id, (SELECT count(*) FROM posts p, " + elements + ") AS n FROM tags t"}
		analysis, err := source.Describe(t.Context(), s.Source, &model.Entity{Name: "e", Model: model.Model{Root: root}},
			source.DescribeOptions{EnableCapture: true})
		s.Must(err)
		level := &analysis.Plan.Root
		s.Equal("the read tests containment", strings.Contains(fmt.Sprint(level.Keyed), "@>"), true)
		for i, value := range values {
			key := model.Key(fmt.Sprintf("[%d]", i))
			asWritten := query.Level{SQL: level.SQL, Columns: level.Columns, Match: level.Match}
			s.Equal(value, s.Rows(level, key), s.Rows(&asWritten, key))
		}
	}
}
