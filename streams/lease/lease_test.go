package lease_test

import (
	"context"
	"errors"
	"strconv"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/rootstream/rootstream/streams/broker"
	"github.com/rootstream/rootstream/streams/lease"
	"github.com/rootstream/rootstream/streams/streamstest"
)

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// A fixture is a server with one process's leases.
type fixture struct {
	*lease.Manager
	t      *testing.T
	client *broker.Client
}

func newFixture(t *testing.T, ackWait time.Duration) *fixture {
	t.Helper()
	t.Parallel()
	client, err := broker.Open(t.Context(), streamstest.Start(t), broker.Options{AckWait: ackWait})
	must(t, err)
	manager, err := lease.Open(t.Context(), client)
	must(t, err)
	return &fixture{Manager: manager, t: t, client: client}
}

func (f *fixture) writesTo(bucket string) uint64 {
	stream, err := f.client.JetStream().Stream(f.t.Context(), "KV_"+bucket)
	must(f.t, err)
	return stream.CachedInfo().State.LastSeq
}

// holdLease returns once an entity's lease is held. ended gets the result of WithEntity.
func (f *fixture) holdLease(entityID string) (ended <-chan error) {
	holding, result := make(chan struct{}), make(chan error, 1)
	var holder sync.WaitGroup
	f.t.Cleanup(holder.Wait)
	holder.Go(func() {
		result <- f.WithEntity(f.t.Context(), entityID, func(ctx context.Context) error {
			close(holding)
			<-ctx.Done()
			return ctx.Err()
		})
	})
	<-holding
	return result
}

func TestOneHeartbeatKeepsEveryLeaseOfAProcess(t *testing.T) {
	f := newFixture(t, 6*time.Second)
	const entities = 20
	for i := range entities {
		f.holdLease("e" + strconv.Itoa(i))
	}
	beats := f.writesTo(lease.HeartbeatBucket)
	streamstest.Eventually(t, "the heartbeat is renewed", func() bool { return f.writesTo(lease.HeartbeatBucket) > beats })
	if writes := f.writesTo(lease.Bucket); writes != entities {
		t.Errorf("%d leases took %d writes", entities, writes)
	}
	heartbeats, err := f.client.JetStream().KeyValue(t.Context(), lease.HeartbeatBucket)
	must(t, err)
	if keys, err := heartbeats.Keys(t.Context()); err != nil || len(keys) != 1 {
		t.Errorf("the heartbeats are %v, %v", keys, err)
	}
}

func TestALeaseWhoseRecordIsRemovedIsLost(t *testing.T) {
	f := newFixture(t, 3*time.Second)
	ended := f.holdLease("e1")
	leases, err := f.client.JetStream().KeyValue(t.Context(), lease.Bucket)
	must(t, err)
	must(t, leases.Delete(t.Context(), "capture.e1"))
	if err := <-ended; !errors.Is(err, lease.ErrLost) {
		t.Errorf("the work ended with %v", err)
	}
}

func TestThoseWhoWaitForASlotStandInLine(t *testing.T) {
	f := newFixture(t, time.Minute)
	const waiters = 100
	var asked, working atomic.Int32
	slots := func() int {
		asked.Add(1)
		return 1
	}
	open := make(chan struct{})
	var all sync.WaitGroup
	before := f.client.Conn().Stats().OutMsgs
	for range waiters {
		all.Go(func() {
			err := f.WithSlot(t.Context(), "p", slots, func(context.Context) error {
				defer working.Add(-1)
				if working.Add(1) > 1 {
					return errors.New("two have the one slot")
				}
				<-open
				return nil
			})
			if err != nil {
				t.Error(err)
			}
		})
	}
	streamstest.Eventually(t, "all wait", func() bool { return asked.Load() > waiters+1 && working.Load() == 1 })
	if requests := f.client.Conn().Stats().OutMsgs - before; requests >= waiters {
		t.Errorf("%d who wait have sent %d requests", waiters, requests)
	}
	close(open)
	all.Wait()
}
