package command

import (
	"cmp"
	"context"
	"strings"

	"github.com/rootstream/rootstream/services/control/api"
	"github.com/rootstream/rootstream/services/rootstream/term"
)

// Delete removes an entity, or a pipeline with its entities.
type Delete struct {
	Name  name `arg:"" help:"pipeline or pipeline/entity."`
	Force bool `help:"Delete even if the source cannot be reached, and leave its slot there."`
	Consent
	Remote
}

const whatStays = "Positions and queued work are lost; the documents stay in the target."

// Run deletes the pipeline or the entity. Its documents stay in the target.
func (c *Delete) Run(ctx context.Context, s *Session) error {
	server, err := c.connect(s)
	if err != nil {
		return err
	}
	statuses, err := server.Status(ctx, c.Name.Name)
	err = cmp.Or(err, statuses.CheckDeletable())
	if err != nil {
		return err
	}
	var names []string
	shown := api.ConfirmedIDs{api.NoneConfirmed}
	for _, entity := range statuses.Entities {
		names = append(names, entity.Name)
		shown = append(shown, entity.EntityID)
	}
	switch {
	case c.Name.Entity != "":
		s.Err.Line("This deletes the entity %s. %s", c.Name.Name, whatStays)
	case len(names) == 0:
		s.Err.Line("This deletes the pipeline %s, which has no entities.", c.Name.Name)
	default:
		s.Err.Line("This deletes the pipeline %s and %s: %s. %s", c.Name.Name, term.Count(len(names), "entity"), strings.Join(names, ", "),
			whatStays)
	}
	if err := c.ask(ctx, s); err != nil {
		return err
	}
	outcome, err := during(ctx, s, saying("Deleting"), func() (api.Outcome, error) { return server.Delete(ctx, c.Name.Name, c.Force, shown) })
	if err != nil {
		return err
	}
	return answer(s, outcome, true, func() {
		s.issues(outcome.Issues)
		s.Out.Line("%s %s", term.Bold(c.Name.String()), term.Green("deleted"))
		showLeftovers(s.Out, outcome.Leftovers)
	})
}
