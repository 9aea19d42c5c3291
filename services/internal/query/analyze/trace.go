package analyze

import (
	"regexp"
	"slices"
	"strconv"
	"strings"

	"github.com/rootstream/rootstream/services/internal/lists"
	"github.com/rootstream/rootstream/services/internal/model"
	"github.com/rootstream/rootstream/services/internal/query/bound"
	"github.com/rootstream/rootstream/services/internal/query/lineage"
	"github.com/rootstream/rootstream/services/internal/query/solver"
)

// trace finds the routes of each occurrence of a table, and of the clock. For each that needs one and has none, it records a
// reason for a snapshot-only verdict.
func (a *analyzer) trace() {
	a.tracer = &lineage.Tracer{Solver: solver.Solver{Dialect: a.dialect, Strict: a.strict, Tracked: a.isTracked}}
	var lost []*bound.Source
	for _, l := range a.levels {
		switch {
		case l.statement.Untraceable, l.parent != nil && l.parent.traced == nil:
			continue
		case l.parent == nil:
			l.traced = a.tracer.Root(l.name, l.statement, l.matched, lists.Map(l.matched, l.typed))
		default:
			l.traced = a.tracer.Child(l.name, l.statement, l.matched, l.parent.traced, l.given)
		}
		if a.strict {
			l.checkRootsStayApart()
		}
		for _, s := range l.sources() {
			if l.traceSource(s) {
				lost = append(lost, s)
			}
		}
	}
	// Each hint names all the tables, so that following any one of them is enough.
	var wanted []string
	for _, s := range lost {
		wanted = lists.AppendNew(wanted, asListed(s.Table.Name))
	}
	for _, s := range lost {
		a.levelOf[s].flag(s.Pos, a.levelOf[s].whyLost(s, wanted))
	}
	for _, l := range a.levels {
		if l.traced != nil {
			l.traceClock(lost != nil)
		}
	}
}

// traceSource finds the routes of an occurrence. It reports whether that needs refreshAllOn.
func (l *level) traceSource(s *bound.Source) (lost bool) {
	if !s.IsTable() {
		return false
	}
	routes, found := l.traced.Routes(s)
	switch {
	case found:
		l.routes[s] = append([]lineage.Route{}, routes...)
	case !l.isTracked(s), l.refreshesAll(s):
	case !l.strict:
		return true
	case !s.Within(bound.AsValue):
		l.flag(s.Pos, l.traced.WhyLost(s, l.matched, l.given))
	}
	return false
}

// whyLost explains why an occurrence has no route, and offers refreshAllOn with the tables that need it.
func (l *level) whyLost(s *bound.Source, tables []string) model.Issue {
	issue := l.traced.WhyLost(s, l.matched, l.given)
	top := l.statement.Top
	if i := slices.IndexFunc(l.matched, func(o *bound.Output) bool { return o.Term == nil && o.Branches == nil }); i >= 0 {
		issue = model.NoLineagePath.Issue("a change of %s cannot be traced to its roots, because %q is part of the %s, "+
			"and is computed from several rows", s, l.matched[i].Label, l.matchedAs())
	}
	offer := "If each of its rows may bear on any document, add refreshAllOn: [" + strings.Join(tables, ", ") + "] to the entity. "
	if l.parent == nil && l.definition.Key == nil && len(l.key) > 1 && l.statement.Top.Distinct {
		key := strings.Join(labelsOf(l.key), ", ")
		offer = "The root key was taken to be " + key + ". If fewer labels identify a root, set key. " + offer
	}
	switch {
	case top.Limited && l.parent != nil:
		offer = "To keep the first items of each parent, remove the row limit from the statement and set limit on the level. " + offer
	case issue.Hint != model.NoLineagePath.About().Hint:
		return issue.WithHint("%s%s", offer, issue.Hint)
	}
	return issue.WithHint("%sOtherwise join it towards the root, mark it untracked, or run snapshot-only.", offer)
}

var plainName = regexp.MustCompile(`^[\pL\pN_.]+$`)

// asListed spells a table for a list in a pipeline file.
func asListed(table model.TableName) string {
	if plainName.MatchString(table.String()) {
		return table.String()
	}
	return strconv.Quote(table.String())
}

// traceClock finds the routes of the level's comparisons with the time. offered is set if other issues offer refreshAllOn already.
func (l *level) traceClock(offered bool) {
	for _, test := range l.statement.ClockTests {
		if test.Untracked {
			continue
		}
		if routes, found := l.traced.ClockRoutes(test); found {
			l.clockRoutes = append(l.clockRoutes, routes...)
			continue
		}
		switch watches, found := l.tracer.ClockWatches(test); {
		case found && len(l.entity.RefreshAllOn) > 0:
			l.clockWatches = append(l.clockWatches, watches...)
		case found && offered:
		default:
			l.flag(test.Pos, model.NoLineagePath.Issue("the rows for which this comparison changes with time cannot be traced to their roots").
				WithHint("Compare the time with the columns of one table that leads to the root, or run snapshot-only."))
		}
	}
}

// followedRoutes gives the routes that the changes of an occurrence take.
func (a *analyzer) followedRoutes(s *bound.Source) []lineage.Route {
	if !a.isTracked(s) || a.refreshesAll(s) {
		return nil
	}
	return a.routes[s]
}
