package streams

import (
	"context"
)

// WithLease waits for the entity's lease and runs work while it holds it. If the lease is lost, work's context ends and the error is
// lease.ErrLost.
func (e *Entity) WithLease(ctx context.Context, work func(context.Context) error) error {
	return e.bus.Leases.WithEntity(ctx, e.id, work)
}

// Leased reports whether somebody holds the entity's lease.
func (e *Entity) Leased(ctx context.Context) (bool, error) {
	holder, err := e.Holder(ctx)
	return holder != "", err
}

// Holder returns the id of the session that holds the entity's lease, or "" if nobody holds it. Each acquisition of the
// lease has a new id.
func (e *Entity) Holder(ctx context.Context) (string, error) {
	return e.bus.Leases.EntityHolder(ctx, e.id)
}
