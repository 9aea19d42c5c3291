package rowsecurity

import (
	"context"
	"database/sql"
	"fmt"
	"slices"
	"strconv"
	"strings"

	"github.com/rootstream/rootstream/services/internal/lists"
	"github.com/rootstream/rootstream/services/internal/model"
	"github.com/rootstream/rootstream/services/internal/query"
	"github.com/rootstream/rootstream/services/internal/query/analyze"
	"github.com/rootstream/rootstream/services/internal/source/sqlread"
	"github.com/rootstream/rootstream/services/internal/source/sqlserver/catalog"
	"github.com/rootstream/rootstream/services/internal/source/sqlserver/connection"
	"github.com/rootstream/rootstream/services/internal/tsql"
)

// SQL Server filters and masks silently, and neither a new policy nor a revoked UNMASK shows as a
// change of the table. So each read checks for both before it ends.

// The kinds of finding that a row of hiddenSQL, or of the statements joined to it, can report.
const (
	foundPolicy = iota + 1
	foundMask
	// foundComputed is a computed column that may read a masked one, or another table.
	foundComputed
	foundNoPermission
	// foundIndirect is a view, a function, or a synonym that stands for none of the tables.
	foundIndirect
)

// hiddenSQL gives what may hide rows or values of table number %[1]d, whose name is %[2]s.
var hiddenSQL = `SELECT %[1]d, ` + strconv.Itoa(foundPolicy) + `, p.name, USER_NAME()` + tsql.FromPoliciesFiltering + `OBJECT_ID(%[2]s)
UNION ALL
SELECT %[1]d, CASE c.is_computed WHEN 0 THEN ` + strconv.Itoa(foundMask) + ` ELSE ` + strconv.Itoa(foundComputed) + ` END,
  c.name, USER_NAME()
FROM sys.columns AS c WHERE c.object_id = OBJECT_ID(%[2]s) AND (c.is_masked = 1 OR c.is_computed = 1)
  AND (COLUMNPROPERTY(c.object_id, c.name, 'UserDataAccess') = 1 AND c.is_computed = 1
    OR EXISTS (SELECT 1 FROM sys.columns AS m WHERE m.object_id = c.object_id AND m.is_masked = 1)
    AND COALESCE(HAS_PERMS_BY_NAME(QUOTENAME(DB_NAME()), 'DATABASE', 'UNMASK'), 0) = 0
    AND ` + fmt.Sprintf(catalog.TableUnmaskedSQL, "%[2]s") + ` = 0)`

// The rows of these statements are not about a particular table. cannotSeePoliciesSQL returns a row if the login may not see policies.
// indirectSQL returns a row for each name that is neither a table nor a synonym of one of the tables being checked.
var (
	cannotSeePoliciesSQL = `SELECT 0, ` + strconv.Itoa(foundNoPermission) + `, N'', USER_NAME() WHERE ` + tsql.SeesPolicies + ` = 0`
	indirectSQL          = `SELECT 0, ` + strconv.Itoa(foundIndirect) + `, N'', USER_NAME() ` + notTablesSQL + `
  AND NOT EXISTS (SELECT 1 FROM sys.synonyms AS y WHERE y.object_id = OBJECT_ID(j.value)
    AND PARSENAME(y.base_object_name, 3) IS NULL AND OBJECT_ID(y.base_object_name) IN (%[2]s))`
)

// findings are what the rows of hiddenSQL say of some tables of one database.
type findings struct {
	database string
	tables   []reference
	issue    *model.Issue
	computed []definition
	indirect bool
}

// statement returns the SQL that checks the tables. The function text turns each name into an SQL string expression.
func (f *findings) statement(text func(string) string) string {
	selects := []string{cannotSeePoliciesSQL}
	for i, table := range f.tables {
		selects = append(selects, fmt.Sprintf(hiddenSQL, i, text(quoteTable(catalog.WithoutDatabase(table.Name)))))
	}
	return strings.Join(selects, "\nUNION ALL\n")
}

func (f *findings) scan(rows *sql.Rows) error {
	var number, found int
	var name string
	g := catalog.Grantee{Database: f.database}
	if err := rows.Scan(&number, &found, &name, &g.User); err != nil {
		return err
	}
	switch {
	case found == foundIndirect:
		f.indirect = true
	case found == foundNoPermission && f.database == "":
		f.issue = new(catalog.UnseenPoliciesIssue(g.User))
	case found == foundNoPermission:
		f.issue = new(catalog.UnseenIssue("the login may not see the security policies of the database "+f.database, g.Grant("VIEW DEFINITION")))
	case found == foundPolicy:
		f.issue = new(catalog.FilterIssue(name, f.tables[number].Name))
	case !f.tables[number].reads(name):
	case found == foundMask:
		f.issue = new(query.MaskedIssue(f.tables[number].Name, []string{name}, g.Grant("UNMASK")))
	default:
		f.computed = append(f.computed, definition{name: f.tables[number].Name, column: name})
	}
	return nil
}

func referenceTo(read query.TableRead) reference { return reference{TableRead: read} }

// A Transaction is a read that is about to end.
type Transaction interface {
	// Run runs a batch, and calls read with its results.
	Run(ctx context.Context, batch string, args []any, read func(*sql.Rows) error) error
	// End gives up the transaction and its connection.
	End()
}

// CheckRead fails a read that may have been filtered or masked. The levels are the user's statements that it has run.
// For tables of this database it takes one statement.
func (c *Checker) CheckRead(ctx context.Context, t Transaction, reads []query.TableRead, levels []string) error {
	var named []query.Name
	calls := false
	for _, level := range levels {
		tables, functions := analyze.Names(query.TSQL, level)
		if len(reads) == 0 {
			tables = nil // Which of their columns are read is not known.
		}
		named = lists.AppendNew(named, slices.Concat(tables, functions)...)
		calls = calls || len(functions) > 0
	}
	if len(reads) == 0 && !calls {
		return nil
	}
	f := findings{tables: lists.Map(reads, referenceTo)}
	names := lists.Map(named, func(name query.Name) model.TableName { return model.TableName(name) })
	for _, read := range reads {
		names = lists.AppendNew(names, read.Name)
	}
	f.indirect = calls || slices.ContainsFunc(names, func(name model.TableName) bool { return name.Database != "" })
	if !f.indirect {
		if err := f.ask(ctx, t, names); err != nil {
			return err
		}
	}
	if f.issue == nil && (f.indirect || f.computed != nil) {
		// The catalog is not versioned, and another database may refuse this transaction's isolation.
		t.End()
		var err error
		f.issue, err = c.Hidden(ctx, reads, named)
		if err != nil {
			return err
		}
	}
	if f.issue == nil {
		return nil
	}
	return f.issue.WithHint("%s Then start the entity.", f.issue.Hint).Fatal()
}

// ask runs the statement that checks the tables. It also finds out whether any of the names is indirect, such as a view.
func (f *findings) ask(ctx context.Context, t Transaction, names []model.TableName) error {
	var args sqlread.Args
	var ids []string
	statement := f.statement(func(name string) string {
		parameter := connection.Bind(&args, name)
		ids = append(ids, "OBJECT_ID("+parameter+")")
		return parameter
	})
	statement += "\nUNION ALL\n" + fmt.Sprintf(indirectSQL, connection.Bind(&args, connection.JSONOfNames(names)), strings.Join(ids, ", "))
	return t.Run(ctx, statement, args, func(rows *sql.Rows) error {
		for rows.Next() {
			if err := f.scan(rows); err != nil {
				return err
			}
		}
		return nil
	})
}

// Hidden implements source.Expander.
func (c *Checker) Hidden(ctx context.Context, reads []query.TableRead, named []query.Name) (*model.Issue, error) {
	start := lists.Map(reads, referenceTo)
	for _, name := range named {
		// Most names are other spellings of what is read, whose columns are known.
		o, err := c.catalog.Resolve(ctx, model.TableName(name))
		if err != nil {
			return nil, err
		}
		if o != nil && !slices.ContainsFunc(reads, func(read query.TableRead) bool { return read.Name == o.Name }) {
			start = append(start, anyColumnOf(o.Name))
		}
	}
	e, err := c.expand(ctx, start)
	if err != nil {
		return nil, err
	}
	// A computed column may add tables.
	for len(e.tables) > 0 {
		f := findings{database: e.tables[0].Name.Database}
		e.tables = slices.DeleteFunc(e.tables, func(r reference) bool {
			if r.Name.Database == f.database {
				f.tables = append(f.tables, r)
			}
			return r.Name.Database == f.database
		})
		if err := c.db.Each(ctx, connection.InDatabase(f.database, f.statement(literal)), nil, f.scan); err != nil || f.issue != nil {
			return f.issue, err
		}
		for _, column := range f.computed {
			if err := e.open(ctx, column); err != nil {
				return nil, err
			}
		}
	}
	switch {
	case e.unseen != nil:
		cure, err := e.cure(ctx)
		return new(catalog.UnseenIssue(fmt.Sprintf("the login may not see the definition of %s", e.unseen[0]), cure)), err
	case e.remote != nil:
		return new(model.RowLevelSecurity.Issue("the policies and masks of the linked server %s cannot be seen", e.remote[0]).
			WithHint("Set options.acceptLoginView to copy whatever the login sees.")), nil
	}
	return nil, nil
}
