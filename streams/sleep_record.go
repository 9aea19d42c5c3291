package streams

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"

	"github.com/nats-io/nats.go/jetstream"

	"github.com/rootstream/rootstream/messages"
	"github.com/rootstream/rootstream/streams/broker"
)

// SleepBucket says which entities sleep. An entity that sleeps has no streams, and so costs NATS nothing.
//
// Its record says so before the first stream is deleted, and until the last has been created again. Work is published only while the
// record says that the entity is awake. So streams that are missing at any other time are lost, and so are those of an entity whose
// record is lost.
const SleepBucket = "rootstream_sleep"

// sleepFormat is the version of a sleepRecord.
const sleepFormat = 2

// A sleepRecord is an entity's record in the SleepBucket.
type sleepRecord struct {
	Format int `json:"v"`
	// Keeper identifies the capture's session that may write the record.
	Keeper string `json:"keeper"`
	Asleep bool   `json:"asleep"`
	// Checkpoint is the encoded checkpoint of an entity that sleeps. It is empty if the entity has none yet.
	Checkpoint []byte `json:"checkpoint,omitempty"`
	// Uptime is that of NATS when the entity fell asleep. See broker.UptimeKey.
	Uptime string `json:"uptime,omitempty"`
	// Last has the last sequence of each stream at that time.
	Last map[Stage]uint64 `json:"last,omitempty"`
}

// holdsIn reports whether the record can still be trusted in an uptime of NATS.
func (r *sleepRecord) holdsIn(uptime string) bool {
	return uptime == "" || r.Uptime == "" || r.Uptime == uptime
}

// readSleep returns the entity's record and its revision. An entity that has none is awake.
func (e *Entity) readSleep(ctx context.Context) (*sleepRecord, uint64, error) {
	ctx, cancel := broker.Exchange(ctx, e.bus.Conn(), broker.RequestTimeout)
	defer cancel()
	record := new(sleepRecord)
	entry, err := e.bus.sleep.Get(ctx, e.id)
	if errors.Is(err, jetstream.ErrKeyNotFound) {
		return record, 0, nil
	}
	if err == nil {
		err = json.Unmarshal(entry.Value(), record)
	}
	if err == nil && record.Format > sleepFormat {
		err = messages.ErrTooNew
	}
	if err != nil {
		return nil, 0, fmt.Errorf("find out whether the entity sleeps: %w", err)
	}
	return record, entry.Revision(), nil
}

// readOwnSleep is like readSleep, but fails with ErrTakenOver unless this session keeps the record.
func (e *Entity) readOwnSleep(ctx context.Context) (*sleepRecord, uint64, error) {
	record, revision, err := e.readSleep(ctx)
	if err == nil && record.Keeper != e.keeper.id {
		return nil, 0, ErrTakenOver
	}
	return record, revision, err
}

// writeSleep replaces a revision of the record.
func (e *Entity) writeSleep(ctx context.Context, record *sleepRecord, revision uint64) error {
	record.Format = sleepFormat
	data, err := json.Marshal(record)
	if err != nil {
		return err
	}
	ctx, cancel := broker.Exchange(ctx, e.bus.Conn(), broker.RequestTimeout)
	defer cancel()
	if revision == 0 {
		_, err = e.bus.sleep.Create(ctx, e.id, data)
	} else {
		_, err = e.bus.sleep.Update(ctx, e.id, data, revision)
	}
	if broker.IsConflict(err) || errors.Is(err, jetstream.ErrKeyExists) {
		return ErrTakenOver
	} else if err != nil {
		return fmt.Errorf("record whether the entity sleeps: %w", err)
	}
	return nil
}
