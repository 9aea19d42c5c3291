package drift

import (
	"crypto/sha256"
	"fmt"
	"slices"

	"github.com/rootstream/rootstream/services/internal/model"
	"github.com/rootstream/rootstream/services/internal/query"
)

// definitionOf hashes a view's definition. It is empty if the catalog shows none.
func definitionOf(t *query.Table) string {
	if t.Definition == "" {
		return ""
	}
	return hash(t.Definition)
}

func hash(text string) string { return fmt.Sprintf("%.12x", sha256.Sum256([]byte(text))) }

// redefined reports whether a view now has another definition, or none that can be seen. It is false if none was recorded.
func (t *Table) redefined(now *query.Table) bool {
	return t != nil && now != nil && t.Definition != "" && t.Definition != definitionOf(now)
}

// definedAgain reports whether a view was given a definition since it was recorded. If its text is the same, it may have had another in
// between, under which a page of keys left out roots. It is false if no mark was recorded.
func (t *Table) definedAgain(now *query.Table) bool {
	return now != nil && t.Marks.Defined != "" && t.Marks.Defined != now.Marks.Defined
}

// Redefinition returns the first change by which the statements have another meaning, or nil. It puts every document in doubt.
func (changes Changes) Redefinition() *Change {
	return find(changes, func(c Change) bool { return c.Row == Redefined || c.Row == OtherSettings })
}

// MissingViews names the views that the entity has read and that do not exist now.
func (e Entity) MissingViews(now Catalog) (names []query.Name) {
	for _, planned := range e.Planned {
		if planned.Definition != "" && now[planned.Name] == nil {
			names = append(names, query.Name(planned.Name))
		}
	}
	return names
}

// dropped records that the table or view is gone. A view has no log, so the entity's position is still good when it comes back.
func (c *comparison) dropped() {
	kind, mend := "table", "Run `rootstream stop` and `rootstream delete`, or bring the table back and run `rootstream start --snapshot`."
	if c.planned != nil && c.planned.Definition != "" {
		kind, mend = "view", "Create the view again and run `rootstream start`, or save the entity without it."
	}
	what := fmt.Sprintf("the %s %s was dropped or renamed, or the login can no longer see it", kind, c.was.Name)
	c.stop(Change{Row: DroppedTable, What: what}, model.SourceTableDropped, mend)
}

// compareDefinition records that a view was redefined. Every document is then in doubt, so the view's columns need no comparison
// of their own, other than with the target.
func (c *comparison) compareDefinition() {
	if !c.planned.redefined(c.now) {
		return
	}
	change := c.redefinition(Redefined, fmt.Sprintf("the view %s was redefined", c.was.Name))
	if i := slices.IndexFunc(c.planned.Columns, func(was Column) bool {
		is := columnOf(c.now, was.Name)
		return is != nil && !was.Type.Holds(is.Type)
	}); i >= 0 {
		change.from = &c.planned.Columns[i].Type
	}
	c.add(change)
}

func (e Entity) redefinition(row Row, what string) Change {
	change := Change{Row: row, Verdict: CarryOn, Restart: Resume, What: what}
	switch {
	case e.Definition.SnapshotOnly:
		change.Verdict, change.advice = Notify, "The next snapshot writes the documents as they are now."
	case !e.Definition.Model.Options.Rebuilds():
		change.advice = "If the entity stops, run `rootstream start --snapshot`. Otherwise it writes the documents that differ."
	default:
		change.advice = "Nothing needs doing: the entity writes the documents that differ, and deletes those whose roots are gone."
	}
	return change
}
