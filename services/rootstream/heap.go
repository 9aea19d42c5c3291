package main

import (
	"os"
	"runtime"
	"runtime/debug"
	"runtime/metrics"
	"time"
)

// leastHeadroom is the least that the heap may grow between two collections. A smaller heap may only double.
const leastHeadroom = 64 << 20

// gcPercent returns the percentage by which the heap may grow before the next collection. By default Go lets the heap
// double, to keep the cost of collecting in proportion. But that cost depends on the memory that holds pointers. Large
// documents hold none, so doubling the heap for them would only waste memory. Nor does a large heap of small objects double, as that
// of many entities is: what survives would be spread over twice the pages, which an idle process could not give back.
func gcPercent(live, withPointers uint64) int {
	headroom := max(leastHeadroom, withPointers/2, live/8)
	return int(min(100, 100*headroom/max(live, 1)))
}

// paceCollections sets gcPercent after each collection, unless GOGC is set.
func paceCollections() {
	if os.Getenv("GOGC") != "" {
		return
	}
	samples := []metrics.Sample{{Name: "/gc/heap/live:bytes"}, {Name: "/gc/scan/heap:bytes"}}
	var pace func(int)
	pace = func(current int) {
		metrics.Read(samples)
		next := gcPercent(samples[0].Value.Uint64(), samples[1].Value.Uint64())
		if next != current {
			debug.SetGCPercent(next)
		}
		// The next collection finds this object dead, and so calls pace again.
		runtime.AddCleanup(new(*byte), pace, next)
	}
	pace(100)
}

const (
	// trimEvery is how often the process looks for memory to give back.
	trimEvery = 10 * time.Second
	// quietAllocation is what even a small process may allocate in that time while it is idle.
	quietAllocation = 16 << 20
	// leastTrim is the least spare memory that is worth a collection.
	leastTrim = 32 << 20
)

// isQuiet reports whether a process has allocated so little that it counts as idle. Idle entities allocate too, so the bound grows
// with the heap.
func isQuiet(allocated, live uint64) bool { return allocated < max(quietAllocation, live/2) }

// worthTrimming reports whether a process is idle, and holds much more memory than its heap needs. An idle process collects rarely,
// and would keep room for its heap to double.
func worthTrimming(allocated, live, held uint64) bool {
	return isQuiet(allocated, live) && held > live+max(leastTrim, live/4)
}

// trimWhenIdle gives spare memory back to the system whenever the process is idle, unless GOGC is set.
func trimWhenIdle() {
	if os.Getenv("GOGC") != "" {
		return
	}
	samples := []metrics.Sample{
		{Name: "/gc/heap/allocs:bytes"}, {Name: "/gc/heap/live:bytes"},
		{Name: "/memory/classes/heap/objects:bytes"}, {Name: "/memory/classes/heap/free:bytes"},
	}
	var before uint64
	wasBusy := false
	for range time.Tick(trimEvery) {
		metrics.Read(samples)
		total, live := samples[0].Value.Uint64(), samples[1].Value.Uint64()
		allocated := total - before
		before = total
		if worthTrimming(allocated, live, samples[2].Value.Uint64()+samples[3].Value.Uint64()) {
			if wasBusy {
				runtime.GC() // Pooled buffers go only at the second collection, and a stack shrinks by half at each.
			}
			debug.FreeOSMemory()
			wasBusy = false
		}
		wasBusy = wasBusy || !isQuiet(allocated, live)
	}
}
