package bind

import (
	"slices"
	"strings"

	"github.com/rootstream/rootstream/services/internal/model"
	"github.com/rootstream/rootstream/services/internal/query"
	"github.com/rootstream/rootstream/services/internal/query/syntax"
)

// A star is a * of a select list, with the outputs that it stands for.
type star struct {
	item    *syntax.Item
	outputs []*Output
}

func (b *binder) bindStar(item *syntax.Item, at place) {
	block, sources := at.block, at.block.Sources
	t := block.setting.text
	if item.Qualifier != nil {
		sources = b.named(t, item.Qualifier, at.scope, item.Start)
		if sources == nil {
			b.flagUnknownAlias(t, item.Start, item.Qualifier)
		}
	}
	// EXISTS reads no column, unless a limit counts the distinct rows.
	counted := block.Query.Select.Distinct && block.Query.Limit != nil
	unread := block.Usage == AsExists && !counted && !block.setting.isBranch
	known := len(sources) > 0 && !slices.ContainsFunc(sources, func(s *Source) bool { return s.Open })
	for _, s := range sources {
		s.Starred = s.Starred || unread || !known || b.Strict || t.view != nil
	}
	if block.Usage != AsExists {
		b.flagStrict(t, item.Start, model.StarProjection.Issue("a star stands for columns that the statement does not list"))
	}
	if unread || !known || b.TooIntricate() {
		block.Incomplete = true
		return
	}
	expanded := &star{item: item}
	var columns []Column
	for _, s := range sources {
		columns = append(columns, b.starColumns(s, t)...)
	}
	if item.Qualifier == nil && !b.Strict {
		columns = b.joinedColumns(block.From, t)
	}
	for _, c := range columns {
		if c.Source.merged[c.Index] == nil || item.Qualifier != nil {
			expanded.outputs = append(expanded.outputs, starOutput(c, item, block))
		}
	}
	block.stars = append(block.stars, expanded)
	if b.Strict && block.Usage != AsExists {
		block.Incomplete = true
		return
	}
	for _, o := range expanded.outputs {
		ref := &syntax.Column{Span: item.Span, Name: o.Label}
		if item.Qualifier != nil {
			ref.Qualifier = []string{o.Column.Source.Alias}
		}
		unclaimed := len(b.clocks)
		b.refer(ref, o.Column, place{block: block, uses: o.Uses})
		o.expr, o.Column, o.clock = ref, block.resolved[ref].column, len(b.clocks) > unclaimed
		b.clocks = b.clocks[:unclaimed]
		at.uses.Include(o.Uses)
	}
	block.Outputs = append(block.Outputs, expanded.outputs...)
	if len(block.Outputs) > syntax.MaxColumns {
		b.flag(t, item.Start, model.LimitExceeded.Issue("the statement selects more than %d columns", syntax.MaxColumns))
		block.Outputs = block.Outputs[:syntax.MaxColumns]
		b.unfoldedSize = maxUnfoldedSize + 1
	}
}

// joinedColumns gives the columns of a join in the database's own order, which a list of column names and a set operation rely
// on. PostgreSQL puts the columns of USING first, and SQLite leaves each where the left side has it.
func (b *binder) joinedColumns(j *Join, t *text) []Column {
	if j.Left == nil {
		return b.starColumns(j.Sources[0], t)
	}
	var first []Column
	left, right := b.joinedColumns(j.Left, t), b.joinedColumns(j.Right, t)
	for _, pair := range j.using {
		i := slices.Index(left, pair[0])
		if i < 0 {
			continue
		}
		right = slices.DeleteFunc(right, func(c Column) bool { return c == pair[1] })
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
func (b *binder) named(t *text, qualifier []string, from *scope, pos int) []*Source {
	for s := from; s != nil; s = s.outer {
		if sources := b.qualified(t, qualifier, s, pos); sources != nil {
			return sources
		}
	}
	return nil
}

func starOutput(c Column, item *syntax.Item, block *Block) *Output {
	o := &Output{
		Label: c.Name(), Pos: block.setting.text.position(item.Start), Uses: NewUses(), Plain: true, Column: c, block: block, sql: c.sql(),
	}
	if c.Source.coalesced[c.Index] != nil && item.Qualifier == nil {
		o.sql = c.Source.dialect.Spell(c.Name())
	}
	return o
}

// starColumns gives the columns that a star stands for in a source. Of a table or view that the user's own text names, those
// are the ones that the model has fixed.
func (b *binder) starColumns(s *Source, t *text) []Column {
	columns := s.allColumns()
	if s.Table == nil || t.view != nil || b.Strict {
		return columns
	}
	isFor := func(star model.Star) bool { return star.Table == s.Table.Name }
	used := model.Star{Table: s.Table.Name}
	if i := slices.IndexFunc(b.Stars, isFor); i >= 0 {
		columns = slices.DeleteFunc(columns, func(c Column) bool { return !slices.Contains(b.Stars[i].Columns, c.Stored().Name) })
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
func (b *binder) expandStars(block *Block) {
	t := block.setting.text
	if block.stars == nil || t.view != nil || block.Usage == AsExists && b.Strict {
		return
	}
	written := slices.DeleteFunc(slices.Clone(block.Outputs), func(o *Output) bool { return o.sql != "" })
	taken := b.byLabel(written)
	for _, s := range block.stars {
		var items []string
		for _, o := range s.outputs {
			item := o.sql
			if block.Usage == AsLevel || b.Strict {
				item += b.relabel(o, taken)
			}
			items = append(items, item)
		}
		list := strings.Join(items, ", ")
		b.unfoldedSize += len(list)
		switch {
		case slices.ContainsFunc(s.outputs, (*Output).LacksName):
		case !b.Strict:
			t.change(s.item.Span, inItems, fixed(list))
		case len(list) <= syntax.MaxBytes:
			b.StarCures = append(b.StarCures, Cure{s.item.Span, list})
		}
	}
}

// relabel makes an output's label unique, and gives the AS clause that it then needs.
func (b *binder) relabel(o *Output, taken map[string]*Output) string {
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

// LacksName reports whether the output is a star's column that cannot be named, because it has no name or shares it with another.
func (o *Output) LacksName() bool {
	return o.sql != "" && o.Column.Source != nil && !o.Column.hasName()
}

func (c Column) hasName() bool {
	s := c.Source
	if s.Table != nil {
		return true
	}
	return !s.unnamed[c.Index] && len(s.folded[s.dialect.Fold(c.Name())]) == 1
}

// readWholeRow binds PostgreSQL's use of a source's alias as a value. It reports false if no source has that alias.
func (b *binder) readWholeRow(span syntax.Span, qualifier []string, at place) bool {
	t := at.block.setting.text
	sources := b.named(t, qualifier, at.scope, span.Start)
	if sources == nil {
		return false
	}
	s := sources[0]
	s.Starred = true
	columns := b.starColumns(s, t)
	var items []string
	for _, c := range columns {
		at.uses.read(c)
		items = append(items, c.sql())
		if inner := c.Output(); inner != nil && inner.clock {
			b.refuseClock(t.position(span.Start))
		}
	}
	if len(columns) < len(s.Columns) && s.Table != nil {
		// The row keeps to the columns that the model has fixed. It stays NULL where an outer join finds no row.
		row := b.generate()
		t.change(span, inItems, fixed("(SELECT "+row+" FROM (SELECT "+strings.Join(items, ", ")+") AS "+row+" WHERE NOT "+row+" IS NULL)"))
	}
	return true
}
