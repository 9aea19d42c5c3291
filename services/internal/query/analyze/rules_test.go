package analyze_test

import (
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/rootstream/rootstream/services/internal/model"
	"github.com/rootstream/rootstream/services/internal/query"
	"github.com/rootstream/rootstream/services/internal/query/analyze"
)

// A ruleCase gives exactly the codes that it wants. One that wants none is a
// near miss of the case before it.
type ruleCase struct {
	want    string
	dialect query.Dialect
	entity  *model.Entity
	prepare func(*database, *model.Entity)
}

const (
	invoices     = "SELECT i.InvoiceId FROM Invoice i "
	withCustomer = "SELECT i.InvoiceId, c.Email FROM Invoice i JOIN Customer c ON c.CustomerId = i.CustomerId "
	lines        = "SELECT l.InvoiceId, l.InvoiceLineId, l.TrackId FROM InvoiceLine l "
)

func root(want, sql string) ruleCase {
	return ruleCase{want: want, dialect: query.TSQL, entity: entity("InvoiceId", sql)}
}

func nested(want string, children ...model.Level) ruleCase {
	return ruleCase{
		want:    want,
		dialect: query.TSQL,
		entity:  entity("InvoiceId", "SELECT i.InvoiceId, i.CustomerId, i.Total + 1 AS More FROM Invoice i", children...),
	}
}

func linesLevel(sql string, children ...model.Level) model.Level {
	return child("lines", "InvoiceId,InvoiceLineId", "InvoiceId", sql, children...)
}

func (c ruleCase) in(d query.Dialect) ruleCase { c.dialect = d; return c }

func (c ruleCase) keyed(key string) ruleCase { c.entity.Model.Root.Key = split(key); return c }

func (c ruleCase) options(o model.Options) ruleCase { c.entity.Model.Options = o; return c }

func (c ruleCase) untracked(tables ...string) ruleCase { c.entity.UntrackedTables = tables; return c }

func (c ruleCase) when(prepare func(*database, *model.Entity)) ruleCase {
	c.prepare = prepare
	return c
}

func (c ruleCase) customer(change func(*query.Table)) ruleCase {
	return c.when(func(db *database, _ *model.Entity) { change(db.table("Customer")) })
}

func (c ruleCase) column(table, name string, change func(*query.TableColumn)) ruleCase {
	return c.when(func(db *database, _ *model.Entity) { change(db.column(table, name)) })
}

func (c ruleCase) function(f query.Function) ruleCase {
	return c.when(func(db *database, _ *model.Entity) { db.functions["f"], db.functions["round"] = f, f })
}

func (c ruleCase) firstChild(change func(*model.Level)) ruleCase {
	change(&c.entity.Model.Root.Children[0])
	return c
}

func siblings(n int) []model.Level {
	levels := make([]model.Level, n)
	for i := range levels {
		levels[i] = child(fmt.Sprint("l", i), "InvoiceLineId", "InvoiceId", lines)
	}
	return levels
}

func chain(depth int) model.Level {
	level := child(fmt.Sprint("d", depth), "InvoiceId", "InvoiceId", invoices)
	if depth > 1 {
		level.Children = []model.Level{chain(depth - 1)}
	}
	return level
}

func structureCases() []ruleCase {
	deep := model.Options{MaxDepth: 2}
	track := func(link string) model.Level {
		return child("track", "TrackId", link, "SELECT t.TrackId, t.Name FROM Track t")
	}
	buyer := child("buyer", "CustomerId", "CustomerId", "SELECT c.CustomerId FROM Customer c")
	return []ruleCase{
		root("PARSE_ERROR", invoices+"WHERE"),
		root("NOT_A_SELECT", "UPDATE Invoice SET Total = 0"),
		root("MULTIPLE_STATEMENTS", invoices+"; "+invoices),
		root("", invoices+"WHERE i.BillingCity = '; DELETE' ; -- SELECT"),
		root("CTE_NOT_SUPPORTED", "WITH x AS (SELECT 1 AS a) "+invoices),
		root("APPLY_NOT_SUPPORTED", invoices+"CROSS APPLY (SELECT i.Total AS t) x"),
		root("", "SELECT apply.InvoiceId FROM Invoice apply"),
		root("DIRTY_READ_HINT", invoices+"WITH (READUNCOMMITTED)"),
		root("", invoices+"WITH (INDEX(1))"),
		root("REMOTE_SOURCE_NOT_ALLOWED", "SELECT i.InvoiceId FROM far.shop.dbo.Invoice i"),
		root("REMOTE_SOURCE_NOT_ALLOWED", invoices+"WHERE dblink_exec('x') = ''").in(query.Postgres),
		root("", "SELECT dbo.Invoice.InvoiceId FROM shop.dbo.Invoice"),
		root("STAR_PROJECTION", "SELECT i.* FROM Invoice i"),
		root("STAR_PROJECTION", "SELECT x.InvoiceId FROM (SELECT * FROM Invoice) x"),
		root("", "SELECT i.InvoiceId, COUNT(*) AS n FROM Invoice i GROUP BY i.InvoiceId"),
		root("DUPLICATE_LABEL", "SELECT i.InvoiceId, i.Total AS invoiceid FROM Invoice i"),
		root("", `SELECT i.InvoiceId, i.Total AS "InvoiceID" FROM Invoice i`).keyed("invoiceid").in(query.Postgres),
		nested("DUPLICATE_LABEL", linesLevel(lines)).firstChild(func(l *model.Level) { l.Path = "More" }),
		nested("DUPLICATE_LABEL", siblings(2)...).firstChild(func(l *model.Level) { l.Path = "l1" }),
		nested("", linesLevel(lines)).firstChild(func(l *model.Level) { l.Path = "more" }),
		root("AMBIGUOUS_COLUMN", withCustomer+"WHERE CustomerId > 0"),
		root("", withCustomer+"WHERE Country > '' AND EXISTS (SELECT 1 FROM InvoiceLine WHERE InvoiceId = i.InvoiceId)"),
		root("", "SELECT InvoiceId, CustomerId FROM Invoice JOIN Customer USING (CustomerId)").in(query.SQLite),
		root("AMBIGUOUS_COLUMN", invoices+"WHERE EXISTS (SELECT 1 FROM InvoiceLine I WHERE I.InvoiceId = i.InvoiceId)"),
		root("UNKNOWN_ALIAS", "SELECT Invoice.InvoiceId FROM Invoice i"),
		root("UNKNOWN_ALIAS", invoices+", Customer c JOIN Employee e ON e.EmployeeId = i.CustomerId"),
		root("", "SELECT I.invoiceid FROM Invoice i"),
		root("EXPRESSION_WITHOUT_LABEL", "SELECT i.InvoiceId, 1 FROM Invoice i"),
		root("", "SELECT (i.InvoiceId) FROM Invoice i"),
		root("ORDER_BY_NOT_ALLOWED", invoices+"ORDER BY 1"),
		root("", "SELECT i.InvoiceId, RANK() OVER (PARTITION BY i.InvoiceId ORDER BY i.Total) AS r FROM Invoice i"),
		root("SQL_ERROR", "SELECT i.InvoiceId, i.ctid FROM Invoice i").in(query.Postgres),
		root("SQL_ERROR", invoices+`WHERE i.BillingCity = "Oslo"`).in(query.SQLite),
		root("SQL_ERROR", "SELECT InvoiceId FROM pragma_database_list").in(query.SQLite),
		root("", "SELECT i.InvoiceId, i.Total * 2 AS Twice FROM Invoice i WHERE Twice > 1").in(query.SQLite),

		root("NON_DETERMINISTIC_QUERY", invoices+"WHERE NEWID() IS NULL"),
		root("NON_DETERMINISTIC_QUERY", invoices+"WHERE CHECKSUM(*) = 1"),
		root("NON_DETERMINISTIC_QUERY", invoices+"WHERE dbo.unseen(i.Total) = 1"),
		root("NON_DETERMINISTIC_QUERY", invoices+"WHERE dbo.f(i.Total) = 1").function(query.Function{}),
		root("NON_DETERMINISTIC_QUERY", withCustomer).customer(func(t *query.Table) { t.View = true }),
		root("NON_DETERMINISTIC_QUERY", invoices+"WHERE pg_catalog.pg_terminate_backend(1)").in(query.Postgres),
		root("NON_DETERMINISTIC_QUERY", invoices+"WHERE nextval('s') > 0").in(query.Postgres),
		root("NON_DETERMINISTIC_QUERY", invoices+`WHERE "LOWER"('a') = ''`).in(query.Postgres),
		root("NON_DETERMINISTIC_QUERY", invoices+"WHERE round(1) = 1").in(query.Postgres).function(query.Function{}),
		root("", invoices+"WHERE round(1) = f(1)").in(query.Postgres).function(query.Function{BuiltIn: true, Deterministic: true}),
		root("NON_DETERMINISTIC_QUERY", invoices+"WHERE i.InvoiceDate > 'today'").in(query.Postgres),
		root("NON_DETERMINISTIC_QUERY", invoices+"WHERE 'now'::text::date IS NULL").in(query.Postgres),
		root("NON_DETERMINISTIC_QUERY", invoices+"WHERE age(i.InvoiceDate) IS NULL").in(query.Postgres),
		root("", invoices+"WHERE i.BillingCity = 'today' AND age(i.InvoiceDate, '2020-01-01') IS NULL").in(query.Postgres),
		root("NON_DETERMINISTIC_QUERY", invoices+"WHERE date(coalesce(i.InvoiceDate, 'NOW')) > 1").in(query.SQLite),
		root("NON_DETERMINISTIC_QUERY", invoices+"WHERE strftime('%s') > 1").in(query.SQLite),
		root("NON_DETERMINISTIC_QUERY", invoices+"WHERE load_extension('x')").in(query.SQLite),
		root("", invoices+"WHERE strftime('%Y', i.InvoiceDate, '+1 day') > max(1, 2)").in(query.SQLite),
		root("NON_DETERMINISTIC_QUERY", invoices+"ORDER BY i.Total LIMIT 3").in(query.SQLite),
		root(
			"NON_DETERMINISTIC_QUERY",
			"SELECT i.InvoiceId, (SELECT TOP 1 l.Quantity FROM InvoiceLine l WHERE l.InvoiceId = i.InvoiceId ORDER BY l.UnitPrice) AS q "+
				"FROM Invoice i",
		),
		root("", invoices+"WHERE EXISTS (SELECT TOP 1 1 FROM InvoiceLine l WHERE l.InvoiceId = i.InvoiceId)"),

		root("KEY_NOT_PLAIN_COLUMN", "SELECT CAST(i.InvoiceId AS int) AS InvoiceId FROM Invoice i"),
		root("KEY_NOT_PLAIN_COLUMN", invoices).when(func(db *database, _ *model.Entity) {
			db.column("Invoice", "InvoiceId").Type = model.Type{Name: "sql_variant", Family: model.Dynamic}
		}),
		root("KEY_NOT_PLAIN_COLUMN", withCustomer).keyed("InvoiceId,Email"),
		nested("KEY_NOT_PLAIN_COLUMN", linesLevel("SELECT l.InvoiceId, -l.InvoiceLineId AS InvoiceLineId FROM InvoiceLine l")),
		nested("KEY_NOT_PLAIN_COLUMN", child("lines", "InvoiceLineId", "InvoiceId=More", lines)).options(model.Options{LookupLinks: true}),
		nested("", child(
			"tracks",
			"TrackId",
			"InvoiceId",
			"SELECT l.InvoiceId, t.TrackId FROM InvoiceLine l JOIN Track t ON t.TrackId = l.TrackId",
		)),
		root("KEY_NOT_PROJECTED", "SELECT i.InvoiceId AS Id FROM Invoice i"),
		root("KEY_NOT_PROJECTED", "SELECT i.Total FROM Invoice i").keyed(""),
		root("", invoices).keyed(""),
		nested("KEY_NOT_PROJECTED", linesLevel(lines)).firstChild(func(l *model.Level) { l.OrderBy = []model.Order{{Column: "Quantity"}} }),
		nested("", linesLevel(lines)).firstChild(func(l *model.Level) { l.OrderBy = []model.Order{{Column: "trackid"}} }),
		nested("PARENT_LINK_MISSING", child("lines", "InvoiceLineId", "", lines)),
		nested("PARENT_LINK_MISSING", child("lines", "InvoiceLineId", "Nope=InvoiceId", lines)),
		nested("PARENT_LINK_MISSING", child("lines", "InvoiceLineId", "InvoiceId=Nope", lines)),
		nested("PARENT_LINK_MISSING", linesLevel(lines)).keyed("InvoiceId,CustomerId"),
		nested("PARENT_LINK_MISSING", linesLevel(lines)).in(query.Postgres).
			column("InvoiceLine", "InvoiceId", func(c *query.TableColumn) { c.Type = text }),
		nested("", linesLevel(lines)).column("InvoiceLine", "InvoiceId", func(c *query.TableColumn) { c.Type = text }),
		nested("PARENT_LINK_MISSING", buyer),
		nested("", buyer).options(model.Options{LookupLinks: true}),
		nested("PARENT_LINK_MISSING", linesLevel(lines, track("TrackId"))).options(deep),
		nested("PARENT_LINK_MISSING", child("lines", "TrackId", "InvoiceId", lines, track("TrackId"))).options(deep),
		nested("", linesLevel(lines, track("TrackId=InvoiceLineId"))).options(deep),
		nested("DUPLICATE_LEVEL_NAME", linesLevel(lines), linesLevel(lines)),
		nested("DUPLICATE_LEVEL_NAME", child("root", "InvoiceLineId", "InvoiceId", lines)),
		nested("DEPTH_EXCEEDED", chain(2)),
		nested("DEPTH_EXCEEDED", chain(9)).options(model.Options{MaxDepth: 8}),
		nested("", chain(8)).options(model.Options{MaxDepth: 8}),
		root("LIMIT_EXCEEDED", invoices).options(model.Options{MaxDepth: 9}),
		nested("LIMIT_EXCEEDED", siblings(64)...),
		nested("", siblings(63)...),
		nested("LIMIT_EXCEEDED", siblings(63)...).when(func(_ *database, e *model.Entity) {
			for i := range e.Model.Root.Children {
				e.Model.Root.Children[i].Query += strings.Repeat(", Genre", 16)
			}
		}),
		nested("INVALID_DEFINITION", child("a b", "InvoiceLineId", "InvoiceId", lines)),
		nested("INVALID_DEFINITION", linesLevel(lines)).firstChild(func(l *model.Level) { l.Cardinality = "FEW" }),
		root("INVALID_DEFINITION", invoices).options(model.Options{MaxItemsPerLevel: -1}),
		root("INVALID_DEFINITION", invoices).keyed("InvoiceId,invoiceid"),
		root("INVALID_DEFINITION", withCustomer).untracked("sales.Customer"),
	}
}

func feasibilityCases() []ruleCase {
	const notIn = invoices + "WHERE i.CustomerId NOT IN (SELECT c.SupportRepId FROM Customer c"
	const joinLines = "SELECT DISTINCT i.InvoiceId FROM Invoice i "
	otherCollation := func(c *query.TableColumn) { c.Type.Collation = "Latin1_General_BIN" }
	byCity := entity("BillingCity", "SELECT DISTINCT i.BillingCity FROM Invoice i",
		child("people", "City", "City=BillingCity", "SELECT c.City, COUNT(*) AS n FROM Customer c GROUP BY c.City"))
	keyImages := func(db *database, _ *model.Entity) { db.keyImagesOnly() }
	heap := func(keyless, tableEntity bool) func(*database, *model.Entity) {
		return func(db *database, e *model.Entity) {
			t := db.table("Invoice")
			t.PrimaryKey = nil
			t.Indexes = []query.Index{{Columns: []string{"InvoiceId"}}}
			t.Capture.Keyless = keyless
			if tableEntity {
				e.Table = &model.TableSource{LogicalKey: true}
			}
		}
	}
	enabling := func(change func(*database)) func(*database, *model.Entity) {
		return func(db *database, _ *model.Entity) { change(db); db.enablesCapture = true }
	}
	return []ruleCase{
		root("NO_LINEAGE_PATH", invoices+"CROSS JOIN Genre g"),
		root("UNTRACKED_TABLE_DRIFT", invoices+"CROSS JOIN Genre g").untracked("dbo.genre"),
		root("NO_LINEAGE_PATH UNTRACKED_TABLE_DRIFT", invoices).untracked("[dbo].[Invoice]"),
		root("NO_LINEAGE_PATH", "SELECT i.InvoiceId FROM Customer c LEFT JOIN Invoice i ON i.CustomerId = c.CustomerId"),
		root(
			"NO_LINEAGE_PATH",
			joinLines+"CROSS JOIN Customer c LEFT JOIN InvoiceLine l ON l.InvoiceId = i.InvoiceId AND c.CustomerId = i.CustomerId",
		),
		root(
			"NO_LINEAGE_PATH",
			invoices+", Customer c WHERE EXISTS (SELECT 1 FROM InvoiceLine l WHERE l.InvoiceId = i.InvoiceId AND c.CustomerId = i.CustomerId)",
		),
		root("", invoices+"LEFT JOIN Customer c ON 1 = 1 WHERE c.CustomerId = i.CustomerId"),
		root("NO_LINEAGE_PATH", notIn+")"),
		root("NO_LINEAGE_PATH", invoices+"WHERE NOT (i.Total > 1 OR i.CustomerId IN (SELECT c.SupportRepId FROM Customer c))"),
		root("NO_LINEAGE_PATH", invoices+"WHERE i.CustomerId <> ALL (SELECT c.SupportRepId FROM Customer c)"),
		root(
			"NO_LINEAGE_PATH",
			invoices+"GROUP BY i.InvoiceId, ROLLUP(i.CustomerId) HAVING i.CustomerId NOT IN (SELECT c.CustomerId FROM Customer c)",
		),
		root("", notIn+" WHERE c.SupportRepId IS NOT NULL)"),
		root("", notIn+" WHERE c.CustomerId = i.CustomerId)"),
		root("", invoices+"WHERE i.CustomerId NOT IN (SELECT c.CustomerId FROM Customer c) GROUP BY i.InvoiceId"),
		root("", invoices+"WHERE i.Total > 1 OR i.CustomerId = ANY (SELECT c.SupportRepId FROM Customer c)"),
		root("NO_LINEAGE_PATH", invoices+"WHERE i.CustomerId IN (SELECT c.CustomerId FROM Customer c GROUP BY c.City)").in(query.SQLite),
		root("NO_LINEAGE_PATH", "SELECT i.InvoiceId, max(i.Total) AS t FROM Invoice i").in(query.SQLite),
		root("NO_LINEAGE_PATH", invoices+"GROUP BY i.CustomerId").in(query.SQLite),
		root("", "SELECT i.InvoiceId AS Id, count(*) AS n FROM Invoice i GROUP BY 1").keyed("Id").in(query.SQLite),
		root("", "SELECT i.InvoiceId AS Id, count(*) AS n FROM Invoice i GROUP BY Id").keyed("Id").in(query.Postgres),
		nested("", linesLevel(lines+"GROUP BY l.InvoiceLineId")).in(query.Postgres),
		nested(
			"NO_LINEAGE_PATH",
			linesLevel("SELECT l.InvoiceId, l.InvoiceLineId, COUNT(*) OVER w AS n FROM InvoiceLine l WINDOW w AS (PARTITION BY l.TrackId)"),
		),
		nested("", linesLevel(
			"SELECT l.InvoiceId, l.InvoiceLineId, COUNT(*) OVER w AS n FROM InvoiceLine l WINDOW w AS (PARTITION BY l.InvoiceId)",
		)),
		ruleCase{want: "LINEAGE_COLUMN_NOT_INDEXED NO_LINEAGE_PATH ROOT_KEY_SPELLING", dialect: query.TSQL, entity: byCity}.
			column("Customer", "City", otherCollation),
		ruleCase{want: "LINEAGE_COLUMN_NOT_INDEXED NO_LINEAGE_PATH", dialect: query.SQLite, entity: byCity}.
			column("Customer", "City", otherCollation),
		{want: "LINEAGE_COLUMN_NOT_INDEXED ROOT_KEY_SPELLING", dialect: query.TSQL, entity: byCity},
		root("NON_EQUI_JOIN_SNAPSHOT_ONLY", joinLines+"JOIN Customer c ON c.CustomerId <= i.CustomerId"),
		root("NON_EQUI_JOIN_SNAPSHOT_ONLY", joinLines+"JOIN Customer c ON c.City = i.BillingCity COLLATE Latin1_General_BIN"),
		root("NON_EQUI_JOIN_SNAPSHOT_ONLY", joinLines+"JOIN Customer c ON c.CustomerId = i.CustomerId = 0").in(query.SQLite),
		root("NON_EQUI_JOIN_SNAPSHOT_ONLY", joinLines+"JOIN Customer c ON 1 BETWEEN 0 AND c.CustomerId = i.CustomerId").in(query.SQLite),
		root("NON_EQUI_JOIN_SNAPSHOT_ONLY", invoices+"WHERE i.CustomerId > ALL (SELECT c.CustomerId FROM Customer c)"),
		root("", withCustomer+"AND c.City <> i.BillingCity"),
		root("", joinLines+"JOIN Customer c ON (c.CustomerId, c.City) = (i.CustomerId, i.BillingCity)").in(query.Postgres),

		nested("SOURCE_WITHOUT_BEFORE_IMAGES", linesLevel(lines)).when(keyImages),
		root("SOURCE_WITHOUT_BEFORE_IMAGES", "SELECT DISTINCT i.CustomerId FROM Invoice i").keyed("CustomerId").when(keyImages),
		root("", withCustomer).when(keyImages),
		nested("SOURCE_WITHOUT_BEFORE_IMAGES", linesLevel(lines)).
			column("InvoiceLine", "InvoiceId", func(c *query.TableColumn) { c.Computed = true }),
		root("", withCustomer).column("Invoice", "CustomerId", func(c *query.TableColumn) { c.Computed, c.BeforeImage = true, false }),
		root("CAPTURE_NOT_ENABLED", withCustomer).customer(func(t *query.Table) { t.Capture.Enabled = false }),
		root("", withCustomer).when(enabling(func(db *database) { db.table("Customer").Capture.Enabled = false })),
		root("CAPTURE_COLUMNS_MISSING", withCustomer).column("Customer", "Email", func(c *query.TableColumn) { c.Captured = false }),
		root("CAPTURE_COLUMNS_MISSING", withCustomer).when(func(db *database, _ *model.Entity) {
			db.column("Customer", "Email").Computed, db.column("Customer", "City").Captured = true, false
		}),
		root("", withCustomer).column("Customer", "City", func(c *query.TableColumn) { c.Captured = false }),
		root("", withCustomer).when(enabling(func(db *database) { db.column("Customer", "Email").Captured = false })),
		root("NOT_CAPTURABLE", withCustomer).when(enabling(func(db *database) { db.table("Customer").Capture.Obstacle = "it is unlogged" })),
		root("VIEW_NOT_CAPTURABLE", withCustomer).customer(func(t *query.Table) { t.View, t.Deterministic = true, true }),
		root("UNTRACKED_TABLE_DRIFT", withCustomer).untracked("Customer").customer(func(t *query.Table) { t.View, t.Deterministic = true, true }),
		root("CROSS_DATABASE_TABLE", withCustomer).customer(func(t *query.Table) { t.OtherDatabase, t.Name.Database = true, "crm" }),
		root("UNTRACKED_TABLE_DRIFT", withCustomer).untracked("crm.dbo.Customer").
			customer(func(t *query.Table) { t.OtherDatabase, t.Name.Database = true, "crm" }),
		root("TABLE_WITHOUT_PRIMARY_KEY", invoices).when(heap(true, false)),
		root("TABLE_WITHOUT_PRIMARY_KEY", invoices).when(heap(false, true)),
		root("", invoices).when(heap(true, true)),
		root("READ_REPLICA_LAG", invoices).when(func(db *database, _ *model.Entity) { db.Replica = true }),
		root("RESTORE_NOT_VISIBLE", invoices).when(func(db *database, _ *model.Entity) {
			db.table("Invoice").Capture.Warnings = []model.Issue{model.RestoreNotVisible.Issue("the fork is hidden")}
		}),
		root("USER_FUNCTION_DEPENDENCY", invoices+"WHERE dbo.f(i.Total) = 1").function(query.Function{Deterministic: true}),
		root("USER_FUNCTION_DEPENDENCY", invoices+"JOIN dbo.f(1) x ON x.Id = i.InvoiceId").function(query.Function{Deterministic: true}),
		root("", invoices+"WHERE ROUND(i.Total, 0) = 1"),

		root("ROW_LIMIT_SNAPSHOT_ONLY", invoices+"ORDER BY i.Total, 1 LIMIT 3").in(query.SQLite),
		root("ROW_LIMIT_SNAPSHOT_ONLY", "SELECT TOP 3 WITH TIES i.InvoiceId FROM Invoice i ORDER BY i.Total"),
		root(
			"ROW_LIMIT_SNAPSHOT_ONLY",
			"SELECT DISTINCT ON (i.CustomerId) i.InvoiceId, i.Total FROM Invoice i ORDER BY i.CustomerId, i.InvoiceId",
		).in(query.Postgres),
		root("ROW_LIMIT_SNAPSHOT_ONLY", invoices+"WHERE i.CustomerId IN (SELECT TOP 3 c.CustomerId FROM Customer c ORDER BY c.CustomerId)"),
		root("SET_OPERATION_SNAPSHOT_ONLY", invoices+"EXCEPT SELECT l.InvoiceId FROM InvoiceLine l"),
		root("SET_OPERATION_SNAPSHOT_ONLY", invoices+"WHERE i.InvoiceId IN (SELECT 1 UNION SELECT l.InvoiceId FROM InvoiceLine l)"),
		root("FULL_OUTER_JOIN_SNAPSHOT_ONLY", invoices+"FULL OUTER JOIN Customer c ON c.CustomerId = i.CustomerId"),
		root("DERIVED_TABLE_SNAPSHOT_ONLY", "SELECT x.InvoiceId FROM ("+invoices+") x"),
		root("DERIVED_TABLE_SNAPSHOT_ONLY", invoices+"JOIN (VALUES (1), (2)) v(Id) ON v.Id = i.InvoiceId"),
		root("DERIVED_TABLE_SNAPSHOT_ONLY", invoices+", json_each(i.BillingCity) j WHERE value = 1").in(query.SQLite),
		root("", "SELECT i.InvoiceId FROM (Invoice i JOIN Customer c ON c.CustomerId = i.CustomerId)"),
		root(
			"SCALAR_SUBQUERY_SNAPSHOT_ONLY",
			"SELECT i.InvoiceId, (SELECT TOP 1 c.Email FROM Customer c WHERE c.CustomerId = i.CustomerId) AS e FROM Invoice i",
		),
		root("SCALAR_SUBQUERY_SNAPSHOT_ONLY", invoices+"WHERE i.CustomerId IN ((SELECT c.CustomerId FROM Customer c))").in(query.SQLite),
		root("", "SELECT i.InvoiceId, IIF(i.CustomerId IN (SELECT c.SupportRepId FROM Customer c), 1, 0) AS e FROM Invoice i"),
	}
}

func warningCases() []ruleCase {
	noSnapshots := func(db *database, _ *model.Entity) { db.SnapshotIsolation = false }
	unindexed := func(table string) func(*database, *model.Entity) {
		return func(db *database, _ *model.Entity) { db.table(table).Indexes = nil }
	}
	mask := func(c *query.TableColumn) { c.Masked = true }
	switches := func(t *query.Table) {
		t.Capture.Warnings = []model.Issue{model.PartitionSwitchNotCaptured.Issue("it is partitioned")}
	}
	listed := func(want, call string) ruleCase {
		return root(want, "SELECT i.InvoiceId, "+call+" AS x FROM Invoice i JOIN InvoiceLine l ON l.InvoiceId = i.InvoiceId GROUP BY i.InvoiceId")
	}
	numbered := func(want, call string) ruleCase {
		return nested(want, linesLevel(
			"SELECT l.InvoiceId, l.InvoiceLineId, "+call+" AS n FROM InvoiceLine l WINDOW w AS (PARTITION BY l.InvoiceId ORDER BY l.InvoiceLineId)",
		))
	}
	byEmail := func(want, collation string, unique bool) ruleCase {
		return root(want, "SELECT c.Email, COUNT(*) AS n FROM Customer c GROUP BY c.Email").keyed("Email").
			when(func(db *database, _ *model.Entity) {
				db.column("Customer", "Email").Type.Collation = collation
				db.table("Customer").Indexes = []query.Index{{Columns: []string{"Email"}, Unique: unique}}
			})
	}
	return []ruleCase{
		listed("NON_DETERMINISTIC_QUERY", "STRING_AGG(l.TrackId, ',')"),
		listed("NON_DETERMINISTIC_QUERY", "group_concat(l.TrackId) FILTER (WHERE l.TrackId > 0)").in(query.SQLite),
		listed("ORDER_NOT_TOTAL", "STRING_AGG(l.TrackId, ',') WITHIN GROUP (ORDER BY l.Quantity)"),
		listed("", "STRING_AGG(l.TrackId, ',') WITHIN GROUP (ORDER BY l.Quantity, l.InvoiceLineId)"),
		listed("", "string_agg(CAST(l.TrackId AS text), ',' ORDER BY l.TrackId)").in(query.Postgres),
		numbered("NON_DETERMINISTIC_QUERY", "ROW_NUMBER() OVER (PARTITION BY l.InvoiceId)"),
		numbered("ORDER_NOT_TOTAL", "ROW_NUMBER() OVER (PARTITION BY l.InvoiceId ORDER BY l.Quantity)"),
		numbered("ORDER_NOT_TOTAL", "SUM(l.TrackId) OVER (PARTITION BY l.InvoiceId ORDER BY l.Quantity ROWS UNBOUNDED PRECEDING)"),
		numbered("", "SUM(l.TrackId) OVER (PARTITION BY l.InvoiceId ORDER BY l.Quantity)"),
		numbered("", "LAG(l.TrackId) OVER w"),
		byEmail("ROOT_KEY_SPELLING", "Latin1_General_CI_AS", false),
		byEmail("", "Latin1_General_CI_AS", true),
		byEmail("", "Latin1_General_BIN2", false),
		root("LINEAGE_COLUMN_NOT_INDEXED", withCustomer).when(unindexed("Invoice")),
		nested("LINEAGE_COLUMN_NOT_INDEXED", linesLevel(lines)).when(unindexed("InvoiceLine")),
		root("UNTRACKED_TABLE_DRIFT", withCustomer).untracked("dbo.Customer").when(unindexed("Invoice")),
		root("", withCustomer).when(unindexed("Customer")),
		root("SNAPSHOT_ISOLATION_UNAVAILABLE", invoices).when(noSnapshots),
		root("", invoices).options(model.Options{ReadConsistency: model.ReadCommitted}).when(noSnapshots),
		root("MASKED_COLUMN", withCustomer).column("Customer", "Email", mask),
		root("", withCustomer).column("Customer", "City", mask),
		root("ROW_LEVEL_SECURITY", withCustomer).customer(func(t *query.Table) {
			t.Filter = new(model.RowLevelSecurity.Issue("it has a policy"))
		}),
		root("", withCustomer).options(model.Options{AcceptLoginView: true}).column("Customer", "Email", mask),
		root("PARTITION_SWITCH_NOT_CAPTURED", withCustomer).customer(switches),
		root("UNTRACKED_TABLE_DRIFT", withCustomer).untracked("Customer").customer(switches),
	}
}

func allCases() []ruleCase {
	return slices.Concat(structureCases(), feasibilityCases(), warningCases())
}

func TestRules(t *testing.T) {
	for i, c := range allCases() {
		t.Run(fmt.Sprint(i, c.want), func(t *testing.T) {
			db := musicStore(c.dialect)
			if c.prepare != nil {
				c.prepare(db, c.entity)
			}
			analysis := db.analyze(t, strictly(c.entity))
			if got := codes(analysis.Issues); got != c.want {
				t.Fatalf("%s\nwant %q, got %+v", c.entity.Model.Root.Query, c.want, analysis.Issues)
			}
			want := model.ModeCDC
			for _, issue := range analysis.Issues {
				switch issue.Code.About().Group {
				case model.GroupStructure:
					want = model.ModeNotAssessed
				case model.GroupFeasibility:
					want = model.ModeSnapshotOnly
				}
				if issue.Entity != "e" || issue.Hint == "" {
					t.Errorf("%+v lacks its entity or hint", issue)
				}
			}
			if analysis.Verdict.Mode != want || (analysis.Plan == nil) != (want == model.ModeNotAssessed) {
				t.Errorf("want %s, got %s with plan %v", want, analysis.Verdict.Mode, analysis.Plan)
			}
			// Offline there may be fewer errors, but never one that the catalog would clear.
			for _, issue := range analyze.Check(c.dialect, c.entity.Model) {
				if !strings.Contains(c.want, string(issue.Code)) || db.described != nil {
					t.Errorf("offline there is %+v, and the database saw %q", issue, db.described)
				}
			}
		})
	}
}

func TestMissingSnapshotIsolationRefusesOnlyAModelThatRequiresIt(t *testing.T) {
	for consistency, refused := range map[model.ReadConsistency]bool{model.RequireSnapshot: true, model.SnapshotIfAvailable: false} {
		db, e := musicStore(query.TSQL), entity("InvoiceId", invoices)
		db.SnapshotIsolation = false
		e.Model.Options.ReadConsistency = consistency
		issues := db.analyze(t, e).Issues
		if codes(issues) != "SNAPSHOT_ISOLATION_UNAVAILABLE" || model.HasErrors(issues) != refused {
			t.Errorf("%s: got %+v", consistency, issues)
		}
	}
}

func TestEveryRuleHasACase(t *testing.T) {
	for _, about := range model.Codes() {
		if (about.Group == model.GroupStructure || about.Group == model.GroupFeasibility) &&
			!slices.ContainsFunc(allCases(), func(c ruleCase) bool { return c.want == string(about.Code) }) {
			t.Errorf("no case provokes %s", about.Code)
		}
	}
}
