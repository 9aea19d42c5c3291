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
		},
	} {
		for _, sql := range statements {
			musicStore(d).planOf(t, entity("", sql))
		}
	}
}
