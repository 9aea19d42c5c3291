package client

import (
	"context"
	"net/http"

	"github.com/rootstream/rootstream/services/control/access"
	"github.com/rootstream/rootstream/services/control/mcp"
)

// MCP is the server, for a relay.
func (c *Client) MCP() mcp.Remote {
	authorized := *c.http
	authorized.Transport = bearer{c.token, c.http.Transport}
	return mcp.Remote{Endpoint: c.base.JoinPath(mcp.Path).String(), HTTP: &authorized, Check: func(ctx context.Context) error {
		_, err := c.WhoAmI(ctx)
		return err
	}}
}

type bearer struct {
	token string
	next  http.RoundTripper
}

func (b bearer) RoundTrip(r *http.Request) (*http.Response, error) {
	r = r.Clone(r.Context())
	r.Header.Set("Authorization", "Bearer "+b.token)
	if b.next == nil {
		return http.DefaultTransport.RoundTrip(r)
	}
	return b.next.RoundTrip(r)
}

// Login begins a session.
func (c *Client) Login(ctx context.Context, login access.Login) (access.Session, error) {
	return call[access.Session](ctx, c, request{method: http.MethodPost, path: []string{"authentication", "login"}, body: login})
}

// WhoAmI says who the token stands for.
func (c *Client) WhoAmI(ctx context.Context) (access.Identity, error) {
	return call[access.Identity](ctx, c, request{method: http.MethodGet, path: []string{"authentication", "me"}})
}

// Users lists the users.
func (c *Client) Users(ctx context.Context) ([]access.User, error) {
	return call[[]access.User](ctx, c, request{method: http.MethodGet, path: []string{"users"}})
}

// User gives one user.
func (c *Client) User(ctx context.Context, user string) (access.User, error) {
	return call[access.User](ctx, c, request{method: http.MethodGet, path: []string{"users", user}})
}

// CreateUser adds a user.
func (c *Client) CreateUser(ctx context.Context, user access.NewUser) (access.User, error) {
	return call[access.User](ctx, c, request{method: http.MethodPost, path: []string{"users"}, body: user})
}

// UpdateUser changes a user's role or password.
func (c *Client) UpdateUser(ctx context.Context, user string, change access.UserChange) (access.User, error) {
	return call[access.User](ctx, c, request{method: http.MethodPut, path: []string{"users", user}, body: change})
}

// DeleteUser removes a user.
func (c *Client) DeleteUser(ctx context.Context, user string) (access.User, error) {
	return call[access.User](ctx, c, request{method: http.MethodDelete, path: []string{"users", user}})
}

// Tokens lists API tokens.
func (c *Client) Tokens(ctx context.Context) ([]access.Token, error) {
	return call[[]access.Token](ctx, c, request{method: http.MethodGet, path: []string{"tokens"}})
}

// CreateToken makes an API token.
func (c *Client) CreateToken(ctx context.Context, token access.NewToken) (access.IssuedToken, error) {
	return call[access.IssuedToken](ctx, c, request{method: http.MethodPost, path: []string{"tokens"}, body: token})
}

// RevokeToken ends an API token.
func (c *Client) RevokeToken(ctx context.Context, id string) (access.Token, error) {
	return call[access.Token](ctx, c, request{method: http.MethodDelete, path: []string{"tokens", id}})
}
