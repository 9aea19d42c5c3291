package analyze_test

import (
	"slices"
	"strings"
	"testing"

	"github.com/rootstream/rootstream/services/internal/model"
	"github.com/rootstream/rootstream/services/internal/query"
)

// storeWithForeignKeys is the music store with its foreign keys, and some tables whose keys are all called id.
func storeWithForeignKeys() *database {
	db := musicStore(query.TSQL)
	db.add("users", "*id name'")
	db.add("sellers", "*id shop'")
	db.add("sales", "*id +seller_id +approver amount")
	db.add("CustomerStats", "*CustomerId Visits")
	db.add("Shelf", "*Aisle *Bay")
	db.add("Box", "*BoxId +InAisle InBay")
	for _, key := range strings.Fields(`Album:ArtistId:Artist Track:AlbumId:Album Track:GenreId:Genre Employee:ReportsTo:Employee
		Customer:SupportRepId:Employee Invoice:CustomerId:Customer InvoiceLine:InvoiceId:Invoice InvoiceLine:TrackId:Track
		PlaylistTrack:PlaylistId:Playlist PlaylistTrack:TrackId:Track sellers:id:users sales:seller_id:sellers Box:InAisle,InBay:Shelf`) {
		parts := strings.Split(key, ":")
		from, to := db.table(parts[0]), db.table(parts[2])
		from.ForeignKeys = append(from.ForeignKeys, query.ForeignKey{Columns: split(parts[1]), Table: to.Name, References: to.PrimaryKey})
	}
	view := db.add("Songs", "Song Record")
	view.View, view.Definition = true, "SELECT TrackId AS Song, AlbumId AS Record FROM Track"
	return db
}

func TestUnlikelyLinks(t *testing.T) {
	const (
		artists   = "SELECT ArtistId, Name FROM Artist"
		albums    = "SELECT AlbumId, Title FROM Album"
		tracks    = "SELECT TrackId, AlbumId, GenreId, Milliseconds FROM Track"
		employees = "SELECT EmployeeId, ReportsTo, LastName FROM Employee"
		byAlbum   = "Track.AlbumId = Album.AlbumId"
		byBoss    = "Employee.ReportsTo = Employee.EmployeeId"
		byArtist  = "Album.ArtistId = Artist.ArtistId, after a join of dbo.Album on " + byAlbum
	)
	many := func(root, links, sql string) *model.Entity { return entity("", root, child("below", "", links, sql)) }
	one := func(root, links, sql string) *model.Entity {
		e := many(root, links, sql)
		e.Model.Root.Children[0].Cardinality = model.One
		return e
	}
	for name, c := range map[string]struct {
		entity *model.Entity
		// hint is part of the warning's hint, or empty if there must be no warning.
		hint string
	}{
		"another table's key":           {many(artists, "AlbumId=ArtistId", tracks), byArtist},
		"the same, by the parent's key": {many(artists, "AlbumId", tracks), byArtist},
		"through a view":                {many(artists, "Record", "SELECT * FROM Songs"), byArtist},
		"through a derived table":       {many(artists, "a", "SELECT d.* FROM (SELECT TrackId, AlbumId AS a FROM Track) d"), byArtist},
		"the wrong foreign key":         {many(albums, "GenreId", tracks), byAlbum},
		"the child's own key":           {many(albums, "TrackId=AlbumId", tracks), byAlbum},
		"a plain column, by the key":    {many(albums, "Milliseconds", tracks), byAlbum},
		"two keys called id": {
			many("SELECT id, shop FROM sellers", "id", "SELECT id, amount FROM sales"), "sales.seller_id = sellers.id",
		},
		"a lookup by the wrong column": {
			one(tracks, "GenreId=AlbumId", "SELECT GenreId, Name FROM Genre"), "Track.GenreId = Genre.GenreId",
		},
		"a composite key, crossed": {
			many("SELECT * FROM Shelf", "InBay=Aisle,InAisle=Bay", "SELECT * FROM Box"), "Box.InAisle = Shelf.Aisle AND",
		},
		"reports who are the employee":  {many(employees, "EmployeeId", employees), byBoss},
		"a manager who is the employee": {one(employees, "EmployeeId", "SELECT EmployeeId, LastName FROM Employee"), byBoss},
		"an array of the row itself":    {many(albums, "AlbumId", albums), "cardinality: ONE"},
		"a join to another table's key": {
			entity("", "SELECT t.TrackId, a.Name FROM Track t JOIN Artist a ON a.ArtistId = t.AlbumId"), byArtist,
		},
		"a subquery by the wrong column": {
			entity("", albums+" a WHERE EXISTS (SELECT 1 FROM Track t WHERE t.GenreId = a.AlbumId)"), byAlbum,
		},
		"a join of a row to itself": {
			entity("", "SELECT e.EmployeeId, m.City FROM Employee e JOIN Employee m ON m.EmployeeId = e.EmployeeId"), byBoss,
		},
		"the foreign key":                {many(albums, "AlbumId", tracks), ""},
		"it, by the parent's key":        {many(albums, "Record", "SELECT * FROM Songs"), ""},
		"reports":                        {many(employees, "ReportsTo=EmployeeId", employees), ""},
		"a manager":                      {one(employees, "EmployeeId=ReportsTo", employees), ""},
		"more columns of the same row":   {one(employees, "EmployeeId", "SELECT EmployeeId, City FROM Employee"), ""},
		"other tracks of the same album": {many(tracks, "AlbumId", tracks), ""},
		"two references to one table": {
			many("SELECT InvoiceLineId, TrackId FROM InvoiceLine", "TrackId", "SELECT * FROM PlaylistTrack"), "",
		},
		"a chain through another table":  {many("SELECT id, name FROM users", "seller_id=id", "SELECT id, seller_id FROM sales"), ""},
		"a reference that is undeclared": {many("SELECT id, name FROM users", "approver=id", "SELECT id, approver FROM sales"), ""},
		"an undeclared key of that name": {
			many("SELECT * FROM CustomerStats", "CustomerId", "SELECT InvoiceId, CustomerId FROM Invoice"), "",
		},
		"columns that are no keys": {
			many("SELECT EmployeeId, City FROM Employee", "City", "SELECT CustomerId, City FROM Customer"), "",
		},
		"a child that joins its own rows": {
			many(employees, "boss", "SELECT m.EmployeeId boss, e.EmployeeId FROM Employee m JOIN Employee e ON e.ReportsTo = m.EmployeeId"), "",
		},
		"the strict rules": {strictly(many(artists, "AlbumId=ArtistId", tracks)), ""},
	} {
		t.Run(name, func(t *testing.T) {
			analysis := storeWithForeignKeys().analyze(t, c.entity)
			if analysis.Plan == nil {
				t.Fatalf("refused: %v", analysis.Issues)
			}
			warnings := slices.DeleteFunc(analysis.Issues, func(issue model.Issue) bool { return issue.Code != model.UnlikelyLink })
			if len(warnings) != min(len(c.hint), 1) || c.hint != "" && !strings.Contains(warnings[0].Hint, c.hint) {
				t.Errorf("want the hint %q, got %+v", c.hint, warnings)
			}
		})
	}
}
