package examine

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"github.com/rootstream/rootstream/services/internal/lists"
	"github.com/rootstream/rootstream/services/internal/query"
)

// Routes says in words how the candidate follows changes, where that takes more than equalities between its own tables.
func (c *Candidate) Routes() (routes []string) {
	plan := c.Plan()
	if plan == nil || len(plan.Tables) == 0 {
		return nil
	}
	for _, table := range c.Analysis.Tables {
		if table.Unfolded && table.Tracked {
			routes = append(routes, fmt.Sprintf("follows view %s through its tables", table.Name))
		}
	}
	for _, o := range c.Analysis.Lineage {
		if how := unusualSteps(o); how != nil && o.Tracked && !o.RefreshesAll {
			routes = lists.AppendNew(routes, fmt.Sprintf("follows %s %s", o.Table, strings.Join(how, ", and ")))
		}
	}
	for _, use := range c.Analysis.Clock {
		how := ""
		if path := use.Paths[0]; len(path) > 0 {
			how = " for " + path[0].Alias + "." + strings.Join(path[0].To, ", ")
		}
		how += " in level " + use.Level
		if use.RefreshesAll {
			how += ", by refreshing every document"
		}
		routes = lists.AppendNew(routes, "follows the clock"+how)
	}
	for _, table := range plan.Tables {
		for _, node := range table.Nodes {
			if changes := node.RefreshesAll; changes.Insert {
				routes = lists.AppendNew(routes, fmt.Sprintf("a change of %s refreshes every document", table.Name))
			} else if changes.Delete {
				routes = lists.AppendNew(routes, fmt.Sprintf("a delete from %s, or an update of %s, refreshes every document",
					table.Name, strings.Join(changes.Update, ", ")))
			}
		}
	}
	return routes
}

// maxCondition is how many characters of a condition are shown.
const maxCondition = 80

// unusualSteps describes the first step of each of an occurrence's paths, unless it is an equality. Later steps are other tables' first.
func unusualSteps(o query.Occurrence) (how []string) {
	for _, path := range slices.Concat([][]query.Step{o.Path}, o.OtherPaths) {
		if len(path) == 0 {
			continue
		}
		switch step := path[0]; {
		case step.Repeats:
			how = lists.AppendNew(how, "through a recursive query")
		case step.Via == query.Siblings:
			how = lists.AppendNew(how, "to the other rows of the same "+cmp.Or(strings.Join(step.From, ", "), "group"))
		case step.Condition != "":
			condition := []rune(strings.Join(strings.Fields(step.Condition), " "))
			if len(condition) > maxCondition {
				condition = append(condition[:maxCondition], '…')
			}
			how = lists.AppendNew(how, "by "+string(condition))
		}
	}
	return how
}
