package draft

import (
	"context"
	"slices"

	"github.com/rootstream/rootstream/services/control/api"
	"github.com/rootstream/rootstream/services/control/examine"
	"github.com/rootstream/rootstream/services/control/policy"
	"github.com/rootstream/rootstream/services/internal/lists"
	"github.com/rootstream/rootstream/services/internal/model"
	"github.com/rootstream/rootstream/services/internal/query"
	"github.com/rootstream/rootstream/services/internal/source"
)

// DescribeOptions say how an entity is described.
type DescribeOptions struct {
	// CheckKeyUniqueness runs the statements, to see that no two rows have one key.
	CheckKeyUniqueness bool
	// ModeUndecided is set while the caller has still to choose between following changes and snapshots. The warnings about
	// following changes are then given, and the errors that would prevent following them become warnings too.
	ModeUndecided bool
}

// Describe says what a Query entity's statements give and how the entity can run, without running them. Errors in the
// model's structure are reported as issues, and the statements are then not sent to the database. If the database rejects a
// statement, that refusal is returned as the error.
func (s *Service) Describe(
	ctx context.Context, pipeline, agent string, submitted examine.Submission, options DescribeOptions,
) (api.EntityDescription, error) {
	p, err := s.Config.SourceAgent(ctx, pipeline, agent)
	if err != nil {
		return api.EntityDescription{}, err
	}
	if submitted.Unreadable {
		return api.EntityDescription{}, api.Refuse(submitted.Issues...)
	}
	entity := &submitted.Definition
	entity.Model = entity.Model.Normalised()
	var analysis *query.Analysis
	err = s.Policy.AskSource(ctx, p, func(ctx context.Context, src source.Source) (err error) {
		o := source.DescribeOptions{EnableCapture: p.Source.EnableCapture, CheckUniqueness: options.CheckKeyUniqueness, Hasher: s.Store.Hasher}
		analysis, _, err = policy.For(ctx, p).Describe(ctx, src, entity, o, policy.ByCaller)
		return err
	})
	if err != nil {
		return api.EntityDescription{}, err
	}
	if options.ModeUndecided {
		softenReasons(analysis.Issues)
		softenReasons(analysis.Verdict.Reasons)
	}
	findings := api.Findings{
		Verdict: analysis.Verdict, Issues: lists.OrEmpty(analysis.Issues), Tables: analysis.Tables, Constructs: analysis.Constructs,
		ReadConsistency: analysis.ReadConsistency, EnableCapture: analysis.EnableCapture, Lineage: analysis.Lineage, Clock: analysis.Clock,
	}
	return api.EntityDescription{Levels: lists.OrEmpty(lists.Map(analysis.Levels, levelDescription)), Findings: findings}, nil
}

func levelDescription(report query.LevelReport) api.LevelDescription {
	columns := api.DetailsOf(examine.ResultColumns(report), report.Key)
	for i, result := range report.Columns {
		columns[i].Plain, columns[i].Sources = result.Plain, slices.Clone(result.Sources)
		columns[i].Added = result.Added
		columns[i].PersonalData, columns[i].Masked = result.PersonalData, result.Masked
	}
	return api.LevelDescription{
		Name: report.Name, Columns: columns, Key: lists.OrEmpty(report.Key), ProposedKey: report.ProposedKey, SuggestedSQL: report.SuggestedSQL,
	}
}

func softenReasons(issues []model.Issue) {
	for i, issue := range issues {
		if issue.Code.About().Group == model.GroupFeasibility {
			issues[i] = issue.AsWarning()
		}
	}
}
