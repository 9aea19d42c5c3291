package streams

import (
	"context"
	"errors"
	"fmt"
	"sync"
	"time"

	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"

	"github.com/rootstream/rootstream/messages"
	"github.com/rootstream/rootstream/streams/broker"
	"github.com/rootstream/rootstream/streams/timing"
)

// ErrLost means that JetStream has redelivered the worker's message to another worker.
var ErrLost = errors.New("the message has gone to another worker")

// A Delivery is one delivery of a message to this worker. The handler uses it to check that it still holds the message, and
// to ask for rechecks.
//
// JetStream redelivers a silent worker's message to another worker and tells neither of them: the first worker's heartbeats and
// acknowledgement still succeed. So the worker keeps track itself. It is sure to hold the message for one ack wait after sureAt,
// and each heartbeat that is answered within that time advances sureAt. After that time the worker is in doubt, and has to ask
// JetStream. It is also in doubt after a reconnect, since a restarted server may have forgotten the delivery.
type Delivery struct {
	conn    *nats.Conn
	js      jetstream.JetStream
	msg     *nats.Msg
	meta    *nats.MsgMetadata
	ackWait time.Duration

	mu sync.Mutex
	// sureAt is the last time at which the worker is known to have held the message.
	sureAt time.Time
	// reconnects is how often the connection had reconnected at sureAt.
	reconnects uint64
	doubted    bool // the message may have been lost at some time
	lost       bool
	acted      bool
	ambiguous  bool
	again      []messages.Root // to be rechecked at once
	deferred   []messages.Root
	postponed  []messages.Root
	noRetry    bool
	report     *messages.Report
}

// BeginEffect must be called just before each effect, such as a write or a publish. It returns ErrLost if the message has gone
// to another worker, and then the effect must not happen.
func (d *Delivery) BeginEffect(ctx context.Context) error {
	if !d.sure() {
		if err := d.confirm(ctx); err != nil {
			return err
		}
	}
	d.mu.Lock()
	defer d.mu.Unlock()
	d.acted = true
	return nil
}

// MarkAmbiguous records that an effect failed in a way that leaves its outcome unknown. It may still happen later.
func (d *Delivery) MarkAmbiguous() {
	d.mu.Lock()
	defer d.mu.Unlock()
	d.ambiguous = true
}

// Recheck asks for these roots to be read again. The request is queued before the message is acknowledged.
func (d *Delivery) Recheck(roots ...messages.Root) {
	d.mu.Lock()
	defer d.mu.Unlock()
	d.again = append(d.again, roots...)
}

// Defer queues these roots for the capture, which has their documents deleted once that is safe.
func (d *Delivery) Defer(roots ...messages.Root) {
	d.mu.Lock()
	defer d.mu.Unlock()
	d.deferred = append(d.deferred, roots...)
}

// Postpone queues these roots for the capture, which sends them again once the other changes have arrived.
func (d *Delivery) Postpone(roots ...messages.Root) {
	d.mu.Lock()
	defer d.mu.Unlock()
	d.postponed = append(d.postponed, roots...)
}

// DoNotRetry says that this message must not be delivered again. It is acknowledged once its rechecks are queued, even if
// the handler then fails.
func (d *Delivery) DoNotRetry() {
	d.mu.Lock()
	defer d.mu.Unlock()
	d.noRetry = true
}

// Report sets the report to send to the capture once the message's rechecks are queued.
func (d *Delivery) Report(r *messages.Report) {
	d.mu.Lock()
	defer d.mu.Unlock()
	d.report = r
}

// beginTry forgets what an earlier try asked for. The rechecks and DoNotRetry must be reset together: acknowledging the
// message without its rechecks would lose the batch.
func (d *Delivery) beginTry() {
	d.mu.Lock()
	defer d.mu.Unlock()
	d.again, d.deferred, d.postponed, d.noRetry = nil, nil, nil, false
}

// ID is the same for every delivery of a message, and differs between messages.
func (d *Delivery) ID() string {
	return fmt.Sprintf("%s-%d-%d", d.meta.Stream, d.meta.Sequence.Stream, d.meta.Timestamp.UnixNano())
}

// Sequence is the message's place in its stream.
func (d *Delivery) Sequence() uint64 { return d.meta.Sequence.Stream }

func (d *Delivery) redelivered() bool { return d.meta.NumDelivered > 1 }

// sure reports whether the worker certainly still holds the message. If not, it records the doubt.
func (d *Delivery) sure() bool {
	d.mu.Lock()
	defer d.mu.Unlock()
	// The monotonic clock stands still while a machine is suspended, and the
	// wall clock can be set back, so both have to agree.
	elapsed := max(time.Since(d.sureAt), time.Now().Round(0).Sub(d.sureAt.Round(0)))
	sameConnection := d.conn.IsConnected() && d.conn.Stats().Reconnects == d.reconnects
	sure := !d.lost && elapsed < d.ackWait*9/10 && sameConnection
	d.doubted = d.doubted || !sure
	return sure
}

// heartbeat asks JetStream for more time. The extension counts only if the answer came while the worker certainly held
// the message.
func (d *Delivery) heartbeat(ctx context.Context) error {
	if !d.sure() {
		return d.confirm(ctx)
	}
	sent := time.Now()
	if err := d.inProgress(ctx); err != nil {
		return err
	}
	if d.sure() {
		d.mu.Lock()
		defer d.mu.Unlock()
		d.sureAt = sent
	}
	return nil
}

// confirm resolves a doubt by asking JetStream whether it has delivered anything since this message. It sends a
// heartbeat first, so that a good answer is valid for a whole ack wait.
func (d *Delivery) confirm(ctx context.Context) error {
	sent, reconnects := time.Now(), d.conn.Stats().Reconnects
	if err := d.inProgress(ctx); err != nil {
		return err
	}
	info, err := d.consumerInfo(ctx)
	if err != nil {
		return fmt.Errorf("ask who holds the message: %w", err)
	}
	d.mu.Lock()
	defer d.mu.Unlock()
	superseded := info.Delivered.Consumer != d.meta.Sequence.Consumer || info.NumAckPending == 0
	d.lost = d.lost || superseded
	if d.lost {
		return ErrLost
	}
	d.sureAt, d.reconnects = sent, reconnects
	return nil
}

func (d *Delivery) inProgress(ctx context.Context) error {
	ctx, cancel := context.WithTimeout(ctx, min(d.ackWait/2, broker.RequestTimeout))
	defer cancel()
	if _, err := d.conn.RequestWithContext(ctx, d.msg.Reply, []byte("+WPI")); errors.Is(err, nats.ErrNoResponders) {
		// The consumer is gone or has no leader. Its replacement will deliver the message again.
		d.mu.Lock()
		defer d.mu.Unlock()
		d.lost, d.doubted = true, true
		return ErrLost
	} else if err != nil {
		return fmt.Errorf("ask for more time: %w", err)
	}
	return nil
}

// keepAlive sends heartbeats until stop is called. It calls lose if the message goes to another worker.
func (d *Delivery) keepAlive(ctx context.Context, lose func()) (stop func()) {
	ctx, cancel := context.WithCancel(ctx)
	done := make(chan struct{})
	go func() {
		defer close(done)
		for timing.Sleep(ctx, d.ackWait/5) == nil {
			if errors.Is(d.heartbeat(ctx), ErrLost) {
				lose()
				return
			}
		}
	}()
	return func() { cancel(); <-done }
}

// consumerInfo uses a handle of its own, since a handle's Info is not safe for concurrent use.
func (d *Delivery) consumerInfo(ctx context.Context) (*jetstream.ConsumerInfo, error) {
	consumer, err := d.js.Consumer(ctx, d.meta.Stream, d.meta.Consumer)
	if err != nil {
		return nil, err
	}
	return consumer.CachedInfo(), nil
}

// everDoubted reports whether the message may have gone to another worker by now.
func (d *Delivery) everDoubted() bool {
	d.sure()
	d.mu.Lock()
	defer d.mu.Unlock()
	return d.doubted
}
