package pipelinefile

import (
	"cmp"
	"time"

	"github.com/rootstream/rootstream/services/internal/connector"
	"github.com/rootstream/rootstream/services/internal/lists"
	"github.com/rootstream/rootstream/services/internal/model"
	"github.com/rootstream/rootstream/services/internal/query"
)

// Definitions converts the file to the model, or gives the errors that prevent it.
//
// Ids are left empty. The root's name, each child's path and cardinality, the
// write strategy and the key separator get their defaults. A table entity has
// no model yet, its columns have names alone, and its columns and key are empty
// where the file leaves them to the catalog.
func (f *File) Definitions(connectors *connector.Registry) (model.Pipeline, []model.Entity, []model.Issue) {
	f, issues := f.checked(connectors)
	if len(issues) > 0 {
		return model.Pipeline{}, nil, issues
	}
	k := kindsOf(connectors, f.Source.Type, f.Target.Type)
	entities := make([]model.Entity, len(f.Entities))
	for i := range f.Entities {
		entities[i] = k.entity(&f.Entities[i])
	}
	pipeline := model.Pipeline{Name: f.Pipeline, Description: f.Description}
	pipeline.Source, pipeline.Target = f.Source.Model(k.source), f.Target.Model(k.target)
	return pipeline, entities, nil
}

// Model converts a target.
func (t Target) Model(kind *model.TargetKind) *model.Target {
	return &model.Target{
		Type: t.Type, Kind: kind,
		URL: t.URL, Username: t.Username, Password: t.Password, Bucket: t.Bucket, Durability: t.Durability, CAFile: t.CAFile,
		CertFile: t.CertFile, KeyFile: t.KeyFile, CredentialsFile: t.CredentialsFile, Domain: t.Domain,
		Own: declared(t.Own, kind.OwnConnection()),
	}
}

// Model converts a valid source.
func (s Source) Model(kind *model.SourceKind) *model.Source {
	interval, _ := time.ParseDuration(string(s.PollInterval)) // an empty interval gives 0, which means the default
	backlog, _ := s.MaxBacklogBytes.Bytes()                   // so does an empty size
	return &model.Source{
		Type:          s.Type,
		Kind:          kind,
		URL:           s.URL,
		EnableCapture: s.EnableCapture,
		Limits: model.Limits{
			MaxConnections:         s.MaxConnections,
			MaxConcurrentSnapshots: s.MaxConcurrentSnapshots,
			SnapshotRowsPerSecond:  s.SnapshotRowsPerSecond,
			PollInterval:           interval,
			FetchSize:              s.FetchSize,
			MaxBatchSize:           s.MaxBatchSize,
			MaxBacklogBytes:        backlog,
		},
	}
}

func (k kinds) entity(e *Entity) model.Entity {
	entity := model.Entity{
		Name:            e.Name,
		Group:           e.Group,
		Model:           e.model(),
		UntrackedTables: e.UntrackedTables,
		RefreshAllOn:    e.RefreshAllOn,
		Fields:          convertFields[model.FieldMapping](e.Fields),
		SnapshotOnly:    e.SnapshotOnly,
		StaticFields:    e.StaticFields,
		PersonalData:    e.PersonalData,
		WriteStrategy:   cmp.Or(e.WriteStrategy, model.WriteUpsert),
		Destination:     e.Target.model(k.target),
	}
	if e.Table != "" {
		name, _ := query.ParseTableName(query.DialectOf(k.source), e.Table) // validated
		entity.Table = &model.TableSource{
			Name:          name,
			Columns:       lists.Map(e.Columns, func(name string) model.Column { return model.Column{Name: name} }),
			Key:           e.Key,
			SchemaChanges: e.SchemaChanges,
			ColumnFilter:  e.ColumnFilter,
		}
	} else {
		entity.SchemaChanges = e.SchemaChanges
	}
	return entity
}

func (e *Entity) model() model.Model {
	m := model.Model{Options: e.Options}
	if e.Root != nil {
		m.Root = e.Root.level()
		m.Root.Name = cmp.Or(m.Root.Name, model.RootName)
	}
	return m
}

func (l Level) level() model.Level {
	return model.Level{
		Name:        l.Name,
		Query:       l.statement(),
		Key:         l.Key,
		Path:        l.Path,
		Cardinality: l.Cardinality,
		ParentLink:  lists.Map(l.ParentLink, func(link Link) model.Link { return model.Link(link) }),
		OrderBy:     lists.Map(l.OrderBy, func(order Order) model.Order { return model.Order(order) }),
		EmptyArray:  l.EmptyArray,
		Value:       l.Value,
		Limit:       l.Limit,
		Fields:      convertFields[model.FieldMapping](l.Fields),
		Children: lists.Map(l.Children, func(child Level) model.Level {
			child.Path = cmp.Or(child.Path, child.Name)
			child.Cardinality = cmp.Or(child.Cardinality, model.Many)
			return child.level()
		}),
	}
}

// convertFields converts field mappings between the file's type and the model's. It gives nil if there are none.
func convertFields[To, From Field | model.FieldMapping](fields map[string]From) map[string]To {
	if len(fields) == 0 {
		return nil
	}
	converted := make(map[string]To, len(fields))
	for label, field := range fields {
		converted[label] = To(field)
	}
	return converted
}

func (l Level) statement() string {
	if l.Source != nil {
		return l.Source.Query
	}
	return l.Query
}

func (d Destination) model(kind *model.TargetKind) model.Destination {
	destination := model.Destination{
		Scope:          d.Scope,
		Collection:     d.Collection,
		Bucket:         d.Bucket,
		OwnsCollection: d.OwnsCollection,
		DocumentColumn: d.DocumentColumn,
		CreateTable:    d.CreateTable,
		AcceptPolicy:   d.AcceptPolicy,
		Own:            declared(d.Own, kind.OwnDestination()),
	}
	if d.Table != "" && kind.HoldsRows() {
		destination.Table, _ = query.ParseTableName(query.Dialect(kind.Dialect), d.Table) // validated
	}
	if kind.HoldsDocuments() {
		destination.KeyMapping = model.KeyMapping{
			Prefix:         d.KeyMapping.Prefix,
			Suffix:         d.KeyMapping.Suffix,
			Separator:      model.DefaultSeparator,
			Keys:           d.KeyMapping.Keys,
			ValueRendering: d.KeyMapping.ValueRendering,
		}
		if d.KeyMapping.Separator != nil {
			destination.KeyMapping.Separator = string(*d.KeyMapping.Separator)
		}
	}
	return destination
}
