package analyze_test

import (
	"slices"
	"strings"
	"testing"

	"github.com/rootstream/rootstream/services/internal/model"
	"github.com/rootstream/rootstream/services/internal/query"
)

// planOf gives the plan of a model whose changes have to be followed.
func (db *database) planOf(t *testing.T, e *model.Entity) *query.Plan {
	t.Helper()
	analysis := db.analyze(t, e)
	if analysis.Verdict.Mode != model.ModeCDC || model.HasErrors(analysis.Issues) {
		t.Fatalf("%s\n%+v", e.Model.Root.Query, analysis.Issues)
	}
	return analysis.Plan
}

func TestATableNeedsNoPrimaryKeyIfItsLogHasTheLinks(t *testing.T) {
	const sql = "SELECT t.TrackId, (SELECT COUNT(*) FROM Play p WHERE p.TrackId = t.TrackId) AS plays FROM Track t"
	db := musicStore(query.TSQL)
	plays := db.add("Play", "+TrackId At@")
	if got := codes(db.analyze(t, entity("", sql)).Issues); got != "TABLE_WITHOUT_PRIMARY_KEY" {
		t.Errorf("a source that needs a key gives %q", got)
	}
	plays.Capture.Keyless = true
	if got := byAlias(t, db.analyze(t, entity("", sql)), route)["p"]; got != "TrackId direct" {
		t.Errorf("the route is %q", got)
	}
}

func TestAnInferredKeyLeavesOutWhatADerivedTablesKeyDecides(t *testing.T) {
	const sales = "(SELECT t.Name, t.TrackId, l.InvoiceId, l.Quantity FROM Track t JOIN InvoiceLine l ON l.TrackId = t.TrackId) s"
	for sql, want := range map[string]string{
		"SELECT * FROM " + sales + " PIVOT (SUM(Quantity) FOR InvoiceId IN ([1], [2])) p":       "TrackId",
		"SELECT TrackId, Name, COUNT(*) AS n FROM " + sales + " GROUP BY TrackId, Name":         "TrackId",
		"SELECT TrackId, Name, COUNT(*) AS n FROM " + sales + " GROUP BY Name, TrackId":         "TrackId",
		"SELECT TrackId, Quantity, COUNT(*) AS n FROM " + sales + " GROUP BY TrackId, Quantity": "TrackId,Quantity",
	} {
		if key := musicStore(query.TSQL).planOf(t, entity("", sql)).Root.Key; !slices.Equal(key, split(want)) {
			t.Errorf("%s has the key %v", sql, key)
		}
	}
}

func TestTheHintForARankingWorks(t *testing.T) {
	db := musicStore(query.Postgres)
	e := entity("", `SELECT c.customerid, rank() OVER (ORDER BY count(i.total)) AS place FROM customer c
		LEFT JOIN invoice i ON i.customerid = c.customerid AND i.invoicedate > current_date - 30 GROUP BY c.customerid`)
	issues := db.analyze(t, e).Issues
	lacksOffer := func(issue model.Issue) bool {
		return issue.Severity == model.SeverityError && !strings.Contains(issue.Hint, "refreshAllOn: [dbo.Customer, dbo.Invoice]")
	}
	if !model.HasErrors(issues) || slices.ContainsFunc(issues, lacksOffer) {
		t.Errorf("%+v", issues)
	}
	e.RefreshAllOn = []string{"dbo.Customer", "dbo.Invoice"}
	if clock := db.planOf(t, e).Clock; clock == nil || len(clock.Watches) == 0 || len(clock.Routes) > 0 {
		t.Errorf("the clock is %+v", clock)
	}
}

func TestIdiomsAreFollowed(t *testing.T) {
	for d, statements := range map[query.Dialect][]string{
		query.Postgres: {
			"SELECT g.genreid FROM genre g WHERE EXISTS (SELECT FROM track t WHERE t.genreid = g.genreid)",
			"SELECT trackid, pg_size_pretty(milliseconds::bigint) AS size FROM track",
			"SELECT g.genreid, (SELECT count(*) FROM track t WHERE g.name <% t.name) AS n FROM genre g",
			"SELECT t.trackid FROM (SELECT trackid FROM track OFFSET 0) t",
			"SELECT invoiceid FROM invoice WHERE extract(year FROM age(invoicedate)) >= 18",
			"SELECT invoiceid FROM invoice WHERE (invoicedate, invoicedate) OVERLAPS (current_date, current_date + 9)",
			`SELECT a.artistid, (SELECT count(*) FROM track t
				WHERE t.albumid = ANY (ARRAY(SELECT albumid FROM album WHERE artistid = a.artistid))) AS n FROM artist a`,
		},
		query.TSQL: {
			"SELECT TrackId FROM Track ORDER BY Name OFFSET 0 ROWS",
			"SELECT TrackId, TRY_PARSE(Name AS date USING 'de-DE') AS day FROM Track",
			"SELECT TOP 1 WITH TIES InvoiceId FROM Invoice ORDER BY ROW_NUMBER() OVER (PARTITION BY CustomerId ORDER BY Total DESC)",
		},
		query.SQLite: {
			"SELECT TrackId FROM Track ORDER BY Name LIMIT -1",
			"SELECT InvoiceId FROM Invoice WHERE InvoiceDate LIKE strftime('%Y-%m', 'now') || '%'",
			`SELECT e.EmployeeId, (WITH RECURSIVE d(id) AS (VALUES (e.EmployeeId) UNION
				SELECT x.EmployeeId FROM Employee x JOIN d ON x.ReportsTo = d.id) SELECT count(*) FROM d) AS n FROM Employee e`,
			`SELECT a.ArtistId, (SELECT count(*) FROM Track t
				WHERE t.Composer = a.Name OR t.AlbumId IN (SELECT AlbumId FROM Album WHERE ArtistId = a.ArtistId)) AS n FROM Artist a`,
		},
	} {
		for _, sql := range statements {
			musicStore(d).planOf(t, entity("", sql))
		}
	}
}

func TestWhatResemblesAnIdiomHasNoRoute(t *testing.T) {
	const numbered = " InvoiceId FROM Invoice ORDER BY ROW_NUMBER() OVER (PARTITION BY CustomerId ORDER BY Total)"
	for _, sql := range []string{
		"SELECT TrackId FROM Track ORDER BY Name OFFSET 1 ROWS",
		"SELECT TrackId FROM Track ORDER BY Name OFFSET 0 ROWS FETCH NEXT 5 ROWS ONLY",
		"SELECT TOP 1" + numbered,
		"SELECT TOP 2 WITH TIES" + numbered,
		"SELECT TOP 1 WITH TIES" + numbered + " DESC",
		`SELECT a.ArtistId, (SELECT COUNT(*) FROM Track t
			WHERE t.GenreId = 1 OR t.AlbumId IN (SELECT AlbumId FROM Album WHERE ArtistId = a.ArtistId)) AS n FROM Artist a`,
	} {
		if got := codes(musicStore(query.TSQL).analyze(t, entity("", sql)).Issues); !strings.Contains(got, "NO_LINEAGE_PATH") {
			t.Errorf("%s gives %q", sql, got)
		}
	}
}

func TestATreeIsKeyedAsItsTable(t *testing.T) {
	const tree = `WITH tree AS (SELECT EmployeeId AS head, EmployeeId AS id FROM Employee WHERE ReportsTo IS NULL
		UNION ALL SELECT tree.head, e.EmployeeId FROM Employee e JOIN tree ON e.ReportsTo = tree.id) `
	for _, sql := range []string{"SELECT * FROM tree", "SELECT t.* FROM (SELECT head, id FROM tree) t"} {
		if key := musicStore(query.TSQL).planOf(t, entity("", tree+sql)).Root.Key; !slices.Equal(key, []string{"id"}) {
			t.Errorf("%s has the key %v", sql, key)
		}
	}
}

func TestAComparisonWithTheTimeMayReadTwoTables(t *testing.T) {
	plan := musicStore(query.TSQL).planOf(t, entity("", `SELECT l.InvoiceLineId FROM InvoiceLine l
		JOIN Invoice i ON i.InvoiceId = l.InvoiceId WHERE DATEADD(day, l.Quantity, i.InvoiceDate) < GETDATE()`))
	for _, route := range plan.Clock.Routes {
		if where := route.Searches[0].Where; !strings.Contains(where, "InvoiceId") || !strings.Contains(where, "k.k1") {
			t.Errorf("a tick searches for %s", where)
		}
	}
}

func TestTheKeyOfADistinctRoot(t *testing.T) {
	const latest = " OUTER APPLY (SELECT TOP 1 x.Total FROM Invoice x WHERE x.CustomerId = i.CustomerId ORDER BY x.InvoiceDate DESC) l"
	for items, want := range map[string]string{
		"(SELECT x.BillingCity + ',' FROM Invoice x WHERE x.CustomerId = i.CustomerId FOR XML PATH('')) AS n": "CustomerId",
		"SUM(i.Total) OVER (PARTITION BY i.CustomerId) AS n":                                                  "CustomerId",
		"l.Total":                "CustomerId",
		"i.BillingCity, l.Total": "CustomerId,BillingCity",
		// The subquery varies with a column that is not selected.
		"(SELECT COUNT(*) FROM InvoiceLine x WHERE x.InvoiceId = i.InvoiceId) AS n": "",
		"SUM(i.Total) OVER (PARTITION BY i.BillingCity) AS n":                       "",
	} {
		var key []string
		analysis := musicStore(query.TSQL).analyze(t, entity("", "SELECT DISTINCT i.CustomerId, "+items+" FROM Invoice i"+latest))
		if analysis.Verdict.Mode == model.ModeCDC {
			key = analysis.Plan.Root.Key
		}
		if !slices.Equal(key, split(want)) {
			t.Errorf("%s has the key %v", items, key)
		}
	}
}
