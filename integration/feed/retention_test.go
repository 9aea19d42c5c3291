package feed_test

import (
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"

	"github.com/rootstream/rootstream/integration/rig"
)

const (
	runningOut = "RETENTION_RUNNING_OUT"
	exceeded   = "RETENTION_EXCEEDED_RESYNC_REQUIRED"
)

func editStream(t *testing.T, p *rig.Pipeline, change func(*jetstream.StreamConfig)) {
	t.Helper()
	js, stream := streamOf(t, p)
	config := stream.CachedInfo().Config
	change(&config)
	_, err := js.UpdateStream(t.Context(), config)
	rig.Must(t, err)
}

func keepFor(t *testing.T, p *rig.Pipeline, age time.Duration) {
	t.Helper()
	editStream(t, p, func(c *jetstream.StreamConfig) { c.MaxAge, c.Duplicates = age, 100*time.Millisecond })
}

// expire has all DML messages reach the stream's age limit.
func expire(t *testing.T, p *rig.Pipeline, e *rig.Entity) {
	t.Helper()
	keepFor(t, p, 100*time.Millisecond)
	rig.Until(t, "the data has expired", func() bool { return len(consume(t, p.Deployment, e).records) == 0 })
	keepFor(t, p, time.Hour)
}

func TestAConsumerThatHasLostRecordsKeepsTheFeedFromGreen(t *testing.T) {
	t.Parallel()
	p, e := smallFeed(t, nil)
	_, stream := streamOf(t, p)
	_, err := stream.CreateConsumer(t.Context(), jetstream.ConsumerConfig{Durable: "loader", FilterSubject: "feed.shop.items"})
	rig.Must(t, err)
	degraded := func() {
		t.Helper()
		p.Wait()
		expire(t, p, e)
		if result := p.Try("wait", p.Of(e)); result.Status != 1 || !strings.Contains(result.Out+result.Err, exceeded) {
			t.Fatalf("wait: %+v", result)
		}
		hint := p.Await(e, "DEGRADED", exceeded).Error.Hint
		if !strings.Contains(hint, "start --snapshot --empty-first") || !strings.Contains(hint, "nats consumer rm FEED_shop loader") {
			t.Fatalf("the hint is %q", hint)
		}
	}
	degraded()
	equal(t, "notifications", len(p.Notified(exceeded)), 1)
	p.Run("start", p.Of(e), "--snapshot", "--empty-first", "--yes")
	p.Converge()
	p.Await(e, "RUNNING", "")

	degraded()
	rig.Must(t, stream.DeleteConsumer(t.Context(), "loader"))
	p.Wait()
	p.Await(e, "RUNNING", "")
}

func TestAConsumerThatIsCreatedAfterRecordsHaveExpiredKeepsTheFeedFromGreen(t *testing.T) {
	t.Parallel()
	p, e := smallFeed(t, nil)
	_, stream := streamOf(t, p)
	create := func(config jetstream.ConsumerConfig) {
		_, err := stream.CreateConsumer(t.Context(), config)
		rig.Must(t, err)
	}
	expire(t, p, e)
	create(jetstream.ConsumerConfig{Name: "viewer", InactiveThreshold: time.Hour})
	create(jetstream.ConsumerConfig{Durable: "alerts", DeliverPolicy: jetstream.DeliverNewPolicy})
	p.Wait()

	create(jetstream.ConsumerConfig{Durable: "loader", FilterSubject: "feed.shop.items"})
	equal(t, "the exit status of wait", p.Try("wait", p.Of(e)).Status, 1)
	issue := p.Await(e, "DEGRADED", exceeded).Error
	if !strings.HasSuffix(issue.Message, "the consumer loader") || !strings.Contains(issue.Hint, "start --snapshot --empty-first") {
		t.Fatalf("the issue is %+v", issue)
	}
	p.Run("start", p.Of(e), "--snapshot", "--empty-first", "--yes")
	p.Converge()
	create(jetstream.ConsumerConfig{Durable: "second"})
	p.Wait()
	p.Await(e, "RUNNING", "")
	equal(t, "truncate records", truncates(t, p, e), 1)
}

func TestAFeedsConsumersAreForgottenWithTheFeed(t *testing.T) {
	t.Parallel()
	p, e := smallFeed(t, nil)
	_, stream := streamOf(t, p)
	_, err := stream.CreateConsumer(t.Context(), jetstream.ConsumerConfig{Durable: "loader"})
	rig.Must(t, err)
	p.Wait()
	expire(t, p, e)
	p.Await(e, "DEGRADED", exceeded)

	p.Target = rig.KV(t)
	p.Run("apply", "-f", p.File(), "--resync", "--yes")
	p.Wait()
	p.Await(e, "RUNNING", "")
}

func TestUnreadRecordsThatAreRunningOutDrawAWarningAlsoOnAStoppedFeed(t *testing.T) {
	t.Parallel()
	p, e := smallFeed(t, nil)
	p.Run("stop", p.Of(e))
	_, stream := streamOf(t, p)
	_, err := stream.CreateConsumer(t.Context(), jetstream.ConsumerConfig{Durable: "loader"})
	rig.Must(t, err)
	data, err := stream.GetLastMsgForSubject(t.Context(), "feed.shop.items")
	rig.Must(t, err)
	// The second half of the record's life is longer than the 5 seconds between two checks.
	keepFor(t, p, time.Since(data.Time)+16*time.Second)
	rig.Until(t, "status warns", func() bool { return p.Status(e).Warns(runningOut) })
	keepFor(t, p, time.Hour)
	rig.Until(t, "the warning is gone", func() bool { return !p.Status(e).Warns(runningOut) })
	equal(t, "notifications", len(p.Notified(runningOut)), 1)
}

func TestAStreamThatDropsRecordsStopsTheFeed(t *testing.T) {
	t.Parallel()
	p, e := smallFeed(t, nil)
	editStream(t, p, func(c *jetstream.StreamConfig) {
		c.Discard, c.MaxMsgs, c.MaxMsgsPerSubject = jetstream.DiscardOld, 50, 20
	})
	equal(t, "the exit status of wait", p.Try("wait", p.Of(e)).Status, 1)
	p.Await(e, "FAILED", "REBUILD_REQUIRED")
	const cure = "nats stream edit FEED_shop --discard new --max-msgs-per-subject=-1"
	if plan := p.Try("plan", "-f", p.File(), "--json"); plan.Status == 0 || !strings.Contains(plan.Out, cure) {
		t.Fatalf("plan: %+v", plan)
	}
	p.Run("start", p.Of(e), "--snapshot")
	p.Await(e, "FAILED", "TARGET_EXPIRES_DOCUMENTS")
	editStream(t, p, func(c *jetstream.StreamConfig) { c.Discard, c.MaxMsgsPerSubject = jetstream.DiscardNew, -1 })
	p.Source.Exec(deleteKettle)
	p.Run("start", p.Of(e), "--snapshot", "--empty-first", "--yes")
	p.Converge()
}

// A feedElsewhere is a feed on another server, written by the user app.
type feedElsewhere struct {
	feedTarget
	url string
}

func (f feedElsewhere) Settings() rig.Settings {
	return rig.Settings{"type": "feed", "url": f.url, "username": "app", "password": "x"}
}

func TestAUserWhoMayNotListConsumersKeepsTheFeedFromGreen(t *testing.T) {
	t.Parallel()
	const list = "$JS.API.CONSUMER.LIST.FEED_shop"
	denying := func(subject string) string {
		user := fmt.Sprintf("{user: app, password: x, permissions: {publish: {deny: [%q]}}}", subject)
		return fmt.Sprintf("accounts: {shop: {jetstream: enabled, users: [%s]}}\n", user)
	}
	server, source, e := rig.NATSWith(t, "", denying("other")), rig.SQLite(t), table("items", "id")
	source.Exec("CREATE TABLE items (id INTEGER PRIMARY KEY)")
	p := rig.Deploy(t, rig.Options{}).Pipeline(source, feedElsewhere{url: server.URL()}, e)
	p.Apply()
	p.Wait()
	conn, err := nats.Connect(server.URL(), nats.UserInfo("app", "x"))
	rig.Must(t, err)
	defer conn.Close()
	js, err := jetstream.New(conn)
	rig.Must(t, err)
	_, err = js.CreateConsumer(t.Context(), feedStream, jetstream.ConsumerConfig{Durable: "loader"})
	rig.Must(t, err)

	server.Reload(denying(list))
	equal(t, "the exit status of wait", p.Try("wait", p.Of(e)).Status, 1)
	if hint := p.Await(e, "DEGRADED", "AUTHENTICATION_FAILED").Error.Hint; !strings.Contains(hint, list) {
		t.Fatalf("the hint is %q", hint)
	}
	server.Reload(denying("other"))
	p.Wait()
	p.Await(e, "RUNNING", "")
}
