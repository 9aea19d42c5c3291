package rest_test

import (
	"encoding/json"
	"fmt"
	"os"
	"strings"
	"testing"

	"github.com/rootstream/rootstream/integration/standin/sqlserver/sqlservertest"
	"github.com/rootstream/rootstream/services/control/access"
	"github.com/rootstream/rootstream/services/control/api"
	"github.com/rootstream/rootstream/services/control/rest/gluesync"
	"github.com/rootstream/rootstream/services/internal/model"
)

const sourcePath = shopPath + "/agents/source/discovery"

var denied = model.DeniedByPolicy

// boundManager hides salaries and masks customers.email, and gives a Manager whom that binds.
func boundManager(a *testAPI, trustedViews ...object) member {
	saved := call[access.SavedPolicy](a, "POST /policies", object{
		"name": "staff", "roles": []string{"manager"}, "pipeline": "shop", "trustedViews": append([]object{}, trustedViews...),
		"hiddenTables": []object{{"table": "SALAR*"}}, "maskedColumns": []object{{"table": "Customers", "column": "Email"}},
	})
	equal(a, "the policy's warnings", saved.Issues, []model.Issue{})
	return a.member(api.Manager)
}

func shopWithSecrets(t *testing.T) *shop {
	s := newShop(newAPI(t))
	s.exec(`
		CREATE TABLE salaries (id INTEGER PRIMARY KEY, amount INTEGER NOT NULL);
		CREATE TABLE bonuses (id INTEGER PRIMARY KEY, salary INTEGER REFERENCES salaries (id));
		INSERT INTO salaries VALUES (1, 987654);
		ALTER TABLE customers ADD COLUMN shout TEXT GENERATED ALWAYS AS (upper(email));
		CREATE VIEW codes AS SELECT id, code FROM orders`)
	return s
}

func levelOf(statement, key string) object {
	return object{"key": []string{key}, "source": object{"type": "Sql", "query": statement}}
}

// unmarked is an entity that says of its labels that they are no personal data, so that only a policy masks them.
func unmarked(root object) object {
	return object{"entityName": "probe", "agentEntities": []object{
		{"type": "Query", "entityType": object{"type": "Source", "snapshotOnly": true}, "model": object{"root": root},
			"personalData": object{"x": false}},
		{"type": "NoSqlEntity", "entityType": object{"type": "Target"}, "entityObject": object{"collection": "probes"}},
	}}
}

func (m member) refusedEverywhere(root object) {
	m.Helper()
	m.try(denied, "POST "+sourcePath+"/data-model", object{"model": object{"root": root}, "checkKeyUniqueness": true})
	m.try(denied, "POST "+sourcePath+"/data-model/draft", object{"entityName": "probe", "model": object{"root": root}})
	m.try(denied, "POST "+sourcePath+"/data-model/preview", object{"entity": unmarked(root)})
	m.try(denied, "PUT "+shopPath+"/config/entities", object{"entities": []object{unmarked(root)}})
	definition := object{"name": "probe", "root": root, "snapshotOnly": true, "target": object{"bucket": "probes"}}
	for _, operation := range []string{"describe", "draft", "preview"} {
		m.try(denied, "POST "+definitionsPath+"/"+operation, object{"definition": definition})
	}
	m.try(denied, "PUT "+definitionsPath, object{"entities": []object{{"definition": definition}}})
	equal(m.testAPI, "the preview by MCP",
		codeOf(m.tool(m.token, "preview_data_model", object{"pipeline_id": "shop", "entity": unmarked(root)})), denied)
}

func (a *testAPI) contains(what, text string, wanted ...string) {
	a.Helper()
	for _, part := range wanted {
		if absent, is := strings.CutPrefix(part, "no "); strings.Contains(text, absent) == is {
			a.Errorf("%s: want %s in %.2000s", what, part, text)
		}
	}
}

func TestAPolicyRefusesEveryStatementThatCouldTellWhatItGuards(t *testing.T) {
	t.Parallel()
	s := shopWithSecrets(t)
	s.apply("", s.yaml(customersEntity))
	manager := boundManager(s.testAPI, object{"table": "codes"})
	child := func(link string, order ...object) object {
		root, below := levelOf("SELECT o.id, o.code FROM orders o", "id"), levelOf("SELECT c.id, c.email AS x FROM customers c", "id")
		below["name"], below["parentLink"] = "who", []object{{"childColumn": link, "parentColumn": "id"}}
		if link != "id" {
			below["key"] = []string{link, "id"}
		}
		if order != nil {
			below["orderBy"] = order
		}
		root["children"] = []object{below}
		return root
	}
	roots := map[string]object{
		"a key":         levelOf("SELECT c.email AS x FROM customers c", "x"),
		"a parent link": child("x"),
		"an order":      child("id", object{"column": "x"}),
	}
	for name, statement := range map[string]string{
		"the hidden table":    `SELECT id, amount AS x FROM main."Salaries"`,
		"it in a subquery":    "SELECT o.id FROM orders o WHERE EXISTS (SELECT 1 FROM salaries s WHERE s.id = o.id)",
		"it in a union":       "SELECT id FROM orders UNION SELECT amount FROM salaries",
		"an expression":       "SELECT id, substr(email, 1, 3) AS x FROM customers",
		"a NULL":              "SELECT id, email AS x, nullif(email, 'a') AS y FROM customers",
		"a filter":            "SELECT id, email AS x FROM customers WHERE email LIKE 'a%'",
		"a filter on a label": "SELECT id, email AS x FROM customers WHERE x LIKE 'a%'",
		"a join":              "SELECT o.id FROM orders o JOIN customers c ON c.email = o.code",
		"USING":               "SELECT c.id, c.email AS x FROM customers c JOIN (SELECT 'a' AS email) g USING (email)",
		"a scalar subquery":   "SELECT o.id, (SELECT c.email FROM customers c WHERE c.id = o.customer) AS x FROM orders o",
		"a derived table":     "SELECT d.id FROM (SELECT id, email AS y FROM customers) d WHERE d.y > 'b'",
		"a group by ordinal":  "SELECT id, email AS x FROM customers GROUP BY 1, 2",
		"a window":            "SELECT id, rank() OVER (ORDER BY email) AS x FROM customers",
		"an intersection":     "SELECT id, email AS x FROM customers INTERSECT SELECT 1, 'a'",
		"a generated column":  "SELECT id FROM customers WHERE shout > 'B'",
		"a function in FROM":  "SELECT c.id, j.value AS x FROM customers c, json_each(json_array(c.email)) j",
	} {
		roots[name] = levelOf(statement, "id")
	}
	for name, root := range roots {
		t.Run(name, func(t *testing.T) {
			a := s.in(t)
			a.do("POST "+sourcePath+"/data-model/preview", object{"entity": unmarked(root)})
			member{a, manager.name, manager.token}.refusedEverywhere(root)
		})
	}

	plain := unmarked(levelOf("SELECT id, name, email AS x, shout FROM customers", "id"))
	s.contains("with no policy", string(call[json.RawMessage](s.testAPI, "POST "+sourcePath+"/data-model/preview", object{"entity": plain})),
		`"x":"ada@example.com"`)
	s.contains("a plain column", manager.try("", "POST "+sourcePath+"/data-model/preview", object{"entity": plain}),
		`{"id":1,"name":"Ada","x":"****","shout":"****"}`)
	s.contains("MCP, with no policy", string(s.tool(token, "preview_data_model", object{"pipeline_id": "shop", "entity": plain})),
		`"x":"****"`, "no ada@")
	manager.try(denied, "PUT "+shopPath+"/config/entities", object{"entities": []object{plain}})
	manager.try("", "POST "+sourcePath+"/data-model/preview", object{"entity": unmarked(levelOf("SELECT id, code FROM codes", "id"))})
	harmless := object{"entities": []object{unmarked(levelOf("SELECT id, name FROM customers WHERE points > 1", "id"))}}
	manager.try("", "PUT "+shopPath+"/config/entities", harmless)
	manager.try("", "DELETE "+shopPath+"/config/entities?entity=probe", nil)

	s.contains("the tables", manager.try("", "GET "+sourcePath+"/tables", nil), "customers", "no salaries")
	s.contains("a foreign key", manager.try("", "GET "+sourcePath+"/columns?tablename=bonuses", nil), `"foreignKeys":[]`)
	s.contains("the columns", manager.try("", "GET "+sourcePath+"/columns?tablename=customers", nil), `"masked":true`)
	manager.try(denied, "GET "+sourcePath+"/columns?tablename=salaries", nil)
	manager.try(denied, "POST "+sourcePath+"/data-model/draft", object{"entityName": "pay", "table": object{"name": "salaries"}})

	// The Manager's own token of a lower role is bound too, and a Viewer is not.
	lower := member{s.testAPI, "lower",
		call[api.IssuedToken](s.testAPI, "POST /tokens", object{"name": "t", "user": "manager", "role": "viewer"}).Secret}
	lower.try(denied, "GET "+sourcePath+"/columns?tablename=salaries", nil)
	s.member(api.Viewer).try("", "GET "+sourcePath+"/columns?tablename=salaries", nil)
}

func TestAPolicyMasksAndRefusesSavedEntities(t *testing.T) {
	t.Parallel()
	s := shopWithSecrets(t)
	s.working()
	entity := func(name, key, statement, more string) string {
		return fmt.Sprintf("  - {name: %s, root: {key: [%s], query: %q}, options: {lanes: 1%s}, "+
			"personalData: {x: false}, target: {bucket: %[1]s}}\n", name, key, statement, more)
	}
	s.apply("start=true", s.yaml(
		entity("derived", "id", "SELECT id, name, lower(email) AS x FROM customers WHERE email <> ''", ""),
		entity("pay", "id", "SELECT id, amount FROM salaries", ""),
		entity("keyed", "x", "SELECT email AS x, printf('%2000s', name) AS filler FROM customers", ", maxDocumentBytes: 1024"),
	))
	s.wait(shopPath)
	manager, first := boundManager(s.testAPI), object{"rootKeys": [][]any{{1}}}
	const path = shopPath + "/entities/"
	for _, route := range []string{"/documents", "/preview"} {
		s.contains(route, manager.try("", "POST "+path+"derived"+route, first), `{"id":1,"name":"Ada","x":"****"}`, `"sizeBytes":32`)
		manager.try(denied, "POST "+path+"pay"+route, first)
		manager.try(denied, "POST "+path+"keyed"+route, object{"rootKeys": [][]any{{"ada@example.com"}}})
	}
	s.contains("with no policy", s.document(shopPath, "derived", 1), "ada@")
	s.contains("with no policy", string(call[json.RawMessage](s.testAPI, "GET "+path+"keyed/skipped-roots", nil)), "ada@")
	s.contains("the skipped roots", manager.try("", "GET "+path+"keyed/skipped-roots", nil), "sha256:", "no ada@")
	s.contains("the failures", manager.try("", "POST "+path+"keyed/preview", object{}), "sha256:", "no ada@")
	manager.try(denied, "GET "+path+"pay/skipped-roots", nil)
	manager.try(denied, "POST "+shopPath+"/commands/sync/verify?entity=pay", nil)

	// A field of an earlier definition, and an orphan whose id is an address.
	for name, document := range map[string][2]string{"derived": {"2", `{"id":2,"old":"bo@example.com"}`},
		"keyed": {"cy=40example", `{"x":"cy@example"}`}} {
		bucket, err := s.env.Bus.JetStream().KeyValue(s.ctx, name)
		s.must(err)
		_, err = bucket.PutString(s.ctx, document[0], document[1])
		s.must(err)
	}
	s.contains("an old field", manager.try("", "POST "+path+"derived/documents", object{"rootKeys": [][]any{{2}}}), `{"id":2,"old":"****"}`)
	viewer := s.member(api.Viewer)
	for _, route := range []string{"verify?entity=keyed", "reconcile?entityId=keyed"} {
		manager.try("", "POST "+shopPath+"/commands/sync/"+strings.Replace(route, "reconcile?", "reconcile?dryRun=true&", 1), nil)
		s.eventually(route+" finds the orphan", func() bool {
			return strings.Contains(string(call[json.RawMessage](s.testAPI, "GET "+shopPath+"/commands/sync/"+route, nil)), "cy@example")
		})
		for _, m := range []member{manager, viewer} {
			s.contains(route, m.try("", "GET "+shopPath+"/commands/sync/"+route, nil), "sha256:", "no @example")
		}
	}

	s.do("POST "+shopPath+"/commands/sync/stop", nil)
	saved := call[gluesync.Entities](s.testAPI, "GET "+shopPath+"/entities?entity=derived", nil)
	saved.Entities[0].AgentEntities[0].Model.Root.Source.Query = "SELECT id, name, name AS x FROM customers"
	manager.try(denied, "PUT "+shopPath+"/config/entities", saved)
	manager.try(denied, "DELETE "+shopPath+"/config/entities?entity=derived", nil)
	s.do("PUT "+shopPath+"/config/entities", saved)
	manager.try(denied, "POST "+path+"derived/documents", first)
}

func TestAPolicyRefusesEveryWayToDeleteAnEntity(t *testing.T) {
	t.Parallel()
	const pay = `
  - {name: pay, table: salaries, target: {bucket: pay}}
`
	for _, request := range []string{
		"DELETE " + shopPath + "/config/entities?entity=pay",
		"DELETE " + shopPath,
		"DELETE " + shopPath + "?force=true",
		"POST /pipeline-files/plan?prune=true",
		"POST /pipeline-files/apply?prune=true",
	} {
		t.Run(request, func(t *testing.T) {
			s := shopWithSecrets(t)
			s.apply("", s.yaml(ordersEntity, pay))
			saved := call[access.SavedPolicy](s.testAPI, "POST /policies", object{
				"name": "owners", "roles": []api.Role{api.SuperAdmin}, "hiddenTables": []object{{"table": "salaries"}},
			})
			admin := s.member(api.SuperAdmin)
			var body any
			if strings.HasPrefix(request, "POST") {
				body = s.file(s.yaml(ordersEntity))
			}
			admin.try(denied, request, body)
			equal(s.testAPI, "after the refusal", s.states(), "orders STOPPED;pay STOPPED;")
			admin.try("", "DELETE /policies/"+saved.PolicyID, nil)
			admin.try("", request, body)
		})
	}
}

func TestAStatusKeepsItsDetailFromViewersAndThoseUnderAPolicy(t *testing.T) {
	t.Parallel()
	s := shopWithSecrets(t)
	s.working()
	s.apply("start=true",
		s.yaml(`  - {name: keyed, root: {key: [email], query: "SELECT email, printf('%2000s', name) AS filler FROM customers"},
     options: {lanes: 1, maxDocumentBytes: 1024}, writeStrategy: FAIL, target: {bucket: keyed}}`))
	s.eventually("the detail quotes a key", func() bool {
		failure := s.status(shopPath, "keyed").Error
		return failure != nil && strings.Contains(failure.Detail, "@example")
	})
	for _, m := range []member{boundManager(s.testAPI), s.member(api.Viewer)} {
		for _, request := range []string{"GET /entities-status", "POST " + shopPath + "/commands/sync/wait"} {
			s.contains(request, m.try("", request, nil), "AGGREGATE_TOO_LARGE", "no @example")
		}
	}
	s.contains("MCP", string(s.tool(token, "get_status", object{})), "AGGREGATE_TOO_LARGE", "no @example")
}

func TestAPolicyBindsPipelineFilesAndWarnsOfSlips(t *testing.T) {
	t.Parallel()
	s := shopWithSecrets(t)
	s.apply("", s.yaml(ordersEntity))
	saved := call[access.SavedPolicy](s.testAPI, "POST /policies", object{
		"name": "all", "roles": []string{"SUPER_ADMIN"}, "hiddenTables": []object{{"table": "salaries"}, {"table": "[wages]"}},
		"maskedColumns": []object{{"table": "*", "column": "email"}, {"table": "orders", "column": "emial"}},
	})
	s.contains("the warnings", fmt.Sprint(saved.Issues), "[wages]", "orders.emial", "no salaries", "no *.email")
	for _, root := range []string{"", "orders"} {
		draft := call[api.FileDraft](s.testAPI, "POST /pipeline-files/draft",
			object{"pipeline": "shop", "rootTable": root, "source": object{"type": "sqlite", "url": s.path}})
		text, _ := json.Marshal(draft.File)
		s.contains("the draft", string(text), "points", "no salaries", "no email", "no shout")
	}
	for entity, valid := range map[string]bool{"": false, "    columns: [id, name]\n": true,
		"    columns: [id, name]\n    schemaChanges: evolve\n": false} {
		plan := call[api.Plan](s.testAPI, "POST /pipeline-files/plan", s.file(s.yaml(customersEntity+entity)))
		equal(s.testAPI, "the plan with "+entity, [2]bool{plan.Valid, has(plan.Issues, denied)}, [2]bool{valid, !valid})
	}
}

func TestASaveUnderAPolicyNeedsTheSource(t *testing.T) {
	t.Parallel()
	s := shopWithSecrets(t)
	s.pipeline("shop", object{"type": "sqlite", "url": s.path}, object{"type": "nats-kv"})
	manager := boundManager(s.testAPI)
	s.must(os.Rename(s.path, s.path+".away"))
	s.do("PUT "+shopPath+"/agents/source/config/credentials", object{"maxConnections": 3})
	request := object{"entities": []object{unmarked(levelOf("SELECT id, amount FROM salaries", "id"))}}
	manager.try(denied, "PUT "+shopPath+"/config/entities", request)
	equal(s.testAPI, "with no policy, it is saved unchecked",
		has(call[gluesync.Saved](s.testAPI, "PUT "+shopPath+"/config/entities", request).Issues, model.DescribeUnavailable), true)
}

func TestAPolicyHoldsThroughWhatSQLServerAdds(t *testing.T) {
	t.Parallel()
	a, db := newAPI(t), sqlservertest.New(t)
	for _, statement := range []string{
		"CREATE TABLE dbo.Salaries (id INT PRIMARY KEY, amount INT)",
		"CREATE TABLE dbo.Customers (id INT PRIMARY KEY, email NVARCHAR(40), shout AS UPPER(email))",
		"INSERT INTO dbo.Customers (id, email) VALUES (1, N'ada@example.com')",
		"CREATE SYNONYM dbo.Pay FOR dbo.Salaries", "CREATE SYNONYM dbo.People FOR dbo.Customers",
		"CREATE FUNCTION dbo.PayOf (@id INT) RETURNS INT WITH SCHEMABINDING AS BEGIN RETURN (SELECT amount FROM dbo.Salaries WHERE id = @id) END",
		"EXEC sys.sp_cdc_enable_db",
		"EXEC sys.sp_cdc_enable_table @source_schema = 'dbo', @source_name = 'Salaries', @role_name = NULL",
	} {
		db.Exec(statement)
	}
	a.pipeline("shop", object{"type": "sqlserver-cdc", "url": db.URL}, object{"type": "nats-kv"})
	manager := boundManager(a)
	for _, statement := range []string{
		"SELECT id, amount FROM dbo.Pay",
		"SELECT id FROM People WHERE email LIKE 'a%'",
		"SELECT id, CAST(email AS INT) AS x FROM dbo.Customers",
		"SELECT id, dbo.PayOf(id) AS x FROM dbo.Customers",
		"SELECT id, amount FROM cdc.dbo_Salaries_CT",
	} {
		t.Run(statement, func(t *testing.T) {
			member{a.in(t), manager.name, manager.token}.refusedEverywhere(levelOf(statement, "id"))
		})
	}
	a.contains("a synonym", manager.try("", "POST "+sourcePath+"/data-model/preview",
		object{"entity": unmarked(levelOf("SELECT id, email AS x, shout FROM dbo.People", "id"))}),
		`{"id":1,"x":"****","shout":"****"}`)
}
