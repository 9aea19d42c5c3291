package drift

import (
	"fmt"
	"slices"
	"strings"

	"github.com/rootstream/rootstream/services/internal/document"
	"github.com/rootstream/rootstream/services/internal/lists"
	"github.com/rootstream/rootstream/services/internal/model"
	"github.com/rootstream/rootstream/services/internal/query"
)

// Compare lists what has changed in the entity's tables.
func (e Entity) Compare(now Catalog) Changes {
	var changes Changes
	for _, known := range e.known() {
		c := &comparison{Entity: e, was: &known, planned: tableOf(e.Planned, known.Name), now: now[known.Name], catalog: now}
		if c.now == nil {
			c.dropped()
		} else {
			c.compareDefinition()
			c.compareKey()
			c.compareColumns()
		}
		changes = append(changes, c.changes...)
	}
	return changes
}

// A comparison compares one table with its earlier shape. planned is nil if no document was written from the table.
type comparison struct {
	Entity
	was, planned *Table
	now          *query.Table
	// catalog has all of the entity's tables as they are now.
	catalog Catalog
	changes Changes
}

// add records a change. If the change needs the rows copied again and the entity does not do that automatically, it
// stops the entity.
func (c *comparison) add(change Change) {
	change.Table = c.was.Name
	switch {
	case change.Restart == "" || c.planned == nil:
		change.Restart = Resume
	case change.Restart == EmptyFirst || change.Restart == Snapshot && !c.Follows() && change.Row != WantedColumn:
		change.Verdict = Stop
	}
	c.changes = append(c.changes, change)
}

func (c *comparison) stop(change Change, code model.Code, mend string) {
	change.Verdict, change.code, change.mend = Stop, code, mend
	c.add(change)
}

func (c *comparison) about(column string, row Row, format string, args ...any) Change {
	what := fmt.Sprintf("the column %q of %s ", column, c.was.Name) + fmt.Sprintf(format, args...)
	return Change{Column: column, Row: row, Verdict: CarryOn, What: what}
}

func (c *comparison) compareKey() {
	if c.Definition.Table == nil && c.planned == nil {
		return // Only the columns of its * are known.
	}
	was, now, table := c.was.PrimaryKey, c.now.PrimaryKey, c.Definition.Table
	lacksOldValues := c.was.lacksOldValues(c.now)
	lost := Change{Row: LostKey, What: fmt.Sprintf("the table %s has lost its primary key (%s)", c.was.Name, strings.Join(was, ", "))}
	other := Change{Row: OtherKey, What: fmt.Sprintf("the primary key of %s has become (%s)", c.was.Name, strings.Join(now, ", "))}
	cure := "Give the table a primary key on the columns that the entity links by."
	if statement := c.now.Capture.BeforeImageCure; statement != "" {
		cure = "Run: " + statement
	}
	if lacksOldValues {
		lost.Restart = EmptyFirst // deletes have been lost, and a snapshot alone would not repair that
	}
	switch changed := !lists.SameSet(was, now); {
	case changed && table != nil && !table.LogicalKey && len(now) > 0 && !c.keyRenamed():
		other.Restart = EmptyFirst
		c.stop(other, model.SourceKeyChanged, "Change the target's key, and save the entity with the new key.")
	case changed && len(now) == 0 && (table != nil || lacksOldValues):
		mend := "Add the key again, or save the entity with a key of its own."
		if lacksOldValues && table != nil {
			mend = cure + " " + mend
		} else if lacksOldValues {
			mend = "Add the key again."
		}
		c.stop(lost, model.SourceKeyChanged, mend)
	case lacksOldValues:
		lost.What = fmt.Sprintf("the log of %s no longer gives the old values that the entity links by", c.was.Name)
		lost.Restart = c.restartForOldValues()
		c.stop(lost, model.SourceKeyChanged, cure)
	case !changed:
	case table != nil && lists.SameSet(now, table.Key):
		other.Row, other.Verdict = MatchingKey, CarryOn
		c.add(other)
	case table == nil && len(now) == 0:
		lost.Verdict = Notify
		c.add(lost)
	case table == nil:
		other.Verdict = Notify
		c.add(other)
	}
}

// restartForOldValues says how the entity goes on once the table logs its old values again.
func (c *comparison) restartForOldValues() Restart {
	capture := c.now.Capture
	switch {
	case capture.ReplicaIdentity == nil || c.Target.AppendOnly() && !capture.Keyless:
		return EmptyFirst
	case c.Definition.Model.Options.Rebuilds():
		return Resume // The log notices the changes that lack an old value, and a sweep makes up for them.
	}
	return Snapshot
}

// keyRenamed reports whether the primary key differs only by a column that is reported as renamed.
func (c *comparison) keyRenamed() bool {
	key := slices.Clone(c.was.PrimaryKey)
	for i, name := range key {
		if was := c.was.column(name); was != nil && columnOf(c.now, name) == nil {
			key[i] = c.newName(was)
		}
	}
	return lists.SameSet(key, c.now.PrimaryKey)
}

// sameTable reports whether the table has kept its id, so that its columns' ids can be compared. A replaced table needs no check
// here, since the reader of the log notices it.
func (c *comparison) sameTable() bool {
	return c.was.Marks.ID != 0 && c.was.Marks.ID == c.now.Marks.ID && !c.planned.redefined(c.now)
}

// newName returns a column's present name. It is empty if the column is gone, or if the database does not show renames.
func (c *comparison) newName(was *Column) string {
	is := find(c.now.Columns, func(is query.TableColumn) bool { return is.Marks.ID == was.Marks.ID })
	if !c.sameTable() || is == nil || c.was.column(is.Name) != nil {
		return ""
	}
	return is.Name
}

func (c *comparison) compareColumns() {
	var renamed []string
	// If the database does not show renames, any new column may be an excluded one under a new name.
	doubtful := false
	for i := range c.was.Columns {
		was := &c.was.Columns[i]
		if is := columnOf(c.now, was.Name); is == nil {
			name := c.newName(was)
			renamed, doubtful = append(renamed, name), doubtful || !was.Read && (!c.sameTable() || was.Marks.ID == 0)
			c.missing(was, name)
		} else if was.Read && !c.planned.redefined(c.now) {
			before := len(c.changes)
			if c.compareColumn(was, is); c.changes[before:].Restart() == Resume {
				c.copyIfSuspect(is)
			}
		}
	}
	for _, is := range c.now.Columns {
		if c.was.column(is.Name) != nil || slices.Contains(renamed, is.Name) {
			continue
		}
		change := c.about(is.Name, WantedColumn, "was added as %s", is.Type.Name)
		if starOf(c.Definition.Model.Stars, c.was.Name) != nil {
			c.addToStar(change, doubtful)
			continue
		}
		change.Restart = Snapshot
		if doubtful || !c.takes(is.Name) {
			change.Row, change.Verdict, change.Restart = UnwantedColumn, Notify, Resume
			change.advice = "To replicate it, add it to the target and to the entity, and run `rootstream apply --resync`."
			if c.Follows() && c.protects(is.Name) {
				change.What += ", and is left out because a data access policy protects it"
			}
		}
		c.add(change)
	}
}

// takes reports whether the entity automatically replicates a new column of this name.
func (c *comparison) takes(name string) bool {
	d := c.Definition
	if d.Table != nil && d.Model.Options.NestLabels {
		if clashes := document.CheckRoot(d, append(slices.Clip(d.Table.Columns), model.Column{Name: name})); len(clashes) > 0 {
			return false
		}
	}
	return c.Follows() && d.Table.ColumnFilter.Passes(name) && !c.protects(name) && !c.hasField(name)
}

// hasField reports whether a renamed field or a static one has this name.
func (c *comparison) hasField(name string) bool {
	for _, field := range c.Definition.Fields {
		if strings.EqualFold(field.Name, name) {
			return true
		}
	}
	return slices.ContainsFunc(c.Definition.StaticFields, func(static model.StaticField) bool { return strings.EqualFold(static.Name, name) })
}

func (c *comparison) protects(name string) bool {
	return c.HiddenColumns != nil && slices.Contains(c.HiddenColumns(c.now), name)
}

func (c *comparison) missing(was *Column, newName string) {
	change := c.about(was.Name, DroppedColumn, "was dropped")
	mend := "Take the column out of the entity, and save it."
	if newName != "" {
		change = c.about(was.Name, RenamedColumn, "was renamed to %q", newName)
		mend = "Rename the column in the target, and save the entity with the new name."
	} else if !c.sameTable() {
		change.What += " or renamed"
	}
	switch {
	case c.starred(c.was.Name, was.Name):
		c.lostFromStar(change, was)
	case !was.Read:
		change.Verdict = Notify
		c.add(change)
	case c.Target.AppendOnly() && !was.Key:
		if newName != "" && c.takes(newName) {
			change.Restart, change.to = Snapshot, newName
		}
		c.add(change)
	default:
		if newName != "" {
			change.Restart = Snapshot
		} else if was.Key {
			change.Restart = EmptyFirst
		}
		c.stop(change, model.SourceColumnMissing, mend)
	}
}

func (c *comparison) compareColumn(was *Column, is *query.TableColumn) {
	// The documents were written with the type in the run's plan, even if the entity has since been saved with another.
	written := c.planned.column(was.Name)
	if written != nil && !written.Read {
		written = nil
	}
	again := Snapshot
	if was.Key {
		again = EmptyFirst
	}
	rewritten := func(format string, args ...any) {
		change := c.about(was.Name, RewrittenValues, format, args...)
		change.Restart, change.code = again, model.SourceValuesRewritten
		c.add(change)
	}
	marked := written != nil && c.sameTable()
	switch {
	case marked && written.Marks.ID != is.Marks.ID:
		rewritten("was replaced by another of its name, and no change in the log has the new values")
	case was.Type.Name != is.Type.Name:
		c.retyped(was, written, is, again)
	case written == nil:
	case written.Type.Name != is.Type.Name:
		if c.outdates(written, is.Type) {
			c.retyped(written, written, is, again)
		}
	case c.rewroteValues(written, is):
		rewritten("was altered and the table rewritten, and no change in the log has the new values")
	case marked && written.recomputed(is):
		rewritten("is computed by another expression, and no change in the log has the new values")
	case marked && written.relabelled(is):
		rewritten("has a type in which an enum's value was renamed or an attribute was added or dropped, with no change in the log")
	case c.Definition.Table == nil && was.Type.Collation != is.Type.Collation:
		again = Snapshot
		rewritten("has another collation, so the statements may match and order other rows")
	case was.Nullable && !is.Nullable:
		c.add(c.about(was.Name, Nullability, "has become NOT NULL"))
	case !was.Nullable && is.Nullable:
		change := c.about(was.Name, Nullability, "can now hold NULL")
		change.advice = "If the target's column is NOT NULL, the first NULL stops the entity."
		c.add(change)
	}
}

func (c *comparison) retyped(was, written *Column, is *query.TableColumn, again Restart) {
	from, to := was.Type, is.Type
	change := c.about(was.Name, rowOf(from, to), "has changed from %s to %s", from.Name, to.Name)
	change.code = model.SourceTypeChanged
	change.advice = c.retypeAdvice(written)
	saved := c.Definition.Table != nil && was == written
	if !from.Holds(to) && !saved {
		change.from = &from
	}
	if written != nil && c.outdates(written, to) {
		change.What += ", which alters its values with no change in the log"
		change.Restart = again
		if again == EmptyFirst {
			change.What += ", and with them the documents' ids"
		}
	}
	if change.Row == OtherFamily && c.Definition.Table != nil && !c.Target.AppendOnly() && !saved {
		c.stop(change, model.SourceTypeChanged, "Convert the target's column as the source's was, and save the entity again.")
		return
	}
	c.add(change)
}

// outdates reports whether a column's new type gives other values than the ones that were written to the target.
func (c *comparison) outdates(written *Column, to model.Type) bool {
	from, d := written.Type, c.Definition
	switch {
	case d.Table == nil && from.Family != to.Family:
		return true // an expression such as 1/2 can give another result
	case c.Target.TypesNumbers && from.Family != to.Family:
		return true
	case rowOf(from, to) == OtherFamily:
		// In a target table, the operator converts the column just as the source's column was converted, so its values stay right.
		return written.Key || !c.Target.HoldsRows() || d.Destination.DocumentColumn != ""
	}
	return !keepsValues(from, to)
}
