package main

import "testing"

func TestOnlyALargeHeapIsCollectedSooner(t *testing.T) {
	for _, c := range []struct {
		liveMiB, withPointersMiB uint64
		want                     int
	}{{0, 0, 100}, {60, 5, 100}, {256, 10, 25}, {256, 64, 25}, {1024, 600, 29}, {4096, 10, 12}} {
		if got := gcPercent(c.liveMiB<<20, c.withPointersMiB<<20); got != c.want {
			t.Errorf("%+v: got %d", c, got)
		}
	}
}

func TestOnlyAnIdleProcessWithMuchToSpareIsTrimmed(t *testing.T) {
	const mib = 1 << 20
	for name, c := range map[string]struct {
		allocated, live, held uint64
		want                  bool
	}{
		"idle after work":               {mib, 130 * mib, 260 * mib, true},
		"with many idle entities":       {30 * mib, 130 * mib, 200 * mib, true},
		"busy":                          {500 * mib, 130 * mib, 260 * mib, false},
		"small":                         {mib, 20 * mib, 40 * mib, false},
		"large, with little of it free": {mib, 1000 * mib, 1100 * mib, false},
	} {
		if got := worthTrimming(c.allocated, c.live, c.held); got != c.want {
			t.Errorf("%s: got %v", name, got)
		}
	}
}
