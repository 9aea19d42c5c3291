package pipelinefile

import (
	"encoding/json"
	"reflect"

	"github.com/rootstream/rootstream/services/internal/connector"
	"github.com/rootstream/rootstream/services/internal/model"
)

// An EntitySyntax converts single entities between the file's form and the model, for the REST routes that take
// them without a file. The pipeline's connectors decide how a table is spelled, and which settings a destination has.
type EntitySyntax struct {
	connectors *connector.Registry
	kinds      kinds
}

// SyntaxFor gives the syntax of a pipeline with these connectors.
func SyntaxFor(connectors *connector.Registry, source model.SourceType, target model.TargetType) EntitySyntax {
	return EntitySyntax{connectors: connectors, kinds: kindsOf(connectors, source, target)}
}

// Known reports whether both connectors are known. Without them nothing can be read or written.
func (s EntitySyntax) Known() bool { return s.kinds.source != nil && s.kinds.target != nil }

// Read converts an entity under the rules of a file, or gives the errors that prevent it. The paths in those errors
// begin with "definition".
func (s EntitySyntax) Read(e Entity) (model.Entity, []model.Issue) {
	request := struct {
		Definition Entity `json:"definition"`
	}{e}
	data, err := json.Marshal(request)
	if err != nil {
		return model.Entity{}, []model.Issue{model.InvalidDefinition.Issue("a static field's value is not JSON")}
	}
	root, issue := readJSON(string(data))
	if issue != nil {
		return model.Entity{}, unplacedErrors([]model.Issue{*issue})
	}
	request.Definition = Entity{}
	d := decoder{root: root, connectors: s.connectors, kinds: s.kinds, settled: map[string]bool{}}
	d.decode(root, nil, reflect.ValueOf(&request).Elem())
	d.entity(&request.Definition, path{}.field("definition"))
	if issues := unplacedErrors(d.issues); len(issues) > 0 {
		return model.Entity{}, issues
	}
	return s.kinds.entity(&request.Definition), nil
}

// Write gives an entity as an exported file has it.
func (s EntitySyntax) Write(e model.Entity) Entity { return s.kinds.exportEntity(e) }

// Reading converts only the fields that say what a Query entity reads from the source, so it needs no name and no
// destination. It checks nothing, and leaves the structure rules to report each error at its level.
func (e *Entity) Reading() model.Entity {
	return model.Entity{
		Model: e.model(), UntrackedTables: e.UntrackedTables, RefreshAllOn: e.RefreshAllOn,
		PersonalData: e.PersonalData, SnapshotOnly: e.SnapshotOnly,
	}
}

// unplacedErrors drops the warnings, and removes the errors' locations. Those refer to generated JSON that the caller has never seen.
func unplacedErrors(issues []model.Issue) (errors []model.Issue) {
	for _, issue := range issues {
		if issue.Severity == model.SeverityError {
			issue.Location = nil
			errors = append(errors, issue)
		}
	}
	return errors
}
