package setup

import (
	"context"
	"errors"
	"slices"
	"strings"

	"github.com/rootstream/rootstream/services/capture/failure"
	"github.com/rootstream/rootstream/services/internal/model"
	"github.com/rootstream/rootstream/services/internal/query"
	"github.com/rootstream/rootstream/services/internal/source"
)

// describe analyses the model against the catalog as it is now, turning capture on if the user allows it.
// It also gives the version of that catalog.
func (p planner) describe(ctx context.Context) (_ *query.Analysis, version string, err error) {
	mayEnable := p.job.View.Pipeline.Source.EnableCapture
	analysis, version, err := p.analyse(ctx, mayEnable)
	if err != nil {
		return nil, "", err
	}
	lacking := analysis.NeedCapture()
	if len(lacking) > 0 && !p.job.Definition().SnapshotOnly {
		// A table whose capture was off has missed changes. Check the position now, because turning capture on again would hide the gap.
		if err := p.position.check(ctx); err != nil {
			return nil, "", err
		}
		if mayEnable && !model.HasErrors(analysis.Issues) {
			if err := p.position.freeCaptureInstance(ctx, analysis); err != nil {
				return nil, "", err
			}
			if err := p.source.Enable(ctx, lacking); err != nil {
				return nil, "", failure.OfSource(err)
			}
			p.source.Refresh()
			analysis, version, err = p.analyse(ctx, false)
			if err != nil {
				return nil, "", err
			}
		}
	}
	if lacked, err := p.logOldValues(ctx, analysis); err != nil {
		return nil, "", err
	} else if lacked {
		if analysis, version, err = p.analyse(ctx, mayEnable); err != nil {
			return nil, "", err
		}
	}
	if i := slices.IndexFunc(analysis.Issues, func(i model.Issue) bool { return i.Severity == model.SeverityError }); i >= 0 {
		return nil, "", p.underivable(withCure(analysis, analysis.Issues[i]))
	}
	return analysis, version, nil
}

// analyse describes the model, and returns the catalog version of its tables. It reads the version first, so that a schema change
// between the two steps is noticed later. If the model reads other tables than the last plan did, it repeats both steps.
func (p planner) analyse(ctx context.Context, mayEnable bool) (*query.Analysis, string, error) {
	tables := p.record.run.Plan.Reads
	options := source.DescribeOptions{EnableCapture: mayEnable, Running: &p.record.run.Plan}
	for {
		version, err := p.source.Version(ctx, tables)
		if err != nil {
			return nil, "", failure.OfSource(err)
		}
		analysis, err := source.Describe(ctx, p.source, p.job.Definition(), options)
		if refusal, ok := errors.AsType[*source.LevelError](err); ok {
			return nil, "", p.underivable(refusal.Issue())
		}
		if err != nil || analysis.Plan == nil || slices.Equal(analysis.Plan.Reads, tables) {
			return analysis, version, failure.OfSource(err)
		}
		tables = analysis.Plan.Reads
	}
}

// underivable gives the error of a model that cannot run on the source as it is now.
func (p planner) underivable(cause model.Issue) error {
	switch cause.Code {
	case model.ReadReplicaLag:
		return cause.Transient() // The failover came after requirePrimary.
	case model.RestoreNotVisible:
		return cause.Transient() // Granting the permission fixes it, with no new start.
	case model.RowLevelSecurity, model.MaskedColumn:
		return cause.WithHint("%s Then start the entity.", cause.Hint).Fatal() // the same error as when a read notices it first
	}
	issue := model.ModelNoLongerDerivable.Issue("the model cannot run on the source as it is now, because of %s", cause.Code)
	if broken := p.record.run.BreakCause(); broken != nil && p.record.current() {
		issue = broken.Code.Issue("%s; it cannot be rebuilt, because of %s", broken.Message, cause.Code)
	}
	// The database's error message can quote the statement's literals, so it goes into the detail.
	if cause.Code == model.SQLError {
		issue.Detail = cause.Message
	} else {
		issue.Message += ": " + cause.Message
	}
	issue.Level = cause.Level
	issue.Location = cause.Location
	issue.Hint = cause.Hint + " Then start the entity."
	return issue.Fatal()
}

// withCure adds a hint to the error for a column that the source's change capture lacks. The hint has the statements that fix it,
// or comes from the warning that says why it cannot be fixed yet.
func withCure(analysis *query.Analysis, cause model.Issue) model.Issue {
	if cause.Code != model.CaptureColumnsMissing {
		return cause
	}
	for _, issue := range analysis.Issues {
		if issue.Code == cause.Code && issue.Severity == model.SeverityWarning {
			cause.Message += "; " + issue.Message
			cause.Hint = issue.Hint
			return cause
		}
	}
	if len(analysis.EnableCapture) > 0 {
		cause.Hint = "Run: " + strings.Join(analysis.EnableCapture, " ")
	}
	return cause
}
