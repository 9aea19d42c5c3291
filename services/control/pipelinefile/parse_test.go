package pipelinefile

import (
	"bytes"
	"encoding/binary"
	"encoding/json"
	"os"
	"strings"
	"testing"
	"unicode/utf16"

	"github.com/google/go-cmp/cmp"

	"github.com/rootstream/rootstream/services/internal/lists"
	"github.com/rootstream/rootstream/services/internal/model"
	"github.com/rootstream/rootstream/services/rootstream/connectors"
)

func variables(pairs ...string) Variables {
	return Variables{Lookup: func(name string) (string, bool) {
		for i := 0; i < len(pairs); i += 2 {
			if pairs[i] == name {
				return pairs[i+1], true
			}
		}
		return "", false
	}}
}

var shopVariables = variables("SHOP_DB", "sqlserver://db", "CB_PASSWORD", "hunter2")

func whole(t testing.TB) string {
	t.Helper()
	text, err := os.ReadFile("testdata/whole.yaml")
	if err != nil {
		t.Fatal(err)
	}
	return string(text)
}

func mustParse(t testing.TB, text string, v Variables) *Parsed {
	t.Helper()
	parsed := Parse([]byte(text), v, connectors.All)
	if len(parsed.Issues) > 0 {
		t.Fatalf("issues: %s\nin:\n%s", brief(parsed.Issues), text)
	}
	return parsed
}

// sameKinds compares kinds by pointer. Each connector has one, and it holds a function, which cmp cannot compare.
var sameKinds = cmp.Options{
	cmp.Comparer(func(a, b *model.SourceKind) bool { return a == b }),
	cmp.Comparer(func(a, b *model.TargetKind) bool { return a == b }),
}

func TestDefinitions(t *testing.T) {
	pipeline, entities, issues := mustParse(t, whole(t), shopVariables).File.Definitions(connectors.All)
	if issues != nil {
		t.Fatal(issues)
	}
	source, _ := connectors.All.Source("sqlserver-cdc")
	target, _ := connectors.All.Target("couchbase")
	if diff := cmp.Diff(model.Pipeline{
		Name: "shop", Description: "Orders – für Zürich 🛒",
		Source: &model.Source{Type: "sqlserver-cdc", Kind: source.SourceKind, URL: "sqlserver://db", EnableCapture: true, Limits: model.Limits{
			MaxConnections: 6, MaxConcurrentSnapshots: 3, SnapshotRowsPerSecond: 1000, PollInterval: 250e6,
		}},
		Target: &model.Target{
			Type: "couchbase", Kind: target.TargetKind, URL: "couchbase://couchbase", Username: "app", Password: "hunter2",
			Bucket: "shop", Durability: "persistToMajority",
		},
	}, pipeline, sameKinds); diff != "" {
		t.Error(diff)
	}
	static := func(name, value string) model.StaticField { return model.StaticField{Name: name, Value: []byte(value)} }
	if diff := cmp.Diff([]model.Entity{{
		Name: "invoices", UntrackedTables: []string{"dbo.Customer"}, RefreshAllOn: []string{"dbo.Shipment"}, WriteStrategy: model.WriteUpsert,
		Model: model.Model{
			Options: model.Options{
				EmptyArray: model.EmptyOmit, MaxDeletesPerWindow: new(0), AutoRebuild: new(false), NestLabels: true, StrictRules: true,
			},
			Root: model.Level{
				Name: "root", Key: []string{"InvoiceId"},
				Query: "SELECT i.InvoiceId, c.LastName AS Customer\nFROM dbo.Invoice i\n  JOIN dbo.Customer c ON c.CustomerId = i.CustomerId\n",
				Children: []model.Level{{
					Name: "lines", Path: "lines", Cardinality: model.Many, Key: []string{"InvoiceId", "LineId"},
					ParentLink: []model.Link{{ChildColumn: "InvoiceId", ParentColumn: "InvoiceId"}},
					OrderBy:    []model.Order{{Column: "Quantity", Descending: true}, {Column: "LineId"}},
					Limit:      3,
					Fields:     map[string]model.FieldMapping{"InvoiceId": {Drop: true}, "Quantity": {Name: "count"}},
					Query:      "SELECT l.InvoiceId, l.LineId, l.Quantity FROM dbo.Line l",
				}, {
					Name: "shipment", Path: "sent", Value: "Carrier", Cardinality: model.One, Key: []string{"Invoice"},
					ParentLink: []model.Link{{ChildColumn: "Invoice", ParentColumn: "InvoiceId"}},
					Query:      "SELECT s.Invoice, s.Carrier FROM dbo.Shipment s",
				}},
			},
		},
		Destination: model.Destination{Scope: "sales", Collection: "invoices", KeyMapping: model.KeyMapping{Prefix: "007", Separator: "::"}},
	}, {
		Name: "customers", Group: "crm", WriteStrategy: model.WriteFail, PersonalData: map[string]bool{"Zip": true},
		Table: &model.TableSource{
			Name:    model.TableName{Schema: "dbo", Name: "Best Customers"},
			Columns: []model.Column{{Name: "CustomerId"}, {Name: "LastName"}, {Name: "Zip"}}, SchemaChanges: model.SchemaEvolve,
		},
		Fields: map[string]model.FieldMapping{"LastName": {Name: "surname"}, "Zip": {Name: "zip", Type: "string"}},
		StaticFields: []model.StaticField{
			static("kind", `"customer"`), static("big", "12345678901234567890.10"), static("code", `"007"`),
			static("text", `"1"`), static("live", "true"), static("none", "null"),
		},
		Destination: model.Destination{Scope: "sales", Collection: "customers", OwnsCollection: true},
	}}, entities); diff != "" {
		t.Error(diff)
	}
}

func TestDefinitionsJudgeAFileThatWasNotParsed(t *testing.T) {
	var f File
	err := json.Unmarshal([]byte(`{"pipeline": "p", "source": {"type": "SQLite", "url": "${kept}"}, "target": {"type": "NATS-KV"},
		"entities": [{"name": "e", "table": "t", "fields": {"a": "b"}, "staticFields": {"z": 1, "a": 2}}]}`), &f)
	if err != nil {
		t.Fatal(err)
	}
	pipeline, entities, issues := f.Definitions(connectors.All)
	if issues != nil || pipeline.Source.Type != "sqlite" || pipeline.Source.URL != "${kept}" ||
		entities[0].Fields["a"].Name != "b" || entities[0].StaticFields[0].Name != "z" {
		t.Fatalf("%+v, %+v, %v", pipeline.Source, entities, issues)
	}
	f.Entities[0].Options.Lanes, f.Source.PollInterval = 65, "soon"
	_, _, issues = f.Definitions(connectors.All)
	if len(issues) != 2 || issues[0].Location != nil || issues[1].Entity != "e" {
		t.Errorf("issues: %+v", issues)
	}
}

func inUTF16(order binary.AppendByteOrder, text string) string {
	var data []byte
	for _, unit := range utf16.Encode([]rune(text)) {
		data = order.AppendUint16(data, unit)
	}
	return string(data)
}

func TestFilesAsPeopleSaveThem(t *testing.T) {
	clean := whole(t)
	want := mustParse(t, clean, shopVariables).File
	asJSON, _ := json.Marshal(want)
	var indented bytes.Buffer
	_ = json.Indent(&indented, asJSON, "", "\t")
	replace := func(pairs ...string) string {
		for i := 0; i < len(pairs); i += 2 {
			if !strings.Contains(clean, pairs[i]) {
				t.Fatalf("the sample lacks %q", pairs[i])
			}
		}
		return strings.NewReplacer(pairs...).Replace(clean)
	}
	for name, text := range map[string]string{
		"BOM":                  "\uFEFF" + clean,
		"CRLF":                 replace("\n", "\r\n"),
		"CR":                   replace("\n", "\r"),
		"UTF-16 LE":            inUTF16(binary.LittleEndian, "\uFEFF"+replace("\n", "\r\n")),
		"UTF-16 BE":            inUTF16(binary.BigEndian, "\uFEFF"+clean),
		"UTF-16 without a BOM": inUTF16(binary.LittleEndian, clean),
		"no last line end":     strings.TrimSpace(clean),
		"Ctrl-Z":               clean + "\x1a",
		"document marks":       "%YAML 1.2\n---\n" + clean + "...\n",
		"a last ---":           "# shop\n---\n" + clean + "---\n",
		"tabs around values":   replace("username: app", "username:\tapp\t# who", "bucket: shop\n", "bucket: shop\t\n\t\n\t# note\n"),
		"letter case": replace("sqlserver-cdc", "SqlServer-CDC", "type: couchbase", "type: Couchbase", "persistToMajority", "PERSISTTOMAJORITY",
			"ONE", "one", "Sql,", "SQL,", "OMIT", "omit", "evolve", "Evolve", "FAIL", "fail", "reconcile", "RECONCILE", "true", "True"),
		"other spellings": replace("enableCapture: true", "enableCapture: yes", "1000", "1_000", "250ms", "0.25 s", ": 6", `: "6"`, ": 3",
			": 3.0", "007}", "!!str 007}"),
		"anchors and merges": replace("    target:\n      scope: sales\n", "    target:\n      <<: &sales {scope: sales, collection: other}\n",
			"{scope: sales, collection: customers", "{<<: *sales, collection: customers"),
		"JSON":              string(asJSON),
		"JSON with tabs":    "\uFEFF" + strings.ReplaceAll(indented.String(), "\n", "\r\n"),
		"JSON with escapes": strings.NewReplacer("/", `\/`, "🛒", `\ud83d\uded2`).Replace(string(asJSON)),
		"JSON with a note":  "# not quite JSON\n" + string(asJSON),
	} {
		t.Run(name, func(t *testing.T) {
			if diff := cmp.Diff(want, mustParse(t, text, shopVariables).File); diff != "" {
				t.Error(diff)
			}
		})
	}
}

const head = "pipeline: p\nsource: {type: sqlite, url: a.db}\ntarget: {type: nats-kv}\n"

func TestTabsInSQL(t *testing.T) {
	for written, want := range map[string]string{
		"        SELECT\ta\n        \tFROM t\n":            "SELECT\ta\n\tFROM t\n",
		"        SELECT a,\n\tb, 'x\ty'\n  \tFROM t\n":     "SELECT a,\n\tb, 'x\ty'\n\tFROM t\n",
		"\tSELECT a\n\t\n        FROM t\n":                 "SELECT a\n\n FROM t\n",
		"        \tSELECT a\n        \tFROM t -- key: 1\n": "SELECT a\n\tFROM t -- key: 1\n",
	} {
		root := mustParse(t, head+"entities:\n  - name: e\n    root:\n      query: |\n"+written+"      key: [a]\n",
			Variables{}).File.Entities[0].Root
		if root.Query != want || len(root.Key) != 1 {
			t.Errorf("%q was read as %q, with the key %v", written, root.Query, root.Key)
		}
	}
}

func TestVariables(t *testing.T) {
	const injection = "x\nentities: [{name: evil}] # ${OTHER}"
	f := mustParse(t, `pipeline: p
description: ${PASSWORD}
source: {type: ${TYPE}, url: "a $b $${c} ${EMPTY}${HOST}:${HOST}", maxConnections: ${N}}
target:
  type: nats-kv
  password: ${PASSWORD}
  username: ${UNSET:-app}
entities:
  - name: e
    root: {query: "SELECT '${PASSWORD}' AS a FROM t"}
`, variables("PASSWORD", injection, "TYPE", "Postgres", "EMPTY", "", "HOST", "h", "N", "3")).File
	got := []string{f.Description, string(f.Source.Type), f.Source.URL, f.Target.Password, f.Target.Username, f.Entities[0].Root.Query}
	want := []string{"${PASSWORD}", "postgres", "a $b ${c} h:h", injection, "app", "SELECT '${PASSWORD}' AS a FROM t"}
	if diff := cmp.Diff(want, got); diff != "" || f.Source.MaxConnections != 3 {
		t.Error(diff, f.Source.MaxConnections)
	}
}

func TestOptionalVariablesLeaveStatementsChecked(t *testing.T) {
	v := variables()
	v.Optional = true
	issues := mustParse(t, `pipeline: p
source: {type: ${TYPE}, url: ${URL}, fetchSize: ${N}}
target: {type: couchbase, url: ${URL}, bucket: ${BUCKET}}
entities:
  - {name: good, root: {key: [a], query: "SELECT t.a, t.b::text AS b FROM t"}}
  - {name: bad, root: {query: SELECT a + 1 FROM t}}
`, v).CheckStatements()
	if len(issues) != 1 || issues[0].Code != model.ExpressionWithoutLabel || issues[0].Entity != "bad" {
		t.Errorf("issues: %+v", issues)
	}
}

func FuzzParse(f *testing.F) {
	f.Add(whole(f))
	f.Add(`{"pipeline": "p", "entities": [{"name": "e", "root": {"query": "SELECT\u0020*\nFROM t"}}]}`)
	f.Add(head + "entities:\n- &a {name: e, root: {query: 'SELECT ''x'}}\n- <<: *a\n  ? name\n  : !!str f\n")
	f.Fuzz(func(t *testing.T, text string) {
		parsed := Parse([]byte(text), shopVariables, connectors.All)
		issues := append(parsed.Issues, lists.Map(parsed.CheckStatements(), parsed.Place)...)
		for _, issue := range issues {
			if issue.Location != nil {
				parsed.Line(issue.Location.Line)
			}
		}
		if model.HasErrors(parsed.Issues) {
			return
		}
		if _, _, issues := parsed.File.Definitions(connectors.All); issues != nil {
			t.Errorf("a file that was read has no definitions: %+v", issues)
		}
	})
}
