package console_test

import (
	"fmt"
	"net/http"
	"strings"
	"testing"

	"github.com/rootstream/rootstream/integration/rig"
)

// TestASaveKeepsWhatWasNotEdited opens entities that use settings which no page shows, and saves them.
func TestASaveKeepsWhatWasNotEdited(t *testing.T) {
	browser := startChromium(t)
	d := rig.Deploy(t, rig.Options{AckWait: rig.Calm})
	for _, scenario := range []struct {
		name string
		run  func(*testing.T, *tab, *rig.Deployment)
	}{
		{"the mapping page", resaveTable},
		{"the wizard", resaveQuery},
		{"the wizard shapes a level", shapeLevel},
		{"the wizard offers to refresh all", offerRefresh},
		{"a new key ends the order of the old one in ids", changeOrderedKey},
		{"a label in another case keeps its mapping", changeCaseOfLabels},
		{"a security policy is accepted", acceptPolicy},
	} {
		t.Run(scenario.name, func(t *testing.T) {
			b := openTab(browser, t, d.URL())
			b.open("/#token=" + rig.Token)
			b.control("Pipelines", "enabled")
			scenario.run(t, b, d.For(t))
		})
	}
}

// JavaScript lists the names that are integers first, and would round or respell each of these numbers.
const staticFields = `"staticFields": {"kind": "<é>", "2024": 9007199254740993, "7": 1.10, "none": null, "live": false}`

func sourceOfParts(t *testing.T) *rig.Source {
	source := rig.SQLite(t)
	source.Exec(
		"CREATE TABLE parts (maker INT NOT NULL, id INT NOT NULL, name TEXT, cost INT, secret TEXT, note TEXT, PRIMARY KEY (maker, id))",
		"CREATE TABLE makers (maker INTEGER PRIMARY KEY, name TEXT, secret TEXT)",
		"CREATE TABLE uses (use INTEGER PRIMARY KEY, maker INT, id INT, place TEXT)",
		"CREATE TABLE sites (maker INTEGER PRIMARY KEY, town TEXT)",
	)
	return source
}

// saveDefinition makes a pipeline to NATS KV with one entity.
func saveDefinition(t *testing.T, d *rig.Deployment, pipeline, definition string) {
	t.Helper()
	connect(t, d, pipeline, sqliteSource(sourceOfParts(t)), kvTarget)
	status, answer := d.Call(http.MethodPut, "/pipelines/"+pipeline+"/definitions", `{"entities": [{"definition": `+definition+`}]}`)
	if status != http.StatusOK {
		t.Fatalf("%d %s", status, answer)
	}
}

// requireOnlyChange checks that a pipeline's export differs from an earlier one in one text alone.
func requireOnlyChange(t *testing.T, before, after, from, to string) {
	t.Helper()
	has(t, before, from)
	if want := strings.Replace(before, from, to, 1); after != want {
		t.Errorf("the pipeline is\n%s\nand should be\n%s", after, want)
	}
}

func resaveTable(t *testing.T, b *tab, d *rig.Deployment) {
	saveDefinition(t, d, "table", `{"name": "parts", "group": "stock", "table": "parts", `+staticFields+`,
		"columns": ["name", "id", "secret", "maker", "cost"], "key": ["id", "maker"], "writeStrategy": "SKIP",
		"fields": {"name": {"name": "title"}, "cost": {"type": "string"}, "secret": {"drop": true}}, "personalData": {"name": true},
		"options": {"maxDeletesPerWindow": 0, "reconcileEveryMinutes": 90},
		"target": {"bucket": "table", "ownsCollection": true, "keyMapping": {"prefix": "P", "separator": "_", "keys": ["maker", "id"]}}}`)
	before := d.Run("export", "table")

	b.open("/pipelines/table/entities/parts/mapping")
	b.fill("Field of name", "caption")
	b.click("Confirm", "Confirm and continue")
	b.see("The mapping is saved")
	requireOnlyChange(t, before, d.Run("export", "table"), "title", "caption")
}

func resaveQuery(t *testing.T, b *tab, d *rig.Deployment) {
	saveDefinition(t, d, "query", `{"name": "makers", "group": "stock", `+staticFields+`, "writeStrategy": "SKIP",
		"root": {"name": "top", "query": "SELECT maker, name, secret FROM makers", "children": [
			{"name": "parts", "path": "range", "query": "SELECT maker, id, cost FROM parts", "emptyArray": "OMIT",
				"parentLink": [{"parentColumn": "maker", "childColumn": "maker"}], "orderBy": [{"column": "cost", "descending": true}],
				"limit": 5, "fields": {"maker": {"drop": true}, "cost": {"name": "price.net", "type": "string"}, "uses": {"name": "places"}},
				"children": [{"name": "uses", "query": "SELECT use, maker, id, place FROM uses", "key": ["maker", "id", "use"], "value": "place",
					"parentLink": [{"parentColumn": "maker", "childColumn": "maker"}, {"parentColumn": "id", "childColumn": "id"}]}]},
			{"name": "site", "cardinality": "ONE", "query": "SELECT maker, town FROM sites",
				"parentLink": [{"parentColumn": "maker", "childColumn": "maker"}]}]},
		"untrackedTables": ["sites"], "refreshAllOn": ["uses"], "personalData": {"site.town": true},
		"fields": {"name": {"name": "title"}, "maker": {"type": "string"}, "secret": {"drop": true}, "range": {"name": "all"}},
		"options": {"nestLabels": true, "maxDepth": 2, "maxDeletesPerWindow": 0, "maxDocumentBytes": 65536, "queryTimeoutSeconds": 45},
		"target": {"bucket": "query", "ownsCollection": true, "keyMapping": {"prefix": "M", "suffix": "v1", "separator": "-"}}}`)
	before := d.Run("export", "query")

	// Neither a statement that is wrong for a while nor a reload loses anything.
	b.open("/pipelines/query/entities/makers/query")
	b.see("CDC supported")
	b.describe("SELECT maker, nothing FROM makers")
	b.see("Rejected")
	b.open("/pipelines/query/entities/makers/query")
	b.see("Rejected")
	b.describe("SELECT maker, name, secret FROM makers")
	b.see("CDC supported")
	b.click("Target mapping")
	b.fill("Field of name", "caption")
	b.click("Review & save", "Save entity")
	b.see("makers is saved")
	requireOnlyChange(t, before, d.Run("export", "query"), "title", "caption")
}

func shapeLevel(t *testing.T, b *tab, d *rig.Deployment) {
	const link = `"parentLink": [{"parentColumn": "maker", "childColumn": "maker"}]`
	saveDefinition(t, d, "shaped", `{"name": "makers", "target": {"bucket": "shaped"},
		"root": {"query": "SELECT maker, name FROM makers", "children": [
			{"name": "parts", "query": "SELECT maker, id, cost FROM parts", `+link+`},
			{"name": "towns", "query": "SELECT maker, town FROM sites", `+link+`}]}}`)
	b.open("/pipelines/shaped/entities/makers/query")
	b.see("CDC supported")
	b.click("Nest dotted names", "parts", "Write maker")
	b.fill("Most items", "3")
	b.fill("Name of cost", "price.net")
	b.look("wizard-shape")
	b.click("towns")
	b.choose("Each row is", "The value of town")
	b.click("Key & tables", "Refresh all on sites", "Review & save", "Save entity")
	b.see("makers is saved")
	has(t, d.Run("export", "shaped"), "limit: 3", "cost: price.net", "drop: true", "value: town", "nestLabels: true",
		"refreshAllOn: [sites]")
}

func offerRefresh(t *testing.T, b *tab, d *rig.Deployment) {
	connect(t, d, "counted", sqliteSource(sourceOfParts(t)), kvTarget)
	b.open("/pipelines/counted/add-query")
	b.fill("Entity name", "counted")
	b.describe("SELECT m.maker, (SELECT COUNT(*) FROM sites) AS sites FROM makers m")
	b.see("Snapshot only")
	b.click("Feasibility", "Refresh all on a change", "Refresh all on sites")
	b.see("CDC supported")
	b.click("Target mapping", "Review & save", "Save entity")
	b.see("counted is saved")
	has(t, d.Run("export", "counted"), "refreshAllOn: [sites]")
}

func changeOrderedKey(t *testing.T, b *tab, d *rig.Deployment) {
	saveDefinition(t, d, "rekeyed", `{"name": "parts", "table": "parts",
		"target": {"bucket": "rekeyed", "keyMapping": {"keys": ["id", "maker"]}}}`)
	b.open("/pipelines/rekeyed/entities/parts/mapping")
	b.click("Key name", "Confirm", "Confirm and continue")
	b.see("The mapping is saved")
	has(t, d.Run("export", "rekeyed"), "key: [maker, id, name]")
}

func changeCaseOfLabels(t *testing.T, b *tab, d *rig.Deployment) {
	saveDefinition(t, d, "cased", `{"name": "makers", "root": {"query": "SELECT maker, name, secret FROM makers"},
		"fields": {"name": {"name": "title"}, "secret": {"drop": true}}, "target": {"bucket": "cased"}}`)
	b.open("/pipelines/cased/entities/makers/query")
	b.see("CDC supported")
	b.describe("SELECT maker, name AS NAME, secret AS SECRET FROM makers")
	b.see("SECRET")
	b.click("Review & save", "Save entity")
	b.see("makers is saved")
	_, answer := d.Call(http.MethodGet, "/pipelines/cased/definitions", "")
	has(t, string(answer), `"NAME":{"name":"title"}`, `"SECRET":{"drop":true}`)
}

func acceptPolicy(t *testing.T, b *tab, d *rig.Deployment) {
	const checkbox = "Its security policy hides no row from this user"
	connect(t, d, "policed", sqliteSource(sourceOfParts(t)), fmt.Sprintf(`{"type": "sqlserver", "url": %q}`, rig.SQLServer(t).URL))
	b.open("/pipelines/policed/add-query")
	b.fill("Entity name", "makers")
	b.describe("SELECT maker, name FROM makers")
	b.see("CDC supported")
	b.click("Target mapping", checkbox, "Review & save", "Save entity")
	b.see("makers is saved")
	has(t, d.Run("export", "policed"), "acceptPolicy: true")

	b.click("Edit Query entity")
	b.see("CDC supported")
	b.click("Review & save")
	b.see("Nothing has changed")
	b.click("Target mapping", checkbox, "Review & save")
	b.see("acceptPolicy becomes false")
}
