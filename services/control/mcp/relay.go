package mcp

import (
	"context"
	"net/http"

	sdk "github.com/modelcontextprotocol/go-sdk/mcp"

	"github.com/rootstream/rootstream/services/control"
	"github.com/rootstream/rootstream/services/internal/model"
)

// A Remote is the server that a relay calls.
type Remote struct {
	Endpoint string
	// HTTP adds the caller's token to each request.
	HTTP *http.Client
	// Check says why the server does not admit the caller, if it does not.
	Check func(context.Context) error
}

// Relay serves the remote's tools on a transport until its client leaves. Each call has
// a connection of its own, so the relay outlives a restart of the server.
func Relay(ctx context.Context, transport sdk.Transport, remote Remote, version string) error {
	session, err := remote.connect(ctx, version)
	if err != nil {
		return remote.failure(ctx, err)
	}
	listed, err := session.ListTools(ctx, nil)
	if _ = session.Close(); err != nil { // the server keeps no session
		return remote.failure(ctx, err)
	}
	server := newServer(version)
	for _, tool := range listed.Tools {
		server.AddTool(tool, func(ctx context.Context, request *sdk.CallToolRequest) (*sdk.CallToolResult, error) {
			result, err := remote.call(ctx, version, request.Params)
			if err != nil {
				return resultOf(nil, remote.failure(ctx, err))
			}
			return &sdk.CallToolResult{Content: result.Content, StructuredContent: result.StructuredContent, IsError: result.IsError}, nil
		})
	}
	return server.Run(ctx, transport)
}

func (r Remote) connect(ctx context.Context, version string) (*sdk.ClientSession, error) {
	return sdk.NewClient(&sdk.Implementation{Name: "rootstream mcp", Version: version}, nil).
		Connect(ctx, &sdk.StreamableClientTransport{Endpoint: r.Endpoint, HTTPClient: r.HTTP, MaxRetries: -1, DisableStandaloneSSE: true}, nil)
}

func (r Remote) call(ctx context.Context, version string, params *sdk.CallToolParamsRaw) (*sdk.CallToolResult, error) {
	session, err := r.connect(ctx, version)
	if err != nil {
		return nil, err
	}
	defer func() { _ = session.Close() }() // the server keeps no session
	call := &sdk.CallToolParams{Name: params.Name}
	if len(params.Arguments) > 0 {
		call.Arguments = params.Arguments
	}
	return session.CallTool(ctx, call)
}

// failure prefers the words of the REST API, which tell a refused token from a server that is away.
func (r Remote) failure(ctx context.Context, err error) error {
	if refusal := r.Check(ctx); refusal != nil {
		return refusal
	}
	return control.Refuse(model.ControlUnavailable.Issue("the call failed on its way: %v", err).WithHint("See whether it took effect before you repeat it."))
}
