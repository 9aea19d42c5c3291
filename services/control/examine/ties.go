package examine

import (
	"slices"

	"github.com/rootstream/rootstream/services/internal/model"
)

// judgeTies makes an error of the warning of ties that Rootstream cannot break, since such a document can change with no cause. The strict
// rules only warn, and a statement that is saved already keeps its warning, so that its entity goes on.
func (c *Candidate) judgeTies(issue model.Issue) model.Issue {
	if issue.Code != model.OrderNotTotal || c.Definition.Model.Options.StrictRules {
		return issue
	}
	statement := statementOf(c.Definition.Model.Root, issue.Level)
	if c.Saved != nil && statement == statementOf(c.Saved.Entity.Definition.Model.Normalised().Root, issue.Level) {
		return issue
	}
	return issue.WithHint("End the window's ORDER BY with a key of the rows, or give it a ROWS frame that excludes no peers.").AsError()
}

// statementOf returns the statement of the level with a name, or "" if there is no such level.
func statementOf(root model.Level, name string) string {
	for levels := []model.Level{root}; len(levels) > 0; levels = slices.Concat(levels[1:], levels[0].Children) {
		if levels[0].Name == name {
			return levels[0].Query
		}
	}
	return ""
}
