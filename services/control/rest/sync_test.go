package rest_test

import (
	"fmt"
	"net/http"
	"os"
	"testing"

	standincouchbase "github.com/rootstream/rootstream/integration/standin/couchbase"
	"github.com/rootstream/rootstream/integration/standin/couchbase/couchbasetest"
	standin "github.com/rootstream/rootstream/integration/standin/sqlserver"
	"github.com/rootstream/rootstream/integration/standin/sqlserver/sqlservertest"
	"github.com/rootstream/rootstream/services/control/api"
	"github.com/rootstream/rootstream/services/control/rest/gluesync"
	"github.com/rootstream/rootstream/services/internal/model"
	"github.com/rootstream/rootstream/services/internal/store"
	"github.com/rootstream/rootstream/services/internal/syncstatus"
	"github.com/rootstream/rootstream/services/internal/target/natskv"
)

const commands = shopPath + "/commands/sync/"

func (a *testAPI) states() (states string) {
	a.Helper()
	for _, status := range call[api.Statuses](a, "GET /entities-status", nil).Entities {
		states += fmt.Sprint(status.Name, " ", status.State, ";")
	}
	return states
}

func (a *testAPI) waitFails(query string, code model.Code) {
	a.Helper()
	waited := call[api.Waited](a, "POST "+commands+"wait?"+query, nil)
	if waited.Done || waited.Entities[0].Error == nil || waited.Entities[0].Error.Code != code {
		a.Fatalf("the wait ended with %+v and %+v, want %s", waited, waited.Entities[0].Error, code)
	}
}

func (a *testAPI) sweep(query string) (sweep api.Sweep) {
	a.Helper()
	a.do("POST "+commands+"reconcile?entityId=orders&"+query, nil)
	a.eventually("the sweep has ended", func() bool {
		sweep = call[api.Sweep](a, "GET "+commands+"reconcile?entityId=orders&byHand=true", nil)
		return sweep.State != syncstatus.SweepRunning
	})
	return sweep
}

func (a *testAPI) verify(query string) string {
	a.Helper()
	a.do("POST "+commands+"verify?"+query, nil)
	var v api.Verification
	a.eventually("the verification has ended", func() bool {
		v = call[api.Verifications](a, "GET "+commands+"verify", nil).Entities[0]
		return v.State != syncstatus.SweepRunning
	})
	return fmt.Sprintf("%s: %d checked, %d missing, %d stale, %d orphaned", v.State, v.Checked, v.Missing, v.Stale, v.Orphaned)
}

func TestGroupsMaintenanceAndDelete(t *testing.T) {
	t.Parallel()
	s := newShop(newAPI(t))
	a := s.testAPI
	a.apply("", s.yaml(ordersEntity, customersEntity))
	groups := call[[]api.Group](a, "GET "+shopPath+"/config/groups", nil)
	equal(a, "the groups", []string{groups[0].Name, groups[1].Name}, []string{"_default", "crm"})
	a.waitFails("", model.EntityNotRunning)
	a.refused(http.StatusConflict, model.EntityNotRunning, "POST "+commands+"one-time-snapshot?entity=orders", nil)
	for _, command := range []string{"start-group", "start?entity=", "start?entity=a;b", "start?entities=orders",
		"start?withSnapshot=true&fromNow=true"} {
		a.refused(http.StatusBadRequest, model.InvalidRequest, "POST "+commands+command, nil)
	}
	a.refused(http.StatusNotFound, model.NotFound, "POST "+commands+"start?entity=orders&entity=absent", nil)
	equal(a, "after the refused starts", a.states(), "customers STOPPED;orders STOPPED;")

	a.do("POST "+commands+"start-group?groupId=crm", nil)
	a.waitFails("entity=customers&timeoutSeconds=0.05", model.WaitTimedOut)
	a.working()
	equal(a, "the group has caught up", call[api.Waited](a, "POST "+commands+"wait?groupId=crm&timeoutSeconds=120", nil).Done, true)
	equal(a, "after starting a group", a.states(), "customers RUNNING;orders STOPPED;")
	equal(a, "a second start changes it", call[api.Outcome](a, "POST "+commands+"start?entity=customers", nil).Entities[0].Changed, false)
	a.refused(http.StatusConflict, model.EntityRunning, "DELETE "+shopPath+"/config/entities?entity=customers", nil)
	a.refused(http.StatusConflict, model.EntityRunning, "DELETE "+shopPath, nil)
	a.refused(http.StatusBadRequest, model.InvalidRequest, "DELETE "+shopPath+"/config/entities", nil)

	a.do("POST "+shopPath+"/commands/maintenance/enter", nil)
	s.exec("UPDATE customers SET points = 11 WHERE id = 1")
	a.waitFails("", model.InMaintenance)
	for request, body := range map[string]any{
		"POST " + commands + "start":                            nil,
		"POST " + commands + "stop":                             nil,
		"DELETE " + shopPath + "/config/entities?entity=orders": nil,
		"PUT " + shopPath + "/config/entities":                  call[gluesync.Entities](a, "GET "+shopPath+"/entities", nil),
		"PUT " + shopPath + "/agents/target/config/credentials": object{},
		"POST /pipeline-files/apply":                            a.file(s.yaml(ordersEntity)),
	} {
		a.refused(http.StatusConflict, model.InMaintenance, request, body)
	}
	a.do("POST "+shopPath+"/commands/maintenance/exit", nil)
	a.do("DELETE "+shopPath+"/config/entities?entity=orders", nil)
	a.wait(shopPath)
	equal(a, "a change during maintenance", a.document(shopPath, "customers", 1),
		`{"id":1,"name":"Ada","email":"ada@example.com","points":11}`)

	id := call[api.Outcome](a, "POST "+commands+"stop-group?groupId=crm", nil).Entities[0].EntityID
	a.do("DELETE "+shopPath, nil)
	equal(a, "the pipelines", call[[]api.Pipeline](a, "GET /pipelines", nil), []api.Pipeline{})
	depths, err := a.env.Bus.Entity(id).Depths(a.ctx)
	a.must(err)
	equal(a, "its streams", len(depths), 0)
	a.apply("", s.yaml(customersEntity))
	equal(a, "its documents", call[api.Emptyings](a, "GET "+commands+"empty-first", nil).Entities[0].Documents, 2)
}

func TestSQLServerIsNotNeededForAnUnchangedApplyOrADelete(t *testing.T) {
	t.Parallel()
	db := sqlservertest.NewStandIn(t, standin.Options{})
	db.Exec("CREATE TABLE dbo.t (id int PRIMARY KEY)")
	a := newAPI(t)
	yaml := "pipeline: shop\nsource: {type: sqlserver-cdc, enableCapture: true, url: '" + db.URL + "'}\n" +
		"target: {type: nats-kv}\nentities: [{name: t, table: dbo.t, target: {bucket: t}}]"
	a.apply("start=true", yaml)
	a.do("POST "+commands+"stop", nil)
	a.must(db.Server.Close())
	again := a.apply("", yaml)
	equal(a, "an apply without the source", fmt.Sprint(summary(again), codes(again.Issues)), "t UNCHANGED NONE[DESCRIBE_UNAVAILABLE]")
	a.do("DELETE "+shopPath+"/config/entities?entity=t", nil)
	equal(a, "the entities", a.states(), "")
}

func TestADeleteThatCannotReleaseTheSourceNeedsForce(t *testing.T) {
	t.Parallel()
	s := newShop(newAPI(t))
	a := s.testAPI
	a.apply("start=true", s.yaml(customersEntity))
	a.do("POST "+commands+"stop", nil)
	a.must(s.db.Close())
	a.must(os.Remove(s.path))
	a.refused(http.StatusBadGateway, model.SourceUnavailable, "DELETE "+shopPath+"/config/entities?entity=customers", nil)
	equal(a, "the entity's error", a.status(shopPath, "customers").Error, nil)
	forced := call[api.Outcome](a, "DELETE "+shopPath+"/config/entities?entity=customers&force=true", nil)
	equal(a, "what is left", codes(forced.Issues), []model.Code{model.SourceNotReleased})
	equal(a, "the entities", a.states(), "")
}

func TestVerifyAndReconcile(t *testing.T) {
	t.Parallel()
	s := newShop(newAPI(t).working())
	a := s.testAPI
	a.apply("", s.yaml(ordersEntity))
	equal(a, "the sweep of a new entity", call[api.Sweep](a, "GET "+commands+"reconcile?entityId=orders", nil).State, syncstatus.SweepNone)
	a.refused(http.StatusConflict, model.EntityNotRunning, "POST "+commands+"verify", nil)
	a.refused(http.StatusConflict, model.EntityNotRunning, "POST "+commands+"reconcile?entityId=orders", nil)
	a.do("POST "+commands+"start", nil)
	a.refused(http.StatusBadRequest, model.InvalidDefinition, "POST "+commands+"reconcile?entityId=orders&mode=ALL", nil)
	a.wait(shopPath)

	bucket, err := a.env.Bus.JetStream().KeyValue(a.ctx, "shop")
	a.must(err)
	a.must(bucket.Delete(a.ctx, natskv.Key("ORDER::1")))
	for _, id := range []string{"2", "9"} {
		_, err = bucket.PutString(a.ctx, natskv.Key("ORDER::"+id), `{"id":`+id+`}`)
		a.must(err)
	}
	const drifted, clean = "COMPLETED: 3 checked, 1 missing, 1 stale, 1 orphaned", "COMPLETED: 3 checked, 0 missing, 0 stale, 0 orphaned"
	dry := a.sweep("mode=target_ids&dryRun=true")
	equal(a, "a dry run", fmt.Sprint(dry.State, dry.Orphans, dry.Deleted, dry.Examples), "COMPLETED1 0 [ORDER::9]")
	a.do("POST "+commands+"stop", nil)
	equal(a, "a stopped entity", a.verify(""), drifted)
	a.refused(http.StatusConflict, model.EntityNotRunning, "POST "+commands+"verify?repair=true", nil)
	a.do("POST "+commands+"start", nil)
	full := a.sweep("")
	equal(a, "a full sweep", fmt.Sprint(full.State, full.Roots, full.Deleted), "COMPLETED3 1")
	equal(a, "after it", a.verify(""), clean)
}

func TestAFullSweepRebuildsAnEntityThatHasLostItsPosition(t *testing.T) {
	t.Parallel()
	s := newShop(newAPI(t).working())
	a := s.testAPI
	a.apply("start=true", s.yaml(with(ordersEntity, "lanes: 1", "lanes: 1, autoRebuild: false")))
	a.wait(shopPath)
	id := call[api.Outcome](a, "POST "+commands+"stop", nil).Entities[0].EntityID
	a.must(a.env.Bus.Entity(id).Delete(a.ctx))
	s.exec("DELETE FROM orders WHERE id = 3")
	a.do("POST "+commands+"start", nil)
	a.waitFails("", model.RebuildRequired)
	a.refused(http.StatusBadRequest, model.RebuildRequired, "POST "+commands+"start", nil)
	a.refused(http.StatusConflict, model.EntityNotRunning, "POST "+commands+"reconcile?entityId=orders&dryRun=true", nil)
	sweep := a.sweep("")
	equal(a, "the sweep", fmt.Sprint(sweep.State, " ", sweep.Trigger, sweep.Deleted), "COMPLETED REBUILD1")
	a.wait(shopPath)
	equal(a, "the deleted order", a.document(shopPath, "orders", 3), "")
}

func TestAPlainStartRebuildsAnEntityThatMayRebuild(t *testing.T) {
	t.Parallel()
	s := newShop(newAPI(t).working())
	a := s.testAPI
	a.apply("start=true", s.yaml(with(ordersEntity, "lanes: 1", "lanes: 1, autoRebuild: false")))
	a.wait(shopPath)
	id := call[api.Outcome](a, "POST "+commands+"stop", nil).Entities[0].EntityID
	a.must(a.env.Bus.Entity(id).Delete(a.ctx))
	s.exec("DELETE FROM orders WHERE id = 3")
	a.do("POST "+commands+"start", nil)
	a.waitFails("", model.RebuildRequired)
	a.do("POST "+commands+"stop", nil)

	a.apply("", s.yaml(ordersEntity))
	a.do("POST "+commands+"start", nil)
	a.wait(shopPath)
	equal(a, "the deleted order", a.document(shopPath, "orders", 3), "")
}

func TestASweepIsRefusedWithoutAnIndex(t *testing.T) {
	t.Parallel()
	cluster := couchbasetest.NewStandIn(t, standincouchbase.Config{NoRangeScan: true})
	s := newShop(newAPI(t).working())
	target := fmt.Sprintf("{type: couchbase, url: '%s', username: %s, password: %s, bucket: %s}", cluster.URL, cluster.Username,
		cluster.Password, cluster.Bucket)
	yaml := with(s.yaml(customersEntity), "{type: nats-kv}", target, "{bucket: shop, ", "{")
	s.refused(http.StatusBadRequest, model.AuthenticationFailed, "POST /pipeline-files/apply",
		s.file(with(yaml, cluster.Password, "mistyped")))
	s.apply("start=true", yaml)
	s.wait(shopPath)
	s.refused(http.StatusBadRequest, model.ReconcileIndexMissing, "POST "+commands+"reconcile?entityId=customers&mode=TARGET_IDS", nil)
	s.do("POST "+commands+"reconcile?entityId=customers&mode=SOURCE_MEMBERS", nil)
}

func TestSkippedRootsAndAHeldDelete(t *testing.T) {
	t.Parallel()
	s := newShop(newAPI(t).working())
	a := s.testAPI
	orders := with(ordersEntity, "lanes: 1", "lanes: 1, maxItemsPerLevel: 1, maxDeletesPerWindow: 1")
	a.apply("start=true", s.yaml(orders))
	a.wait(shopPath)
	skipped := call[api.SkippedRoots](a, "GET "+shopPath+"/entities/orders/skipped-roots", nil).Roots
	if len(skipped) != 1 || skipped[0].DocumentID != "ORDER::1" || skipped[0].Issue.Code != model.AggregateTooLarge ||
		a.status(shopPath, "orders").SkippedRoots != 1 {
		t.Errorf("the skipped roots are %+v", skipped)
	}
	s.exec("DELETE FROM orders WHERE id > 1")
	a.waitFails("", model.MassDeleteHeld)
	a.apply("", s.yaml(with(orders, "maxDeletesPerWindow: 1", "maxDeletesPerWindow: 0")))
	a.wait(shopPath)
	equal(a, "once the guard is off", a.document(shopPath, "orders", 2), "")
}

func TestNotificationsAreFilteredPagedAndRead(t *testing.T) {
	t.Parallel()
	a := newAPI(t)
	for i, code := range []model.Code{model.FanoutLarge, model.RebuildRequired, model.RootsSkipped, model.RebuildRequired} {
		notification := store.Notification{PipelineID: "p", EntityID: fmt.Sprint("e", i/2), Issue: code.Issue("something")}
		_, err := a.env.Store.Notifications.Add(a.ctx, notification,
			"")
		a.must(err)
	}
	list := func(query string) string {
		page := call[api.Notifications](a, "GET /notifications?"+query, nil)
		var ids []uint64
		for _, n := range page.Notifications {
			ids = append(ids, n.NotificationID)
		}
		return fmt.Sprint(ids, page.More)
	}
	for query, want := range map[string]string{
		"": "[4 3 2 1] false", "limit=2&offset=1": "[3 2] true", "limit=2&offset=2": "[2 1] false",
		"level=error": "[4 2] false", "entityId=e0&pipelineId=p": "[2 1] false", "pipelineId=other": "[] false",
	} {
		equal(a, query, list(query), want)
	}
	a.do("POST /notifications/read", object{"notificationIds": []int{3, 1}})
	equal(a, "the unread", list("unread=true"), "[4 2] false")
	a.refused(http.StatusNotFound, model.NotFound, "POST /notifications/read", object{"notificationIds": []int{5}})
	a.do("POST /notifications/read", object{"all": true})
	equal(a, "after reading all", list("unread=true"), "[] false")
}
