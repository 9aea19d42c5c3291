package streams

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"strings"

	"github.com/nats-io/nats.go/jetstream"
)

// A Survey says in a few requests which entities slept and which were leased a moment ago. Its methods answer for those without a
// request, and ask about any other. The zero Survey knows of none.
type Survey struct{ asleep, leased map[string]bool }

// Survey reads the sleep records and the leases of all entities.
func (b *Bus) Survey(ctx context.Context) (Survey, error) {
	s := Survey{asleep: map[string]bool{}, leased: map[string]bool{}}
	alive := map[string]bool{}
	err := b.sleep.each(ctx, jetstream.AllKeys, func(id string, value []byte) {
		var record sleepRecord
		s.asleep[id] = json.Unmarshal(value, &record) == nil && record.Format <= sleepFormat && record.Asleep
	})
	if err == nil {
		err = b.heartbeats.each(ctx, jetstream.AllKeys, func(heartbeat string, _ []byte) { alive[heartbeat] = true })
	}
	if err == nil {
		err = b.leases.each(ctx, entityLeases+">", func(key string, holder []byte) {
			heartbeat, _, _ := strings.Cut(string(holder), ".")
			s.leased[strings.TrimPrefix(key, entityLeases)] = alive[heartbeat]
		})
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

// each visits the keys that match a pattern and have a value.
func (b *Bucket) each(ctx context.Context, keys string, visit func(key string, value []byte)) error {
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	entries, err := b.Follow(ctx, keys)
	if err != nil {
		return err
	}
	for entry := range entries {
		if entry == nil {
			return nil
		}
		if entry.Operation() == jetstream.KeyValuePut {
			visit(entry.Key(), entry.Value())
		}
	}
	return errors.New("the listing was cut short")
}
