package analyze

import (
	"slices"
	"strings"

	"github.com/rootstream/rootstream/services/internal/model"
	"github.com/rootstream/rootstream/services/internal/query"
	"github.com/rootstream/rootstream/services/internal/query/bound"
	"github.com/rootstream/rootstream/services/internal/query/syntax"
)

// A tableUse is a table or view of the catalog with its occurrences in the model.
type tableUse struct {
	table   *query.Table
	sources []*bound.Source
	// level is that of its first occurrence.
	level *level
	// untracked and refreshesAll are set when the entity lists it under untrackedTables or refreshAllOn.
	untracked, refreshesAll bool
	// tracked is set when the changes of any of its occurrences are followed.
	tracked bool
	// needsOldValues is set if the table's BeforeImageCure has to be run.
	needsOldValues bool
}

// flag records an issue at the table's first occurrence.
func (t *tableUse) flag(issue model.Issue) { t.level.flag(t.sources[0].Pos, issue) }

// unfolded reports whether it is a view that is followed through its definition.
func (t *tableUse) unfolded() bool { return !slices.ContainsFunc(t.sources, (*bound.Source).IsTable) }

func (a *analyzer) gatherTables() {
	uses := map[model.TableName]*tableUse{}
	for _, l := range a.levels {
		for _, s := range l.sources() {
			if s.Table == nil {
				continue
			}
			name := s.Table.Name
			if uses[name] == nil {
				uses[name] = &tableUse{table: s.Table, level: l}
				a.tables = append(a.tables, uses[name])
			}
			a.useOf[s] = uses[name]
			uses[name].sources = append(uses[name].sources, s)
		}
	}
	if a.catalog == nil {
		return
	}
	for _, text := range a.entity.UntrackedTables {
		if t := a.listed("untrackedTables", text); t != nil {
			t.untracked = true
		}
	}
	for _, text := range a.entity.RefreshAllOn {
		if t := a.listed("refreshAllOn", text); t != nil && t.untracked {
			a.suspectSetting(model.InvalidDefinition.Issue("%s is in both untrackedTables and refreshAllOn", t.table.Name).
				WithHint("Take it out of one of the lists."))
		} else if t != nil {
			t.refreshesAll = true
		}
	}
	for _, t := range a.tables {
		t.tracked = slices.ContainsFunc(t.sources, a.isTracked)
	}
}

// isTracked reports whether the changes of an occurrence are followed, by a route or by a refresh.
func (a *analyzer) isTracked(s *bound.Source) bool {
	return s.IsTable() && !s.Untracked && !a.useOf[s].untracked
}

// refreshesAll reports whether a change of an occurrence refreshes every document. A view is listed for all its tables.
func (a *analyzer) refreshesAll(s *bound.Source) bool {
	return s != nil && (a.useOf[s].refreshesAll || a.refreshesAll(s.View))
}

// parseListed reads a table's name from a list of the entity, with or without quotes.
func (a *analyzer) parseListed(text string) query.Name {
	parts, ok := syntax.ParseName(a.dialect.Syntax(), text)
	if !ok {
		parts = strings.Split(text, ".")
	}
	return query.NameOf(parts)
}

// names reports whether a listed name, which may leave parts out, stands for a full one.
func (a *analyzer) names(listed, name query.Name, same func(a, b string) bool) bool {
	sameSchema := listed.Schema == "" || same(name.Schema, listed.Schema) || a.dialect == query.SQLite
	return same(name.Name, listed.Name) && sameSchema && (listed.Database == "" || same(name.Database, listed.Database))
}

// listsAsUntracked reports whether untrackedTables has a view, under its own name or the one that a statement gives it.
func (a *analyzer) listsAsUntracked(view *query.Table, as query.Name) bool {
	return slices.ContainsFunc(a.entity.UntrackedTables, func(text string) bool {
		listed := a.parseListed(text)
		return a.names(listed, query.Name(view.Name), strings.EqualFold) || a.names(listed, as, strings.EqualFold)
	})
}

// listed finds the table that an entry of a list names, as the catalog or a statement spells it. It gives nil, and records
// an issue, unless there is exactly one.
func (a *analyzer) listed(list, text string) *tableUse {
	want := a.parseListed(text)
	matching := func(same func(a, b string) bool) []*tableUse {
		return slices.DeleteFunc(slices.Clone(a.tables), func(t *tableUse) bool {
			return !a.names(want, query.Name(t.table.Name), same) &&
				!slices.ContainsFunc(t.sources, func(s *bound.Source) bool { return a.names(want, s.Name, same) })
		})
	}
	found := matching(func(a, b string) bool { return a == b })
	if len(found) == 0 {
		found = matching(strings.EqualFold)
	}
	if len(found) > 1 && want.Database == "" {
		found = slices.DeleteFunc(found, func(t *tableUse) bool { return t.table.OtherDatabase })
	}
	if len(found) == 1 {
		return found[0]
	}
	a.suspectSetting(model.InvalidDefinition.Issue("%s names %q, which is not exactly one of the tables that the model reads",
		list, syntax.Excerpt(text)).
		WithHint("Write it as schema.table, or remove it from the list."))
	return nil
}

func (a *analyzer) suspectSetting(issue model.Issue) {
	issue.Entity = a.entity.Name
	a.suspected = append(a.suspected, issue)
}
