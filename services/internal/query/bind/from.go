package bind

import (
	"cmp"
	"slices"
	"strings"

	"github.com/rootstream/rootstream/services/internal/model"
	"github.com/rootstream/rootstream/services/internal/query"
	"github.com/rootstream/rootstream/services/internal/query/bound"
	"github.com/rootstream/rootstream/services/internal/query/syntax"
)

// declare adds the sources of a FROM clause to the block.
func (b *binder) declare(from syntax.From, block *bound.Block) *bound.Join {
	var s *bound.Source
	switch from := from.(type) {
	case *syntax.Join:
		return b.declareJoin(from, block)
	case *syntax.Table:
		s = b.declareTable(from, block)
	case *syntax.Derived:
		s = b.declareDerived(from, block)
	case *syntax.TableFunction:
		s = b.declareFunction(from, block)
	case *syntax.Pivot:
		s = b.declarePivot(from, block)
	}
	block.Sources = append(block.Sources, s)
	block.Uses.Sources[s] = true
	b.Sources = append(b.Sources, s)
	return &bound.Join{Sources: []*bound.Source{s}}
}

func (b *binder) declareJoin(written *syntax.Join, block *bound.Block) *bound.Join {
	j := &bound.Join{Kind: written.Kind, Written: written}
	j.Left = b.declare(written.Left, block)
	j.Right = b.declare(written.Right, block)
	j.Sources = slices.Concat(j.Left.Sources, j.Right.Sources)
	b.Constructs[j.Construct()] = true
	if j.Kind == syntax.Full {
		b.flagStrict(block.Setting.Text, written.Start, model.FullOuterJoinSnapshotOnly.Issue("changes cannot be followed through a FULL JOIN"))
	}
	for _, s := range j.Optional(j.Kind) {
		s.Optional = true
	}
	using := written.Using
	if written.Natural != (syntax.Span{}) {
		using = b.naturalColumns(j, block.Setting.Text)
	}
	b.bindUsing(j, using, block)
	return j
}

// naturalColumns gives the columns of a NATURAL JOIN, and writes them into the text so that a new column cannot join in.
func (b *binder) naturalColumns(j *bound.Join, t *bound.Text) (names []string) {
	namesOf := func(side *bound.Join) (all []string) {
		for _, s := range side.Sources {
			for _, c := range b.starColumns(s, t) {
				all = append(all, b.Dialect.Fold(c.Name()))
			}
		}
		return all
	}
	right := namesOf(j.Right)
	var spelled []string
	for _, name := range namesOf(j.Left) {
		if slices.Contains(right, name) && !slices.Contains(names, name) {
			names = append(names, name)
			spelled = append(spelled, b.Dialect.Spell(name))
		}
	}
	if names != nil && t.View == nil {
		t.Change(j.Written.Natural, bound.InFrom, bound.Fixed(""))
		t.Change(syntax.At(j.Written.RightEnd), bound.InFrom, bound.Fixed(" USING ("+strings.Join(spelled, ", ")+")"))
	}
	return names
}

func (b *binder) newSource(block *bound.Block, pos int, alias string) *bound.Source {
	b.sources++
	t := block.Setting.Text
	s := b.looseSource(block, t.Position(pos))
	s.Alias, s.Aliased = alias, alias != ""
	s.View = t.View
	s.Untracked = t.View != nil && t.View.Untracked
	return s
}

func (b *binder) looseSource(block *bound.Block, pos int) *bound.Source {
	return &bound.Source{
		Block: block, Pos: pos, Dialect: b.Dialect, Folded: map[string][]int{}, Unnamed: map[int]bool{},
		Mentions: map[int]int{}, NotNull: map[int]bool{}, Merged: map[int]*bound.Source{}, Coalesced: map[int][]bound.Column{},
	}
}

// resultOf makes the source that stands for the rows of a subquery in a block, or for those of the statement.
func (b *binder) resultOf(inner, block *bound.Block) *bound.Source {
	s := b.looseSource(block, inner.Pos())
	s.SetInner(inner, nil)
	return s
}

func (b *binder) declareTable(written *syntax.Table, block *bound.Block) *bound.Source {
	t := block.Setting.Text
	s := b.newSource(block, written.Start, written.Alias.Name)
	name := query.NameOf(written.Name)
	s.Alias, s.Written = cmp.Or(s.Alias, name.Name), written
	b.dropLockHints(written, t)
	if len(written.Name) == 1 && b.referToCTE(s, name.Name) {
		return s
	}
	s.Name, s.Open = name, true
	if len(written.Name) > 3 || b.TooLarge() {
		return s
	}
	var known bool
	s.Name, s.Table, known = b.findTable(name, t.View)
	if s.Table == nil {
		if known {
			b.suspect(t, written.Start, model.SQLError.Issue("there is no table or view %s that the login can see", name))
		}
		return s
	}
	s.Open = false
	for i, c := range s.Table.Columns {
		if i < len(written.Alias.Columns) {
			s.AddColumn(written.Alias.Columns[i])
		} else {
			s.AddColumn(c.Name)
		}
	}
	if s.Table.View {
		b.unfold(s)
	}
	if t.View != nil && s.Inner == nil {
		// The definition may be copied into the statement, where names are resolved differently. An unfolded view spells itself.
		t.Adapt(written.Span, bound.Fixed(b.qualify(s.Table.Name)))
	}
	return s
}

func (b *binder) declareDerived(written *syntax.Derived, block *bound.Block) *bound.Source {
	b.Constructs[query.DerivedTable] = true
	b.Untraceable = b.Strict
	in := block.Inside()
	b.flagStrict(in.Text, written.Start, model.DerivedTableSnapshotOnly.Issue("changes cannot be followed through a derived table"))
	if written.Lateral {
		b.Constructs[query.Lateral] = true
		in.Outer = &bound.Scope{Outer: in.Outer, Sources: block.Sources}
	}
	inner := b.bindQuery(written.Query, in, block.Uses)
	s := b.newSource(block, written.Start, written.Alias.Name)
	s.SetInner(inner, written.Alias.Columns)
	return s
}
