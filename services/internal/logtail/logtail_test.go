package logtail

import (
	"fmt"
	"strings"
	"testing"
)

func TestTailKeepsTheLastWholeLines(t *testing.T) {
	var tail Tail
	const lines = 200_000
	for n := range lines {
		fmt.Fprintf(&tail, "line %d\n", n)
		if len(tail.text) > maxBytes {
			t.Fatalf("%d bytes are kept after line %d", len(tail.text), n)
		}
	}
	kept := strings.Split(strings.TrimSuffix(string(tail.text), "\n"), "\n")
	if len(kept) < 10_000 {
		t.Fatalf("only %d lines are kept", len(kept))
	}
	for i, line := range kept {
		if want := fmt.Sprint("line ", lines-len(kept)+i); line != want {
			t.Fatalf("got %q, want %q", line, want)
		}
	}
}
