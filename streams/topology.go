package streams

import (
	"context"
	"errors"
	"fmt"
	"hash/fnv"
	"strconv"
	"time"

	"github.com/nats-io/nats.go/jetstream"

	"github.com/rootstream/rootstream/streams/broker"
)

// A Stage is one of an entity's four streams.
type Stage string

// The stages. A stream is named RS_<entity id>_<stage>.
const (
	Windows  Stage = "WINDOWS"
	Roots    Stage = "ROOTS"
	Docs     Stage = "DOCS"
	Rechecks Stage = "RECHECKS"
)

var stages = []Stage{Windows, Roots, Docs, Rechecks}

const (
	// The stream of windows may grow long, because windows are small and a queued window is safe from the source's cleanup of its log.
	windowsBytes = 64 << 20
	// Lanes are kept short. A document only gets stale while it is queued, and early backpressure makes the next batch larger.
	laneMessages = 8
	laneBytes    = 32 << 20
	recheckBytes = 32 << 20
)

// An Entity gives access to the streams of one entity.
type Entity struct {
	bus    *Bus
	id     string
	keeper keeper
}

// Entity gives the streams of the entity with this id, which is made of
// letters and digits. It creates nothing.
func (b *Bus) Entity(id string) *Entity {
	return &Entity{bus: b, id: id, keeper: keeper{lock: make(chan struct{}, 1)}}
}

// StreamName is the name that the nats CLI shows for a stage.
func (e *Entity) StreamName(stage Stage) string { return "RS_" + e.id + "_" + string(stage) }

func (e *Entity) subject(rest string) string { return "rootstream." + e.id + "." + rest }

// Lane is the lane of a document id. It is the same in every release.
func Lane(id string, lanes int) int {
	hash := fnv.New32a()
	_, _ = hash.Write([]byte(id)) // never fails
	sum := hash.Sum32()
	// FNV's low bits depend only on the low bits of each byte, so mix the high bits in.
	return int((sum ^ sum>>16) % uint32(lanes))
}

// A queue is one subject and the durable consumer that all replicas share.
type queue struct {
	stage    Stage
	subject  string
	consumer string
}

func (e *Entity) windows() queue { return queue{Windows, e.subject("windows"), "deriver"} }

func (e *Entity) roots(lane int) queue {
	return queue{Roots, e.subject("roots." + strconv.Itoa(lane)), "assembler-" + strconv.Itoa(lane)}
}

func (e *Entity) docs(lane int) queue {
	return queue{Docs, e.subject("docs." + strconv.Itoa(lane)), "writer-" + strconv.Itoa(lane)}
}

func (e *Entity) rechecks(when When) queue {
	service := "deriver"
	if when == AfterLog || when == AfterOthers {
		service = "capture"
	}
	return queue{Rechecks, e.subject("rechecks." + string(when)), service + "-" + string(when)}
}

func (e *Entity) streamConfig(stage Stage, title string) jetstream.StreamConfig {
	config := jetstream.StreamConfig{
		Name:        e.StreamName(stage),
		Description: title,
		Retention:   jetstream.WorkQueuePolicy,
		Discard:     jetstream.DiscardNew,
		AllowDirect: true, // for `nats sub --stream`
		Duplicates:  time.Second,
		// Work that is removed by hand would be lost with no trace.
		DenyDelete: true,
		DenyPurge:  true,
	}
	switch stage {
	case Windows:
		config.Subjects = []string{e.windows().subject, e.checkpointSubject()}
		config.MaxBytes = windowsBytes
		// The checkpoint replaces itself by a rollup, which needs purges to be allowed. A purge by hand removes the
		// checkpoint too, so it is noticed.
		config.AllowRollup, config.DenyPurge = true, false
	case Roots, Docs:
		config.Subjects = []string{e.subject("roots.*")}
		if stage == Docs {
			config.Subjects = []string{e.subject("docs.*")}
		}
		config.MaxBytes, config.MaxMsgsPerSubject, config.DiscardNewPerSubject = laneBytes, laneMessages, true
	case Rechecks:
		config.Subjects = []string{e.subject("rechecks.*")}
		config.MaxBytes = recheckBytes
	}
	return config
}

// state returns the state of a stream, or nil if it does not exist.
func (e *Entity) state(ctx context.Context, stage Stage) (*jetstream.StreamState, error) {
	ctx, cancel := broker.Exchange(ctx, e.bus.Conn(), broker.RequestTimeout)
	defer cancel()
	stream, err := e.bus.JetStream().Stream(ctx, e.StreamName(stage))
	if errors.Is(err, jetstream.ErrStreamNotFound) {
		return nil, nil
	} else if err != nil {
		return nil, fmt.Errorf("look for the stream %s: %w", e.StreamName(stage), err)
	}
	return &stream.CachedInfo().State, nil
}

func (e *Entity) exists(ctx context.Context, stage Stage) (bool, error) {
	state, err := e.state(ctx, stage)
	return state != nil, err
}

// existing counts the entity's streams.
func (e *Entity) existing(ctx context.Context) (count int, err error) {
	for _, stage := range stages {
		if exists, err := e.exists(ctx, stage); err != nil {
			return 0, err
		} else if exists {
			count++
		}
	}
	return count, nil
}

// Intact reports whether the entity sleeps or has all its streams, and no restart of NATS can have lost a part of them.
func (e *Entity) Intact(ctx context.Context) (bool, error) { return e.intact(ctx, e.streamsIntact) }

func (e *Entity) intact(ctx context.Context, ifAwake func(context.Context) (bool, error)) (intact bool, err error) {
	err = e.visit(ctx, func(uint64) (err error) {
		intact, err = ifAwake(ctx)
		return err
	}, func() error {
		record, _, err := e.readSleep(ctx)
		if err != nil {
			return err
		}
		uptime, err := e.bus.Uptime(ctx)
		intact = record.Asleep && record.Keeper == e.keeper.id && record.holdsIn(uptime)
		return err
	})
	return intact && err == nil, err
}

func (e *Entity) streamsIntact(ctx context.Context) (bool, error) {
	if count, err := e.existing(ctx); err != nil || count < len(stages) {
		return false, err
	}
	return e.sameUptime(ctx)
}

// Create does what Keep does, and then makes the streams that are missing, unless the entity sleeps. Where many are awake already, an
// entity that has no streams begins asleep.
func (e *Entity) Create(ctx context.Context, title string) error {
	if err := e.keeper.acquire(ctx); err != nil {
		return err
	}
	defer e.keeper.release()
	if err := e.keep(ctx, title); err != nil || e.Asleep() {
		return err
	}
	count, err := e.existing(ctx)
	if err != nil {
		return err
	}
	if count == 0 && !e.bus.roster.admit(e.id) {
		return e.beginAsleep(ctx)
	}
	if count == len(stages) {
		if same, err := e.sameUptime(ctx); err != nil || same {
			return err
		}
	}
	defer e.announce()
	return e.createMissing(ctx, title)
}

// createMissing makes the streams of an entity that is new, or has lost some. A missing stream may have held queued work, so the
// checkpoint is removed before the streams are complete again. The capture then learns of the loss even if this process dies now.
func (e *Entity) createMissing(ctx context.Context, title string) error {
	config := e.streamConfig(Windows, title)
	if e.bus.MayLoseWrites() {
		uptime, err := e.bus.Uptime(ctx)
		if err != nil {
			return err
		}
		config.Metadata = map[string]string{broker.UptimeKey: uptime}
		// Delete the remaining streams too, since their consumers may be ahead of their messages.
		if err := e.deleteStreams(ctx); err != nil {
			return err
		}
	}
	if _, err := e.bus.Stream(ctx, config); err != nil {
		return err
	}
	if err := e.RemoveCheckpoint(ctx); err != nil {
		return err
	}
	for _, stage := range stages[1:] {
		if _, err := e.bus.Stream(ctx, e.streamConfig(stage, title)); err != nil {
			return err
		}
	}
	return nil
}

// Delete removes the entity's streams with all that is queued in them, and the record of its sleep.
func (e *Entity) Delete(ctx context.Context) error {
	e.bus.roster.remove(e.id)
	if err := e.bus.sleep.Delete(ctx, e.id); err != nil {
		return fmt.Errorf("remove the record of the entity's sleep: %w", err)
	}
	return e.deleteStreams(ctx)
}

func (e *Entity) deleteStreams(ctx context.Context) error {
	for _, stage := range stages {
		if err := e.bus.DeleteStream(ctx, e.StreamName(stage)); err != nil {
			return err
		}
	}
	return e.removeSpills(ctx, time.Time{})
}

// consumer finds or creates a queue's consumer. One message in flight keeps
// the queue in order across all replicas.
func (e *Entity) consumer(ctx context.Context, q queue) (jetstream.Consumer, error) {
	consumer, err := e.bus.JetStream().Consumer(ctx, e.StreamName(q.stage), q.consumer)
	if err == nil && consumer.CachedInfo().Config.AckWait == e.bus.AckWait() {
		return consumer, nil
	}
	if err != nil && !errors.Is(err, jetstream.ErrConsumerNotFound) {
		return nil, err
	}
	return e.bus.JetStream().CreateOrUpdateConsumer(ctx, e.StreamName(q.stage), jetstream.ConsumerConfig{
		Durable:       q.consumer,
		FilterSubject: q.subject,
		AckPolicy:     jetstream.AckExplicitPolicy,
		AckWait:       e.bus.AckWait(),
		MaxAckPending: 1,
		MaxDeliver:    -1,
	})
}
