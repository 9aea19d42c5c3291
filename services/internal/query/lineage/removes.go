package lineage

import (
	"slices"

	"github.com/rootstream/rootstream/services/internal/query"
	"github.com/rootstream/rootstream/services/internal/query/bind"
	"github.com/rootstream/rootstream/services/internal/query/bound"
	"github.com/rootstream/rootstream/services/internal/query/solver"
)

// A Membership says what decides which roots exist.
type Membership struct {
	// deciding holds those sources and columns of the root level. A table that is left-joined only for its columns is not among them.
	deciding bound.Uses
	// erratic is set when a new row may give a group another key.
	erratic bool
}

// MembershipOf works out what decides which keys a root level has.
func MembershipOf(s *bind.Statement, key []*bound.Output) Membership {
	m := Membership{deciding: bound.NewUses()}
	for _, o := range key {
		decide(m.deciding, o.Uses)
		isGroup := slices.ContainsFunc(s.Top.Groups, o.Term.Same)
		m.erratic = m.erratic || s.Top.Aggregated && !isGroup
	}
	if m.erratic {
		decide(m.deciding, s.Top.Uses)
	}
	decideRows(m.deciding, s.Top)
	return m
}

func decide(deciding, u bound.Uses) {
	deciding.Include(u)
	for c := range u.Columns {
		deciding.Sources[c.Source] = true
	}
}

// decideRows adds what affects which rows a block has.
func decideRows(deciding bound.Uses, b *bound.Block) {
	if b.Limited || b.DistinctOn != nil || b.Recursive || b.Branches != nil && b.Distinct || b.Pivots {
		decide(deciding, b.Uses)
		return
	}
	for _, branch := range b.Branches {
		decideInside(deciding, branch)
	}
	for _, s := range b.Sources {
		if !s.Optional {
			deciding.Sources[s] = true
		}
	}
	counted, entered := make([]bool, len(b.Clauses)), map[*bound.Source]bool{}
	for grew := true; grew; {
		grew = false
		for i, c := range b.Clauses {
			// Without a FROM clause, a WHERE decides whether the one row exists.
			matters := len(c.Governs) == 0 || slices.ContainsFunc(c.Governs, func(s *bound.Source) bool { return deciding.Sources[s] })
			if counted[i] || !matters {
				continue
			}
			counted[i], grew = true, true
			decide(deciding, c.Uses)
			for _, s := range c.Governs {
				deciding.Sources[s] = deciding.Sources[s] || c.DecidesAll
			}
		}
		for _, s := range b.Sources {
			if deciding.Sources[s] && s.Inner != nil && !entered[s] {
				entered[s], grew = true, true
				decideInside(deciding, s.Inner)
				if b.Aggregated && b.Erratic {
					// HAVING may count the rows that an outer join inside it multiplies.
					decide(deciding, s.Inner.Uses)
				}
			}
		}
	}
}

// decideInside is decideRows for a derived table or a branch. If it merges rows, what is computed from them may depend on any of them.
func decideInside(deciding bound.Uses, b *bound.Block) {
	if solver.Merges(b) {
		decide(deciding, b.Uses)
		return
	}
	decideRows(deciding, b)
}

// Removes gives the changes of a table's occurrence that can take a root out of the result.
func (m Membership) Removes(s *bound.Source) query.Changes {
	if !m.deciding.Sources[s] {
		return query.Changes{}
	}
	effect := effectOf(s)
	if m.erratic {
		effect = bound.Either
	}
	removes := query.Changes{Insert: effect != bound.Keeps, Delete: effect != bound.Drops}
	for _, c := range s.ReadColumns() {
		if m.deciding.Columns[c] {
			removes.Update = append(removes.Update, c.Stored().Name)
			removes.AnyUpdate = removes.AnyUpdate || c.Stored().Computed
		}
	}
	return removes
}

// effectOf says whether one more row in a table can only add roots (keeps), only remove them (drops), or do either.
func effectOf(s *bound.Source) bound.Effect {
	if s.Optional {
		return bound.Either
	}
	effect := bound.Keeps
	for b := s.Block; b != nil; b = b.Parent {
		isOptional := b.Parent != nil && slices.ContainsFunc(b.Parent.Sources, func(s *bound.Source) bool { return s.Inner == b && s.Optional })
		picks := b.Limited || b.DistinctOn != nil || b.Usage == bound.AsValue
		if b.Erratic || picks || isOptional {
			return bound.Either
		}
		effect *= b.Effect
	}
	return effect
}
