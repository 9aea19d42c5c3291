package analyze

import (
	"regexp"
	"slices"
	"strconv"

	"github.com/rootstream/rootstream/services/internal/lists"
	"github.com/rootstream/rootstream/services/internal/model"
	"github.com/rootstream/rootstream/services/internal/query/bind"
	"github.com/rootstream/rootstream/services/internal/query/lineage"
)

// trace finds the routes of each occurrence of a table, and of the clock. For each that needs one and has none, it records a
// reason for a snapshot-only verdict.
func (a *analyzer) trace() {
	a.tracer = &lineage.Tracer{Dialect: a.dialect, Strict: a.strict, Tracked: a.isTracked}
	for _, l := range a.levels {
		switch {
		case l.bound.Untraceable, l.parent != nil && l.parent.traced == nil:
			continue
		case l.parent == nil:
			l.traced = a.tracer.Root(l.name, l.bound, l.matched, lists.Map(l.matched, l.typed))
		default:
			l.traced = a.tracer.Child(l.name, l.bound, l.matched, l.parent.traced, l.given)
		}
		if a.strict {
			l.checkRootsStayApart()
		}
		for _, s := range l.sources() {
			l.traceSource(s)
		}
		l.traceClock()
	}
}

func (l *level) traceSource(s *bind.Source) {
	if !s.IsTable() {
		return
	}
	routes, found := l.traced.Routes(s)
	switch {
	case found:
		l.routes[s] = append([]lineage.Route{}, routes...)
	case !l.isTracked(s), l.refreshesAll(s):
	case !l.strict:
		l.flag(s.Pos, l.whyLost(s))
	case !s.Within(bind.AsValue):
		l.flag(s.Pos, l.traced.WhyLost(s, l.matched, l.given))
	}
}

// whyLost explains why an occurrence has no route, and offers refreshAllOn.
func (l *level) whyLost(s *bind.Source) model.Issue {
	issue := l.traced.WhyLost(s, l.matched, l.given)
	top := l.bound.Top
	if i := slices.IndexFunc(l.matched, func(o *bind.Output) bool { return o.Term == nil && o.Branches == nil }); i >= 0 {
		issue = model.NoLineagePath.Issue("a change of %s cannot be traced to its roots, because %q is part of the %s, "+
			"and is computed from several rows", s, l.matched[i].Label, l.matchedAs())
	}
	offer := "If each of its rows may bear on any document, add refreshAllOn: [" + asListed(s.Table.Name) + "] to the entity. "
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

func (l *level) traceClock() {
	for _, test := range l.bound.ClockTests {
		routes, found := l.traced.ClockRoutes(test)
		switch {
		case test.Untracked:
		case found:
			l.clockRoutes = append(l.clockRoutes, routes...)
		default:
			l.flag(test.Pos, model.NoLineagePath.Issue("the rows for which this comparison changes with time cannot be traced to their roots").
				WithHint("Compare the time with the columns of one table that leads to the root, or run snapshot-only."))
		}
	}
}

// followedRoutes gives the routes that the changes of an occurrence take.
func (a *analyzer) followedRoutes(s *bind.Source) []lineage.Route {
	if !a.isTracked(s) || a.refreshesAll(s) {
		return nil
	}
	return a.routes[s]
}
