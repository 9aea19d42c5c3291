package streams

import (
	"context"
	"encoding/json"
	"fmt"

	"github.com/nats-io/nats.go/jetstream"
)

// A Survey says in a few requests which entities slept and which were leased a moment ago. Its methods answer for those without a
// request, and ask about any other. The zero Survey knows of none.
type Survey struct{ asleep, leased map[string]bool }

// Survey reads the sleep records and the leases of all entities.
func (b *Bus) Survey(ctx context.Context) (Survey, error) {
	s := Survey{asleep: map[string]bool{}}
	err := b.sleep.Each(ctx, jetstream.AllKeys, func(id string, value []byte) {
		var record sleepRecord
		s.asleep[id] = json.Unmarshal(value, &record) == nil && record.Format <= sleepFormat && record.Asleep
	})
	if err == nil {
		s.leased, err = b.Leases.HeldEntities(ctx)
	}
	if err != nil {
		return Survey{}, fmt.Errorf("survey the entities: %w", err)
	}
	return s, nil
}

// Depths is like Entity.Depths.
func (s Survey) Depths(ctx context.Context, e *Entity) ([]Depth, error) {
	if s.asleep[e.id] {
		return sleepingDepths(), nil
	}
	return e.Depths(ctx)
}

// Leased is like Entity.Leased.
func (s Survey) Leased(ctx context.Context, e *Entity) (bool, error) {
	if s.leased[e.id] {
		return true, nil
	}
	return e.Leased(ctx)
}
