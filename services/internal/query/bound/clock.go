package bound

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

	Expr syntax.Expr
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

// ClockOf gives the term of an expression that is the current time, or nil.
func ClockOf(d query.Dialect, e syntax.Expr) *Term {
	var name string
	switch e := e.(type) {
	case *syntax.Clock:
		name = strings.ToLower(e.Word)
	case *syntax.Call:
		if len(e.Args) == 0 && !e.Star && (len(e.Name) == 1 || e.Name[0] == "pg_catalog") {
			name = CalleeOf(e)
		}
	}
	if form := clockForms[d][name]; form != nil {
		return &Term{Kind: ClockTerm, Pieces: form, size: 1}
	}
	return nil
}

// IsNow reports whether an argument of one of SQLite's date functions is the string 'now'.
func IsNow(e syntax.Expr) bool {
	literal, ok := e.(*syntax.Literal)
	return ok && literal.IsString && strings.EqualFold(literal.Text, "now")
}

// IsDateCall reports whether an expression is a call of one of SQLite's date functions.
func IsDateCall(e syntax.Expr) bool {
	call, ok := e.(*syntax.Call)
	if ok {
		_, ok = TimeArgument[CalleeOf(call)]
	}
	return ok
}

// TimeArgument gives, for each of SQLite's date functions, the index of its time argument.
var TimeArgument = map[string]int{"date": 0, "time": 0, "datetime": 0, "julianday": 0, "unixepoch": 0, "timediff": 0, "strftime": 1}

// IsTime reports whether an expression is a column of dates or times, or a conversion to one.
func (b *Block) IsTime(e syntax.Expr) bool {
	switch e := e.(type) {
	case *syntax.Operation:
		return e.Type == "DATE" || strings.HasPrefix(e.Type, "TIME")
	case *syntax.Call:
		return slices.Contains([]string{"date", "timestamptz", "date_trunc", "age"}, e.Name[len(e.Name)-1])
	}
	c, ok := b.Plain(e)
	return ok && slices.ContainsFunc(c.Types(), func(t model.Type) bool {
		return slices.Contains([]model.Family{model.Date, model.Time, model.DateTime, model.DateTimeOffset}, t.Family)
	})
}

var (
	// givesTime holds functions whose result is a time, and keepsType those whose result has the type of their arguments.
	givesTime = WordSet(`to_date to_timestamp make_date make_timestamp make_timestamptz date_bin timezone`)
	keepsType = WordSet(`min max coalesce nullif greatest least lag lead first_value last_value nth_value`)
	// TakesAnyType holds functions to which a string is a text, whatever stands beside it.
	TakesAnyType = WordSet(`concat concat_ws format json_build_object jsonb_build_object json_build_array jsonb_build_array`)
)

// ComputesTime is isTime through arithmetic, choices and derived tables. The strict rules do not look that far.
func (b *Block) ComputesTime(e syntax.Expr) bool {
	if isTime := b.IsTime(e); isTime || b.Strict || !b.Effort.Spend(1) {
		return isTime
	}
	switch e := e.(type) {
	case *syntax.Operation:
		isArithmetic := e.Op == syntax.Transform && (e.Operators == nil || !slices.Contains(e.Operators, "||"))
		return isArithmetic && slices.ContainsFunc(e.Args, b.ComputesTime) || slices.ContainsFunc(e.Results, b.ComputesTime)
	case *syntax.Call:
		return givesTime[CalleeOf(e)] || keepsType[CalleeOf(e)] && slices.ContainsFunc(e.Args, b.ComputesTime)
	case *syntax.Column:
		return b.Resolved[e].Column.Output().computesTime()
	case *syntax.Subquery:
		return e.Kind == syntax.Scalar && Column{Source: b.SubquerySources[e]}.Output().computesTime()
	}
	return false
}

func (o *Output) computesTime() bool {
	return o != nil && o.Expr != nil && o.Block.ComputesTime(o.Expr)
}

// IsAge reports whether a call is PostgreSQL's age with one argument, which counts up to the current date.
func IsAge(d query.Dialect, call *syntax.Call) bool {
	return d == query.Postgres && CalleeOf(call) == "age" && len(call.Args) == 1
}
