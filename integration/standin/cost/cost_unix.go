//go:build unix

// Package cost reports what a benchmark's own process spends on each row. That
// is the connector's and its driver's cost if the server is in another process:
// a real one, or the stand-ins under `go run ./integration/standin`.
package cost

import (
	"runtime"
	"syscall"
	"testing"
)

// PerRow runs a benchmark's loop over a batch of so many rows.
func PerRow(b *testing.B, rows int, batch func()) {
	b.Helper()
	before := spent(b)
	for b.Loop() {
		batch()
	}
	for unit, after := range spent(b) {
		b.ReportMetric((after-before[unit])/float64(b.N*rows), unit)
	}
}

func spent(b *testing.B) map[string]float64 {
	var usage syscall.Rusage
	if err := syscall.Getrusage(syscall.RUSAGE_SELF, &usage); err != nil {
		b.Fatal(err)
	}
	var memory runtime.MemStats
	runtime.ReadMemStats(&memory)
	return map[string]float64{
		"cpu-ns/row": float64(usage.Utime.Nano() + usage.Stime.Nano()),
		"allocs/row": float64(memory.Mallocs),
		"B/row":      float64(memory.TotalAlloc),
	}
}
