package pipelinefile

import (
	"fmt"
	"reflect"
	"strings"
	"testing"

	"github.com/rootstream/rootstream/services/internal/lists"
	"github.com/rootstream/rootstream/services/internal/model"
	"github.com/rootstream/rootstream/services/rootstream/connectors"
)

func brief(issues []model.Issue) string {
	return strings.Join(lists.Map(issues, func(i model.Issue) string {
		var at model.Location
		if i.Location != nil {
			at = *i.Location
		}
		return fmt.Sprintf("%d:%d %s | %s", at.Line, at.Column, i.Message, i.Hint)
	}), "\n")
}

func TestMistakes(t *testing.T) {
	entity := func(lines string) string { return head + "entities:\n  - name: e\n" + lines }
	bomb := "a0: &a0 [" + strings.Repeat("xxxxxxxx,", 10) + "]\n"
	for i := 1; i < 30; i++ {
		bomb += fmt.Sprintf("a%d: &a%d [%s]\n", i, i, strings.Repeat(fmt.Sprintf("*a%d, ", i-1), 10))
	}
	for _, c := range []struct {
		name, text string
		// want has, for each issue, its place and then words of its message or hint.
		want []string
	}{
		{"empty", "# nothing\n", []string{"1:1 is empty, not a pipeline"}},
		{"not a pipeline", "- a\n- b\n", []string{"1:1 a list, not a pipeline"}},
		{"misspelt field", strings.Replace(head, "url:", "ulr:", 1), []string{"2:24 Did you mean url?"}},
		{"misspelt section", strings.Replace(head, "source:", "Source:", 1), []string{`2:1 nearest known one is "source"`}},
		{"REST's word", entity("    table: t\n    insertConflictStrategy: FAIL\n"), []string{"7:5 Did you mean writeStrategy?"}},
		{"option out of place", entity("    table: t\n    lanes: 2\n"), []string{"7:5 belongs under options"}},
		{"indented too far", entity("    root:\n      query: SELECT 1\n      snapshotOnly: true\n"), []string{"8:7 is a field of entities"}},
		{"field twice", head + "pipeline: q\n", []string{"4:1 first on line 1"}},
		{"field twice in JSON", `{"pipeline": "p", "source": {"type": "sqlite", "url": "é", "url": "b"}, "target": {"type": "feed"}}`,
			[]string{"1:60 twice"}},
		{"entity twice", entity("    table: t\n  - name: e\n    table: u\n"), []string{`7:11 repeats "e"`}},
		{"all at once", "pipeline: a/b\nsource:\n  type: postgress\n  url: [x]\n  maxConnections: 0\n" +
			"  enableCapture: maybe\n  pollInterval: 500\ntarget: feed\n", []string{
			"1:11 cannot be called", "3:9 Did you mean postgres?", "4:8 must be a single value, not a list", "5:19 from 1 to 1000",
			"6:18 true or false", "7:17 its unit", "8:9 must be a set of fields",
		}},
		{"numbers", entity("    table: t\n    options: {lanes: 65, maxDepth: 1.5, maxItemsPerLevel: 99999999999999999999}\n"), []string{
			"7:22 from 1 to 64", "7:36 from 1 to 8", "7:59 whole number",
		}},
		{"missing", "source: {}\ntarget: {type: couchbase}\n", []string{
			"1:1 pipeline is missing", "1:1 source.type is missing", "1:1 source.url is missing",
			"2:1 target.url is missing", "2:1 target.bucket is missing",
		}},
		{"neither kind", entity(""), []string{"5:5 neither root nor table"}},
		{"both kinds", entity("    table: t\n    root: {query: SELECT 1}\n"), []string{"6:12 both root and table"}},
		{"key beside root", entity("    key: [a]\n    root: {query: SELECT 1}\n"), []string{"6:5 its key under root"}},
		{"key as one value", entity("    table: t\n    key: a, b\n"), []string{"7:10 must be a list"}},
		{"empty item", entity("    table: t\n    key: [a, null]\n"), []string{"7:14 key[1] is empty"}},
		{"half a link",
			entity("    root:\n      query: SELECT 1\n      children: [{name: c, query: SELECT 2, parentLink: [{childColumn: a}]}]\n"),
			[]string{"8:58 parentColumn is missing"}},
		{"table name", entity("    table: a.b.c.d\n"), []string{"6:12 schema.table"}},
		{"separator", entity("    table: t\n    target: {keyMapping: {separator: '|'}}\n"), []string{`7:38 one of "::", "-"`}},
		{"idle field", entity("    table: t\n    target: {scope: s}\n"), []string{"7:21 means nothing to a nats-kv target"}},
		{"idle connection fields", "pipeline: p\nsource: {type: sqlite, url: a.db}\ntarget: {type: nats-kv, bucket: b, durability: none}\n",
			[]string{
				"3:33 Each entity's own target", "3:48 Only Couchbase",
			}},
		{"idle fields of the root", entity("    root:\n      query: SELECT 1\n      orderBy: [a]\n      emptyArray: OMIT\n"), []string{
			"8:7 means nothing to the root level", "9:19 under options",
		}},
		{"no columns", entity("    table: t\n    columns: []\n"), []string{"7:5 lists no column"}},
		{"the beginning of two values", strings.Replace(head, "sqlite", "sqlserver", 1),
			[]string{"2:16 Did you mean sqlserver-cdc or sqlserver-ct?"}},
		{"variables that stay text",
			entity("    table: t\n    fields: {a: ${A}}\n    staticFields: {env: ${ENV}}\n    target:\n      bucket: orders_${ENV}\n"), []string{
				"7:17 fields.a keeps its ${...}", "8:25 staticFields.env keeps", "10:15 target.bucket keeps",
			}},
		{"comment in a folded block",
			entity("    root:\n      query: >\n        SELECT '--', a\n        FROM t -- the open ones\n        WHERE open\n"),
			[]string{"9:16 takes in the SQL"}},
		{"comment in plain lines", entity("    root:\n      query: SELECT a -- é\n\n        FROM t -- the open ones\n        WHERE open\n"),
			[]string{"9:16 takes in the SQL"}},
		{"comment in quoted lines", entity("    root:\n      source:\n        type: Sql\n" +
			"        query: \"SELECT a FROM t -- open\n          WHERE open\"\n"), []string{"9:33 takes in the SQL"}},
		{"nested static value", entity("    table: t\n    staticFields: {a: [1]}\n"), []string{"7:23 single value"}},
		{"schedules", entity("    table: t\nschedules:\n- {entity: f, task: stop, cron: 61 3 * * *}\n" +
			"- {entity: e, task: stop, cron: 0 0 30 2 *}\n- {entity: e, task: stop, cron: TZ=UTC}\n"), []string{
			"8:12 names no entity", "8:33 no cron expression", "9:33 never comes", "10:33 no times",
		}},
		{"no interval", entity("    table: t\nschedules:\n- {entity: e, task: stop, cron: '@every 0s'}\n" +
			"- {entity: e, task: stop, cron: 'TZ=UTC @every -1h'}\n"), []string{
			"8:33 less than a second", "9:33 less than a second",
		}},
		{"unset variable", strings.Replace(head, "a.db", "${DB}", 1), []string{"2:29 DB is not set"}},
		{"open variable", strings.Replace(head, "a.db", `"${DB"`, 1), []string{"2:29 begins no variable"}},
		{"two documents", head + "---\n" + head, []string{"5:9 second document"}},
		{"tab for indentation", "source:\n\ttype: sqlite\n", []string{"2:1 indented with a tab"}},
		{"no-break space", "source:\n\u00a0\u00a0type: sqlite\n", []string{"2:1 no-break space"}},
		{"no-break space after a colon", strings.ReplaceAll(head, ": ", ":\u00a0"), []string{"1:10 no-break space"}},
		{"code fence", "```yaml\n" + head + "```\n", []string{"1:1 Markdown code fence"}},
		{"comment in JSON", "// shop\n{\"pipeline\":\"p\"}", []string{"1:1 such comments"}},
		{"code page", "pipeline: caf\xe9\n", []string{"1:14 neither UTF-8 nor UTF-16"}},
		{"half of UTF-16", "\xff\xfea\x00:", []string{"1:2 neither UTF-8 nor UTF-16"}},
		{"escape character", "pipeline: \x1b[2J\n", []string{"1:11 U+001B"}},
		{"YAML syntax", head + "entities: [\n", []string{"4:11 not valid YAML"}},
		{"JSON syntax", "{\n  \"pipeline\": \"p\"\n  \"source\": {}\n}", []string{"3:3 not valid JSON"}},
		{"tag", "pipeline: !include other.yaml\n", []string{"1:11 no YAML tags"}},
		{"alias in its own anchor", "a: &a [*a]\n", []string{"1:8 no anchor before it"}},
		{"alias bomb", bomb, []string{"6:20 larger than 4 MiB"}},
		{"large", strings.Repeat("#", MaxSize+1), []string{"0:0 larger than 4 MiB"}},
		{"many fields", strings.Repeat("a: {b: c}\n", 10_001), []string{"10001:2 more than 10000 entries"}},
		{"many values", "a: [" + strings.Repeat("a,", 130_000) + "]", []string{"0:0 more than 250000"}},
		{"deep brackets", "a: " + strings.Repeat("[", 10_000), []string{"1:43 nested more than 40"}},
		{"deep lists", strings.Repeat("- ", 1000) + "a", []string{"1:81 nested more than 40"}},
		{"deep JSON", strings.Repeat("[", 100) + strings.Repeat("]", 100), []string{"1:41 nested more than 40"}},
	} {
		t.Run(c.name, func(t *testing.T) {
			all := brief(Parse([]byte(c.text), variables(), connectors.All).Issues)
			got := strings.Split(all, "\n")
			if len(got) != len(c.want) {
				t.Fatalf("want %q, got:\n%s", c.want, all)
			}
			for i, want := range c.want {
				if place, words, _ := strings.Cut(want, " "); !strings.HasPrefix(got[i], place+" ") || !strings.Contains(got[i], words) {
					t.Errorf("want %q, got %q", want, got[i])
				}
			}
		})
	}
}

func TestCommentsThatKeepToTheirLine(t *testing.T) {
	for _, statement := range []string{
		"|\n        SELECT a -- one\n        FROM t -- two\n        WHERE b = '${B}'",
		">\n        SELECT '--' AS a, /* one\n        -- two */ b\n        FROM t -- three",
		">\n        SELECT a -- one\n\n        FROM t -- two\n          WHERE open",
		`"SELECT a -- one\nFROM t"`,
	} {
		text := head + "entities:\n  - name: e\n    root:\n      query: " + statement + "\n      key: [a]\n"
		if issues := Parse([]byte(text), variables(), connectors.All).Issues; len(issues) > 0 {
			t.Errorf("%q gives %s", statement, brief(issues))
		}
	}
}

func TestStatementThatYAMLCutsShort(t *testing.T) {
	for statement, cut := range map[string]bool{
		"SELECT a FROM t WHERE b = 'No #1'":           true,
		"SELECT a FROM t WHERE b = 'No#1":             false,
		"|\n        SELECT a FROM t WHERE b = 'No #1": false,
	} {
		parsed := mustParse(t, head+"entities:\n  - name: e\n    root:\n      query: "+statement+"\n", Variables{})
		got := brief(lists.Map(parsed.CheckStatements(), parsed.Place))
		if !strings.Contains(got, "never closed") || strings.Contains(got, "YAML ends this statement") != cut {
			t.Errorf("%q gives %s", statement, got)
		}
	}
}

func TestEveryNumberHasARange(t *testing.T) {
	for _, fields := range []reflect.Type{reflect.TypeFor[Source](), reflect.TypeFor[model.Options]()} {
		for i, name := range fieldNames(fields) {
			field := fields.Field(i).Type
			if _, ok := model.Ranges[name]; !ok && (field.Kind() == reflect.Int || field == reflect.TypeFor[*int]()) {
				t.Errorf("%s has no range", name)
			}
		}
	}
}

func TestIssuesShowNoSecret(t *testing.T) {
	const secret = "s3cr3t"
	for _, text := range []string{
		"source: {type: ${S}, url: ${S}, maxConnections: ${S}, enableCapture: ${S}, pollInterval: ${S}}\ntarget: {type: ${S}, durability: ${S}}",
		"target:\n  pasword: s3cr3t\n",
		"target: {password:s3cr3t}\n",
		"target: {password: 'a, s3cr3t', tipe: feed}\n",
		"target:\n  password: *s3cr3t\n",
		"target:\n  password: !s3cr3t\n",
		"target:\n  password: \"s3cr3t\n",
		"target:\n  password: \"\\s3cr3t\"\n",
		"target:\n  password: |s3cr3t\n",
		"target:\n  password: {s3cr3t\n",
		"target:\n  password: [s3cr3t]\n",
		"target:\n  password: s3cr3t: a\n",
		"source: postgres://app:s3cr3t@host/db\n",
		"source:\n  connection: Server=db;Password=s3cr3t\n",
		`{"target": {"type": "nope", "password": "a\"s3cr3t", "url": "s3cr3t"}}`,
	} {
		parsed := Parse([]byte(text), variables("S", secret), connectors.All)
		shown := brief(parsed.Issues)
		for _, issue := range parsed.Issues {
			line, _ := parsed.Line(issue.Location.Line)
			shown += "\n" + line
		}
		if len(parsed.Issues) == 0 || strings.Contains(shown, secret) {
			t.Errorf("%q gives:\n%s", text, shown)
		}
	}
	if line, _ := Parse([]byte("source: {url: ${DB}, type: x}"), Variables{},
		connectors.All).Line(1); line != "source: {url: ${DB}, type: x}" {
		t.Errorf("a variable's name is no secret: %s", line)
	}
}

// Each statement has one §, and an issue at it must come out at the file's §.
func TestPlaceInStatement(t *testing.T) {
	const root = head + "entities:\n  - name: e\n    root:\n"
	for name, text := range map[string]string{
		"plain":             root + "      query: SELECT é, § FROM t\n",
		"plain over lines":  root + "      query:\n        SELECT a,\n          b,\n\n          § FROM t\n",
		"after a tab":       root + "      query:\tSELECT\ta, §\n",
		"before a comment":  root + "      query:   SELECT a, §   # note\n",
		"block":             root + "      query: | # note\n\n        SELECT a,\n          '🛒' AS §\n        FROM t\n",
		"block with tabs":   root + "      query: |\n        SELECT a,\n\t\tb, §\n",
		"folded":            root + "      query: >-\n        SELECT a,\n        b, §\n",
		"single quotes":     root + "      query: 'SELECT ''a'',\n        § FROM t'\n",
		"double quotes":     root + `      query: "SELECT \"a\",\n\t'\\\u00e9\x41', § FROM t"` + "\n",
		"long form":         root + "      source: {type: Sql, query: 'SELECT §'}\n",
		"after a variable":  root + "      query: SELECT '${A}', §\n",
		"through an alias":  "description: &q SELECT a, §\n" + root + "      query: *q\n",
		"CRLF":              strings.ReplaceAll(root+"      query: |\n        SELECT a,\n        §\n", "\n", "\r\n"),
		"after other marks": head + "entities: [{untrackedTables: [\"é\\\"\"], name: 'e', root: {query: \"SELECT §\"}}]\n",
		"JSON": `{"pipeline": "p", "source": {"type": "sqlite", "url": "é"}, "target": {"type": "feed"},` + "\n\t" +
			`"entities": [{"name": "e", "root": {"query": "SELECT '\ud83d\uded2\/',\r\n § FROM t"}}]}`,
	} {
		t.Run(name, func(t *testing.T) {
			parsed := mustParse(t, text, Variables{})
			issue := model.Issue{Entity: "e", Level: "root", Location: new(mark(parsed.File.Entities[0].Root.statement()))}
			if got, want := *parsed.Place(issue).Location, mark(text); got != want {
				t.Errorf("got %v, want %v", got, want)
			}
		})
	}
}

func mark(text string) model.Location {
	before, _, _ := strings.Cut(text, "§")
	lines := strings.Split(before, "\n")
	return model.Location{Line: len(lines), Column: len([]rune(lines[len(lines)-1])) + 1}
}

func TestPlaceOfOtherIssues(t *testing.T) {
	parsed := mustParse(t, whole(t), shopVariables)
	for _, c := range []struct {
		issue model.Issue
		want  string
	}{
		{model.Issue{Entity: "invoices", Level: "lines", Location: &model.Location{Line: 9, Column: 1}}, "33:74"},
		{model.Issue{Entity: "invoices", Level: "shipment", Code: model.KeyNotProjected}, "38:11"},
		{model.Issue{Entity: "invoices", Level: "lines", Code: model.DepthExceeded}, "27:11"},
		{model.Issue{Entity: "customers", Level: "root", Code: model.DocumentKeyspaceShared, Location: &model.Location{Line: 1, Column: 8}},
			"57:5"},
		{model.Issue{Code: model.TargetUnavailable}, "11:1"},
		{model.Issue{Entity: "absent", Location: &model.Location{Line: 1, Column: 8}}, "0:0"},
	} {
		if got := brief([]model.Issue{parsed.Place(c.issue)}); !strings.HasPrefix(got, c.want+" ") {
			t.Errorf("%+v is at %s, want %s", c.issue, got, c.want)
		}
	}
}
