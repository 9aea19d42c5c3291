package gluesync

import (
	"cmp"
	"slices"
	"strings"

	"github.com/rootstream/rootstream/services/control/api"
	"github.com/rootstream/rootstream/services/control/browse"
	"github.com/rootstream/rootstream/services/control/examine"
	"github.com/rootstream/rootstream/services/internal/lists"
	"github.com/rootstream/rootstream/services/internal/model"
)

// agentEntityID is the id of one side of an entity.
func agentEntityID(entityID string, side api.Side) string {
	if entityID == "" {
		return ""
	}
	return entityID + "-" + strings.ToLower(string(side))
}

// A reader turns one payload into a submission.
type reader struct {
	examine.Submission
	pipeline               api.Pipeline
	sourceSide, targetSide *AgentEntity
}

func (r *reader) add(issues ...model.Issue) { r.Issues = append(r.Issues, issues...) }

func invalid(format string, args ...any) model.Issue {
	return model.InvalidDefinition.Issue(format, args...)
}

// read converts the parts of a payload that need no access to the source. The parts that name columns by id are
// converted later, by the submission's MapFields. The target side may be missing.
func read(p api.Pipeline, payload Entity) *reader {
	r := &reader{pipeline: p}
	r.Definition = model.Entity{ID: payload.EntityID, Name: payload.EntityName, Group: model.Unless(payload.GroupID, model.DefaultGroup)}
	r.IfRevision = payload.IfRevision
	sides := map[api.Side]*AgentEntity{}
	for i, agentEntity := range payload.AgentEntities {
		r.Definition.Name = cmp.Or(r.Definition.Name, agentEntity.EntityName)
		side, ok := r.sideOf(&agentEntity, i)
		if ok && sides[side] != nil {
			r.add(invalid("agentEntities has two %s sides", strings.ToLower(string(side))).WithHint("Give one source and one target."))
		} else if ok {
			sides[side] = &agentEntity
		}
	}
	r.sourceSide, r.targetSide = sides[api.SideSource], sides[api.SideTarget]
	if r.sourceSide != nil {
		r.readSource(r.sourceSide)
	} else if len(r.Issues) == 0 {
		r.add(invalid("agentEntities has no source side").WithHint(`Add one whose entityType has the type "Source".`))
	}
	if r.targetSide != nil {
		agent, _ := p.Agent(string(api.SideTarget)) // sideOf has found it
		target := agent.TargetKind
		r.readTarget(target, r.targetSide)
		r.MapFields = func(in examine.MappingInput) examine.Mapping { return r.readMatrix(target, in) }
	}
	r.Unreadable = model.HasErrors(r.Issues)
	return r
}

// checkWhole applies the extra rules for a payload that is to be saved. It must have both sides, and if it replaces an
// entity, each side must have that entity's agentEntityId.
func (r *reader) checkWhole(payload Entity, saved []browse.SavedEntity) {
	if r.targetSide == nil && !r.Unreadable {
		r.add(invalid("agentEntities has no target side").WithHint(`Add one whose entityType has the type "Target".`))
		r.Unreadable = true
	}
	if payload.EntityID == "" {
		if slices.ContainsFunc(payload.AgentEntities, func(a AgentEntity) bool { return a.AgentEntityID != "" }) {
			r.add(invalid("the payload has an agentEntityId and no entityId").WithHint("Give both to update an entity, and neither for a new one."))
		}
		return
	}
	at := slices.IndexFunc(saved, func(e browse.SavedEntity) bool { return e.Definition.ID == payload.EntityID })
	if at < 0 {
		at = slices.IndexFunc(saved, func(e browse.SavedEntity) bool { return e.Definition.Name == payload.EntityID })
	}
	if at < 0 {
		return // the operation says that there is no such entity
	}
	r.checkSideID(r.sourceSide, api.SideSource, saved[at].Definition.ID)
	r.checkSideID(r.targetSide, api.SideTarget, saved[at].Definition.ID)
}

func (r *reader) checkSideID(a *AgentEntity, side api.Side, entityID string) {
	want := agentEntityID(entityID, side)
	if a != nil && a.AgentEntityID != want {
		const message = "without its agentEntityId, this would add a second %s side to the entity, and it can have only one"
		r.add(invalid(message, strings.ToLower(string(side))).WithHint("To replace that side, set its agentEntityId to %q.", want))
	}
}

func (r *reader) sideOf(a *AgentEntity, index int) (api.Side, bool) {
	side := api.Side(a.EntityType.Type)
	if issues := slices.Concat(
		model.Canonical("entityType.type", &side, api.SideSource, api.SideTarget),
		model.Canonical("an agent entity's type", &a.Type, api.KindQuery, api.KindSingleTable, api.KindNoSQL),
	); len(issues) > 0 {
		r.add(issues...)
		return "", false
	}
	agent, err := r.pipeline.Agent(cmp.Or(a.AgentID, string(side)))
	switch {
	case err != nil:
		r.add(invalid("agentEntities[%d]: %s", index, api.RefusalOf(err).Message).WithHint("Give an agentId from the pipeline's list of agents."))
	case side != "" && side != agent.AgentType:
		r.add(invalid("agentEntities[%d] is a %s side, and its agent is the pipeline's %s", index, side, agent.AgentType).
			WithHint("Give the other agent's id."))
	case !slices.Contains(agent.EntityTypes, a.Type):
		r.add(model.UnsupportedByConnector.Issue("the %s agent of this pipeline has no entities of the type %q", agent.Type, a.Type).
			WithHint("Its types are: %s.", strings.Join(lists.Map(agent.EntityTypes, func(t api.EntityKind) string { return string(t) }), ", ")))
	default:
		return agent.AgentType, true
	}
	return "", false
}

func (r *reader) readSource(a *AgentEntity) {
	d := &r.Definition
	d.SnapshotOnly, d.UntrackedTables, d.PersonalData = a.EntityType.SnapshotOnly, a.UntrackedTables, a.PersonalData
	d.RefreshAllOn = a.RefreshAllOn
	if a.Type == api.KindQuery {
		if a.Model == nil {
			r.add(invalid("the Query has no model").WithHint("Give the model that describe returned."))
			return
		}
		var issues []model.Issue
		d.Model, issues = a.Model.definition()
		d.SchemaChanges = a.SchemaChanges
		r.add(issues...)
		if a.Options != (model.Options{}) || len(a.ColumnFilter.Include)+len(a.ColumnFilter.Exclude) > 0 {
			r.add(invalid("options and columnFilter are fields of a SingleTable").WithHint("A Query has its options in its model."))
		}
		return
	}
	d.Model.Options = a.Options
	d.Table = &model.TableSource{
		Name: a.tableName(), Key: a.key(), SchemaChanges: a.SchemaChanges, ColumnFilter: a.ColumnFilter,
		Columns: lists.Map(a.Columns, func(column Column) model.Column { return model.Column{Name: column.Name} }),
	}
	if d.Table.Name.Name == "" {
		r.add(invalid("the source side names no table").WithHint("Give table, with its schema and name."))
	}
	r.AllColumns = a.EntityType.UnlockedSchema || r.targetSide != nil && r.targetSide.EntityType.UnlockedSchema
	if r.AllColumns {
		d.Table.Columns = nil
		r.add(model.SchemaLocked.Issue("an entity cannot have an unlocked schema, so it is locked to the columns that its table has now"))
	}
}

func (a *AgentEntity) tableName() model.TableName {
	switch {
	case a.Table != nil:
		return model.TableName{Schema: a.Table.Schema, Name: a.Table.Name}
	case a.EntityObject != nil:
		return model.TableName{Schema: cmp.Or(a.EntityObject.Schema, a.EntityObject.Scope), Name: a.EntityObject.Collection}
	}
	return model.TableName{}
}

func (a *AgentEntity) key() []string {
	columns := a.Keys
	if len(columns) == 0 {
		columns = slices.DeleteFunc(slices.Clone(a.Columns), func(column Column) bool { return !column.IsPK })
	}
	return lists.Map(columns, func(column Column) string { return column.Name })
}

func (r *reader) readTarget(target *model.TargetKind, a *AgentEntity) {
	settings, object := a.EntityType, cmp.Or(a.EntityObject, &EntityObject{})
	r.Definition.WriteStrategy = settings.InsertConflictStrategy
	d := &r.Definition.Destination
	*d = model.Destination{
		Scope: cmp.Or(object.Scope, object.Schema), Collection: object.Collection, Bucket: cmp.Or(object.Bucket, object.Collection),
		Table:          a.tableName(),
		OwnsCollection: settings.OwnsCollection, DocumentColumn: settings.DocumentColumn, CreateTable: settings.CreateTable,
		AcceptPolicy: settings.AcceptPolicy, Own: settings.ConnectorSettings,
	}
	mapping := cmp.Or(a.KeyMapping, &KeyMapping{})
	rendersGS1 := strings.HasPrefix(strings.ToUpper(string(mapping.ValueRendering)), string(model.RenderGS1))
	if target.HoldsDocuments() {
		d.KeyMapping = model.KeyMapping{
			Prefix: mapping.Prefix, Suffix: mapping.Suffix, ValueRendering: mapping.ValueRendering,
			Separator: *cmp.Or(mapping.Separator, new(model.DefaultSeparator)),
		}
	} else if mapping.Prefix+mapping.Suffix != "" || rendersGS1 {
		r.add(model.UnsupportedByConnector.Issue("a %s target has no document ids, so it takes no keyMapping", target.Type).
			WithHint("Remove keyMapping."))
	}
}
