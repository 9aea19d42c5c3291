package bind

import (
	"cmp"
	"slices"
	"strconv"
	"strings"

	"github.com/rootstream/rootstream/services/internal/model"
	"github.com/rootstream/rootstream/services/internal/query"
	"github.com/rootstream/rootstream/services/internal/query/syntax"
)

// A Join is a node of a FROM clause: two sides, or else a single source.
type Join struct {
	Kind        syntax.JoinKind
	Left, Right *Join
	// Sources are those of both sides.
	Sources []*Source

	written *syntax.Join
	// using holds the columns that USING merges, of the left side and of the right.
	using [][2]Column
}

var joinConstructs = [...]query.Construct{
	syntax.Inner: query.InnerJoin, syntax.Left: query.LeftJoin, syntax.Right: query.RightJoin,
	syntax.Full: query.FullJoin, syntax.Cross: query.CrossJoin,
}

// Construct names the kind of the join.
func (j *Join) Construct() query.Construct { return joinConstructs[j.Kind] }

// Governed lists the sources whose rows count only where the condition holds, in a join of this kind.
func (j *Join) Governed(kind syntax.JoinKind) []*Source {
	switch kind {
	case syntax.Left:
		return j.Right.Sources
	case syntax.Right:
		return j.Left.Sources
	case syntax.Full:
		return nil
	}
	return j.Sources
}

// Optional lists the sources that a join of this kind may fill with NULL.
func (j *Join) Optional(kind syntax.JoinKind) []*Source {
	switch kind {
	case syntax.Left, syntax.Right:
		return j.Governed(kind)
	case syntax.Full:
		return j.Sources
	}
	return nil
}

// clause starts the Clause of the join's condition.
func (j *Join) clause() Clause {
	if optional := j.Optional(j.Kind); optional != nil {
		return Clause{Governs: optional, DecidesAll: true, Uses: NewUses()}
	}
	return Clause{Governs: j.Sources, Uses: NewUses()}
}

// declare adds the sources of a FROM clause to the block.
func (b *binder) declare(from syntax.From, block *Block) *Join {
	var s *Source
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
	b.Statement.Sources = append(b.Statement.Sources, s)
	return &Join{Sources: []*Source{s}}
}

func (b *binder) declareJoin(written *syntax.Join, block *Block) *Join {
	j := &Join{Kind: written.Kind, written: written}
	j.Left = b.declare(written.Left, block)
	j.Right = b.declare(written.Right, block)
	j.Sources = slices.Concat(j.Left.Sources, j.Right.Sources)
	b.Constructs[j.Construct()] = true
	if j.Kind == syntax.Full {
		b.flagStrict(block.setting.text, written.Start, model.FullOuterJoinSnapshotOnly.Issue("changes cannot be followed through a FULL JOIN"))
	}
	for _, s := range j.Optional(j.Kind) {
		s.Optional = true
	}
	using := written.Using
	if written.Natural != (syntax.Span{}) {
		using = b.naturalColumns(j, block.setting.text)
	}
	b.bindUsing(j, using, block)
	return j
}

// naturalColumns gives the columns of a NATURAL JOIN, and writes them into the text so that a new column cannot join in.
func (b *binder) naturalColumns(j *Join, t *text) (names []string) {
	namesOf := func(side *Join) (all []string) {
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
	if names != nil && t.view == nil {
		t.change(j.written.Natural, inFrom, fixed(""))
		t.change(syntax.At(j.written.RightEnd), inFrom, fixed(" USING ("+strings.Join(spelled, ", ")+")"))
	}
	return names
}

func (b *binder) newSource(block *Block, pos int, alias string) *Source {
	b.sources++
	t := block.setting.text
	s := b.looseSource(block, t.position(pos))
	s.Alias, s.aliased = alias, alias != ""
	s.View = t.view
	s.Untracked = t.view != nil && t.view.Untracked
	return s
}

func (b *binder) looseSource(block *Block, pos int) *Source {
	return &Source{
		Block: block, Pos: pos, dialect: b.Dialect, folded: map[string][]int{}, unnamed: map[int]bool{},
		mentions: map[int]int{}, notNull: map[int]bool{}, merged: map[int]*Source{}, coalesced: map[int][]Column{},
	}
}

// resultOf makes the source that stands for the rows of a subquery in a block, or for those of the statement.
func (b *binder) resultOf(inner, block *Block) *Source {
	s := b.looseSource(block, inner.Pos())
	s.setInner(inner, nil)
	return s
}

// setInner gives the source the columns of a block. names takes the place of the first labels.
func (s *Source) setInner(inner *Block, names []string) {
	s.Inner, s.Open = inner, inner.Incomplete
	for i, o := range inner.Outputs {
		switch {
		case i < len(names):
			s.addColumn(names[i])
		case o.Label != "":
			s.addColumn(o.Label)
		default:
			s.unnamed[i] = true
			s.addColumn("column" + strconv.Itoa(i+1))
		}
	}
}

// inside is the setting of a derived table of the block.
func (b *Block) inside() setting {
	return setting{text: b.setting.text, parent: b, outer: b.setting.outer, with: b.setting.with, usage: AsDerived, effect: Keeps}
}

func (b *binder) declareTable(written *syntax.Table, block *Block) *Source {
	t := block.setting.text
	s := b.newSource(block, written.Start, written.Alias.Name)
	name := query.NameOf(written.Name)
	s.Alias, s.written = cmp.Or(s.Alias, name.Name), written
	if len(written.Name) == 1 && b.referToCTE(s, name.Name) {
		return s
	}
	s.Name, s.Open = name, true
	if len(written.Name) > 3 || b.TooLarge() {
		return s
	}
	var known bool
	s.Name, s.Table, known = b.findTable(name, t.view)
	if s.Table == nil {
		if known {
			b.suspect(t, written.Start, model.SQLError.Issue("there is no table or view %s that the login can see", name))
		}
		return s
	}
	s.Open = false
	for i, c := range s.Table.Columns {
		if i < len(written.Alias.Columns) {
			s.addColumn(written.Alias.Columns[i])
		} else {
			s.addColumn(c.Name)
		}
	}
	if s.Table.View {
		b.unfold(s)
	}
	if t.view != nil && s.Inner == nil {
		// The definition may be copied into the statement, where names are resolved differently. An unfolded view spells itself.
		t.adapt(written.Span, fixed(b.qualify(s.Table.Name)))
	}
	return s
}

func (b *binder) declareDerived(written *syntax.Derived, block *Block) *Source {
	b.Constructs[query.DerivedTable] = true
	b.Untraceable = b.Strict
	in := block.inside()
	b.flagStrict(in.text, written.Start, model.DerivedTableSnapshotOnly.Issue("changes cannot be followed through a derived table"))
	if written.Lateral {
		b.Constructs[query.Lateral] = true
		in.outer = &scope{outer: in.outer, sources: block.Sources}
	}
	inner := b.bindQuery(written.Query, in, block.Uses)
	s := b.newSource(block, written.Start, written.Alias.Name)
	s.setInner(inner, written.Alias.Columns)
	return s
}
