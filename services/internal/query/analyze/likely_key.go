package analyze

import (
	"slices"

	"github.com/rootstream/rootstream/services/internal/query/bound"
)

// likelyKey gives the outputs that a statement means its roots to be identified by, where it does not prove that they are, or nil.
// As with a declared key, two rows that share it are an error.
func likelyKey(top *bound.Block) []*bound.Output {
	switch {
	case top.Aggregated, len(top.Sources) == 0:
		return nil
	case top.Distinct:
		return distinctKey(top)
	}
	return treeKey(top)
}

// distinctKey serves a DISTINCT that stands for a GROUP BY. Some outputs are plain values of a row, and are the key. The others are
// subqueries that read only those, or windows that are partitioned by them.
func distinctKey(top *bound.Block) (key []*bound.Output) {
	var computed []*bound.Output
	for _, o := range top.Outputs {
		if o.Term == nil || slices.ContainsFunc(o.Term.Sources(), givesOneValue) {
			computed = append(computed, o)
		} else {
			key = append(key, o)
		}
	}
	isOutsideKey := func(term *bound.Term) bool {
		return !slices.ContainsFunc(key, func(o *bound.Output) bool { return o.Term.Same(term) })
	}
	var readsOnlyKey func(u bound.Uses, inside *bound.Source) bool
	readsOnlyKey = func(u bound.Uses, inside *bound.Source) bool {
		for c := range u.Columns {
			switch s := c.Source; {
			case s.Block != top, s == inside, !isOutsideKey(bound.Leaf(c)):
			case !givesOneValue(s), !readsOnlyKey(s.Inner.Uses, s):
				return false
			}
		}
		return true
	}
	varies := func(o *bound.Output) bool { return (o.Term != nil || top.Windows == nil) && !readsOnlyKey(o.Uses, nil) }
	splitsKey := func(w bound.Window) bool { return slices.ContainsFunc(w.Partition, isOutsideKey) }
	if computed == nil || top.Multiplies || slices.ContainsFunc(computed, varies) || slices.ContainsFunc(top.Windows, splitsKey) {
		return nil
	}
	return key
}

// givesOneValue reports whether a source is a subquery, or a derived table that has at most one row.
func givesOneValue(s *bound.Source) bool {
	return s.IsSubquery() || s.Inner != nil && s.HasUniqueKey(func(bound.Column) bool { return false })
}

// treeKey gives the outputs that hold a table's primary key, where the statement's first source is a recursive query that walks
// that table. Such a query has a row for each row of the table, as the table itself would. The result is nil for other statements.
func treeKey(top *bound.Block) (key []*bound.Output) {
	walked := slices.DeleteFunc(slices.Clone(top.Outputs), func(o *bound.Output) bool {
		return o.Column.Source != top.Sources[0] || !isWalked(o)
	})
	if len(walked) == 0 {
		return nil
	}
	for _, c := range walked[0].Origin().Source.PrimaryKey() {
		i := slices.IndexFunc(walked, func(o *bound.Output) bool { return o.Origin() == c })
		if i < 0 {
			return nil
		}
		key = append(key, walked[i])
	}
	return key
}

// isWalked reports whether an output passes on a column of a recursive query, which every branch reads from one column of one table.
func isWalked(o *bound.Output) bool {
	source, origin := o.Column.Source, o.Origin()
	switch {
	case origin.Source == nil, source.IsTable():
		return false
	case !source.Inner.Recursive:
		return source.Inner.Branches == nil && isWalked(o.Column.Output())
	}
	return !slices.ContainsFunc(o.Column.Output().Branches, func(branch *bound.Output) bool {
		own := branch.Origin()
		if own.Source == nil || branch.Column.Source.Recurs {
			return true
		}
		return own.Source.Table.Name != origin.Source.Table.Name || own.Index != origin.Index
	})
}
