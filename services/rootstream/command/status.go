package command

import (
	"context"
	"fmt"
	"strings"
	"time"

	"github.com/dustin/go-humanize"

	"github.com/rootstream/rootstream/services/control/api"
	"github.com/rootstream/rootstream/services/internal/lists"
	"github.com/rootstream/rootstream/services/internal/model"
	"github.com/rootstream/rootstream/services/internal/syncstatus"
	"github.com/rootstream/rootstream/services/rootstream/client"
	"github.com/rootstream/rootstream/services/rootstream/term"
)

// Status shows how entities are doing.
type Status struct {
	Name name `arg:"" optional:"" help:"pipeline or pipeline/entity. By default, all."`
	All  bool `help:"List every entity. By default, of more than 30 only those that need attention are listed."`
	Remote
}

var statusColumns = []term.Column{
	{Title: "ENTITY"}, {Title: "STATE"}, {Title: "LAG", Right: true},
	{Title: "WRITTEN", Right: true}, {Title: "UNCHANGED", Right: true}, {Title: "DELETED", Right: true}, {Title: "SKIPPED", Right: true},
	{Title: "RETENTION LEFT", Right: true}, {Title: "LOG HELD", Right: true}, {Title: "BACKLOG", Right: true},
	{Title: "QUEUED"}, {Title: "NOW"},
}

// Run prints the status table. It succeeds even if entities have failed.
func (c *Status) Run(ctx context.Context, s *Session) error {
	ask := func(server *client.Client) (api.Statuses, error) { return server.Status(ctx, c.Name.Name) }
	return callOnce(s, c.Remote, ask, func(statuses api.Statuses) {
		entities := statuses.Entities
		if len(entities) == 0 {
			s.Out.Line("There are no entities yet. %s drafts a pipeline file, and %s saves one.", term.Cyan("rootstream init"),
				term.Cyan("rootstream apply"))
		}
		if len(entities) > 1 {
			showSummary(s.Out, entities)
			s.Out.Line("")
		}
		if len(entities) > fewEntities && !c.All {
			showAttention(s.Out, needingAttention(entities))
			return
		}
		s.Out.Table("", statusColumns, lists.Map(entities, statusRow))
		for _, status := range entities {
			showTroubles(s.Out, status.EntityRef, status.Error, status.Warnings...)
		}
	})
}

// showAttention lists the worst of the entities that need attention, and their issues.
func showAttention(p *term.Printer, entities []api.Status) {
	all := term.Cyan("rootstream status --all")
	switch count := len(entities); {
	case count == 0:
		p.Line("None needs attention. To list them all: %s", all)
		return
	case count > fewEntities:
		p.Line("In need of attention: %s, of which these are the worst. To list them all: %s", term.Count(count, "entity"), all)
	default:
		p.Line("In need of attention: %s. To list the others too: %s", term.Count(count, "entity"), all)
	}
	p.Table("", statusColumns, lists.Map(entities[:min(len(entities), fewEntities)], statusRow))
	var troubles troubleList
	for _, e := range entities {
		if len(entities) > fewEntities {
			troubles.add(e.EntityRef, e.Error, e.Warnings...)
		} else {
			showTroubles(p, e.EntityRef, e.Error, e.Warnings...)
		}
	}
	troubles.show(p)
}

func statusRow(e api.Status) []term.Span {
	var retention, retained, backlog term.Span
	if e.RetentionLeftSeconds != nil {
		retention = term.Plain(seconds(*e.RetentionLeftSeconds))
	}
	if e.RetainedBytes > 0 {
		retained = term.Plain(humanize.IBytes(uint64(e.RetainedBytes)))
	}
	if e.BacklogBytes > 0 {
		backlog = term.Plain(humanize.IBytes(uint64(e.BacklogBytes)))
	}
	lag := term.Dim("-")
	if e.LagSeconds != nil {
		lag = term.Plain(seconds(*e.LagSeconds))
	}
	return []term.Span{
		term.Bold(nameOf(e.EntityRef).String()), state(e.State), lag,
		number(e.Counters.Written), number(e.Counters.Unchanged), number(e.Counters.Deleted), number(e.Counters.Skipped),
		retention, retained, backlog, queued(e.Queues), term.Plain(activity(e)),
	}
}

func seconds(n float64) string { return term.Duration(time.Duration(n * float64(time.Second))) }

func number(n int64) term.Span {
	if n == 0 {
		return term.Dim("0")
	}
	return term.Plain(humanize.Comma(n))
}

func state(s syncstatus.State) term.Span {
	switch s {
	case syncstatus.StateRunning, syncstatus.StateCompleted:
		return term.Green(string(s))
	case syncstatus.StateSnapshot:
		return term.Cyan(string(s))
	case syncstatus.StateDegraded:
		return term.Yellow(string(s))
	case syncstatus.StateHeld, syncstatus.StateFailed:
		return term.Red(string(s))
	}
	return term.Dim(string(s))
}

func queued(queues []api.Queue) term.Span {
	var waiting []string
	for _, queue := range queues {
		if queue.Messages > 0 {
			waiting = append(waiting, fmt.Sprintf("%s %d", strings.ToLower(queue.Stage), queue.Messages))
		}
	}
	if len(waiting) == 0 {
		return term.Dim("0")
	}
	return term.Plain(strings.Join(waiting, ", "))
}

func activity(e api.Status) string {
	switch copying := e.Snapshot; {
	case e.Maintenance:
		return "maintenance"
	case copying != nil && copying.Finished.IsZero() && copying.Estimate > copying.Roots:
		return fmt.Sprintf("snapshot at %s of about %s (%d%%)", humanize.Comma(copying.Roots), term.Count(copying.Estimate, "root"),
			100*copying.Roots/copying.Estimate)
	case copying != nil && copying.Finished.IsZero():
		return "snapshot at " + term.Count(copying.Roots, "root")
	case e.Sweep == syncstatus.SweepRunning:
		return "sweep"
	case e.FanOuts > 0:
		return term.Count(int64(e.FanOuts), "fan-out")
	}
	return ""
}

// showTroubles writes an entity's error and warnings, each after an empty line.
func showTroubles(p *term.Printer, entity api.EntityRef, failure *model.Issue, warnings ...model.Issue) {
	if failure != nil {
		warnings = append([]model.Issue{*failure}, warnings...)
	}
	for _, issue := range warnings {
		issue.Entity = nameOf(entity).String()
		p.Line("")
		p.Issue(issue, nil)
	}
}

func localTime(t time.Time) string { return t.Local().Format(time.DateTime) }
