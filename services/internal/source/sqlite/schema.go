package sqlite

import (
	"context"
	"database/sql"
	"slices"
)

// A table is the definition of a table or view.
type table struct {
	name string
	// kind is "table", "view", "virtual" or "shadow".
	kind         string
	withoutRowid bool
	columns      []column
	indexes      []index
}

type column struct {
	name, declared string
	notNull        bool
	fallback       sql.NullString
	// keyPlace is the column's place in the primary key, from 1, or 0.
	keyPlace  int
	generated bool
}

type index struct {
	name                     string
	unique, partial, primary bool
	// definition is empty for the index of a constraint.
	definition string
	terms      []indexTerm
}

// An indexTerm is a column, or an expression if column is not valid.
type indexTerm struct {
	column    sql.NullString
	collation string
}

// table reads a definition. It gives nil if there is none of that name.
func (s *session) table(ctx context.Context, name string) (*table, error) {
	found, err := collect(ctx, s, func(t *table) []any { return []any{&t.name, &t.kind, &t.withoutRowid} },
		`SELECT name, type, wr FROM pragma_table_list(?) WHERE schema = 'main'`, name)
	if err != nil || found == nil {
		return nil, err
	}
	t := &found[0]
	t.columns, err = collect(ctx, s,
		func(c *column) []any {
			return []any{&c.name, &c.declared, &c.notNull, &c.fallback, &c.keyPlace, &c.generated}
		},
		`SELECT name, type, "notnull", dflt_value, pk, hidden > 1 FROM pragma_table_xinfo(?) WHERE hidden <> 1 ORDER BY cid`, t.name)
	if err != nil {
		return nil, err
	}
	t.indexes, err = collect(ctx, s,
		func(x *index) []any { return []any{&x.name, &x.unique, &x.partial, &x.primary, &x.definition} },
		`SELECT l.name, l."unique", l.partial, l.origin = 'pk', coalesce(s.sql, '')
		 FROM pragma_index_list(?) l LEFT JOIN sqlite_schema s ON s.type = 'index' AND s.name = l.name ORDER BY l.name`, t.name)
	if err != nil {
		return nil, err
	}
	for i := range t.indexes {
		t.indexes[i].terms, err = collect(ctx, s, func(term *indexTerm) []any { return []any{&term.column, &term.collation} },
			`SELECT name, coll FROM pragma_index_xinfo(?) WHERE key ORDER BY seqno`, t.indexes[i].name)
		if err != nil {
			return nil, err
		}
	}
	return t, nil
}

// column finds a column by name, or gives nil.
func (t *table) column(name string) *column {
	if i := slices.IndexFunc(t.columns, func(c column) bool { return sameName(c.name, name) }); i >= 0 {
		return &t.columns[i]
	}
	return nil
}

func (t *table) primaryKey() []string {
	var key []string
	for place := 1; ; place++ {
		i := slices.IndexFunc(t.columns, func(c column) bool { return c.keyPlace == place })
		if i < 0 {
			return key
		}
		key = append(key, t.columns[i].name)
	}
}

// keyIsRowid reports whether the primary key is the row id under another name.
func (t *table) keyIsRowid() bool {
	return len(t.primaryKey()) == 1 && !slices.ContainsFunc(t.indexes, func(x index) bool { return x.primary })
}

// rowid is a name for the row id. It is empty if there is none, or columns have taken all its names.
func (t *table) rowid() string {
	if t.keyIsRowid() {
		return t.primaryKey()[0]
	}
	for _, name := range []string{"rowid", "_rowid_", "oid"} {
		if !t.withoutRowid && t.column(name) == nil {
			return name
		}
	}
	return ""
}

// obstacle says why triggers cannot follow the table, if they cannot.
func (t *table) obstacle() string {
	switch {
	case t.kind == "view":
		return "it is a view"
	case t.kind != "table":
		return "triggers cannot follow a virtual table or its storage"
	case isInternal(t.name):
		return "it belongs to SQLite or to Rootstream"
	}
	return ""
}

// collation finds a column's collation by its behaviour, since no pragma names
// it. A compound's column compares as that of its first SELECT does.
func (s *session) collation(ctx context.Context, table, column string) (string, error) {
	var name string
	err := s.QueryRowContext(ctx, `SELECT CASE WHEN c = 'A' THEN 'NOCASE' WHEN c = 'a ' THEN 'RTRIM' ELSE '' END
		FROM (SELECT `+quote(column)+` AS c FROM `+quote(table)+` WHERE 0 UNION ALL SELECT 'a' LIMIT 1)`).Scan(&name)
	if _, refused := refusal(err); refused {
		return applicationCollation, nil
	}
	return name, err
}

// applicationCollation stands for a collation that only the application has.
// Such a column can be read, and a statement that compares it is refused.
const applicationCollation = "defined by the application"
