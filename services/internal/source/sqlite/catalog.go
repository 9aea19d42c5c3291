package sqlite

import (
	"context"
	"regexp"
	"slices"
	"strconv"
	"strings"

	sqlite3 "modernc.org/sqlite/lib"

	"github.com/rootstream/rootstream/services/internal/model"
	"github.com/rootstream/rootstream/services/internal/query"
	"github.com/rootstream/rootstream/services/internal/source"
	"github.com/rootstream/rootstream/services/internal/source/sqlite/changelog"
	"github.com/rootstream/rootstream/services/internal/source/sqlite/schema"
	"github.com/rootstream/rootstream/services/internal/source/sqlite/sqltext"
)

func isMain(schema string) bool { return schema == "" || sqltext.SameName(schema, sqltext.MainSchema) }

func isInternal(name string) bool {
	return strings.HasPrefix(sqltext.Fold(name), "sqlite_") || slices.Contains(changelog.OwnTables, sqltext.Fold(name))
}

func (d *database) Dialect() query.Dialect { return query.SQLite }

func (d *database) Schemas(ctx context.Context) ([]string, error) {
	if err := d.Ping(ctx); err != nil {
		return nil, err
	}
	return []string{sqltext.MainSchema}, nil
}

func (d *database) Tables(ctx context.Context, schema string) (tables []model.TableName, err error) {
	if !isMain(schema) {
		return nil, nil
	}
	err = d.read(ctx, func(s *session) error {
		tables, err = collect(ctx, s, func(n *model.TableName) []any { return []any{&n.Name} },
			`SELECT name FROM pragma_table_list WHERE schema = 'main' AND type IN ('table', 'virtual') ORDER BY name`)
		return err
	})
	return slices.DeleteFunc(tables, func(n model.TableName) bool { return isInternal(n.Name) }), err
}

func (d *database) Lookup(ctx context.Context, tables, functions []query.Name) (query.Catalog, error) {
	catalog := query.Catalog{
		Database:  query.Database{SnapshotIsolation: true, ReadCommittedSnapshot: true},
		Tables:    map[query.Name]*query.Table{},
		Functions: map[query.Name]query.Function{},
	}
	err := d.readRetrying(ctx, func(s *session) error {
		warnings, err := s.journalWarnings(ctx)
		if err != nil {
			return err
		}
		for _, name := range tables {
			if name.Database != "" || !isMain(name.Schema) {
				continue
			}
			t, err := s.table(ctx, name.Name)
			if err == nil && t != nil {
				catalog.Tables[name], err = s.describeTable(ctx, t)
			}
			if err != nil {
				return asSQLError(err)
			}
			if t != nil {
				// The warnings concern the whole file, so only the first table has them.
				catalog.Tables[name].Warnings = warnings
				warnings = nil
			}
		}
		for _, name := range functions {
			// SQLite flags no aggregate as deterministic, though each is.
			found, err := collect(ctx, s, func(f *query.Function) []any { return []any{&f.BuiltIn, &f.Deterministic, &f.Aggregate} },
				`SELECT min(builtin), min(flags & ?2 <> 0 OR type <> 's'), max(type <> 's')
				 FROM pragma_function_list WHERE name = ?1 GROUP BY name`, sqltext.Fold(name.Name), sqlite3.SQLITE_DETERMINISTIC)
			if err != nil {
				return err
			}
			if found != nil && name.Schema == "" {
				catalog.Functions[name] = found[0]
			}
		}
		return nil
	})
	return catalog, err
}

func (s *session) describeTable(ctx context.Context, t *schema.Table) (*query.Table, error) {
	described := &query.Table{Name: model.TableName{Name: t.Name}, View: t.Kind == "view", PrimaryKey: t.PrimaryKey()}
	for _, c := range t.Columns {
		typed, _ := typeOf(c.Declared)
		var err error
		if typed.Collation, err = s.collation(ctx, t.Name, c.Name); err != nil {
			return nil, err
		}
		required := c.NotNull || c.KeyPosition > 0 && t.KeyIsRowid()
		described.Columns = append(described.Columns, query.TableColumn{
			Column:   model.Column{Name: c.Name, Type: typed, Nullable: !required},
			Captured: true, BeforeImage: true, Generated: c.Generated,
		})
	}
	if t.KeyIsRowid() {
		described.KeyIsRowID = true
		described.Indexes = append(described.Indexes, query.Index{Columns: described.PrimaryKey, Unique: true})
	}
	for _, x := range t.Indexes {
		var plain []string
		for _, term := range x.Terms {
			if !term.Column.Valid {
				break
			}
			plain = append(plain, term.Column.String)
		}
		if !x.Partial && plain != nil {
			described.Indexes = append(described.Indexes, query.Index{Columns: plain, Unique: x.Unique && len(plain) == len(x.Terms)})
		}
	}

	var err error
	if described.Capture, err = s.capture(ctx, t); err != nil {
		return nil, err
	}
	if err := s.readDefinitions(ctx, t, described); err != nil {
		return nil, err
	}
	if described.View {
		described.Deterministic, err = s.deterministic(ctx, t.Name)
		return described, err
	}
	if described.ForeignKeys, err = s.foreignKeys(ctx, t.Name); err != nil {
		return nil, err
	}
	described.Rows, err = s.estimate(ctx, t)
	return described, err
}

func (s *session) capture(ctx context.Context, t *schema.Table) (query.Capture, error) {
	if obstacle := changelog.Obstacle(t); obstacle != "" {
		return query.Capture{Obstacle: obstacle}, nil
	}
	enabled, err := s.enabledTables(ctx)
	if enabled[sqltext.Fold(t.Name)] {
		return query.Capture{Enabled: true, Keyless: true}, nil
	}
	return query.Capture{Enable: changelog.EnableStatements(t.Name), Keyless: true}, err
}

// readsClock matches what makes SQLite's date functions, which it calls
// deterministic, depend on the clock or the time zone.
var readsClock = regexp.MustCompile(`(?i)'(now|localtime|utc)'|\bcurrent_(date|time|timestamp)\b|` +
	`\b(date|time|datetime|julianday|unixepoch)\s*\(\s*('subsec(ond)?'\s*)?\)|\bstrftime\s*\(\s*'[^']*'\s*\)`)

// deterministic reports whether a view, and each view that it names, depends on the data alone.
func (s *session) deterministic(ctx context.Context, name string) (bool, error) {
	type view struct{ name, definition string }
	views, err := collect(ctx, s, func(v *view) []any { return []any{&v.name, &v.definition} },
		"SELECT name, sql FROM sqlite_schema WHERE type = 'view'")
	if err != nil {
		return false, err
	}
	volatile, err := collect(ctx, s, whole[string],
		"SELECT name FROM pragma_function_list WHERE type = 's' AND flags & ? = 0", sqlite3.SQLITE_DETERMINISTIC)
	if err != nil {
		return false, err
	}
	for text := (sqltext.Expression{quote(name)}); ; {
		i := slices.IndexFunc(views, func(v view) bool { return text.Mentions(v.name) })
		if i < 0 {
			return !readsClock.MatchString(text.String()) && !slices.ContainsFunc(volatile, text.Calls), nil
		}
		text = append(text, sqltext.Tokenize(views[i].definition)...)
		views = slices.Delete(views, i, i+1)
	}
}

func (s *session) foreignKeys(ctx context.Context, name string) ([]query.ForeignKey, error) {
	type pair struct {
		id              int
		table, from, to string
	}
	// A key that names no columns refers to the primary key.
	pairs, err := collect(ctx, s, func(p *pair) []any { return []any{&p.id, &p.table, &p.from, &p.to} },
		`SELECT f.id, t.name, f."from", c.name
		 FROM pragma_foreign_key_list(?) f
		 JOIN sqlite_schema t ON t.type = 'table' AND t.name = f."table" COLLATE NOCASE
		 JOIN pragma_table_xinfo(t.name) c ON c.name = f."to" COLLATE NOCASE OR f."to" IS NULL AND c.pk = f.seq + 1
		 ORDER BY f.id DESC, f.seq`, name)
	var keys []query.ForeignKey
	for i, p := range pairs {
		if i == 0 || p.id != pairs[i-1].id {
			keys = append(keys, query.ForeignKey{Name: name + "_fk" + strconv.Itoa(len(keys)+1), Table: model.TableName{Name: p.table}})
		}
		key := &keys[len(keys)-1]
		key.Columns = append(key.Columns, p.from)
		key.References = append(key.References, p.to)
	}
	return keys, err
}

// estimate gives a table's approximate number of rows. It counts a small table. For a large one it uses the span of the row
// ids, or returns 0 if they are too far apart to have been assigned in sequence.
func (s *session) estimate(ctx context.Context, t *schema.Table) (rows int64, err error) {
	const counted, plausible = 20_000, 1e9
	if t.Kind != "table" {
		return 0, nil
	}
	err = s.QueryRowContext(ctx, "SELECT count(*) FROM (SELECT 1 FROM "+quote(t.Name)+" LIMIT ?)", counted).Scan(&rows)
	if err != nil || rows < counted {
		return rows, err
	}
	if t.Rowid() == "" {
		return 0, nil
	}
	var span float64
	from := "(" + quote(t.Rowid()) + ") FROM " + quote(t.Name)
	err = s.QueryRowContext(ctx, "SELECT (SELECT max"+from+") - (SELECT min"+from+") + 1").Scan(&span)
	if span > plausible {
		return 0, err
	}
	return int64(span), err
}

// ResultColumns reports every column as nullable, because SQLite does not say whether an outer join can make a column NULL.
func (d *database) ResultColumns(ctx context.Context, statement string) (columns []model.Column, err error) {
	err = d.read(ctx, func(s *session) error {
		result, err := s.describe(statement)
		if err != nil {
			return asSQLError(err)
		}
		for _, c := range result {
			typed, _ := typeOf(c.DeclType)
			if c.OriginName != "" {
				if typed.Collation, err = s.collation(ctx, c.TableName, c.OriginName); err != nil {
					return err
				}
			}
			columns = append(columns, model.Column{Name: c.Name, Type: typed, Nullable: true})
		}
		return nil
	})
	return columns, err
}

func asSQLError(err error) error {
	if words, refused := refusal(err); refused {
		return &source.SQLError{Message: words, VendorCode: sqlite3.SQLITE_ERROR, SQLState: "42000"}
	}
	return err
}

func (d *database) Version(ctx context.Context, tables []model.TableName) (string, error) {
	return d.versions.Of(ctx, tables, func(ctx context.Context, names []model.TableName) (map[model.TableName]string, error) {
		shapes := map[model.TableName]string{}
		err := d.read(ctx, func(s *session) error {
			enabled, err := s.enabledTables(ctx)
			if err != nil {
				return err
			}
			objects, err := collect(ctx, s, func(o *[2]string) []any { return []any{&o[0], &o[1]} },
				`SELECT lower(tbl_name), group_concat(sql, ';' ORDER BY name) FROM sqlite_schema
				 WHERE type <> 'trigger' AND sql IS NOT NULL GROUP BY 1`)
			definitions := map[string]string{}
			for _, object := range objects {
				definitions[object[0]] = object[1]
			}
			for _, name := range names {
				shapes[name] = definitions[sqltext.Fold(name.Name)] + strconv.FormatBool(enabled[sqltext.Fold(name.Name)])
			}
			return err
		})
		return shapes, err
	})
}

// Stamp is the file's count of changes to its schema, whichever table they were to.
func (d *database) Stamp(ctx context.Context, _ []model.TableName) (stamp string, err error) {
	err = d.read(ctx, func(s *session) error { return s.QueryRowContext(ctx, "PRAGMA schema_version").Scan(&stamp) })
	return stamp, err
}

// Grants returns nothing, because the file system controls access to a SQLite file.
func (d *database) Grants(context.Context, source.Needs) ([]string, error) {
	return nil, nil
}

func (d *database) Refresh(tables ...model.TableName) { d.versions.Refresh(tables...) }
