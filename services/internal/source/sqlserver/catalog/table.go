package catalog

import (
	"context"
	"database/sql"
	"fmt"
	"regexp"
	"slices"

	"github.com/rootstream/rootstream/services/internal/model"
	"github.com/rootstream/rootstream/services/internal/query"
	"github.com/rootstream/rootstream/services/internal/source/sqlserver/connection"
	"github.com/rootstream/rootstream/services/internal/source/sqlserver/datatype"
	"github.com/rootstream/rootstream/services/internal/tsql"
)

// A Table is a query.Table with the further facts that decide how it can be captured.
type Table struct {
	query.Table
	ID int32
	// Details has an entry for each of Columns.
	Details        []ColumnDetail
	Partitions     int
	Columnstore    bool
	TrackedCDC     bool
	ChangeTracking bool
}

// A ColumnDetail is what capture has to know of a column, beyond its query.TableColumn.
type ColumnDetail struct {
	ID       int32
	CodePage int
	// InSet is set on a column set, and on the sparse columns that it stands for.
	InSet bool
}

// ReadTable describes a table or view. It gives nil if the login sees none of that name.
func (c *Catalog) ReadTable(ctx context.Context, server *Server, name model.TableName) (*Table, error) {
	o, err := c.Resolve(ctx, name)
	if err != nil || o == nil {
		return nil, err
	}
	if o.Kind != "U" && o.Kind != "V" {
		return nil, nil
	}
	t := &Table{ID: o.ID, Table: query.Table{
		Name: o.Name, View: o.Kind == "V", OtherDatabase: o.Name.Database != "", Deterministic: o.Deterministic,
	}}
	t.Marks.ID = int64(o.ID)
	steps := []func(context.Context, *Server, *Table) error{c.readColumns, c.readIndexes}
	if !t.OtherDatabase {
		steps = append(steps, c.readClassifications, c.readPolicies, c.readDefinition, c.readIndexedExpressions)
	}
	if !t.OtherDatabase && !t.View {
		steps = append(steps, c.readStorage, c.readForeignKeys)
	}
	for _, step := range steps {
		if err := step(ctx, server, t); err != nil {
			return nil, err
		}
	}
	return t, nil
}

// TypeNameSQL names the type of a column c. An alias type counts as its base type. CLR types share the id 240, and have no base type.
const TypeNameSQL = `COALESCE(TYPE_NAME(CASE WHEN c.system_type_id = 240 THEN c.user_type_id ELSE c.system_type_id END), N'clr')`

// InternalSQL is true of the internal columns of a graph table, which no statement may name. All other hidden columns are generated.
const InternalSQL = `c.is_hidden = 1 AND c.generated_always_type = 0`

// graphColumn matches the columns that the server computes from a graph table's internal columns.
var graphColumn = regexp.MustCompile(`^\$(node|edge|from|to)_id_[0-9A-F]{32}$`)

const columnsSQL = `SELECT c.column_id, c.name, ` + TypeNameSQL + `, c.max_length, c.precision, c.scale, c.collation_name,
  COALESCE(CAST(COLLATIONPROPERTY(c.collation_name, 'CodePage') AS int), 0), c.is_nullable, c.is_computed, c.is_column_set, c.is_masked,
  c.is_sparse, CASE WHEN c.encryption_type IS NULL THEN 0 ELSE 1 END
FROM %s.columns AS c WHERE c.object_id = @p1 AND NOT (` + InternalSQL + `) ORDER BY c.column_id`

func (c *Catalog) readColumns(ctx context.Context, server *Server, t *Table) error {
	var hasSet bool
	err := c.db.Each(ctx, fmt.Sprintf(columnsSQL, SystemSchema(t.Name)), []any{t.ID}, func(rows *sql.Rows) error {
		var c query.TableColumn
		var detail ColumnDetail
		var d datatype.Declaration
		var columnSet, sparse bool
		err := rows.Scan(&detail.ID, &c.Name, &d.Name, &d.Bytes, &d.Precision, &d.Scale, &d.Collation,
			&detail.CodePage, &c.Nullable, &c.Computed, &columnSet, &c.Masked, &sparse, &c.Encrypted)
		c.Type = d.Type()
		c.Masked = c.Masked && !server.unmask
		c.Computed = c.Computed || columnSet || graphColumn.MatchString(c.Name)
		detail.InSet = columnSet || sparse
		hasSet = hasSet || columnSet
		c.Marks.ID = int(detail.ID)
		t.Columns = append(t.Columns, c)
		t.Details = append(t.Details, detail)
		return err
	})
	for i := range t.Details {
		t.Details[i].InSet = t.Details[i].InSet && hasSet
	}
	if err == nil {
		err = c.noteUnmasked(ctx, t)
	}
	return err
}

const indexesSQL = `SELECT i.index_id, i.is_primary_key, i.is_unique, c.name
FROM %[1]s.indexes AS i
JOIN %[1]s.index_columns AS k ON k.object_id = i.object_id AND k.index_id = i.index_id
JOIN %[1]s.columns AS c ON c.object_id = k.object_id AND c.column_id = k.column_id
WHERE i.object_id = @p1 AND k.key_ordinal > 0 AND i.has_filter = 0 AND i.is_disabled = 0 AND i.is_hypothetical = 0
  AND NOT EXISTS (SELECT 1 FROM %[1]s.index_columns AS g
    JOIN %[1]s.columns AS c ON c.object_id = g.object_id AND c.column_id = g.column_id
    WHERE g.object_id = i.object_id AND g.index_id = i.index_id AND g.key_ordinal > 0 AND ` + InternalSQL + `)
ORDER BY i.index_id, k.key_ordinal`

func (c *Catalog) readIndexes(ctx context.Context, _ *Server, t *Table) error {
	last := -1
	return c.db.Each(ctx, fmt.Sprintf(indexesSQL, SystemSchema(t.Name)), []any{t.ID}, func(rows *sql.Rows) error {
		var id int
		var primary, unique bool
		var column string
		if err := rows.Scan(&id, &primary, &unique, &column); err != nil {
			return err
		}
		if id != last {
			t.Indexes = append(t.Indexes, query.Index{Unique: unique})
			last = id
		}
		index := &t.Indexes[len(t.Indexes)-1]
		index.Columns = append(index.Columns, column)
		if primary {
			t.PrimaryKey = append(t.PrimaryKey, column)
		}
		return nil
	})
}

const foreignKeysSQL = `SELECT f.name, s.name, o.name, own.name, other.name
FROM sys.foreign_keys AS f
JOIN sys.foreign_key_columns AS k ON k.constraint_object_id = f.object_id
JOIN sys.objects AS o ON o.object_id = f.referenced_object_id
JOIN sys.schemas AS s ON s.schema_id = o.schema_id
JOIN sys.columns AS own ON own.object_id = k.parent_object_id AND own.column_id = k.parent_column_id
JOIN sys.columns AS other ON other.object_id = k.referenced_object_id AND other.column_id = k.referenced_column_id
WHERE f.parent_object_id = @p1
ORDER BY f.name, k.constraint_column_id`

func (c *Catalog) readForeignKeys(ctx context.Context, _ *Server, t *Table) error {
	return c.db.Each(ctx, foreignKeysSQL, []any{t.ID}, func(rows *sql.Rows) error {
		var next query.ForeignKey
		var own, other string
		if err := rows.Scan(&next.Name, &next.Table.Schema, &next.Table.Name, &own, &other); err != nil {
			return err
		}
		if n := len(t.ForeignKeys); n == 0 || t.ForeignKeys[n-1].Name != next.Name {
			t.ForeignKeys = append(t.ForeignKeys, next)
		}
		key := &t.ForeignKeys[len(t.ForeignKeys)-1]
		key.Columns = append(key.Columns, own)
		key.References = append(key.References, other)
		return nil
	})
}

const storageSQL = `SELECT t.is_tracked_by_cdc, t.is_memory_optimized,
  (SELECT COUNT(*) FROM sys.change_tracking_tables AS k WHERE k.object_id = t.object_id),
  (SELECT COUNT(*) FROM sys.indexes AS i WHERE i.object_id = t.object_id AND i.type = 5),
  (SELECT COUNT(*) FROM sys.partitions AS p WHERE p.object_id = t.object_id AND p.index_id IN (0, 1)),
  (SELECT COALESCE(SUM(p.rows), 0) FROM sys.partitions AS p WHERE p.object_id = t.object_id AND p.index_id IN (0, 1))
FROM sys.tables AS t WHERE t.object_id = @p1`

func (c *Catalog) readStorage(ctx context.Context, _ *Server, t *Table) error {
	_, err := c.db.One(ctx, storageSQL, []any{t.ID},
		&t.TrackedCDC, &t.MemoryOptimized, &t.ChangeTracking, &t.Columnstore, &t.Partitions, &t.Rows)
	return err
}

const classificationsSQL = `SELECT minor_id FROM sys.sensitivity_classifications WHERE class = 1 AND major_id = @p1`

func (c *Catalog) readClassifications(ctx context.Context, server *Server, t *Table) error {
	if !server.Classifications {
		return nil
	}
	err := c.db.Each(ctx, classificationsSQL, []any{t.ID}, func(rows *sql.Rows) error {
		var id int32
		err := rows.Scan(&id)
		if i := slices.IndexFunc(t.Details, func(d ColumnDetail) bool { return d.ID == id }); i >= 0 {
			t.Columns[i].Sensitive = true
		}
		return err
	})
	if connection.RefusedWith(err, tsql.Forbidden) {
		return nil
	}
	return err
}

const policiesSQL = `SELECT p.name` + tsql.FromPoliciesFiltering + `@p1`

func (c *Catalog) readPolicies(ctx context.Context, server *Server, t *Table) error {
	if !server.seesPolicies {
		t.Filter = new(UnseenPoliciesIssue(server.User))
		return nil
	}
	return c.db.Each(ctx, policiesSQL, []any{t.ID}, func(rows *sql.Rows) error {
		var policy string
		err := rows.Scan(&policy)
		t.Filter = new(FilterIssue(policy, t.Name))
		return err
	})
}

// PrimaryKey gives the names of the key columns of the table that has an object id.
func (c *Catalog) PrimaryKey(ctx context.Context, id int32) ([]string, error) {
	t := &Table{ID: id}
	err := c.readIndexes(ctx, nil, t)
	return t.PrimaryKey, err
}

// KeyColumns is PrimaryKey with the columns' types.
func (c *Catalog) KeyColumns(ctx context.Context, id int32) ([]model.Column, error) {
	t := &Table{ID: id}
	if err := c.readColumns(ctx, &Server{}, t); err != nil {
		return nil, err
	}
	names, err := c.PrimaryKey(ctx, id)
	var key []model.Column
	for _, name := range names {
		for _, column := range t.Columns {
			if column.Name == name {
				key = append(key, column.Column)
			}
		}
	}
	return key, err
}
