package bind

import (
	"slices"
	"strings"

	"github.com/rootstream/rootstream/services/internal/model"
	"github.com/rootstream/rootstream/services/internal/query"
	"github.com/rootstream/rootstream/services/internal/query/bound"
	"github.com/rootstream/rootstream/services/internal/query/syntax"
)

func (b *binder) bindStar(item *syntax.Item, at place) {
	block, sources := at.block, at.block.Sources
	t := block.Setting.Text
	if item.Qualifier != nil {
		sources = b.named(t, item.Qualifier, at.scope, item.Start)
		if sources == nil {
			b.flagUnknownAlias(t, item.Start, item.Qualifier)
		}
	}
	// EXISTS reads no column, unless a limit counts the distinct rows.
	counted := block.Query.Select.Distinct && block.Query.Limit != nil
	unread := block.Usage == bound.AsExists && !counted && !block.Setting.IsBranch
	known := len(sources) > 0 && !slices.ContainsFunc(sources, func(s *bound.Source) bool { return s.Open })
	for _, s := range sources {
		s.Starred = s.Starred || unread || !known || b.Strict || t.View != nil
	}
	if block.Usage != bound.AsExists {
		b.flagStrict(t, item.Start, model.StarProjection.Issue("a star stands for columns that the statement does not list"))
	}
	if unread || !known || b.TooIntricate() {
		block.Incomplete = true
		return
	}
	expanded := &bound.Star{Item: item}
	var columns []bound.Column
	for _, s := range sources {
		columns = append(columns, b.starColumns(s, t)...)
	}
	if item.Qualifier == nil && !b.Strict {
		columns = b.joinedColumns(block.From, t)
	}
	for _, c := range columns {
		if c.Source.Merged[c.Index] == nil || item.Qualifier != nil {
			expanded.Outputs = append(expanded.Outputs, starOutput(c, item, block))
		}
	}
	block.Stars = append(block.Stars, expanded)
	if b.Strict && block.Usage != bound.AsExists {
		block.Incomplete = true
		return
	}
	for _, o := range expanded.Outputs {
		ref := &syntax.Column{Span: item.Span, Name: o.Label}
		if item.Qualifier != nil {
			ref.Qualifier = []string{o.Column.Source.Alias}
		}
		unclaimed := len(b.clocks)
		b.refer(ref, o.Column, place{block: block, uses: o.Uses})
		o.Expr, o.Column, o.Clock = ref, block.Resolved[ref].Column, len(b.clocks) > unclaimed
		b.clocks = b.clocks[:unclaimed]
		at.uses.Include(o.Uses)
	}
	block.Outputs = append(block.Outputs, expanded.Outputs...)
	if len(block.Outputs) > syntax.MaxColumns {
		b.flag(t, item.Start, model.LimitExceeded.Issue("the statement selects more than %d columns", syntax.MaxColumns))
		block.Outputs = block.Outputs[:syntax.MaxColumns]
		b.unfoldedSize = maxUnfoldedSize + 1
	}
}

// joinedColumns gives the columns of a join in the database's own order, which a list of column names and a set operation rely
// on. PostgreSQL puts the columns of USING first, and SQLite leaves each where the left side has it.
func (b *binder) joinedColumns(j *bound.Join, t *bound.Text) []bound.Column {
	if j.Left == nil {
		return b.starColumns(j.Sources[0], t)
	}
	var first []bound.Column
	left, right := b.joinedColumns(j.Left, t), b.joinedColumns(j.Right, t)
	for _, pair := range j.Using {
		i := slices.Index(left, pair[0])
		if i < 0 {
			continue
		}
		right = slices.DeleteFunc(right, func(c bound.Column) bool { return c == pair[1] })
		if j.Kind == syntax.Right {
			left[i] = pair[1]
		}
		if b.Dialect == query.Postgres {
			first = append(first, left[i])
			left = slices.Delete(left, i, i+1)
		}
	}
	return slices.Concat(first, left, right)
}

// named gives the sources that a qualifier names, in the nearest scope that has any.
func (b *binder) named(t *bound.Text, qualifier []string, from *bound.Scope, pos int) []*bound.Source {
	for s := from; s != nil; s = s.Outer {
		if sources := b.qualified(t, qualifier, s, pos); sources != nil {
			return sources
		}
	}
	return nil
}

func starOutput(c bound.Column, item *syntax.Item, block *bound.Block) *bound.Output {
	o := &bound.Output{
		Label: c.Name(), Pos: block.Setting.Text.Position(item.Start), Uses: bound.NewUses(), Plain: true, Column: c, Block: block, SQL: c.SQL(),
	}
	if c.Source.Coalesced[c.Index] != nil && item.Qualifier == nil {
		o.SQL = c.Source.Dialect.Spell(c.Name())
	}
	return o
}

// starColumns gives the columns that a star stands for in a source. Of a table or view that the user's own text names, those
// are the ones that the model has fixed.
func (b *binder) starColumns(s *bound.Source, t *bound.Text) []bound.Column {
	columns := s.AllColumns()
	if s.Table == nil || t.View != nil || b.Strict {
		return columns
	}
	isFor := func(star model.Star) bool { return star.Table == s.Table.Name }
	used := model.Star{Table: s.Table.Name}
	if i := slices.IndexFunc(b.Stars, isFor); i >= 0 {
		columns = slices.DeleteFunc(columns, func(c bound.Column) bool { return !slices.Contains(b.Stars[i].Columns, c.Stored().Name) })
	}
	for _, c := range columns {
		used.Columns = append(used.Columns, c.Stored().Name)
	}
	if !slices.ContainsFunc(b.Starred, isFor) {
		b.Starred = append(b.Starred, used)
	}
	return columns
}

// expandStars replaces each star of a block by its columns, so that a new column of a table cannot change the statement.
// Among a level's own columns, one whose label is already taken gets its table's alias as a prefix.
func (b *binder) expandStars(block *bound.Block) {
	t := block.Setting.Text
	if block.Stars == nil || t.View != nil || block.Usage == bound.AsExists && b.Strict {
		return
	}
	written := slices.DeleteFunc(slices.Clone(block.Outputs), func(o *bound.Output) bool { return o.SQL != "" })
	taken := b.byLabel(written)
	for _, s := range block.Stars {
		var items []string
		for _, o := range s.Outputs {
			item := o.SQL
			if block.Usage == bound.AsLevel || b.Strict {
				item += b.relabel(o, taken)
			}
			items = append(items, item)
		}
		list := strings.Join(items, ", ")
		b.unfoldedSize += len(list)
		switch {
		case slices.ContainsFunc(s.Outputs, (*bound.Output).LacksName):
		case !b.Strict:
			t.Change(s.Item.Span, bound.InItems, bound.Fixed(list))
		case len(list) <= syntax.MaxBytes:
			b.StarCures = append(b.StarCures, Cure{s.Item.Span, list})
		}
	}
}

// relabel makes an output's label unique, and gives the AS clause that it then needs.
func (b *binder) relabel(o *bound.Output, taken map[string]*bound.Output) string {
	name, prefix := o.Label, "_"
	if o.Column.Source != nil {
		prefix = o.Column.Source.Alias + "_"
	}
	for taken[b.Dialect.Fold(o.Label)] != nil {
		o.Label = prefix + o.Label
	}
	taken[b.Dialect.Fold(o.Label)] = o
	if o.Label == name {
		return ""
	}
	return " AS " + b.Dialect.Spell(o.Label)
}

// readWholeRow binds PostgreSQL's use of a source's alias as a value. It reports false if no source has that alias.
func (b *binder) readWholeRow(span syntax.Span, qualifier []string, at place) bool {
	t := at.block.Setting.Text
	sources := b.named(t, qualifier, at.scope, span.Start)
	if sources == nil {
		return false
	}
	s := sources[0]
	s.Starred = true
	columns := b.starColumns(s, t)
	var items []string
	for _, c := range columns {
		at.uses.Read(c)
		items = append(items, c.SQL())
		if inner := c.Output(); inner != nil && inner.Clock {
			b.refuseClock(t.Position(span.Start))
		}
	}
	if len(columns) < len(s.Columns) && s.Table != nil {
		// The row keeps to the columns that the model has fixed. It stays NULL where an outer join finds no row.
		row := b.generate()
		fixedRow := "(SELECT " + row + " FROM (SELECT " + strings.Join(items, ", ") + ") AS " + row + " WHERE NOT " + row + " IS NULL)"
		t.Change(span, bound.InItems, bound.Fixed(fixedRow))
	}
	return true
}
