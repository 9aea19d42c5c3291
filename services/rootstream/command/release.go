package command

import (
	"context"
	"time"

	"github.com/rootstream/rootstream/services/control/api"
	"github.com/rootstream/rootstream/services/internal/model"
	"github.com/rootstream/rootstream/services/rootstream/client"
	"github.com/rootstream/rootstream/services/rootstream/term"
	"github.com/rootstream/rootstream/streams/timing"
)

// Bound holds the flag --max-deletes, which limits a command's deletes, usually to the number that an earlier command showed.
type Bound struct {
	MaxDeletes *int64 `placeholder:"N" help:"Delete nothing of an entity if that would be more than this many documents."`
}

// Validate refuses a negative limit. The command-line parser calls it.
func (b Bound) Validate() error {
	if b.MaxDeletes != nil && *b.MaxDeletes < 0 {
		return usage("--max-deletes cannot be negative")
	}
	return nil
}

// Release lets held deletes through.
type Release struct {
	Name name `arg:"" help:"pipeline or pipeline/entity."`
	Consent
	Bound
	Patience
	Remote
}

type releases struct {
	Entities []released `json:"entities"`
}

type released struct {
	api.EntityRef
	// Deletes is the number of deletes in the hold that was released, or 0 if nothing was held.
	Deletes int64 `json:"deletes"`
}

// Run releases the current hold of each entity that has one. It returns when the held deletes have passed the delete guard.
func (c *Release) Run(ctx context.Context, s *Session) error {
	ctx, cancel := c.bound(ctx)
	defer cancel()
	server, err := c.connect(s)
	if err != nil {
		return err
	}
	entities, err := c.Name.entities(ctx, server)
	if err != nil {
		return err
	}
	result := releases{Entities: []released{}}
	for _, entity := range entities {
		hold, err := c.release(ctx, s, server, entity)
		if ctx.Err() != nil {
			return context.Cause(ctx)
		} else if err != nil {
			return err
		}
		result.Entities = append(result.Entities, released{hold.EntityRef, hold.Deletes})
	}
	return answer(s, result, true, func() { c.show(s.Out, result.Entities) })
}

// release asks for confirmation, releases the entity's hold and returns it. If the number of deletes has grown
// meanwhile, it asks again, or fails if --yes or --max-deletes was given.
func (c *Release) release(ctx context.Context, s *Session, server *client.Client, entity client.Name) (api.Hold, error) {
	hold, err := during(ctx, s, saying("Counting the deletes"), func() (api.Hold, error) { return settledHold(ctx, server, entity) })
	for err == nil && hold.State != api.HoldNone {
		what := tense(hold.Of == "SWEEP", "window of changes", "sweep")
		s.Err.Line("%s: releasing the held %s deletes up to %s.", entity, what, term.Red(term.Count(hold.Deletes, "document")))
		if err := c.ask(ctx, s); err != nil {
			return hold, err
		}
		most := hold.Deletes
		if c.MaxDeletes != nil {
			most = *c.MaxDeletes
		}
		now, err := during(ctx, s, saying("Counting them again"), func() (api.Hold, error) {
			if _, err := server.Release(ctx, entity, hold.HoldID, most); err != nil {
				return hold, err
			}
			return settledHold(ctx, server, entity)
		})
		if err != nil || now.HoldID != hold.HoldID {
			return hold, err
		}
		grown := model.TooManyDeletes.Issue("%s would now delete %d documents, and %d were confirmed; it stays held", entity, now.Deletes, most)
		if c.Yes || c.MaxDeletes != nil {
			return hold, api.Refuse(grown)
		}
		s.Err.Line("Their number has grown, so nothing was deleted.")
		hold = now
	}
	return hold, err
}

// settledHold polls the entity's hold until the server has counted its deletes and answered any pending release.
func settledHold(ctx context.Context, server *client.Client, entity client.Name) (api.Hold, error) {
	backoff := timing.Backoff{First: 25 * time.Millisecond, Longest: 500 * time.Millisecond}
	for {
		hold, err := server.Hold(ctx, entity)
		if err != nil || hold.State == api.HoldNone || hold.State == api.HoldHeld {
			return hold, err
		}
		if err := backoff.Wait(ctx); err != nil {
			return hold, err
		}
	}
}

func (c *Release) show(p *term.Printer, entities []released) {
	var total int64
	for _, e := range entities {
		total += e.Deletes
		if e.Deletes > 0 {
			p.Line("%s %s: %s.", term.Bold(nameOf(e.EntityRef).String()), term.Green("released"), term.Count(e.Deletes, "delete"))
		}
	}
	if total == 0 {
		p.Line("No deletes of %s are held.", c.Name.Name)
		return
	}
	p.Line("The limit is unchanged. To wait for the deletes: %s", term.Cyan("rootstream wait "+term.ShellWord(c.Name.String())))
}
