package bind

import (
	"slices"
	"strings"

	"github.com/rootstream/rootstream/services/internal/model"
	"github.com/rootstream/rootstream/services/internal/query"
	"github.com/rootstream/rootstream/services/internal/query/syntax"
)

var (
	// listing holds the aggregates whose result lists the values in the order of the input rows.
	listing = wordSet(`string_agg group_concat array_agg json_agg jsonb_agg json_object_agg json_group_array json_group_object`)
	// alsoListing holds those that the strict rules do not count. In jsonb_object_agg the last value of a key wins.
	alsoListing = wordSet(`jsonb_object_agg xmlagg json_agg_strict jsonb_agg_strict`)
	// positional holds the window functions that give different results for rows that tie.
	positional = wordSet(`row_number ntile lag lead first_value last_value nth_value`)
	// frameless holds those among them that look at the whole partition, whatever the frame.
	frameless = wordSet(`row_number ntile lag lead`)
)

// A sequence is a call whose value depends on the order of its rows.
type sequence struct {
	call *syntax.Call
	// order, partition and frame are its clauses, wherever they are written.
	order     syntax.Order
	partition *syntax.Window
	frame     *syntax.Frame
}

func (b *binder) noteSequence(call *syntax.Call, f query.Function, block *Block) {
	name := calleeOf(call)
	s := sequence{call: call, order: call.OrderBy, partition: &syntax.Window{}}
	if call.Over != nil {
		for _, w := range b.windowClauses(call.Over, block) {
			if w.OrderBy.Terms != nil {
				s.order = w.OrderBy
			}
			if w.PartitionBy != nil {
				s.partition = w
			}
			if w.Frame != nil {
				s.frame = w.Frame
			}
		}
	}
	byRows := s.frame != nil && s.frame.ByRows && (s.order.Terms != nil || !b.Strict && !s.frame.Whole)
	// Nothing says whether a user's aggregate depends on the order, so it is taken to.
	mayList := !b.Strict && f.Aggregate && (alsoListing[name] || !f.BuiltIn)
	if mayList || f.BuiltIn && (listing[name] || positional[name] || byRows) {
		block.sequences = append(block.sequences, s)
	}
}

// CountsRepeats reports whether an output may differ between rows that are the same in every column that the outputs read. That is
// so with the number of a row, and with the aggregates of groups that are formed by something else.
func (b *Block) CountsRepeats() bool {
	numbers := slices.ContainsFunc(b.sequences, func(s sequence) bool { return s.call.Over != nil })
	return numbers || b.Aggregated && slices.ContainsFunc(b.Outputs, func(o *Output) bool { return o.Term == nil })
}

func (s sequence) name() string { return s.call.Name[len(s.call.Name)-1] }

func (b *binder) warnOfTies(s sequence, block *Block) {
	issue := model.OrderNotTotal.Issue("rows may tie in the order of %s, and its value can then vary from one read to the next", s.name())
	b.flag(block.setting.text, s.call.Start, issue)
}

// known gives the keys in which the rows that a sequence compares are ordered or equal.
func (s sequence) known(b *Block) ordering {
	known := b.keysOf(slices.Concat(s.order.Exprs(), s.partition.PartitionBy))
	if s.call.Over == nil {
		known = append(known, b.grouping...)
	}
	return known
}

// tiesAreHarmless reports whether an aggregate reads only what it is ordered by, so that rows that tie give the same values.
func (s sequence) tiesAreHarmless(b *Block) bool {
	return s.call.Over == nil && b.decides(b.keysOf(s.order.Exprs()), s.call.Args...)
}

// tiesAreIdentical reports whether values that tie in the order are spelled alike, as abc and ABC may not be.
func (s sequence) tiesAreIdentical(b *Block) bool {
	return !slices.ContainsFunc(b.keysOf(s.order.Exprs()), func(key sortKey) bool {
		return slices.ContainsFunc(key.column.Types(), func(t model.Type) bool { return !b.dialect.GroupsExactly(t) })
	})
}

// decides reports whether the expressions read only these keys.
func (b *Block) decides(keys ordering, exprs ...syntax.Expr) bool {
	return !slices.ContainsFunc(exprs, func(e syntax.Expr) bool {
		switch e := e.(type) {
		case *syntax.Literal:
			return false
		case *syntax.Operation:
			return !b.decides(keys, e.Args...)
		case *syntax.Call:
			return !b.decides(keys, e.Args...)
		}
		c, ok := b.plain(e)
		return !ok || !keys.hasColumn(c)
	})
}

// sourceMissing is missingKeys for the rows that go into a group.
func (b *Block) sourceMissing(known ordering) ordering {
	ungrouped := *b
	ungrouped.Aggregated = false
	return ungrouped.missingKeys(known)
}

func (b *binder) breakSequenceTies(s sequence, block *Block) {
	switch {
	case s.call.Over != nil:
		b.breakWindowTies(s, block)
	case s.order.Terms != nil && s.call.Distinct:
	case s.order.Terms != nil && s.tiesAreHarmless(block) && s.tiesAreIdentical(block) && b.Dialect != query.TSQL:
		// On SQL Server all aggregates of a SELECT need the same order, so each gets the same keys.
	case s.order.Terms == nil && block.readsOrderedRows():
	case s.call.Distinct:
		// PostgreSQL sorts the values to find the distinct ones, but SQLite keeps them in the order in which they come.
		if b.Dialect == query.SQLite {
			b.orderAggregate(s, block, block.keysOf(s.call.Args[:1]))
		}
	default:
		b.orderAggregate(s, block, block.tieBreakers(s.known(block), block.sourceMissing))
	}
}

// orderAggregate adds keys to the order of an aggregate.
func (b *binder) orderAggregate(s sequence, block *Block, keys ordering) {
	t, call := block.setting.text, s.call
	write := func(before, after string) func(*renderer) string {
		return func(r *renderer) string { return before + block.writeAll(r, keys) + after }
	}
	closer := syntax.Span{Start: call.Close, End: call.Close + 1}
	// SQL Server wants the ordered aggregates of one SELECT to share their order.
	ordered := slices.IndexFunc(block.sequences, func(other sequence) bool { return other.call.Over == nil && other.order.Terms != nil })
	switch {
	case b.Dialect == query.TSQL && s.order.Terms == nil && ordered >= 0:
		order := block.sequences[ordered].order
		t.change(closer, inOrder, func(r *renderer) string { return ") WITHIN GROUP (" + r.write(t, order.Span, true) + ")" })
	case len(keys) == 0:
	case s.order.Terms != nil:
		t.change(syntax.At(s.order.End), inOrder, write(", ", ""))
	case b.Dialect == query.TSQL:
		t.change(closer, inOrder, write(") WITHIN GROUP (ORDER BY ", ")"))
	default:
		t.change(closer, inOrder, write(" ORDER BY ", ")"))
	}
}

// breakWindowTies gives a window function a window of its own, with a total order. Other functions may share the window that
// it names, and rank() has to go on seeing the ties.
func (b *binder) breakWindowTies(s sequence, block *Block) {
	keys := block.tieBreakers(s.known(block), block.missingKeys)
	name, t := calleeOf(s.call), block.setting.text
	frame := ""
	switch {
	case len(keys) == 0, s.order.Terms == nil && block.onlyUnnests():
		return
	case s.order.Terms == nil && s.partition.PartitionBy == nil && len(block.Windows) == 1 && !block.Aggregated && block.readsOrderedRows():
		return
	case frameless[name], s.frame != nil && (s.frame.ByRows || s.frame.Whole) && !s.frame.ExcludesPeers:
	case s.frame == nil && name == "first_value":
	case s.frame == nil && s.order.Terms == nil:
		frame = "ROWS BETWEEN UNBOUNDED PRECEDING AND UNBOUNDED FOLLOWING"
	default:
		// The frame depends on which rows tie with the current one, and in a total order none would.
		b.warnOfTies(s, block)
		return
	}
	if s.frame != nil {
		frame = t.at(s.frame.Span)
	}
	t.change(s.call.Over.Span, inOrder, func(r *renderer) string {
		order := "ORDER BY "
		if s.order.Terms != nil {
			order = r.part(t, s.order.Span) + ", "
		}
		clauses := r.part(t, s.partition.PartitionSpan) + " " + order + block.writeAll(r, keys) + " " + frame
		return "(" + strings.TrimSpace(clauses) + ")"
	})
}
