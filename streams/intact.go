package streams

import (
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/nats-io/nats.go/jetstream"

	"github.com/rootstream/rootstream/streams/broker"
)

// StillIntact is a cheaper Intact for periodic checks. It uses the cached list of streams, so a loss may show only at
// the next check.
func (e *Entity) StillIntact(ctx context.Context) (bool, error) {
	return e.intact(ctx, func(ctx context.Context) (bool, error) {
		names := e.bus.StreamNames(ctx)
		if slices.ContainsFunc(stages, func(stage Stage) bool { return !names[e.StreamName(stage)] }) {
			return e.streamsIntact(ctx)
		}
		return e.sameUptime(ctx)
	})
}

// sameUptime reports whether NATS has stayed up since the entity's streams were made. Streams with no id were made
// while NATS was known to sync, or by an earlier release. They get the present id.
func (e *Entity) sameUptime(ctx context.Context) (bool, error) {
	if !e.bus.MayLoseWrites() {
		return true, nil
	}
	windows, err := e.bus.JetStream().Stream(ctx, e.StreamName(Windows))
	if errors.Is(err, jetstream.ErrStreamNotFound) {
		return false, nil
	} else if err != nil {
		return false, fmt.Errorf("look for the stream %s: %w", e.StreamName(Windows), err)
	}
	now, err := e.bus.Uptime(ctx)
	if err != nil {
		return false, err
	}
	config := windows.CachedInfo().Config
	if made := config.Metadata[broker.UptimeKey]; made != "" {
		return made == now, nil
	}
	config.Metadata = map[string]string{broker.UptimeKey: now}
	_, err = e.bus.JetStream().UpdateStream(ctx, config)
	return true, err
}
