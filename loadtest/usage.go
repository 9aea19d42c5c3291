package main

import (
	"bytes"
	"fmt"
	"os"
	"path/filepath"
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
func peakMiB(t *session, pid int) float64 { return statusMiB(t, pid, "VmHWM:") }

func residentMiB(t *session, pid int) float64 { return statusMiB(t, pid, "VmRSS:") }

func statusMiB(t *session, pid int, field string) float64 {
	_, rest, _ := strings.Cut(proc(t, pid, "status"), field)
	kib, err := strconv.ParseFloat(strings.Fields(rest)[0], 64)
	rig.Must(t, err)
	return kib / 1024
}

// processorTime is what a process and all its children, living or ended, have used.
func processorTime(t *session, pid int) (total time.Duration) {
	files, err := filepath.Glob("/proc/[0-9]*/stat")
	rig.Must(t, err)
	for _, file := range files {
		stat, err := os.ReadFile(file)
		if err != nil {
			continue // it has ended
		}
		own, _, _ := strings.Cut(string(stat), " ")
		fields := strings.Fields(string(stat[bytes.LastIndexByte(stat, ')')+1:]))
		if parent := fields[1]; own != strconv.Itoa(pid) && parent != strconv.Itoa(pid) {
			continue
		}
		total += sumOfTicks(t, fields[11:15])
	}
	return total
}

// commandsTime is what the processes that the load test has run to their end have used.
func commandsTime(t *session) time.Duration {
	stat := proc(t, os.Getpid(), "stat")
	return sumOfTicks(t, strings.Fields(stat[strings.LastIndexByte(stat, ')')+1:])[13:15])
}

func sumOfTicks(t *session, fields []string) (total time.Duration) {
	const tick = 10 * time.Millisecond
	for _, field := range fields {
		ticks, err := strconv.Atoi(field)
		rig.Must(t, err)
		total += time.Duration(ticks) * tick
	}
	return total
}

// ticks count the time of all processors since the machine started.
type ticks struct{ all, stolen int }

func readTicks(t *session) ticks {
	stat, err := os.ReadFile("/proc/stat")
	rig.Must(t, err)
	var now ticks
	for _, field := range strings.Fields(string(stat))[1:9] { // the last of these is the stolen time
		now.stolen, err = strconv.Atoi(field)
		rig.Must(t, err)
		now.all += now.stolen
	}
	return now
}

func (now ticks) stolenSince(before ticks) float64 {
	return 100 * float64(now.stolen-before.stolen) / float64(max(now.all-before.all, 1))
}

// A cost is the time that some work took, and the processor time of each party to it.
type cost struct {
	took, own, source, target time.Duration
}

func (c cost) all() time.Duration { return c.own + c.source + c.target }

// costOf measures work on the shop's first process and its two clusters.
func (s *shop) costOf(work func()) cost {
	used := func() cost {
		return cost{
			own:    processorTime(s.t, s.Processes[0].PID()),
			source: processorTime(s.t, s.sourcePID),
			target: processorTime(s.t, s.targetPID),
		}
	}
	before := used()
	took := timed(work)
	after := used()
	return cost{took, after.own - before.own, after.source - before.source, after.target - before.target}
}

// each gives the processor time for each of that many documents or transactions.
func (c cost) each(count int) string {
	micros := func(d time.Duration) float64 { return float64(d.Microseconds()) / float64(count) }
	return fmt.Sprintf("µs each: Rootstream %.0f, source %.0f, target %.0f", micros(c.own), micros(c.source), micros(c.target))
}
