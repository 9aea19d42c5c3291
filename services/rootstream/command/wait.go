package command

import (
	"context"
	"fmt"
	"slices"
	"time"

	"github.com/dustin/go-humanize"

	"github.com/rootstream/rootstream/services/control/api"
	"github.com/rootstream/rootstream/services/internal/syncstatus"
	"github.com/rootstream/rootstream/services/rootstream/client"
	"github.com/rootstream/rootstream/services/rootstream/term"
)

// Wait waits until all that was committed before the call is in the target.
type Wait struct {
	Name name `arg:"" help:"pipeline or pipeline/entity."`
	Patience
	Remote
}

// Run fails at once if an entity cannot catch up by itself.
func (c *Wait) Run(ctx context.Context, s *Session) error {
	if c.Timeout < 0 {
		return usage("--timeout cannot be negative")
	}
	server, err := c.connect(s)
	if err != nil {
		return err
	}
	began := time.Now()
	waited, err := during(ctx, s, c.progress(server), func() (api.Waited, error) { return server.Wait(ctx, c.Name.Name, c.Timeout) })
	if err != nil {
		return err
	}
	return answer(s, waited, waited.Done, func() {
		if waited.Done {
			s.Out.Line("%s %s %s", term.Bold(c.Name.String()), term.Green("has caught up"), term.Dim("("+term.Duration(time.Since(began))+")"))
		}
		showBehind(s.Err, waited.Entities, time.Since(began))
	})
}

// showBehind says which entities have not caught up, and why. Of many it gives the number, and an example of each cause.
func showBehind(p *term.Printer, entities []api.EntityWaited, after time.Duration) {
	behind := slices.DeleteFunc(slices.Clone(entities), func(e api.EntityWaited) bool { return e.Done })
	if len(behind) > fewEntities {
		p.Line("%s of %s have not caught up after %s.", humanize.Comma(int64(len(behind))), term.Count(len(entities), "entity"),
			term.Duration(after))
		var troubles troubleList
		for _, entity := range behind {
			troubles.add(entity.EntityRef, entity.Error)
		}
		troubles.show(p)
		return
	}
	for _, entity := range behind {
		name := term.Bold(nameOf(entity.EntityRef).String())
		p.Line("%s has not caught up after %s: it is %s.", name, term.Duration(after), state(entity.State))
	}
	for _, entity := range behind {
		showTroubles(p, entity.EntityRef, entity.Error)
	}
}

func (c *Wait) progress(server *client.Client) func(context.Context, *term.Progress) {
	return func(ctx context.Context, progress *term.Progress) {
		statuses, _ := server.Status(ctx, c.Name.Name) // the wait itself reports a failure
		what := "Waiting for " + c.Name.String()
		var roots, estimate int64
		for _, e := range statuses.Entities {
			if e.Error != nil {
				progress.Show(fmt.Sprintf("%s is %s: %s", e.Name, e.State, e.Error.Code), 0, 0)
				return
			}
			if e.State == syncstatus.StateSnapshot && e.Snapshot != nil {
				roots, estimate = roots+e.Snapshot.Roots, estimate+e.Snapshot.Estimate
				what = "Copied " + term.Count(roots, "root")
			}
		}
		progress.Show(what, roots, estimate)
	}
}
