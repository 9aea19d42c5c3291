package examine

import (
	"context"
	"slices"

	"github.com/rootstream/rootstream/services/control/policy"
	"github.com/rootstream/rootstream/services/internal/drift"
	"github.com/rootstream/rootstream/services/internal/lists"
	"github.com/rootstream/rootstream/services/internal/model"
	"github.com/rootstream/rootstream/services/internal/query"
)

// keepStars gives a Query entity the columns that each * stood for when it was last saved. So saving the same statements again
// takes no new column. Each * is expanded anew if a statement changes, or if the entity begins to evolve.
func (x *Examiner) keepStars(ctx context.Context, c *Candidate) {
	d := &c.Definition
	if c.Stored {
		return
	}
	d.Model.Stars = nil
	if c.Saved == nil {
		return
	}
	was := &c.Saved.Entity.Definition
	if len(was.Model.Stars) == 0 || !sameStatements(was.Model.Root, d.Model.Root) || d.Evolves() && !was.Evolves() {
		return
	}
	d.Model.Stars = was.Model.Stars
	if x.Source == nil {
		return
	}
	starred := lists.Map(d.Model.Stars, func(star model.Star) query.Name { return query.Name(star.Table) })
	found, err := policy.ThroughViews(x.Source, d.Model).Lookup(ctx, starred, nil)
	if err != nil {
		return // describe reports it.
	}
	now := drift.Catalog{}
	for _, table := range found.Tables {
		now[table.Name] = table
	}
	d.Model.Stars = x.expected(c).StarsToSave(now)
}

func sameStatements(a, b model.Level) bool {
	return a.Query == b.Query && slices.EqualFunc(a.Children, b.Children, sameStatements)
}

// fixStars records what the analysis has expanded each * to.
func (c *Candidate) fixStars() {
	if c.Plan() != nil && !c.Stored {
		c.Definition.Model.Stars = c.Analysis.Starred
	}
}
