package bound

import (
	"cmp"
	"strconv"
	"strings"

	"github.com/rootstream/rootstream/services/internal/query/syntax"
)

// This file has the steps by which package bind puts a block together.

// AddBranch adds a branch to a set operation, whose columns are named by the first.
func (b *Block) AddBranch(branch *Block) {
	if b.Branches == nil {
		for _, o := range branch.Outputs {
			b.Outputs = append(b.Outputs, &Output{Label: o.Label, Pos: o.Pos, Uses: NewUses(), Plain: o.Plain, Column: o.Column, Block: b})
		}
	}
	b.Branches = append(b.Branches, branch)
	b.Incomplete = b.Incomplete || branch.Incomplete
	for i, o := range branch.Outputs[:min(len(branch.Outputs), len(b.Outputs))] {
		b.Outputs[i].Branches = append(b.Outputs[i].Branches, o)
		b.Outputs[i].Uses.Include(o.Uses)
	}
}

// SpreadUses completes what the columns of a recursive query are made of, since a value may move from one to another in
// each round.
func (b *Block) SpreadUses() {
	for grew := true; grew; {
		grew = false
		for _, o := range b.Outputs {
			before := len(o.Uses.Columns)
			for c := range o.Uses.Columns {
				if c.Source.Recurs && c.Output() != nil {
					o.Uses.Include(c.Output().Uses)
				}
			}
			grew = grew || len(o.Uses.Columns) > before
		}
	}
}

// AddGrouping adds a term of GROUP BY, or those inside it. inRollup is set if some groups are formed without it.
func (b *Block) AddGrouping(e syntax.Expr, inRollup bool, u Uses) {
	if operation, ok := e.(*syntax.Operation); ok && (operation.Op == syntax.Rollup || operation.Op == syntax.Row) {
		for _, arg := range operation.Args {
			b.AddGrouping(arg, inRollup || operation.Op == syntax.Rollup, u)
		}
		return
	}
	key := SortKey{Expr: e, Optional: inRollup}
	key.Column, _ = b.Plain(e)
	ref, _ := e.(*syntax.Column)
	if o := cmp.Or(b.ByOrdinal(e), b.Resolved[ref].Output); o != nil {
		key.Expr, key.Column, key.SQL = o.Expr, o.Column, o.SQL
		u.Include(o.Uses)
	}
	b.Grouping = append(b.Grouping, key)
}

// ByOrdinal gives the output that a term such as 2 stands for, or nil.
func (b *Block) ByOrdinal(term syntax.Expr) *Output {
	if literal, ok := term.(*syntax.Literal); ok && !literal.IsString {
		if n, err := strconv.Atoi(literal.Text); err == nil && 0 < n && n <= len(b.Outputs) {
			return b.Outputs[n-1]
		}
	}
	return nil
}

// FirstOfEach gives the partition of TOP 1 WITH TIES … ORDER BY ROW_NUMBER() OVER (PARTITION BY …), which is how T-SQL spells
// DISTINCT ON. It is nil for any other limit.
func (b *Block) FirstOfEach() []syntax.Expr {
	q := b.Query
	if !q.Limit.First || q.Select == nil || q.Select.Distinct || len(b.Ordered) != 1 || q.OrderBy.Terms[0].Descending {
		return nil
	}
	if call, ok := b.Ordered[0].Expr.(*syntax.Call); ok && call.Over != nil && CalleeOf(call) == "row_number" {
		return call.Over.PartitionBy
	}
	return nil
}

// CalleeOf is the name of a call's function, in lower case and without its schema.
func CalleeOf(call *syntax.Call) string { return strings.ToLower(call.Name[len(call.Name)-1]) }

// PassOn adds a column of a pivot's source to its outputs.
func (b *Block) PassOn(c Column) {
	o := &Output{Label: c.Name(), Pos: b.Pos(), Uses: NewUses(), Plain: true, Column: c, Block: b, SQL: c.SQL()}
	o.Clock = c.Output() != nil && c.Output().Clock
	o.Uses.Read(c)
	b.Uses.Include(o.Uses)
	b.Outputs = append(b.Outputs, o)
	if b.Aggregated {
		b.Grouping = append(b.Grouping, SortKey{Column: c, SQL: o.SQL})
	}
}
