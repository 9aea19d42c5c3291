// Package gluesync is the adapter for the Gluesync payload: an entity as a source side and a target side,
// whose columns have hashed ids. It converts payloads to and from model.Entity around the operations of
// package control, which know nothing of them. Its issues name the payload's own fields.
//
// The REST routes and the MCP tools that take or give a payload both call it.
package gluesync

import (
	"cmp"
	"context"

	"github.com/rootstream/rootstream/services/control"
	"github.com/rootstream/rootstream/services/control/api"
	"github.com/rootstream/rootstream/services/control/browse"
	"github.com/rootstream/rootstream/services/control/draft"
	"github.com/rootstream/rootstream/services/control/examine"
	"github.com/rootstream/rootstream/services/internal/lists"
	"github.com/rootstream/rootstream/services/internal/model"
)

// List gives the selected entities as payloads that Save takes unchanged.
func List(ctx context.Context, c *control.Control, selection api.Selection) (Entities, error) {
	p, err := c.Browse.Pipeline(ctx, selection.Pipeline)
	if err != nil {
		return Entities{}, err
	}
	selection.Pipeline = p.PipelineID
	saved, err := c.Browse.Entities(ctx, selection)
	return Entities{Entities: payloadsOf(p, saved)}, err
}

// readAll converts payloads that are meant to be saved.
func readAll(ctx context.Context, c *control.Control, pipeline string, payloads []Entity) (api.Pipeline, []examine.Submission, error) {
	p, err := c.Browse.Pipeline(ctx, pipeline)
	if err != nil {
		return p, nil, err
	}
	saved, err := c.Browse.Entities(ctx, api.Selection{Pipeline: p.PipelineID})
	if err != nil {
		return p, nil, err
	}
	return p, lists.Map(payloads, func(payload Entity) examine.Submission {
		r := read(p, payload)
		r.checkWhole(payload, saved)
		return r.Submission
	}), nil
}

// Validate gives every issue of some payloads, and says what saving them would do.
func Validate(ctx context.Context, c *control.Control, pipeline string, payloads []Entity) (api.Validation, error) {
	p, submitted, err := readAll(ctx, c, pipeline, payloads)
	if err != nil {
		return api.Validation{}, err
	}
	return c.Edit.Validate(ctx, p.PipelineID, submitted)
}

// Save stores payloads, all or none.
func Save(ctx context.Context, c *control.Control, pipeline string, payloads []Entity, resync bool) (Saved, error) {
	p, submitted, err := readAll(ctx, c, pipeline, payloads)
	if err != nil {
		return Saved{}, err
	}
	saved, report, err := c.Edit.Save(ctx, p.PipelineID, submitted, resync)
	return Saved{Entities: payloadsOf(p, saved), SaveReport: report}, err
}

// AsFile gives a pipeline file that defines the same entities as the payloads.
func AsFile(ctx context.Context, c *control.Control, pipeline string, payloads []Entity) (api.FileText, error) {
	p, submitted, err := readAll(ctx, c, pipeline, payloads)
	if err != nil {
		return api.FileText{}, err
	}
	return c.Export.Submitted(ctx, p.PipelineID, submitted)
}

// Describe gives a model with its columns and keys filled in.
func Describe(ctx context.Context, c *control.Control, pipeline, agent string, request DescribeRequest) (Description, error) {
	definition, issues := request.Model.definition()
	submitted := examine.Submission{Issues: issues, Unreadable: len(issues) > 0}
	submitted.Definition = model.Entity{
		Model: definition, UntrackedTables: request.UntrackedTables, RefreshAllOn: request.RefreshAllOn, PersonalData: request.PersonalData,
		SnapshotOnly: request.SnapshotOnly != nil && *request.SnapshotOnly,
	}
	options := draft.DescribeOptions{CheckKeyUniqueness: request.CheckKeyUniqueness, ModeUndecided: request.SnapshotOnly == nil}
	found, err := c.Draft.Describe(ctx, pipeline, agent, submitted, options)
	if err != nil {
		return Description{}, err
	}
	described := Model{Root: levelOf(definition.Root), Options: definition.Options}
	described.Root.fill(found.Levels)
	return Description{Model: described, Findings: found.Findings}, nil
}

// DraftPayload builds a whole payload from a model or a table: both sides, the target's typed columns and the mapping.
func DraftPayload(ctx context.Context, c *control.Control, pipeline, agent string, request DraftRequest) (Draft, error) {
	p, err := c.Browse.Pipeline(ctx, pipeline)
	if err != nil {
		return Draft{}, err
	}
	draft, err := c.Draft.Entity(ctx, p.PipelineID, agent, request.submission())
	if err != nil {
		return Draft{}, err
	}
	payload := payloadOf(p, browse.SavedEntity{Definition: draft.Definition, Columns: draft.Columns})
	if described := payload.AgentEntities[0].Model; described != nil {
		described.Root.fill(draft.Levels)
	}
	return Draft{Entity: payload, DraftFindings: draft.DraftFindings}, nil
}

func (r DraftRequest) submission() examine.Submission {
	if (r.Model == nil) == (r.Table == nil) {
		return unreadable(model.InvalidRequest.Issue("a draft is made from a model or from a table").WithHint("Give one of the two."))
	}
	submitted := examine.Submission{Definition: model.Entity{
		Name: r.EntityName, UntrackedTables: r.UntrackedTables, RefreshAllOn: r.RefreshAllOn,
		SnapshotOnly: *cmp.Or(r.SnapshotOnly, new(r.Model != nil)),
		Destination: model.Destination{
			Scope: r.TargetScope, Collection: r.TargetCollection, Bucket: cmp.Or(r.TargetCollection, r.EntityName),
			Table:      model.TableName{Schema: r.TargetSchema, Name: cmp.Or(r.TargetTable, r.EntityName)},
			KeyMapping: model.KeyMapping{Prefix: r.DocumentIDPrefix, Separator: model.DefaultSeparator},
		},
	}}
	if r.Table != nil {
		submitted.Definition.Table = &model.TableSource{Name: *r.Table}
	} else {
		submitted.Definition.Model, submitted.Issues = r.Model.definition()
	}
	return submitted
}

func unreadable(issue model.Issue) examine.Submission {
	return examine.Submission{Issues: []model.Issue{issue}, Unreadable: true}
}

// Preview builds documents of a payload, which need not have a target side.
func Preview(ctx context.Context, c *control.Control, pipeline, agent string, request PreviewRequest) (api.Preview, error) {
	p, err := c.Browse.Pipeline(ctx, pipeline)
	if err != nil {
		return api.Preview{}, err
	}
	submitted := unreadable(model.InvalidRequest.Issue("the request has no entity"))
	if request.Entity != nil {
		r := read(p, *request.Entity)
		if r.targetSide == nil {
			r.Definition.Destination.KeyMapping.Separator = model.DefaultSeparator
		}
		submitted = r.Submission
	}
	return c.Inspect.Preview(ctx, p.PipelineID, agent, submitted, request.PreviewOptions)
}

// PreviewSaved is Preview for an entity that is saved.
func PreviewSaved(ctx context.Context, c *control.Control, pipeline, entity string, request PreviewRequest) (api.Preview, error) {
	if request.Entity != nil {
		issue := model.InvalidRequest.Issue("the route names the entity, so the request has none").WithHint("Leave entity out.")
		return api.Preview{}, api.Refuse(issue)
	}
	return c.Inspect.PreviewSaved(ctx, pipeline, entity, request.PreviewOptions)
}

// Tables lists the tables of a schema, or of every schema, with their ids.
func Tables(ctx context.Context, c *control.Control, pipeline, agent, schema string) ([]Table, error) {
	names, err := c.Draft.Tables(ctx, pipeline, agent, schema)
	return lists.OrEmpty(lists.Map(names, tableOf)), err
}

// Columns describes one table, with the ids of its columns.
func Columns(ctx context.Context, c *control.Control, pipeline, agent string, name model.TableName) (TableDetail, error) {
	table, err := c.Draft.Columns(ctx, pipeline, agent, name)
	return TableDetail{Table: tableOf(table.Name), Columns: columnsOf(table.Columns), TableFacts: table.TableFacts}, err
}
