package policy

import (
	"cmp"
	"context"
	"slices"

	"github.com/rootstream/rootstream/services/control/api"
	"github.com/rootstream/rootstream/services/internal/lists"
	"github.com/rootstream/rootstream/services/internal/model"
)

// A Policy keeps some of a source's data from some roles.
type Policy struct {
	PolicyID string     `json:"policyId,omitempty" doc:"A save ignores it."`
	Name     string     `json:"name" required:"true"`
	Roles    []api.Role `json:"roles" required:"true" doc:"Any of Viewer, Manager and Super Admin."`
	Pipeline string     `json:"pipeline,omitempty" doc:"An id or a name. Without it, the policy holds in every pipeline."`
	// The policy holds in a pipeline that matches either field. PipelineID still matches after the pipeline is renamed, and
	// Pipeline still matches after the pipeline is deleted and created again.
	PipelineID    string          `json:"pipelineId,omitempty" doc:"A save ignores it if pipeline is given."`
	HiddenTables  []TablePattern  `json:"hiddenTables"`
	MaskedColumns []ColumnPattern `json:"maskedColumns"`
	TrustedViews  []TablePattern  `json:"trustedViews" doc:"Views that are allowed whatever they read. Any other is judged by its definition."`
}

// A TablePattern matches names in any case. In it * stands for any text, and ? for one character.
type TablePattern struct {
	Schema string `json:"schema,omitempty" doc:"Without it, any schema."`
	Table  string `json:"table" required:"true"`
}

// A ColumnPattern matches columns of the tables that its TablePattern matches.
type ColumnPattern struct {
	TablePattern
	Column string `json:"column" required:"true"`
}

func (p TablePattern) String() string {
	return model.TableName{Schema: p.Schema, Name: p.Table}.String()
}

func (p ColumnPattern) String() string { return p.TablePattern.String() + "." + p.Column }

// covers reports whether the pattern matches a table. A table that has no schema, as in SQLite, matches any schema pattern.
func (p TablePattern) covers(table model.TableName) bool {
	return (p.Schema == "" || table.Schema == "" || model.Matches(p.Schema, table.Schema)) && model.Matches(p.Table, table.Name)
}

func (p ColumnPattern) masks(table model.TableName, column string) bool {
	return p.covers(table) && model.Matches(p.Column, column)
}

const (
	maxPatterns      = 500
	maxPatternLength = 256
)

// Check validates a policy, and returns it in the form in which it is stored.
func (s *Service) Check(ctx context.Context, policy Policy) (Policy, error) {
	if issues := api.CheckName("policy", policy.Name); issues != nil {
		return policy, api.Refuse(issues...)
	}
	var bound []api.Role
	for _, given := range policy.Roles {
		role, err := api.ParseRole(string(given))
		if err != nil {
			return policy, err
		}
		bound = lists.AppendNew(bound, role)
	}
	policy.Roles, policy.TrustedViews = bound, lists.OrEmpty(policy.TrustedViews)
	policy.HiddenTables, policy.MaskedColumns = lists.OrEmpty(policy.HiddenTables), lists.OrEmpty(policy.MaskedColumns)
	maskedTables := lists.Map(policy.MaskedColumns, func(c ColumnPattern) TablePattern { return c.TablePattern })
	tables := slices.Concat(policy.HiddenTables, policy.TrustedViews, maskedTables)
	badLength := func(pattern string) bool { return pattern == "" || len(pattern) > maxPatternLength }
	switch {
	case len(bound) == 0:
		return policy, api.Refuse(api.Invalid("the policy binds no role").WithHint("List at least one in roles."))
	case len(policy.HiddenTables)+len(policy.MaskedColumns) == 0:
		return policy, api.Refuse(api.Invalid("the policy protects nothing").WithHint("Give hiddenTables or maskedColumns."))
	case len(tables) > maxPatterns:
		return policy, api.Refuse(model.LimitExceeded.Issue("the policy has %d patterns, and the limit is %d", len(tables), maxPatterns))
	case slices.ContainsFunc(tables, func(t TablePattern) bool { return badLength(t.Table) || badLength(cmp.Or(t.Schema, "*")) }),
		slices.ContainsFunc(policy.MaskedColumns, func(c ColumnPattern) bool { return badLength(c.Column) }):
		return policy, api.Refuse(api.Invalid("a pattern's table and column must have from 1 to %d bytes", maxPatternLength).
			WithHint("Write * for any."))
	}
	if ref := cmp.Or(policy.Pipeline, policy.PipelineID); ref != "" {
		p, err := s.Config.Pipeline(ctx, ref)
		if err != nil {
			return policy, err
		}
		policy.Pipeline, policy.PipelineID = p.Name, p.ID
	}
	return policy, nil
}

func (p *Policy) holdsIn(pipeline *model.Pipeline) bool {
	return p.PipelineID == "" || p.PipelineID == pipeline.ID || p.Pipeline == pipeline.Name
}
