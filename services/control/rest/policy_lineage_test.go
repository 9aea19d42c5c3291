package rest_test

import (
	"testing"

	"github.com/rootstream/rootstream/integration/postgrestest"
	"github.com/rootstream/rootstream/integration/standin/sqlserver/sqlservertest"
)

const previewRequest = "POST " + sourcePath + "/data-model/preview"

// refusesAll checks that each statement has a preview without a policy, and is refused everywhere under it.
func (m member) refusesAll(t *testing.T, statements map[string]string) {
	for name, statement := range statements {
		t.Run(name, func(t *testing.T) {
			a, root := m.in(t), levelOf(statement, "id")
			a.do(previewRequest, object{"entity": unmarked(root)})
			member{a, m.name, m.token}.refusedEverywhere(root)
		})
	}
}

// masksAll checks that each statement gives Ada's address as x without a policy, and the mask under it.
func (m member) masksAll(t *testing.T, statements map[string]string) {
	for name, statement := range statements {
		t.Run(name, func(t *testing.T) {
			a, request := m.in(t), object{"entity": unmarked(levelOf(statement, "id"))}
			bound := member{a, m.name, m.token}
			a.contains("with no policy", member{a, "admin", token}.try("", previewRequest, request), `"x":"ada@example.com"`)
			a.contains("the preview", bound.try("", previewRequest, request), `"x":"****"`, "no example.com")
			bound.try(denied, "PUT "+shopPath+"/config/entities", object{"entities": []any{request["entity"]}})
		})
	}
}

func shopWithViews(t *testing.T) *shop {
	s := shopWithSecrets(t)
	s.exec(`
		CREATE VIEW people AS SELECT id, name, email AS x FROM customers ORDER BY lower(name);
		CREATE VIEW folk AS SELECT * FROM people;
		CREATE VIEW buyers AS SELECT * FROM (SELECT id, email AS x, name FROM customers) RIGHT JOIN orders USING (id);
		CREATE VIEW domains AS SELECT id, substr(email, instr(email, '@')) AS domain FROM customers;
		CREATE VIEW early AS SELECT id FROM folk WHERE x < 'b';
		CREATE VIEW pay AS SELECT id, amount FROM salaries;
		CREATE VIEW wages AS SELECT * FROM pay;
		CREATE VIEW payroll AS SELECT 1 AS id, count(*) AS n FROM salaries`)
	return s
}

func TestAPolicySeesThroughViewsAndCTEs(t *testing.T) {
	t.Parallel()
	s := shopWithViews(t)
	s.apply("", s.yaml(customersEntity))
	manager := boundManager(s.testAPI)
	manager.refusesAll(t, map[string]string{
		"a hidden table in a view":  "SELECT * FROM pay",
		"in a view on a view":       "SELECT id FROM wages",
		"in a CTE":                  "WITH p AS (SELECT id FROM salaries) SELECT id FROM p",
		"in a CTE with a good name": "WITH orders AS (SELECT id FROM salaries) SELECT id FROM orders",
		"in a later CTE":            "WITH a AS (SELECT id FROM orders), orders AS (SELECT id FROM salaries) SELECT id FROM a",
		"behind a CTE of its name":  "WITH salaries AS (SELECT 1 AS id) SELECT id FROM pay",
		"an expression in a view":   "SELECT * FROM domains",
		"a filter in a view":        "SELECT * FROM early",
		"a filter on a view":        "SELECT id FROM folk WHERE x LIKE 'a%'",
		"an order on a view":        "SELECT id FROM folk ORDER BY x LIMIT 1",
		"a CTE's list of columns":   "WITH c(id, n) AS (SELECT id, email FROM customers) SELECT id FROM c WHERE n > 'b'",
		"a CTE that is named twice": "WITH c AS (SELECT * FROM folk) SELECT a.id, a.x FROM c a JOIN c b ON b.id = a.id AND b.x > 'b'",
		"a later branch":            "SELECT id, code AS x FROM orders UNION ALL SELECT -id, x FROM folk",
		"a value that moves": "WITH RECURSIVE r(id, x, y) AS (SELECT id, name, email FROM customers " +
			"UNION ALL SELECT id + 10, y, '' FROM r WHERE id < 10) SELECT id, x FROM r",
		"a function that unnests": "SELECT c.id, j.value AS x FROM customers c, json_each(json_array(c.email)) j",
		"a natural join":          "SELECT id FROM folk NATURAL JOIN (SELECT 'ada@example.com' AS x)",
		"DISTINCT over a star":    "SELECT count(*) AS id FROM (SELECT DISTINCT * FROM folk)",
		"an order under COLLATE": "SELECT 1 AS id, group_concat(id) AS x " +
			"FROM (SELECT id, email AS name FROM customers ORDER BY name COLLATE nocase)",
		"an order by a signed two": "SELECT 1 AS id, group_concat(id) AS x FROM (SELECT id, email FROM customers ORDER BY +2)",
		"a tie-breaker":            "SELECT 1 AS id, group_concat(name) AS x FROM (SELECT name, email FROM customers)",
	})
	manager.masksAll(t, map[string]string{
		"a star on a view":       "SELECT * FROM people",
		"a view on a view":       "SELECT * FROM folk",
		"a RIGHT JOIN in one":    "SELECT id, x FROM buyers",
		"a derived table":        "SELECT d.id, d.y AS x FROM (SELECT id, email AS y FROM customers) d",
		"a CTE":                  "WITH c(id, x) AS (SELECT id, email FROM customers) SELECT * FROM c",
		"a CTE of a good name":   "WITH orders AS (SELECT id, email AS code FROM customers) SELECT id, code AS x FROM orders",
		"beside an unnested row": "SELECT c.id, c.email AS x, j.value FROM customers c, json_each(json_array(c.name)) j",
	})

	// The database never sees a CTE that nothing names, or its error would tell the hidden table's columns.
	unnamed := levelOf("WITH p AS (SELECT absent FROM salaries) SELECT id FROM orders", "id")
	manager.try("", previewRequest, object{"entity": unmarked(unnamed)})
	// A CTE cannot take over the name that the second copy of another is given.
	s.contains("a made-up name", manager.try("", previewRequest, object{"entity": unmarked(levelOf(
		"WITH a AS (SELECT id, name AS n FROM customers) SELECT a.id, d.n AS x FROM a JOIN (WITH rootstream_1 AS "+
			"(SELECT id, email AS n FROM customers) SELECT a.id, a.n FROM a JOIN rootstream_1 r ON r.id = a.id) d ON d.id = a.id", "id"))}),
		`"x":"Ada"`, "no example.com")

	describe := func(definition object) (string, object) {
		return "POST " + definitionsPath + "/describe", object{"definition": definition}
	}
	request, body := describe(object{"root": levelOf("SELECT id FROM wages", "id"), "refreshAllOn": []string{"wages"}})
	s.contains("the refusal", manager.try(denied, request, body), "no salaries")
	request, body = describe(object{"root": levelOf("SELECT id FROM wages", "id"), "untrackedTables": []string{"wages"}})
	manager.try(denied, request, body)
	request, body = describe(object{"root": levelOf("SELECT id, x FROM people", "id"), "options": object{"strictRules": true}})
	manager.try(denied, request, body)
	request, body = describe(object{"root": levelOf("SELECT id FROM orders", "id"), "refreshAllOn": []string{"salaries"}})
	s.contains("refreshAllOn", manager.try("", request, body), "INVALID_DEFINITION", "no amount")
	request, body = describe(object{"root": levelOf("SELECT b.id FROM bonuses b JOIN orders o ON o.id = b.salary", "id")})
	s.contains("a foreign key", member{s.testAPI, "admin", token}.try("", request, body), "UNLIKELY_LINK", "salaries")
	s.contains("a foreign key", manager.try("", request, body), "no salaries")
	manager.try("", "PUT "+shopPath+"/config/entities", object{"entities": []object{unmarked(levelOf("SELECT id, name FROM folk", "id"))}})
}

func TestAPolicyRefusesAnAddedKeyOrOrderThatIsMasked(t *testing.T) {
	t.Parallel()
	s := shopWithViews(t)
	s.exec("CREATE TABLE logins (email TEXT PRIMARY KEY NOT NULL, customer INTEGER NOT NULL, site TEXT)")
	s.apply("", s.yaml(customersEntity))
	s.do("POST /policies", object{
		"name": "logins", "roles": []string{"manager"}, "maskedColumns": []object{{"table": "logins", "column": "email"}},
	})
	manager := boundManager(s.testAPI)
	under := func(statement string) object {
		root := levelOf("SELECT id FROM orders", "id")
		root["children"] = []object{{
			"name": "below", "source": object{"type": "Sql", "query": statement},
			"parentLink": []object{{"childColumn": "customer", "parentColumn": "id"}},
		}}
		return root
	}
	for name, root := range map[string]object{
		"a root's key":                     {"source": object{"type": "Sql", "query": "SELECT site FROM logins"}},
		"a child's key":                    under("SELECT customer, site FROM logins"),
		"a child's order":                  under("SELECT id AS customer, name FROM folk ORDER BY x"),
		"the order of a child with no key": under("SELECT points AS customer, email AS x FROM (SELECT points, email FROM customers)"),
		"the ties of a row limit": levelOf("SELECT c.id, (SELECT site "+
			"FROM logins WHERE customer = c.id LIMIT 1) AS x FROM customers c", "id"),
	} {
		t.Run(name, func(t *testing.T) {
			a := s.in(t)
			a.do(previewRequest, object{"entity": unmarked(root)})
			member{a, manager.name, manager.token}.refusedEverywhere(root)
		})
	}
}

func TestATrustedViewMayReadWhatAPolicyProtects(t *testing.T) {
	t.Parallel()
	s := shopWithViews(t)
	s.apply("", s.yaml(customersEntity))
	manager := boundManager(s.testAPI, object{"table": "payroll"}, object{"table": "domains"}, object{"table": "codes"})
	preview := func(statement string) string {
		return manager.try("", previewRequest, object{"entity": unmarked(levelOf(statement, "id"))})
	}
	describe := func(statement string) string {
		return manager.try("", "POST "+definitionsPath+"/describe", object{"definition": object{"root": levelOf(statement, "id")}})
	}
	s.contains("a hidden table", preview("SELECT id, n FROM payroll"), `"n":1`)
	s.contains("its description", describe("SELECT id, n FROM payroll"), "no salaries")
	s.contains("a masked column", preview("SELECT id, domain FROM domains"), `"domain":"@example.com"`)
	s.contains("a view with nothing to protect", describe("SELECT id, code FROM codes"), `"mode":"CDC"`)
}

func TestAPolicyMasksASavedEntityThroughItsViews(t *testing.T) {
	t.Parallel()
	s := shopWithViews(t)
	s.working()
	s.apply("start=true", s.yaml(`
  - {name: moved, options: {lanes: 1}, target: {bucket: moved}, snapshotOnly: true, personalData: {a: false, b: false}, root: {key: [id],
     query: "WITH RECURSIVE r(id, a, b, n) AS (SELECT id, name, x, 0 FROM folk UNION ALL SELECT id, b, a, 1 FROM r WHERE n = 0)
       SELECT id, a FROM r WHERE n = 1"}}
  - {name: paid, root: {key: [id], query: SELECT * FROM wages}, options: {lanes: 1}, target: {bucket: paid}}`))
	s.wait(shopPath)
	s.contains("with no policy", s.document(shopPath, "moved", 1), "@example.com")
	manager, first := boundManager(s.testAPI), object{"rootKeys": [][]any{{1}}}
	for _, route := range []string{"/documents", "/preview"} {
		s.contains(route, manager.try("", "POST "+shopPath+"/entities/moved"+route, first), `{"id":1,"a":"****"}`)
		manager.try(denied, "POST "+shopPath+"/entities/paid"+route, first)
	}
}

func TestAPolicySeesThroughWhatPostgreSQLAdds(t *testing.T) {
	t.Parallel()
	a, url := newAPI(t), postgrestest.Database(t)
	_, err := postgrestest.Open(t, url).ExecContext(a.ctx, `
		CREATE TABLE salaries (id int PRIMARY KEY, amount int);
		CREATE TABLE customers (id int PRIMARY KEY, name text, email text);
		CREATE TABLE orders (id int PRIMARY KEY, code text);
		CREATE VIEW people AS SELECT id, name, email AS x FROM customers;
		CREATE MATERIALIZED VIEW copied AS SELECT id, email AS x FROM customers;
		INSERT INTO customers VALUES (1, 'Ada', 'ada@example.com');
		INSERT INTO orders VALUES (1, 'A')`)
	a.must(err)
	a.pipeline("shop", object{"type": "postgres", "agentType": "SOURCE", "url": url}, object{"type": "nats-kv"})
	manager := boundManager(a)
	manager.refusesAll(t, map[string]string{
		"a materialized view":   "SELECT id, x FROM copied",
		"a CTE's own name":      "WITH salaries AS (SELECT id FROM salaries) SELECT id FROM salaries",
		"a whole row":           "SELECT id, to_json(c) AS x FROM customers c",
		"a view's whole row":    "SELECT 1 AS id, json_agg(p.*) AS x FROM people p",
		"a field of a row":      "SELECT id, (c).email AS x FROM customers c",
		"a filter on LATERAL":   "SELECT c.id FROM customers c, LATERAL (SELECT c.email AS e) l WHERE l.e > 'b'",
		"LATERAL VALUES":        "SELECT c.id, v.x FROM customers c, LATERAL (VALUES (c.email)) v(x) WHERE v.x > 'a'",
		"unnest":                "SELECT c.id, u.x FROM customers c, unnest(ARRAY[c.email]) u(x)",
		"a row's keys":          "SELECT c.id, j.value AS x FROM customers c, json_each_text(to_json(c)) j WHERE j.key = 'email'",
		"DISTINCT ON":           "SELECT DISTINCT ON (x) id, x FROM people",
		"columns under aliases": "SELECT id FROM customers c(id, email, name) WHERE name > 'b'",
		"a name that is no column of the function": "SELECT c.id, (SELECT email FROM unnest(ARRAY[o]) AS email) AS x " +
			"FROM customers c JOIN orders o ON o.id = c.id",
		"the ties of multiplied rows": "SELECT 1 AS id, array_agg(id) AS x " +
			"FROM (SELECT email, id, unnest(ARRAY[1]) AS u FROM customers ORDER BY u) d",
	})
	manager.masksAll(t, map[string]string{
		"a view":  "SELECT * FROM people",
		"LATERAL": "SELECT p.id, l.x FROM people p, LATERAL (SELECT p.x) l",
		"a star whose order USING decides": "SELECT d.a AS id, d.b AS x FROM " +
			"(SELECT * FROM (SELECT email, id, 1 + 1 FROM customers) z JOIN orders USING (id)) d(a, b)",
	})
}

func TestAPolicySeesThroughApplyPivotAndForJSON(t *testing.T) {
	t.Parallel()
	a, db := newAPI(t), sqlservertest.New(t)
	for _, statement := range []string{
		"CREATE TABLE dbo.Salaries (id INT PRIMARY KEY, amount INT)",
		"CREATE TABLE dbo.Customers (id INT PRIMARY KEY, name NVARCHAR(40), email NVARCHAR(40))",
		"INSERT INTO dbo.Customers VALUES (1, N'Ada', N'ada@example.com')",
		"CREATE VIEW dbo.People AS SELECT id, name, email AS x FROM Customers",
		"CREATE VIEW dbo.Pay WITH SCHEMABINDING AS SELECT id, amount FROM dbo.Salaries",
	} {
		db.Exec(statement)
	}
	a.pipeline("shop", object{"type": "sqlserver-cdc", "url": db.URL}, object{"type": "nats-kv"})
	manager := boundManager(a)
	manager.refusesAll(t, map[string]string{
		"a view that the catalog vouches for": "SELECT id, amount FROM dbo.Pay",
		"a hidden table in APPLY": "SELECT c.id, p.amount " +
			"FROM Customers c OUTER APPLY (SELECT amount FROM Salaries WHERE id = c.id) p",
		"an expression in APPLY": "SELECT c.id, p.x FROM Customers c CROSS APPLY (SELECT LEFT(c.email, 1) AS x) p",
		"a split": "SELECT c.id, s.value AS x " +
			"FROM Customers c CROSS APPLY STRING_SPLIT(c.email, '@') s WHERE s.value = 'ada'",
		"FOR JSON in a derived table": "SELECT 1 AS id, d.x FROM (SELECT id, email FROM Customers FOR JSON PATH) d(x)",
		"the values of a PIVOT":       "SELECT id, Ada AS x FROM Customers PIVOT (MAX(email) FOR name IN (Ada)) p",
		"its headings":                "SELECT id, [a@b] AS x FROM Customers PIVOT (COUNT(name) FOR email IN ([a@b])) p",
		"its groups":                  "SELECT id, Ada AS x FROM Customers PIVOT (COUNT(name) FOR name IN (Ada)) p",
		"UNPIVOT":                     "SELECT id, x FROM Customers UNPIVOT (x FOR field IN (email)) u",
	})
	manager.masksAll(t, map[string]string{
		"a view": "SELECT * FROM People",
		"APPLY":  "SELECT c.id, p.x FROM Customers c CROSS APPLY (SELECT c.email AS x) p",
	})
	// A CTE of a subquery moves to the top of the statement, where it must not take the place of a table.
	hoisted := "SELECT c.id, c.name AS x FROM Customers c JOIN " +
		"(WITH Customers AS (SELECT id, email AS name FROM dbo.Customers) SELECT id FROM Customers) d ON d.id = c.id"
	a.contains("a CTE of a subquery", manager.try("", previewRequest, object{"entity": unmarked(levelOf(hoisted, "id"))}), `"x":"Ada"`)
}
