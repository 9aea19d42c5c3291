package feed_test

import (
	"fmt"
	"testing"
	"time"

	"github.com/nats-io/nats.go/jetstream"
)

func (c *checked) keepForAnHour() {
	c.edit(func(s *jetstream.StreamConfig) { s.MaxAge = time.Hour })
}

func fromSequence(sequence uint64) jetstream.ConsumerConfig {
	return jetstream.ConsumerConfig{DeliverPolicy: jetstream.DeliverByStartSequencePolicy, OptStartSeq: sequence}
}

func fromTime(start time.Time) jetstream.ConsumerConfig {
	return jetstream.ConsumerConfig{DeliverPolicy: jetstream.DeliverByStartTimePolicy, OptStartTime: &start}
}

func TestALateConsumerLosesOnlyTheRecordsThatItAsksFor(t *testing.T) {
	c := newChecked(t)
	c.publish()
	between := time.Now()
	c.publish()
	after := time.Now()
	must(c.js.Publish(t.Context(), "feed.shop.other", nil))
	c.wantLost("")
	c.expire()

	c.add("all", jetstream.ConsumerConfig{})
	c.add("from-first", fromSequence(1))
	c.add("from-second", fromSequence(3))
	c.add("since-second", fromTime(between))

	c.add("from-later", fromSequence(4))
	c.add("since-later", fromTime(after))
	c.add("new", jetstream.ConsumerConfig{DeliverPolicy: jetstream.DeliverNewPolicy})
	c.add("last", jetstream.ConsumerConfig{DeliverPolicy: jetstream.DeliverLastPolicy})
	c.add("viewer", jetstream.ConsumerConfig{InactiveThreshold: time.Hour})
	c.add("other-table", jetstream.ConsumerConfig{FilterSubject: "feed.shop.other"})
	for range 2 {
		c.wantLost("consumers all, from-first, from-second, since-second")
	}

	c.keepForAnHour()
	must(0, c.f.Empty(t.Context(), "", nil))
	c.publish()
	c.add("after-the-resend", jetstream.ConsumerConfig{})
	c.wantLost("")
}

func TestALateConsumerThatHasReadTheRestHasStillLostRecords(t *testing.T) {
	for _, seen := range []bool{true, false} {
		t.Run(fmt.Sprint("a check has seen the record: ", seen), func(t *testing.T) {
			c := newChecked(t)
			c.publish()
			if seen {
				c.wantLost("")
			}
			c.expire()
			c.keepForAnHour()
			c.publish()
			c.read(c.add("late", jetstream.ConsumerConfig{}), true)
			c.wantLost("consumer late")
		})
	}
}

func TestTheFirstCheckAcceptsAConsumerThatWasThereInTime(t *testing.T) {
	c := newChecked(t)
	loader := c.add("loader", jetstream.ConsumerConfig{})
	c.publish()
	c.read(loader, true)
	c.edit(func(s *jetstream.StreamConfig) { s.MaxAge, s.Duplicates = 2*time.Second, time.Second })
	c.awaitExpiry()
	c.add("late", jetstream.ConsumerConfig{})
	c.wantLost("consumer late")
}

func TestAnotherTablesExpiredRecordsAreNoLossToALateConsumer(t *testing.T) {
	c := newChecked(t)
	must(c.js.Publish(t.Context(), "feed.shop.other", nil))
	must(0, c.stream().DeleteMsg(t.Context(), 2))
	c.wantLost("")
	c.publish()
	c.add("late", jetstream.ConsumerConfig{})
	c.wantLost("")
}
