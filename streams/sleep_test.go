package streams_test

import (
	"context"
	"errors"
	"slices"
	"strconv"
	"sync/atomic"
	"testing"
	"time"

	"github.com/nats-io/nats.go/jetstream"

	"github.com/rootstream/rootstream/messages"
	"github.com/rootstream/rootstream/streams"
	"github.com/rootstream/rootstream/streams/broker"
	"github.com/rootstream/rootstream/streams/streamstest"
)

var allStages = []streams.Stage{streams.Windows, streams.Roots, streams.Docs, streams.Rechecks}

// newSleeper is a fixture whose entity has a checkpoint, which it needs in order to sleep.
func newSleeper(t *testing.T, ackWait time.Duration) *fixture {
	f := newFixture(t, ackWait)
	checkpoint := f.checkpointOf(f.Entity)
	checkpoint.Clock = &messages.ClockReading{SQL: "now()", Value: "1"}
	must(t, checkpoint.Save(t.Context(), "{}"))
	return f
}

func (f *fixture) checkpointOf(e *streams.Entity) *streams.Checkpoint {
	f.t.Helper()
	checkpoint, err := e.Checkpoint(f.t.Context())
	must(f.t, err)
	return checkpoint
}

func (f *fixture) sleep() {
	f.t.Helper()
	streamstest.Eventually(f.t, "the entity sleeps", func() bool {
		slept, err := f.FallAsleep(f.t.Context())
		must(f.t, err)
		return slept
	})
}

func (f *fixture) streamsOf(e *streams.Entity) (count int) {
	for _, stage := range allStages {
		if _, err := f.bus.JetStream().Stream(f.t.Context(), e.StreamName(stage)); err == nil {
			count++
		} else if !errors.Is(err, jetstream.ErrStreamNotFound) {
			f.t.Fatal(err)
		}
	}
	return count
}

// nextSession gives the entity to a new capture.
func (f *fixture) nextSession() *streams.Entity {
	f.t.Helper()
	next := f.bus.Entity("e1")
	must(f.t, next.Create(f.t.Context(), "shop/orders"))
	return next
}

// A steppedServer stands where the embedded server does, and calls step after each write and before each deletion of a stream.
type steppedServer struct {
	broker.EmbeddedServer
	step func()
}

func (s steppedServer) Stored(string, string, uint64) { s.step() }
func (s steppedServer) Deleting(string)               { s.step() }

// interrupted gives the entity to a capture in another process. Once that is armed, it calls interrupt at its nth step.
func (f *fixture) interrupted(n int, interrupt func(*streams.Bus)) (e *streams.Entity, arm func(), reached func() bool) {
	conn, err := f.server.Connect()
	must(f.t, err)
	f.t.Cleanup(conn.Close)
	var bus *streams.Bus
	steps, armed := 0, false
	server := steppedServer{EmbeddedServer: f.server, step: func() {
		if armed {
			steps++
			if steps == n {
				interrupt(bus)
			}
		}
	}}
	bus, err = streams.New(f.t.Context(), conn, streams.Options{AckWait: f.bus.AckWait(), Embedded: server})
	must(f.t, err)
	e = bus.Entity("e1")
	must(f.t, e.Create(f.t.Context(), "shop/orders"))
	return e, func() { armed = true }, func() bool { return steps >= n }
}

func die(bus *streams.Bus) { bus.Conn().Close() }

// Falling asleep writes the record and deletes four streams. Waking writes the checkpoint and the record, and then comes the window.
const stepsToSleep, stepsToWake = 5, 2

func TestAnEntitySleepsWithItsCheckpointAndAWindowWakesIt(t *testing.T) {
	f := newSleeper(t, time.Minute)
	checkpoint := f.checkpointOf(f.Entity)
	f.sleep()
	checkpoint.Clock = &messages.ClockReading{SQL: "now()", Value: "2"}
	must(t, checkpoint.Save(t.Context(), "{}"))
	intact, err := f.Intact(t.Context())
	must(t, err)
	for _, reader := range []*streams.Entity{f.Entity, f.bus.Entity("e1")} {
		_, err = reader.MarkRechecks(t.Context())
		must(t, err)
	}
	if depth := f.depth(streams.Docs); !intact || depth != 0 || f.streamsOf(f.Entity) != 0 {
		t.Fatalf("asleep, intact is %v and there are %d streams", intact, f.streamsOf(f.Entity))
	}

	must(t, f.PublishWindow(t.Context(), &messages.Window{}))
	if got := f.checkpointOf(f.bus.Entity("e1")); got.Clock.Value != "2" || f.depth(streams.Windows) != 1 || f.streamsOf(f.Entity) != 4 {
		t.Fatalf("awake, the checkpoint is %+v", got)
	}
	must(t, checkpoint.Save(t.Context(), "{}"))

	must(t, f.Delete(t.Context()))
	if got := f.checkpointOf(f.nextSession()); got.Position != "" {
		t.Error("streams that went while the entity was awake do not count as lost")
	}
}

func TestANewSessionLeavesAnEntityAsleepAndDeposesTheLast(t *testing.T) {
	f := newSleeper(t, time.Minute)
	checkpoint := f.checkpointOf(f.Entity)
	f.sleep()
	next := f.nextSession()
	if !next.Asleep() || f.streamsOf(next) != 0 || f.checkpointOf(next).Position != "{}" {
		t.Fatal("the entity has woken, or lost its checkpoint")
	}
	for _, err := range []error{checkpoint.Save(t.Context(), "{}"), f.PublishWindow(t.Context(), &messages.Window{})} {
		if !errors.Is(err, streams.ErrTakenOver) {
			t.Errorf("the deposed capture got %v", err)
		}
	}
}

func TestAnEntityWithAnyWorkQueuedStaysAwake(t *testing.T) {
	queues := []string{"windows", "roots.3", "docs.3", "rechecks.now", "rechecks.late", "rechecks.deletes", "rechecks.postponed"}
	for _, queue := range queues {
		t.Run(queue, func(t *testing.T) {
			f := newSleeper(t, time.Minute)
			_, err := f.bus.JetStream().Publish(t.Context(), "rootstream.e1."+queue, []byte("work"))
			must(t, err)
			if slept, err := f.FallAsleep(t.Context()); slept || err != nil || f.streamsOf(f.Entity) != 4 {
				t.Errorf("got %v, %v", slept, err)
			}
		})
	}
}

func TestSleepHidesNoLoss(t *testing.T) {
	losses := map[string]func(*fixture) error{
		"a stream": func(f *fixture) error {
			return f.bus.JetStream().DeleteStream(f.t.Context(), f.StreamName(streams.Docs))
		},
		"the checkpoint": func(f *fixture) error { return f.RemoveCheckpoint(f.t.Context()) },
		"the record": func(f *fixture) error {
			f.sleep()
			records, err := f.bus.JetStream().KeyValue(f.t.Context(), streams.SleepBucket)
			must(f.t, err)
			return records.Purge(f.t.Context(), "e1")
		},
	}
	for what, lose := range losses {
		t.Run(what, func(t *testing.T) {
			f := newSleeper(t, time.Minute)
			must(t, lose(f))
			if slept, err := f.FallAsleep(t.Context()); slept || err != nil {
				t.Errorf("falling asleep gave %v, %v", slept, err)
			}
			if f.checkpointOf(f.nextSession()).Position != "" {
				t.Error("the checkpoint has outlived the loss")
			}
		})
	}
}

func TestACaptureMayDieAtAnyStepOfSleepingOrWaking(t *testing.T) {
	for step := 1; step <= stepsToSleep+stepsToWake; step++ {
		t.Run(strconv.Itoa(step), func(t *testing.T) {
			f := newSleeper(t, time.Minute)
			dying, arm, died := f.interrupted(step, die)
			arm()
			if _, err := dying.FallAsleep(t.Context()); err == nil {
				_ = dying.PublishWindow(t.Context(), &messages.Window{})
			}
			if !died() {
				t.Fatal("there is no such step")
			}
			next := f.nextSession()
			checkpoint := f.checkpointOf(next)
			if intact, err := next.Intact(t.Context()); !intact || checkpoint.Clock == nil {
				t.Fatalf("intact is %v, %v, and the checkpoint %+v", intact, err, checkpoint)
			}
			must(t, next.PublishWindow(t.Context(), &messages.Window{}))
			must(t, checkpoint.Save(t.Context(), "{}"))
		})
	}
}

func TestWorkThatArrivesWhileAnEntityFallsAsleepIsKept(t *testing.T) {
	for _, dies := range []bool{false, true} {
		// After the last step, the stream is as good as gone. The worker then finds the record: see the test of a late worker.
		for step := 1; step < stepsToSleep; step++ {
			t.Run(strconv.Itoa(step)+"/"+strconv.FormatBool(dies), func(t *testing.T) {
				f := newSleeper(t, time.Minute)
				e, arm, _ := f.interrupted(step, func(bus *streams.Bus) {
					_, err := f.bus.JetStream().Publish(t.Context(), "rootstream.e1.rechecks.late", []byte("work"))
					must(t, err)
					if dies {
						die(bus)
					}
				})
				arm()
				if slept, err := e.FallAsleep(t.Context()); slept || (err != nil) != dies {
					t.Fatalf("got %v, %v", slept, err)
				}
				next := f.nextSession()
				if next.Asleep() || f.depth(streams.Rechecks) != 1 || f.checkpointOf(next).Position != "{}" {
					t.Error("the recheck or the checkpoint is gone")
				}
			})
		}
	}
}

func TestACaptureThatIsDeposedWhileItsEntityFallsAsleepLosesNothingUnnoticed(t *testing.T) {
	for step := 1; step <= stepsToSleep; step++ {
		t.Run(strconv.Itoa(step), func(t *testing.T) {
			f := newSleeper(t, time.Minute)
			var successor *streams.Entity
			frozen, arm, _ := f.interrupted(step, func(*streams.Bus) {
				successor = f.nextSession()
				must(t, successor.PublishWindow(t.Context(), &messages.Window{}))
			})
			arm()
			_, _ = frozen.FallAsleep(t.Context())
			// From the second step on, the capture is frozen just as it sends a deletion, which nothing can stop.
			deleted := min(step-1, 1)
			intact, err := successor.Intact(t.Context())
			must(t, err)
			if left := f.streamsOf(successor); left != 4-deleted || intact != (deleted == 0) {
				t.Errorf("%d streams are left, and intact is %v", left, intact)
			}
			if kept := f.checkpointOf(f.nextSession()).Position != ""; kept != intact {
				t.Errorf("intact is %v, and the checkpoint's being kept is %v", intact, kept)
			}
		})
	}
}

func TestALateWorkerAsksForASweepAndAcknowledgesNoLaterMessage(t *testing.T) {
	for _, wakes := range []bool{false, true} {
		t.Run("wakes="+strconv.FormatBool(wakes), func(t *testing.T) {
			f := newSleeper(t, ackWait)
			batch := &messages.Roots{Roots: []messages.Root{{Key: "[1]", ID: "1"}}}
			must(t, f.PublishRoots(t.Context(), 0, batch))
			late, acting, thawed := f.replica(), make(chan struct{}), make(chan struct{})
			var reporter countingReporter
			stop := f.background(func(ctx context.Context) error {
				return late.ConsumeRoots(ctx, 0, &reporter, func(ctx context.Context, delivery *streams.Delivery, _ *messages.Roots) error {
					select {
					case <-acting:
						return errFatal // This is the later message, which is to stay queued.
					default:
					}
					if err := delivery.BeginEffect(ctx); err != nil {
						return err
					}
					late.frozen.Lock()
					close(acting)
					<-thawed
					return nil
				})
			})
			<-acting
			// Stand in for another worker, and for the hour that its rechecks take.
			consumer, err := f.bus.JetStream().Consumer(t.Context(), f.StreamName(streams.Roots), "assembler-0")
			must(t, err)
			msg, err := consumer.Next(jetstream.FetchMaxWait(time.Minute))
			must(t, err)
			must(t, msg.DoubleAck(t.Context()))
			f.sleep()
			if wakes {
				must(t, f.PublishWindow(t.Context(), &messages.Window{}))
				must(t, f.PublishRoots(t.Context(), 0, batch))
			}
			late.frozen.Unlock()
			close(thawed)
			if !wakes {
				streamstest.Eventually(t, "a sweep is asked for", func() bool { return reporter.repairs.Load() > 0 })
				return
			}
			streamstest.Eventually(t, "the recheck is queued", func() bool { return reporter.now.Load() > 0 })
			_ = stop()
			roots, err := f.bus.JetStream().Stream(t.Context(), f.StreamName(streams.Roots))
			must(t, err)
			if state := roots.CachedInfo().State; state.Msgs != 1 || state.FirstSeq == 1 || reporter.repairs.Load() != 0 {
				t.Errorf("the lane is %+v, after %d repairs", state, reporter.repairs.Load())
			}
		})
	}
}

func TestWorkersRunOnlyWhileTheEntityIsAwake(t *testing.T) {
	// Workers look at the list of streams only every third of this ack wait, so it takes notices to start them.
	f := newSleeper(t, time.Hour)
	worker := f.bus.Entity("e1")
	var reporter countingReporter
	var running, handled atomic.Int32
	f.background(func(ctx context.Context) error {
		ended := make(chan struct{})
		worker.WhileAwake(ctx, &reporter, func(ctx context.Context) error {
			running.Add(1)
			defer running.Add(-1)
			return worker.ConsumeWindows(ctx, &reporter, func(context.Context, *streams.Delivery, *messages.Window) error {
				handled.Add(1)
				return nil
			})
		}, func() { close(ended) })
		<-ended
		return nil
	})
	for round := range int32(3) {
		must(t, f.PublishWindow(t.Context(), &messages.Window{}))
		streamstest.Eventually(t, "the worker has handled the window, and asks for another", func() bool {
			consumer, err := f.bus.JetStream().Consumer(t.Context(), f.StreamName(streams.Windows), "deriver")
			return err == nil && handled.Load() > round && consumer.CachedInfo().NumWaiting > 0
		})
		f.sleep()
		streamstest.Eventually(t, "the work has ended", func() bool { return running.Load() == 0 })
	}
	if failures := reporter.failures.Load(); failures > 0 {
		t.Errorf("%d failures", failures)
	}
}

func TestTheMostRecentlyActiveEntitiesStayAwake(t *testing.T) {
	f := newFixture(t, time.Minute)
	bus, err := streams.New(t.Context(), f.bus.Conn(), streams.Options{AckWait: 600 * time.Millisecond, KeepAwake: new(2)})
	must(t, err)
	var entities []*streams.Entity
	for i := range 4 {
		e := bus.Entity("many" + strconv.Itoa(i))
		must(t, e.Create(t.Context(), ""))
		must(t, f.checkpointOf(e).Save(t.Context(), "{}"))
		entities = append(entities, e)
	}
	asleep := func(want ...bool) func() bool {
		return func() bool {
			return slices.EqualFunc(entities, want, func(e *streams.Entity, want bool) bool { return e.Asleep() == want })
		}
	}
	if !asleep(false, false, true, true)() || f.streamsOf(entities[3]) != 0 {
		t.Fatal("the new entities past the second do not begin asleep")
	}
	for _, e := range entities {
		f.background(func(ctx context.Context) error { return e.SleepWhenIdle(ctx, nil, nil) })
		f.background(func(ctx context.Context) error {
			ignore := func(context.Context, *streams.Delivery, *messages.Window) error { return nil }
			return e.ConsumeWindows(ctx, new(countingReporter), ignore)
		})
	}
	for _, e := range entities {
		must(t, e.PublishWindow(t.Context(), &messages.Window{}))
	}
	streamstest.Eventually(t, "the two that were active first sleep", asleep(true, true, false, false))
}
