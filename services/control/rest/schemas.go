package rest

import (
	"encoding/json"
	"fmt"
	"path"
	"reflect"
	"strings"

	"github.com/danielgtaylor/huma/v2"

	"github.com/rootstream/rootstream/services/control/api"
	"github.com/rootstream/rootstream/services/control/pipelinefile"
	"github.com/rootstream/rootstream/services/control/rest/gluesync"
	"github.com/rootstream/rootstream/services/internal/model"
)

// newRegistry makes the OpenAPI schema registry, with aliases for the types whose JSON form differs from their Go type.
func newRegistry() huma.Registry {
	registry := huma.NewMapRegistry("#/components/schemas/", schemaName)
	alias[gluesync.ID, wideID](registry)
	alias[pipelinefile.StaticFields, map[string]json.RawMessage](registry)
	alias[model.SettingValues, map[string]json.RawMessage](registry)
	alias[pipelinefile.Size, size](registry)
	alias[pipelinefile.Link, shortOr[model.Link]](registry)
	alias[pipelinefile.Order, shortOr[model.Order]](registry)
	alias[pipelinefile.Field, shortOr[model.FieldMapping]](registry)
	return registry
}

// addOwnSettings adds the connectors' own settings, which have no Go field, to the pipeline file's schemas. The schemas
// accept any value for them, since two connectors may give one name different types. The values are checked with the
// rest of the file.
func addOwnSettings(registry huma.Registry, targets []api.TargetConnector) {
	add := func(to reflect.Type, target api.TargetConnector, settings model.Settings) {
		schema := registry.Schema(to, false, "")
		for _, setting := range settings {
			if schema.Properties[setting.Name] == nil {
				schema.Properties[setting.Name] = &huma.Schema{}
			}
			property := schema.Properties[setting.Name]
			property.Description = strings.TrimSpace(fmt.Sprintf("%s %s: %s (%s).", property.Description, target.Title, setting.Label, setting.Type))
		}
		schema.PrecomputeMessages()
	}
	for _, target := range targets {
		add(reflect.TypeFor[pipelinefile.Target](), target, target.TargetKind.OwnConnection())
		add(reflect.TypeFor[pipelinefile.Destination](), target, target.TargetKind.OwnDestination())
	}
}

func alias[T, As any](registry huma.Registry) {
	registry.RegisterTypeAlias(reflect.TypeFor[T](), reflect.TypeFor[As]())
}

// schemaName names a type's schema. Types from the packages pipelinefile and drift get a prefix, so that they do not
// collide with API types of the same name.
func schemaName(t reflect.Type, hint string) string {
	for t.Kind() == reflect.Pointer {
		t = t.Elem()
	}
	name := huma.DefaultSchemaNamer(t, hint)
	switch from := path.Base(t.PkgPath()); {
	case from == "pipelinefile" && !strings.HasPrefix(name, "File"):
		return "File" + name
	case from == "drift":
		return "Drift" + name
	}
	return name
}

type wideID int64

func (wideID) Schema(huma.Registry) *huma.Schema {
	return &huma.Schema{
		Description: "The first 8 bytes of the SHA-256 of a name, as a signed integer. A request may give it as a string.",
		AnyOf:       []*huma.Schema{{Type: huma.TypeInteger, Format: "int64"}, {Type: huma.TypeString}},
	}
}

type size string

func (size) Schema(huma.Registry) *huma.Schema {
	return &huma.Schema{
		Description: "A number of bytes, or a string such as 500MB or 1GiB. Answers have the string.",
		AnyOf:       []*huma.Schema{{Type: huma.TypeString}, {Type: huma.TypeInteger, Format: "int64"}},
	}
}

// shortOr stands for a value that is either a string or an object of the type Long.
type shortOr[Long any] string

func (shortOr[Long]) Schema(registry huma.Registry) *huma.Schema {
	return &huma.Schema{AnyOf: []*huma.Schema{{Type: huma.TypeString}, registry.Schema(reflect.TypeFor[Long](), true, "")}}
}
