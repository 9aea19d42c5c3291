package rest_test

import (
	"fmt"
	"net/http"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/rootstream/rootstream/services/control/api"
	"github.com/rootstream/rootstream/services/control/pipelinefile"
	"github.com/rootstream/rootstream/services/control/rest/gluesync"
	"github.com/rootstream/rootstream/services/internal/model"
	"github.com/rootstream/rootstream/services/internal/syncstatus"
)

// summary is a plan in a line: each entity with its action, its resync, and whether it stops or starts.
func summary(plan api.Plan) string {
	var entities []string
	for _, e := range plan.Entities {
		line := fmt.Sprint(e.Name, " ", e.Action, " ", e.Resync)
		if e.Stops {
			line += " stops"
		}
		if e.Starts {
			line += " starts"
		}
		entities = append(entities, line)
	}
	return strings.Join(entities, "; ")
}

// writes counts the writes to the configuration.
func (a *testAPI) writes() uint64 {
	stream, err := a.env.Bus.JetStream().Stream(a.ctx, "KV_rootstream_config")
	a.must(err)
	return stream.CachedInfo().State.LastSeq
}

func TestPlanAndARefusedApplyWriteNothing(t *testing.T) {
	t.Parallel()
	s := newShop(newAPI(t))
	a, before := s.testAPI, s.writes()

	plan := call[api.Plan](a, "POST /pipeline-files/plan?start=true", a.file(s.yaml(ordersEntity, customersEntity)))
	equal(a, "the plan", summary(plan), "orders CREATE NONE starts; customers CREATE NONE starts")
	if !plan.Valid || !strings.Contains(strings.Join(plan.SQL, "\n"), "rootstream_log") {
		t.Errorf("the plan is %+v", plan)
	}

	refusal := a.refused(http.StatusBadRequest, model.ExpressionWithoutLabel, "POST /pipeline-files/apply",
		a.file(s.yaml(customersEntity, with(ordersEntity, "l.order_id, l.n, l.sku", "1, l.order_id, l.n"))))
	if issue := refusal.Issues[0]; issue.Entity != "orders" || issue.Level != "lines" ||
		*issue.Location != (model.Location{Line: 1, Column: 8}) {
		t.Errorf("the place of %+v", issue)
	}
	a.refused(http.StatusBadRequest, model.DocumentKeyspaceShared, "POST /pipeline-files/apply",
		a.file(s.yaml(ordersEntity, with(customersEntity, "CUSTOMER", "ORDER"))))
	a.refused(http.StatusBadRequest, model.InvalidDefinition, "POST /pipeline-files/apply",
		a.file(s.yaml(ordersEntity+"    fields: {kode: x}\n")))
	a.refused(http.StatusBadRequest, model.DuplicateLabel, "POST /pipeline-files/apply",
		a.file(s.yaml(ordersEntity+"    staticFields: {code: x}\n")))
	large := a.file(s.yaml(customersEntity, ordersEntity))
	large.Entities[1].StaticFields = pipelinefile.StaticFields{{Name: "large",
		Value: fmt.Appendf(nil, `"%s"`, strings.Repeat("x", int(a.env.Bus.Conn().MaxPayload())*9/10))}}
	a.refused(http.StatusBadRequest, model.LimitExceeded, "POST /pipeline-files/apply", large)

	absent := call[api.Plan](a, "POST /pipeline-files/plan",
		a.file(with(s.yaml(ordersEntity, customersEntity), s.path, filepath.Join(t.TempDir(), "absent.db"))))
	if absent.Valid || len(absent.Issues) != 1 {
		t.Errorf("a source that is not there has the issues %+v", absent.Issues)
	}
	equal(a, "the writes", a.writes(), before)
}

func TestASecondApplyAndAnExportChangeNothing(t *testing.T) {
	t.Parallel()
	s := newShop(newAPI(t))
	a := s.testAPI
	yaml := s.yaml(
		ordersEntity+"    fields: {CODE: ref, name: {drop: true}, id: {type: string}}\n    staticFields: {b: '<x>', a: 1.50, c: true}\n",
		customersEntity+"    fields: {name: {name: who, type: string}}\n    personalData: {name: true}\n    options: {maxDeletesPerWindow: 0}\n",
		"  - {name: lines, table: lines, snapshotOnly: true, target: {bucket: lines, keyMapping: {separator: '-', keys: [n, order_id]}}}\n",
	)
	a.apply("start=true", yaml)
	before := a.writes()
	const unchanged = "orders UNCHANGED NONE; customers UNCHANGED NONE; lines UNCHANGED NONE"
	again := a.apply("start=true&resync=true&prune=true", yaml)
	equal(a, "the second apply", summary(again), unchanged)
	equal(a, "the pipeline", again.Pipeline.Action, api.ActionUnchanged)

	exported := call[pipelinefile.File](a, "GET "+shopPath+"/file", nil)
	equal(a, "the exported url", exported.Source.URL, "${SHOP_SOURCE_URL}")
	exported.Source.URL = s.path
	a.do("POST /pipeline-files/apply", &exported)
	savesUnchanged(a, shopPath)
	equal(a, "the writes", a.writes(), before)
}

func TestWhatAChangeDoesToARunningEntity(t *testing.T) {
	t.Parallel()
	s := newShop(newAPI(t).working())
	a, orders := s.testAPI, ordersEntity
	step := func(query, want string, pairs ...string) api.Plan {
		t.Helper()
		orders = with(orders, pairs...)
		plan := a.apply(query, s.yaml(orders))
		equal(a, fmt.Sprint("after ", query, pairs), summary(plan), "orders "+want)
		return plan
	}
	step("start=true", "CREATE NONE starts")
	a.wait(shopPath)
	step("", "UPDATE NONE", "lanes: 1", "lanes: 1, maxItemsPerLevel: 5")
	equal(a, "before the change", a.document(shopPath, "orders", 3), `{"id":3,"code":"C","name":"Ada","lines":[]}`)
	a.do("POST "+shopPath+"/commands/sync/stop", nil)
	step("", "UPDATE DUE", "lanes: 1", "lanes: 1, emptyArray: omit")
	equal(a, "a start's warning", codes(call[api.Outcome](a, "POST "+shopPath+"/commands/sync/start", nil).Issues),
		[]model.Code{model.ResyncDue})
	a.wait(shopPath)
	equal(a, "after it", a.document(shopPath, "orders", 3), `{"id":3,"code":"C","name":"Ada"}`)
	step("resync=true", "UNCHANGED NONE")

	step("start=true", "UPDATE REQUIRED stops", "prefix: ORDER", "prefix: SALE")
	status := a.status(shopPath, "orders")
	equal(a, "the status", fmt.Sprint(status.State, " ", status.Error.Code), "STOPPED ENTITY_CONFIGURATION_CHANGED")
	equal(a, "the notification", call[api.Notifications](a, "GET /notifications?entityId=orders", nil).Notifications[0].Title,
		"Entity Configuration Changed")
	a.refused(http.StatusBadRequest, model.ResyncRequired, "POST "+shopPath+"/commands/sync/start", nil)
	equal(a, "what emptying deletes", call[api.Emptyings](a, "GET "+shopPath+"/commands/sync/empty-first", nil).Entities[0].Documents, 3)
	a.do("POST "+shopPath+"/commands/sync/start?emptyFirst=true", nil)
	a.wait(shopPath)
	equal(a, "what it would delete next", call[api.Emptyings](a, "GET "+shopPath+"/commands/sync/empty-first", nil).Entities[0].Documents, 3)

	step("resync=true", "UPDATE REQUIRED starts", ", c.name FROM orders o JOIN customers c ON c.id = o.customer", " FROM orders o")
	a.wait(shopPath)
	equal(a, "without the join", a.document(shopPath, "orders", 3), `{"id":3,"code":"C"}`)

	a.do("POST "+shopPath+"/commands/sync/stop", nil)
	step("start=true&resync=true", "UPDATE DUE", "o.id, o.code", "o.id")
	equal(a, "the operator's stop", a.status(shopPath, "orders").State, syncstatus.StateStopped)
	a.do("POST "+shopPath+"/commands/sync/start", nil)
	a.wait(shopPath)
	equal(a, "after the resync that waited", a.document(shopPath, "orders", 3), `{"id":3}`)

	plan := a.apply("", s.yaml(customersEntity))
	equal(a, "without prune", summary(plan), "customers CREATE NONE; orders ABSENT NONE")
	equal(a, "its warning", codes(plan.Issues), []model.Code{model.EntityNotInFile})
	equal(a, "with prune", summary(a.apply("prune=true", s.yaml(with(customersEntity, "CUSTOMER", "SALE")))),
		"customers UPDATE NONE; orders DELETE NONE stops")
	a.refused(http.StatusNotFound, model.NotFound, "GET "+shopPath+"/entities?entity=orders", nil)
}

func TestDraftedFilesApply(t *testing.T) {
	t.Parallel()
	s := newShop(newAPI(t))
	a := s.testAPI
	s.exec(`CREATE TABLE "odd ""name""" ("the id" INTEGER PRIMARY KEY, "select" INTEGER REFERENCES orders (id),
		payer INTEGER REFERENCES customers (id)); CREATE TABLE heap (x)`)
	draft := func(request object) api.FileDraft {
		request["source"] = object{"type": "sqlite", "url": s.path, "enableCapture": true}
		drafted := call[api.FileDraft](a, "POST /pipeline-files/draft", request)
		drafted.File.Source.URL = s.path
		return drafted
	}
	tables := draft(object{"pipeline": "tables"})
	equal(a, "what is left out", codes(tables.Issues), []model.Code{model.TableWithoutPrimaryKey})
	equal(a, "the table entities", summary(call[api.Plan](a, "POST /pipeline-files/apply", tables.File)),
		"customers CREATE NONE; lines CREATE NONE; odd_name CREATE NONE; orders CREATE NONE")

	a.do("POST /pipeline-files/apply", draft(object{"pipeline": "nested", "rootTable": "orders"}).File)
	preview := call[api.Preview](a, "POST /pipelines/nested/entities/orders/preview", object{"rootKeys": [][]int{{2}}})
	equal(a, "the document", string(preview.Documents[0].Body),
		`{"id":2,"customer":2,"code":"B","customers_name":"Bo","customers_email":"****","customers_points":null,`+
			`"lines":[{"order_id":2,"n":1,"sku":"pad"}],"odd_name":[]}`)
}

func TestDraftsKeepNamesOfAnyScript(t *testing.T) {
	t.Parallel()
	s := newShop(newAPI(t).working())
	a := s.testAPI
	s.exec(`
		CREATE TABLE "Заказы" (id INTEGER PRIMARY KEY);
		CREATE TABLE "注文" (id INTEGER PRIMARY KEY, parent INTEGER REFERENCES "Заказы" (id));
		CREATE TABLE "किताबें" (id INTEGER PRIMARY KEY, parent INTEGER REFERENCES "Заказы" (id));
		CREATE TABLE "Größen" (id INTEGER PRIMARY KEY);
		INSERT INTO "Заказы" VALUES (1); INSERT INTO "注文" VALUES (2, 1)`)
	apply := func(query string, request object) (names []string) {
		request["source"] = object{"type": "sqlite", "url": s.path, "enableCapture": true}
		file := call[api.FileDraft](a, "POST /pipeline-files/draft", request).File
		file.Source.URL = s.path
		for _, entity := range call[api.Plan](a, "POST /pipeline-files/apply?"+query, file).Entities {
			names = append(names, entity.Name)
		}
		return slices.Sorted(slices.Values(names))
	}
	equal(a, "the entities", apply("", object{"pipeline": "магазин"}),
		[]string{"customers", "größen", "lines", "orders", "заказы", "किताबें", "注文"})
	equal(a, "the Query entity", apply("start=true", object{"pipeline": "shop", "rootTable": "Заказы"}), []string{"заказы"})
	a.wait(shopPath)
	equal(a, "its document", a.document(shopPath, "заказы", 1), `{"id":1,"किताबें":[],"注文":[{"id":2,"parent":1}]}`)
}

func TestWhatAFileWouldRefuseIsNotSavedThroughREST(t *testing.T) {
	t.Parallel()
	s := newShop(newAPI(t))
	a := s.testAPI
	a.apply("", s.yaml(ordersEntity))
	a.refused(http.StatusBadRequest, model.InvalidDefinition, "PUT "+shopPath+"/agents/source/config/credentials",
		object{"pollInterval": "2h"})
	for _, options := range []model.Options{{QueryTimeoutSeconds: 86_401}, {ReconcileEveryMinutes: 200_000_000}} {
		saved := call[gluesync.Entities](a, "GET "+shopPath+"/entities", nil)
		saved.Entities[0].AgentEntities[0].Model.Options = options
		a.refused(http.StatusBadRequest, model.LimitExceeded, "PUT "+shopPath+"/config/entities", saved)
	}
}
