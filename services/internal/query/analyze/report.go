package analyze

import (
	"cmp"
	"maps"
	"reflect"
	"slices"

	"github.com/rootstream/rootstream/services/internal/lists"
	"github.com/rootstream/rootstream/services/internal/model"
	"github.com/rootstream/rootstream/services/internal/query"
	"github.com/rootstream/rootstream/services/internal/query/bound"
	"github.com/rootstream/rootstream/services/internal/query/lineage"
)

func (a *analyzer) report() *query.Analysis {
	r := &query.Analysis{
		Verdict: model.Verdict{Mode: model.ModeNotAssessed, Reasons: []model.Issue{}},
		Issues:  append([]model.Issue{}, a.issues...), Levels: append([]query.LevelReport{}, lists.Map(a.levels, (*level).describe)...),
		Tables: []query.TableReport{}, EnableCapture: []string{}, Lineage: []query.Occurrence{},
	}
	constructs := map[query.Construct]bool{}
	for _, l := range a.levels {
		maps.Copy(constructs, l.constructs())
	}
	r.Constructs = sorted(constructs)
	r.Selects, r.Starred, r.Called = a.selects(), a.session.Starred, a.session.Called
	if a.catalog != nil {
		a.describeTables(r)
		r.Unseen = a.unseen()
	}
	if a.refused() {
		return r
	}
	r.ReadConsistency, r.Plan, r.Verdict.Mode = a.isolation(), a.plan(), model.ModeCDC
	for _, reason := range a.reasons {
		if a.entity.SnapshotOnly {
			reason.Severity = model.SeverityWarning
		}
		r.Verdict.Mode = model.ModeSnapshotOnly
		r.Verdict.Reasons = append(r.Verdict.Reasons, reason)
	}
	r.Issues = append(slices.Clone(r.Verdict.Reasons), a.warnings...)
	for _, l := range a.levels {
		for _, s := range l.sources() {
			if s.IsTable() {
				r.Lineage = append(r.Lineage, l.describeOccurrence(s))
			}
		}
		r.Clock = append(r.Clock, l.describeClock()...)
	}
	return r
}

func (l *level) describeClock() (uses []query.ClockUse) {
	for _, test := range l.statement.ClockTests {
		if l.traced == nil || test.Untracked || l.entity.SnapshotOnly {
			continue
		}
		routes, routed := l.traced.ClockRoutes(test)
		if !routed && len(l.entity.RefreshAllOn) > 0 {
			routes, _ = l.tracer.ClockWatches(test)
		}
		if len(routes) > 0 {
			uses = append(uses, query.ClockUse{Level: l.name, Paths: pathsOf(routes), RefreshesAll: !routed})
		}
	}
	return uses
}

// pathsOf gives the different paths of some routes.
func pathsOf(routes []lineage.Route) (paths [][]query.Step) {
	for _, r := range routes {
		if !slices.ContainsFunc(paths, func(path []query.Step) bool { return reflect.DeepEqual(path, r.Path) }) {
			paths = append(paths, r.Path)
		}
	}
	return paths
}

func sorted(set map[query.Construct]bool) []query.Construct {
	return append([]query.Construct{}, slices.Sorted(maps.Keys(set))...)
}

func (l *level) constructs() map[query.Construct]bool {
	if l.statement == nil {
		return nil
	}
	return l.statement.Constructs
}

func (l *level) describe() query.LevelReport {
	r := query.LevelReport{
		Name: l.name, Columns: []query.ResultColumn{}, Key: labelsOf(l.key), ProposedKey: labelsOf(l.proposed),
		SuggestedSQL: l.suggestion(), Constructs: sorted(l.constructs()),
	}
	if l.parent != nil {
		r.Parent = l.parent.name
	}
	if !l.keyKnown || l.keyless || slices.ContainsFunc(l.key, l.hides) {
		r.Key = append([]string{}, l.definition.Key...)
	}
	read := bound.NewUses()
	for _, s := range l.sources() {
		for _, c := range s.ReadColumns() {
			read.Columns[c] = true
		}
	}
	r.Reads, r.Examined, r.Opaque = references(l.stored(read)), l.examined(), l.opaque()
	for i := range l.results {
		o := l.statement.Top.Outputs[i]
		sources := l.stored(o.Uses)
		inTables := slices.DeleteFunc(slices.Clone(sources), func(c bound.Column) bool { return !c.Source.IsTable() })
		column := query.ResultColumn{
			Column: l.typedAt(i), Plain: len(inTables) == 1 && o.Origin().Source != nil,
			Added: o.Added, Sources: references(sources), PersonalData: l.isPersonal(o, sources),
		}
		if l.hides(o) {
			r.Hidden = append(r.Hidden, column)
		} else {
			r.Columns = append(r.Columns, column)
		}
	}
	return r
}

// stored returns the used columns that belong to tables and views of the catalog, in the order in which the statement names those.
func (l *level) stored(u bound.Uses) []bound.Column {
	columns := slices.DeleteFunc(slices.Collect(maps.Keys(u.Columns)), func(c bound.Column) bool { return c.Source.Table == nil })
	slices.SortFunc(columns, func(a, b bound.Column) int {
		if a.Source == b.Source {
			return a.Index - b.Index
		}
		return cmp.Or(a.Source.Pos-b.Source.Pos, slices.Index(l.sources(), a.Source)-slices.Index(l.sources(), b.Source))
	})
	return columns
}

func references(columns []bound.Column) []query.ColumnRef {
	refs, seen := []query.ColumnRef{}, map[query.ColumnRef]bool{}
	for _, c := range columns {
		if ref := (query.ColumnRef{Table: c.Source.Table.Name, Column: c.Stored().Name}); !seen[ref] {
			refs = append(refs, ref)
			seen[ref] = true
		}
	}
	return refs
}

func (a *analyzer) describeTables(r *query.Analysis) {
	for _, t := range a.tables {
		report := query.TableReport{
			Name: t.table.Name, View: t.table.View, Key: append([]string{}, t.table.PrimaryKey...),
			Capture: a.captureState(t), Tracked: t.tracked, NeedsOldValues: t.needsOldValues, Table: t.table,
			Unfolded: t.unfolded(), ListedUntracked: t.untracked, RefreshesAll: t.refreshesAll, OldValues: a.oldValues(t),
		}
		for _, s := range t.sources {
			l := a.levelOf[s]
			report.Tracked = report.Tracked || report.Unfolded && !s.Untracked
			report.Roles, report.Levels = lists.AppendNew(report.Roles, l.role(s)), lists.AppendNew(report.Levels, l.name)
		}
		if report.NeedsCapture() {
			for _, statement := range t.table.Capture.Enable {
				r.EnableCapture = lists.AppendNew(r.EnableCapture, statement)
			}
		}
		r.Tables = append(r.Tables, report)
	}
}

func (l *level) role(s *bound.Source) query.Role {
	anchors := len(l.matched) > 0 && passesOn(l.matched[0], s)
	switch {
	case anchors && l.parent == nil:
		return query.RoleRootKey
	case anchors:
		return query.RoleItems
	case s.Within(bound.AsExists), s.Within(bound.AsIn), s.Within(bound.AsValue):
		return query.RoleSubquery
	}
	if l.projected == nil {
		l.projected = map[*bound.Source]bool{}
		for _, o := range l.statement.Top.Outputs {
			for c := range o.Uses.Columns {
				l.projected[c.Source] = true
			}
		}
	}
	if l.projected[s] {
		return query.RoleLookup
	}
	return query.RoleFilter
}

// passesOn reports whether an output is a column of the source, in any branch.
func passesOn(o *bound.Output, s *bound.Source) bool {
	if o.Branches != nil {
		return slices.ContainsFunc(o.Branches, func(branch *bound.Output) bool { return passesOn(branch, s) })
	}
	inner := o.Column.Output()
	return o.Column.Source == s || inner != nil && !o.Column.Source.Recurs && passesOn(inner, s)
}

func (l *level) describeOccurrence(s *bound.Source) query.Occurrence {
	o := query.Occurrence{
		Level: l.name, Alias: s.Alias, Table: s.Table.Name, Role: l.role(s),
		Tracked: l.isTracked(s), RefreshesAll: l.refreshesAll(s), Reaches: l.routes[s] != nil, Path: []query.Step{},
	}
	if s.View != nil {
		o.View = s.View.Table.Name.String()
	}
	for i, path := range pathsOf(l.routes[s]) {
		if i == 0 {
			o.Path = path
		} else {
			o.OtherPaths = append(o.OtherPaths, path)
		}
	}
	return o
}
