package streams

import (
	"context"
	"fmt"
	"slices"
	"sync"

	"github.com/nats-io/nats.go"
	"github.com/nats-io/nuid"

	"github.com/rootstream/rootstream/messages"
)

func (e *Entity) reportSubject() string { return e.subject("reports") }

// report tells the capture what a writer did. A lost report only makes the counters too low, because a later barrier
// covers all earlier ones.
func (e *Entity) report(r *messages.Report) {
	if data, err := messages.Encode(r); err == nil {
		_ = e.bus.Conn().Publish(e.reportSubject(), data)
	}
}

// Barriers numbers the barriers that one capture sends, and tracks which of them have passed every lane.
type Barriers struct {
	sender string
	entity *Entity
	count  func(r *messages.Report, passed uint64)

	mu      sync.Mutex
	issued  uint64
	passed  uint64
	lanes   []uint64 // the highest barrier number that each lane has reported
	changed chan struct{}
}

// Barriers subscribes to the reports of an entity's writers. It calls count with each report and with the last barrier
// that has passed every lane. Callers of Wait wake only after count has returned.
func (e *Entity) Barriers(lanes int, count func(r *messages.Report, passed uint64)) (*Barriers, error) {
	b := &Barriers{sender: nuid.Next(), entity: e, count: count, lanes: make([]uint64, lanes), changed: make(chan struct{})}
	r := &e.bus.reports
	r.mu.Lock()
	defer r.mu.Unlock()
	if r.listeners == nil {
		if _, err := e.bus.Conn().Subscribe(e.bus.Entity("*").reportSubject(), r.deliver); err != nil {
			return nil, fmt.Errorf("listen to the writers: %w", err)
		}
		r.listeners = map[string][]*Barriers{}
	}
	r.listeners[e.id] = append(slices.Clip(r.listeners[e.id]), b)
	return b, nil
}

// reportListeners shares one subscription among the entities that a process captures, since each subscription has a goroutine.
type reportListeners struct {
	mu sync.Mutex
	// listeners is by entity id, and nil before the first. Its slices are replaced, and never written to.
	listeners map[string][]*Barriers
}

func (r *reportListeners) deliver(msg *nats.Msg) {
	r.mu.Lock()
	listeners := r.listeners[entityOf(msg.Subject)]
	r.mu.Unlock()
	for _, b := range listeners {
		if report, err := decodeAs[*messages.Report](msg.Data); err == nil {
			b.count(report, b.note(report))
			b.wake()
		}
	}
}

func (b *Barriers) note(r *messages.Report) (passed uint64) {
	b.mu.Lock()
	defer b.mu.Unlock()
	if r.Barrier != nil && r.Barrier.Sender == b.sender && 0 <= r.Lane && r.Lane < len(b.lanes) {
		b.lanes[r.Lane] = max(b.lanes[r.Lane], r.Barrier.Number)
	}
	return slices.Min(b.lanes)
}

func (b *Barriers) wake() {
	b.mu.Lock()
	defer b.mu.Unlock()
	if passed := slices.Min(b.lanes); passed > b.passed {
		b.passed = passed
		close(b.changed)
		b.changed = make(chan struct{})
	}
}

// Sender is an id that distinguishes this capture's barriers from those of any other.
func (b *Barriers) Sender() string { return b.sender }

// Next makes a barrier. The windows that carry barriers must be published in their order.
func (b *Barriers) Next() *messages.Barrier {
	b.mu.Lock()
	defer b.mu.Unlock()
	b.issued++
	return &messages.Barrier{Sender: b.sender, Number: b.issued}
}

// Progress returns the number of the last barrier made, and of the last that has passed every lane.
func (b *Barriers) Progress() (issued, passed uint64) {
	b.mu.Lock()
	defer b.mu.Unlock()
	return b.issued, b.passed
}

// Wait returns when the barrier with this number, or a later one, has passed every lane.
func (b *Barriers) Wait(ctx context.Context, number uint64) error {
	for {
		b.mu.Lock()
		passed, changed := b.passed, b.changed
		b.mu.Unlock()
		if passed >= number {
			return nil
		}
		select {
		case <-ctx.Done():
			return ctx.Err()
		case <-changed:
		}
	}
}

// Close stops listening.
func (b *Barriers) Close() {
	r, id := &b.entity.bus.reports, b.entity.id
	r.mu.Lock()
	defer r.mu.Unlock()
	r.listeners[id] = slices.DeleteFunc(slices.Clone(r.listeners[id]), func(other *Barriers) bool { return other == b })
	if len(r.listeners[id]) == 0 {
		delete(r.listeners, id)
	}
}
