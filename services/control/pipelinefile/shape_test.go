package pipelinefile

import (
	"strings"
	"testing"

	"github.com/rootstream/rootstream/services/internal/lists"
)

func TestShapesAreCheckedWithoutADatabase(t *testing.T) {
	const file = head + `entities:
  - name: e
    options: {nestLabels: true}
    fields: {b: c}
    root:
      key: [a]
      query: SELECT a, b FROM t
      ROOT
      children:
        - {name: items, key: [a, n], parentLink: [a], query: "SELECT a, n FROM u", CHILD}
`
	for _, c := range []struct{ root, child, want string }{
		{"fields: {items: all.items}", "limit: 2, value: N", ""},
		{"", "value: m", `value names "m", which level items does not select | It has: a, n.`},
		{"", "fields: {m: {drop: true}}", `fields names "m", which is no column or child level of level items`},
		{"", "fields: {n: a.n}", `nestLabels needs an object called "a"`},
		{"", "path: c.items", `nestLabels needs an object called "c"`},
		{"fields: {b: d}", "limit: 2", `both name "b"`},
		{"limit: 2", "limit: 2", "the root level cannot have a limit"},
	} {
		parsed := mustParse(t, strings.NewReplacer("ROOT", c.root, "CHILD", c.child).Replace(file), variables())
		got := brief(lists.Map(parsed.CheckStatements(), parsed.Place))
		if !strings.Contains(got, c.want) || (got == "") != (c.want == "") {
			t.Errorf("%q and %q give %s", c.root, c.child, got)
		}
	}
}
