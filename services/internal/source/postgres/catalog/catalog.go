// Package catalog describes a PostgreSQL source's tables, views and functions, and says whether a table can be published.
package catalog

import (
	"context"
	"errors"
	"slices"
	"sync/atomic"
	"time"

	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgconn"

	"github.com/rootstream/rootstream/services/internal/model"
	"github.com/rootstream/rootstream/services/internal/query"
	"github.com/rootstream/rootstream/services/internal/source"
	"github.com/rootstream/rootstream/services/internal/source/postgres/connection"
	"github.com/rootstream/rootstream/services/internal/source/postgres/datatype"
	"github.com/rootstream/rootstream/services/internal/source/postgres/publication"
)

// A Catalog describes the tables, views and functions of one database.
type Catalog struct {
	pool  *connection.Pool
	types *datatype.Cache
	// mayPublish is the user's consent to publications of our own.
	mayPublish   bool
	descriptions descriptions
	// refreshed is when Refresh was last called, or nil.
	refreshed   atomic.Pointer[time.Time]
	inspections connection.Batch[[]model.TableName, inspection]
	stamps      connection.Batch[[]model.TableName, stampResult]
	// walEnd is where the WAL ended at the last look at the catalog.
	walEnd atomic.Pointer[WALEnd]
}

// New makes a catalog that uses the pool's connections.
func New(pool *connection.Pool, types *datatype.Cache, mayPublish bool) *Catalog {
	return &Catalog{pool: pool, types: types, mayPublish: mayPublish}
}

func (c *Catalog) Dialect() query.Dialect { return query.Postgres }

func (c *Catalog) Schemas(ctx context.Context) (schemas []string, err error) {
	err = c.pool.With(ctx, func(ctx context.Context, conn *pgx.Conn) error {
		rows, _ := conn.Query(ctx, `SELECT nspname FROM pg_namespace
			WHERE nspname !~ '^pg_' AND nspname <> 'information_schema' AND nspname <> $1 AND has_schema_privilege(oid, 'USAGE')
			ORDER BY 1`, publication.Guard)
		schemas, err = pgx.CollectRows(rows, pgx.RowTo[string])
		return err
	})
	return schemas, err
}

// Tables leaves out partitions, because their rows are read through the parent table.
func (c *Catalog) Tables(ctx context.Context, schema string) (tables []model.TableName, err error) {
	err = c.pool.With(ctx, func(ctx context.Context, conn *pgx.Conn) error {
		rows, _ := conn.Query(ctx, `SELECT n.nspname AS schema, c.relname AS name FROM pg_class c JOIN pg_namespace n ON n.oid = c.relnamespace
			WHERE n.nspname = coalesce(nullif($1, ''), current_schema()) AND c.relkind IN ('r', 'p') AND NOT c.relispartition ORDER BY 2`, schema)
		tables, err = pgx.CollectRows(rows, pgx.RowToStructByNameLax[model.TableName])
		return err
	})
	return tables, err
}

func (c *Catalog) Lookup(ctx context.Context, tables, functions []query.Name) (query.Catalog, error) {
	catalog := query.Catalog{Tables: map[query.Name]*query.Table{}, Functions: map[query.Name]query.Function{}}
	err := c.pool.With(ctx, func(ctx context.Context, conn *pgx.Conn) error {
		s, err := connection.ReadServer(ctx, conn)
		if err != nil {
			return err
		}
		catalog.Database = query.Database{SnapshotIsolation: true, ReadCommittedSnapshot: true, Replica: s.Replica}
		local := func(name query.Name) bool { return name.Database == "" || name.Database == s.Database }

		names := make([]model.TableName, len(tables))
		for i, name := range tables {
			names[i] = model.TableName{Schema: name.Schema, Name: name.Name}
		}
		relations, err := readRelations(ctx, conn, names)
		if err != nil {
			return err
		}
		for i, r := range relations {
			if r != nil && local(tables[i]) {
				if catalog.Tables[tables[i]], err = c.describe(ctx, conn, s, r); err != nil {
					return err
				}
			}
		}
		for _, name := range functions {
			function, found, err := readFunction(ctx, conn, name)
			if err != nil {
				return err
			}
			if found && local(name) {
				catalog.Functions[name] = function
			}
		}
		return nil
	})
	return catalog, err
}

func (c *Catalog) describe(ctx context.Context, conn *pgx.Conn, s connection.Server, r *Relation) (*query.Table, error) {
	table := &query.Table{Name: r.Name, Marks: r.marks(), View: r.isView(), ForeignKeys: r.ForeignKeys, Capture: c.captureOf(s, r)}
	if !table.View {
		table.Capture.ReplicaIdentity = c.replicaIdentity(s, r)
		c.describeGuard(s, r, &table.Capture)
	}
	ids := make([]datatype.ID, len(r.Columns))
	for i, column := range r.Columns {
		ids[i] = column.Type
	}
	types, err := c.types.Load(ctx, conn, ids)
	if err != nil {
		return nil, err
	}
	for i, a := range r.Columns {
		column := model.Column{Name: a.Name, Type: types[i].Type, Nullable: !a.NotNull}
		column.Type.Collation = a.Collation
		table.Columns = append(table.Columns, query.TableColumn{
			Marks: query.ColumnMarks{
				ID: a.Number, Version: a.Version, Settings: a.Settings,
				Labels: a.Labels, TypeVersion: a.TypeVersion, Expression: a.Expression,
			},
			Traces: query.ColumnTraces{Layout: a.Layout},
			Column: column, Computed: a.Generated, Captured: !a.Generated, BeforeImage: !a.Generated && r.logsOld(a.Name),
		})
	}
	for _, x := range r.Indexes {
		if x.Primary {
			table.PrimaryKey = x.Columns
		}
		if expression := slices.Index(x.Columns, ""); expression >= 0 {
			x.Columns = x.Columns[:expression]
			x.Unique = false
		}
		if len(x.Columns) > 0 {
			table.Indexes = append(table.Indexes, query.Index{Columns: x.Columns, Unique: x.Unique})
		}
	}
	for _, l := range r.Leaves {
		table.Rows += l.Rows
	}
	if r.RowSecurity {
		table.Filter = new(model.RowLevelSecurity.Issue("row-level security filters %s for this login", r.Name).
			WithHint("%s", connection.FilterHint(s.Login)))
	}
	if err := readDefinitions(ctx, conn, r, table); err != nil {
		return nil, err
	}
	if table.View {
		table.Deterministic, err = viewIsDeterministic(ctx, conn, r.OID)
	}
	return table, err
}

// captureOf describes a table's capture, which counts as enabled whenever an entity can subscribe. With the user's
// consent an entity makes its own publication, so nothing has to be set up beforehand.
func (c *Catalog) captureOf(s connection.Server, r *Relation) query.Capture {
	capture := query.Capture{Obstacle: r.Obstacle(s), Keyless: r.BlocksWrites() == "", BeforeImageCure: r.BeforeImageSQL()}
	capture.CuresBeforeImage = c.MaySetIdentity(s, r)
	if capture.Obstacle != "" {
		return capture
	}
	capture.Enabled = c.mayPublish || r.IsPublished()
	if !capture.Enabled {
		capture.Enable = append(c.GuardStatements(s, r), c.PublishStatement(s, r))
	}
	return capture
}

// ResultColumns reports every column as nullable, because PostgreSQL does not say whether an outer join can make a column NULL.
func (c *Catalog) ResultColumns(ctx context.Context, statement string) (columns []model.Column, err error) {
	err = c.pool.With(ctx, func(ctx context.Context, conn *pgx.Conn) error {
		tx, err := conn.BeginTx(ctx, pgx.TxOptions{AccessMode: pgx.ReadOnly})
		if err != nil {
			return err
		}
		defer func() { _ = tx.Rollback(ctx) }()
		// Whether a policy may apply is for the analysis to judge.
		if _, err := tx.Exec(ctx, connection.ApplyPolicies); err != nil {
			return err
		}
		result := conn.PgConn().ExecParams(ctx, connection.WithoutRows(statement), nil, nil, nil, nil)
		fields := slices.Clone(result.FieldDescriptions())
		if _, err := result.Close(); err != nil {
			if refusal, ok := errors.AsType[*pgconn.PgError](err); ok && !connection.IsOperational(err) {
				_ = tx.Rollback(ctx)
				hint := connection.RunHint(connection.GrantsFor(ctx, conn, statement, err)...)
				return &source.SQLError{Message: refusal.Message, SQLState: refusal.Code, Hint: hint}
			}
			return err
		}
		types, err := c.types.Load(ctx, conn, datatype.IDs(fields))
		if err != nil {
			return err
		}
		for i, field := range fields {
			column := model.Column{Name: field.Name, Type: types[i].Type, Nullable: true}
			if column.Type.Family == model.Text && field.TableOID != 0 {
				err := conn.QueryRow(ctx, `SELECT coalesce(min(attcollation::regcollation::text), '') FROM pg_attribute
					WHERE attrelid = $1 AND attnum = $2 AND attcollation NOT IN (0, 100)`,
					field.TableOID, int16(field.TableAttributeNumber)).Scan(&column.Type.Collation)
				if err != nil {
					return err
				}
			}
			columns = append(columns, column)
		}
		return nil
	})
	return columns, err
}
