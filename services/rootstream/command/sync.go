package command

import (
	"context"

	"github.com/rootstream/rootstream/services/control/api"
	"github.com/rootstream/rootstream/services/internal/model"
	"github.com/rootstream/rootstream/services/rootstream/client"
	"github.com/rootstream/rootstream/services/rootstream/term"
)

// Start starts entities.
type Start struct {
	Name       name `arg:"" help:"pipeline or pipeline/entity."`
	Snapshot   bool `xor:"copy" help:"Copy everything again, over what the target holds."`
	EmptyFirst bool `xor:"empty" help:"Delete the entity's documents or rows, then copy everything again."`
	FromNow    bool `xor:"copy,empty" help:"Copy nothing: adopt a target that is already filled."`
	Consent
	Bound
	Remote
}

// Run returns once the start is recorded.
func (c *Start) Run(ctx context.Context, s *Session) error {
	server, err := c.connect(s)
	if err != nil {
		return err
	}
	outcome, err := c.start(ctx, s, server)
	if err != nil {
		return err
	}
	return showOutcome(s, c.Name, outcome, "started", "was running already")
}

// recounts is how many times a start is tried again because the number of documents to delete has grown.
const recounts = 3

// start starts the entities, and limits their deletes to the counts that the user was shown. If the server finds more to
// delete, start shows the new counts and tries again.
func (c *Start) start(ctx context.Context, s *Session, server *client.Client) (api.Outcome, error) {
	o := api.StartOptions{Snapshot: c.Snapshot, EmptyFirst: c.EmptyFirst, FromNow: c.FromNow}
	o.MaxDeletes = api.LimitOfEach(c.MaxDeletes)
	for recount := 0; ; recount++ {
		if !c.FromNow {
			shown, err := c.confirmEmptying(ctx, s, server)
			if err != nil {
				return api.Outcome{}, err
			} else if c.MaxDeletes == nil {
				o.MaxDeletes = shown
			}
		}
		send := func() (api.Outcome, error) { return server.Start(ctx, c.Name.Name, o) }
		outcome, err := during(ctx, s, saying("Starting"), send)
		if model.HasCode(err, model.SourceChanged) && (c.Snapshot || c.EmptyFirst) {
			if err := c.askAboutSource(ctx, s, model.IssueOf(err, model.SourceChanged)); err != nil {
				return api.Outcome{}, err
			}
			o.ConfirmSource = true
			outcome, err = during(ctx, s, saying("Starting"), send)
		}
		if !model.HasCode(err, model.TooManyDeletes) || c.MaxDeletes != nil || recount == recounts {
			return outcome, err
		}
		s.Err.Line("Their number has grown, so nothing was deleted.")
		if c.Yes && recount == 0 {
			// An entity on a busy source adds documents for as long as it runs.
			s.Err.Line("Stopping %s, so that the number stands still.", c.Name.Name)
			if _, err := server.Stop(ctx, c.Name.Name); err != nil {
				return api.Outcome{}, err
			}
		}
	}
}

// confirmEmptying shows how many documents the start would delete for each entity, asks the user, and returns those counts.
func (c *Start) confirmEmptying(ctx context.Context, s *Session, server *client.Client) (api.DeleteLimits, error) {
	emptyings, err := during(ctx, s, saying("Counting what the target holds"), func() (api.Emptyings, error) {
		if c.EmptyFirst {
			return server.Emptyings(ctx, c.Name.Name)
		}
		return server.Refills(ctx, c.Name.Name, c.Snapshot)
	})
	if err != nil || len(emptyings.Entities) == 0 {
		return nil, err
	}
	shown := api.DeleteLimits{}
	for _, e := range emptyings.Entities {
		shown[e.Name] = e.Documents
		switch {
		case e.Feed:
			s.Err.Line("%s: this tells the feed's consumers to drop %s.", nameOf(e.EntityRef), term.Red("all of the table's rows"))
		case e.Whole:
			s.Err.Line("%s: this deletes all that %s holds, whoever wrote it: %s.", nameOf(e.EntityRef), e.Place,
				term.Red(term.Count(e.Documents, "document")))
		default:
			s.Err.Line("%s: this deletes %s from %s.", nameOf(e.EntityRef), term.Red(term.Count(e.Documents, "document")), e.Place)
		}
	}
	return shown, c.ask(ctx, s)
}

// Stop stops entities.
type Stop struct {
	Name name `arg:"" help:"pipeline or pipeline/entity."`
	Remote
}

// Run stops the entities. They keep their positions.
func (c *Stop) Run(ctx context.Context, s *Session) error {
	server, err := c.connect(s)
	if err != nil {
		return err
	}
	outcome, err := during(ctx, s, saying("Stopping"), func() (api.Outcome, error) { return server.Stop(ctx, c.Name.Name) })
	if err != nil {
		return err
	}
	return showOutcome(s, c.Name, outcome, "stopped", "was stopped already")
}

func showOutcome(s *Session, n name, outcome api.Outcome, changed, unchanged string) error {
	return answer(s, outcome, true, func() {
		s.issues(outcome.Issues)
		if len(outcome.Entities) == 0 {
			s.Out.Line("%s has no entities.", n.Name)
		}
		var rows [][]term.Span
		for _, entity := range outcome.Entities {
			what := term.Dim(unchanged)
			if entity.Changed {
				what = term.Green(changed)
			}
			rows = append(rows, []term.Span{term.Bold(nameOf(entity.EntityRef).String()), what})
		}
		s.Out.Table("", make([]term.Column, 2), rows)
	})
}
