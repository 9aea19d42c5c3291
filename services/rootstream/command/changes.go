package command

import (
	"github.com/rootstream/rootstream/services/control/api"
	"github.com/rootstream/rootstream/services/internal/model"
	"github.com/rootstream/rootstream/services/rootstream/term"
)

// showChanges lists the pipeline and its entities, with the change to each. If done is true, it uses the past tense.
func showChanges(p *term.Printer, plan api.Plan, done bool) {
	if plan.Pipeline.Name == "" {
		return
	}
	mark, verb := action(plan.Pipeline.Action, done)
	p.Line("%s pipeline %s: %s", mark, term.Bold(plan.Pipeline.Name), verb)
	for _, change := range plan.Pipeline.Changes {
		p.Line("    %s", change)
	}
	var rows [][]term.Span
	for _, entity := range plan.Entities {
		mark, verb := action(entity.Action, done)
		notes := consequences(entity, done)
		for _, change := range entity.Changes {
			notes = append(notes, term.Plain(change))
		}
		if !done && alters(entity.Action) {
			for _, route := range entity.Routes {
				notes = append(notes, term.Dim(route))
			}
		}
		if len(notes) == 0 {
			notes = []term.Span{{}}
		}
		rows = append(rows, []term.Span{mark, term.Bold(entity.Name), verb, verdict(entity), notes[0]})
		for _, note := range notes[1:] {
			rows = append(rows, []term.Span{4: note})
		}
	}
	p.Table("  ", make([]term.Column, 5), rows)
	showScheduleChanges(p, plan.Schedules, done)
	p.Line("")
}

func action(a api.Action, done bool) (mark, verb term.Span) {
	switch a {
	case api.ActionCreate:
		return term.Green("+"), term.Green(tense(done, "create", "created"))
	case api.ActionUpdate:
		return term.Yellow("~"), term.Yellow(tense(done, "update", "updated"))
	case api.ActionDelete:
		return term.Red("-"), term.Red(tense(done, "delete", "deleted"))
	case api.ActionAbsent:
		return term.Yellow("?"), term.Yellow("not in the file")
	}
	return term.Dim("="), term.Dim("unchanged")
}

func tense(done bool, future, past string) string {
	if done {
		return past
	}
	return future
}

func verdict(e api.Change) term.Span {
	switch {
	case e.Action == api.ActionAbsent || e.Action == api.ActionDelete:
		return term.Span{}
	case e.Verdict.Mode == model.ModeCDC:
		return term.Plain(string(e.Verdict.Mode))
	}
	return term.Yellow(string(e.Verdict.Mode))
}

func consequences(e api.Change, done bool) (notes []term.Span) {
	switch {
	case e.Action == api.ActionAbsent:
		return []term.Span{term.Plain("kept; apply --prune removes it")}
	case e.Starts && outdated(e):
		return []term.Span{term.Green(tense(done, "is copied again", "copying again"))}
	case e.Starts:
		return []term.Span{term.Green(tense(done, "starts", "started"))}
	case e.Stops:
		notes = append(notes, term.Yellow(tense(done, "stops", "stopped")))
	}
	switch e.Resync {
	case api.ResyncDue:
		notes = append(notes, term.Yellow("a resync is due: its documents are written again while it runs"))
	case api.ResyncRequired:
		notes = append(notes, term.Red("a resync is required: it cannot go on where it is"))
	}
	return notes
}

func showScheduleChanges(p *term.Printer, changes []api.ScheduleChange, done bool) {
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
