package bind

import (
	"slices"
	"strings"

	"github.com/rootstream/rootstream/services/internal/query"
	"github.com/rootstream/rootstream/services/internal/query/bound"
	"github.com/rootstream/rootstream/services/internal/query/syntax"
)

// mayEqual reports whether SQL Server may take two names for one. It ignores trailing spaces, and by the database's collation
// also case, accents and width.
func mayEqual(a, b string) bool {
	unusual := func(name string) bool {
		return strings.HasSuffix(name, " ") || strings.ContainsFunc(name, func(r rune) bool { return r < ' ' || r > '~' })
	}
	return strings.EqualFold(a, b) || unusual(a) || unusual(b)
}

// noteLookalikes marks the columns of the inner scopes that SQL Server may read in place of the outer column that a name was resolved to.
func (b *binder) noteLookalikes(ref *syntax.Column, at place) {
	found := at.block.Resolved[ref].Column.Source
	if b.Dialect != query.TSQL || found == nil {
		return
	}
	for s := at.scope; s != nil && !slices.Contains(s.Sources, found); s = s.Outer {
		for _, source := range s.Sources {
			if len(ref.Qualifier) > 0 && !mayEqual(source.Alias, ref.Qualifier[len(ref.Qualifier)-1]) {
				continue
			}
			for _, c := range source.AllColumns() {
				if mayEqual(c.Name(), ref.Name) && !slices.Contains(source.Shadowed, c) {
					source.Shadowed = append(source.Shadowed, c)
				}
			}
		}
	}
}

// looksLikeTable reports whether SQL Server may take a CTE's name for one by which the statement reads a table.
func (b *binder) looksLikeTable(name string) bool {
	return b.Dialect == query.TSQL &&
		slices.ContainsFunc(b.Sources, func(s *bound.Source) bool { return s.Table != nil && mayEqual(s.Name.Name, name) })
}
