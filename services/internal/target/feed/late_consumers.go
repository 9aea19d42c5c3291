package feed

import (
	"context"
	"encoding/json"
	"time"

	"github.com/nats-io/nats.go/jetstream"
)

// A consumer that is created after records have expired gets only the rest. The stream's first sequence does not show that,
// because DDL records never expire and other tables share the stream. So each check notes the subject's first record,
// even while there is no consumer.

// A noted is a record that a check has noted. The zero value stands for none.
type noted struct {
	Sequence  uint64    `json:"sequence"`
	Published time.Time `json:"published"`
}

// noteRecords brings the check's Truncated, First and Newest up to date.
func (c *checker) noteRecords(ctx context.Context) error {
	last, err := c.stream.Last(ctx, c.subject)
	if err != nil {
		return err
	}
	schema, err := c.schemaOf(ctx, last)
	if err != nil {
		return err
	}
	c.now.Truncated = c.was.Truncated
	var ddl struct{ Truncate bool }
	if json.Unmarshal(schema.Data, &ddl) == nil && ddl.Truncate {
		c.now.Truncated = schema.Sequence
	}
	c.now.Newest = c.was.Newest
	if last.Sequence != 0 && !neverExpires(last) {
		c.now.Newest = noted{last.Sequence, last.Time}
	}
	c.now.First = c.was.First
	if c.now.First.Sequence <= c.now.Truncated {
		c.now.First, err = c.firstRecord(ctx)
	}
	return err
}

// firstRecord finds the first record after the last truncate record. If that has expired before any check saw it, the result
// has the earliest sequence and time that it can have had.
func (c *checker) firstRecord(ctx context.Context) (noted, error) {
	// The stream is searched for a gap afterwards, so that no record can expire unseen between the two steps.
	kept, err := c.nextExpiring(ctx, c.now.Truncated)
	if err != nil || c.now.Written <= c.was.Written {
		return noted{kept.Sequence, kept.Time}, err
	}
	ddl, err := c.stream.Next(ctx, c.subject, max(c.now.Truncated, 1))
	if err != nil {
		return noted{}, err
	}
	earliest := noted{ddl.Sequence, ddl.Time}
	if c.was.Last > ddl.Sequence {
		earliest = noted{c.was.Last, c.was.Since}
	}
	gone, err := c.expiredFrom(ctx, earliest.Sequence+1)
	if gone != 0 && (kept.Sequence == 0 || gone < kept.Sequence) {
		return noted{gone, earliest.Published}, nil
	}
	return noted{kept.Sequence, kept.Time}, err
}

// expiredFrom returns the first sequence from a given one on whose message has expired, on any subject, or 0.
// Messages expire in their order, so the search ends at the first one that can expire and has not.
func (c *checker) expiredFrom(ctx context.Context, sequence uint64) (uint64, error) {
	for ; sequence <= c.now.Last; sequence++ {
		switch message, err := c.stream.At(ctx, sequence); {
		case err != nil:
			return 0, err
		case message.Sequence == 0:
			return sequence, nil
		case !neverExpires(message):
			return 0, nil
		}
	}
	return 0, nil
}

// lostAtCreation is like lost, for a consumer that no check has seen before.
func (c *checker) lostAtCreation(ctx context.Context, consumer jetstream.ConsumerInfo) (uint64, error) {
	first, config := c.now.First, consumer.Config
	bySequence := config.DeliverPolicy == jetstream.DeliverByStartSequencePolicy
	byTime := config.DeliverPolicy == jetstream.DeliverByStartTimePolicy && config.OptStartTime != nil
	if first.Sequence == 0 || config.DeliverPolicy != jetstream.DeliverAllPolicy && !bySequence && !byTime {
		return 0, nil
	}
	if message, err := c.stream.At(ctx, first.Sequence); err != nil || message.Sequence != 0 {
		return 0, err
	}
	var missed bool
	switch {
	case bySequence && config.OptStartSeq > first.Sequence:
		// An expired message does not show its time. So this can be judged only for a consumer that is newer than the last check.
		if c.was.Stream == "" || config.OptStartSeq > c.now.Newest.Sequence {
			return 0, nil
		}
		return c.expiredFrom(ctx, config.OptStartSeq)
	case byTime && config.OptStartTime.After(first.Published):
		life := c.state.Config.MaxAge
		missed = life > 0 && !config.OptStartTime.After(c.now.Newest.Published) && consumer.Created.Sub(*config.OptStartTime) > life
	default:
		missed = consumer.Created.After(c.expiryOf(first)) || acknowledged(consumer) < first.Sequence
	}
	if missed {
		return first.Sequence, nil
	}
	return 0, nil
}

// expiryOf returns when a record that is gone has expired. If the stream's age limit does not explain that it is gone, the limit
// has been raised since, and the record may have expired at once.
func (c *checker) expiryOf(gone noted) time.Time {
	if expiry := gone.Published.Add(c.state.Config.MaxAge); expiry.Before(c.state.TimeStamp) {
		return expiry
	}
	return gone.Published
}
