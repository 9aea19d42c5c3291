package sqlite

import (
	"fmt"
	"slices"
	"strconv"
	"strings"

	"github.com/rootstream/rootstream/services/internal/source"
)

// The triggers run inside other programs, so they use nothing newer than
// SQLite 3.7 that the table's own definition does not.

// triggerKinds name a table's triggers, in the order that triggers gives them.
var triggerKinds = []string{"insert", "update", "delete", "preinsert", "preupdate"}

func triggerName(kind, table string) string { return "rootstream_" + kind + "_" + table }

func beforeColumn(i int) string { return "before" + strconv.Itoa(i) }
func afterColumn(i int) string  { return "after" + strconv.Itoa(i) }

// triggers are the statements that make a table log its changes in a layout.
func (l *layout) triggers(t *table) []string {
	name := quote(t.name)
	var before, after, oldValues, newValues, rowValues string
	for i, carried := range l.Carry {
		before, after = before+", "+beforeColumn(i), after+", "+afterColumn(i)
		oldValues += ", OLD." + quote(carried)
		newValues += ", NEW." + quote(carried)
		rowValues += ", " + quote(carried)
	}
	log := func(op source.Op, columns, values string) string {
		return fmt.Sprintf("  INSERT INTO rootstream_log (layout, op%s) SELECT %d, %d%s;\n", columns, l.id, op, values)
	}

	// OR REPLACE removes the rows that are in its way and fires no delete
	// trigger, so these are logged beforehand. A row that stays after all, under
	// OR IGNORE or an upsert, is only read once more.
	var inserting, updating string
	for _, conflict := range l.Conflicts {
		victims := rowValues + " FROM " + name + " AS " + quote(victim) + " WHERE " + conflict
		inserting += log(source.Delete, before, victims)
		updating += log(source.Delete, before, victims+t.otherThanOld())
	}

	events := []string{"AFTER INSERT", "AFTER UPDATE", "AFTER DELETE", "BEFORE INSERT", "BEFORE UPDATE"}
	bodies := []string{
		log(source.Insert, after, newValues),
		log(source.Update, ", changed"+before+after, ", "+changeMask(l.Watch)+oldValues+newValues),
		log(source.Delete, before, oldValues),
		inserting,
		updating,
	}
	var statements []string
	for i, body := range bodies {
		if body != "" {
			statements = append(statements, fmt.Sprintf("CREATE TRIGGER %s %s ON %s BEGIN\n%sEND",
				quote(triggerName(triggerKinds[i], t.name)), events[i], name, body))
		}
	}
	return statements
}

// victim is the table's alias where rows in the way are looked for. A table
// that is itself called "new" or "old" would hide the trigger's row.
const victim = "rootstream_row"

// changeMask is text with a 1 or 0 for each column. It compares bytes and types,
// since 'a' equals 'A' under a collation, and 1 equals 1.0.
func changeMask(columns []string) string {
	mask := "''"
	// The parentheses keep a wide table's expression within SQLite's limit on depth.
	for group := range slices.Chunk(columns, 40) {
		flags := make([]string, len(group))
		for i, name := range group {
			flags[i] = fmt.Sprintf("(OLD.%[1]s IS NOT NEW.%[1]s COLLATE BINARY OR typeof(OLD.%[1]s) <> typeof(NEW.%[1]s))", quote(name))
		}
		mask += " || (" + strings.Join(flags, " || ") + ")"
	}
	return mask
}

// conflicts has, for each way in which rows of the table must be unique, the
// condition that finds the row which a new one would collide with.
func (t *table) conflicts() []string {
	var conditions []string
	if rowid := t.rowid(); rowid != "" {
		conditions = append(conditions, quote(rowid)+" = NEW."+quote(rowid))
	}
	for _, x := range t.indexes {
		if !x.unique {
			continue
		}
		expressions, partial := splitIndex(x.definition)
		var parts []string
		generated := false
		for i, term := range x.terms {
			var held, incoming string
			if term.column.Valid {
				c := t.column(term.column.String)
				held, incoming, generated = quote(c.name), c.incoming(), generated || c.generated
			} else {
				held, incoming = "("+expressions[i].String()+")", t.onIncoming(expressions[i])
				generated = generated || slices.ContainsFunc(t.columns, func(c column) bool { return c.generated && expressions[i].mentions(c.name) })
			}
			parts = append(parts, held+" = "+incoming+" COLLATE "+quote(term.collation))
		}
		if partial != nil {
			parts = append(parts, "("+partial.unqualified(t.name).String()+")")
		}
		if generated {
			parts = append(parts, t.loadAll())
		}
		conditions = append(conditions, strings.Join(parts, " AND "))
	}
	return conditions
}

// incoming is the value that a column is about to get. OR REPLACE puts the
// default in place of a forbidden NULL only after the trigger has run.
func (c *column) incoming() string {
	value := "NEW." + quote(c.name)
	if !c.notNull || !c.fallback.Valid {
		return value
	}
	fallback := c.fallback.String
	// A default may be a bare or quoted word, which means that word as text.
	if len(tokenize(fallback)) == 1 && isWord(fallback) {
		fallback = literal(unquote(fallback))
	}
	return "coalesce(" + value + ", " + fallback + ")"
}

// onIncoming is an index's expression over the row that is about to be written.
func (t *table) onIncoming(e expression) string {
	row := "NULL"
	for _, c := range t.columns {
		if e.mentions(c.name) {
			row += ", " + c.incoming() + " AS " + quote(c.name)
		}
	}
	return "(SELECT " + e.String() + " FROM (SELECT " + row + "))"
}

// loadAll is a true condition that names every column. Before an update SQLite
// loads only those that a trigger names, and computes generated ones from them.
func (t *table) loadAll() string {
	values := "1"
	for _, c := range t.columns {
		values += ", NEW." + quote(c.name)
	}
	return "1 IN (" + values + ")"
}

// otherThanOld narrows a condition to the rows besides the one being updated.
func (t *table) otherThanOld() string {
	identity := t.primaryKey()
	if !t.withoutRowid {
		if t.rowid() == "" {
			return ""
		}
		identity = []string{t.rowid()}
	}
	same := make([]string, len(identity))
	for i, name := range identity {
		same[i] = quote(name) + " = OLD." + quote(name) + " COLLATE BINARY"
	}
	return " AND NOT (" + strings.Join(same, " AND ") + ")"
}
