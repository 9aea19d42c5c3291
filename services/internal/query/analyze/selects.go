package analyze

import (
	"slices"
	"strings"

	"github.com/rootstream/rootstream/services/internal/lists"
	"github.com/rootstream/rootstream/services/internal/model"
	"github.com/rootstream/rootstream/services/internal/query"
	"github.com/rootstream/rootstream/services/internal/query/bound"
)

// This file works out what a login must be granted. The login may not see the tables yet, so the statements' text must be enough.

// selected gives the names of the columns that a login needs for an occurrence, or nil if it needs all of them.
func (l *level) selected(s *bound.Source) []string {
	// Outside T-SQL, an unresolved name may refer to a table's whole row.
	if s.Starred || l.dialect != query.TSQL && l.opaque() {
		return nil
	}
	names := slices.Concat(lists.Map(s.ReadColumns(), bound.Column.Name), s.Possible)
	if len(names) > 0 {
		return slices.Compact(slices.Sorted(slices.Values(names)))
	}
	// If a statement names no column of a table, as with COUNT(*), SQL Server requires permission on all of them.
	if l.dialect == query.TSQL {
		return nil
	}
	return []string{}
}

func (a *analyzer) selects() (selects []query.TableRead) {
	for _, l := range a.levels {
		for _, s := range l.sources() {
			if s.Name.Name == "" {
				continue
			}
			columns := l.selected(s)
			if s.Table != nil {
				selects = append(selects, query.TableRead{Name: s.Table.Name, Columns: columns})
			}
			selects = append(selects, query.TableRead{Name: model.TableName(s.Name), Columns: columns})
		}
	}
	return selects
}

func (a *analyzer) unseen() (names []model.TableName) {
	untracked := lists.Map(a.entity.UntrackedTables, a.parseListed)
	for _, l := range a.levels {
		for _, s := range l.sources() {
			mayBe := func(name query.Name) bool {
				sameSchema := name.Schema == "" || s.Name.Schema == "" || strings.EqualFold(name.Schema, s.Name.Schema)
				return sameSchema && strings.EqualFold(name.Name, s.Name.Name)
			}
			if s.Name.Name != "" && s.Table == nil && !s.Untracked && !slices.ContainsFunc(untracked, mayBe) {
				names = lists.AppendNew(names, model.TableName(s.Name))
			}
		}
	}
	return names
}
