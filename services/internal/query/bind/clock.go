package bind

import (
	"slices"
	"strings"

	"github.com/rootstream/rootstream/services/internal/model"
	"github.com/rootstream/rootstream/services/internal/query"
	"github.com/rootstream/rootstream/services/internal/query/bound"
	"github.com/rootstream/rootstream/services/internal/query/syntax"
)

// Now gives the expression that reads the source's clock, and describes its value. Every other form of the current time can be
// computed from it.
func Now(d query.Dialect) (sql string, column model.Column) {
	column.Name = "now"
	switch d {
	case query.TSQL:
		// GETDATE is rounded, and may be a little behind the precise clock.
		column.Type = model.Type{Name: "datetimeoffset(7)", Family: model.DateTimeOffset, Scale: 7}
		return "DATEADD(millisecond, -20, SYSDATETIMEOFFSET())", column
	case query.Postgres:
		column.Type = model.Type{Name: "timestamp with time zone", Family: model.DateTimeOffset, Scale: 6}
		return "now()", column
	}
	column.Type = model.Type{Name: "TEXT", Family: model.Text}
	return "strftime('%Y-%m-%d %H:%M:%f', 'now')", column
}

// readsOnlyNow reports whether a SQLite date function is given 'now', and depends on the time in no other way.
func readsOnlyNow(call *syntax.Call) bool {
	if !bound.IsDateCall(call) || !slices.ContainsFunc(call.Args, bound.IsNow) {
		return false
	}
	return !slices.ContainsFunc(call.Args, func(arg syntax.Expr) bool {
		return !bound.IsNow(arg) && !bound.IsDateCall(arg) && holdsString(arg, "now", "localtime", "utc")
	})
}

var comparisons = []syntax.Op{
	syntax.Equal, syntax.Compare, syntax.Between, syntax.InList, syntax.InArray, syntax.Like, syntax.NotDistinct, syntax.Test,
}

// claimClocks records an operation as a ClockTest if it is a comparison, and holds uses of the clock beyond the first unclaimed.
func (b *binder) claimClocks(e *syntax.Operation, block *bound.Block, unclaimed int) {
	contains := slices.ContainsFunc(e.Operators, func(operator string) bool {
		return operator == "@>" || operator == "<@" || operator == "&&"
	})
	compares := contains || slices.Contains(comparisons, e.Op)
	if !compares || len(b.clocks) == unclaimed {
		return
	}
	b.Constructs[query.ClockFilter] = true
	test := &bound.ClockTest{Pos: b.clocks[unclaimed], Block: block, Expr: e}
	if view := block.Setting.Text.View; view != nil {
		test.Untracked = view.Untracked
	}
	b.ClockTests, block.ClockTests = append(b.ClockTests, test), append(block.ClockTests, test)
	b.clocks = b.clocks[:unclaimed]
}

// refuseClocks refuses the uses of the clock beyond the first unclaimed.
func (b *binder) refuseClocks(unclaimed int) {
	for _, pos := range b.clocks[unclaimed:] {
		b.refuseClock(pos)
	}
	b.clocks = b.clocks[:unclaimed]
}

func (b *binder) refuseClock(pos int) {
	b.reporter.Flag(pos, model.NonDeterministicQuery.Issue("this value changes with the current time").
		WithHint("Use the time only in a comparison with a column, such as a filter or a CASE. For an age, select the date itself."))
}

// makeClockTerms gives the block's clock tests their terms, and refuses the outputs that depend on the clock. An output that is
// only the clock, as in WITH period AS (SELECT CURRENT_DATE - 90 AS since), is judged where it is used.
func (b *binder) makeClockTerms(block *bound.Block) {
	for _, test := range block.ClockTests {
		test.Term = block.Term(test.Expr)
		for _, c := range block.Conditions {
			if c.Expr != nil && c.Expr.Pos() <= test.Expr.Pos() && test.Expr.Bounds().End <= c.Expr.Bounds().End {
				test.Join = c.Join
			}
		}
	}
	for _, c := range block.Conditions {
		if c.Expr == nil && c.Term.HasClock() {
			b.addUsingTest(c, block)
		}
	}
	passesOn := (block.Usage == bound.AsDerived || block.Usage == bound.AsValue) && !block.Setting.IsBranch && !block.Setting.Lists
	for _, o := range block.Outputs {
		if o.Clock && (!passesOn || o.Term == nil || o.Term.Sources() != nil || o.Referred) {
			b.refuseClock(o.Pos)
			o.Clock = false
		}
	}
}

// addUsingTest records a column of USING as a ClockTest, because one of its sides is the time.
func (b *binder) addUsingTest(c *bound.Condition, block *bound.Block) {
	t := block.Setting.Text
	test := &bound.ClockTest{Pos: t.Position(c.Join.Written.Start), Block: block, Term: c.Term, Join: c.Join}
	if c.Join.Kind == syntax.Full {
		// The merged column itself may be the time.
		b.refuseClock(test.Pos)
		return
	}
	test.Untracked = t.View != nil && t.View.Untracked
	b.Constructs[query.ClockFilter] = true
	b.ClockTests, block.ClockTests = append(b.ClockTests, test), append(block.ClockTests, test)
}

// readsClock reports whether a SQLite date function is given no time, 'now', or the local zone.
// Under the strict rules that includes a date function among its arguments, which is otherwise judged by itself.
func readsClock(call *syntax.Call, strict bool) bool {
	first, ok := bound.TimeArgument[strings.ToLower(call.Name[0])]
	if !ok {
		return false
	}
	return len(call.Args) <= first || holdsString(call.Args[first], "subsec", "subsecond") ||
		slices.ContainsFunc(call.Args, func(arg syntax.Expr) bool {
			return (strict || !bound.IsDateCall(arg)) && holdsString(arg, "now", "localtime", "utc")
		})
}

// holdsString reports whether the expression may evaluate to a string that has one of the given words.
func holdsString(e syntax.Expr, words ...string) bool {
	holds := func(arg syntax.Expr) bool { return holdsString(arg, words...) }
	switch e := e.(type) {
	case *syntax.Literal:
		isWanted := func(word string) bool { return slices.Contains(words, word) }
		return e.IsString && slices.ContainsFunc(strings.Fields(strings.ToLower(e.Text)), isWanted)
	case *syntax.Operation:
		return e.Op <= syntax.Case && e.Op != syntax.Row && slices.ContainsFunc(e.Args, holds)
	case *syntax.Call:
		return slices.ContainsFunc(e.Args, holds)
	}
	return false
}

// checkClockLiterals refuses strings such as 'now' and 'today' where PostgreSQL would read them as a time.
func (b *binder) checkClockLiterals(block *bound.Block, e syntax.Expr, args []syntax.Expr) {
	if call, ok := e.(*syntax.Call); ok && !b.Strict && bound.TakesAnyType[bound.CalleeOf(call)] {
		return
	}
	if choice, ok := e.(*syntax.Operation); ok && !b.Strict && choice.Op == syntax.Case {
		// The values that a CASE compares have one type, and its results another.
		compared := slices.DeleteFunc(slices.Clone(args), func(arg syntax.Expr) bool { return slices.Contains(choice.Results, arg) })
		b.checkClockLiterals(block, nil, compared)
		b.checkClockLiterals(block, nil, choice.Results)
		return
	}
	var literals []syntax.Expr
	for _, arg := range args {
		if cast, ok := arg.(*syntax.Operation); ok && cast.Op == syntax.Cast && !block.IsTime(cast) {
			arg = cast.Args[0]
		}
		if _, ok := arg.(*syntax.Literal); ok && holdsString(arg, "now", "today", "tomorrow", "yesterday") {
			literals = append(literals, arg)
		}
	}
	if literals == nil || !block.IsTime(e) && !slices.ContainsFunc(args, block.ComputesTime) {
		return
	}
	for _, literal := range literals {
		issue := model.NonDeterministicQuery.Issue("this string stands for the current time or day")
		if !b.Strict {
			issue = issue.WithHint("Write now() or CURRENT_DATE in its place.")
		}
		b.flag(block.Setting.Text, literal.Pos(), issue)
	}
}
