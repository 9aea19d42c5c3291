package sqlite

import (
	"context"
	"strings"

	"github.com/rootstream/rootstream/services/internal/source/sqlite/schema"
)

// table reads a definition. It gives nil if there is none of that name.
func (s *session) table(ctx context.Context, name string) (*schema.Table, error) {
	found, err := collect(ctx, s, func(t *schema.Table) []any { return []any{&t.Name, &t.Kind, &t.WithoutRowid} },
		`SELECT name, type, wr FROM pragma_table_list(?) WHERE schema = 'main'`, name)
	if err != nil || found == nil {
		return nil, err
	}
	t := &found[0]
	t.Columns, err = collect(ctx, s,
		func(c *schema.Column) []any {
			return []any{&c.Name, &c.Declared, &c.NotNull, &c.Default, &c.KeyPosition, &c.Generated}
		},
		`SELECT name, type, "notnull", dflt_value, pk, hidden > 1 FROM pragma_table_xinfo(?) WHERE hidden <> 1 ORDER BY cid`, t.Name)
	if err != nil {
		return nil, err
	}
	t.Indexes, err = collect(ctx, s,
		func(x *schema.Index) []any { return []any{&x.Name, &x.Unique, &x.Partial, &x.Primary} },
		`SELECT name, "unique", partial, origin = 'pk' FROM pragma_index_list(?) ORDER BY name`, t.Name)
	if err != nil {
		return nil, err
	}
	for i := range t.Indexes {
		if t.Indexes[i].Definition, err = s.indexDefinition(ctx, t.Indexes[i].Name); err != nil {
			return nil, err
		}
		t.Indexes[i].Terms, err = collect(ctx, s, func(term *schema.IndexTerm) []any { return []any{&term.Column, &term.Collation} },
			`SELECT name, coll FROM pragma_index_xinfo(?) WHERE key ORDER BY seqno`, t.Indexes[i].Name)
		if err != nil {
			return nil, err
		}
	}
	return t, nil
}

// indexDefinition gives the statement that created an index. It is empty for the index of a constraint.
func (s *session) indexDefinition(ctx context.Context, name string) (string, error) {
	if strings.HasPrefix(name, "sqlite_autoindex_") {
		return "", nil
	}
	if s.indexSQL == nil {
		all, err := collect(ctx, s, func(x *[2]string) []any { return []any{&x[0], &x[1]} },
			"SELECT name, sql FROM sqlite_schema WHERE type = 'index' AND sql IS NOT NULL")
		if err != nil {
			return "", err
		}
		s.indexSQL = make(map[string]string, len(all))
		for _, x := range all {
			s.indexSQL[x[0]] = x[1]
		}
	}
	return s.indexSQL[name], nil
}

// collation finds a column's collation by testing how it compares, since no pragma names it. A column
// of a compound SELECT takes its collation from the first SELECT.
func (s *session) collation(ctx context.Context, table, column string) (string, error) {
	var name string
	err := s.QueryRowContext(ctx, `SELECT CASE WHEN c = 'A' THEN 'NOCASE' WHEN c = 'a ' THEN 'RTRIM' ELSE '' END
		FROM (SELECT `+quote(column)+` AS c FROM `+quote(table)+` WHERE 0 UNION ALL SELECT 'a' LIMIT 1)`).Scan(&name)
	switch words, refused := refusal(err); {
	case refused && strings.Contains(words, "no such collation"):
		return applicationCollation, nil
	case refused:
		// SQLite gives a recursive CTE as the origin of its own columns, although it is no table.
		return "", nil
	}
	return name, err
}

// applicationCollation stands for a collation that only the application has.
// Such a column can be read, and a statement that compares it is refused.
const applicationCollation = "defined by the application"
