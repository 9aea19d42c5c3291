//go:build unix

package faults_test

import (
	"strings"
	"time"

	"github.com/rootstream/rootstream/integration/rig"
)

// A fault knows nothing of the feature that it meets.
type fault struct {
	name string
	// deploy changes the usual deployment, of one process and a NATS server.
	deploy func(*run, *rig.Options)
	// prepare changes the source and the pipeline before the feature begins.
	prepare func(*run)
	strike  func(*run) strike

	needsSourceLink bool
	// needsLanes is set if only batches in the lanes can feel it.
	needsLanes bool
	// ofNATS is set if it strikes the product's NATS, which a KV target then shares.
	ofNATS bool
	// losesDocuments is set if it takes documents from the target, so that the guard has none to keep.
	losesDocuments bool
}

// A strike is a fault that is in place.
type strike struct {
	// felt waits for the product to show that it has met the fault. It is false
	// if the work turns out to have slipped past.
	felt func() bool
	heal func()
	// aftermath, if set, comes when the target is right again, and it must be right after it too.
	aftermath func()
}

var faults = []fault{
	killed("capture"), killed("deriver"), killed("assembler"), killed("writer"),
	{name: "kill-control", deploy: apart("control"), strike: killControl},
	{name: "kill-all", deploy: embedded, strike: killAll, ofNATS: true},
	frozen("capture"), frozen("deriver"), frozen("assembler"), frozen("writer"),
	{name: "replicas", strike: addAndRemoveReplicas, needsLanes: true},
	{name: "nats-restart", deploy: twoReplicas, strike: restartNATS, ofNATS: true},
	{name: "nats-node-lost", deploy: onCluster, strike: loseNode, ofNATS: true},
	{name: "source-down", strike: func(r *run) strike { return down(r, r.source, "SOURCE_UNAVAILABLE") }, needsSourceLink: true},
	{name: "source-slow", strike: func(r *run) strike { return slow(r, r.source) }, needsSourceLink: true},
	{name: "source-cut", strike: func(r *run) strike { return cut(r, r.source) }, needsSourceLink: true},
	{name: "target-down", strike: func(r *run) strike { return down(r, r.target, "TARGET_UNAVAILABLE") }},
	{name: "target-slow", strike: func(r *run) strike { return slow(r, r.target) }},
	{name: "target-cut", strike: func(r *run) strike { return cut(r, r.target) }},
	{name: "target-lost", strike: loseTarget, losesDocuments: true},
	{name: "full-streams", deploy: neverAsleep, strike: fillStreams, needsLanes: true},
	{name: "store-damaged", deploy: embedded, strike: damageStore, ofNATS: true},
	{name: "disk-full", deploy: onSmallDisk, strike: fillDisk, ofNATS: true},
	{name: "wipe-behind-backlog", prepare: withSpareOrders, strike: wipeBehindBacklog, needsLanes: true},
	ofReader("kill-reader", killed("capture")), ofReader("freeze-reader", frozen("capture")),
}

// down also holds status to the truth.
func down(r *run, l link, code string) strike {
	l.Down()
	return strike{heal: l.Heal, felt: func() bool {
		r.await("status shows "+code, func(s status) bool {
			return s.State == "HELD" || s.State == "DEGRADED" && s.Error.Code == code
		})
		return true
	}}
}

// slow makes single replies, or at least whole batches, take longer than the ack wait.
func slow(r *run, l link) strike {
	l.Slow(ackWait/3 + time.Duration(r.random.Int64N(int64(ackWait))))
	return strike{heal: l.Heal, felt: func() bool {
		time.Sleep(2 * ackWait)
		return troubled(r, l, 2)
	}}
}

func cut(r *run, l link) strike {
	l.Heal()
	before := l.Troubled()
	l.Cut(5 + r.random.IntN(20))
	return strike{heal: l.Heal, felt: func() bool { return troubled(r, l, before+4) }}
}

// troubled waits for that many troubled replies. A held entity asks too little for that.
func troubled(r *run, l link, replies int) bool {
	r.await("enough replies are troubled", func(s status) bool { return l.Troubled() >= replies || s.State == "HELD" && l.Troubled() > 0 })
	return true
}

func logged(p *rig.Process, text string) func() bool {
	return func() bool { return strings.Contains(p.Log(), text) }
}
