package feed

import (
	"context"
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/nats-io/nats.go/jetstream"

	"github.com/rootstream/rootstream/services/internal/model"
	"github.com/rootstream/rootstream/services/internal/target"
	"github.com/rootstream/rootstream/services/internal/target/natslink"
)

// A server does not report expired messages, and moves a consumer past them as if they had been read.
// So each check notes every consumer's oldest unread message, and the next check finds out what became of that message.

const checkVersion = 1

// A check is what one call of Consumers has seen. It is stored, as a target.Mark.
type check struct {
	// Stream and Subject identify the stream's history and the subject that the sequence numbers below refer to.
	Stream  string `json:"stream"`
	Subject string `json:"subject"`
	// Truncated is the sequence of the last truncate record. No consumer needs the records before it.
	Truncated uint64 `json:"truncated,omitempty"`
	// First is the first record after Truncated that can expire, and Newest the latest. Both stay noted once they have expired.
	First  noted `json:"first,omitzero"`
	Newest noted `json:"newest,omitzero"`
	// Last is the stream's last sequence, and Written the entity's count of records. Since is when both were first seen.
	Last    uint64    `json:"last"`
	Written int64     `json:"written"`
	Since   time.Time `json:"since"`
	// Consumers holds each consumer's progress, by the consumer's name.
	Consumers map[string]progress `json:"consumers,omitempty"`
}

// progress is how far one consumer has read the entity's subject.
type progress struct {
	// Created distinguishes the consumer from an earlier one with the same name.
	Created time.Time `json:"created"`
	// Delivered counts the consumer's deliveries so far. Waiting counts the messages that have not been delivered to it yet.
	Delivered uint64 `json:"delivered"`
	Waiting   uint64 `json:"waiting,omitempty"`
	// Unread is the sequence of the consumer's oldest unacknowledged message that can expire, or 0.
	// Published is when that message was published.
	Unread    uint64    `json:"unread,omitempty"`
	Published time.Time `json:"published,omitzero"`
	// RunningOut is set if that message is older than half the stream's maximum age.
	RunningOut bool `json:"runningOut,omitempty"`
	// Lost is the sequence of a message that expired unread, or 0.
	Lost uint64 `json:"lost,omitempty"`
}

// Consumers implements target.Consumed, for the durable consumers whose filters match the entity's subject.
func (t *table) Consumers(ctx context.Context, earlier target.Mark, written int64) (target.Consumption, error) {
	was, err := target.DecodeMark[check](earlier, checkVersion)
	if err != nil {
		return target.Consumption{}, err
	}
	state, err := t.stream.State(ctx)
	if err != nil {
		return target.Consumption{}, err
	}
	if was.Stream != state.History() || was.Subject != t.subject {
		was = check{}
	}
	c := &checker{table: t, state: state, was: was}
	c.now = check{Stream: state.History(), Subject: t.subject, Last: state.State.LastSeq, Written: written, Since: state.TimeStamp}
	if was.Last == c.now.Last && was.Written == written {
		c.now.Since = was.Since // An idle feed's mark stays as it is.
	}
	if err := c.run(ctx); err != nil {
		return target.Consumption{}, err
	}
	return c.result()
}

// A checker makes one check.
type checker struct {
	*table
	state    natslink.State
	was, now check
}

func (c *checker) run(ctx context.Context) error {
	if err := c.noteRecords(ctx); err != nil || c.state.State.Consumers == 0 {
		return err
	}
	consumers, silent, err := c.stream.Consumers(ctx)
	if err != nil {
		return err
	}
	c.now.Consumers = map[string]progress{}
	for _, name := range silent {
		if was, known := c.was.Consumers[name]; known {
			c.now.Consumers[name] = was
		}
	}
	for _, consumer := range consumers {
		if durable(consumer.Config) && takes(consumer.Config, c.subject) {
			if c.now.Consumers[consumer.Name], err = c.progressOf(ctx, consumer); err != nil {
				return err
			}
		}
	}
	return nil
}

func (c *checker) progressOf(ctx context.Context, consumer jetstream.ConsumerInfo) (progress, error) {
	now := progress{Created: consumer.Created, Delivered: consumer.Delivered.Consumer, Waiting: consumer.NumPending}
	// The oldest unread message is noted before the previous check's message is examined, so
	// that no message can expire unseen between the two steps.
	unread, err := c.oldestUnread(ctx, consumer)
	if err != nil {
		return now, err
	}
	if life := c.state.Config.MaxAge; unread.Sequence != 0 {
		now.Unread = unread.Sequence
		now.Published = unread.Time
		now.RunningOut = life > 0 && c.state.TimeStamp.Sub(unread.Time) > life/2
	}
	if was := c.was.Consumers[consumer.Name]; was.Created.Equal(now.Created) {
		now.Lost, err = c.lost(ctx, was, consumer)
	} else {
		now.Lost, err = c.lostAtCreation(ctx, consumer)
	}
	return now, err
}

// acknowledged is the sequence up to which the consumer has nothing left to read.
func acknowledged(consumer jetstream.ConsumerInfo) uint64 {
	if consumer.NumAckPending == 0 {
		return consumer.Delivered.Stream
	}
	return consumer.AckFloor.Stream
}

// oldestUnread returns the consumer's first unacknowledged message after the last truncate record, skipping messages that never expire.
func (c *checker) oldestUnread(ctx context.Context, consumer jetstream.ConsumerInfo) (natslink.Message, error) {
	if consumer.NumPending == 0 && consumer.NumAckPending == 0 {
		return natslink.Message{}, nil
	}
	next, err := c.nextExpiring(ctx, max(acknowledged(consumer), c.now.Truncated))
	// A consumer of each subject's last message skips all other messages from before it was created.
	skips := consumer.Config.DeliverPolicy == jetstream.DeliverLastPerSubjectPolicy
	if err != nil || !skips || next.Sequence == 0 || next.Time.After(consumer.Created) {
		return next, err
	}
	if next, err = c.stream.NextSince(ctx, c.subject, consumer.Created); err != nil || !neverExpires(next) {
		return next, err
	}
	return c.nextExpiring(ctx, next.Sequence)
}

func (c *checker) nextExpiring(ctx context.Context, after uint64) (natslink.Message, error) {
	for {
		next, err := c.stream.Next(ctx, c.subject, after+1)
		if err != nil || !neverExpires(next) {
			return next, err
		}
		after = next.Sequence
	}
}

// lost gives the sequence of a message that the consumer needs and will never get, or 0.
func (c *checker) lost(ctx context.Context, was progress, consumer jetstream.ConsumerInfo) (uint64, error) {
	switch {
	case was.Lost > c.now.Truncated:
		return was.Lost, nil
	case was.Unread > c.now.Truncated:
		message, err := c.stream.At(ctx, was.Unread)
		if err != nil || message.Sequence != 0 || c.readInTime(was, consumer) {
			return 0, err
		}
		return was.Unread, nil
	case c.cameAndWent() && consumer.Delivered.Consumer == was.Delivered:
		next, err := c.nextExpiring(ctx, c.was.Last)
		if err != nil || next.Sequence != 0 {
			return 0, err
		}
		return c.was.Last + 1, nil
	}
	return 0, nil
}

// readInTime reports whether the consumer is known to have read the noted message, which has expired since.
func (c *checker) readInTime(was progress, consumer jetstream.ConsumerInfo) bool {
	if acknowledged(consumer) < was.Unread {
		return false
	}
	if last := consumer.AckFloor.Last; last != nil && last.Before(was.Published.Add(c.state.Config.MaxAge)) {
		return true
	}
	// The last check was long ago. The consumer counts as in time if it was keeping up then,
	// and has since been sent all that was waiting for it.
	return !was.RunningOut && consumer.Delivered.Consumer >= was.Delivered+was.Waiting
}

// cameAndWent reports whether records that the entity published after the last check may have expired before this one.
func (c *checker) cameAndWent() bool {
	life := c.state.Config.MaxAge
	published := c.now.Written > c.was.Written && c.now.Last > c.was.Last && c.now.Truncated <= c.was.Last
	return published && life > 0 && c.state.TimeStamp.Sub(c.was.Since) > life
}

func (c *checker) result() (result target.Consumption, err error) {
	var behind, lost []string
	for _, name := range slices.Sorted(maps.Keys(c.now.Consumers)) {
		if consumer := c.now.Consumers[name]; consumer.Lost != 0 {
			lost = append(lost, name)
		} else if consumer.RunningOut {
			behind = append(behind, name)
		}
	}
	stream, life := c.state.Config.Name, c.state.Config.MaxAge
	if len(behind) > 0 {
		result.RunningOut = new(model.RetentionRunningOut.
			Issue("records on %s expire after %v, and some that are past half of that are unread by %s", c.subject, life, named(behind)).
			WithHint("Get the consumer caught up, or keep records for longer: `nats stream edit %s --max-age %v`.", stream, 2*life))
	}
	if len(lost) > 0 {
		result.Lost = new(model.RetentionExceededResyncRequired.Issue("records on %s have expired unread by %s", c.subject, named(lost)).
			WithHint("Run `rootstream start --snapshot --empty-first`, which tells consumers to drop their rows and sends all again. "+
				"Or remove a consumer that is no longer used: `nats consumer rm %s %s`.", stream, lost[0]))
	}
	result.Mark, err = target.NewMark(checkVersion, c.now)
	return result, err
}

func named(consumers []string) string {
	const most = 10
	switch {
	case len(consumers) == 1:
		return "the consumer " + consumers[0]
	case len(consumers) > most:
		return "the consumers " + strings.Join(consumers[:most], ", ") + " and others"
	}
	return "the consumers " + strings.Join(consumers, ", ")
}

// durable reports whether the server keeps the consumer while its client is away.
func durable(config jetstream.ConsumerConfig) bool {
	return config.Durable != "" || config.InactiveThreshold == 0
}

// takes reports whether the consumer's filters let the subject through.
func takes(config jetstream.ConsumerConfig, subject string) bool {
	filters := config.FilterSubjects
	if config.FilterSubject != "" {
		filters = []string{config.FilterSubject}
	}
	return len(filters) == 0 || slices.ContainsFunc(filters, func(filter string) bool { return matches(filter, subject) })
}

func matches(filter, subject string) bool {
	patterns := strings.Split(filter, ".")
	tokens := strings.Split(subject, ".")
	for i, pattern := range patterns {
		switch {
		case i == len(tokens):
			return false
		case pattern == ">":
			return true
		case pattern != "*" && pattern != tokens[i]:
			return false
		}
	}
	return len(patterns) == len(tokens)
}
