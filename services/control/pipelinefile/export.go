package pipelinefile

import (
	"regexp"
	"strings"

	"github.com/rootstream/rootstream/services/internal/lists"
	"github.com/rootstream/rootstream/services/internal/model"
	"github.com/rootstream/rootstream/services/internal/query"
)

// Export is the file that would save these definitions. It holds no secret: the
// URLs and the password are variables named after the pipeline, such as
// ${SHOP_SOURCE_URL}. Defaults are left out. The caller adds the schedules.
func Export(pipeline model.Pipeline, entities []model.Entity) *File {
	f := &File{Pipeline: pipeline.Name, Description: pipeline.Description}
	var k kinds
	if s := pipeline.Source; s != nil {
		k.source = s.Kind
		f.Source = Source{
			Type:                   s.Type,
			URL:                    f.secret("SOURCE_URL", s.URL),
			EnableCapture:          s.EnableCapture,
			MaxConnections:         s.MaxConnections,
			MaxConcurrentSnapshots: s.MaxConcurrentSnapshots,
			SnapshotRowsPerSecond:  s.SnapshotRowsPerSecond,
			FetchSize:              s.FetchSize,
			MaxBatchSize:           s.MaxBatchSize,
			MaxBacklogBytes:        SizeOf(s.MaxBacklogBytes),
		}
		if s.PollInterval != 0 {
			f.Source.PollInterval = Duration(s.PollInterval.String())
		}
	}
	if t := pipeline.Target; t != nil {
		k.target = t.Kind
		f.Target = TargetOf(f.withVariables(*t))
	}
	f.Entities = lists.Map(entities, k.exportEntity)
	return f
}

var (
	notInVariable = regexp.MustCompile(`[^A-Z0-9]+`)
	wordBoundary  = regexp.MustCompile(`([a-z0-9])([A-Z])`)
)

// TargetOf is a target as a file has it, with its secrets.
func TargetOf(t *model.Target) Target {
	return Target{
		Type: t.Type, URL: t.URL, Username: t.Username, Password: t.Password, Bucket: t.Bucket, Durability: t.Durability, CAFile: t.CAFile,
		CertFile: t.CertFile, KeyFile: t.KeyFile, CredentialsFile: t.CredentialsFile, Domain: t.Domain, Own: t.Own,
	}
}

// withVariables puts a variable in the place of each secret: apiKey becomes ${SHOP_TARGET_API_KEY}.
func (f *File) withVariables(t model.Target) *model.Target {
	t.URL, t.Password = f.secret("TARGET_URL", t.URL), f.secret("TARGET_PASSWORD", t.Password)
	for _, text := range []*string{&t.Username, &t.Bucket, &t.CAFile, &t.CertFile, &t.KeyFile, &t.CredentialsFile, &t.Domain} {
		*text = escapeVariables(*text)
	}
	own := t.Kind.OwnConnection()
	t.Own = declared(t.Own, own)
	for _, setting := range own {
		name := setting.Name
		if setting.Secret {
			t.SetText(name, f.secret("TARGET_"+wordBoundary.ReplaceAllString(name, "${1}_${2}"), t.Text(name)))
		} else if setting.IsText() {
			t.SetText(name, escapeVariables(t.Text(name)))
		}
	}
	return &t
}

func (f *File) secret(what, value string) string {
	if value == "" {
		return ""
	}
	name := strings.TrimLeft(notInVariable.ReplaceAllString(strings.ToUpper(f.Pipeline+"_"+what), "_"), "_")
	if name[0] <= '9' {
		name = "_" + name
	}
	return "${" + name + "}"
}

func escapeVariables(text string) string { return strings.ReplaceAll(text, "${", "$${") }

func (k kinds) exportEntity(e model.Entity) Entity {
	entity := Entity{
		Name:            e.Name,
		Group:           e.Group,
		UntrackedTables: e.UntrackedTables,
		RefreshAllOn:    e.RefreshAllOn,
		Fields:          convertFields[Field](e.Fields),
		StaticFields:    e.StaticFields,
		PersonalData:    e.PersonalData,
		Options:         e.Model.Options,
		SnapshotOnly:    e.SnapshotOnly,
		WriteStrategy:   model.Unless(e.WriteStrategy, model.WriteUpsert),
		Target:          exportDestination(k.target, e.Destination),
	}
	if e.Table == nil {
		root := exportLevel(e.Model.Root)
		root.Name, root.Path, root.Cardinality = model.Unless(root.Name, model.RootName), "", ""
		entity.Root = &root
		entity.SchemaChanges = model.Unless(e.SchemaChanges, model.SchemaStop)
		return entity
	}
	entity.Table = spellTable(query.DialectOf(k.source), e.Table.Name)
	entity.Key = e.Table.Key
	entity.SchemaChanges = model.Unless(e.Table.SchemaChanges, model.SchemaStop)
	entity.ColumnFilter = e.Table.ColumnFilter
	entity.Columns = lists.Map(e.Table.Columns, func(c model.Column) string { return c.Name })
	return entity
}

func exportLevel(l model.Level) Level {
	return Level{
		Name:        l.Name,
		Path:        model.Unless(l.Path, l.Name),
		Cardinality: model.Unless(l.Cardinality, model.Many),
		Key:         l.Key,
		ParentLink:  lists.Map(l.ParentLink, func(link model.Link) Link { return Link(link) }),
		OrderBy:     lists.Map(l.OrderBy, func(order model.Order) Order { return Order(order) }),
		EmptyArray:  l.EmptyArray,
		Value:       l.Value,
		Limit:       l.Limit,
		Fields:      convertFields[Field](l.Fields),
		Query:       l.Query,
		Children:    lists.Map(l.Children, exportLevel),
	}
}

func exportDestination(kind *model.TargetKind, d model.Destination) Destination {
	destination := Destination{
		Scope:          d.Scope,
		Collection:     d.Collection,
		Bucket:         d.Bucket,
		Table:          spellTable(query.Dialect(kind.Dialect), d.Table),
		DocumentColumn: d.DocumentColumn,
		CreateTable:    d.CreateTable,
		AcceptPolicy:   d.AcceptPolicy,
		OwnsCollection: d.OwnsCollection,
		Own:            d.Own,
	}
	if kind.HoldsDocuments() {
		mapping := d.KeyMapping
		destination.KeyMapping = KeyMapping{
			Prefix: mapping.Prefix, Suffix: mapping.Suffix, Keys: mapping.Keys, ValueRendering: mapping.ValueRendering,
		}
		if mapping.Separator != model.DefaultSeparator {
			destination.KeyMapping.Separator = new(Separator(mapping.Separator))
		}
	}
	return destination
}

// spellTable formats a table's name. It adds quotes only if the name would not be parsed back correctly without them.
func spellTable(d query.Dialect, table model.TableName) string {
	if table.Name == "" {
		return ""
	}
	if read, err := query.ParseTableName(d, table.String()); err == nil && read == table {
		return table.String()
	}
	return d.QuoteTable(table)
}
