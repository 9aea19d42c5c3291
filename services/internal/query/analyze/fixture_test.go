package analyze_test

import (
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/rootstream/rootstream/services/internal/model"
	"github.com/rootstream/rootstream/services/internal/query"
	"github.com/rootstream/rootstream/services/internal/query/analyze"
	"github.com/rootstream/rootstream/services/internal/query/syntax"
)

// A database is a catalog built by hand.
type database struct {
	query.Database
	dialect        query.Dialect
	tables         []*query.Table
	functions      map[string]query.Function
	enablesCapture bool
	// described are the statements that reached it.
	described []string
}

var (
	integer  = model.Type{Name: "int", Family: model.Integer}
	text     = model.Type{Name: "nvarchar(40)", Family: model.Text, Collation: "Latin1_General_CI_AS"}
	decimal  = model.Type{Name: "numeric(10,2)", Family: model.Decimal}
	datetime = model.Type{Name: "datetime", Family: model.DateTime}
)

// add declares a captured table. A column is an integer unless it ends in ' (text),
// $ (decimal) or @ (datetime). * before it puts it in the primary key, + indexes
// it, and ? makes it nullable.
func (db *database) add(name, columns string) *query.Table {
	table := &query.Table{Name: model.TableName{Schema: "dbo", Name: name}, Capture: query.Capture{Enabled: true}}
	for spec := range strings.FieldsSeq(columns) {
		c := model.Column{Name: strings.Trim(spec, "*+?'$@"), Type: integer, Nullable: strings.Contains(spec, "?")}
		if t, ok := map[byte]model.Type{'\'': text, '$': decimal, '@': datetime}[spec[len(spec)-1]]; ok {
			c.Type = t
		}
		if db.dialect == query.Postgres {
			c.Name = strings.ToLower(c.Name)
		}
		if strings.Contains(spec, "*") {
			table.PrimaryKey = append(table.PrimaryKey, c.Name)
		}
		if strings.Contains(spec, "+") {
			table.Indexes = append(table.Indexes, query.Index{Columns: []string{c.Name}})
		}
		table.Columns = append(table.Columns, query.TableColumn{Column: c, Captured: true, BeforeImage: true})
	}
	db.tables = append(db.tables, table)
	return table
}

func musicStore(d query.Dialect) *database {
	db := &database{dialect: d, Database: query.Database{SnapshotIsolation: true}, functions: map[string]query.Function{}}
	db.add("Artist", "*ArtistId ?Name'")
	db.add("Album", "*AlbumId Title' +ArtistId")
	db.add("Genre", "*GenreId ?Name'")
	db.add("Track", "*TrackId Name' +?AlbumId +?GenreId ?Composer' Milliseconds UnitPrice$")
	db.add("Playlist", "*PlaylistId ?Name'")
	db.add("PlaylistTrack", "*PlaylistId *+TrackId")
	db.add("Employee", "*EmployeeId LastName' FirstName' ?Title' +?ReportsTo ?City'")
	db.add("Customer", "*CustomerId FirstName' LastName' ?Company' ?City' ?Country' Email' +?SupportRepId")
	db.add("Invoice", "*InvoiceId +CustomerId InvoiceDate@ ?BillingCity' ?BillingState' Total$")
	db.add("InvoiceLine", "*InvoiceLineId +InvoiceId +TrackId UnitPrice$ Quantity")
	return db
}

func (db *database) table(name string) *query.Table {
	if i := slices.IndexFunc(db.tables, func(t *query.Table) bool { return strings.EqualFold(t.Name.Name, name) }); i >= 0 {
		return db.tables[i]
	}
	return nil
}

func (db *database) column(table, name string) *query.TableColumn {
	columns := db.table(table).Columns
	return &columns[slices.IndexFunc(columns, func(c query.TableColumn) bool { return strings.EqualFold(c.Name, name) })]
}

// keyImagesOnly gives before images for primary keys alone, as Change Tracking does.
func (db *database) keyImagesOnly() {
	for _, table := range db.tables {
		for i, c := range table.Columns {
			table.Columns[i].BeforeImage = slices.Contains(table.PrimaryKey, c.Name)
		}
	}
}

func (db *database) inspector() analyze.Inspector {
	return analyze.Inspector{
		EnablesCapture: db.enablesCapture,
		Lookup: func(tables, functions []query.Name) (query.Catalog, error) {
			catalog := query.Catalog{Database: db.Database, Tables: map[query.Name]*query.Table{}, Functions: map[query.Name]query.Function{}}
			for _, name := range tables {
				if table := db.table(name.Name); table != nil {
					catalog.Tables[name] = table
				}
			}
			for _, name := range functions {
				if f, ok := db.functions[name.Name]; ok {
					catalog.Functions[name] = f
				}
			}
			return catalog, nil
		},
		// It accepts any statement, and finds an integer for each item.
		ResultColumns: func(_, statement string) ([]model.Column, error) {
			db.described = append(db.described, statement)
			q, faults := syntax.Parse(grammars[db.dialect], statement)
			if q == nil {
				return nil, fmt.Errorf("%s: %s", faults[0].Issue.Message, syntax.Excerpt(statement))
			}
			for q.Select == nil {
				q = q.Branches[0]
			}
			return slices.Repeat([]model.Column{{Type: integer}}, len(q.Select.Items)), nil
		},
	}
}

var grammars = map[query.Dialect]*syntax.Dialect{query.TSQL: syntax.TSQL, query.Postgres: syntax.Postgres, query.SQLite: syntax.SQLite}

func (db *database) analyze(t testing.TB, entity *model.Entity) *query.Analysis {
	t.Helper()
	analysis, err := analyze.Analyze(db.dialect, entity, db.inspector())
	if err != nil {
		t.Fatal(err)
	}
	return analysis
}

func split(labels string) []string {
	return strings.FieldsFunc(labels, func(r rune) bool { return r == ',' })
}

func entity(key, sql string, children ...model.Level) *model.Entity {
	return &model.Entity{Name: "e", Model: model.Model{Root: model.Level{Query: sql, Key: split(key), Children: children}}}
}

func strictly(e *model.Entity) *model.Entity {
	e.Model.Options.StrictRules = true
	return e
}

// child links by "label" or "childLabel=parentLabel".
func child(name, key, links, sql string, children ...model.Level) model.Level {
	level := model.Level{Name: name, Key: split(key), Query: sql, Children: children}
	for _, link := range split(links) {
		own, parent, differs := strings.Cut(link, "=")
		if !differs {
			parent = own
		}
		level.ParentLink = append(level.ParentLink, model.Link{ChildColumn: own, ParentColumn: parent})
	}
	return level
}

// codes are the distinct codes of the issues, sorted and joined by spaces.
func codes(issues []model.Issue) string {
	var all []string
	for _, issue := range issues {
		all = append(all, string(issue.Code))
	}
	slices.Sort(all)
	return strings.Join(slices.Compact(all), " ")
}
