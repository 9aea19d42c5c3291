package streams

import (
	"context"
	"errors"
	"fmt"
	"strings"
	"time"

	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"

	"github.com/rootstream/rootstream/streams/broker"
	"github.com/rootstream/rootstream/streams/timing"
)

// A server closes a connection that has more than max_pending bytes waiting to be sent, 64 MiB by default. All the
// queues of a process share one connection, so these constants bound what it can be sent at once.
const (
	// smallBytes is the largest message that an ordinary pull accepts.
	smallBytes = 64 << 10
	// largePulls is how many pulls for larger messages may run at once.
	largePulls = 16
	// spillReadBytes bounds the total size of the objects that are being fetched.
	spillReadBytes = 24 << 20
)

var (
	// errNoMessage ends a pull that found nothing.
	errNoMessage = errors.New("no message")
	// errLargeMessage ends a pull whose next message exceeds its size limit. That message stays in the queue.
	errLargeMessage = errors.New("the next message is large")
)

// pull asks a consumer for one message. It waits for it until the clock's next multiple of period (see UntilTick).
func (b *Bus) pull(ctx context.Context, consumer *jetstream.ConsumerInfo, period time.Duration) (*nats.Msg, error) {
	grace := period / 10
	msg, err := b.pullOnce(ctx, consumer, timing.UntilTick(period), grace, smallBytes)
	if !errors.Is(err, errLargeMessage) {
		return msg, err
	}
	if b.largePulls.Acquire(ctx, 1) != nil {
		return nil, errNoMessage
	}
	defer b.largePulls.Release(1)
	// The message is already there, unless another process has taken it. So this pull is brief, and soon frees its slot.
	const brief = 50 * time.Millisecond
	return b.pullOnce(ctx, consumer, min(brief, period), period, 0)
}

// pullOnce asks the server for one message of at most maxBytes (0 means any size). wait is how long the server keeps the request
// open. The client waits for that time plus grace.
//
// The client library's own pull drops a message that is in flight when ctx ends, which stalls the queue for a whole ack
// wait. pullOnce returns that message instead.
func (b *Bus) pullOnce(ctx context.Context, consumer *jetstream.ConsumerInfo, wait, grace time.Duration, maxBytes int) (*nats.Msg, error) {
	inbox, err := b.Conn().SubscribeSync(b.Conn().NewInbox())
	if err != nil {
		return nil, err
	}
	defer func() { _ = inbox.Unsubscribe() }()
	subject := broker.APIPrefix(b.JetStream()) + "CONSUMER.MSG.NEXT." + consumer.Stream + "." + consumer.Name
	request := fmt.Appendf(nil, `{"batch":1,"expires":%d,"max_bytes":%d}`, wait, maxBytes)
	if err := b.Conn().PublishRequest(subject, inbox.Subject, request); err != nil {
		return nil, err
	}
	waiting, cancel := context.WithTimeout(ctx, wait+grace)
	defer cancel()
	msg, err := nextAnswer(func() (*nats.Msg, error) { return inbox.NextMsgWithContext(waiting) })
	if err != nil && waiting.Err() != nil {
		// Drain tells the server to stop sending, and closes the inbox only after any message in flight has been read.
		if err = inbox.Drain(); err == nil {
			msg, err = nextAnswer(func() (*nats.Msg, error) { return inbox.NextMsg(stopGrace) })
		}
		if err != nil {
			return nil, errNoMessage
		}
	}
	if err != nil {
		return nil, err
	}
	switch status, description := msg.Header.Get("Status"), msg.Header.Get("Description"); {
	case status == "":
		return msg, nil
	case status == "404", status == "408":
		return nil, errNoMessage
	case status == "409" && strings.EqualFold(description, "Message Size Exceeds MaxBytes"):
		return nil, errLargeMessage
	default:
		return nil, fmt.Errorf("the pull ended with %s %s", status, description)
	}
}

// nextAnswer skips the status "Batch Completed", which only says that a pull left some of its bytes unused. On a
// cluster it arrives before the message, which is sent only after its delivery has been replicated.
func nextAnswer(next func() (*nats.Msg, error)) (*nats.Msg, error) {
	for {
		msg, err := next()
		if err != nil || !strings.EqualFold(msg.Header.Get("Description"), "Batch Completed") {
			return msg, err
		}
	}
}

// readSpill fetches a large message from the object store. It waits while too many bytes are being fetched.
func (b *Bus) readSpill(ctx context.Context, name string) ([]byte, error) {
	asking, done := context.WithTimeout(ctx, broker.RequestTimeout)
	defer done()
	info, err := b.Spill().GetInfo(asking, name)
	if err == nil {
		err = b.checkChunks(asking, info)
	}
	if err != nil {
		return nil, asDamage(err)
	}
	size := int64(min(info.Size, spillReadBytes))
	if err := b.spillReads.Acquire(ctx, size); err != nil {
		return nil, err
	}
	defer b.spillReads.Release(size)
	ctx, cancel := context.WithTimeout(ctx, time.Minute)
	defer cancel()
	data, err := b.Spill().GetBytes(ctx, name)
	return data, asDamage(err)
}

// errSpillDamaged means that an object is corrupt, so retrying will not help.
var errSpillDamaged = errors.New("the object is damaged")

func asDamage(err error) error {
	if errors.Is(err, jetstream.ErrDigestMismatch) || errors.Is(err, jetstream.ErrBadObjectMeta) {
		return errSpillDamaged
	}
	return err
}

// checkChunks checks that all chunks of an object exist. A fetch would wait for a missing chunk until it timed out.
func (b *Bus) checkChunks(ctx context.Context, object *jetstream.ObjectInfo) error {
	stream, err := b.JetStream().Stream(ctx, "OBJ_"+broker.SpillBucket)
	if err != nil {
		return err
	}
	chunks := "$O." + broker.SpillBucket + ".C." + object.NUID
	info, err := stream.Info(ctx, jetstream.WithSubjectFilter(chunks))
	if err == nil && info.State.Subjects[chunks] < uint64(object.Chunks) {
		return errSpillDamaged
	}
	return err
}
