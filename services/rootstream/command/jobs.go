package command

import (
	"context"

	"github.com/rootstream/rootstream/services/control"
	"github.com/rootstream/rootstream/services/rootstream/term"
)

// Jobs lists the schedules.
type Jobs struct {
	Name name `arg:"" optional:"" help:"pipeline or pipeline/entity. By default, all."`
	Remote
}

// Run shows times in the caller's zone.
func (c *Jobs) Run(ctx context.Context, s *Session) error {
	server, err := c.connect(s)
	if err != nil {
		return err
	}
	list, err := server.Jobs(ctx, c.Name.Name)
	if err != nil {
		return err
	}
	return answer(s, list, true, func() {
		if len(list.Jobs) == 0 {
			s.Out.Line("There are no jobs.")
		}
		var rows [][]term.Span
		for _, job := range list.Jobs {
			next, last, outcome := term.Yellow("paused"), term.Dim("never"), term.Span{}
			if job.NextRun != nil {
				next = term.Plain(localTime(*job.NextRun))
			}
			if run := job.LastRun; run != nil {
				if last, outcome = term.Plain(localTime(run.At)), term.Green(string(run.Outcome)); run.Error != nil {
					outcome = term.Yellow(string(run.Outcome) + ": " + run.Error.Message)
				}
			}
			rows = append(rows, []term.Span{term.Bold(nameOf(job.EntityRef).String()), term.Plain(string(job.Task)), term.Plain(job.Cron), next, last, outcome})
		}
		s.Out.Table("", []term.Column{{Title: "ENTITY"}, {Title: "TASK"}, {Title: "CRON"}, {Title: "NEXT"}, {Title: "LAST"}, {Title: "OUTCOME"}}, rows)
	})
}

func showScheduleChanges(p *term.Printer, changes []control.ScheduleChange, done bool) {
	for _, change := range changes {
		mark, verb := action(change.Action, done)
		note := ""
		if change.Was != "" {
			note = ", from " + change.Was
		}
		if change.Paused {
			note += ", paused"
		}
		p.Line("  %s schedule %s of %s at %s: %s%s", mark, string(change.Task), term.Bold(change.Entity), change.Cron, verb, note)
	}
}

// announcePrunedSchedules names the schedules that --prune would delete, and counts them.
func announcePrunedSchedules(p *term.Printer, changes []control.ScheduleChange) (count int) {
	for _, change := range changes {
		if change.Action == control.ActionAbsent {
			p.Line("--prune deletes the schedule %s of %s at %s.", string(change.Task), change.Entity, change.Cron)
			count++
		}
	}
	return count
}
