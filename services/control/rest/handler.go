// Package rest serves the operations of package control over HTTP, and
// describes them at /openapi.json.
package rest

import (
	"cmp"
	"context"
	"net/http"
	"net/url"
	"slices"
	"strings"
	"time"

	"github.com/danielgtaylor/huma/v2"
	"github.com/danielgtaylor/huma/v2/adapters/humago"
	"github.com/rs/zerolog"

	"github.com/rootstream/rootstream/services/control"
	"github.com/rootstream/rootstream/services/control/access"
	"github.com/rootstream/rootstream/services/control/api"
	"github.com/rootstream/rootstream/services/control/mcp"
	"github.com/rootstream/rootstream/services/control/mcp/wire"
	"github.com/rootstream/rootstream/services/internal/model"
)

// MaxRequestBytes is the size of the largest request body.
const MaxRequestBytes = 8 << 20

// roleExtension is the field of an OpenAPI operation that states the role it needs.
const roleExtension = "x-role"

// Options configure the API.
type Options struct {
	// Access says who is calling.
	Access *access.Directory
	// Version is the release, for /openapi.json.
	Version string
	Log     zerolog.Logger
}

type server struct {
	api     huma.API
	control *control.Control
	options Options
}

// Handler serves every route, and MCP. Any other path gets a refusal in JSON.
func Handler(operations *control.Control, o Options) http.Handler {
	config := huma.DefaultConfig("Rootstream", cmp.Or(o.Version, "unknown"))
	// The docs page would load scripts from a CDN, and the hook adds $schema to every answer.
	config.DocsPath, config.SchemasPath, config.CreateHooks = "", "", nil
	config.FieldsOptionalByDefault, config.RejectUnknownQueryParameters = true, true
	config.Formats = map[string]huma.Format{"application/json": {Marshal: huma.DefaultJSONFormat.Marshal, Unmarshal: unmarshal}}
	config.Components.Schemas = newRegistry()
	config.Components.SecuritySchemes = map[string]*huma.SecurityScheme{"bearer": {Type: "http", Scheme: "bearer"}}
	config.Security = []map[string][]string{{"bearer": {}}}

	mux := http.NewServeMux()
	s := &server{api: humago.New(mux, config), control: operations, options: o}
	s.api.UseMiddleware(s.admit)
	s.routes()
	s.accessRoutes()
	addOwnSettings(config.Components.Schemas, operations.Agents.Connectors().Targets)
	mux.Handle(wire.Path, mcp.Handler(operations, o.Access, o.Version))
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		w.Header().Set("Cache-Control", "no-store")
		w.Header().Set("X-Content-Type-Options", "nosniff")
		handler, pattern := mux.Handler(r)
		if pattern == wire.Path || strings.HasPrefix(pattern, "GET "+config.OpenAPIPath) {
			s.identified(handler).ServeHTTP(w, r)
			return
		} else if pattern == "" {
			refuse(w, model.NotFound.Issue("there is no route %.10s %.200q", r.Method, r.URL.Path).WithHint("/openapi.json describes every route."))
			return
		}
		// Every body is read as JSON, even if it is labelled as a form, as curl -d does.
		r.Header.Set("Content-Type", "application/json")
		withProgress(mux).ServeHTTP(w, r)
	})
}

// hasReadableNames reports false if the query is malformed, or has an empty entity or group name. Parsing would drop
// such a name, and so turn a command for one entity into a command for all.
func hasReadableNames(u *url.URL) bool {
	query, err := url.ParseQuery(u.RawQuery)
	names := slices.Concat(query["entity"], query["entityId"], query["groupId"])
	return err == nil && (u.Path == "/notifications" || !slices.Contains(names, ""))
}

type answer[T any] struct{ Body T }

// route serves one operation. The pattern is a method and a path, and role is
// the least that a caller needs.
func route[In, Out any](s *server, role api.Role, pattern, id, summary string, do func(context.Context, *In) (Out, error)) {
	method, path, _ := strings.Cut(pattern, " ")
	operation := huma.Operation{
		OperationID: id, Method: method, Path: path, Summary: summary,
		Extensions:   map[string]any{roleExtension: role},
		MaxBodyBytes: MaxRequestBytes, BodyReadTimeout: time.Minute,
	}
	if role == anybody {
		operation.Security, operation.MaxBodyBytes = []map[string][]string{{}}, maxAnonymousBytes
	}
	huma.Register(s.api, operation, func(ctx context.Context, in *In) (*answer[Out], error) {
		out, err := do(ctx, in)
		s.audit(ctx, &operation, out, err)
		if err == nil {
			return &answer[Out]{out}, nil
		}
		refused := problemOf(api.RefusalOf(err))
		if refused.Code == model.ControlUnavailable && ctx.Err() == nil {
			s.options.Log.Error().Err(err).Str("operation", id).Msg("a request failed")
		}
		return nil, refused
	})
}
