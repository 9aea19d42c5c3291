package natskv_test

import (
	"context"
	"testing"
	"time"

	"github.com/rootstream/rootstream/integration/rig"
	"github.com/rootstream/rootstream/services/internal/model"
	"github.com/rootstream/rootstream/services/internal/target/natskv"
)

// The client library applies its own timeout only where the caller has no deadline.
func TestOpeningDoesNotWaitOutItsDeadlineForAReplyThatWasLost(t *testing.T) {
	t.Parallel()
	proxy := rig.StartProxy(t, rig.StartNATS(t).URL())
	to := must(natskv.Opener(nil)(model.Target{URL: proxy.URL, Password: rig.NATSToken}))
	defer to.Close()
	rig.Must(t, to.Prepare(t.Context(), specOf("orders")))

	ctx, cancel := context.WithTimeout(t.Context(), time.Minute)
	defer cancel()
	proxy.Cut(1)
	if _, err := to.Open(ctx, specOf("orders")); !model.HasCode(err, model.TargetUnavailable) || ctx.Err() != nil {
		t.Errorf("got %v, and the deadline says %v", err, ctx.Err())
	}
}
