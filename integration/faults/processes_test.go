//go:build unix

package faults_test

import (
	"errors"
	"fmt"
	"net/http"
	"slices"
	"strings"
	"time"

	"github.com/nats-io/nats.go/jetstream"

	"github.com/rootstream/rootstream/integration/rig"
)

// inputOf names the stream that a service consumes. A capture holds a lease instead.
var inputOf = map[string]string{"deriver": "WINDOWS", "assembler": "ROOTS", "writer": "DOCS"}

// apart runs one service in the first process, and the others in a second.
func apart(service string) func(*run, *rig.Options) {
	return func(_ *run, o *rig.Options) {
		others := slices.DeleteFunc(slices.Clone(services), func(s string) bool { return s == service })
		o.Processes = []string{service, strings.Join(others, ",")}
	}
}

func twoReplicas(_ *run, o *rig.Options) { o.Processes = append(o.Processes, o.Processes[0]) }

func inLanes(service string) bool { return service == "assembler" || service == "writer" }

func killed(service string) fault {
	return fault{name: "kill-" + service, deploy: apart(service), needsLanes: inLanes(service), strike: func(r *run) strike {
		victim := r.Processes[0]
		takenOver := r.freezeAtWork(victim)
		victim.Kill()
		return strike{heal: func() {}, felt: func() bool {
			victim.Start()
			return takenOver(victim)
		}}
	}}
}

// frozen lets another replica take the work over. The frozen one goes on either
// while writes still flow, or when all that it had is out of date and no write will follow.
func frozen(service string) fault {
	return fault{name: "freeze-" + service, deploy: apart(service), needsLanes: inLanes(service), strike: func(r *run) strike {
		victim := r.Processes[0]
		takenOver := r.freezeAtWork(victim)
		s := strike{felt: func() bool { return takenOver(r.Add(service)) }, heal: victim.Thaw}
		late := r.coin()
		if late {
			s.heal = func() {}
		}
		s.aftermath = func() {
			if late {
				r.Source.Exec("UPDATE ORDERS SET ORDER_NO = 'after the freeze'")
				r.converge(r.orders)
				victim.Thaw()
				time.Sleep(ackWait / 2)
			}
			r.awaitState("RUNNING")
			victim.Stop() // so that it has no effect left to make
		}
		return s
	}}
}

// freezeAtWork freezes the only replica of a service at a moment when it holds
// work. The result waits for a successor, and reports whether that got the same work.
func (r *run) freezeAtWork(victim *rig.Process) (takenOver func(successor *rig.Process) bool) {
	if victim.Services == "capture" {
		r.freezeOutsideWrites(victim)
		return func(successor *rig.Process) bool {
			rig.Until(r.t, "another capture reads the log", func() bool { return successor.Metric("rootstream_datamodel_window_changes_total") > 0 })
			return true
		}
	}
	input := r.stream(r.jetStream(), inputOf[victim.Services])
	var held *jetstream.ConsumerInfo
	for {
		victim.Freeze()
		time.Sleep(10 * time.Millisecond) // for an acknowledgement that it has sent to arrive
		for consumer := range input.ListConsumers(r.t.Context()).Info() {
			if consumer.NumAckPending > 0 {
				held = consumer
			}
		}
		if held != nil {
			r.aim()
			break
		}
		victim.Thaw()
		r.pause(30 * time.Millisecond)
	}
	return func(successor *rig.Process) bool {
		redelivered := func() bool { return successor.Metric("rootstream_redeliveries_total") > 0 }
		rig.Until(r.t, "the message is delivered again, or done", func() bool {
			consumer, err := input.Consumer(r.t.Context(), held.Name)
			asleep := errors.Is(err, jetstream.ErrStreamNotFound) || errors.Is(err, jetstream.ErrConsumerNotFound)
			return redelivered() || asleep || err == nil && consumer.CachedInfo().Delivered.Stream > held.Delivered.Stream
		})
		return redelivered()
	}
}

// freezeOutsideWrites avoids the moments when a capture prunes SQLite's log.
// Any process that freezes with that file's write lock stops the test's own writes.
func (r *run) freezeOutsideWrites(capture *rig.Process) {
	if r.Source.Type == rig.TypeSQLite {
		lock, err := r.Source.DB.Begin()
		rig.Must(r.t, err)
		defer func() { rig.Must(r.t, lock.Rollback()) }()
	}
	capture.Freeze()
}

// killControl does so in the middle of a request that waits for the entity.
func killControl(r *run) strike {
	control := r.Processes[0]
	address := fmt.Sprintf("%s/pipelines/%s/commands/sync/wait", control.URL, r.Name)
	request, err := http.NewRequestWithContext(r.t.Context(), http.MethodPost, address, nil)
	rig.Must(r.t, err)
	request.Header.Set("Authorization", "Bearer "+rig.Token)
	cutShort := make(chan bool, 1)
	go func() {
		reply, err := http.DefaultClient.Do(request)
		if err == nil {
			_ = reply.Body.Close()
		}
		cutShort <- err != nil
	}()
	r.pause(20 * time.Millisecond)
	control.Kill()
	return strike{felt: func() bool { return <-cutShort }, heal: control.Start}
}

// killAll takes the embedded NATS server down with every service.
func killAll(r *run) strike {
	r.Processes[0].Kill()
	return strike{felt: func() bool { return true }, heal: func() {
		r.Processes[0].Start()
		if logged(r.Processes[0], damageFound)() {
			r.t.Error("a kill alone was taken for damage")
		}
	}}
}

// addAndRemoveReplicas replaces the only process by two others, and then one of those.
func addAndRemoveReplicas(r *run) strike {
	first, all := r.Processes[0], strings.Join(services, ",")
	second := r.Add(all)
	working := func(p *rig.Process) {
		r.await("a new replica shares the work", func(s status) bool {
			return p.Metric("rootstream_write_seconds_count") > 0 || s.State == "HELD"
		})
	}
	working(second)
	return strike{heal: second.Stop, felt: func() bool {
		first.Stop()
		working(r.Add(all))
		return true
	}}
}
