package feed_test

import (
	"strings"
	"testing"
	"time"

	"github.com/nats-io/nats.go/jetstream"

	"github.com/rootstream/rootstream/services/internal/target"
	"github.com/rootstream/rootstream/services/internal/target/targettest"
)

// A checked is a feed whose consumers are checked on request.
type checked struct {
	rig
	f       targettest.Fixture
	mark    target.Mark
	written int64
}

func newChecked(t *testing.T) *checked {
	r := newRig(t)
	spec := targettest.Spec()
	spec.Entity = "items"
	return &checked{rig: r, f: r.writer(spec)}
}

func (c *checked) publish() {
	c.f.Writes(target.Written, targettest.Item(1, "a"))
	c.written++
}

func (c *checked) add(name string, config jetstream.ConsumerConfig) jetstream.Consumer {
	config.Name = name
	if config.InactiveThreshold == 0 {
		config.Durable = name
	}
	return must(c.stream().CreateConsumer(c.t.Context(), config))
}

// read takes all that waits for a consumer, and acknowledges it or not.
func (c *checked) read(consumer jetstream.Consumer, acknowledge bool) {
	for last := c.messages()[len(c.messages())-1].Sequence; must(consumer.Info(c.t.Context())).Delivered.Stream < last; {
		for message := range must(consumer.FetchNoWait(100)).Messages() {
			if acknowledge {
				must(0, message.DoubleAck(c.t.Context()))
			}
		}
	}
}

// expire lets the DML messages expire, and leaves the short age limit in place.
func (c *checked) expire() {
	c.edit(func(s *jetstream.StreamConfig) { s.MaxAge, s.Duplicates = 100*time.Millisecond, 100*time.Millisecond })
	c.awaitExpiry()
}

func (c *checked) awaitExpiry() {
	for deadline := time.Now().Add(time.Minute); strings.Contains(c.kinds(), "DML") && time.Now().Before(deadline); {
		time.Sleep(20 * time.Millisecond)
	}
}

func (c *checked) wantLost(names string) {
	c.t.Helper()
	result := must(c.f.Destination.(target.Consumed).Consumers(c.t.Context(), c.mark, c.written))
	got := ""
	c.mark = result.Mark
	if result.Lost != nil {
		_, got, _ = strings.Cut(result.Lost.Message, "unread by the ")
	}
	if got != names {
		c.t.Fatalf("records were lost by %q, want %q", got, names)
	}
}

func TestOnlyConsumersThatWereOwedARecordLoseIt(t *testing.T) {
	c := newChecked(t)
	c.publish()
	c.publish()
	later := time.Now()
	c.add("all", jetstream.ConsumerConfig{})
	c.add("wildcard", jetstream.ConsumerConfig{FilterSubjects: []string{"feed.other", "feed.*.items"}})
	c.add("last", jetstream.ConsumerConfig{DeliverPolicy: jetstream.DeliverLastPolicy})
	c.read(c.add("unacknowledged", jetstream.ConsumerConfig{}), false)
	returning := c.add("returning", jetstream.ConsumerConfig{})

	c.add("other-table", jetstream.ConsumerConfig{FilterSubject: "feed.shop.other"})
	c.add("new", jetstream.ConsumerConfig{DeliverPolicy: jetstream.DeliverNewPolicy})
	c.add("by-sequence", jetstream.ConsumerConfig{DeliverPolicy: jetstream.DeliverByStartSequencePolicy, OptStartSeq: 4})
	c.add("by-time", jetstream.ConsumerConfig{DeliverPolicy: jetstream.DeliverByStartTimePolicy, OptStartTime: &later})
	c.add("ephemeral", jetstream.ConsumerConfig{InactiveThreshold: time.Hour})
	c.read(c.add("caught-up", jetstream.ConsumerConfig{}), true)
	c.read(c.add("no-acks", jetstream.ConsumerConfig{AckPolicy: jetstream.AckNonePolicy}), false)
	prompt := c.add("prompt", jetstream.ConsumerConfig{})
	c.wantLost("")

	c.read(prompt, true)
	c.expire()
	c.read(returning, true) // The server moves it past what has expired.
	c.add("late", jetstream.ConsumerConfig{})
	c.wantLost("consumers all, last, late, returning, unacknowledged, wildcard")
	must(0, c.stream().DeleteConsumer(t.Context(), "unacknowledged"))
	c.wantLost("consumers all, last, late, returning, wildcard")

	must(0, c.f.Empty(t.Context(), "", nil))
	c.wantLost("")
}

func TestRecordsFromBeforeATruncateRecordAreNoLoss(t *testing.T) {
	c := newChecked(t)
	c.add("loader", jetstream.ConsumerConfig{})
	c.publish()
	c.wantLost("")
	must(0, c.f.Empty(t.Context(), "", nil))
	c.expire()
	c.wantLost("")
}

func TestARecordThatCameAndWentBetweenTwoChecksIsALoss(t *testing.T) {
	c := newChecked(t)
	away, present := c.add("away", jetstream.ConsumerConfig{}), c.add("present", jetstream.ConsumerConfig{})
	c.read(away, true)
	c.read(present, true)
	c.wantLost("")
	c.publish()
	c.read(present, true)
	c.expire()
	c.wantLost("consumer away")
}

func TestATruncateRecordIsSentOnce(t *testing.T) {
	c := newChecked(t)
	for _, id := range []string{"a", "a", "b"} {
		must(0, c.f.Destination.(target.Truncater).Truncate(t.Context(), id))
	}
	c.wantKinds("DDL DDL DDL")
}

func TestAConsumerOfEachSubjectsLastMessageIsNotOwedEarlierOnes(t *testing.T) {
	c := newChecked(t)
	must(c.js.Publish(t.Context(), "feed.shop.other", nil))
	c.publish()
	skipped := c.stream().CachedInfo().State.LastSeq
	c.publish()
	c.add("latest", jetstream.ConsumerConfig{DeliverPolicy: jetstream.DeliverLastPerSubjectPolicy, FilterSubject: "feed.shop.>"})
	c.wantLost("")
	must(0, c.stream().DeleteMsg(t.Context(), skipped))
	c.wantLost("")
	c.publish()
	c.wantLost("")
	c.expire()
	c.wantLost("consumer latest")
}
