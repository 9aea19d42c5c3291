package bind

import (
	"slices"
	"strings"

	"github.com/rootstream/rootstream/services/internal/model"
	"github.com/rootstream/rootstream/services/internal/query"
	"github.com/rootstream/rootstream/services/internal/query/syntax"
)

// makeTerms gives the parts of a SELECT their terms, once all its names are resolved.
func (b *binder) makeTerms(block *Block) {
	block.makeConditions()
	for _, o := range block.Outputs {
		o.Term = block.keyTerm(sortKey{expr: o.expr, column: o.Column})
		if o.Term == nil && o.expr != nil {
			o.Term = block.unnested(o.expr)
		}
	}
	for _, key := range block.grouping {
		if term := block.keyTerm(key); term != nil && !key.optional {
			block.Groups = append(block.Groups, term.Changed(func(t *Term) { t.MayBeAbsent = false }))
		}
	}
	for i, w := range block.Windows {
		block.Windows[i].Partition = slices.DeleteFunc(block.terms(w.partitionBy), func(t *Term) bool { return t == nil })
	}
	for _, key := range block.distinctOn {
		if term := block.keyTerm(key); term != nil {
			block.DistinctOn = append(block.DistinctOn, term)
		}
	}
	// DISTINCT ON picks among rows by something that cannot be followed, as a row limit does.
	block.Limited = block.Limited || block.distinctOn != nil && block.DistinctOn == nil
	for _, subquery := range block.Subqueries {
		subquery.Left = block.terms(subquery.left)
	}
	b.makeClockTerms(block)
}

func (b *Block) keyTerm(key sortKey) *Term {
	switch {
	case key.expr != nil:
		return b.term(key.expr)
	case key.column.Source != nil:
		return columnTerm(key.column)
	}
	return nil
}

func (b *Block) terms(exprs []syntax.Expr) []*Term {
	terms := make([]*Term, len(exprs))
	for i, e := range exprs {
		terms[i] = b.term(e)
	}
	return terms
}

// term makes the term of an expression that has been walked, or gives nil if it is none.
func (b *Block) term(e syntax.Expr) *Term {
	if !b.effort.spend(stepsPerTerm) {
		return nil
	}
	if clock := clockOf(b.dialect, e); clock != nil {
		return clock
	}
	switch e := e.(type) {
	case *syntax.Literal:
		sql := b.setting.text.at(e.Span)
		return &Term{Kind: Constant, Pieces: []string{sql}, IsNull: strings.EqualFold(sql, "NULL"), isLiteral: true, size: 1}
	case *syntax.Column:
		return b.referenceTerm(b.resolved[e])
	case *syntax.Operation:
		return b.operationTerm(e)
	case *syntax.Call:
		return b.callTerm(e)
	case *syntax.Subquery:
		s := b.subqueries[e]
		if e.Kind != syntax.Scalar || e.Query.Serialized || s == nil || len(s.Columns) != 1 {
			return nil
		}
		return columnTerm(Column{s, 0}).Changed(func(t *Term) { t.MayBeAbsent, t.Converted = t.Kind == ColumnTerm, true })
	}
	return nil
}

func (b *Block) referenceTerm(r reference) *Term {
	switch {
	case r.coalesced != nil:
		args := make([]*Term, len(r.coalesced))
		for i, c := range r.coalesced {
			args[i] = columnTerm(c)
		}
		return b.asChoice(Compose(syntax.Value, false, "coalesce(?"+strings.Repeat(", ?", len(args)-1)+")", args...))
	case r.column.Source != nil:
		return columnTerm(r.column).Changed(func(t *Term) { t.MayBeAbsent = t.MayBeAbsent || r.rolledUp })
	case r.output != nil && r.output.expr != nil:
		// A subquery that a label stands for has another use too, so no condition here decides whether its value matters.
		term := r.output.block.term(r.output.expr)
		if !slices.ContainsFunc(term.Sources(), (*Source).IsSubquery) {
			return term.Enclosed()
		}
	}
	return nil
}

func columnTerm(c Column) *Term {
	if inner := c.Output(); inner != nil && inner.clock {
		return inner.Term.Enclosed()
	}
	if f := c.Source.Function; f != nil {
		return (&Term{Kind: Element, Column: c, Strict: true}).with([]*Term{f.call})
	}
	return Leaf(c)
}

// composite makes the term of an expression from its text and its arguments. One without columns becomes a Constant.
func (b *Block) composite(span syntax.Span, exprs []syntax.Expr, strict bool) *Term {
	sql := b.setting.text.sql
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
	return t.with(b.terms(exprs))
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
	t := b.composite(e.Span, e.Args, slices.Contains(strictOps, e.Op))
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
		t.Strict = b.dialect != query.Postgres || !slices.Contains(e.Operators, "||") || !slices.ContainsFunc(e.Args, b.mayBeArray)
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
		c := b.resolved[e].column
		if inner := c.Output(); inner != nil && inner.expr != nil && !inner.Plain {
			_, isLiteral := inner.expr.(*syntax.Literal)
			return !isLiteral
		}
		types := c.Types()
		return types == nil || slices.ContainsFunc(types, func(t model.Type) bool { return t.Family == model.Array })
	case *syntax.Call:
		if calleeOf(e) == "coalesce" {
			return slices.ContainsFunc(e.Args, b.mayBeArray)
		}
		return !b.calls[e].BuiltIn || !propagatesNull[calleeOf(e)]
	case *syntax.Operation:
		if e.Op == syntax.Cast {
			return strings.Contains(b.setting.text.at(e.Span), "[")
		}
		return e.Op != syntax.Transform && e.Op != syntax.Collate || slices.ContainsFunc(e.Args, b.mayBeArray)
	}
	return true
}

func (b *Block) callTerm(call *syntax.Call) *Term {
	f, name := b.calls[call], calleeOf(call)
	switch {
	case call.Over != nil, f.ReturnsSet, name == "grouping", name == "grouping_id":
		return nil
	case f.Aggregate && f.BuiltIn && (name == "min" || name == "max") && len(call.Args) == 1:
		return b.term(call.Args[0]).Enclosed().Changed(func(t *Term) {
			t.Picked, t.MayBeAbsent, t.Converted = true, true, true
			t.Picks = []Pick{{b, b.setting.text.at(call.Span)}}
		})
	case f.Aggregate:
		return nil
	case isAge(b.dialect, call) && f.BuiltIn:
		return Compose(syntax.Value, true, "age(?, ?)", clockOf(b.dialect, &syntax.Clock{Word: "CURRENT_DATE"}), b.term(call.Args[0]))
	}
	t := b.composite(call.Span, call.Args, f.BuiltIn && propagatesNull[name])
	if t != nil && b.dialect == query.SQLite && isDateCall(call) {
		for i, arg := range call.Args {
			if isNow(arg) {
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
	equal := b.equal[t.Args[0].Column]
	t.Shared = true
	for i, arg := range t.Args {
		t.Choices = append(t.Choices, i)
		t.Shared = t.Shared && arg.Kind == ColumnTerm && !arg.MayBeAbsent && slices.Contains(equal, arg.Column)
	}
	return t
}

// unnested makes the term of a select list's item that is a call of a function that gives rows, or gives nil.
func (b *Block) unnested(e syntax.Expr) *Term {
	call, ok := e.(*syntax.Call)
	if !ok || !b.calls[call].ReturnsSet || len(resultColumns[b.dialect][calleeOf(call)]) != 1 {
		return nil
	}
	f := &Function{Name: calleeOf(call), call: b.composite(call.Span, call.Args, true), columns: "(v)"}
	s := &Source{Block: b, Function: f, Columns: []string{"v"}, dialect: b.dialect}
	// Beside a longer set in the same select list, it is filled up with NULL.
	return columnTerm(Column{s, 0}).Changed(func(t *Term) { t.MayBeAbsent = true })
}
