package streams_test

import (
	"context"
	"errors"
	"strconv"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/rootstream/rootstream/streams"
)

func (f *fixture) writesTo(bucket string) uint64 {
	stream, err := f.bus.JetStream().Stream(f.t.Context(), "KV_"+bucket)
	must(f.t, err)
	return stream.CachedInfo().State.LastSeq
}

// holdLease returns once an entity's lease is held. ended gets the result of WithLease.
func (f *fixture) holdLease(entity *streams.Entity) (ended <-chan error) {
	holding, result := make(chan struct{}), make(chan error, 1)
	f.background(func(ctx context.Context) error {
		result <- entity.WithLease(ctx, func(ctx context.Context) error {
			close(holding)
			<-ctx.Done()
			return ctx.Err()
		})
		return nil
	})
	<-holding
	return result
}

func TestOneHeartbeatKeepsEveryLeaseOfAProcess(t *testing.T) {
	f := newFixture(t, 6*time.Second)
	const entities = 20
	for i := range entities {
		f.holdLease(f.bus.Entity("e" + strconv.Itoa(i)))
	}
	beats := f.writesTo(streams.HeartbeatBucket)
	eventually(t, "the heartbeat is renewed", func() bool { return f.writesTo(streams.HeartbeatBucket) > beats })
	if writes := f.writesTo(streams.LeaseBucket); writes != entities {
		t.Errorf("%d leases took %d writes", entities, writes)
	}
	heartbeats, err := f.bus.JetStream().KeyValue(t.Context(), streams.HeartbeatBucket)
	must(t, err)
	if keys, err := heartbeats.Keys(t.Context()); err != nil || len(keys) != 1 {
		t.Errorf("the heartbeats are %v, %v", keys, err)
	}
}

func TestALeaseWhoseRecordIsRemovedIsLost(t *testing.T) {
	f := newFixture(t, 3*time.Second)
	ended := f.holdLease(f.Entity)
	leases, err := f.bus.JetStream().KeyValue(t.Context(), streams.LeaseBucket)
	must(t, err)
	must(t, leases.Delete(t.Context(), "capture.e1"))
	if err := <-ended; !errors.Is(err, streams.ErrLeaseLost) {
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
	before := f.bus.Conn().Stats().OutMsgs
	for range waiters {
		all.Go(func() {
			err := f.bus.WithSlot(t.Context(), "p", slots, func(context.Context) error {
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
	eventually(t, "all wait", func() bool { return asked.Load() > waiters+1 && working.Load() == 1 })
	if requests := f.bus.Conn().Stats().OutMsgs - before; requests >= waiters {
		t.Errorf("%d who wait have sent %d requests", waiters, requests)
	}
	close(open)
	all.Wait()
}
