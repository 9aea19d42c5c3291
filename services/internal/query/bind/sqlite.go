package bind

import (
	"slices"
	"strings"

	"github.com/rootstream/rootstream/services/internal/query"
	"github.com/rootstream/rootstream/services/internal/query/bound"
	"github.com/rootstream/rootstream/services/internal/query/syntax"
)

// This file has what only SQLite makes of names and keys.

func isRowID(name string) bool {
	return slices.Contains([]string{"rowid", "_rowid_", "oid"}, strings.ToLower(name))
}

// resolveAsRowID binds rowid to the INTEGER PRIMARY KEY of the only table among the sources, and reports whether it has. The column is
// written in its place, since a derived table that may replace the table has no rowid.
func (b *binder) resolveAsRowID(ref *syntax.Column, sources []*bound.Source, at place) bool {
	if b.Dialect != query.SQLite || b.Strict || !isRowID(ref.Name) {
		return false
	}
	tables := slices.DeleteFunc(slices.Clone(sources), func(s *bound.Source) bool { return !s.IsTable() })
	if len(tables) != 1 || !tables[0].Table.KeyIsRowID {
		return false
	}
	key := tables[0].PrimaryKey()[0]
	at.block.Setting.Text.Adapt(ref.Span, bound.Fixed(key.SQL()))
	b.refer(ref, key, at)
	return true
}

// labelRowID keeps the label of an item that is a rowid.
func (b *binder) labelRowID(item *syntax.Item, o *bound.Output) {
	if b.Dialect == query.SQLite && item.Alias == "" && o.Column.Source != nil && isRowID(o.Label) && !isRowID(o.Column.Name()) {
		o.Block.Setting.Text.Adapt(syntax.At(item.End), bound.Fixed(" AS "+b.Dialect.Spell(o.Label)))
	}
}

// noteQuotedString records a name that stands for no column, if SQLite reads it as a string. A whole item without a label is more
// likely a misspelled column. A source may also have columns that are not listed: those of functions, and of unlabelled expressions.
func (b *binder) noteQuotedString(ref *syntax.Column, at place) {
	if !ref.MayBeString || isRowID(ref.Name) || at.block.Setting.Text.View != nil || slices.Contains(b.QuotedStrings, ref) {
		return
	}
	isUnlabelled := func(item syntax.Item) bool { return item.Expr == ref && item.Alias == "" }
	if s := at.block.Query.Select; s != nil && !at.block.Setting.IsBranch && slices.ContainsFunc(s.Items, isUnlabelled) {
		return
	}
	isHidden := strings.EqualFold(ref.Name, "json") || strings.EqualFold(ref.Name, "root")
	mayHave := func(s *bound.Source) bool { return len(s.Unnamed) > 0 || s.Function != nil && isHidden }
	for scope := at.scope; scope != nil; scope = scope.Outer {
		if slices.ContainsFunc(scope.Sources, mayHave) {
			return
		}
	}
	b.QuotedStrings = append(b.QuotedStrings, ref)
}

// DropAffinities takes the affinity away from the columns of a root key whose branches have different ones. Whether '01' equals 1 in
// such a column is up to SQLite's plan. Without an affinity each key equals only itself, as its branch has it.
func (s *Statement) DropAffinities(key []*bound.Output) {
	d, top := s.binder.Dialect, s.Top
	if d != query.SQLite {
		return
	}
	for _, o := range key {
		types := o.Types()
		for _, t := range types {
			if t.Collation != types[0].Collation {
				o.Unconverted = false
				break
			}
			o.Unconverted = o.Unconverted || !d.ComparesAlike(t, types[0])
		}
	}
	if !slices.ContainsFunc(key, func(o *bound.Output) bool { return o.Unconverted }) {
		return
	}
	var items []string
	for _, o := range top.Outputs {
		item := d.Quote(o.Label)
		if o.Unconverted {
			item = "+" + item + " AS " + item
		}
		items = append(items, item)
	}
	top.Setting.Text.Change(syntax.At(top.Query.Start), bound.InItems, bound.Fixed("SELECT "+strings.Join(items, ", ")+" FROM ("))
	top.Setting.Text.Change(syntax.At(top.Query.End), bound.InOrder, bound.Fixed(")"))
}
