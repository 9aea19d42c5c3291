package catalog

import (
	"context"
	"database/sql"

	mssql "github.com/microsoft/go-mssqldb"

	"github.com/rootstream/rootstream/services/internal/model"
	"github.com/rootstream/rootstream/services/internal/query"
	"github.com/rootstream/rootstream/services/internal/source/sqlserver/connection"
	"github.com/rootstream/rootstream/services/internal/source/sqlserver/datatype"
)

// A Catalog answers questions about one database's structure. It caches nothing.
type Catalog struct {
	db       connection.DB
	language connection.Shared[string]
}

// New makes the catalog of a database.
func New(db connection.DB) *Catalog {
	return &Catalog{db: db, language: connection.Shared[string]{Fetch: db.ReadLanguage}}
}

// Names of system objects are in lower case throughout, as a case-sensitive or
// Turkish collation needs them.

const schemasSQL = `SELECT s.name FROM sys.schemas AS s
WHERE s.name <> N'cdc' AND EXISTS (SELECT 1 FROM sys.objects AS o ` +
	`WHERE o.schema_id = s.schema_id AND o.type IN ('U', 'V') AND o.is_ms_shipped = 0)
ORDER BY s.name`

// Schemas implements source.Catalog.
func (c *Catalog) Schemas(ctx context.Context) ([]string, error) {
	var schemas []string
	err := c.db.Each(ctx, schemasSQL, nil, func(rows *sql.Rows) error {
		schemas = append(schemas, "")
		return rows.Scan(&schemas[len(schemas)-1])
	})
	return schemas, err
}

const tablesSQL = `SELECT s.name, t.name FROM sys.tables AS t JOIN sys.schemas AS s ON s.schema_id = t.schema_id
WHERE s.name = COALESCE(NULLIF(@p1, N''), SCHEMA_NAME()) AND t.is_ms_shipped = 0
ORDER BY t.name`

// Tables implements source.Catalog. The empty schema is the login's default one.
func (c *Catalog) Tables(ctx context.Context, schema string) ([]model.TableName, error) {
	return c.QueryNames(ctx, tablesSQL, schema)
}

// QueryNames runs a statement whose rows are a schema and a name.
func (c *Catalog) QueryNames(ctx context.Context, statement string, args ...any) ([]model.TableName, error) {
	var names []model.TableName
	err := c.db.Each(ctx, statement, args, func(rows *sql.Rows) error {
		var name model.TableName
		err := rows.Scan(&name.Schema, &name.Name)
		names = append(names, name)
		return err
	})
	return names, err
}

// ResultColumns implements source.Catalog.
func (c *Catalog) ResultColumns(ctx context.Context, statement string) ([]model.Column, error) {
	var columns []model.Column
	const describeSQL = `EXEC sys.sp_describe_first_result_set @tsql = @p1`
	err := c.db.Each(ctx, describeSQL, []any{mssql.NVarCharMax(statement)}, func(rows *sql.Rows) error {
		var name, system, user sql.NullString
		var nullable bool
		var d datatype.Declaration
		err := connection.ScanNamed(rows, map[string]any{
			"name": &name, "is_nullable": &nullable, "system_type_name": &system, "user_type_name": &user,
			"max_length": &d.Bytes, "precision": &d.Precision, "scale": &d.Scale, "collation_name": &d.Collation,
		})
		d.Name = system.String
		if !system.Valid { // A CLR type has only the other name.
			d.Name = user.String
		}
		columns = append(columns, model.Column{Name: name.String, Type: d.Type(), Nullable: nullable})
		return err
	})
	if err != nil {
		return nil, c.db.SQLError(err)
	}
	return columns, nil
}

// Dialect implements source.Catalog.
func (c *Catalog) Dialect() query.Dialect { return query.TSQL }
