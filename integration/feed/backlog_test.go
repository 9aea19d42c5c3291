package feed_test

import (
	"crypto/rand"
	"strings"
	"testing"

	"github.com/rootstream/rootstream/integration/rig"
)

func TestAFeedIsWarnedBeforeMaxBacklogBytesAndStopsPastIt(t *testing.T) {
	t.Parallel()
	source, e := rig.SQLite(t), table("codes", "id")
	source.Exec("CREATE TABLE codes (id text NOT NULL PRIMARY KEY)")
	insert := func() {
		source.Exec(rig.Inserts("codes", 1400, func(int) string { return "'" + rand.Text() + "'" })...)
	}
	p := toFeed(t, rig.Options{}, source, e)
	p.Limits["maxBacklogBytes"] = "64KiB"
	p.Apply()
	p.Converge()
	p.Run("stop", p.Of(e))

	insert()
	rig.Until(t, "the feed is warned", func() bool { return len(p.Notified("RETENTION_RUNNING_OUT")) > 0 })
	insert()
	rig.Until(t, "the loss is notified", func() bool { return len(p.Notified("REBUILD_REQUIRED")) > 0 })
	p.Run("start", p.Of(e))
	issue := p.Await(e, "FAILED", "REBUILD_REQUIRED").Error
	if !strings.Contains(issue.Message, "maxBacklogBytes") || !strings.Contains(issue.Hint, "start --snapshot --empty-first") {
		t.Fatalf("%+v", issue)
	}
	p.Run("start", p.Of(e), "--snapshot", "--empty-first", "--yes")
	p.Converge()
}
