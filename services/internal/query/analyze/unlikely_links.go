package analyze

import (
	"slices"

	"github.com/rootstream/rootstream/services/internal/model"
	"github.com/rootstream/rootstream/services/internal/query"
	"github.com/rootstream/rootstream/services/internal/query/bound"
	"github.com/rootstream/rootstream/services/internal/query/syntax"
)

// warnOfLinks warns of the parent links and joins that contradict a foreign key, or tie a row to itself.
func (a *analyzer) warnOfLinks(db Inspector) {
	if a.strict {
		return
	}
	keys := foreignKeys{tables: map[model.TableName]*query.Table{}, lookUp: db.Lookup}
	for _, t := range a.tables {
		keys.tables[t.table.Name] = t.table
	}
	for _, l := range a.levels {
		if l.parent != nil && !l.warnOfParentLink(keys) {
			l.warnOfOwnRow(keys)
		}
		l.warnOfJoins(keys)
	}
}

// originOf gives the table's column that a column passes on unchanged. It reports false if there is none, or several.
func originOf(c bound.Column) (query.ColumnRef, bool) {
	if c.Source == nil || len(c.Types()) != 1 {
		return query.ColumnRef{}, false
	}
	if inner := c.Output(); inner != nil {
		c = inner.Origin()
	}
	if c.Source == nil {
		return query.ColumnRef{}, false
	}
	return query.ColumnRef{Table: c.Source.Table.Name, Column: c.Stored().Name}, true
}

// linked gives the tables' columns behind a pair of the parent link.
func (l *level) linked(i int) (own, given query.ColumnRef, ok bool) {
	own, ownKnown := originOf(l.matched[i].Column)
	given, givenKnown := originOf(l.given[i].Column)
	return own, given, ownKnown && givenKnown && l.matched[i].Branches == nil && l.given[i].Branches == nil
}

// warnOfParentLink reports whether it has warned.
func (l *level) warnOfParentLink(keys foreignKeys) bool {
	for i, link := range l.definition.ParentLink {
		own, given, ok := l.linked(i)
		if !ok {
			continue
		}
		byKey := l.parent.labelled(link.ParentColumn) == nil
		reason := keys.contradiction(own, given, byKey)
		if reason == "" {
			continue
		}
		issue := model.UnlikelyLink.Issue("parentLink pairs %s with %s, but %s", spell(own), spell(given), reason)
		if byKey {
			issue = model.UnlikelyLink.Issue("level %s has no label %q, so parentLink pairs %s with its key %s, but %s",
				l.parent.name, syntax.Excerpt(link.ParentColumn), spell(own), spell(given), reason)
		}
		l.flag(l.matched[i].Pos, withLikelyLink(issue, keys.likelyLink(own.Table, given.Table)))
		return true
	}
	return false
}

func withLikelyLink(issue model.Issue, link string) model.Issue {
	if link == "" {
		return issue
	}
	return issue.WithHint("The likely link is %s.", link)
}

// warnOfOwnRow warns of a child level whose only row is the one that its parent's item comes from.
func (l *level) warnOfOwnRow(keys foreignKeys) {
	for i := range l.matched {
		if own, given, ok := l.linked(i); !ok || own != given || !slices.Contains(l.parent.key, l.given[i]) {
			return
		}
	}
	top, source := l.statement.Top, l.anchor()
	inLink := func(c bound.Column) bool {
		return slices.ContainsFunc(l.matched, func(o *bound.Output) bool { return o.Origin() == c })
	}
	if top.Aggregated || top.Query.Limit != nil || !source.HasUniqueKey(inLink) ||
		!top.IdentifiedBy(func(o *bound.Output) bool { return slices.Contains(l.matched, o) }) {
		return
	}
	table := source.Table.Name
	issue := model.UnlikelyLink.Issue("parentLink ties each row of %s to itself", table)
	// A second occurrence of a table shows that the level leads on to other rows.
	joins := slices.ContainsFunc(l.sources(), func(s *bound.Source) bool { return s.IsTable() && s != source })
	rejoins := slices.ContainsFunc(l.sources(), func(s *bound.Source) bool { return s.IsTable() && s != source && s.Table.Name == table })
	isArray, likely := l.definition.Cardinality != model.One, keys.likelyLink(table, table)
	switch {
	case likely != "" && !rejoins && (isArray || l.repeatsParent()):
		l.flag(l.matched[0].Pos, withLikelyLink(issue, likely))
	case isArray && !joins:
		issue = issue.WithHint("Link by the column that refers to the parent. For more columns of the same row, set cardinality: ONE.")
		l.flag(l.matched[0].Pos, issue)
	}
}

// repeatsParent reports whether the level selects only columns that its parent selects too.
func (l *level) repeatsParent() bool {
	return !slices.ContainsFunc(l.statement.Top.Outputs, func(o *bound.Output) bool {
		own, ok := originOf(o.Column)
		return !ok || !slices.ContainsFunc(l.parent.statement.Top.Outputs, func(other *bound.Output) bool {
			theirs, _ := originOf(other.Column)
			return theirs == own
		})
	})
}

// warnOfJoins judges the equalities between the sources of the level's own text. Those in a view are its author's business.
func (l *level) warnOfJoins(keys foreignKeys) {
	seen, told := map[*bound.Block]bool{}, map[string]bool{}
	for _, s := range l.sources() {
		if s.View != nil || seen[s.Block] {
			continue
		}
		seen[s.Block] = true
		for _, c := range s.Block.Conditions {
			if issue, found := judgeEquality(c, keys); found && !told[issue.Message] {
				told[issue.Message] = true
				l.flag(max(c.Term.Args[0].Column.Source.Pos, c.Term.Args[1].Column.Source.Pos), issue)
			}
		}
	}
}

func judgeEquality(c *bound.Condition, keys foreignKeys) (issue model.Issue, found bool) {
	if c.Term == nil || c.Term.Op != syntax.Equal || len(c.Term.Args) != 2 {
		return issue, false
	}
	left, right := c.Term.Args[0], c.Term.Args[1]
	if left.Kind != bound.ColumnTerm || right.Kind != bound.ColumnTerm || left.Column.Source == right.Column.Source {
		return issue, false
	}
	a, aKnown := originOf(left.Column)
	b, bKnown := originOf(right.Column)
	if !aKnown || !bKnown {
		return issue, false
	}
	if reason := keys.contradiction(a, b, false); reason != "" {
		issue = model.UnlikelyLink.Issue("%s = %s joins %s to %s, but %s", left.Column, right.Column, spell(a), spell(b), reason)
		return withLikelyLink(issue, keys.likelyLink(a.Table, b.Table)), true
	}
	// A table is often joined to a derived table or a subquery on itself, to add or to filter by what that computes.
	joinsTables := c.Join != nil && left.Column.Source.IsTable() && right.Column.Source.IsTable()
	if !joinsTables || a != b || !keys.isPrimaryKey(a) {
		return issue, false
	}
	likely := keys.likelyLink(a.Table, a.Table)
	issue = model.UnlikelyLink.Issue("%s = %s joins each row of %s to itself", left.Column, right.Column, a.Table)
	return withLikelyLink(issue, likely), likely != ""
}
