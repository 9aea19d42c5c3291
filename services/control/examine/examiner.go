package examine

import (
	"cmp"
	"context"
	"errors"

	"github.com/rootstream/rootstream/services/control/api"
	"github.com/rootstream/rootstream/services/control/config"
	"github.com/rootstream/rootstream/services/control/connect"
	"github.com/rootstream/rootstream/services/control/policy"
	"github.com/rootstream/rootstream/services/internal/document"
	"github.com/rootstream/rootstream/services/internal/drift"
	"github.com/rootstream/rootstream/services/internal/lists"
	"github.com/rootstream/rootstream/services/internal/model"
	"github.com/rootstream/rootstream/services/internal/query"
	"github.com/rootstream/rootstream/services/internal/query/analyze"
	"github.com/rootstream/rootstream/services/internal/source"
	"github.com/rootstream/rootstream/services/internal/target"
)

// An Examiner holds the connections that candidates are checked against.
type Examiner struct {
	Pipeline *model.Pipeline
	Hasher   *model.Hasher
	// Policies are the data access policies that apply to the caller.
	Policies policy.Set
	// hiddenColumns covers all of the pipeline's policies, whoever is calling.
	hiddenColumns drift.HiddenColumns
	// Source and Target are nil if connecting failed, and SourceErr and TargetErr then say why. Target is also nil if Open was
	// not asked for it.
	Source               source.Source
	Target               target.Target
	SourceErr, TargetErr error
	releases             []func()
	// known has the tables that were looked up together, under the names that the candidates gave and under their full names.
	known query.Catalog
}

// Open connects to a pipeline's source, and to its target if asked.
func (s *Service) Open(ctx context.Context, p *model.Pipeline, withTarget bool) *Examiner {
	x := &Examiner{Pipeline: p, Hasher: s.Store.Hasher, Policies: policy.For(ctx, p)}
	src, release, err := s.Servers.Source(p)
	if err == nil {
		x.releases = append(x.releases, release)
		err = connect.Ping(ctx, src)
	}
	if err == nil {
		x.hiddenColumns, err = s.Policies.In(ctx, p)
	}
	x.SourceErr = err
	if err == nil {
		x.Source = x.Policies.Restrict(src)
	}
	if !withTarget {
		return x
	}
	t, release, err := s.Servers.Target(p)
	if err == nil {
		x.releases = append(x.releases, release)
		err = connect.Ping(ctx, t)
	}
	x.TargetErr = err
	if err == nil {
		x.Target = t
	}
	return x
}

// Close releases the connections.
func (x *Examiner) Close() {
	for _, release := range x.releases {
		release()
	}
}

// Dialect returns the SQL dialect of the pipeline's source.
func (x *Examiner) Dialect() query.Dialect { return query.DialectOf(x.Pipeline.Source.Kind) }

// TargetKind returns the kind of the pipeline's target. For a pipeline that has no target yet, it assumes a document target.
func (x *Examiner) TargetKind() *model.TargetKind {
	if x.Pipeline.Target == nil {
		return &model.TargetKind{Holds: model.Documents}
	}
	return x.Pipeline.Target.Kind
}

// CheckAll finds every issue of the candidates.
func (x *Examiner) CheckAll(ctx context.Context, candidates []*Candidate) error {
	x.lookUpTogether(ctx, candidates)
	err := config.InSteps(ctx, api.StepChecking, candidates, func(ctx context.Context, c *Candidate) error {
		if !c.Unreadable {
			ctx, cancel := context.WithTimeout(ctx, connect.AskTimeout)
			defer cancel()
			x.Complete(ctx, c)
			x.checkCopy(ctx, c)
			x.checkTarget(ctx, c)
			x.findDrift(ctx, c)
		}
		return ctx.Err()
	})
	return cmp.Or(err, ctx.Err())
}

// Complete fills in the parts of a definition that come from the source, and puts it in the canonical form in which it is
// stored. It also finds the issues on the source side.
func (x *Examiner) Complete(ctx context.Context, c *Candidate) {
	d := &c.Definition
	c.normalise(x.TargetKind())
	if d.Table == nil {
		x.keepStars(ctx, c)
		x.describe(ctx, c)
		c.fixStars()
		if !c.labelled() {
			return
		}
		c.mapFields(c.Columns)
	} else if x.lockTable(ctx, c) {
		x.describe(ctx, c)
	} else {
		return
	}
	c.spellLabels()
	c.AddIssues(document.CheckRoot(d, c.Columns)...)
}

func sourceUnchecked(err error) model.Issue {
	cause := connect.Unreachable(err, model.SourceUnavailable, "source")
	issue := model.DescribeUnavailable.Issue("the source could not be asked: %s", cause.Message)
	if cause.Code == model.AuthenticationFailed || cause.Code == model.ConnectionInvalid {
		issue.Hint = cause.Hint // This hint says how to fix the connection.
	}
	return issue
}

func (x *Examiner) describe(ctx context.Context, c *Candidate) {
	d := &c.Definition
	err := x.SourceErr
	if err == nil {
		logicalKey := d.Table != nil && d.Table.LogicalKey
		o := source.DescribeOptions{
			EnableCapture: x.Pipeline.Source.EnableCapture, Running: c.Saved.RunningPlan(), CheckUniqueness: logicalKey, Hasher: x.Hasher,
			UnfoldViews: c.UnfoldViews, Known: x.known,
		}
		c.Analysis, c.Masked, err = x.Policies.Describe(ctx, x.Source, d, o, policy.Authorship(!c.Stored))
	}
	if refused, ok := errors.AsType[*source.LevelError](err); ok {
		c.AddIssues(refused.Issue())
	} else if model.HasCode(err, model.DeniedByPolicy) {
		c.AddIssues(api.RefusalOf(err).Issues...)
	} else if model.HasCode(err, model.UnsupportedByConnector) {
		c.AddIssues(connect.Unreachable(err, model.UnsupportedByConnector, "source"))
	} else if err != nil {
		c.AddIssues(analyze.Check(x.Dialect(), d.Model)...)
		c.AddIssues(document.CheckLevels(d, document.ColumnsIn(nil))...)
		c.AddIssues(sourceUnchecked(err))
	} else {
		for _, issue := range c.Analysis.Issues {
			// A duplicate is one root's data error, and the rest of the table can run.
			if issue.Code == model.KeyNotUnique && d.Table != nil {
				issue = issue.AsWarning()
			}
			c.AddIssues(c.judgeTies(issue))
		}
	}

	switch {
	case c.Plan() != nil:
		c.Columns = ResultColumns(c.Analysis.Levels[0])
		d.Model.Root.Key = c.Plan().Root.Key
	case c.Saved != nil && c.Saved.Entity.Definition.Model.Root.Query == d.Model.Root.Query && len(c.Saved.Entity.Columns) > 0:
		c.Columns = c.Saved.Entity.Columns
		if len(d.Model.Root.Key) == 0 {
			d.Model.Root.Key = c.Saved.Entity.Definition.Model.Root.Key
		}
	default:
		c.Columns = lists.Map(analyze.Labels(x.Dialect(), d.Model), func(label string) model.Column { return model.Column{Name: label} })
	}
	if d.Table != nil {
		c.Columns = d.Table.Columns
	}
}

// ResultColumns gives the columns of a level's result.
func ResultColumns(report query.LevelReport) []model.Column {
	return lists.Map(report.Columns, func(c query.ResultColumn) model.Column { return c.Column })
}
