//go:build unix

package faults_test

import (
	"github.com/rootstream/rootstream/integration/rig"
)

func restartNATS(r *run) strike {
	r.NATS.Stop()
	return strike{heal: r.NATS.Start, felt: func() bool {
		rig.Until(r.t, "the loss is noticed", logged(r.Processes[0], "lost the connection to NATS"))
		r.pause(2 * ackWait) // leases and messages may or may not run out
		return true
	}}
}

func onCluster(r *run, o *rig.Options) {
	r.cluster = rig.StartCluster(r.t)
	// An election takes seconds, and leases should not all be lost to a busy machine.
	o.NATS, o.AckWait = r.cluster.URL(), 3*ackWait
}

// loseNode stops the leader of one of the entity's streams. The entity has to
// catch up on the two nodes that are left, before the third comes back.
func loseNode(r *run) strike {
	stream := r.stream(r.jetStream(), []string{"WINDOWS", "ROOTS", "DOCS"}[r.random.IntN(3)])
	leader := r.cluster[stream.CachedInfo().Cluster.Leader]
	if leader == nil {
		return loseNode(r)
	}
	leader.Stop()
	return strike{felt: func() bool { return true }, heal: func() {}, aftermath: leader.Start}
}

// neverAsleep is for a fault that changes the settings of streams, which must then not be deleted.
func neverAsleep(_ *run, o *rig.Options) { o.Env = append(o.Env, "ROOTSTREAM_KEEP_AWAKE=16") }

// fillStreams takes the target down until the lanes are full and push back on
// the windows. Their stream is made small enough to fill too, and so is that of
// the rechecks, for which a sweep then has to stand in.
func fillStreams(r *run) strike {
	js, process := r.jetStream(), r.Processes[0]
	// A capture that is still setting the entity up publishes too little to fill anything.
	captured := func() float64 { return process.Metric("rootstream_datamodel_window_changes_total") }
	for range 2 {
		before := captured()
		rig.Until(r.t, "the log is being read", func() bool { return captured() > before })
	}
	r.aim()
	const unlimited = 1 << 40
	leaveRoom := func(stage string, messages int64) (limit int64) {
		info := r.stream(js, stage).CachedInfo()
		info.Config.MaxMsgs = int64(info.State.Msgs) + messages
		_, err := js.UpdateStream(r.t.Context(), info.Config)
		rig.Must(r.t, err)
		return info.Config.MaxMsgs
	}
	// A limit below what is queued would drop the excess, so nothing may be added meanwhile.
	r.freezeOutsideWrites(process)
	windows := leaveRoom("WINDOWS", 3)
	leaveRoom("RECHECKS", 2)
	process.Thaw()
	r.target.Down()
	heal := func() {
		r.target.Heal()
		r.pause(ackWait)
		leaveRoom("WINDOWS", unlimited)
	}
	return strike{heal: heal, felt: func() bool {
		rig.Until(r.t, "the windows' stream is full", func() bool { return int64(r.stream(js, "WINDOWS").CachedInfo().State.Msgs) == windows })
		return true
	}}
}
