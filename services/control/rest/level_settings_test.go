package rest_test

import (
	"archive/zip"
	"bytes"
	"encoding/json"
	"io/fs"
	"strings"
	"testing"

	"github.com/rootstream/rootstream/services/control/api"
	"github.com/rootstream/rootstream/services/control/rest/gluesync"
)

const shapedOrders = `  - name: shaped
    options: {nestLabels: true, lanes: 1}
    refreshAllOn: [orders]
    target: {bucket: shaped}
    root:
      key: [id]
      query: SELECT id, name, email FROM customers
      fields: {email: own.mail}
      children:
        - {name: mails, key: [id], parentLink: [id], query: "SELECT id, email FROM customers", value: email, limit: 2}
        - name: self
          cardinality: ONE
          key: [id]
          parentLink: [id]
          query: SELECT c.id, c.email FROM customers c LEFT JOIN orders o ON o.id = c.id
          fields: {id: {drop: true}, email: at.home}
`

func TestShapesAreMaskedAndSurviveThePayload(t *testing.T) {
	t.Parallel()
	s := shopWithSecrets(t)
	s.working()
	s.apply("start=true", s.yaml(shapedOrders))
	s.wait(shopPath)
	s.contains("with no policy", s.document(shopPath, "shaped", 1), `"mails":["ada@example.com"]`)
	manager := boundManager(s.testAPI)
	for _, route := range []string{"/documents", "/preview"} {
		s.contains(route, manager.try("", "POST "+shopPath+"/entities/shaped"+route, object{"rootKeys": [][]any{{1}}}),
			`{"id":1,"name":"Ada","own":{"mail":"****"},"mails":["****"],"self":{"at":{"home":"****"}}}`)
	}

	definitions := func() string { return string(call[json.RawMessage](s.testAPI, "GET "+shopPath+"/definitions", nil)) }
	s.contains("the definition", definitions(), `"value":"email","limit":2`, `"email":{"name":"at.home"}`, `"nestLabels":true`,
		`"refreshAllOn":["orders"]`)
	saved := call[gluesync.Entities](s.testAPI, "GET "+shopPath+"/entities", nil)
	validation := call[api.Validation](s.testAPI, "POST "+shopPath+"/config/entities/validate", saved)
	if !validation.Valid || len(validation.Entities[0].Changes) > 0 {
		t.Errorf("saving the payload as it is gives %+v", validation)
	}
}

func TestShapesReachExportBackupBundleAndMCP(t *testing.T) {
	t.Parallel()
	s := shopWithSecrets(t)
	s.apply("", s.yaml(shapedOrders))
	settings := []string{`"value":"email","limit":2`, `"email":{"name":"at.home"}`, `"nestLabels":true`, `"refreshAllOn":["orders"]`}
	for _, route := range []string{"GET /backup", "GET " + shopPath + "/file"} {
		s.contains(route, string(call[json.RawMessage](s.testAPI, route, nil)), settings...)
	}

	_, zipped := s.send("GET /support-bundle", nil, "Bearer "+token)
	archive, err := zip.NewReader(bytes.NewReader(zipped), int64(len(zipped)))
	s.must(err)
	bundled, err := fs.ReadFile(archive, "pipelines.json")
	s.must(err)
	s.contains("the bundle", strings.Join(strings.Fields(string(bundled)), ""), settings...)

	child := levelOf("SELECT id, code FROM orders", "id")
	child["name"], child["value"], child["limit"] = "codes", "code", 2
	child["parentLink"] = []object{{"childColumn": "id", "parentColumn": "id"}}
	root := levelOf("SELECT id, name FROM customers", "id")
	root["children"], root["fields"] = []object{child}, object{"name": object{"name": "title"}}
	drafted := s.tool(token, "draft_data_model_entity", object{
		"pipeline_id": "shop", "target_collection": "drafted", "model": object{"root": root}, "refresh_all_on": []string{"orders"},
	})
	s.contains("the draft", string(drafted), `"value":"code"`, `"limit":2`, `"name":"title"`, `"refreshAllOn":["orders"]`)
}

func TestALimitCannotRankByAMaskedColumn(t *testing.T) {
	t.Parallel()
	s := shopWithSecrets(t)
	s.apply("", s.yaml(ordersEntity))
	manager := boundManager(s.testAPI)
	for _, statement := range []string{"SELECT name, id FROM customers ORDER BY email", "SELECT name, id, email FROM customers ORDER BY 3"} {
		child := levelOf(statement, "id")
		child["name"], child["value"], child["limit"] = "first", "id", 1
		child["parentLink"] = []object{{"childColumn": "name", "parentColumn": "code"}}
		root := levelOf("SELECT id, code FROM orders", "id")
		root["children"] = []object{child}
		manager.refusedEverywhere(root)
	}
}
