package rest_test

import (
	"encoding/json"
	"strings"
	"testing"

	"github.com/rootstream/rootstream/services/control/api"
	"github.com/rootstream/rootstream/services/internal/model"
)

func TestEveryFaceShowsTheRoutes(t *testing.T) {
	t.Parallel()
	s := newShop(newAPI(t))
	s.exec(`
		CREATE TABLE bands (low INTEGER PRIMARY KEY, high INTEGER, ends TEXT);
		CREATE VIEW buyers AS SELECT id, name FROM customers`)
	const statement = "SELECT o.id, v.name, rank() OVER (PARTITION BY o.customer ORDER BY o.code) AS nth, " +
		"(SELECT count(*) FROM lines) AS n, " +
		"(SELECT min(low) FROM bands b WHERE o.id BETWEEN b.low AND b.high AND b.ends > date('now')) AS band " +
		"FROM orders o JOIN buyers v ON v.id = o.customer"
	file := s.yaml(`  - {name: banded, root: {query: "` + statement + `"}, refreshAllOn: [lines], target: {bucket: banded}}`)
	s.contains("the plan", strings.Join(s.apply("", file).Entities[0].Routes, "\n"),
		"follows view buyers through its tables", "follows bands by ", "b.high", "follows orders to the other rows of the same customer",
		"follows the clock for b.ends", "a change of lines refreshes every document", "no follows customers")

	const counted = "SELECT o.id, (SELECT count(*) FROM bands b WHERE b.ends > date('now')) AS n FROM orders o"
	file = s.yaml(`  - {name: counted, root: {query: "` + counted + `"}, refreshAllOn: [bands], target: {bucket: counted}}`)
	s.contains("a clock with no route", strings.Join(s.apply("prune=true", file).Entities[0].Routes, "\n"),
		"follows the clock for b.ends in level root, by refreshing every document")

	root, refreshed := levelOf(statement, "id"), []string{"lines"}
	for face, answer := range map[string]json.RawMessage{
		"a definition": call[json.RawMessage](s.testAPI, "POST "+definitionsPath+"/describe",
			object{"definition": object{"root": root, "refreshAllOn": refreshed}}),
		"a payload": call[json.RawMessage](s.testAPI, "POST "+sourcePath+"/data-model",
			object{"model": object{"root": root}, "refreshAllOn": refreshed}),
		"MCP": s.tool(token, "describe_data_model", object{"pipeline_id": "shop", "model": object{"root": root}, "refresh_all_on": refreshed}),
	} {
		s.contains(face, string(answer), `"mode":"CDC"`, `"view":"buyers"`, `"refreshesAll":true`, `"condition":`, `"via":"SIBLINGS"`,
			`"clock":[`, "last_tick", `"capture":"THROUGH_TABLES"`, `"unfolded":true`, `no "tracked":false`, "no NOT_CAPTURABLE")
	}
}

func TestARootKeyThatWasAddedSurvivesItsSave(t *testing.T) {
	t.Parallel()
	s := newShop(newAPI(t))
	s.working()
	file := s.yaml(`
  - {name: codes, options: {lanes: 1}, target: {bucket: codes}, root: {query: SELECT code FROM orders,
     children: [{name: skus, parentLink: [order_id], value: sku, query: "SELECT order_id, sku FROM lines"}]}}`)
	s.apply("start=true", file)
	s.wait(shopPath)
	equal(s.testAPI, "the document", s.document(shopPath, "codes", 1), `{"code":"A","id":1,"skus":["pen","ink"]}`)
	equal(s.testAPI, "a second apply", s.apply("", file).Entities[0].Action, api.ActionUnchanged)

	// The recorded key holds even where another would be inferred now.
	for key, valid := range map[string]bool{"id": true, "customer": false} {
		root := levelOf("SELECT o.code FROM orders o JOIN lines l ON l.order_id = o.id", key)
		described := call[api.EntityDescription](s.testAPI, "POST "+definitionsPath+"/describe", object{"definition": object{"root": root}})
		equal(s.testAPI, key+" is a key that can be added", !has(described.Issues, model.KeyNotProjected), valid)
	}
}

func TestAPreviewKnowsWhatAViewHolds(t *testing.T) {
	t.Parallel()
	s := newShop(newAPI(t))
	s.exec("CREATE VIEW buyers AS SELECT id, email AS x FROM customers")
	s.apply("", s.yaml(customersEntity))
	definition := object{"name": "buyers", "root": object{"query": "SELECT * FROM buyers"}, "target": object{"bucket": "buyers"}}
	preview := call[json.RawMessage](s.testAPI, "POST "+definitionsPath+"/preview", object{"definition": definition})
	s.contains("the key of its table, and personal data under another name", string(preview), `{"id":1,"x":"****"}`)
}
