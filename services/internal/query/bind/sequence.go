package bind

import (
	"slices"
	"strings"

	"github.com/rootstream/rootstream/services/internal/model"
	"github.com/rootstream/rootstream/services/internal/query"
	"github.com/rootstream/rootstream/services/internal/query/bound"
	"github.com/rootstream/rootstream/services/internal/query/syntax"
)

var (
	// listing holds the aggregates whose result lists the values in the order of the input rows.
	listing = bound.WordSet(`string_agg group_concat array_agg json_agg jsonb_agg json_object_agg json_group_array json_group_object`)
	// alsoListing holds those that the strict rules do not count. In jsonb_object_agg the last value of a key wins.
	alsoListing = bound.WordSet(`jsonb_object_agg xmlagg json_agg_strict jsonb_agg_strict`)
	// positional holds the window functions that give different results for rows that tie.
	positional = bound.WordSet(`row_number ntile lag lead first_value last_value nth_value`)
	// frameless holds those among them that look at the whole partition, whatever the frame.
	frameless = bound.WordSet(`row_number ntile lag lead`)
)

func (b *binder) noteSequence(call *syntax.Call, f query.Function, block *bound.Block) {
	name := bound.CalleeOf(call)
	s := bound.Sequence{Call: call, Order: call.OrderBy, Partition: &syntax.Window{}}
	if call.Over != nil {
		for _, w := range b.windowClauses(call.Over, block) {
			if w.OrderBy.Terms != nil {
				s.Order = w.OrderBy
			}
			if w.PartitionBy != nil {
				s.Partition = w
			}
			if w.Frame != nil {
				s.Frame = w.Frame
			}
		}
	}
	byRows := s.Frame != nil && s.Frame.ByRows && (s.Order.Terms != nil || !b.Strict && !s.Frame.Whole)
	// Nothing says whether a user's aggregate depends on the order, so it is taken to.
	mayList := !b.Strict && f.Aggregate && (alsoListing[name] || !f.BuiltIn)
	if mayList || f.BuiltIn && (listing[name] || positional[name] || byRows) {
		block.Sequences = append(block.Sequences, s)
	}
}

func (b *binder) warnOfTies(s bound.Sequence, block *bound.Block) {
	issue := model.OrderNotTotal.Issue("rows may tie in the order of %s, and its value can then vary from one read to the next", s.Name())
	b.flag(block.Setting.Text, s.Call.Start, issue)
}

func (b *binder) breakSequenceTies(s bound.Sequence, block *bound.Block) {
	switch {
	case s.Call.Over != nil:
		b.breakWindowTies(s, block)
	case s.Order.Terms != nil && s.Call.Distinct:
	case s.Order.Terms != nil && s.TiesAreHarmless(block) && s.TiesAreIdentical(block) && b.Dialect != query.TSQL:
		// On SQL Server all aggregates of a SELECT need the same order, so each gets the same keys.
	case s.Order.Terms == nil && block.ReadsOrderedRows():
	case s.Call.Distinct:
		// PostgreSQL sorts the values to find the distinct ones, but SQLite keeps them in the order in which they come.
		if b.Dialect == query.SQLite {
			b.orderAggregate(s, block, block.KeysOf(s.Call.Args[:1]))
		}
	default:
		b.orderAggregate(s, block, block.TieBreakers(s.Known(block), block.SourceMissing))
	}
}

// orderAggregate adds keys to the order of an aggregate.
func (b *binder) orderAggregate(s bound.Sequence, block *bound.Block, keys bound.Ordering) {
	t, call := block.Setting.Text, s.Call
	write := func(before, after string) func(*bound.Renderer) string {
		return func(r *bound.Renderer) string { return before + block.WriteAll(r, keys) + after }
	}
	closer := syntax.Span{Start: call.Close, End: call.Close + 1}
	// SQL Server wants the ordered aggregates of one SELECT to share their order.
	ordered := slices.IndexFunc(block.Sequences, func(other bound.Sequence) bool { return other.Call.Over == nil && other.Order.Terms != nil })
	switch {
	case b.Dialect == query.TSQL && s.Order.Terms == nil && ordered >= 0:
		order := block.Sequences[ordered].Order
		t.Change(closer, bound.InOrder, func(r *bound.Renderer) string { return ") WITHIN GROUP (" + r.Write(t, order.Span, true) + ")" })
	case len(keys) == 0:
	case s.Order.Terms != nil:
		t.Change(syntax.At(s.Order.End), bound.InOrder, write(", ", ""))
	case b.Dialect == query.TSQL:
		t.Change(closer, bound.InOrder, write(") WITHIN GROUP (ORDER BY ", ")"))
	default:
		t.Change(closer, bound.InOrder, write(" ORDER BY ", ")"))
	}
}

// breakWindowTies gives a window function a window of its own, with a total order. Other functions may share the window that
// it names, and rank() has to go on seeing the ties.
func (b *binder) breakWindowTies(s bound.Sequence, block *bound.Block) {
	keys := block.TieBreakers(s.Known(block), block.MissingKeys)
	name, t := bound.CalleeOf(s.Call), block.Setting.Text
	frame := ""
	switch {
	case len(keys) == 0, s.Order.Terms == nil && block.OnlyUnnests():
		return
	case s.Order.Terms == nil && s.Partition.PartitionBy == nil && len(block.Windows) == 1 && !block.Aggregated && block.ReadsOrderedRows():
		return
	case frameless[name], s.Frame != nil && (s.Frame.ByRows || s.Frame.Whole) && !s.Frame.ExcludesPeers:
	case s.Frame == nil && name == "first_value":
	case s.Frame == nil && s.Order.Terms == nil:
		frame = "ROWS BETWEEN UNBOUNDED PRECEDING AND UNBOUNDED FOLLOWING"
	default:
		// The frame depends on which rows tie with the current one, and in a total order none would.
		b.warnOfTies(s, block)
		return
	}
	if s.Frame != nil {
		frame = t.At(s.Frame.Span)
	}
	t.Change(s.Call.Over.Span, bound.InOrder, func(r *bound.Renderer) string {
		order := "ORDER BY "
		if s.Order.Terms != nil {
			order = r.Part(t, s.Order.Span) + ", "
		}
		clauses := r.Part(t, s.Partition.PartitionSpan) + " " + order + block.WriteAll(r, keys) + " " + frame
		return "(" + strings.TrimSpace(clauses) + ")"
	})
}
