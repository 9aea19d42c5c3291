package gluesync

import (
	"cmp"
	"encoding/json"
	"slices"
	"strings"

	"github.com/rootstream/rootstream/services/control/api"
	"github.com/rootstream/rootstream/services/control/browse"
	"github.com/rootstream/rootstream/services/internal/lists"
	"github.com/rootstream/rootstream/services/internal/model"
)

// payloadOf converts a saved entity to a payload. Saving that payload again changes nothing.
func payloadOf(p api.Pipeline, e browse.SavedEntity) Entity {
	// A pipeline that has entities has both agents.
	sourceAgent, _ := p.Agent(string(api.SideSource))
	targetAgent, _ := p.Agent(string(api.SideTarget))
	d := &e.Definition
	src := AgentEntity{
		Type: api.KindInSource(d), AgentEntityID: agentEntityID(d.ID, api.SideSource), EntityID: d.ID, EntityName: d.Name,
		AgentID: sourceAgent.AgentID, EntityType: EntityType{Type: "Source", SnapshotOnly: d.SnapshotOnly},
		UntrackedTables: d.UntrackedTables, RefreshAllOn: d.RefreshAllOn, PersonalData: d.PersonalData,
	}
	if table := d.Table; table != nil {
		src.Table, src.Columns = new(tableOf(table.Name)), columnsOf(api.DetailsOf(e.Columns, table.Key))
		src.Keys = pick(src.Columns, table.Key)
		src.Options, src.SchemaChanges, src.ColumnFilter = d.Model.Options, table.SchemaChanges, table.ColumnFilter
	} else {
		src.SchemaChanges = d.SchemaChanges
		src.Model = &Model{Root: levelOf(d.Model.Root), Options: d.Model.Options}
		src.Model.Root.Columns = columnsOf(api.DetailsOf(e.Columns, d.Model.Root.Key))
	}
	return Entity{
		EntityID: d.ID, EntityName: d.Name, GroupID: cmp.Or(d.Group, model.DefaultGroup), Revision: e.Revision,
		AgentEntities: []AgentEntity{src, targetSideOf(targetAgent, d, e.Columns)},
	}
}

func payloadsOf(p api.Pipeline, entities []browse.SavedEntity) []Entity {
	return lists.OrEmpty(lists.Map(entities, func(e browse.SavedEntity) Entity { return payloadOf(p, e) }))
}

func tableOf(name model.TableName) Table {
	return Table{ID: IDOf(name.String()), Schema: name.Schema, Name: name.Name}
}

// columnsOf gives columns their ids and positions.
func columnsOf(details []api.ColumnDetail) []Column {
	columns := make([]Column, len(details))
	for i, c := range details {
		columns[i] = Column{
			ID: IDOf(c.Name), Name: c.Name, Position: i + 1, DataType: c.DataType, IsPK: c.IsPK, IsNullable: c.IsNullable,
			Family: c.Family, Plain: c.Plain, Sources: c.Sources, PersonalData: c.PersonalData, Masked: c.Masked, Omit: c.Omit,
		}
	}
	return columns
}

func pick(columns []Column, names []string) []Column {
	var picked []Column
	for _, name := range names {
		if i := slices.IndexFunc(columns, func(c Column) bool { return c.Name == name }); i >= 0 {
			picked = append(picked, columns[i])
		}
	}
	return picked
}

func targetSideOf(agent api.Agent, d *model.Entity, columns []model.Column) AgentEntity {
	target, where := agent.TargetKind, d.Destination
	side := AgentEntity{
		Type: api.KindInTarget(target), AgentEntityID: agentEntityID(d.ID, api.SideTarget), EntityID: d.ID, EntityName: d.Name,
		AgentID: agent.AgentID,
		EntityType: EntityType{
			Type: "Target", InsertConflictStrategy: d.WriteStrategy,
			OwnsCollection: where.OwnsCollection, DocumentColumn: where.DocumentColumn, CreateTable: where.CreateTable,
			AcceptPolicy: where.AcceptPolicy, ConnectorSettings: where.Own,
		},
	}
	mapping := Mapping{SourceTableObjectID: sourceObjectID(d), TargetTableObjectID: IDOf(target.PlaceName(d))}
	if target.HoldsRows() {
		side.Table = new(tableOf(where.Table))
	} else {
		side.EntityObject = &EntityObject{ID: mapping.TargetTableObjectID, Scope: where.Scope, Collection: cmp.Or(where.Collection, where.Bucket)}
	}
	if ids := where.KeyMapping; target.HoldsDocuments() {
		keys := ids.Keys
		if len(keys) == 0 {
			keys = d.Model.Root.Key
		}
		side.KeyMapping = &KeyMapping{
			Prefix: ids.Prefix, Suffix: ids.Suffix, Separator: &ids.Separator, Keys: lists.OrEmpty(lists.Map(keys, IDOf)),
			ValueRendering: cmp.Or(ids.ValueRendering, model.RenderTrimmed),
		}
	}
	for _, f := range d.MappedFields(columns) {
		field := Column{
			ID: IDOf(f.Name), Name: f.Name, Position: len(side.Columns) + 1, DataType: f.ChosenType,
			IsPK: slices.Contains(d.Model.Root.Key, f.From.Name), IsNullable: f.From.Nullable,
		}
		if field.DataType == "" && target.HoldsDocuments() {
			field.DataType = f.From.Type.Family.JSONType()
		}
		side.Columns = append(side.Columns, field)
		mapping.SourceColumnIDs = append(mapping.SourceColumnIDs, IDOf(f.From.Name))
		mapping.TargetColumnIDs = append(mapping.TargetColumnIDs, field.ID)
	}
	side.EntityType.ColumnsMappingMatrix = []Mapping{mapping}
	for _, static := range d.StaticFields {
		side.Columns = append(side.Columns, Column{
			ID: IDOf(static.Name), Name: static.Name, Position: len(side.Columns) + 1,
			Type: staticTypeOf(static.Value), StaticValue: static.Value, IsTechnicalField: true,
		})
	}
	return side
}

func sourceObjectID(d *model.Entity) ID {
	if d.Table != nil {
		return IDOf(d.Table.Name.String())
	}
	return levelID(d.Model.Root.Name)
}

// The types of a static field.
const (
	staticString  = "StaticStr"
	staticBoolean = "StaticBool"
	staticNumber  = "StaticBD"
)

var staticTypes = []string{
	staticString, staticBoolean, staticNumber, "StaticShort", "StaticInt", "StaticLong", "StaticFloat", "StaticDouble",
}

func staticTypeOf(value json.RawMessage) string {
	switch text := string(value); {
	case text == "true" || text == "false":
		return staticBoolean
	case text == "null" || strings.HasPrefix(text, `"`):
		return staticString
	}
	return staticNumber
}
