package bound

import (
	"regexp"
	"slices"
	"strings"

	"github.com/rootstream/rootstream/services/internal/query"
	"github.com/rootstream/rootstream/services/internal/query/syntax"
)

// Restrict keeps a table's occurrence to the rows that meet a condition, and reports whether it could. condition is given the
// spelling of a column, and may give nothing.
func (s *Source) Restrict(condition func(spell func(Column) string) string) bool {
	b, sql := s.Block, condition(Column.SQL)
	t, where := b.Setting.Text, b.Query.Select.WhereSpan
	switch {
	case sql == "":
		return false
	case !s.Optional && !b.Pivots && b.Query.Select.Where == nil:
		b.addWhere(sql)
	case !s.Optional && !b.Pivots && !s.needsFence():
		t.Change(syntax.At(where.Start), inWhere, Fixed("("))
		t.Change(syntax.At(where.End), inWhere, Fixed(") AND "+sql))
	case b.Aggregated && s.Dialect == query.Postgres, s.Written.Alias.Columns != nil:
		// A derived table in its place would have no primary key, by which GROUP BY may vouch for its other columns.
		return false
	default:
		s.replaceBy(sql)
	}
	return true
}

// needsFence reports whether SQLite could prefer a condition of the user's own to ours. Without statistics it takes any indexed
// equality, such as status = 'open', to be more selective than a list. The step of a recursive query is driven by its earlier rows.
func (s *Source) needsFence() bool {
	b := s.Block
	isStep := slices.ContainsFunc(b.Sources, func(s *Source) bool { return s.Recurs })
	return s.Dialect == query.SQLite && b.Query.Select.Where != nil && !isStep
}

// Imply adds, beside one of the block's conditions, another that is true wherever that one is. It reports false if a column of the
// new condition cannot be named there.
func (b *Block) Imply(c *Condition, implied *Term) bool {
	if c.Expr == nil || slices.ContainsFunc(implied.Sources(), func(s *Source) bool { return !b.sees(s) }) {
		return false
	}
	sql := implied.SQL(func(leaf *Term) string { return leaf.Column.SQL() })
	b.Setting.Text.Change(syntax.At(c.Expr.Bounds().End), InFrom, Fixed(" AND "+sql))
	return true
}

// sees reports whether a source's alias stands for it in the block.
func (b *Block) sees(s *Source) bool {
	hides := func(other *Source) bool { return other != s && b.Dialect.Fold(other.Alias) == b.Dialect.Fold(s.Alias) }
	for ; b != nil && s.Alias != "" && !slices.ContainsFunc(b.Sources, hides); b = b.Parent {
		if slices.Contains(b.Sources, s) {
			return true
		}
	}
	return false
}

var materializedHead = regexp.MustCompile(`(?i)\bAS\s+MATERIALIZED\s*\(\s*$`)

// IsMaterialized reports whether the block is the query of a CTE that asks to be computed by itself.
func (b *Block) IsMaterialized() bool {
	return b.Setting.Defines != nil && materializedHead.MatchString(b.Setting.Text.SQL[:b.Query.Start])
}

// addWhere adds a condition to a SELECT that has no WHERE clause of its own.
func (b *Block) addWhere(condition string) {
	if b.addedWhere == nil {
		b.Setting.Text.Change(b.Query.Select.WhereSpan, inWhere, func(*Renderer) string {
			return " WHERE " + strings.Join(b.addedWhere, " AND ")
		})
	}
	b.addedWhere = append(b.addedWhere, condition)
}

// replaceBy puts a derived table of the rows that meet a condition in the table's place.
func (s *Source) replaceBy(condition string) {
	columns := s.ReadColumns()
	if s.Starred || columns == nil {
		columns = s.AllColumns()
	}
	var items []string
	for _, c := range columns {
		items = append(items, c.SQL())
	}
	alias, t := s.Dialect.Spell(s.Alias), s.Block.Setting.Text
	table := s.Dialect.QuoteTable(s.Table.Name)
	if s.Written.Only {
		table = "ONLY " + table
	}
	rows := "SELECT " + strings.Join(items, ", ") + " FROM " + table + " AS " + alias + " WHERE " + condition
	if s.needsFence() {
		rows += " LIMIT -1" // This keeps other conditions out of the derived table.
	}
	t.edits = slices.DeleteFunc(t.edits, func(e edit) bool { return e.Span == s.Written.Whole })
	t.Change(s.Written.Whole, InFrom, Fixed("("+rows+") AS "+alias))
	s.Replaced = true
}
