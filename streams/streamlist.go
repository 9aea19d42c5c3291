package streams

import (
	"context"
	"slices"
	"sync"
	"time"
)

// A streamList caches the names of all streams, so that the periodic checks of all entities share one request.
type streamList struct {
	mu      sync.Mutex
	fetched time.Time
	names   map[string]bool
}

// StillIntact is a cheaper Intact for periodic checks. It uses the cached list of streams, so a loss may show only at
// the next check.
func (e *Entity) StillIntact(ctx context.Context) (bool, error) {
	return e.intact(ctx, func(ctx context.Context) (bool, error) {
		names := e.bus.streamNames(ctx)
		if slices.ContainsFunc(stages, func(stage Stage) bool { return !names[e.StreamName(stage)] }) {
			return e.streamsIntact(ctx)
		}
		return e.sameUptime(ctx)
	})
}

// streamNames returns the cached names, and refreshes them if they are old. If the request fails, names are missing.
func (b *Bus) streamNames(ctx context.Context) map[string]bool {
	list := &b.streamList
	list.mu.Lock()
	defer list.mu.Unlock()
	if time.Since(list.fetched) > b.ackWait/6 {
		ctx, cancel := Exchange(ctx, b.conn, min(b.ackWait/6, requestTimeout))
		defer cancel()
		list.names = map[string]bool{}
		for name := range b.js.StreamNames(ctx).Name() {
			list.names[name] = true
		}
		list.fetched = time.Now()
	}
	return list.names
}
