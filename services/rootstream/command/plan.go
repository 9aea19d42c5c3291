package command

import (
	"context"
	"errors"
	"slices"
	"strings"

	"github.com/rootstream/rootstream/services/control/api"
	"github.com/rootstream/rootstream/services/internal/model"
	"github.com/rootstream/rootstream/services/rootstream/client"
	"github.com/rootstream/rootstream/services/rootstream/term"
)

// Plan shows what applying a file would do.
type Plan struct {
	Input
	SQL   bool `name:"sql" help:"Print the script for the DBA instead: grants, and the statements that enable capture."`
	Prune bool `help:"Show what apply --prune would do."`
	Remote
}

// Run prints the plan, or with --sql the script for the DBA. It changes nothing.
func (c *Plan) Run(ctx context.Context, s *Session) error {
	file := c.load(s, false)
	plan, err := c.submit(ctx, s, file, func(server *client.Client) (api.Plan, error) {
		return server.Plan(ctx, &file.File, api.ApplyOptions{Prune: c.Prune})
	})
	if err != nil {
		return err
	}
	if c.SQL {
		// Running the script fixes these errors, so they do not make the command fail.
		cured := []model.Code{
			model.CaptureNotEnabled, model.CaptureColumnsMissing, model.RestoreNotVisible, model.LOBWriteLimit, model.PublicationUnguarded,
		}
		others := slices.DeleteFunc(slices.Clone(plan.Issues), func(i model.Issue) bool {
			return len(plan.SQL) > 0 && slices.Contains(cured, i.Code)
		})
		return answer(s, plan, !model.HasErrors(others), func() {
			file.showIssues(s.Err, others)
			showScript(s.Out, plan.SQL, !model.HasErrors(others))
		})
	}
	return answer(s, plan, plan.Valid, func() {
		file.showIssues(s.Out, plan.Issues)
		showChanges(s.Out, plan, false)
		switch {
		case !plan.Valid:
			s.Out.Line("The plan has %s. Nothing was changed.", term.Red(tally(plan.Issues)))
		case changesNothing(plan):
			s.Out.Line("Nothing would change.")
		default:
			s.Out.Line("Nothing was changed. To do this: %s", term.Cyan("rootstream apply -f "+term.ShellWord(c.File)+suggestedFlags(plan)))
		}
	})
}

// submit sends a file, unless it has errors of its own. A refusal becomes a plan
// that is not valid, and every issue gets its place in the file.
func (r Remote) submit(
	ctx context.Context, s *Session, file loaded, send func(*client.Client) (api.Plan, error),
) (plan api.Plan, err error) {
	defer file.place(&plan.Validation)
	if model.HasErrors(file.Issues) {
		return refusedPlan(file.CheckStatements()), nil
	}
	server, err := r.connect(s)
	if err == nil {
		plan, err = during(ctx, s, saying("Checking the source and the target"), func() (api.Plan, error) { return send(server) })
	}
	if refusal, ok := errors.AsType[*api.Refusal](err); ok {
		return refusedPlan(refusal.Issues), nil
	}
	return plan, err
}

func refusedPlan(issues []model.Issue) api.Plan {
	return api.Plan{Validation: api.Validation{Issues: issues, Entities: []api.Change{}}, Schedules: []api.ScheduleChange{}, SQL: []string{}}
}

func showScript(p *term.Printer, statements []string, complete bool) {
	if len(statements) == 0 && complete {
		p.Line("-- The source needs no grant and no statement.")
	}
	if len(statements) > 0 && !complete {
		p.Line("-- The plan has errors, so this may not be all. If they come from missing grants, run it and plan again.")
	}
	for _, statement := range statements {
		statement = strings.TrimSpace(statement)
		if !strings.HasSuffix(statement, ";") && !strings.HasPrefix(statement, "--") {
			statement += ";"
		}
		p.Script(statement)
	}
}

func changesNothing(plan api.Plan) bool {
	return plan.Pipeline.Action == api.ActionUnchanged && !slices.ContainsFunc(plan.Entities, func(e api.Change) bool {
		return e.Starts || alters(e.Action)
	}) && !slices.ContainsFunc(plan.Schedules, func(s api.ScheduleChange) bool { return alters(s.Action) })
}

func alters(a api.Action) bool {
	return a != api.ActionUnchanged && a != api.ActionAbsent
}

func suggestedFlags(plan api.Plan) (flags string) {
	if slices.ContainsFunc(plan.Entities, func(e api.Change) bool { return e.Action == api.ActionCreate }) {
		flags += " --start"
	}
	if slices.ContainsFunc(plan.Entities, needsResync) {
		flags += " --resync"
	}
	if slices.ContainsFunc(plan.Entities, func(e api.Change) bool { return e.Action == api.ActionDelete }) ||
		slices.ContainsFunc(plan.Schedules, func(s api.ScheduleChange) bool { return s.Action == api.ActionDelete }) {
		flags += " --prune"
	}
	return flags
}

// needsResync reports whether the entity cannot keep running without --resync. An entity that keeps running rewrites its
// outdated documents by itself.
func needsResync(e api.Change) bool {
	return e.Resync == api.ResyncRequired || e.Resync == api.ResyncDue && e.Stops
}

func outdated(e api.Change) bool {
	return e.Resync == api.ResyncDue || e.Resync == api.ResyncRequired
}
