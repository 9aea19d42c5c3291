package pipelinefile_test

import (
	"testing"

	"github.com/rootstream/rootstream/services/control/pipelinefile"
)

func TestASizeIsReadAsPeopleTypeItAndWrittenBackExactly(t *testing.T) {
	sizes := map[pipelinefile.Size]int64{
		"1GiB": 1 << 30, "500MB": 500e6, "64 KiB": 65536, " 1.5 gib ": 3 << 29, "2g": 2e9, "256Mi": 256 << 20, "65537": 65537, "70000 B": 70000,
		"1,000,000": 1e6, "1_048_576": 1 << 20, "1PiB": 1 << 50,
		"": 0, "0": 0, "65535": 0, "64KB": 0, "-1GiB": 0, "1,5GB": 0, "0,500GB": 0, "1 GiB 2": 0, "GiB": 0, "lots": 0, "2PiB": 0,
		"99999999999999999999999": 0,
	}
	for size, want := range sizes {
		if got, ok := size.Bytes(); got != want || ok != (want > 0) {
			t.Errorf("%q is %d (%v), want %d", size, got, ok, want)
		}
		if again, _ := pipelinefile.SizeOf(want).Bytes(); again != want {
			t.Errorf("%d is written as %q", want, pipelinefile.SizeOf(want))
		}
	}
}
