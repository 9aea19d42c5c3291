//go:build unix

package faults_test

import (
	"net/http"
	"path/filepath"

	"github.com/rootstream/rootstream/integration/rig"
)

const damageFound = "a stream of the data directory is damaged"

func embedded(_ *run, o *rig.Options) { o.Processes = nil }

// damageStore kills the process, and spoils a file of one of the entity's queues or of the change stream before it is back.
func damageStore(r *run) strike {
	process := r.Processes[0]
	process.Kill()
	var files []string
	for _, stream := range []string{r.streamName("WINDOWS"), r.streamName("ROOTS"), r.streamName("DOCS"), "RS_*_CHANGES"} {
		for _, pattern := range []string{"msgs/*.blk", "obs/*/o.dat"} {
			if file := rig.LargestFile(r.t, filepath.Join(rig.StreamDir(r.DataDir(), stream), pattern)); file != "" {
				files = append(files, file)
			}
		}
	}
	if len(files) > 0 {
		damage := []rig.Damage{rig.WrongByte, rig.CutShort, rig.Removed}[r.random.IntN(3)]
		file := files[r.random.IntN(len(files))]
		if filepath.Base(file) == "o.dat" {
			damage = rig.CutShort // the others often cost nothing there
		}
		damage(r.t, file)
	}
	return strike{heal: func() {}, felt: func() bool {
		process.Start()
		return logged(process, damageFound)()
	}}
}

func onSmallDisk(r *run, o *rig.Options) {
	r.disk = rig.SmallDisk(r.t)
	o.Processes, o.DataDir = nil, r.disk.Dir
}

// fillDisk also holds status and /readyz to the truth.
func fillDisk(r *run) strike {
	readyzIs := func(want int) bool {
		code, _ := r.Processes[0].Ready()
		return code == want
	}
	r.disk.Fill()
	heal := func() {
		r.disk.Free()
		rig.Until(r.t, "the process is ready again", func() bool { return readyzIs(http.StatusOK) })
	}
	return strike{heal: heal, felt: func() bool {
		rig.Until(r.t, "the process is not ready", func() bool {
			r.disk.Fill() // a queue that has been worked off gives room back
			return readyzIs(http.StatusServiceUnavailable)
		})
		r.await("status shows the full disk", func(s status) bool {
			return s.State == "HELD" || s.State == "DEGRADED" && s.Error.Code == "STORE_UNWRITABLE"
		})
		return true
	}}
}
