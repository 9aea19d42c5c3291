package broker

import (
	"context"
	"sync"
	"time"
)

// A streamList caches the names of all streams, so that the periodic checks of all entities share one request.
type streamList struct {
	mu      sync.Mutex
	fetched time.Time
	names   map[string]bool
}

// StreamNames returns the cached names, and refreshes them if they are old. If the request fails, names are missing.
func (c *Client) StreamNames(ctx context.Context) map[string]bool {
	list := &c.streamList
	list.mu.Lock()
	defer list.mu.Unlock()
	if time.Since(list.fetched) > c.ackWait/6 {
		ctx, cancel := Exchange(ctx, c.conn, min(c.ackWait/6, RequestTimeout))
		defer cancel()
		list.names = map[string]bool{}
		for name := range c.js.StreamNames(ctx).Name() {
			list.names[name] = true
		}
		list.fetched = time.Now()
	}
	return list.names
}
