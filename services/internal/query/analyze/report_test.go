package analyze_test

import (
	"encoding/json"
	"fmt"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"

	"github.com/rootstream/rootstream/services/internal/model"
	"github.com/rootstream/rootstream/services/internal/query"
	"github.com/rootstream/rootstream/services/internal/query/analyze"
)

func TestEveryIssueComesAtOnceWithItsPlace(t *testing.T) {
	e := entity("InvoiceId", "\uFEFFSELECT i.InvoiceId, 1,\r\n\tN'é' + x.a AS b\r\nFROM Invoice i WITH (NOLOCK) ORDER BY 1",
		linesLevel(lines+"WHERE GETDATE() > 0"), child("broken", "", "InvoiceId", "SELECT"))
	var got []string
	for _, issue := range analyze.Check(query.TSQL, strictly(e).Model) {
		got = append(got, fmt.Sprintf("%s %d:%d %s", issue.Level, issue.Location.Line, issue.Location.Column, issue.Code))
	}
	want := []string{
		"root 3:16 DIRTY_READ_HINT", "root 2:9 UNKNOWN_ALIAS", "root 1:21 EXPRESSION_WITHOUT_LABEL", "root 3:30 ORDER_BY_NOT_ALLOWED",
		"lines 1:73 NON_DETERMINISTIC_QUERY", "broken 1:7 PARSE_ERROR",
	}
	if diff := cmp.Diff(want, got); diff != "" {
		t.Error(diff)
	}
}

func TestLabelsWrittenAsInSQL(t *testing.T) {
	for term, want := range map[string]string{
		"l.TrackId":      "Write the label alone: TrackId.",
		"trackid asc":    "Write the label alone: TrackId.",
		"l.TrackId DESC": "Write {column: TrackId, descending: true}.",
		"l.Quantity":     "Add the column to the SELECT list, or correct its label.",
	} {
		level := linesLevel(lines)
		level.OrderBy = []model.Order{{Column: term}}
		if issues := analyze.Check(query.TSQL, entity("InvoiceId", invoices, level).Model); len(issues) != 1 || issues[0].Hint != want {
			t.Errorf("orderBy %q gives %+v, want the hint %q", term, issues, want)
		}
	}
}

func TestSuggestedSQL(t *testing.T) {
	for sql, want := range map[string]string{
		"SELECT g.GenreId FROM Genre g ORDER BY g.Name DESC;":                     "SELECT g.GenreId FROM Genre g;",
		"SELECT g.GenreId FROM Genre g WITH(NOLOCK)WHERE 1=1 OPTION (RECOMPILE)":  "SELECT g.GenreId FROM Genre g WHERE 1=1",
		"SELECT g.GenreId FROM Genre g -- all\n (NOLOCK) WHERE 1=1 FOR JSON AUTO": "SELECT g.GenreId FROM Genre g -- all\n WHERE 1=1",
		"SELECT*FROM Genre ORDER BY 1":                                            "SELECT Genre.GenreId, Genre.Name FROM Genre",
		"SELECT g.*, [order].* FROM Genre g, Artist [order]": "SELECT g.GenreId, g.Name, [order].ArtistId, " +
			"[order].Name AS order_Name FROM Genre g, Artist [order]",
		"SELECT * FROM Missing":         "",
		"SELECT g.GenreId FROM Genre g": "",
	} {
		db := musicStore(query.TSQL)
		if got := db.analyze(t, strictly(entity("GenreId", sql))).Levels[0].SuggestedSQL; got != want {
			t.Errorf("%s\ngot  %q\nwant %q", sql, got, want)
		}
		if want == "" {
			continue
		}
		if cured := db.analyze(t, entity("GenreId", want)); cured.Verdict.Mode == model.ModeNotAssessed {
			t.Errorf("%s: %+v", want, cured.Issues)
		}
	}
}

func refs(columns []query.ColumnRef) string {
	all := make([]string, len(columns))
	for i, c := range columns {
		all[i] = c.Table.Name + "." + c.Column
	}
	return strings.Join(all, " ")
}

func TestProvenanceAndPersonalData(t *testing.T) {
	db := musicStore(query.TSQL)
	db.column("Customer", "Company").Sensitive = true
	e := entity("Id", `SELECT x.Id, x.Who, LEN(x.Company) AS Size, x.City, x.Email, x.Country AS BillingAddress2, x.Id AS AddressId
		FROM (SELECT c.CustomerId AS Id, c.FirstName + c.Country AS Who, c.Company, c.City, c.Email, c.Country FROM Customer c
		WHERE c.SupportRepId = 1) x`)
	e.PersonalData = map[string]bool{"City": true, "root.Email": false}
	level := db.analyze(t, e).Level("root")
	var got []string
	for _, c := range level.Columns {
		got = append(got, fmt.Sprintf("%s plain=%t personal=%t %s", c.Name, c.Plain, c.PersonalData, refs(c.Sources)))
	}
	want := []string{
		"Id plain=true personal=false Customer.CustomerId",
		"Who plain=false personal=true Customer.FirstName Customer.Country",
		"Size plain=false personal=true Customer.Company",
		"City plain=true personal=true Customer.City",
		"Email plain=true personal=false Customer.Email",
		"BillingAddress2 plain=true personal=true Customer.Country",
		"AddressId plain=true personal=false Customer.CustomerId",
	}
	if diff := cmp.Diff(want, got); diff != "" {
		t.Error(diff)
	}
	if !strings.HasSuffix(refs(level.Reads), "Customer.SupportRepId") {
		t.Errorf("the reads lack the filter's column: %s", refs(level.Reads))
	}

	union := db.analyze(t, entity("Id", "SELECT g.GenreId AS Id, g.Name AS n FROM Genre g UNION SELECT c.CustomerId, c.Email FROM Customer c"))
	if c := union.Levels[0].Columns[1]; !c.PersonalData || c.Plain || refs(c.Sources) != "Genre.Name Customer.Email" {
		t.Errorf("a column of a union: %+v", c)
	}
}

func TestTablesAndLineage(t *testing.T) {
	db := musicStore(query.TSQL)
	db.SnapshotIsolation, db.ReadCommittedSnapshot = false, true
	db.table("Invoice").Indexes = nil
	for _, name := range []string{"Customer", "Employee", "Track"} {
		db.table(name).Capture = query.Capture{Enable: []string{"enable the database", "enable " + name}}
	}
	e := entity("", withCustomer+"JOIN Employee e ON e.EmployeeId = c.SupportRepId",
		linesLevel(lines+"WHERE EXISTS (SELECT 1 FROM Track t WHERE t.TrackId = l.TrackId)"))
	e.UntrackedTables = []string{"dbo.Employee"}
	analysis := db.analyze(t, e)

	var got []string
	for _, table := range analysis.Tables {
		got = append(got, fmt.Sprint(table.Name, " ", table.Key, " ", table.Capture, " ", table.Tracked, " ", table.Roles))
	}
	for _, step := range analysis.Lineage[4].Path {
		got = append(got, fmt.Sprint(step.Level, " ", step.Alias, " ", step.From, " ", step.To, " ", step.Via))
	}
	got = append(got, fmt.Sprint(analysis.Constructs), fmt.Sprint(analysis.Levels[0].ProposedKey),
		strings.Join(analysis.EnableCapture, ", "), fmt.Sprint(analysis.NeedCapture()), string(analysis.ReadConsistency),
		analysis.Issues[len(analysis.Issues)-1].Hint)
	want := []string{
		"dbo.Invoice [InvoiceId] ENABLED true [ROOT_KEY_SOURCE]",
		"dbo.Customer [CustomerId] NOT_ENABLED true [LOOKUP]",
		"dbo.Employee [EmployeeId] NOT_ENABLED false [FILTER]",
		"dbo.InvoiceLine [InvoiceLineId] ENABLED true [ITEM_SOURCE]",
		"dbo.Track [TrackId] NOT_ENABLED true [SUBQUERY]",
		"lines l [TrackId] [TrackId] EXISTS",
		"root i [InvoiceId] [InvoiceId] PARENT_LINK",
		"[EXISTS INNER_JOIN WHERE]",
		"[InvoiceId]",
		"enable the database, enable Customer, enable Track",
		"[dbo.Customer dbo.Track]",
		"READ_COMMITTED_SNAPSHOT",
		"Index it, or each search scans the table: CREATE INDEX ix_Invoice_CustomerId ON dbo.Invoice (CustomerId);",
	}
	if diff := cmp.Diff(want, got); diff != "" {
		t.Error(diff)
	}
}

func TestReasonsRefuseOnlyACDCEntity(t *testing.T) {
	for _, snapshotOnly := range []bool{false, true} {
		e := entity("InvoiceId", invoices+"CROSS JOIN Genre g")
		e.SnapshotOnly = snapshotOnly
		analysis := musicStore(query.TSQL).analyze(t, e)
		reasons := codes(analysis.Verdict.Reasons)
		if reasons != "NO_LINEAGE_PATH" || model.HasErrors(analysis.Issues) == snapshotOnly || analysis.Plan.Tables != nil {
			t.Errorf("snapshotOnly %t: %+v", snapshotOnly, analysis)
		}
	}
}

func TestJSONHasListsAndNoNulls(t *testing.T) {
	for _, sql := range []string{invoices, "SELECT", "SELECT * FROM Invoice", "SELECT i.Total FROM Invoice i"} {
		text, err := json.Marshal(musicStore(query.TSQL).analyze(t, entity("", sql)))
		if err != nil || strings.Contains(string(text), ":null") {
			t.Errorf("%s: %s, %v", sql, text, err)
		}
	}
}
