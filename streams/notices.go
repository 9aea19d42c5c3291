package streams

import (
	"context"
	"fmt"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/nats-io/nats.go"
)

// A notice says that an entity has new streams, or work in a queue that may have no consumer. It is a plain NATS message.
const noticeSubject = "notice"

// announce sends a notice to the workers of all processes. If it is lost, they find out at their next look at the list of streams.
func (e *Entity) announce() { _ = e.bus.conn.Publish(e.subject(noticeSubject), nil) }

// notices passes notices on to the workers of one process that wait for them.
type notices struct {
	mu sync.Mutex
	// expected has a channel for each waiting worker, by entity id.
	expected map[string][]chan struct{}
	// stopLooking is set while any worker waits.
	stopLooking context.CancelFunc
}

func (b *Bus) subscribeToNotices() error {
	b.notices.expected = map[string][]chan struct{}{}
	_, err := b.conn.Subscribe(b.Entity("*").subject(noticeSubject), func(msg *nats.Msg) {
		b.notices.deliver(strings.Split(msg.Subject, ".")[1])
	})
	if err != nil {
		return fmt.Errorf("listen for entities that wake: %w", err)
	}
	return nil
}

func (n *notices) deliver(id string) {
	n.mu.Lock()
	defer n.mu.Unlock()
	for _, waiter := range n.expected[id] {
		select {
		case waiter <- struct{}{}:
		default:
		}
	}
}

// expectNotices returns a channel that gets a value when it is worth looking at the entity's streams again.
func (e *Entity) expectNotices() (noticed <-chan struct{}, stop func()) {
	n, waiter := &e.bus.notices, make(chan struct{}, 1)
	n.mu.Lock()
	defer n.mu.Unlock()
	n.expected[e.id] = append(n.expected[e.id], waiter)
	if n.stopLooking == nil {
		var ctx context.Context
		ctx, n.stopLooking = context.WithCancel(context.Background())
		go e.bus.makeUpForLostNotices(ctx)
	}
	return waiter, func() {
		n.mu.Lock()
		defer n.mu.Unlock()
		n.expected[e.id] = slices.DeleteFunc(n.expected[e.id], func(other chan struct{}) bool { return other == waiter })
		if len(n.expected[e.id]) == 0 {
			delete(n.expected, e.id)
		}
		if len(n.expected) == 0 {
			n.stopLooking()
			n.stopLooking = nil
		}
	}
}

// makeUpForLostNotices acts as if each entity that has streams had sent a notice, three times in each ack wait and after a reconnect.
func (b *Bus) makeUpForLostNotices(ctx context.Context) {
	reconnected := b.conn.StatusChanged(nats.CONNECTED)
	defer b.conn.RemoveStatusListener(reconnected)
	for {
		select {
		case <-ctx.Done():
			return
		case <-reconnected:
		case <-time.After(UntilTick(b.ackWait / 3)):
		}
		for name := range b.streamNames(ctx) {
			if id, ok := strings.CutSuffix(strings.TrimPrefix(name, "RS_"), "_"+string(Windows)); ok {
				b.notices.deliver(id)
			}
		}
	}
}

// awaitNoticed returns once holds has reported true. It asks at first, and after each notice.
func (e *Entity) awaitNoticed(ctx context.Context, holds func() (bool, error)) error {
	noticed, stop := e.expectNotices()
	defer stop()
	for {
		if held, err := holds(); held || err != nil {
			return err
		}
		select {
		case <-ctx.Done():
			return ctx.Err()
		case <-noticed:
		}
	}
}

// WhileAwake runs work whenever the entity has streams, until ctx ends or work returns by itself. Once no consume loop of work has a
// queue to read, work's context ends. So a loop that is still busy with a message is never interrupted by the entity's sleep.
func (e *Entity) WhileAwake(ctx context.Context, r ErrorReporter, work func(context.Context) error) error {
	hasStreams := func() (bool, error) {
		exists, err := e.exists(ctx, Windows)
		if err == nil {
			r.Succeeded(ctx)
		}
		return exists, err
	}
	for backoff := FailureBackoff(); ctx.Err() == nil; {
		if err := e.awaitNoticed(ctx, hasStreams); err != nil {
			if ctx.Err() == nil && r.Failed(ctx, err) {
				return err
			}
			_ = backoff.Wait(ctx)
			continue
		}
		working, end := context.WithCancel(ctx)
		err := work(context.WithValue(working, loopsKey{}, &loopCount{end: end}))
		ended := working.Err() != nil
		end()
		if !ended {
			return err
		}
		// If only some of the streams were lost, this keeps the loop from spinning until the capture has noticed.
		if exists, _ := e.exists(ctx, Windows); exists {
			_ = backoff.Wait(ctx)
		} else {
			backoff.Reset()
		}
	}
	return nil
}

type loopsKey struct{}

// A loopCount counts the consume loops under one call of WhileAwake that have a queue to read. The nil count does nothing.
type loopCount struct {
	end context.CancelFunc

	mu      sync.Mutex
	running int
}

func loopsOf(ctx context.Context) *loopCount {
	count, _ := ctx.Value(loopsKey{}).(*loopCount)
	return count
}

func (c *loopCount) add(loops int) {
	if c == nil {
		return
	}
	c.mu.Lock()
	defer c.mu.Unlock()
	c.running += loops
	if c.running == 0 {
		c.end()
	}
}
