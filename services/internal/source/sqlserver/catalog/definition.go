package catalog

import (
	"context"
	"database/sql"
	"slices"
	"strconv"

	"github.com/rootstream/rootstream/services/internal/query"
)

// The definition is NULL if the view is encrypted, and also if the login may not see it.
const definitionSQL = `SELECT (SELECT m.definition FROM sys.sql_modules AS m WHERE m.object_id = @p1),
  COALESCE(HAS_PERMS_BY_NAME(@p2, 'OBJECT', 'VIEW DEFINITION'), 0), (SELECT o.modify_date FROM sys.objects AS o WHERE o.object_id = @p1)`

// readDefinition reads the statement that created a view. Nothing lets a login see that of an encrypted view.
func (c *Catalog) readDefinition(ctx context.Context, server *Server, t *Table) error {
	if !t.View {
		return nil
	}
	var definition sql.NullString
	var permitted bool
	var modified sql.NullTime
	if _, err := c.db.One(ctx, definitionSQL, []any{t.ID, quoteTable(t.Name)}, &definition, &permitted, &modified); err != nil {
		return err
	}
	t.Definition = definition.String
	t.Marks.Defined = strconv.FormatInt(modified.Time.UnixMilli(), 10)
	if !definition.Valid && !permitted {
		// On the database, the permission also shows the tables and views under this one.
		t.DefinitionCure = Grantee{User: server.User}.Grant("VIEW DEFINITION")
	}
	return nil
}

const formulaSQL = `SELECT definition FROM sys.computed_columns WHERE object_id = @p1 AND column_id = @p2 AND definition IS NOT NULL`

// readIndexedExpressions finds the indexes that begin with a computed column, which is how SQL Server indexes an expression.
func (c *Catalog) readIndexedExpressions(ctx context.Context, _ *Server, t *Table) error {
	for i, column := range t.Columns {
		if !column.Computed || !slices.ContainsFunc(t.Indexes, func(x query.Index) bool { return x.Columns[0] == column.Name }) {
			continue
		}
		var formula string
		found, err := c.db.One(ctx, formulaSQL, []any{t.ID, t.Details[i].ID}, &formula)
		if err != nil {
			return err
		}
		if found {
			t.IndexedExpressions = append(t.IndexedExpressions, formula)
		}
	}
	return nil
}

// The server works out what a function reads only if it is bound to the schema, which a CLR function never is.
const readsNoTableSQL = `SELECT CASE WHEN CAST(OBJECTPROPERTYEX(@p1, 'IsSchemaBound') AS int) = 1
  AND CAST(OBJECTPROPERTYEX(@p1, 'UserDataAccess') AS int) = 0 THEN 1 ELSE 0 END`

// DescribeFunction describes an object for which IsFunction is true.
func (c *Catalog) DescribeFunction(ctx context.Context, o *Object) (f query.Function, err error) {
	f = query.Function{Deterministic: o.Deterministic, Aggregate: o.Kind == "AF", ReturnsSet: o.ReturnsTable()}
	if f.Deterministic {
		_, err = c.db.One(ctx, readsNoTableSQL, []any{o.ID}, &f.ReadsNoTable)
	}
	return f, err
}
