package control

import (
	"context"
	"slices"
	"strings"

	"github.com/rootstream/rootstream/services/internal/model"
)

// A Role is what a caller may do. Each includes those before it.
type Role string

const (
	// Viewer reads configuration and status.
	Viewer Role = "Viewer"
	// Manager also reads data, changes entities and runs them.
	Manager Role = "Manager"
	// SuperAdmin also changes pipelines, their connections, users and policies.
	SuperAdmin Role = "Super Admin"
)

var roles = []Role{Viewer, Manager, SuperAdmin}

// ParseRole reads a role in any case, with a space, an underscore, a hyphen or nothing between its words.
func ParseRole(text string) (Role, error) {
	joined := strings.NewReplacer(" ", "", "_", "", "-", "")
	for _, role := range roles {
		if strings.EqualFold(joined.Replace(text), joined.Replace(string(role))) {
			return role, nil
		}
	}
	return "", Refuse(model.InvalidRequest.Issue("there is no role %.40q", text).WithHint("Write Viewer, Manager or Super Admin."))
}

// Includes reports whether the role may do what another may.
func (r Role) Includes(other Role) bool {
	needed := slices.Index(roles, other)
	return needed >= 0 && slices.Index(roles, r) >= needed
}

// A Caller is whoever an operation is done for.
type Caller struct {
	Name string
	Role Role
	// Policies are those that bind the caller, in any pipeline.
	Policies []Policy
	// AlwaysMasked keeps a request from unmarking personal data, and keys and rows out of reports.
	AlwaysMasked bool
}

type callerKey struct{}

// WithCaller tells the operations who is calling.
func WithCaller(ctx context.Context, caller Caller) context.Context {
	return context.WithValue(ctx, callerKey{}, caller)
}

// CallerOf gives the caller, who has no role if none was set.
func CallerOf(ctx context.Context) Caller {
	caller, _ := ctx.Value(callerKey{}).(Caller)
	return caller
}
