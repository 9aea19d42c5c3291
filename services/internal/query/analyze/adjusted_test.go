package analyze_test

import (
	"fmt"
	"strings"
	"testing"

	"github.com/rootstream/rootstream/services/internal/model"
	"github.com/rootstream/rootstream/services/internal/query"
	"github.com/rootstream/rootstream/services/internal/query/analyze"
)

func TestNoLockHintReachesTheDatabase(t *testing.T) {
	db := musicStore(query.TSQL)
	for name, definition := range map[string]string{
		"Dirty": "SELECT GenreId FROM Genre WITH (NOLOCK)", "Above": "SELECT GenreId FROM Dirty", "Clean": "SELECT GenreId FROM Genre",
	} {
		view := db.add(name, "+GenreId")
		view.View, view.Deterministic, view.Definition = true, true, definition
	}
	for _, sql := range []string{
		"SELECT GenreId FROM Genre WITH(NOLOCK)WHERE 1 = 1",
		"SELECT g.GenreId FROM Genre g (NOLOCK) " +
			"LEFT JOIN (SELECT DISTINCT GenreId FROM Track WITH (INDEX(x) NOLOCK)) t ON t.GenreId = g.GenreId",
		"WITH c AS (SELECT GenreId FROM Genre WITH (FORCESEEK (x (GenreId)), NOLOCK)) SELECT GenreId FROM c WITH (NOLOCK)",
		"SELECT GenreId FROM Clean WITH (NOLOCK)",
		"SELECT GenreId FROM Above",
	} {
		// The views of a snapshot-only entity are otherwise read as they are.
		for _, snapshotOnly := range []bool{false, true} {
			e := entity("GenreId", sql)
			e.SnapshotOnly = snapshotOnly
			analysis := db.analyze(t, e)
			if model.HasErrors(analysis.Issues) || !strings.Contains(codes(analysis.Issues), "DIRTY_READ_HINT") {
				t.Fatalf("%s: %+v", sql, analysis.Issues)
			}
			root := analysis.Plan.Root
			runs := fmt.Sprint(root.Statement(), root.Keyed)
			if strings.Contains(runs, "NOLOCK") || strings.Contains(runs, "FROM Above") || strings.Contains(runs, "[dbo].[Dirty]") {
				t.Errorf("%s runs as %s", sql, runs)
			}
		}
	}
	db.table("Dirty").Opaque = true
	if issues := db.analyze(t, entity("GenreId", "SELECT GenreId FROM Dirty")).Issues; codes(issues) != "DIRTY_READ_HINT" {
		t.Errorf("a view that cannot be unfolded gives %+v", issues)
	}
}

func TestTheHintsAboutTheTimeWork(t *testing.T) {
	for _, c := range []struct {
		dialect                query.Dialect
		refused, hint, instead string
	}{
		{query.SQLite, "datetime(InvoiceDate, 'localtime')", "'+2 hours'", "datetime(InvoiceDate, '+2 hours')"},
		{query.SQLite, "InvoiceDate < date('now', 'localtime')", "'+2 hours'", "InvoiceDate < date('now', '+2 hours')"},
		{query.SQLite, "time(InvoiceDate) < CURRENT_TIME", "time('now')", "time(InvoiceDate) < time('now')"},
		{query.Postgres, "invoicedate::time < LOCALTIME", "AS time)", "invoicedate::time < CAST(CURRENT_TIMESTAMP AS time)"},
		{query.Postgres, "now() - invoicedate", "in a comparison", "now() - invoicedate > interval '9 days'"},
		{query.TSQL, "DATEDIFF(day, InvoiceDate, GETDATE())", "CASE", "CASE WHEN DATEDIFF(day, InvoiceDate, GETDATE()) > 9 THEN 1 END"},
	} {
		db := musicStore(c.dialect)
		selecting := func(value string) *model.Entity { return entity("", "SELECT InvoiceId, "+value+" AS x FROM Invoice") }
		if issues := db.analyze(t, selecting(c.refused)).Issues; !model.HasErrors(issues) || !strings.Contains(issues[0].Hint, c.hint) {
			t.Errorf("%s gives %+v", c.refused, issues)
		}
		db.planOf(t, selecting(c.instead))
	}
}

func TestOnlyMaxRecursionIsKeptOfAnOptionClause(t *testing.T) {
	for hints, want := range map[string]string{
		"RECOMPILE, USE HINT ('a', 'b'), TABLE HINT (g, NOLOCK)": "",
		"MAXDOP 1, MAXRECURSION 0":                               "\nOPTION (MAXRECURSION 0)",
	} {
		const sql = "SELECT GenreId FROM Genre g"
		root := musicStore(query.TSQL).planOf(t, entity("", sql+" OPTION ("+hints+");")).Root
		if root.SQL != sql || root.Option != want {
			t.Errorf("%s gives %q and %q", hints, root.SQL, root.Option)
		}
	}
}

func TestAnUnpivotIsKeyedByItsSourceAndItsNames(t *testing.T) {
	plan := musicStore(query.TSQL).planOf(t, entity("", `SELECT TrackId, part, n
		FROM (SELECT TrackId, AlbumId, GenreId FROM Track) t UNPIVOT (n FOR part IN (albumid, GenreId)) u`))
	routes := fmt.Sprint(plan.Tables[0].Nodes)
	if fmt.Sprint(plan.Root.Key) != "[TrackId part]" || !strings.Contains(routes, "N'AlbumId'") || !strings.Contains(routes, "N'GenreId'") {
		t.Errorf("the key is %v, and the routes are %s", plan.Root.Key, routes)
	}
}

func TestARowIDIsTheIntegerPrimaryKey(t *testing.T) {
	db := musicStore(query.SQLite)
	db.table("Genre").KeyIsRowID = true
	root := db.planOf(t, entity("", "SELECT rowid, Name FROM Genre g WHERE g.oid > 1")).Root
	if want := "SELECT g.GenreId AS rowid, Name FROM Genre g WHERE g.GenreId > 1"; strings.Join(strings.Fields(root.SQL), " ") != want {
		t.Errorf("it runs as %s", root.SQL)
	}
	for _, e := range []*model.Entity{entity("rowid", "SELECT rowid FROM Album"), strictly(entity("rowid", "SELECT rowid FROM Genre"))} {
		if issues := db.analyze(t, e).Issues; len(issues) == 0 || !strings.Contains(issues[0].Hint, "INTEGER PRIMARY KEY") {
			t.Errorf("%s gives %+v", e.Model.Root.Query, issues)
		}
	}
}

func TestDoubleQuotesMakeAStringWhereNoColumnHasTheName(t *testing.T) {
	db := musicStore(query.SQLite)
	e := entity("InvoiceId",
		`SELECT InvoiceId, coalesce("BillingCity", "") AS city, "it's" || 'BillingCity' AS x FROM Invoice WHERE InvoiceDate < date("now")`)
	plan := db.planOf(t, e)
	want := `SELECT InvoiceId, coalesce("BillingCity", '') AS city, 'it''s' || 'BillingCity' AS x ` +
		`FROM Invoice WHERE InvoiceDate < date('now')`
	if plan.Root.SQL != want || plan.Clock == nil {
		t.Errorf("it runs as %s, with the clock %v", plan.Root.SQL, plan.Clock)
	}
	if analysis := db.analyze(t, entity("InvoiceId", `SELECT InvoiceId, "Totl" FROM Invoice`)); !model.HasErrors(analysis.Issues) {
		t.Errorf("a misspelled item gives %+v", analysis.Issues)
	}

	inspector := db.inspector()
	inspector.Running = plan
	for _, isDropped := range []bool{false, true} {
		if isDropped {
			db.column("Invoice", "BillingCity").Name = "Town"
		}
		if analysis, err := analyze.Analyze(query.SQLite, e, inspector); err != nil || model.HasErrors(analysis.Issues) != isDropped {
			t.Errorf("the column is gone: %t. The analysis gives %v, %+v", isDropped, err, analysis.Issues)
		}
	}
}

func TestATopDownRecursionGetsAWarningOnSQLServer(t *testing.T) {
	const down = `WITH tree AS (SELECT EmployeeId AS id, 0 AS depth FROM Employee WHERE ReportsTo IS NULL
		UNION ALL SELECT e.EmployeeId, depth + 1 FROM Employee e JOIN tree ON e.ReportsTo = tree.id) SELECT id, depth FROM tree`
	const up = `WITH tree AS (SELECT EmployeeId AS id, ReportsTo AS above, 0 AS depth FROM Employee
		UNION ALL SELECT tree.id, e.ReportsTo, depth + 1 FROM tree JOIN Employee e ON e.EmployeeId = tree.above)
		SELECT id, depth FROM tree WHERE above IS NULL`
	issues := musicStore(query.TSQL).analyze(t, entity("id", down)).Issues
	if len(issues) != 1 || !strings.Contains(issues[0].Hint, "climb") {
		t.Errorf("from the top: %+v", issues)
	}
	if issues := musicStore(query.SQLite).analyze(t, entity("id", down)).Issues; len(issues) > 0 {
		t.Errorf("on SQLite: %+v", issues)
	}
	climbing := musicStore(query.TSQL).analyze(t, entity("id", up))
	if keyed := climbing.Plan.Root.Keyed; len(climbing.Issues) > 0 || keyed == nil || len(keyed.With) != 2 {
		t.Errorf("as the hint has it: %+v, read as %+v", climbing.Issues, keyed)
	}
}
