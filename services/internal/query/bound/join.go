package bound

import (
	"strconv"

	"github.com/rootstream/rootstream/services/internal/query"
	"github.com/rootstream/rootstream/services/internal/query/syntax"
)

// A Join is a node of a FROM clause: two sides, or else a single source.
type Join struct {
	Kind        syntax.JoinKind
	Left, Right *Join
	// Sources are those of both sides.
	Sources []*Source

	Written *syntax.Join
	// Using holds the columns that USING merges, of the left side and of the right.
	Using [][2]Column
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

// Clause starts the Clause of the join's condition.
func (j *Join) Clause() Clause {
	if optional := j.Optional(j.Kind); optional != nil {
		return Clause{Governs: optional, DecidesAll: true, Uses: NewUses()}
	}
	return Clause{Governs: j.Sources, Uses: NewUses()}
}

// SetInner gives the source the columns of a block. names takes the place of the first labels.
func (s *Source) SetInner(inner *Block, names []string) {
	s.Inner, s.Open = inner, inner.Incomplete
	for i, o := range inner.Outputs {
		switch {
		case i < len(names):
			s.AddColumn(names[i])
		case o.Label != "":
			s.AddColumn(o.Label)
		default:
			s.Unnamed[i] = true
			s.AddColumn("column" + strconv.Itoa(i+1))
		}
	}
}

// Inside is the setting of a derived table of the block.
func (b *Block) Inside() Setting {
	return Setting{Text: b.Setting.Text, Parent: b, Outer: b.Setting.Outer, With: b.Setting.With, Usage: AsDerived, Effect: Keeps}
}
