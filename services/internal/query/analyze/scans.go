package analyze

import (
	"slices"
	"strings"

	"github.com/rootstream/rootstream/services/internal/lists"
	"github.com/rootstream/rootstream/services/internal/model"
	"github.com/rootstream/rootstream/services/internal/query"
	"github.com/rootstream/rootstream/services/internal/query/solver"
)

// warnOfScans warns where no index supports the columns by which a level is read or a route is followed.
func (a *analyzer) warnOfScans() {
	var scans []*solver.Scan
	for _, l := range a.levels {
		if l.traced != nil || len(l.matched) > 0 && l.matched[0].Column.Source == l.anchor() {
			scans = append(scans, a.tracer.ScanOf(l.matched))
		}
		for _, r := range l.clockWatches {
			scans = append(scans, r.Scans...)
		}
		for _, s := range l.sources() {
			for _, r := range a.routes[s] {
				// Under the strict rules, a route whose first step lacks old values is no route.
				isRoute := !a.strict || len(r.Blind) == 0 || r.Direct
				if !a.entity.SnapshotOnly && a.followedRoutes(s) != nil && isRoute {
					scans = append(scans, r.Scans...)
				}
				if !a.strict {
					scans = append(scans, r.ReadScan)
				}
			}
		}
	}
	for _, r := range a.clockRoutes {
		if !a.entity.SnapshotOnly {
			scans = append(scans, r.Scans...)
		}
	}
	told := map[string]bool{}
	for _, scan := range scans {
		if scan == nil || scan.Source.Table.View || slices.ContainsFunc(scans, func(other *solver.Scan) bool { return covers(other, scan) }) {
			continue
		}
		if issue := a.scanIssue(scan); !told[issue.Message] {
			told[issue.Message] = true
			a.levelOf[scan.Source].flag(scan.Source.Pos, issue)
		}
	}
}

// covers reports whether the index for one scan begins with all the columns of the index for another, and has more.
func covers(longer, scan *solver.Scan) bool {
	isPlain := func(s *solver.Scan) bool {
		return s != nil && s.Expression == "" && s.Method == "" && !s.Hopeless && !s.Interval
	}
	return isPlain(longer) && isPlain(scan) && longer.Source.Table.Name == scan.Source.Table.Name &&
		len(longer.Columns) > len(scan.Columns) && slices.Equal(longer.Columns[:len(scan.Columns)], scan.Columns)
}

func (a *analyzer) scanIssue(scan *solver.Scan) model.Issue {
	table := scan.Source.Table
	issue := model.LineageColumnNotIndexed.Issue("%s is searched by %s, and has no index for it", table.Name, strings.Join(scan.Columns, ", "))
	// PostgreSQL indexes no expression that depends on the session's time zone.
	isZoned := func(c query.TableColumn) bool {
		return c.Type.Family == model.DateTimeOffset && slices.Contains(scan.Columns, c.Name)
	}
	namesZone := strings.Contains(strings.ToUpper(scan.Expression), "AT TIME ZONE")
	if scan.Expression != "" && a.dialect == query.Postgres && !namesZone && slices.ContainsFunc(table.Columns, isZoned) {
		return issue.WithHint("No index can serve an expression that depends on the time zone, so each search scans the table. " +
			"If the table is large, write AT TIME ZONE 'UTC' after the column.")
	}
	if scan.Hopeless {
		return issue.WithHint("No index can serve this condition, so each search scans the table. " +
			"If the table is large, compare a plain column on one side.")
	}
	if scan.Interval && a.dialect != query.Postgres {
		return issue.WithHint("An index narrows a search among intervals by one end only. If the table is large, join it by an equality too. "+
			"Otherwise index it: %s", createIndex(a.dialect, table.Name, scan))
	}
	return issue.WithHint("Index it, or each search scans the table: %s", createIndex(a.dialect, table.Name, scan))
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
