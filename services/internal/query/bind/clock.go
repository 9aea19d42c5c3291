package bind

import (
	"slices"
	"strings"

	"github.com/rootstream/rootstream/services/internal/model"
	"github.com/rootstream/rootstream/services/internal/query"
	"github.com/rootstream/rootstream/services/internal/query/syntax"
)

// The clock may stand only in a comparison. As time passes, the comparison then changes for some rows, and those can be found.
// Anywhere else it would change every document all the time.

// A ClockTest is a comparison that the clock takes part in.
type ClockTest struct {
	Pos   int
	Block *Block
	// Term is nil if the comparison is none.
	Term *Term
	// Untracked is set inside a view whose changes are not followed.
	Untracked bool
	// Join is the join whose ON clause has the comparison, or nil.
	Join *Join

	expr syntax.Expr
}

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

// clockForms gives, for each name of the current time, the text before and after the value of Now that computes it.
var clockForms = map[query.Dialect]map[string][]string{
	query.TSQL: {
		"sysdatetimeoffset": {"", ""},
		"sysdatetime":       {"CAST(", " AS datetime2(7))"},
		"getdate":           {"CAST(", " AS datetime)"},
		"current_timestamp": {"CAST(", " AS datetime)"},
		"current_date":      {"CAST(", " AS date)"},
		"sysutcdatetime":    {"CAST(SWITCHOFFSET(", ", '+00:00') AS datetime2(7))"},
		"getutcdate":        {"CAST(SWITCHOFFSET(", ", '+00:00') AS datetime)"},
	},
	query.Postgres: {
		"now": {"", ""}, "current_timestamp": {"", ""}, "transaction_timestamp": {"", ""},
		"statement_timestamp": {"", ""}, "clock_timestamp": {"", ""},
		"current_date":   {"CAST(", " AS date)"},
		"localtimestamp": {"CAST(", " AS timestamp)"},
	},
	query.SQLite: {
		"current_date": {"date(", ")"}, "current_timestamp": {"datetime(", ")"},
		"date": {"date(", ")"}, "datetime": {"datetime(", ")"}, "julianday": {"julianday(", ")"}, "unixepoch": {"unixepoch(", ")"},
	},
}

// clockOf gives the term of an expression that is the current time, or nil.
func clockOf(d query.Dialect, e syntax.Expr) *Term {
	var name string
	switch e := e.(type) {
	case *syntax.Clock:
		name = strings.ToLower(e.Word)
	case *syntax.Call:
		if len(e.Args) == 0 && !e.Star && (len(e.Name) == 1 || e.Name[0] == "pg_catalog") {
			name = calleeOf(e)
		}
	}
	if form := clockForms[d][name]; form != nil {
		return &Term{Kind: ClockTerm, Pieces: form, size: 1}
	}
	return nil
}

// isNow reports whether an argument of one of SQLite's date functions is the string 'now'.
func isNow(e syntax.Expr) bool {
	literal, ok := e.(*syntax.Literal)
	return ok && literal.IsString && strings.EqualFold(literal.Text, "now")
}

// readsOnlyNow reports whether a SQLite date function is given 'now', and depends on the time in no other way.
func readsOnlyNow(call *syntax.Call) bool {
	if !isDateCall(call) || !slices.ContainsFunc(call.Args, isNow) {
		return false
	}
	return !slices.ContainsFunc(call.Args, func(arg syntax.Expr) bool {
		return !isNow(arg) && !isDateCall(arg) && holdsString(arg, "now", "localtime", "utc")
	})
}

// isDateCall reports whether an expression is a call of one of SQLite's date functions.
func isDateCall(e syntax.Expr) bool {
	call, ok := e.(*syntax.Call)
	if ok {
		_, ok = timeArgument[calleeOf(call)]
	}
	return ok
}

var comparisons = []syntax.Op{
	syntax.Equal, syntax.Compare, syntax.Between, syntax.InList, syntax.InArray, syntax.Like, syntax.NotDistinct, syntax.Test,
}

// claimClocks records an operation as a ClockTest if it is a comparison, and holds uses of the clock beyond the first unclaimed.
func (b *binder) claimClocks(e *syntax.Operation, block *Block, unclaimed int) {
	contains := slices.ContainsFunc(e.Operators, func(operator string) bool { return operator == "@>" || operator == "<@" || operator == "&&" })
	compares := contains || slices.Contains(comparisons, e.Op)
	if !compares || len(b.clocks) == unclaimed {
		return
	}
	b.Constructs[query.ClockFilter] = true
	test := &ClockTest{Pos: b.clocks[unclaimed], Block: block, expr: e}
	if view := block.setting.text.view; view != nil {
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
func (b *binder) makeClockTerms(block *Block) {
	for _, test := range block.ClockTests {
		test.Term = block.term(test.expr)
		for _, c := range block.Conditions {
			if c.expr != nil && c.expr.Pos() <= test.expr.Pos() && test.expr.Bounds().End <= c.expr.Bounds().End {
				test.Join = c.Join
			}
		}
	}
	for _, c := range block.Conditions {
		if c.expr == nil && c.Term.HasClock() {
			b.addUsingTest(c, block)
		}
	}
	passesOn := (block.Usage == AsDerived || block.Usage == AsValue) && !block.setting.isBranch && !block.setting.lists
	for _, o := range block.Outputs {
		if o.clock && (!passesOn || o.Term == nil || o.Term.Sources() != nil || o.Referred) {
			b.refuseClock(o.Pos)
			o.clock = false
		}
	}
}

// addUsingTest records a column of USING as a ClockTest, because one of its sides is the time.
func (b *binder) addUsingTest(c *Condition, block *Block) {
	t := block.setting.text
	test := &ClockTest{Pos: t.position(c.Join.written.Start), Block: block, Term: c.Term, Join: c.Join}
	if c.Join.Kind == syntax.Full {
		// The merged column itself may be the time.
		b.refuseClock(test.Pos)
		return
	}
	test.Untracked = t.view != nil && t.view.Untracked
	b.Constructs[query.ClockFilter] = true
	b.ClockTests, block.ClockTests = append(b.ClockTests, test), append(block.ClockTests, test)
}

// timeArgument gives, for each of SQLite's date functions, the index of its time argument.
var timeArgument = map[string]int{"date": 0, "time": 0, "datetime": 0, "julianday": 0, "unixepoch": 0, "timediff": 0, "strftime": 1}

// readsClock reports whether a SQLite date function is given no time, 'now', or the local zone.
// Under the strict rules that includes a date function among its arguments, which is otherwise judged by itself.
func readsClock(call *syntax.Call, strict bool) bool {
	first, ok := timeArgument[strings.ToLower(call.Name[0])]
	if !ok {
		return false
	}
	return len(call.Args) <= first || holdsString(call.Args[first], "subsec", "subsecond") ||
		slices.ContainsFunc(call.Args, func(arg syntax.Expr) bool {
			return (strict || !isDateCall(arg)) && holdsString(arg, "now", "localtime", "utc")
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
func (b *binder) checkClockLiterals(block *Block, e syntax.Expr, args []syntax.Expr) {
	if call, ok := e.(*syntax.Call); ok && !b.Strict && takesAnyType[calleeOf(call)] {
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
		if cast, ok := arg.(*syntax.Operation); ok && cast.Op == syntax.Cast && !block.isTime(cast) {
			arg = cast.Args[0]
		}
		if _, ok := arg.(*syntax.Literal); ok && holdsString(arg, "now", "today", "tomorrow", "yesterday") {
			literals = append(literals, arg)
		}
	}
	if literals == nil || !block.isTime(e) && !slices.ContainsFunc(args, block.computesTime) {
		return
	}
	for _, literal := range literals {
		issue := model.NonDeterministicQuery.Issue("this string stands for the current time or day")
		if !b.Strict {
			issue = issue.WithHint("Write now() or CURRENT_DATE in its place.")
		}
		b.flag(block.setting.text, literal.Pos(), issue)
	}
}

// isTime reports whether an expression is a column of dates or times, or a conversion to one.
func (b *Block) isTime(e syntax.Expr) bool {
	switch e := e.(type) {
	case *syntax.Operation:
		return e.Type == "DATE" || strings.HasPrefix(e.Type, "TIME")
	case *syntax.Call:
		return slices.Contains([]string{"date", "timestamptz", "date_trunc", "age"}, e.Name[len(e.Name)-1])
	}
	c, ok := b.plain(e)
	return ok && slices.ContainsFunc(c.Types(), func(t model.Type) bool {
		return slices.Contains([]model.Family{model.Date, model.Time, model.DateTime, model.DateTimeOffset}, t.Family)
	})
}

var (
	// givesTime holds functions whose result is a time, and keepsType those whose result has the type of their arguments.
	givesTime = wordSet(`to_date to_timestamp make_date make_timestamp make_timestamptz date_bin timezone`)
	keepsType = wordSet(`min max coalesce nullif greatest least lag lead first_value last_value nth_value`)
	// takesAnyType holds functions to which a string is a text, whatever stands beside it.
	takesAnyType = wordSet(`concat concat_ws format json_build_object jsonb_build_object json_build_array jsonb_build_array`)
)

// computesTime is isTime through arithmetic, choices and derived tables. The strict rules do not look that far.
func (b *Block) computesTime(e syntax.Expr) bool {
	if isTime := b.isTime(e); isTime || b.strict || !b.effort.spend(1) {
		return isTime
	}
	switch e := e.(type) {
	case *syntax.Operation:
		isArithmetic := e.Op == syntax.Transform && (e.Operators == nil || !slices.Contains(e.Operators, "||"))
		return isArithmetic && slices.ContainsFunc(e.Args, b.computesTime) || slices.ContainsFunc(e.Results, b.computesTime)
	case *syntax.Call:
		return givesTime[calleeOf(e)] || keepsType[calleeOf(e)] && slices.ContainsFunc(e.Args, b.computesTime)
	case *syntax.Column:
		return b.resolved[e].column.Output().computesTime()
	case *syntax.Subquery:
		return e.Kind == syntax.Scalar && Column{Source: b.subqueries[e]}.Output().computesTime()
	}
	return false
}

func (o *Output) computesTime() bool {
	return o != nil && o.expr != nil && o.block.computesTime(o.expr)
}
