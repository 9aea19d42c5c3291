package bind

import (
	"strings"

	"github.com/rootstream/rootstream/services/internal/lists"
	"github.com/rootstream/rootstream/services/internal/model"
	"github.com/rootstream/rootstream/services/internal/query"
	"github.com/rootstream/rootstream/services/internal/query/bound"
	"github.com/rootstream/rootstream/services/internal/query/syntax"
)

// function checks a call, and returns what is known of its function. It refuses a function unless the built-in lists or
// the catalog say that it is deterministic, so a function with side effects never runs.
func (b *binder) function(block *bound.Block, call *syntax.Call) query.Function {
	t, name := block.Setting.Text, query.NameOf(call.Name)
	f, known := builtIn(b.Dialect, name, len(call.Args))
	if known && !b.Strict && b.Dialect == query.TSQL && isStableCall(call) {
		f.Deterministic = true
	}
	// PostgreSQL lets a user overload the name of a built-in function.
	if !known || b.Dialect == query.Postgres && f.Deterministic && name.Schema == "" {
		listed, exists, asked := b.lookUpFunction(name)
		if asked && (!known || exists && !listed.BuiltIn && !listed.Deterministic) {
			f, known = listed, true
		}
	}
	shown := syntax.Excerpt(name.String())
	switch {
	case len(call.Name) > 3, strings.HasPrefix(name.Name, "dblink") && b.Dialect == query.Postgres:
		b.flag(t, call.Start, model.RemoteSourceNotAllowed.Issue("%s reads another server", shown))
	case !known:
	case !b.Strict && (bound.ClockOf(b.Dialect, call) != nil || bound.IsAge(b.Dialect, call) && f.BuiltIn):
		b.clocks = append(b.clocks, t.Position(call.Start))
	case !f.Deterministic && f.BuiltIn:
		b.flag(t, call.Start, model.NonDeterministicQuery.Issue("%s depends on more than its arguments", shown))
	case !f.Deterministic:
		b.Called = lists.AppendNew(b.Called, name)
		b.flag(t, call.Start, model.NonDeterministicQuery.Issue("function %s is not deterministic, does not exist, "+
			"or has a definition that the login cannot see", shown).
			WithHint("Check the name, or write the function's expression in the statement. "+
				"A function counts WITH SCHEMABINDING and VIEW DEFINITION on SQL Server, and when IMMUTABLE on PostgreSQL."))
	case call.Star && !f.Aggregate:
		b.flag(t, call.Start, model.NonDeterministicQuery.Issue("%s(*) depends on columns that the statement does not list", shown).
			WithHint("List the columns."))
	case b.Dialect == query.SQLite && !b.Strict && readsOnlyNow(call):
		b.clocks = append(b.clocks, t.Position(call.Start))
	case b.Dialect == query.SQLite && readsClock(call, b.Strict):
		b.flag(t, call.Start, model.NonDeterministicQuery.Issue("this call of %s depends on the time or the time zone", shown).
			WithHint("Give the function a time. In place of 'localtime' or 'utc', write a fixed offset such as '+2 hours'."))
	case !f.BuiltIn:
		b.Constructs[query.UserFunction] = true
		b.Called = lists.AppendNew(b.Called, name)
		if b.Strict || !f.ReadsNoTable {
			b.flag(t, call.Start, model.UserFunctionDependency.Issue("function %s may read tables whose changes are not followed", shown))
		}
	}
	return f
}

// isStableCall reports whether a T-SQL call that SQL Server does not count as deterministic depends only on its arguments and
// on settings that are the same in all of Rootstream's sessions.
func isStableCall(call *syntax.Call) bool {
	name := bound.CalleeOf(call)
	return name == "datename" || name == "parsename" || name == "format"
}

// builtIn looks a function up in the built-in lists, which need no catalog. They hold both accepted and refused functions.
func builtIn(d query.Dialect, name query.Name, arguments int) (f query.Function, known bool) {
	if name.Database != "" || name.Schema != "" && (d != query.Postgres || name.Schema != "pg_catalog") {
		return query.Function{}, false
	}
	word := name.Name
	if d != query.Postgres {
		word = strings.ToLower(word)
	}
	known = true
	lists := builtIns[d]
	readsServer := strings.HasPrefix(word, "pg_") && !lists.scalar[word]
	switch {
	case lists.volatile[word], d == query.Postgres && (readsServer || word == "age" && arguments == 1):
		return query.Function{BuiltIn: true}, true
	case lists.aggregate[word]:
		f.Aggregate = d != query.SQLite || arguments < 2 || word != "min" && word != "max"
	case !lists.scalar[word] && !windowFunctions[word]:
		known = false
	}
	f.BuiltIn, f.Deterministic = known, known
	return f, known
}
