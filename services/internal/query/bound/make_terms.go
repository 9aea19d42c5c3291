package bound

import (
	"slices"
	"strings"

	"github.com/rootstream/rootstream/services/internal/model"
	"github.com/rootstream/rootstream/services/internal/query"
	"github.com/rootstream/rootstream/services/internal/query/syntax"
)

func (b *Block) KeyTerm(key SortKey) *Term {
	switch {
	case key.Expr != nil:
		return b.Term(key.Expr)
	case key.Column.Source != nil:
		return columnTerm(key.Column)
	}
	return nil
}

func (b *Block) Terms(exprs []syntax.Expr) []*Term {
	terms := make([]*Term, len(exprs))
	for i, e := range exprs {
		terms[i] = b.Term(e)
	}
	return terms
}

// Term makes the term of an expression that has been walked, or gives nil if it is none.
func (b *Block) Term(e syntax.Expr) *Term {
	if !b.Effort.Spend(stepsPerTerm) {
		return nil
	}
	if clock := ClockOf(b.Dialect, e); clock != nil {
		return clock
	}
	switch e := e.(type) {
	case *syntax.Literal:
		sql := b.Setting.Text.At(e.Span)
		return &Term{Kind: Constant, Pieces: []string{sql}, IsNull: strings.EqualFold(sql, "NULL"), isLiteral: true, size: 1}
	case *syntax.Column:
		return b.referenceTerm(b.Resolved[e])
	case *syntax.Operation:
		return b.operationTerm(e)
	case *syntax.Call:
		return b.callTerm(e)
	case *syntax.Subquery:
		s := b.SubquerySources[e]
		if e.Kind != syntax.Scalar || e.Query.Serialized || s == nil || len(s.Columns) != 1 {
			return nil
		}
		return columnTerm(Column{s, 0}).Changed(func(t *Term) { t.MayBeAbsent, t.Converted = t.Kind == ColumnTerm, true })
	}
	return nil
}

func (b *Block) referenceTerm(r Reference) *Term {
	switch {
	case r.Coalesced != nil:
		args := make([]*Term, len(r.Coalesced))
		for i, c := range r.Coalesced {
			args[i] = columnTerm(c)
		}
		return b.asChoice(Compose(syntax.Value, false, "coalesce(?"+strings.Repeat(", ?", len(args)-1)+")", args...))
	case r.Column.Source != nil:
		return columnTerm(r.Column).Changed(func(t *Term) { t.MayBeAbsent = t.MayBeAbsent || r.RolledUp })
	case r.Output != nil && r.Output.Expr != nil:
		// A subquery that a label stands for has another use too, so no condition here decides whether its value matters.
		term := r.Output.Block.Term(r.Output.Expr)
		if !slices.ContainsFunc(term.Sources(), (*Source).IsSubquery) {
			return term.Enclosed()
		}
	}
	return nil
}

func columnTerm(c Column) *Term {
	if inner := c.Output(); inner != nil && inner.Clock {
		return inner.Term.Enclosed()
	}
	if f := c.Source.Function; f != nil {
		return (&Term{Kind: Element, Column: c, Strict: true}).with([]*Term{f.Call})
	}
	return Leaf(c)
}

// Composite makes the term of an expression from its text and its arguments. One without columns becomes a Constant.
func (b *Block) Composite(span syntax.Span, exprs []syntax.Expr, strict bool) *Term {
	sql := b.Setting.Text.SQL
	t := &Term{Kind: Composite, Strict: strict}
	at := span.Start
	for _, e := range exprs {
		bounds := e.Bounds()
		if bounds.Start < at {
			return nil
		}
		t.Pieces = append(t.Pieces, sql[at:bounds.Start])
		at = bounds.End
	}
	t.Pieces = append(t.Pieces, sql[at:span.End])
	return t.with(b.Terms(exprs))
}

// fold turns a term that reads nothing into a constant.
func fold(t *Term) *Term {
	if t == nil || slices.ContainsFunc(t.Args, func(arg *Term) bool { return arg.Kind != Constant }) {
		return t
	}
	isNull := t.Op == syntax.Cast && t.Args[0].IsNull
	return &Term{Kind: Constant, Pieces: []string{t.SQL(nil)}, IsNull: isNull, size: 1}
}

var strictOps = []syntax.Op{
	syntax.Transform, syntax.Cast, syntax.Collate, syntax.Field, syntax.Equal, syntax.Compare, syntax.Like, syntax.InList,
}

func (b *Block) operationTerm(e *syntax.Operation) *Term {
	t := b.Composite(e.Span, e.Args, slices.Contains(strictOps, e.Op))
	if t == nil {
		return nil
	}
	t.Op = e.Op
	switch e.Op {
	case syntax.Case:
		for _, result := range e.Results {
			t.Choices = append(t.Choices, slices.Index(e.Args, result))
		}
	case syntax.Transform:
		// An array stays what it is when NULL is appended to it.
		t.Strict = b.Dialect != query.Postgres || !slices.Contains(e.Operators, "||") || !slices.ContainsFunc(e.Args, b.mayBeArray)
	case syntax.Equal, syntax.Compare:
		t.Strict = t.Args[0].Op != syntax.Row
	}
	return fold(t)
}

// mayBeArray reports false only for a PostgreSQL expression that is sure to be no array.
func (b *Block) mayBeArray(e syntax.Expr) bool {
	switch e := e.(type) {
	case *syntax.Literal:
		return false
	case *syntax.Column:
		c := b.Resolved[e].Column
		if inner := c.Output(); inner != nil && inner.Expr != nil && !inner.Plain {
			_, isLiteral := inner.Expr.(*syntax.Literal)
			return !isLiteral
		}
		types := c.Types()
		return types == nil || slices.ContainsFunc(types, func(t model.Type) bool { return t.Family == model.Array })
	case *syntax.Call:
		if CalleeOf(e) == "coalesce" {
			return slices.ContainsFunc(e.Args, b.mayBeArray)
		}
		return !b.Calls[e].BuiltIn || !propagatesNull[CalleeOf(e)]
	case *syntax.Operation:
		if e.Op == syntax.Cast {
			return strings.Contains(b.Setting.Text.At(e.Span), "[")
		}
		return e.Op != syntax.Transform && e.Op != syntax.Collate || slices.ContainsFunc(e.Args, b.mayBeArray)
	}
	return true
}

func (b *Block) callTerm(call *syntax.Call) *Term {
	f, name := b.Calls[call], CalleeOf(call)
	switch {
	case call.Over != nil, f.ReturnsSet, name == "grouping", name == "grouping_id":
		return nil
	case f.Aggregate && f.BuiltIn && (name == "min" || name == "max") && len(call.Args) == 1:
		return b.Term(call.Args[0]).Enclosed().Changed(func(t *Term) {
			t.Picked, t.MayBeAbsent, t.Converted = true, true, true
			t.Picks = []Pick{{b, b.Setting.Text.At(call.Span)}}
		})
	case f.Aggregate:
		return nil
	case IsAge(b.Dialect, call) && f.BuiltIn:
		return Compose(syntax.Value, true, "age(?, ?)", ClockOf(b.Dialect, &syntax.Clock{Word: "CURRENT_DATE"}), b.Term(call.Args[0]))
	}
	t := b.Composite(call.Span, call.Args, f.BuiltIn && propagatesNull[name])
	if t != nil && b.Dialect == query.SQLite && IsDateCall(call) {
		for i, arg := range call.Args {
			if IsNow(arg) {
				t.Args[i] = &Term{Kind: ClockTerm, Pieces: []string{"", ""}, size: 1}
			}
		}
	}
	if f.BuiltIn && (name == "coalesce" || name == "ifnull" || name == "isnull") {
		t = b.asChoice(t)
	}
	return fold(t)
}

// asChoice marks a term as the first of its arguments that is not NULL.
func (b *Block) asChoice(t *Term) *Term {
	if t == nil || len(t.Args) == 0 {
		return t
	}
	equal := b.Equal[t.Args[0].Column]
	t.Shared = true
	for i, arg := range t.Args {
		t.Choices = append(t.Choices, i)
		t.Shared = t.Shared && arg.Kind == ColumnTerm && !arg.MayBeAbsent && slices.Contains(equal, arg.Column)
	}
	return t
}

// Unnested makes the term of a select list's item that is a call of a function that gives rows, or gives nil.
func (b *Block) Unnested(e syntax.Expr) *Term {
	call, ok := e.(*syntax.Call)
	if !ok || !b.Calls[call].ReturnsSet || len(ResultColumns[b.Dialect][CalleeOf(call)]) != 1 {
		return nil
	}
	f := &Function{Name: CalleeOf(call), Call: b.Composite(call.Span, call.Args, true), Columns: "(v)"}
	s := &Source{Block: b, Function: f, Columns: []string{"v"}, Dialect: b.Dialect}
	// Beside a longer set in the same select list, it is filled up with NULL.
	return columnTerm(Column{s, 0}).Changed(func(t *Term) { t.MayBeAbsent = true })
}
