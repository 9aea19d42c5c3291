//go:build unix

package faults_test

import (
	"context"
	"errors"
	"fmt"
	"math/rand/v2"
	"net/http"
	"os"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/nats-io/nats.go/jetstream"

	"github.com/rootstream/rootstream/integration/rig"
)

const (
	// ackWait is short so that runs are. A busy machine then adds redeliveries of its own.
	ackWait = time.Second

	// The random writes change the shop's orders. They never touch the bulk
	// orders, all of one customer, so they cannot repair what a fault did to those.
	shopOrders = 150
	bulkOrders = 220
	bulk       = 1_000_000

	// laneMessages is the documented bound of a lane.
	laneMessages = 8
)

var services = []string{"capture", "deriver", "assembler", "writer", "control"}

// A run is one deployment, with one entity and the writes to its tables.
type run struct {
	*rig.Pipeline
	t      *testing.T
	random *rand.Rand
	fault  fault
	orders *rig.Entity
	writes *rig.Workload

	// source and target are nil where there is no network between.
	source, target link
	cluster        rig.Cluster
	disk           *rig.Disk
	entityID       string
	stopWrites     func() (changes int)

	// The feature sets underWay, which tells whether its work is in flight, and
	// what it does during the fault and after it, if anything.
	underWay      func(status) bool
	during, after func()
	inFlight      bool
}

func newRun(t *testing.T, s scenario) *run {
	r := &run{t: t, random: rand.New(rand.NewPCG(s.seed, 2)), fault: s.fault, orders: rig.Orders()}
	source := s.route.source(t).LoadShop(shopOrders)
	r.writes = source.Workload(s.seed, rig.ShopTables()...)
	source.Exec(fmt.Sprintf("INSERT INTO CUSTOMERS VALUES (%d, 'Bulk', NULL)", bulk))
	source.Exec(insertBulk(0, bulkOrders)...)
	if !s.route.sourceIsFile {
		proxy := rig.StartProxy(t, source.URL)
		source.URL, r.source = proxy.URL, proxy
	}
	target := rig.KV(t)
	if !s.route.ownNATS || !s.fault.ofNATS {
		target, r.target = s.route.target(t)
	}
	target.Destination(r.orders) // creates what has to exist

	options := rig.Options{AckWait: ackWait, Processes: []string{strings.Join(services, ",")}}
	if s.fault.deploy != nil {
		s.fault.deploy(r, &options)
	}
	r.Pipeline = rig.Deploy(t, options).Pipeline(source, target, r.orders)
	r.orders.Options["lanes"], r.Limits["maxBatchSize"] = 2, 40
	if s.fault.prepare != nil {
		s.fault.prepare(r)
	}
	return r
}

// insertBulk gives the statements that add the bulk orders after one number, up to another.
func insertBulk(after, last int) []string {
	return rig.Inserts("ORDERS", last-after, func(n int) string { return fmt.Sprintf("%d, 'BULK-%d', %d", bulk+after+n, after+n, bulk) })
}

// pause lets a seeded time pass, up to the longest. It varies when things happen, and nothing depends on it.
func (r *run) pause(longest time.Duration) {
	time.Sleep(time.Duration(r.random.Int64N(int64(longest))))
}

func (r *run) coin() bool { return r.random.IntN(2) == 0 }

func (r *run) startWrites() { r.stopWrites = r.writes.Flow(60*time.Millisecond, 20_000) }

// aim returns at a moment when status shows the feature's work in flight, unless that is over.
func (r *run) aim() {
	for range 200 {
		if r.inFlight = r.underWay(r.status()); r.inFlight {
			return
		}
		time.Sleep(5 * time.Millisecond)
	}
}

// call asks again for as long as the answer is that the server cannot give one now.
func (r *run) call(method, path, body string) (reply []byte) {
	r.t.Helper()
	rig.Eventually(r.t, func() string {
		var code int
		switch code, reply = r.Call(method, path, body); {
		case code == http.StatusServiceUnavailable:
			return fmt.Sprintf("%s: %d %s", path, code, reply)
		case code >= http.StatusBadRequest:
			r.t.Fatalf("%s: %d %s", path, code, reply)
		}
		return ""
	})
	return reply
}

func (r *run) command(nameAndQuery string) []byte {
	r.t.Helper()
	return r.call(http.MethodPost, "/pipelines/"+r.Name+"/commands/sync/"+nameAndQuery, "")
}

func (r *run) apply() {
	r.t.Helper()
	file, err := os.ReadFile(r.File())
	rig.Must(r.t, err)
	r.call(http.MethodPost, "/pipeline-files/apply?start=true&resync=true", string(file))
	r.entityID = r.status().EntityID
}

// limitRate slows snapshots and sweeps so that they outlast the fault. Zero lifts the limit.
func (r *run) limitRate(rowsPerSecond int) {
	r.t.Helper()
	if old, _ := r.Limits["snapshotRowsPerSecond"].(int); old != rowsPerSecond {
		r.Limits["snapshotRowsPerSecond"] = rowsPerSecond
		r.apply()
	}
}

// converge waits as a user would, and then the target must equal the oracle at once.
func (r *run) converge(e *rig.Entity) {
	r.t.Helper()
	if why := r.wait(e); why != "" {
		r.t.Fatalf("%s has not caught up: %s", e.Name, why)
	}
	if difference := r.Difference(e); difference != "" {
		r.t.Fatal(difference)
	}
}

// wait says why an entity has not caught up, or nothing.
func (r *run) wait(e *rig.Entity) string {
	r.t.Helper()
	reply := r.command(fmt.Sprintf("wait?entity=%s&timeoutSeconds=%.0f", e.Name, rig.Patience.Seconds()))
	if rig.Decode[struct{ Done bool }](r.t, reply).Done {
		return ""
	}
	return string(reply)
}

type status struct {
	rig.Status
	Sweep    string
	FanOuts  int
	Snapshot *struct {
		Roots    int
		Finished time.Time
	}
	Queues []struct {
		Stage           string
		Messages, Bytes int
	}
}

func (s status) queued(stages ...string) (messages int) {
	for _, queue := range s.Queues {
		if slices.Contains(stages, queue.Stage) {
			messages += queue.Messages
		}
	}
	return messages
}

func (r *run) status() status {
	r.t.Helper()
	reply := r.call(http.MethodGet, "/pipelines/"+r.Name+"/entities-status?entity="+r.orders.Name, "")
	return rig.Decode[struct{ Entities []status }](r.t, reply).Entities[0]
}

func (r *run) await(what string, holds func(status) bool) {
	r.t.Helper()
	rig.Eventually(r.t, func() string {
		s := r.status()
		if s.State == "FAILED" {
			r.t.Fatalf("the entity has failed: %+v", s.Error)
		}
		if holds(s) {
			return ""
		}
		return fmt.Sprintf("until %s; the entity is %s, %+v", what, s.State, s.Error)
	})
}

func (r *run) awaitState(state string) {
	r.t.Helper()
	r.await("it is "+state, func(s status) bool { return s.State == state })
}

func (r *run) streamName(stage string) string { return "RS_" + r.entityID + "_" + stage }

// jetStream connects for the rest of the test.
func (r *run) jetStream() jetstream.JetStream {
	js := r.JetStream()
	r.t.Cleanup(js.Conn().Close)
	return js
}

// stream waits for one of the entity's streams to exist and answer.
func (r *run) stream(js jetstream.JetStream, stage string) (stream jetstream.Stream) {
	r.t.Helper()
	rig.Until(r.t, "the stream "+stage+" answers", func() bool {
		ctx, cancel := context.WithTimeout(r.t.Context(), 2*time.Second)
		defer cancel()
		var err error
		stream, err = js.Stream(ctx, r.streamName(stage))
		return err == nil
	})
	return stream
}

// loseStream deletes one of the entity's streams. If the entity sleeps, it loses the record of that instead.
func (r *run) loseStream(js jetstream.JetStream, stage string) {
	r.t.Helper()
	ctx := r.t.Context()
	if err := js.DeleteStream(ctx, r.streamName(stage)); !errors.Is(err, jetstream.ErrStreamNotFound) {
		rig.Must(r.t, err)
	}
	records, err := js.KeyValue(ctx, "rootstream_sleep")
	rig.Must(r.t, err)
	record, err := records.Get(ctx, r.entityID)
	rig.Must(r.t, err)
	if rig.Decode[struct{ Asleep bool }](r.t, record.Value()).Asleep {
		rig.Must(r.t, records.Delete(ctx, r.entityID))
	}
}

// awaitRechecks returns when no recheck is queued or in a lane, but for the late ones.
// On a busy machine the snapshot's batches are redelivered, and so are their rechecks.
func (r *run) awaitRechecks() {
	r.t.Helper()
	js := r.jetStream()
	for {
		rechecks := r.stream(js, "RECHECKS")
		for _, delay := range []string{"soon", "now"} {
			rig.Until(r.t, "the rechecks are taken", func() bool {
				_, err := rechecks.GetLastMsgForSubject(r.t.Context(), "rootstream."+r.entityID+".rechecks."+delay)
				return errors.Is(err, jetstream.ErrMsgNotFound)
			})
		}
		r.wait(r.orders)
		if r.stream(js, "RECHECKS").CachedInfo().State.LastSeq == rechecks.CachedInfo().State.LastSeq {
			return
		}
	}
}
