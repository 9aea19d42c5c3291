package examine

import (
	"context"
	"slices"

	"github.com/rootstream/rootstream/services/control/connect"
	"github.com/rootstream/rootstream/services/control/policy"
	"github.com/rootstream/rootstream/services/internal/model"
	"github.com/rootstream/rootstream/services/internal/overlap"
)

// checkCopy adds an issue for each way in which the caller's data access policies forbid saving the candidate. Masks do not
// apply to what is written to the target, so an entity may not copy a masked column.
func (x *Examiner) checkCopy(ctx context.Context, c *Candidate) {
	if len(x.Policies) == 0 || model.HasErrors(c.Issues) {
		return
	}
	if c.Plan() == nil {
		c.AddIssues(policy.Denied("the source could not be asked whether the entity reads what a data access policy protects").
			WithHint("Save it when the source is back."))
		return
	}
	d := &c.Definition
	if name, found := c.Masked.ReadBy(c.Analysis); found {
		c.AddIssues(policy.Denied("a data access policy masks %s, and the entity would copy it unmasked", name))
	}
	if d.Table != nil && d.Table.SchemaChanges == model.SchemaEvolve && x.Policies.MayMask(d.Table.Name) {
		c.AddIssues(policy.Denied("a data access policy masks columns of %s, so the entity cannot take new ones by itself", d.Table.Name).
			WithHint("Set schemaChanges to stop."))
	}
	if i := slices.IndexFunc(c.Plan().Reads, x.Policies.MayMask); i >= 0 && d.Evolves() && len(d.Model.Stars) > 0 {
		c.AddIssues(policy.Denied("a data access policy masks columns of %s, so a * cannot take new ones by itself", c.Plan().Reads[i]).
			WithHint("Set schemaChanges to stop."))
	}
	// An entity can read its destination, and empty it.
	if table := d.Destination.Table; (x.Policies.Hides(table) || x.Policies.MayMask(table)) && x.writesSourceDatabase(ctx) {
		c.AddIssues(policy.Denied("the target is the source's own database, where a data access policy protects %s", table).
			WithHint("Write another table."))
	}
	if c.Saved != nil {
		if err := x.Policies.CheckEditable(ctx, x.Source, &c.Saved.Entity.Definition); err != nil {
			c.AddIssues(connect.SourceRefusal(err).Issues[0].AsError())
		}
	}
}

// writesSourceDatabase reports whether the target is, or may be, the source's own database.
func (x *Examiner) writesSourceDatabase(ctx context.Context) bool {
	if !overlap.CanWriteSource(x.Pipeline) {
		return false
	}
	if x.Source == nil || x.Target == nil {
		return true
	}
	pair, err := overlap.IdentifyPair(ctx, x.Source, x.Target)
	return err != nil || pair.Source.SamePlace(pair.Target)
}
