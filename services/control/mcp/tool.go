package mcp

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"reflect"
	"slices"
	"strings"

	"github.com/google/jsonschema-go/jsonschema"
	sdk "github.com/modelcontextprotocol/go-sdk/mcp"

	"github.com/rootstream/rootstream/services/control"
	"github.com/rootstream/rootstream/services/control/api"
	"github.com/rootstream/rootstream/services/control/rest/gluesync"
	"github.com/rootstream/rootstream/services/internal/model"
)

// An effect is the most drastic thing that a tool can do.
type effect uint8

const (
	reads effect = iota
	changes
	// overwrites is for a tool that can replace or delete a definition or a document.
	overwrites
)

// A tool is one operation. It needs the same role as its REST route.
type tool struct {
	name, description string
	role              api.Role
	effect            effect
	schema            *jsonschema.Schema
	call              func(context.Context, *control.Control, json.RawMessage) (any, error)
}

func (t tool) declaration() *sdk.Tool {
	return &sdk.Tool{
		Name: t.name, Description: fmt.Sprintf("%s Needs the role %s.", t.description, t.role), InputSchema: t.schema,
		Annotations: &sdk.ToolAnnotations{
			ReadOnlyHint: t.effect == reads, DestructiveHint: new(t.effect == overwrites), OpenWorldHint: new(false),
		},
	}
}

// newTool makes a tool whose input schema is derived from In. The fields of In are required unless they are omitempty.
func newTool[In, Out any](
	name string, role api.Role, e effect, description string, do func(context.Context, *control.Control, In) (Out, error),
) tool {
	schema, err := jsonschema.For[In](&jsonschema.ForOptions{TypeSchemas: payloadSchemas()})
	if err != nil {
		panic(err) // In has a field that JSON cannot express
	}
	return tool{name, description, role, e, schema, func(ctx context.Context, c *control.Control, arguments json.RawMessage) (any, error) {
		var in In
		if issue := decode(arguments, schema, &in); issue != nil {
			return nil, api.Refuse(*issue)
		}
		return do(ctx, c, in)
	}}
}

// modelDescription is for a model argument that has no description of its own.
const modelDescription = "{root: LEVEL, options}. " +
	"A LEVEL is {source: {type: 'Sql', query: one SELECT with named columns}, key: [labels], children: [LEVEL]}. " +
	"A child also has name, parentLink: [{childColumn, parentColumn}], " +
	"and optionally path, cardinality (MANY or ONE), orderBy: [{column, descending}], limit (the first items of each parent), " +
	"value (a label: its values in place of objects) and fields: {label: {name, type, drop}}. A child's key includes its link columns. " +
	"With options.nestLabels, the label a.b becomes {a: {b}}."

// payloadSchemas gives loose schemas for the REST API's payloads, which a client passes on from one tool to the next.
func payloadSchemas() map[reflect.Type]*jsonschema.Schema {
	scalar := &jsonschema.Schema{AnyOf: []*jsonschema.Schema{{Type: "string"}, {Type: "number"}, {Type: "boolean"}}}
	return map[reflect.Type]*jsonschema.Schema{
		reflect.TypeFor[gluesync.Model]():  {Type: "object", Description: modelDescription},
		reflect.TypeFor[gluesync.Entity](): {Type: "object"},
		reflect.TypeFor[api.RootKey]():     {Type: "array", Items: scalar},
	}
}

// decode parses the arguments from their raw JSON, so that no number loses digits in a float64. It refuses unknown
// fields, since ignoring a misspelled entity_ids or dry_run would widen what a tool does.
func decode(arguments json.RawMessage, schema *jsonschema.Schema, into any) *model.Issue {
	wrong := func(format string, args ...any) *model.Issue {
		names := strings.Join(slices.Sorted(maps.Keys(schema.Properties)), ", ")
		return new(model.InvalidRequest.Issue(format, args...).
			WithHint("The tool's arguments are: %s. Inside a model or an entity, names are in camel case.", names))
	}
	if len(arguments) == 0 {
		arguments = json.RawMessage("{}")
	}
	var given map[string]json.RawMessage
	if json.Unmarshal(arguments, &given) != nil {
		return wrong("the arguments are no object")
	}
	for _, name := range schema.Required {
		if value := string(given[name]); value == "" || value == "null" || value == `""` {
			return wrong("%s is missing", name)
		}
	}
	decoder := json.NewDecoder(bytes.NewReader(arguments))
	decoder.DisallowUnknownFields()
	err := decoder.Decode(into)
	if mistyped, ok := errors.AsType[*json.UnmarshalTypeError](err); ok {
		return wrong("%.200s cannot be this %.40s", mistyped.Field, mistyped.Value)
	} else if err != nil {
		return wrong("%.300s", strings.TrimPrefix(err.Error(), "json: "))
	}
	return nil
}
