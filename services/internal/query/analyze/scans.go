package analyze

import (
	"slices"

	"github.com/rootstream/rootstream/services/internal/lists"
	"github.com/rootstream/rootstream/services/internal/query/lineage"
	"github.com/rootstream/rootstream/services/internal/query/solver"
)

// warnOfScans warns where no index supports the columns by which a level is read or a route is followed.
func (a *analyzer) warnOfScans() {
	var scans []*solver.Scan
	for _, l := range a.levels {
		l.warnOfRecursions()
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
		if issue := a.tracer.ScanIssue(scan); !told[issue.Message] {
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

// warnOfRecursions warns where a read of a few documents computes a whole hierarchy.
func (l *level) warnOfRecursions() {
	if l.traced == nil || l.strict {
		return
	}
	given := lists.Map(l.matched, l.typed)
	if l.parent != nil {
		given = lists.Map(l.given, l.parent.typed)
	}
	for _, s := range l.tracer.WholeRecursions(l.statement, l.matched, given) {
		l.flag(s.Pos, lineage.RecursionIssue(s))
	}
}
