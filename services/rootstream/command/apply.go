package command

import (
	"cmp"
	"context"
	"slices"
	"strings"

	"github.com/rootstream/rootstream/services/control/api"
	"github.com/rootstream/rootstream/services/internal/model"
	"github.com/rootstream/rootstream/services/rootstream/client"
	"github.com/rootstream/rootstream/services/rootstream/term"
)

// Apply saves a file.
type Apply struct {
	Input
	Start  bool `help:"Start the entities that have never run, with their snapshot."`
	Resync bool `help:"Copy again the entities that the change outdates."`
	Prune  bool `help:"Delete the entities and schedules that the file leaves out. Documents stay."`
	Consent
	Remote
}

// Run applies the file. If the file has an error, nothing is saved.
func (c *Apply) Run(ctx context.Context, s *Session) error {
	file := c.load(s, false)
	plan, goOn, err := c.confirm(ctx, s, file)
	if goOn {
		plan, err = c.apply(ctx, s, file, plan)
	}
	if err != nil {
		return err
	}
	return answer(s, plan, plan.Valid, func() {
		if !plan.Valid {
			file.showIssues(s.Err, plan.Issues)
			if slices.ContainsFunc(plan.Issues, func(i model.Issue) bool { return i.Code == model.ControlUnavailable }) {
				s.Err.Line("%s may not have been applied. Applying it again is safe.", file.name)
			} else {
				s.Err.Line("%s was not applied: %s.", file.name, term.Red(tally(plan.Issues)))
			}
			return
		}
		file.showIssues(s.Out, plan.Issues)
		showChanges(s.Out, plan, true)
		showLeftovers(s.Out, plan.Leftovers)
		showNextStep(s.Out, plan)
	})
}

// apply sends the file. With --resync, if the server refuses it because the source is another database, apply asks the
// user and sends it again. If the user was shown a plan, shown is valid and the server deletes no more than it lists.
func (c *Apply) apply(ctx context.Context, s *Session, file loaded, shown api.Plan) (api.Plan, error) {
	options := c.options()
	if shown.Valid {
		options.MaxDeletes, options.Confirmed = shownRefills(shown), shownPruned(shown)
	} else if c.Yes {
		options.MaxDeletes = api.LimitOfEach(new(int64(api.Uncounted)))
	}
	send := func(server *client.Client) (api.Plan, error) { return server.Apply(ctx, &file.File, options) }
	plan, err := c.submit(ctx, s, file, send)
	change := slices.IndexFunc(plan.Issues, func(i model.Issue) bool { return i.Code == model.SourceChanged })
	if err != nil || plan.Valid || change < 0 || !c.Resync {
		return plan, err
	}
	if err := c.askAboutSource(ctx, s, plan.Issues[change]); err != nil {
		return plan, err
	}
	options.ConfirmSource = true
	return c.submit(ctx, s, file, send)
}

func (c *Apply) options() api.ApplyOptions {
	return api.ApplyOptions{Start: c.Start, Resync: c.Resync, Prune: c.Prune}
}

// confirm shows what --prune or a snapshot would delete, and asks the user. It returns the plan, or the zero plan if it
// needed none. goOn is false if the plan is invalid or the user declines.
func (c *Apply) confirm(ctx context.Context, s *Session, file loaded) (_ api.Plan, goOn bool, _ error) {
	target, known := s.Connectors.Target(file.File.Target.Type)
	refills := known && target.RefillsTables
	mayEmpty := (c.Start || c.Resync) && !model.HasErrors(file.Issues) && refills
	if !c.Prune && !mayEmpty || c.Yes {
		return api.Plan{}, true, nil
	}
	plan, err := c.submit(ctx, s, file, func(server *client.Client) (api.Plan, error) {
		return server.Plan(ctx, &file.File, c.options())
	})
	if err != nil || !plan.Valid {
		return plan, false, err
	}
	if i := slices.IndexFunc(plan.Issues, func(i model.Issue) bool { return i.Code == model.InMaintenance }); i >= 0 {
		plan.Issues[i].Severity = model.SeverityError
		return refusedPlan(plan.Issues[i : i+1]), false, nil
	}
	if announceRefills(s.Err, plan)+announcePrunedEntities(s.Err, plan)+announcePrunedSchedules(s.Err, plan.Schedules) > 0 {
		err = c.ask(ctx, s)
	}
	return plan, err == nil, err
}

// shownRefills returns, for each entity whose table would be emptied, the number of rows that the plan showed.
func shownRefills(plan api.Plan) api.DeleteLimits {
	shown := api.DeleteLimits{}
	for _, entity := range plan.Entities {
		if entity.Empties {
			shown[entity.Name] = cmp.Or(entity.EmptiedRows, api.Uncounted)
		}
	}
	return shown
}

// shownPruned returns the ids of the entities and schedules that the plan would delete.
func shownPruned(plan api.Plan) api.ConfirmedIDs {
	shown := api.ConfirmedIDs{api.NoneConfirmed}
	for _, entity := range plan.Entities {
		if entity.Action == api.ActionDelete {
			shown = append(shown, entity.EntityID)
		}
	}
	for _, schedule := range plan.Schedules {
		if schedule.Action == api.ActionDelete {
			shown = append(shown, schedule.JobID)
		}
	}
	return shown
}

func announceRefills(p *term.Printer, plan api.Plan) (count int) {
	for _, entity := range plan.Entities {
		if !entity.Empties {
			continue
		}
		rows := "rows that could not be counted"
		count++
		if entity.EmptiedRows > 0 {
			rows = term.Count(entity.EmptiedRows, "row")
		}
		p.Line("%s/%s: its snapshot deletes all that its table holds, whoever wrote it: %s.", plan.Pipeline.Name, entity.Name, term.Red(rows))
	}
	return count
}

func announcePrunedEntities(p *term.Printer, plan api.Plan) int {
	var absent []string
	for _, entity := range plan.Entities {
		if entity.Action == api.ActionDelete {
			absent = append(absent, entity.Name)
		}
	}
	if len(absent) > 0 {
		p.Line("--prune deletes %s of %s: %s. %s", term.Count(len(absent), "entity"), plan.Pipeline.Name, strings.Join(absent, ", "), whatStays)
	}
	return len(absent)
}

func showNextStep(p *term.Printer, plan api.Plan) {
	pipeline := term.ShellWord(plan.Pipeline.Name)
	has := func(test func(api.Change) bool) bool { return slices.ContainsFunc(plan.Entities, test) }
	switch {
	case changesNothing(plan):
		p.Line("Nothing changed.")
	case has(func(e api.Change) bool { return e.Starts }):
		p.Line("Applied. To wait until the target has caught up: %s", term.Cyan("rootstream wait "+pipeline))
	case has(func(e api.Change) bool { return e.Action == api.ActionCreate }):
		p.Line("Applied. To start it: %s", term.Cyan("rootstream start "+pipeline))
	default:
		p.Line("Applied.")
	}
	for _, entity := range plan.Entities {
		if outdated(entity) && !entity.Starts {
			p.Line("To copy %s again: %s", entity.Name, term.Cyan("rootstream start --snapshot "+term.ShellWord(plan.Pipeline.Name+"/"+entity.Name)))
		}
	}
}

// announcePrunedSchedules names the schedules that --prune would delete, and counts them.
func announcePrunedSchedules(p *term.Printer, changes []api.ScheduleChange) (count int) {
	for _, change := range changes {
		if change.Action == api.ActionDelete {
			p.Line("--prune deletes the schedule %s of %s at %s.", string(change.Task), change.Entity, change.Cron)
			count++
		}
	}
	return count
}
