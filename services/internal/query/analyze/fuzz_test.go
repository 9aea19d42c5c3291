package analyze_test

import (
	"slices"
	"strings"
	"testing"

	"github.com/rootstream/rootstream/services/internal/model"
	"github.com/rootstream/rootstream/services/internal/query"
	"github.com/rootstream/rootstream/services/internal/query/analyze"
	"github.com/rootstream/rootstream/services/internal/query/syntax"
)

// rewrittenSeeds are statements that the analysis edits before they run.
var rewrittenSeeds = []string{
	`WITH s AS (SELECT InvoiceId, SUM(Quantity) AS q FROM InvoiceLine GROUP BY InvoiceId) SELECT i.*, s.q,
		(SELECT MAX(q) FROM s WHERE s.InvoiceId = i.InvoiceId) m FROM Invoice i LEFT JOIN s ON s.InvoiceId = i.InvoiceId ORDER BY i.Total;`,
	`SELECT i.InvoiceId, x.Quantity FROM Invoice i OUTER APPLY (SELECT TOP 1 * FROM InvoiceLine l WHERE l.InvoiceId = i.InvoiceId
		AND i.InvoiceDate > DATEADD(day, -9, GETDATE()) ORDER BY UnitPrice DESC) x`,
	`SELECT i.InvoiceId, x.* FROM Invoice i, LATERAL (SELECT Quantity FROM InvoiceLine l WHERE l.InvoiceId = i.InvoiceId LIMIT 1) x -- c`,
	`SELECT InvoiceId, row_number() OVER w AS n, lag(Total) OVER (w ORDER BY Total) AS p FROM Invoice
		WINDOW w AS (PARTITION BY CustomerId)`,
	`SELECT InvoiceId, string_agg(BillingCity, ',') AS s FROM Invoice NATURAL JOIN InvoiceLine WHERE Total > 1 OR Total < 0 GROUP BY 1`,
	`SELECT DISTINCT ON (CustomerId) InvoiceId FROM Invoice`,
	`SELECT InvoiceId, 'a' AS k FROM Invoice UNION SELECT InvoiceId, 'b' FROM InvoiceLine ORDER BY 1`,
	`SELECT InvoiceId, count(*) AS n FROM Invoice FULL JOIN InvoiceLine USING (InvoiceId) GROUP BY InvoiceId`,
	`WITH RECURSIVE r (InvoiceId, n) AS (SELECT EmployeeId, 0 FROM Employee UNION ALL
		SELECT e.EmployeeId, r.n + 1 FROM Employee e JOIN r ON e.ReportsTo = r.InvoiceId) SELECT * FROM r`,
	`SELECT * FROM (SELECT InvoiceId, TrackId, Quantity FROM InvoiceLine) s PIVOT (SUM(Quantity) FOR TrackId IN ([1], [2])) p`,
	`SELECT i.InvoiceId, t.Name FROM Invoice i, json_each(i.BillingCity) j JOIN Track t ON lower(t.Name) = j.value OR t.TrackId = -i.Total`,
	`SELECT i.InvoiceId, (SELECT Quantity FROM InvoiceLine l WHERE l.InvoiceId = i.InvoiceId FOR JSON PATH) AS j FROM Invoice i`,
	`SELECT InvoiceId, k, v FROM InvoiceLine WITH (NOLOCK) UNPIVOT (v FOR k IN (trackid, Quantity)) u OPTION (MAXRECURSION 5)`,
	`SELECT i.InvoiceId, r.* FROM ONLY Invoice i, ROWS FROM (unnest(i.Total), json_each(i.BillingCity)) r`,
	`SELECT InvoiceId, "a" AS k FROM Invoice UNION ALL SELECT Name, "" FROM Genre ORDER BY 1 LIMIT 5`,
	`SELECT i.InvoiceId FROM Invoice i JOIN Track t ON i.Total BETWEEN t.Milliseconds AND t.UnitPrice`,
	`SELECT i.InvoiceId, t.n FROM Invoice i JOIN Totals t ON t.InvoiceId = i.InvoiceId`,
}

// FuzzAnalyze wants no statement to break the analysis, as a root, a child or a view. Every statement that is made of it has to be
// one read-only SELECT.
func FuzzAnalyze(f *testing.F) {
	for _, c := range allCases() {
		f.Add(c.entity.Model.Root.Query)
	}
	for _, sql := range rewrittenSeeds {
		f.Add(sql)
	}
	f.Fuzz(func(t *testing.T, sql string) {
		for d := range grammars {
			checkAnalysis(t, d, entity("", sql), "")
			checkAnalysis(t, d, entity("InvoiceId", sql, child("c", "", "InvoiceId", sql)), "")
			checkAnalysis(t, d, entity("InvoiceId", "SELECT * FROM Fuzzed"), sql)
		}
	})
}

func checkAnalysis(t *testing.T, d query.Dialect, e *model.Entity, viewDefinition string) {
	db := musicStore(d)
	totals := "SELECT InvoiceId, count(*) AS n FROM InvoiceLine GROUP BY InvoiceId"
	for name, definition := range map[string]string{"Fuzzed": viewDefinition, "Totals": totals} {
		view := db.add(name, "InvoiceId n")
		view.View, view.Definition = true, definition
	}
	inspector := db.inspector()
	describe := inspector.ResultColumns
	inspector.ResultColumns = func(level, statement string) ([]model.Column, error) {
		if !checkIsSelect(t, d, statement) {
			t.Skip("the edits have taken the statement over a limit of the parser")
		}
		return describe(level, statement)
	}
	analysis, err := analyze.Analyze(d, e, inspector)
	if err != nil {
		t.Fatal(err)
	}
	if analyze.Check(d, e.Model) != nil && db.described != nil {
		t.Fatalf("%s: a refused statement reached the database", d)
	}
	if analysis.Plan != nil {
		checkPlan(t, d, analysis.Plan)
	}
}

const anyList = "(SELECT 1 AS k0)"

func checkPlan(t *testing.T, d query.Dialect, plan *query.Plan) {
	for _, level := range slices.Concat([]query.Level{plan.Root}, plan.Root.Children) {
		checkIsSelect(t, d, level.With+"SELECT 1 FROM (\n"+level.SQL+"\n) AS q")
		if keyed := level.Keyed; keyed != nil {
			checkIsSelect(t, d, strings.Join(keyed.With, anyList)+"SELECT 1 FROM (\n"+strings.Join(keyed.SQL, anyList)+"\n) AS q")
		}
	}
	var routes []query.Route
	if plan.Clock != nil {
		routes = slices.Clone(plan.Clock.Routes)
	}
	for _, table := range plan.Tables {
		for _, node := range table.Nodes {
			if !node.Route.Exists() && !node.RefreshesAll.Delete {
				t.Fatalf("%s: %s has no route", d, node.Alias)
			}
			routes = append(routes, node.Route)
		}
	}
	for _, route := range routes {
		for _, search := range route.Searches {
			statement := "SELECT (" + strings.Join(search.Out, "\n), (") + "\n) FROM " + anyList + " AS k\n" + search.Joins
			if search.Where != "" {
				statement += "\nWHERE " + search.Where
			}
			checkIsSelect(t, d, statement)
		}
	}
}

// checkIsSelect fails on any fault but that of being too large, for which it reports false.
func checkIsSelect(t *testing.T, d query.Dialect, statement string) bool {
	_, faults := syntax.Parse(d.Syntax(), statement)
	if faults != nil && faults[0].Issue.Code != model.LimitExceeded {
		t.Fatalf("%s: the analysis has written %s\n%+v", d, statement, faults)
	}
	return faults == nil
}
