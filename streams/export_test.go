package streams

import "context"

// FallAsleep puts the entity to sleep now, if its queues are empty.
func (e *Entity) FallAsleep(ctx context.Context) (bool, error) { return e.fallAsleep(ctx) }
