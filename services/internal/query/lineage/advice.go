package lineage

import (
	"slices"
	"strings"

	"github.com/rootstream/rootstream/services/internal/lists"
	"github.com/rootstream/rootstream/services/internal/model"
	"github.com/rootstream/rootstream/services/internal/query"
	"github.com/rootstream/rootstream/services/internal/query/bound"
	"github.com/rootstream/rootstream/services/internal/query/solver"
)

// ScanIssue is the warning of a scan. Its hint has the index that would serve, or else says how to write the statement.
func (t *Tracer) ScanIssue(scan *solver.Scan) model.Issue {
	d, table := t.Dialect, scan.Source.Table
	columns := strings.Join(scan.Columns, ", ")
	issue := model.LineageColumnNotIndexed.Issue("%s is searched by %s, and has no index for it", table.Name, columns)
	switch {
	case d == query.Postgres && dependsOnSession(scan):
		return issue.WithHint("No index can serve an expression that depends on the time zone or the locale, " +
			"so each search scans the table. If the table is large, compare the column's cast to date, or its date_trunc.")
	case scan.Unnests && d == query.Postgres:
		return issue.WithHint("No index can serve this search among elements, so each one scans the table. If the table is large, " +
			"keep the array as jsonb, and test it with @> or compare an element's text with a text, as in item ->> 'id' = p.id::text.")
	case scan.Unnests:
		return issue.WithHint("No index holds the elements of an array, so each search scans the table. " +
			"If the table is large, keep the elements in a table of their own, and join that.")
	case scan.Hopeless:
		return issue.WithHint("No index can serve this condition, so each search scans the table. " +
			"If the table is large, compare a plain column on one side.")
	case scan.Length != "":
		return issue.WithHint("Index the intervals' starts and lengths, or each search scans the table: %s", intervalIndexes(d, scan))
	case scan.Interval && d != query.Postgres:
		return issue.WithHint("An index narrows a search among such intervals by one end only. "+
			"If the table is large, join it by an equality too. Otherwise index it: %s", createIndex(d, table.Name, scan))
	}
	return issue.WithHint("Index it, or each search scans the table: %s", createIndex(d, table.Name, scan))
}

// RecursionIssue is the warning for a table that WholeRecursions gives.
func RecursionIssue(s *bound.Source) model.Issue {
	return model.LineageColumnNotIndexed.Issue("each read computes the whole recursive query that begins with %s", s).
		WithHint("No index can keep it to the rows that are read. If the table is large, begin with every row and climb to its parents, " +
			"and pass the first row's key on in a column of its own.")
}

// dependsOnSession reports whether PostgreSQL refuses to index a scan's expression, because it reads a time by the session's settings.
func dependsOnSession(scan *solver.Scan) bool {
	reads := func(families ...model.Family) bool {
		return slices.ContainsFunc(scan.Source.Table.Columns, func(c query.TableColumn) bool {
			return slices.Contains(families, c.Type.Family) && slices.Contains(scan.Columns, c.Name)
		})
	}
	expression := strings.ToUpper(scan.Expression)
	return strings.Contains(expression, "TO_CHAR") && reads(model.Date, model.DateTime, model.DateTimeOffset) ||
		expression != "" && !strings.Contains(expression, "AT TIME ZONE") && reads(model.DateTimeOffset)
}

// intervalIndexes creates the index on the intervals' lengths, and the one on their starts unless the table has it.
func intervalIndexes(d query.Dialect, scan *solver.Scan) string {
	table := scan.Source.Table
	lengths := createIndex(d, table.Name, &solver.Scan{Columns: scan.Columns, Expression: "(" + scan.Length + ")"})
	if solver.LeadsIndex(table, scan.Columns[0]) {
		return lengths
	}
	return createIndex(d, table.Name, &solver.Scan{Columns: scan.Columns}) + " " + lengths
}

func createIndex(d query.Dialect, table model.TableName, scan *solver.Scan) string {
	if d == query.SQLite {
		table.Schema = ""
	}
	name, on := "ix_"+table.Name+"_"+strings.Join(scan.Columns, "_"), d.SpellTable(table)
	terms, before := strings.Join(lists.Map(scan.Columns, d.Spell), ", "), ""
	if scan.Expression != "" {
		terms, name = scan.Expression, name+"_expr"
	}
	if scan.Expression != "" && d == query.TSQL {
		// SQL Server indexes an expression by way of a computed column.
		terms = d.Spell(strings.Join(scan.Columns, "_") + "_expr")
		before = "ALTER TABLE " + on + " ADD " + terms + " AS " + scan.Expression + "; "
	}
	if scan.Method != "" && d == query.Postgres {
		on += " USING " + scan.Method
	}
	if scan.Interval && d == query.Postgres {
		// Unlike a B-tree, a GiST index narrows a search by both of its columns.
		before, on = "CREATE EXTENSION IF NOT EXISTS btree_gist; ", on+" USING gist"
	}
	after := ""
	if scan.Expression != "" && d == query.Postgres {
		// Until then the planner knows nothing of the expression's values, and may still scan.
		after = " ANALYZE " + d.SpellTable(table) + ";"
	}
	return before + "CREATE INDEX " + d.Spell(name) + " ON " + on + " (" + terms + ");" + after
}
