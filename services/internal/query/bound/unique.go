package bound

import (
	"slices"

	"github.com/rootstream/rootstream/services/internal/query"
	"github.com/rootstream/rootstream/services/internal/query/syntax"
)

// This file works out which columns identify a row, of a source or of a block's result.

// HasUniqueKey reports whether all columns of some unique key of the source pass the test.
func (s *Source) HasUniqueKey(test func(Column) bool) bool {
	switch {
	case s.IsTable():
		return s.hasIndexedKey(test)
	case s.Function != nil:
		return s.Function.Position >= 0 && test(Column{s, s.Function.Position})
	case s.Inner == nil, s.Recurs:
		return false
	}
	return s.Inner.IdentifiedBy(func(o *Output) bool {
		i := slices.Index(s.Inner.Outputs, o)
		return i < len(s.Columns) && test(Column{s, i})
	})
}

func (s *Source) hasIndexedKey(test func(Column) bool) bool {
	all := func(names []string) bool {
		return len(names) > 0 && !slices.ContainsFunc(names, func(name string) bool {
			c, ok := s.stored(name)
			return !ok || !test(c)
		})
	}
	isCoveredKey := func(index query.Index) bool { return index.Unique && all(index.Columns) }
	return all(s.Table.PrimaryKey) || slices.ContainsFunc(s.Table.Indexes, isCoveredKey)
}

// stored finds a column of a table by its name in the catalog.
func (s *Source) stored(name string) (Column, bool) {
	i := slices.IndexFunc(s.Table.Columns, func(c query.TableColumn) bool { return c.Name == name })
	return Column{s, i}, i >= 0
}

// PrimaryKey gives the columns of a table's primary key.
func (s *Source) PrimaryKey() (key []Column) {
	for _, name := range s.Table.PrimaryKey {
		if c, ok := s.stored(name); ok {
			key = append(key, c)
		}
	}
	return key
}

// IdentifiedBy reports whether no two rows of the block's result agree in all the outputs that pass the test.
func (b *Block) IdentifiedBy(test func(*Output) bool) bool {
	outputs := slices.DeleteFunc(slices.Clone(b.Outputs), func(o *Output) bool { return !test(o) })
	var known Ordering
	for _, o := range outputs {
		known = append(known, o.Key())
	}
	switch limit := b.Query.Limit; {
	case b.Incomplete:
		return false
	case limit != nil && limit.One, b.Distinct && !b.Query.HasAll && len(outputs) == len(b.Outputs):
		return true
	case b.DistinctOnKeys != nil && b.hasAll(known, b.DistinctOnKeys):
		return true
	}
	return b.identifies(known)
}

// identifies reports whether rows of a SELECT that tie in the keys, before any DISTINCT or limit, are the same row.
func (b *Block) identifies(known Ordering) bool {
	switch {
	case b.Branches != nil, b.Multiplies:
		return false
	case b.UnpivotedName.Source != nil:
		determined := b.Determined(known.hasColumn)
		determined[b.UnpivotedName.Source] = true
		return known.hasColumn(b.UnpivotedName) && len(determined) == len(b.Sources)
	case b.Aggregated && b.hasAll(known, b.Grouping):
		return true
	case b.Aggregated:
		// A group may be formed by more columns than it takes to identify it.
		determined := b.shared(known.hasColumn)
		return !b.HasRollup && !slices.ContainsFunc(b.Grouping, func(key SortKey) bool {
			return !b.Has(known, key) && !determined[key.Column.Source] && !key.Column.dependsOn(known.hasColumn)
		})
	}
	return len(b.Determined(known.hasColumn)) == len(b.Sources)
}

// dependsOn reports whether a column of a derived table has one value for given values of that table's known columns, because
// those hold a key of the table that it comes from.
func (c Column) dependsOn(known func(Column) bool) bool {
	s := c.Source
	if s == nil || s.Inner == nil || s.Inner.Branches != nil || s.Inner.HasRollup || s.Inner.Strict || c.Output() == nil {
		return false
	}
	if slices.ContainsFunc(s.correlations(), func(outer Column) bool { return !known(outer) }) {
		return false
	}
	knownInside := func(inner Column) bool {
		return slices.ContainsFunc(s.AllColumns(), func(outer Column) bool {
			return known(outer) && outer.Output() != nil && outer.Output().Column == inner
		})
	}
	origin := c.Output().Column
	return s.Inner.shared(knownInside)[origin.Source] || origin.dependsOn(knownInside)
}

// Determined gives the sources of which only one row can go with given values of the known columns.
func (b *Block) Determined(known func(Column) bool) map[*Source]bool {
	determined := map[*Source]bool{}
	if !b.Effort.Spend(len(b.Sources) + 4*len(b.Conditions)) {
		return determined
	}
	isFixed := func(t *Term) bool {
		if t.Kind == ColumnTerm && known(t.Column) {
			return true
		}
		return !t.Has(func(part *Term) bool {
			local := part.Kind == ColumnTerm && part.Column.Source.Block == b && !determined[part.Column.Source]
			return local || part.Kind == Element || part.Op == syntax.Collate
		})
	}
	equalities := b.equalities()
	hasOneValue := func(c Column) bool {
		mayBeNull := c.Source.IsTable() && c.Stored().Nullable
		return known(c) && !mayBeNull || slices.ContainsFunc(equalities[c], isFixed)
	}
	mayVary := func(c Column) bool { return !known(c) && !determined[c.Source] }
	for grew := true; grew; {
		grew = false
		for _, s := range b.Sources {
			// A function or a lateral table has other rows for each row of the sources that it reads.
			called := s.Function == nil || s.Function.Call != nil && isFixed(s.Function.Call)
			if !determined[s] && called && s.HasUniqueKey(hasOneValue) && !slices.ContainsFunc(s.correlations(), mayVary) {
				determined[s], grew = true, true
			}
		}
	}
	return determined
}

// correlations lists the columns that a lateral table reads of the sources beside it.
func (s *Source) correlations() (columns []Column) {
	if s.Inner == nil {
		return nil
	}
	for c := range s.Inner.Uses.Columns {
		if c.Source.Block == s.Block {
			columns = append(columns, c)
		}
	}
	return columns
}

// shared gives the sources whose row is the same in all rows that agree in the known columns. It is Determined without the
// sources that an outer join may find for some of those rows and not for others.
func (b *Block) shared(known func(Column) bool) map[*Source]bool {
	shared := b.Determined(known)
	isKnownKey := func(c Column) bool { return known(c) && (!c.Source.IsTable() || !c.Stored().Nullable) }
	for _, s := range b.Sources {
		if !shared[s] || !s.Optional || s.Inner == nil && s.HasUniqueKey(isKnownKey) {
			continue
		}
		for _, condition := range b.Conditions {
			if j := condition.Join; j == nil || !slices.Contains(j.Optional(j.Kind), s) {
				continue
			}
			for c := range condition.Uses.Columns {
				if c.Source.Block == b && !known(c) && !shared[c.Source] {
					delete(shared, s)
				}
			}
		}
	}
	return shared
}

// equalities gives the terms that each column equals in every row that its source has a part in.
func (b *Block) equalities() map[Column][]*Term {
	equal := map[Column][]*Term{}
	for _, c := range b.Conditions {
		if c.Term == nil || c.Term.Op != syntax.Equal || c.Requires != nil {
			continue
		}
		for i, side := range c.Term.Args {
			other := c.Term.Args[1-i]
			if side.Kind != ColumnTerm || !slices.Contains(c.Governed(b), side.Column.Source) {
				continue
			}
			// A value of another type or collation may equal several that a unique index tells apart.
			if other.Kind != ColumnTerm || b.Strict || compareAlike([]Column{side.Column, other.Column}) {
				equal[side.Column] = append(equal[side.Column], other)
			}
		}
	}
	return equal
}

// identity gives the columns that tell a source's rows apart, as far as any do.
func (s *Source) identity() []Column {
	switch {
	case s.IsTable() && len(s.Table.PrimaryKey) > 0:
		return s.PrimaryKey()
	case s.Function != nil && s.Function.Position >= 0:
		return []Column{{s, s.Function.Position}}
	case s.Inner == nil:
		return s.ReadColumns()
	}
	columns := slices.DeleteFunc(s.AllColumns(), func(c Column) bool { return !c.hasName() || c.Output() == nil || c.Output().Clock })
	identifies := func(columns []Column) bool {
		return s.HasUniqueKey(func(c Column) bool { return slices.Contains(columns, c) })
	}
	if !identifies(columns) || len(columns) > maxKeySearch {
		return columns
	}
	// Leave out what is not needed, from the last column on, and the columns of primary keys last of all.
	for _, spared := range []bool{true, false} {
		for _, c := range slices.Backward(slices.Clone(columns)) {
			rest := slices.DeleteFunc(slices.Clone(columns), func(other Column) bool { return other == c })
			if kept := spared && c.Output().isInPrimaryKey(); !kept && identifies(rest) {
				columns = rest
			}
		}
	}
	return columns
}

// maxKeySearch is the most columns of a derived table among which its smallest key is looked for.
const maxKeySearch = 200

func (o *Output) isInPrimaryKey() bool {
	origin := o.Origin()
	return origin.Source != nil && slices.Contains(origin.Source.PrimaryKey(), origin)
}

// Driver gives the candidate that determines the most other sources, and so is the "many" side of the block's joins.
func (b *Block) Driver(candidates []*Source) *Source {
	var driver *Source
	most := -1
	for _, s := range candidates[:min(len(candidates), maxDrivers)] {
		if n := len(b.Determined(func(c Column) bool { return c.Source == s })); n > most {
			driver, most = s, n
		}
	}
	return driver
}

// maxDrivers bounds the search for a driver.
const maxDrivers = 16

// MissingKeys gives what has to be added to the known keys to identify the rows of a SELECT, before any DISTINCT or limit.
func (b *Block) MissingKeys(known Ordering) (added Ordering) {
	if b.Aggregated {
		for _, key := range b.Grouping {
			if b.Effort.IsSpent() {
				return nil
			}
			_, isConstant := key.Expr.(*syntax.Literal)
			all := slices.Concat(known, added)
			if !isConstant && !b.Has(all, key) && !b.identifies(all) {
				added = append(added, key)
			}
		}
		// A later term may make an earlier one needless, as in GROUP BY name, id.
		for i := len(added) - 2; i >= 0; i-- {
			if b.identifies(slices.Concat(known, added[:i], added[i+1:])) {
				added = slices.Delete(added, i, i+1)
			}
		}
		return added
	}
	var tried []*Source
	for {
		all := slices.Concat(known, added)
		determined := b.Determined(all.hasColumn)
		open := slices.DeleteFunc(slices.Clone(b.Sources), func(s *Source) bool { return determined[s] || slices.Contains(tried, s) })
		if len(open) == 0 || b.Effort.IsSpent() {
			return added
		}
		s := b.Driver(open)
		tried = append(tried, s)
		for _, c := range s.identity() {
			if !all.hasColumn(c) {
				added = append(added, SortKey{Column: c, SQL: c.SQL()})
			}
		}
	}
}
