package lineage

import (
	"slices"
	"strings"

	"github.com/rootstream/rootstream/services/internal/model"
	"github.com/rootstream/rootstream/services/internal/query/bound"
	"github.com/rootstream/rootstream/services/internal/query/solver"
	"github.com/rootstream/rootstream/services/internal/query/syntax"
)

// WhyLost explains why a table's occurrence has no route. matched and given are the level's parent link, if it has one.
func (l *Level) WhyLost(s *bound.Source, matched, given []*bound.Output) model.Issue {
	t := l.tracer
	if cause := l.found.Causes[s]; cause != "" {
		return model.NoLineagePath.Issue("a change of %s cannot be traced to its roots, because %s", s, cause)
	}
	var joined *bound.Source
	for _, c := range s.Block.Conditions {
		issue, other := t.obstacleIn(c, s)
		if issue != nil {
			return *issue
		}
		if joined == nil {
			joined = other
		}
	}
	if issue := t.obstacleInMembership(s); issue != nil {
		return *issue
	}
	for i, own := range matched[:len(given)] {
		if p := (solver.Pair{Near: own.Origin(), Far: given[i].Origin()}); p.Near.Source == s && p.Far.Source != nil {
			if issue := t.unlikeTypes(p, solver.Merges(s.Block)); issue != nil {
				return *issue
			}
			joined = p.Far.Source
		}
	}
	switch {
	case joined != nil:
		return model.NoLineagePath.Issue("%s is joined to %s, which does not lead to the root", s, joined)
	case t.Strict:
		return model.NoLineagePath.Issue("no equality leads from %s towards the root", s)
	}
	return model.NoLineagePath.Issue("no condition leads from %s towards the root", s)
}

// obstacleIn explains why a condition that seems to link a source to another cannot be used for a route. If it can, other is
// the source that it leads to.
func (t *Tracer) obstacleIn(c *bound.Condition, s *bound.Source) (_ *model.Issue, other *bound.Source) {
	governed := c.Governed(s.Block)
	governs := slices.Contains(governed, s)
	term := t.Orient(c.Term, s)
	if term != nil && c.Requires == nil {
		p, isPair := solver.PairOf(term)
		switch {
		case isPair && governs:
			return t.unlikeTypes(p, false), p.Far.Source
		case isPair && slices.Contains(governed, p.Far.Source):
			return new(model.NoLineagePath.Issue("%s is on the preserved side of an outer join, whose equality leads only out of %s",
				s, p.Far.Source)), nil
		case isPair:
			return nil, nil
		}
	}
	named := map[*bound.Source]bool{}
	for column := range c.Uses.Columns {
		named[column.Source] = true
	}
	switch {
	case !governs || !named[s] || len(named) < 2 || len(c.Uses.Sources) > 0:
		return nil, nil
	case t.Strict && (term != nil || c.Term == nil || c.Term.Op != syntax.Equal):
		return new(nonEquality(s)), nil
	case term != nil && len(solver.SourcesOf(solver.IsFar, term)) > 1:
		return new(model.NoLineagePath.Issue("%s is joined by a condition on more than two tables", s)), nil
	case term != nil && !solver.NeedsRealRows(solver.IsFar, func(other *bound.Source) bool { return other.Optional }, term):
		return new(model.NoLineagePath.Issue("%s is joined by a condition that may also hold where an outer join finds no row of %s",
			s, solver.SourcesOf(solver.IsFar, term)[0])), nil
	case term != nil:
		return nil, solver.SourcesOf(solver.IsFar, term)[0]
	}
	return nil, nil
}

func nonEquality(s *bound.Source) model.Issue {
	return model.NonEquiJoinSnapshotOnly.Issue("%s is joined by a condition that is no plain equality of two columns", s)
}

// obstacleInMembership explains why the strict rules do not follow x IN (SELECT y …) from the source of y.
func (t *Tracer) obstacleInMembership(s *bound.Source) *model.Issue {
	inner := s.Block
	if !t.Strict || inner.Usage != bound.AsIn {
		return nil
	}
	at := slices.IndexFunc(inner.Parent.Subqueries, func(subquery *bound.Subquery) bool { return subquery.Source.Inner == inner })
	if at < 0 {
		return nil
	}
	subquery := inner.Parent.Subqueries[at]
	for i, x := range subquery.Left[:min(len(subquery.Left), len(inner.Outputs))] {
		o := inner.Outputs[i]
		reads := false
		for c := range o.Uses.Columns {
			reads = reads || c.Source == s
		}
		switch y := o.Column; {
		case !reads:
		case x == nil || x.Kind != bound.ColumnTerm || y.Source != s || subquery.Kind == syntax.Quantified:
			return new(nonEquality(s))
		case !solver.StrictlyCorrelates(inner, i):
			return new(model.NoLineagePath.Issue("the subquery gives %s depending on rows with other values", y))
		case !subquery.UnknownIsFalse && (solver.MayBeNull(subquery, x) || y.Nullable()):
			return new(model.NoLineagePath.Issue("%s or %s can be NULL, so under NOT IN one row can change every root", x.Column, y).
				WithHint("Write NOT EXISTS, or add IS NOT NULL conditions."))
		default:
			if issue := t.unlikeTypes(solver.Pair{Near: y, Far: x.Column}, solver.Merges(inner)); issue != nil {
				return issue
			}
		}
	}
	return nil
}

// unlikeTypes gives the issue of an equality that a route would not compare as the statement does, or nil.
func (t *Tracer) unlikeTypes(p solver.Pair, grouped bool) *model.Issue {
	if !p.Near.Source.IsTable() || !p.Far.Source.IsTable() {
		return nil
	}
	near, other := p.Near.Stored().Type, p.Far.Stored().Type
	if t.Dialect.CanFollow(near, other) && (!grouped || t.Dialect.GroupsWithin(near, other)) {
		return nil
	}
	describe := func(t model.Type) string { return strings.TrimSpace(t.Name + " " + t.Collation) }
	return new(model.NoLineagePath.Issue("%s (%s) and %s (%s) are compared in a way that a change cannot be followed by",
		p.Near, describe(near), p.Far, describe(other)).
		WithHint("Give both columns the same type and collation, mark the table untracked, or run snapshot-only."))
}
