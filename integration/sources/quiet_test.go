package sources_test

import (
	"strings"
	"testing"
)

func TestCheckingABucketsPermissionsLeavesNothingInTheLogOfNATS(t *testing.T) {
	t.Parallel()
	p := newPipeline(t, postgres(t, keyed), "SELECT id, note FROM t").run()
	if log := p.Processes[0].Log(); strings.Contains(log, "Invalid JetStream request") {
		t.Fatal("NATS has logged an invalid request")
	}
}
