package analyze_test

import (
	"flag"
	"fmt"
	"os"
	"slices"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"

	"github.com/rootstream/rootstream/services/internal/query"
)

var updateConstructs = flag.Bool("update-constructs", false, "write the results into testdata/constructs.txt")

// TestConstructs shows what becomes of each construct: the statement that runs, its key, and the routes. The head of
// testdata/constructs.txt explains the cases. After -update-constructs, read the difference before you commit it.
func TestConstructs(t *testing.T) {
	const path = "testdata/constructs.txt"
	content, err := os.ReadFile(path)
	if err != nil {
		t.Fatal(err)
	}
	cases := strings.Split(strings.TrimSpace(string(content)), "\n\n")
	for i, text := range cases[1:] {
		lines := strings.Split(text, "\n")
		title, setting := lines[0], lines[1]
		var statement []string
		for _, line := range lines[2:] {
			if sql, ok := strings.CutPrefix(line, "> "); ok {
				statement = append(statement, sql)
			}
		}
		given, want := lines[:2+len(statement)], lines[2+len(statement):]
		t.Run(strings.TrimPrefix(title, "# "), func(t *testing.T) {
			got := outcomeOf(t, setting, strings.Join(statement, "\n"))
			if *updateConstructs {
				cases[i+1] = strings.Join(slices.Concat(given, got), "\n")
			} else if difference := cmp.Diff(want, got); difference != "" {
				t.Errorf("(-want +got):\n%s", difference)
			}
		})
	}
	if *updateConstructs {
		if err := os.WriteFile(path, []byte(strings.Join(cases, "\n\n")+"\n"), 0o644); err != nil {
			t.Fatal(err)
		}
	}
}

// outcomeOf analyzes a statement as a root, or as a child of the customers, and describes that level.
func outcomeOf(t *testing.T, setting, sql string) (lines []string) {
	words := append(strings.Fields(setting), "")
	db := musicStore(query.Dialect(words[0]))
	db.functions["unnest"] = query.Function{BuiltIn: true, Deterministic: true, ReturnsSet: true}
	db.functions["string_to_array"] = query.Function{BuiltIn: true, Deterministic: true}
	view := db.add("Cities", "CustomerId List'")
	view.View = true
	view.Definition = "WITH i AS (SELECT CustomerId, BillingCity, InvoiceId FROM Invoice)\n" +
		"SELECT CustomerId, string_agg(BillingCity, ',') AS List FROM i GROUP BY CustomerId"
	e := entity(words[2], sql)
	if words[1] == "child" {
		e = entity("", "SELECT CustomerId FROM Customer", child("child", words[2], "CustomerId", sql))
	}
	analysis := db.analyze(t, e)
	for _, issue := range slices.Concat(analysis.Issues, analysis.Verdict.Reasons) {
		line := fmt.Sprintf("%s: %s", issue.Code, issue.Message)
		if issue.Code != "LINEAGE_COLUMN_NOT_INDEXED" && !slices.Contains(lines, line) {
			lines = append(lines, line)
		}
	}
	plan := analysis.Plan
	if plan == nil {
		return lines
	}
	level := plan.Root
	if words[1] == "child" {
		level = level.Children[0]
	}
	if runs := level.With + level.SQL; runs != sql {
		lines = append(lines, wrapped("<", runs)...)
	}
	lines = append(lines, "key ("+strings.Join(level.Key, " ")+")")
	for _, table := range plan.Tables {
		for _, node := range table.Nodes {
			if node.Level == level.Name {
				lines = append(lines, node.Alias+routeText(node.Route)+removesText(node))
			}
		}
	}
	if plan.Clock != nil {
		for _, route := range plan.Clock.Routes {
			lines = append(lines, "clock"+routeText(route))
		}
	}
	return lines
}

func wrapped(prefix, text string) []string {
	lines := []string{prefix}
	for word := range strings.FieldsSeq(text) {
		if len(lines[len(lines)-1]+word) >= 130 {
			lines = append(lines, prefix)
		}
		lines[len(lines)-1] += " " + word
	}
	return lines
}

func routeText(r query.Route) string {
	text := "(" + names(r.Link) + ")"
	for _, hop := range r.Hops {
		text += fmt.Sprintf(" → %s(%s)", hop.Table.Name, names(hop.In))
	}
	for _, search := range r.Searches {
		text += " → search"
		for _, table := range search.Tables {
			text += " " + table.Name
		}
	}
	return text
}

func removesText(node query.Node) string {
	var changes []string
	if node.Removes.Insert {
		changes = append(changes, "insert")
	}
	if node.Removes.Delete {
		changes = append(changes, "delete")
	}
	if changes = append(changes, node.Removes.Update...); changes == nil {
		return ""
	}
	return ", removes on " + strings.Join(changes, " ")
}
