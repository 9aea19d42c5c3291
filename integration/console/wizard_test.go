package console_test

import (
	"fmt"
	"net/http"
	"strings"
	"testing"

	"github.com/chromedp/chromedp"
	"github.com/chromedp/chromedp/kb"

	"github.com/rootstream/rootstream/integration/rig"
)

// describe writes the shown level's statement, and presses Ctrl+Enter.
func (b *tab) describe(statement string) {
	b.t.Helper()
	b.fill("Statement", statement)
	b.press(kb.Enter, chromedp.KeyModifiers(kb.ModifierCtrl))
}

// connect makes a pipeline with no entities.
func connect(t *testing.T, d *rig.Deployment, name string, connections ...string) {
	t.Helper()
	post := func(path, body string) {
		if status, answer := d.Call(http.MethodPost, path, body); status != http.StatusOK {
			t.Fatalf("%s: %d %s", path, status, answer)
		}
	}
	post("/pipelines", fmt.Sprintf(`{"name": %q}`, name))
	for _, connection := range connections {
		post("/pipelines/"+name+"/agents", connection)
	}
}

func sqliteSource(source *rig.Source) string {
	return fmt.Sprintf(`{"type": "sqlite", "url": %q, "enableCapture": true, "pollInterval": "50ms"}`, source.URL)
}

const kvTarget = `{"type": "nats-kv"}`

func nestedEntity(t *testing.T, b *tab, d *rig.Deployment) {
	orders := rig.Orders()
	p := d.Pipeline(rig.SQLServer(t).LoadShop(30), rig.Couchbase(t), orders)
	defer retire(p)
	couchbase := p.Target.Settings()
	collection := p.Target.Destination(orders)

	b.click("New pipeline")
	b.fill("Name", p.Name)
	b.press(kb.Enter)
	b.see("No source yet")
	b.look("connections-empty")
	b.click("Connect the source", "Let Rootstream turn capture on", "Limits on the source")
	b.fill("Address", p.Source.URL)
	b.fill("Poll interval", "50ms")
	b.click("Test connection")
	b.see("Connected")
	b.look("connection-dialog")
	b.click("Save connection", "Connect the target")
	fields := map[string]string{"Address": "url", "Username": "username", "Password": "password", "Bucket": "bucket", "CA file": "caFile"}
	for label, setting := range fields {
		if value, given := couchbase[setting].(string); given {
			b.fill(label, value)
		}
	}
	b.click("Save connection")
	b.see("Durability", "Stored encrypted")
	b.control("Connect the target", "absent")
	b.click("Test connection")
	b.see("Connected")
	b.look("connections")
	b.click("Entities")
	b.look("entities-empty")
	b.click("From SQL query")

	b.fill("Entity name", orders.Name)
	b.click("Strict rules")
	b.describe(strings.NewReplacer(" FROM", "\nFROM", " INNER", "\nINNER").Replace(orders.Root.Query) + "\nORDER BY o.ORDER_NO")
	b.seeIn(".issues li:first-child", "ORDER_BY_NOT_ALLOWED")
	b.seeIn(".editor-line:nth-child(4) mark", "ORDER")
	b.see("Rejected")
	b.control("Next", "disabled")
	b.look("wizard-1-rejected")
	b.click("Apply suggestion")
	b.see("CDC supported")
	b.click("Columns")
	b.see("CUSTOMERS.NAME")
	for _, child := range orders.Root.Children {
		b.click("Child level")
		b.fill("Level name", child.Name)
		b.click("Omit if empty")
		if child.One {
			b.click("Object")
		}
		b.describe(child.Query)
		b.see("Parent link", "CDC supported")
		if !child.One {
			b.choose("Order by, term 1", "LINE_NO")
			b.look("wizard-1-child")
		}
	}
	b.click("Tables")
	b.see("dbo.SHIPMENTS")

	b.click("Next", "Check uniqueness")
	b.see("The key is unique")
	b.control("Key CUSTOMER_NAME", "disabled")
	b.look("wizard-2-key")

	b.click("Next")
	b.seeIn(".lineage", "c.CUSTOMER_ID = o.CUSTOMER_ID")
	b.seeIn(".lineage", "l.ORDER_ID = o.ORDER_ID")
	b.look("wizard-3-feasibility")

	b.click("Next")
	b.fill("Scope", collection["scope"].(string))
	b.fill("Collection", collection["collection"].(string))
	b.fill("Prefix", orders.Prefix)
	b.click("Map ORDER_NO")
	b.see("Not written")
	b.click("Auto-map by name")
	b.look("wizard-4-mapping")
	b.click("Run preview")
	b.see("Example id ORDER::1", "ORDER::30", "2 items")
	b.fill("Root keys", "8\n999")
	b.click("Run preview", "JSON")
	b.see(`"TRACKING_NO": "TRK-4"`, "No root has these keys 999")
	b.look("wizard-4-preview")

	b.click("Next")
	b.see("CDC + initial snapshot")
	b.look("wizard-5-mode")
	b.click("Next")
	b.fill("Group", "sales")
	b.press(kb.Tab)
	b.see("The entity is valid", "group: sales", "cardinality: ONE", "${SHOP_SOURCE_URL}")
	b.look("wizard-6-review")
	b.click("Save entity", "Start sync")
	b.control("Where it stopped", "disabled")
	b.click("Start entity")
	b.awaitState("Running")
	p.Converge()

	p.Source.Exec("UPDATE CUSTOMERS SET NAME = 'Anna Rossi' WHERE CUSTOMER_ID = 1", "DELETE FROM ORDER_LINES WHERE ORDER_ID = 2")
	p.Converge()
	b.see("Written 41")
	b.look("entity-overview")

	// Opening the wizard on what it saved, and changing nothing, is no change.
	b.click("Edit Query entity")
	b.see("CDC supported")
	b.click("Review & save")
	b.see("Nothing has changed")
}

func untrackedTable(t *testing.T, b *tab, d *rig.Deployment) {
	lines := &rig.Entity{Name: "sized", Root: rig.Level{Key: []string{"ORDER_ID"}, Query: `SELECT o.ORDER_ID, c.NAME AS BUYER, b.LABEL
FROM ORDERS o
JOIN CUSTOMERS c ON c.CUSTOMER_ID = o.CUSTOMER_ID
JOIN BANDS b ON o.ORDER_ID BETWEEN b.LOW AND b.HIGH`}}
	p := pipeline(t, d, "banded", 10, lines)
	defer retire(p)
	p.Source.Exec(
		"CREATE TABLE BANDS (LOW INT PRIMARY KEY, HIGH INT, LABEL TEXT)",
		"INSERT INTO BANDS VALUES (1, 5, 'early'), (6, 99, 'late')",
	)
	connect(t, d, p.Name, sqliteSource(p.Source), kvTarget)

	b.open("/pipelines/banded/add-query")
	b.fill("Entity name", lines.Name)
	b.click("Strict rules")
	b.describe(lines.Root.Query)
	b.see("Snapshot only")
	b.do(chromedp.Reload())
	b.see("Snapshot only")
	b.click("Feasibility")
	b.see("NON_EQUI_JOIN_SNAPSHOT_ONLY", "No way to the root")
	b.control("Next", "disabled")
	b.click("Run snapshot-only", "Sync mode")
	b.control("CDC + initial snapshot", "disabled")
	b.click("Feasibility", "Untrack and keep CDC")
	b.look("wizard-3-snapshot-only")
	b.click("Mark BANDS untracked")
	b.see("CDC supported", "UNTRACKED_TABLE_DRIFT")
	b.click("Review & save")
	b.see("Untracked BANDS", "Sync mode CDC + initial snapshot")
	b.click("Save entity", "Start sync", "Start entity")
	b.awaitState("Running")
	p.Source.Exec("UPDATE CUSTOMERS SET NAME = 'Followed'")
	p.Converge()

	lines.Root.Query = strings.Replace(lines.Root.Query, "b.LABEL", "b.LABEL, o.ORDER_NO", 1)
	b.click("Edit Query entity")
	b.describe(lines.Root.Query)
	b.see("ORDERS.ORDER_NO")
	b.click("Review & save")
	b.see("the statement of level root changes", "resync")
	b.look("wizard-6-resync")
	b.click("Save entity")
	b.awaitState("Running")
	p.Converge() // the documents gain the field with no further step
}

// freeSQL builds an entity from statements that the strict rules refuse, and declares no key.
func freeSQL(t *testing.T, b *tab, d *rig.Deployment) {
	p := pipeline(t, d, "free", 3)
	defer retire(p)
	p.Source.Exec(
		"CREATE TABLE BANDS (LOW INT PRIMARY KEY, HIGH INT, LABEL TEXT, ENDS TEXT)",
		"INSERT INTO BANDS VALUES (1, 99, 'early', '2999-01-01')",
		"CREATE VIEW BUYERS AS SELECT CUSTOMER_ID, NAME FROM CUSTOMERS",
	)
	connect(t, d, p.Name, sqliteSource(p.Source), kvTarget)

	b.open("/pipelines/free/add-query")
	b.fill("Entity name", "free")
	b.describe(`SELECT o.ORDER_NO, v.*, (SELECT COUNT(*) FROM SHIPMENTS) AS SHIPPED,
  (SELECT MIN(b.LABEL) FROM BANDS b WHERE o.ORDER_ID BETWEEN b.LOW AND b.HIGH AND b.ENDS > date('now')) AS BAND
FROM ORDERS o JOIN BUYERS v ON v.CUSTOMER_ID = o.CUSTOMER_ID ORDER BY o.ORDER_NO;`)
	b.see("Snapshot only", "CUSTOMERS.NAME", "Added")
	b.click("Child level")
	b.describe("SELECT ORDER_ID, SKU FROM ORDER_LINES ORDER BY LINE_NO DESC")
	b.see("Parent link", "None is needed")
	b.look("wizard-1-free")
	b.click("Next")
	b.see("Through its tables")
	b.control("Key BAND", "enabled")
	b.click("Track BUYERS")
	b.control("Track CUSTOMERS", "absent")
	b.click("Track BUYERS")
	b.control("Track CUSTOMERS", "enabled")
	b.look("wizard-2-view")
	b.click("Next", "Refresh all on a change", "Refresh all on SHIPMENTS")
	b.see("CDC supported")
	for _, text := range []string{"view BUYERS", "Refreshes every document", "The clock"} {
		b.seeIn(".lineage", text)
	}
	b.seeIn(".lineage-routes", "b.HIGH")
	b.text(`document.querySelector('.lineage-routes').scrollIntoView(), ''`)
	b.look("wizard-3-routes")
	b.click("Next", "Run preview")
	b.see("2 items")
	b.click("Review & save", "Save entity", "Start sync", "Start entity")
	b.awaitState("Running")
	p.Wait()
	has(t, d.Run("get", "free/free", "1"), "Customer 1")
	b.click("Edit Query entity")
	b.see("CDC supported")
	b.click("Review & save")
	b.see("Nothing has changed")
}

func queryToTable(t *testing.T, b *tab, d *rig.Deployment) {
	p := pipeline(t, d, "warehouse", 5)
	defer retire(p)
	warehouse := rig.SQLServer(t)
	warehouse.Exec(
		"CREATE TABLE dbo.Sales (OrderId BIGINT NOT NULL PRIMARY KEY, OrderNo NVARCHAR(MAX), Buyer NVARCHAR(MAX), Origin NVARCHAR(MAX))",
		"INSERT INTO dbo.Sales (OrderId) VALUES (98), (99)",
	)
	connect(t, d, p.Name, sqliteSource(p.Source), fmt.Sprintf(`{"type": "sqlserver", "url": %q}`, warehouse.URL))

	b.open("/pipelines/warehouse")
	b.click("Entities", "From tables", "Cancel", "From SQL query")
	b.fill("Entity name", "Sales")
	b.describe("SELECT o.ORDER_ID, o.ORDER_NO, c.NAME FROM ORDERS o JOIN CUSTOMERS c ON c.CUSTOMER_ID = o.CUSTOMER_ID")
	b.see("CDC supported")
	b.click("Target mapping")
	b.seeIn("select", "OrderNo")
	b.click("Auto-map by name")
	b.see("Not written")
	b.click("Map NAME")
	b.choose("Field of NAME", "Buyer")
	b.click("Add static field")
	b.fill("Static value", "shop")
	b.fill("Name of the static field", "Origin")
	b.look("wizard-4-table")
	b.click("Review & save", "Save entity", "Start sync")
	b.see("This deletes 2 rows")
	b.click("Delete and start entity")
	b.awaitState("Running")
	p.Wait()
	n := warehouse.Count("SELECT COUNT(*) FROM dbo.Sales WHERE OrderNo = CONCAT('SO-', OrderId) AND Buyer = 'Customer 1' AND Origin = 'shop'")
	if n != 5 {
		t.Errorf("%d of 5 rows are as they were mapped", n)
	}
}
