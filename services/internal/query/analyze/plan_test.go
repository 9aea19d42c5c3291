package analyze_test

import (
	"fmt"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"

	"github.com/rootstream/rootstream/services/internal/model"
	"github.com/rootstream/rootstream/services/internal/query"
)

func names(columns []model.Column) string {
	all := make([]string, len(columns))
	for i, c := range columns {
		all[i] = c.Name
	}
	return strings.Join(all, ",")
}

// byAlias describes each node of the plan in a few words.
func byAlias(t *testing.T, analysis *query.Analysis, describe func(query.Node) string) map[string]string {
	t.Helper()
	if analysis.Verdict.Mode != model.ModeCDC {
		t.Fatalf("%+v", analysis.Issues)
	}
	nodes := map[string]string{}
	for _, table := range analysis.Plan.Tables {
		for _, node := range table.Nodes {
			nodes[node.Alias] = describe(node)
		}
	}
	return nodes
}

func route(node query.Node) string {
	text := names(node.Route.Link)
	if node.Route.Direct {
		text += " direct"
	}
	for _, hop := range node.Route.Hops {
		text += fmt.Sprintf(" %s(%s>%s)", hop.Table.Name, names(hop.In), names(hop.Out))
	}
	return text
}

func TestRoutes(t *testing.T) {
	const diamond = `SELECT i.InvoiceId FROM Invoice i JOIN Customer c ON c.CustomerId = i.CustomerId
		JOIN Employee e ON e.EmployeeId = c.SupportRepId AND e.City = i.BillingCity`
	for name, c := range map[string]struct {
		entity    *model.Entity
		keyImages bool
		untracked []string
		want      map[string]string
	}{
		"a self-join": {
			entity: entity(
				"InvoiceId",
				withCustomer+`LEFT JOIN Employee e ON e.EmployeeId = c.SupportRepId LEFT JOIN Employee m ON m.EmployeeId = e.ReportsTo`,
			),
			want: map[string]string{
				"i": "InvoiceId direct",
				"c": "CustomerId Invoice(CustomerId>InvoiceId)",
				"e": "EmployeeId Customer(SupportRepId>CustomerId) Invoice(CustomerId>InvoiceId)",
				"m": "EmployeeId Employee(ReportsTo>EmployeeId) Customer(SupportRepId>CustomerId) Invoice(CustomerId>InvoiceId)",
			},
		},
		"levels three deep need no hop that only passes a value on": {
			entity: entity("ArtistId", "SELECT r.ArtistId FROM Artist r",
				child("albums", "AlbumId", "ArtistId", "SELECT a.ArtistId, a.AlbumId FROM Album a",
					child("tracks", "TrackId", "AlbumId", "SELECT t.AlbumId, t.TrackId FROM Track t",
						child(
							"lists",
							"PlaylistId",
							"TrackId",
							"SELECT x.TrackId, x.PlaylistId, p.Name FROM PlaylistTrack x JOIN Playlist p ON p.PlaylistId = x.PlaylistId",
						)))),
			want: map[string]string{
				"r": "ArtistId direct",
				"a": "ArtistId direct",
				"t": "AlbumId Album(AlbumId>ArtistId)",
				"x": "TrackId Track(TrackId>AlbumId) Album(AlbumId>ArtistId)",
				"p": "PlaylistId PlaylistTrack(PlaylistId>TrackId) Track(TrackId>AlbumId) Album(AlbumId>ArtistId)",
			},
		},
		"a text key is looked up for its spelling": {
			entity: entity(
				"Email",
				"SELECT c.Email FROM Customer c",
				child("same", "EmployeeId", "LastName=Email", "SELECT e.LastName, e.EmployeeId FROM Employee e"),
			),
			want: map[string]string{"c": "Email direct Customer(Email>Email)", "e": "LastName Customer(Email>Email)"},
		},
		"a direct link comes in the order of the key": {
			entity: entity(
				"TrackId,PlaylistId",
				"SELECT x.PlaylistId, x.TrackId FROM PlaylistTrack x LEFT JOIN InvoiceLine l ON l.InvoiceId = x.PlaylistId AND l.TrackId = x.TrackId",
			),
			want: map[string]string{"x": "TrackId,PlaylistId direct", "l": "TrackId,InvoiceId direct"},
		},
		"a part of an equality will do for want of before images": {
			entity:    entity("InvoiceId", withCustomer+"AND c.City = i.BillingCity"),
			keyImages: true,
			want:      map[string]string{"i": "InvoiceId direct", "c": "CustomerId Invoice(CustomerId>InvoiceId)"},
		},
		"a longer route will do for want of before images": {
			entity:    entity("InvoiceId", diamond),
			keyImages: true,
			want: map[string]string{
				"i": "InvoiceId direct", "c": "CustomerId Invoice(CustomerId>InvoiceId)",
				"e": "EmployeeId Customer(SupportRepId>CustomerId) Invoice(CustomerId>InvoiceId)",
			},
		},
		"an untracked table is avoided": {
			entity:    entity("InvoiceId", diamond),
			untracked: []string{"Customer"},
			want:      map[string]string{"i": "InvoiceId direct", "e": "City Invoice(BillingCity>InvoiceId)"},
		},
		"an untracked table is passed through where it must be": {
			entity:    entity("InvoiceId", withCustomer+"JOIN Employee e ON e.EmployeeId = c.SupportRepId"),
			untracked: []string{"Customer"},
			want:      map[string]string{"i": "InvoiceId direct", "e": "EmployeeId Customer(SupportRepId>CustomerId) Invoice(CustomerId>InvoiceId)"},
		},
	} {
		t.Run(name, func(t *testing.T) {
			db := musicStore(query.TSQL)
			if c.keyImages {
				db.keyImagesOnly()
			}
			c.entity.Model.Options.MaxDepth = 3
			c.entity.UntrackedTables = c.untracked
			if diff := cmp.Diff(c.want, byAlias(t, db.analyze(t, c.entity), route)); diff != "" {
				t.Error(diff)
			}
		})
	}
}

// A change that cannot remove a root must not say that it can, or a backlog would pass the delete guard.
func TestRemoves(t *testing.T) {
	e := entity("InvoiceId", `SELECT i.InvoiceId, i.Total, c.Email, e.LastName FROM Invoice i
		JOIN Customer c ON c.CustomerId = i.CustomerId LEFT JOIN Employee e ON e.EmployeeId = c.SupportRepId
		LEFT JOIN Genre g ON g.Name = i.BillingCity
		WHERE g.GenreId IS NULL AND NOT EXISTS (SELECT * FROM Track t WHERE t.TrackId = i.InvoiceId AND t.Milliseconds > 1)`, linesLevel(lines))
	got := byAlias(t, musicStore(query.TSQL).analyze(t, e), func(n query.Node) string {
		return fmt.Sprintf("insert %t, delete %t, update %s", n.Removes.Insert, n.Removes.Delete, n.Removes.Update)
	})
	want := map[string]string{
		"i": "insert false, delete true, update [InvoiceId CustomerId BillingCity]",
		"c": "insert false, delete true, update [CustomerId]",
		"e": "insert false, delete false, update []",
		"g": "insert true, delete true, update [GenreId Name]",
		"t": "insert true, delete false, update [TrackId Milliseconds]",
		"l": "insert false, delete false, update []",
	}
	if diff := cmp.Diff(want, got); diff != "" {
		t.Error(diff)
	}
}

func TestPlanFillsInTheLevels(t *testing.T) {
	e := entity(
		"",
		"/* all */ SELECT invoiceid FROM Invoice; -- of them",
		child("lines", "invoicelineid", "INVOICEID", lines+"GROUP BY l.InvoiceLineId"),
	)
	e.Model.Root.Children[0].OrderBy = []model.Order{{Column: "INVOICELINEID", Descending: true}}
	e.Model.Options.EmptyArray, e.SnapshotOnly = model.EmptyOmit, true
	column := func(name string) model.Column { return model.Column{Name: name, Type: integer} }
	want := &query.Plan{
		Reads: []model.TableName{{Schema: "dbo", Name: "Invoice"}, {Schema: "dbo", Name: "InvoiceLine"}},
		Root: query.Level{
			Name: "root", SQL: "SELECT invoiceid FROM Invoice", Columns: []model.Column{column("invoiceid")}, Key: []string{"invoiceid"},
			Match: []query.Match{{Column: column("invoiceid"), Given: column("invoiceid")}},
			Children: []query.Level{{
				Name: "lines", Path: "lines", SQL: lines + "GROUP BY l.InvoiceLineId", Grouped: true,
				Columns:     []model.Column{column("InvoiceId"), column("InvoiceLineId"), column("TrackId")},
				Key:         []string{"InvoiceId", "InvoiceLineId"},
				Match:       []query.Match{{Column: column("InvoiceId"), Given: column("invoiceid")}},
				OrderBy:     []query.Order{{Column: "InvoiceLineId", Descending: true}, {Column: "InvoiceId"}},
				Cardinality: model.Many, EmptyArray: model.EmptyOmit,
			}},
		},
	}
	if diff := cmp.Diff(want, musicStore(query.TSQL).analyze(t, e).Plan); diff != "" {
		t.Error(diff)
	}
}

func TestTableModelKeepsNamesText(t *testing.T) {
	const odd = `a]b"c'; -- Ü`
	for d := range grammars {
		db := musicStore(d)
		table := db.add(odd, "*id")
		table.Columns[0].Name, table.PrimaryKey = odd, []string{odd}
		name, err := query.ParseTableName(d, d.QuoteTable(table.Name))
		if err != nil || name != table.Name {
			t.Errorf("%s: %v, %v", d, name, err)
		}
		source := &model.TableSource{Name: table.Name, Columns: []model.Column{{Name: odd}}, Key: []string{odd}}
		e := &model.Entity{Table: source, Model: model.Model{Root: query.TableModel(d, source)}}
		if got := byAlias(t, db.analyze(t, e), route)["t"]; got != odd+" direct" {
			t.Errorf("%s: %s", d, got)
		}
	}
}

func TestParseTableName(t *testing.T) {
	for _, c := range []struct {
		dialect    query.Dialect
		text, want string
	}{
		{query.TSQL, "dbo.[My Table]", "dbo|My Table"},
		{query.TSQL, "Order", "|Order"},
		{query.Postgres, `Sales."Order.Line"`, "sales|Order.Line"},
		{query.TSQL, "dbo.My Table", "|"},
		{query.TSQL, "a.b.c", "|"},
		{query.SQLite, "t; DROP TABLE t", "|"},
		{query.SQLite, "", "|"},
	} {
		name, err := query.ParseTableName(c.dialect, c.text)
		if got := name.Schema + "|" + name.Name; got != c.want || (err != nil) != (c.want == "|") {
			t.Errorf("%s: %s, %v", c.text, got, err)
		}
	}
}

// BenchmarkLargestStatement analyses statements that fill the limit on size.
func BenchmarkLargestStatement(b *testing.B) {
	var joins strings.Builder
	for i := range 250 {
		fmt.Fprintf(&joins, "JOIN Genre g%d ON g%[1]d.GenreId = i.InvoiceId ", i)
	}
	for name, sql := range map[string]string{
		"conjuncts": invoices + "WHERE 1=1" + strings.Repeat(" AND i.Total=1", 18_000),
		"names":     invoices + joins.String() + "WHERE 1=1" + strings.Repeat("+Total", 40_000),
		"mistakes":  invoices + "WHERE 1=1" + strings.Repeat("+x.y", 60_000),
	} {
		b.Run(name, func(b *testing.B) {
			for b.Loop() {
				musicStore(query.TSQL).analyze(b, entity("InvoiceId", sql))
			}
		})
	}
}
