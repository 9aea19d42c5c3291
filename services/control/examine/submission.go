package examine

import (
	"cmp"
	"maps"
	"slices"

	"github.com/rootstream/rootstream/services/control/api"
	"github.com/rootstream/rootstream/services/control/config"
	"github.com/rootstream/rootstream/services/internal/lists"
	"github.com/rootstream/rootstream/services/internal/model"
	"github.com/rootstream/rootstream/services/internal/store"
)

// A Submission is an entity that a caller wants checked, previewed or saved. The REST API and the MCP server make it from
// their own request formats.
type Submission struct {
	// Definition.ID is the id or name of the saved entity that it replaces, and empty for a new one.
	Definition model.Entity
	// IfRevision, unless it is 0, refuses a save if the saved entity has another revision.
	IfRevision uint64
	// AllColumns asks for all the columns that a table entity's table has now.
	AllColumns bool
	// MapFields is set for a request format whose field mappings can be worked out only once the root's columns are known.
	MapFields func(MappingInput) Mapping

	// Issues are the problems that were found in reading the request. They use the terms of the request's format.
	Issues []model.Issue
	// Unreadable is set when too little of the definition could be read to check it further. Issues then has an error.
	Unreadable bool
}

// MappingInput is what MapFields is given once the root's columns are known.
type MappingInput struct {
	Definition model.Entity
	Columns    []model.Column
	// Saved is the definition that it replaces, if any.
	Saved *model.Entity
	// HasErrors is set when errors have been found already.
	HasErrors bool
}

// A Mapping completes a submitted definition.
type Mapping struct {
	Fields       map[string]model.FieldMapping
	StaticFields []model.StaticField
	// IDOrder orders the labels of the root key in a document's id.
	IDOrder []string
	// TargetKey has the labels that the caller gives as the key of a target table. They must be the labels of the root key.
	TargetKey []string
	Issues    []model.Issue
}

// NewCandidate makes a candidate of what a caller has submitted.
func NewCandidate(submitted Submission) *Candidate {
	c := &Candidate{
		Definition: submitted.Definition, Issues: slices.Clone(submitted.Issues), Unreadable: submitted.Unreadable,
		allColumns: submitted.AllColumns, mapper: submitted.MapFields, exactColumns: true,
	}
	c.Definition.ID = "" // a caller never chooses an id
	return c
}

// Identify ties the candidate to the saved entity that the submission replaces, if it names one.
func (c *Candidate) Identify(submitted Submission, p *model.Pipeline, views []store.View) {
	ref := submitted.Definition.ID
	if ref == "" {
		return
	}
	saved, exists := config.FindEntity(views, ref)
	if !exists {
		c.AddIssues(api.NoEntity(p, ref))
		return
	}
	c.Saved = &saved
	c.Definition.Name = cmp.Or(c.Definition.Name, saved.Entity.Definition.Name)
	if submitted.IfRevision != 0 && submitted.IfRevision != saved.Entity.Revision {
		// The conflict comes first, since the other issues may only result from editing an outdated copy.
		c.Issues = slices.Insert(c.Issues, 0, api.EditConflict(saved.Name()))
	}
}

// mapFields completes the definition by calling the submission's MapFields, if it has one.
func (c *Candidate) mapFields(columns []model.Column) {
	if c.mapper == nil {
		return
	}
	d := &c.Definition
	input := MappingInput{Definition: *d, Columns: columns, HasErrors: model.HasErrors(c.Issues)}
	if c.Saved != nil {
		input.Saved = &c.Saved.Entity.Definition
	}
	mapping := c.mapper(input)
	// The request's own mapping has an entry for every column, so the fields of its root level replace those entries.
	rootFields := d.Fields
	d.Fields, d.StaticFields = map[string]model.FieldMapping{}, mapping.StaticFields
	maps.Copy(d.Fields, mapping.Fields)
	labels := slices.Sorted(maps.Keys(mapping.Fields))
	for name, field := range rootFields {
		label, _ := lists.FindName(labels, name)
		d.Fields[label] = field
	}
	d.Destination.KeyMapping.Keys = mapping.IDOrder
	c.targetKey = mapping.TargetKey
	c.AddIssues(mapping.Issues...)
}
