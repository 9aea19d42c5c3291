package control

import (
	"context"
	"slices"
)

// A Role is what a caller may do. Each includes those before it.
type Role string

const (
	// Viewer reads configuration and status.
	Viewer Role = "Viewer"
	// Manager also reads data, changes entities and runs them.
	Manager Role = "Manager"
	// SuperAdmin also changes pipelines and their connections.
	SuperAdmin Role = "Super Admin"
)

var roles = []Role{Viewer, Manager, SuperAdmin}

// Includes reports whether the role may do what another may.
func (r Role) Includes(other Role) bool {
	needed := slices.Index(roles, other)
	return needed >= 0 && slices.Index(roles, r) >= needed
}

// A Caller is whoever an operation is done for.
type Caller struct {
	Name string
	Role Role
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
