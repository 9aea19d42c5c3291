package streams

import (
	"context"
	"fmt"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/nats-io/nats.go"

	"github.com/rootstream/rootstream/streams/timing"
)

// A notice says that an entity has new streams, or work in a queue that may have no consumer. It is a plain NATS message.
const noticeSubject = "notice"

// announce sends a notice to the workers of all processes. If it is lost, they find out at their next look at the list of streams.
func (e *Entity) announce() { _ = e.bus.Conn().Publish(e.subject(noticeSubject), nil) }

// entityOf returns the id of the entity that a subject belongs to.
func entityOf(subject string) string { return strings.Split(subject, ".")[1] }

// notices passes notices on to the workers of one process that wait for them.
type notices struct {
	mu sync.Mutex
	// expected has the waiting workers, by entity id.
	expected map[string][]*noticeWaiter
	// stopLooking is set while any worker waits.
	stopLooking context.CancelFunc
}

type noticeWaiter struct{ notify context.CancelFunc }

func (b *Bus) subscribeToNotices() error {
	b.notices.expected = map[string][]*noticeWaiter{}
	_, err := b.Conn().Subscribe(b.Entity("*").subject(noticeSubject), func(msg *nats.Msg) {
		b.notices.deliver(entityOf(msg.Subject))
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
		waiter.notify()
	}
}

// expectNotice returns a context that ends with ctx, or when it is worth looking at the entity's streams again.
func (e *Entity) expectNotice(ctx context.Context) (noticed context.Context, stop func()) {
	n, waiter := &e.bus.notices, new(noticeWaiter)
	noticed, waiter.notify = context.WithCancel(ctx)
	n.mu.Lock()
	defer n.mu.Unlock()
	n.expected[e.id] = append(n.expected[e.id], waiter)
	if n.stopLooking == nil {
		var looking context.Context
		looking, n.stopLooking = context.WithCancel(context.Background())
		go e.bus.makeUpForLostNotices(looking)
	}
	return noticed, func() {
		waiter.notify()
		n.mu.Lock()
		defer n.mu.Unlock()
		n.expected[e.id] = slices.DeleteFunc(n.expected[e.id], func(other *noticeWaiter) bool { return other == waiter })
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
	reconnected := b.Conn().StatusChanged(nats.CONNECTED)
	defer b.Conn().RemoveStatusListener(reconnected)
	for {
		select {
		case <-ctx.Done():
			return
		case <-reconnected:
		case <-time.After(timing.UntilTick(b.AckWait() / 3)):
		}
		for name := range b.StreamNames(ctx) {
			if id, ok := strings.CutSuffix(strings.TrimPrefix(name, "RS_"), "_"+string(Windows)); ok {
				b.notices.deliver(id)
			}
		}
	}
}

// awaitNoticed returns once holds has reported true. It asks at first, and after each notice.
func (e *Entity) awaitNoticed(ctx context.Context, holds func() (bool, error)) error {
	for ctx.Err() == nil {
		noticed, stop := e.expectNotice(ctx)
		held, err := holds()
		if held || err != nil {
			stop()
			return err
		}
		<-noticed.Done()
		stop()
	}
	return ctx.Err()
}

// WhileAwake runs work whenever the entity has streams, until ctx ends or work returns by itself. It then calls ended. Once no consume
// loop of work has a queue to read, work's context ends. So a loop that is busy with a message is never interrupted by the entity's sleep.
//
// It keeps no goroutine while the entity sleeps: it returns, and goes on in another when the entity wakes.
func (e *Entity) WhileAwake(ctx context.Context, r ErrorReporter, work func(context.Context) error, ended func()) {
	backoff := timing.FailureBackoff()
	for again := false; ctx.Err() == nil; again = true {
		noticed, stop := e.expectNotice(ctx)
		exists, err := e.exists(ctx, Windows)
		if err == nil {
			r.Succeeded(ctx)
		}
		if err == nil && !exists {
			context.AfterFunc(noticed, func() {
				stop()
				e.WhileAwake(ctx, r, work, ended)
			})
			return
		}
		stop()
		if err != nil && (ctx.Err() != nil || r.Failed(ctx, err)) {
			break
		}
		// If only some of the streams were lost, the pause keeps this loop from spinning until the capture has noticed.
		if again && backoff.Wait(ctx) != nil {
			break
		}
		began := time.Now()
		if err == nil && !whileLoopsRun(ctx, work) {
			break
		}
		if time.Since(began) > backoff.First {
			backoff.Reset()
		}
	}
	ended()
}

// whileLoopsRun runs work until none of its consume loops has a queue to read. It reports false if work returned by itself.
func whileLoopsRun(ctx context.Context, work func(context.Context) error) bool {
	ctx, end := context.WithCancel(ctx)
	defer end()
	_ = work(context.WithValue(ctx, loopsKey{}, &loopCount{end: end})) // It reports its own errors.
	return ctx.Err() != nil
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
