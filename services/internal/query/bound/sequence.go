package bound

import (
	"slices"

	"github.com/rootstream/rootstream/services/internal/model"
	"github.com/rootstream/rootstream/services/internal/query/syntax"
)

// A Sequence is a call whose value depends on the order of its rows.
type Sequence struct {
	Call *syntax.Call
	// Order, Partition and Frame are its clauses, wherever they are written.
	Order     syntax.Order
	Partition *syntax.Window
	Frame     *syntax.Frame
}

// CountsRepeats reports whether an output may differ between rows that are the same in every column that the outputs read. That is
// so with the number of a row, and with the aggregates of groups that are formed by something else.
func (b *Block) CountsRepeats() bool {
	numbers := slices.ContainsFunc(b.Sequences, func(s Sequence) bool { return s.Call.Over != nil })
	return numbers || b.Aggregated && slices.ContainsFunc(b.Outputs, func(o *Output) bool { return o.Term == nil })
}

func (s Sequence) Name() string { return s.Call.Name[len(s.Call.Name)-1] }

// Known gives the keys in which the rows that a sequence compares are ordered or equal.
func (s Sequence) Known(b *Block) Ordering {
	known := b.KeysOf(slices.Concat(s.Order.Exprs(), s.Partition.PartitionBy))
	if s.Call.Over == nil {
		known = append(known, b.Grouping...)
	}
	return known
}

// TiesAreHarmless reports whether an aggregate reads only what it is ordered by, so that rows that tie give the same values.
func (s Sequence) TiesAreHarmless(b *Block) bool {
	return s.Call.Over == nil && b.decides(b.KeysOf(s.Order.Exprs()), s.Call.Args...)
}

// TiesAreIdentical reports whether values that tie in the order are spelled alike, as abc and ABC may not be.
func (s Sequence) TiesAreIdentical(b *Block) bool {
	return !slices.ContainsFunc(b.KeysOf(s.Order.Exprs()), func(key SortKey) bool {
		return slices.ContainsFunc(key.Column.Types(), func(t model.Type) bool { return !b.Dialect.GroupsExactly(t) })
	})
}

// decides reports whether the expressions read only these keys.
func (b *Block) decides(keys Ordering, exprs ...syntax.Expr) bool {
	return !slices.ContainsFunc(exprs, func(e syntax.Expr) bool {
		switch e := e.(type) {
		case *syntax.Literal:
			return false
		case *syntax.Operation:
			return !b.decides(keys, e.Args...)
		case *syntax.Call:
			return !b.decides(keys, e.Args...)
		}
		c, ok := b.Plain(e)
		return !ok || !keys.hasColumn(c)
	})
}

// SourceMissing is MissingKeys for the rows that go into a group.
func (b *Block) SourceMissing(known Ordering) Ordering {
	ungrouped := *b
	ungrouped.Aggregated = false
	return ungrouped.MissingKeys(known)
}
