package main

import (
	"fmt"
	"os"
	"strconv"
	"strings"
	"time"

	"github.com/rootstream/rootstream/integration/rig"
)

func proc(t *session, pid int, file string) string {
	data, err := os.ReadFile(fmt.Sprintf("/proc/%d/%s", pid, file))
	if err != nil {
		t.Fatalf("memory and processor time are read from Linux's /proc: %v", err)
	}
	return string(data)
}

// peakMiB is the most memory that a process has had resident.
func peakMiB(t *session, pid int) float64 {
	_, rest, _ := strings.Cut(proc(t, pid, "status"), "VmHWM:")
	kib, err := strconv.ParseFloat(strings.Fields(rest)[0], 64)
	rig.Must(t, err)
	return kib / 1024
}

// processorTime is what some processes have used, in user and kernel mode.
func processorTime(t *session, pids ...int) (total time.Duration) {
	const tick = 10 * time.Millisecond
	for _, pid := range pids {
		stat := proc(t, pid, "stat")
		for _, field := range strings.Fields(stat[strings.LastIndexByte(stat, ')')+1:])[11:13] {
			ticks, err := strconv.Atoi(field)
			rig.Must(t, err)
			total += time.Duration(ticks) * tick
		}
	}
	return total
}
