package examine

import (
	"slices"

	"github.com/rootstream/rootstream/services/control/policy"
	"github.com/rootstream/rootstream/services/internal/drift"
	"github.com/rootstream/rootstream/services/internal/model"
	"github.com/rootstream/rootstream/services/internal/query"
	"github.com/rootstream/rootstream/services/internal/store"
)

// A Candidate is an entity that is being checked for a save, a draft or a preview, together with the results of the checks.
type Candidate struct {
	Definition model.Entity
	// Saved is the entity that it replaces, if any.
	Saved *store.View

	// Unreadable, mapper and allColumns come from the candidate's Submission, and targetKey comes from its Mapping.
	Unreadable bool
	mapper     func(MappingInput) Mapping
	allColumns bool
	targetKey  []string
	// exactColumns is set when the caller's list of columns already accounts for the columns that the entity has added
	// automatically. A pipeline file's list does not.
	exactColumns bool
	// Kept is set for a saved entity whose definition an edit does not change.
	Kept bool
	// Stored is set when the definition is the saved one, and not the caller's.
	Stored bool
	// UnfoldViews is set for an entity that follows changes, and is checked as if it were snapshot-only.
	UnfoldViews bool

	// Analysis is nil if the source was not asked. Columns then have no types.
	Analysis *query.Analysis
	Columns  []model.Column
	Masked   policy.MaskedColumns
	Issues   []model.Issue
	// Drift is how the saved entity's tables have changed. Followed is the definition that the saved entity will have once its
	// capture has followed those changes automatically. It is nil if they are not followed automatically.
	Drift    drift.Changes
	Followed *model.Entity
}

// AddIssues notes issues of the candidate.
func (c *Candidate) AddIssues(issues ...model.Issue) { c.Issues = append(c.Issues, issues...) }

// Plan is nil if the source was not asked, or the model has errors.
func (c *Candidate) Plan() *query.Plan {
	if c.Analysis == nil {
		return nil
	}
	return c.Analysis.Plan
}

// Verdict says whether the entity's changes can be followed.
func (c *Candidate) Verdict() model.Verdict {
	if c.Analysis == nil {
		return model.Verdict{Mode: model.ModeNotAssessed, Reasons: []model.Issue{}}
	}
	return c.Analysis.Verdict
}

// labelled reports whether the labels of the root's columns are known, so that the settings which name them can be checked.
func (c *Candidate) labelled() bool {
	return len(c.Columns) > 0 && !slices.ContainsFunc(c.Issues, func(issue model.Issue) bool {
		return slices.Contains([]model.Code{model.StarProjection, model.ExpressionWithoutLabel, model.DuplicateLabel}, issue.Code)
	})
}
