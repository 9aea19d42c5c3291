package upgrade_test

import (
	"crypto/rand"
	"fmt"
	"net/http"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/rootstream/rootstream/integration/rig"
)

// boxes gives an entity with a table of its own, which has the rows 1 to 8.
func boxes(source *rig.Source, name string) *rig.Entity {
	source.Exec("CREATE TABLE " + name + " (id INTEGER PRIMARY KEY, label TEXT)")
	source.Exec(rig.Inserts(name, 8, func(n int) string { return fmt.Sprintf("%d, 'box %d'", n, n) })...)
	return &rig.Entity{Name: name, Prefix: "BOX", Root: rig.Level{Key: []string{"id"}, Query: "SELECT id, label FROM " + name}}
}

func setLabel(source *rig.Source, e *rig.Entity, id int, label string) {
	source.Exec(fmt.Sprintf("UPDATE %s SET label = '%s' WHERE id = %d", e.Name, label, id))
}

// movingStatus matches the fields of a status that change while nothing happens to the documents.
var movingStatus = regexp.MustCompile(`\.(lagSeconds|latencySeconds|retainedBytes|position|queues\[.*|counters\..*)$`)

func TestAnEntityThatWaitsForAPersonGoesOnWaiting(t *testing.T) {
	forEachRelease(t, func(t *testing.T, r *release) {
		source := rig.SQLite(t)
		skipping, failed, held := boxes(source, "skipping"), boxes(source, "failed"), boxes(source, "held")
		once, adopted, unstarted := boxes(source, "once"), boxes(source, "adopted"), boxes(source, "unstarted")
		paused := boxes(source, "paused")
		skipping.Options, failed.Options = rig.Settings{"maxDocumentBytes": 100}, rig.Settings{"maxDocumentBytes": 100}
		failed.Settings = rig.Settings{"writeStrategy": "FAIL"}
		held.Options = rig.Settings{"maxDeletesPerWindow": 3}
		once.Settings = rig.Settings{"snapshotOnly": true}

		u := startRelease(t, r)
		p := u.pipeline("shop", source, rig.KV(t), skipping, failed, held, once)
		p.Apply()
		p.Converge()
		p.Entities = append(p.Entities, adopted, unstarted)
		p.Save()
		u.Run("start", p.Of(adopted), "--from-now")
		u.Run("wait", p.Of(adopted), "--timeout", rig.Patience.String())
		inMaintenance := u.pipeline("depot", source, rig.KV(t), paused)
		inMaintenance.Apply()
		inMaintenance.Converge()
		rig.Get[any](u.Deployment, http.MethodPost, "/pipelines/depot/commands/maintenance/enter")

		skippingQueues := u.queuesOf(p, skipping)
		beforeSkip := skippingQueues.position().sequence
		tooLarge := strings.Repeat("x", 200)
		setLabel(source, skipping, 1, tooLarge)
		setLabel(source, failed, 1, tooLarge)
		source.Exec("DELETE FROM held WHERE id <= 5")
		u.Run("wait", p.Of(skipping), "--timeout", rig.Patience.String())
		// A change that is read again after the kill would skip its root anew.
		rig.Until(t, "the position is saved", func() bool { return skippingQueues.position().sequence > beforeSkip })
		p.Await(failed, "FAILED", "AGGREGATE_TOO_LARGE")
		p.Await(held, "HELD", "DATA_MODEL_MASS_DELETE_HELD")
		p.Await(once, "COMPLETED", "")
		p.Await(skipping, "RUNNING", "")
		p.Await(adopted, "RUNNING", "")
		answers := u.answers("/entities-status", "/pipelines/shop/entities/skipping/skipped-roots")
		if id := answers["/pipelines/shop/entities/skipping/skipped-roots"][".roots[0].documentId"]; id != `"BOX::1"` {
			t.Fatalf("the release has skipped %s", id)
		}
		rig.Until(t, "the three are notified", func() bool { return len(notifications(u)) >= 3 })
		ask[any](u, "POST /notifications/read", `{"notificationIds": [1]}`)
		notified, records := notifications(u), u.records()
		u.kill()
		for _, e := range []*rig.Entity{once, adopted, unstarted, paused} {
			setLabel(source, e, 2, "changed")
		}

		u.startToday()
		for _, e := range []*rig.Entity{skipping, adopted} {
			u.Run("wait", p.Of(e), "--timeout", rig.Patience.String())
			p.Await(e, "RUNNING", "")
		}
		p.Await(once, "COMPLETED", "")
		u.checkAnswers(answers, movingStatus)
		u.checkRecords(records)
		for _, notification := range notified {
			if !slices.Contains(notifications(u), notification) {
				t.Errorf("the notification %+v is gone or has changed", notification)
			}
		}
		for e, want := range map[*rig.Entity]int{held: 8, adopted: 1, unstarted: 0} {
			if got := len(p.Read(e)); got != want {
				t.Errorf("%s has %d documents, and should have %d", e.Name, got, want)
			}
		}
		if p.Difference(once) == "" || inMaintenance.Difference(paused) == "" {
			t.Error("an entity that was complete or in maintenance has written")
		}

		// Each of the cures that the release's manual gives works.
		setLabel(source, skipping, 1, "small")
		setLabel(source, failed, 1, "small")
		u.Run("start", p.Of(failed))
		held.Options["maxDeletesPerWindow"] = 10
		p.Save()
		rig.Get[any](u.Deployment, http.MethodPost, "/pipelines/depot/commands/maintenance/exit")
		awaitRight(t, p, skipping, failed, held)
		awaitRight(t, inMaintenance, paused)
		if p.Status(skipping).Warns("DATA_MODEL_ROOTS_SKIPPED") {
			t.Error("the root that was mended is still skipped")
		}
		u.checkRecords(records)
	})
}

type notification struct {
	NotificationID                               int
	Time, Level, Code, Message, Pipeline, Entity string
	Read                                         bool
}

func notifications(u *upgrade) []notification {
	u.t.Helper()
	return rig.Get[struct{ Notifications []notification }](u.Deployment, http.MethodGet, "/notifications?limit=500").Notifications
}

func TestRareMessagesAreWorkedOff(t *testing.T) {
	forEachRelease(t, func(t *testing.T, r *release) {
		source := rig.SQLite(t)
		rechecked, spilled, skipped := boxes(source, "rechecked"), boxes(source, "spilled"), boxes(source, "skipped")
		skipped.Options = rig.Settings{"maxDocumentBytes": 100}
		u := startRelease(t, r)
		p := u.pipeline("shop", source, rig.KV(t), rechecked, spilled, skipped)
		p.Apply()
		p.Converge()
		u.workers.Stop()

		// A writer asks for a recheck of the documents that were built before their entity was saved.
		q := u.queuesOf(p, rechecked)
		setLabel(source, rechecked, 1, "changed")
		source.Exec("DELETE FROM rechecked WHERE id = 2")
		u.advance(docs, []queues{q})
		rechecked.Options = rig.Settings{"maxItemsPerLevel": 500}
		p.Save()
		u.drain("capture,writer", docs, []queues{q})
		u.Run("stop", p.Of(rechecked)) // or the next deriver would take the recheck

		// Random text does not pack, so this document is larger than a stream's message may be.
		var large strings.Builder
		for large.Len() < 1_200_000 {
			large.WriteString(rand.Text())
		}
		setLabel(source, spilled, 1, large.String())
		setLabel(source, skipped, 1, strings.Repeat("x", 200))
		u.advance(docs, []queues{u.queuesOf(p, spilled), u.queuesOf(p, skipped)})
		u.Run("start", p.Of(rechecked))
		recheck := q.first(rechecks)
		spill, problem := u.queuesOf(p, spilled).first(docs), u.queuesOf(p, skipped).first(docs)
		if spill.Object == "" {
			t.Fatal("the large document was not spilled")
		}
		u.kill()

		u.startToday()
		u.checkDecoding("a recheck", recheck)
		u.checkDecoding("a spill", spill)
		u.checkDecoding("a data error", problem)
		awaitRight(t, p, rechecked, spilled)
		u.Run("wait", p.Of(skipped), "--timeout", rig.Patience.String())
		if out := u.Run("skipped", p.Of(skipped), "--json"); !strings.Contains(out, "AGGREGATE_TOO_LARGE") || len(p.Read(skipped)) != 8 {
			t.Errorf("the root whose data error was queued has lost its document, or is not skipped: %s", out)
		}
	})
}
