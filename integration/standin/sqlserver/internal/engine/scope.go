package engine

import (
	"slices"
	"strings"

	"github.com/rootstream/rootstream/integration/standin/sqlserver/internal/tsql"
	"github.com/rootstream/rootstream/integration/standin/sqlserver/internal/value"
)

// A statement is compiled, each time it runs, into closures. Every item of a
// FROM clause is a relation that holds its current row; expressions read those
// rows, and a runner steps the relations through their combinations.

// field is a column of a relation or of a result.
type field struct {
	name     string
	typ      value.Type
	nullable bool
	hidden   bool
	json     bool    // FOR JSON takes it in as it is
	mask     string  // the masking function, if this user may not see the value
	table    *object // with slot, the stored column that it shows unchanged
	slot     int
}

type relation struct {
	id       int
	alias    string
	table    *object   // what it names, if anything
	written  tsql.Name // how the statement names it
	limited  bool      // the session may select only some of its columns
	aliased  bool
	fields   []field
	optional bool // on the outer side of a join
	nulls    row  // its row there when nothing matches
	row      row
	version  *version
}

// expr is a compiled expression. A condition yields a bit, or NULL for unknown.
type expr struct {
	typ        value.Type
	nullable   bool
	json       bool // see field
	eval       func() value.Value
	rel        *relation // with slot, set for a plain column
	recollated *relation // set instead for a column under another collation
	slot       int
	reads      []*relation
	hints      []hint // for a condition, what it implies about columns
}

func constant(t value.Type, v value.Value) expr {
	return expr{typ: t, nullable: !v.Valid, eval: func() value.Value { return v }}
}

// as converts implicitly.
func (e expr) as(t value.Type) expr {
	if e.typ == t {
		return e
	}
	return e.through(t, value.Coerce(e.typ, t))
}

func (e expr) through(t value.Type, convert value.Converter) expr {
	eval := e.eval
	return expr{typ: t, nullable: e.nullable, reads: e.reads, eval: func() value.Value { return convert(eval()) }}
}

func evalAll(exprs []expr) row {
	r := make(row, len(exprs))
	for i := range exprs {
		r[i] = exprs[i].eval()
	}
	return r
}

// keyOf returns bytes that are equal for equal values of the expressions.
func keyOf(exprs []expr) string {
	var key []byte
	for i := range exprs {
		key = value.AppendKey(key, exprs[i].typ, exprs[i].eval())
	}
	return string(key)
}

// compilation is what the scopes of one statement share.
type compilation struct {
	session   *Session
	relations int
	reads     []*relation // every column reference so far, in order
	masked    int         // how many of them were to masked columns
	volatile  bool        // something is not deterministic
	objects   []int       // the objects named directly
	mentioned []mention   // those objects and their columns as they are written, if describe is set
	describe  bool        // nothing will run, so nothing is locked
	nesting   int         // within so many views and functions
	target    *tsql.Source

	maxRecursion *int // nil for the default
}

// scope resolves the names in one query block.
type scope struct {
	*compilation
	parent    *scope
	relations []*relation
	common    []tsql.CommonTable
	previous  *relation       // in the recursive part of a common table, the row that it goes on from
	arguments map[string]expr // of an inline function

	grouping *grouping  // set where aggregates are allowed
	windows  *windowing // set where window functions are allowed
}

func (s *Session) newScope() *scope { return &scope{compilation: &compilation{session: s}} }

func (sc *scope) child() *scope { return &scope{compilation: sc.compilation, parent: sc} }

// seeing returns a scope like sc with other relations, and without aggregates or windows.
func (sc *scope) seeing(relations []*relation) *scope {
	return &scope{compilation: sc.compilation, parent: sc.parent, relations: relations, common: sc.common, arguments: sc.arguments}
}

func (c *compilation) newRelation(alias string, fields []field) *relation {
	c.relations++
	return &relation{id: c.relations, alias: alias, fields: fields}
}

// watch starts recording column references. The function that it returns gives
// those that have since been made to relations older than the watch.
func (c *compilation) watch() func() []*relation {
	start, newest := len(c.reads), c.relations
	return func() (outer []*relation) {
		for _, rel := range c.reads[start:] {
			if rel.id <= newest && !slices.Contains(outer, rel) {
				outer = append(outer, rel)
			}
		}
		return outer
	}
}

func (sc *scope) answersTo(rel *relation, qualifier tsql.Name) bool {
	same := sc.session.db.sameName
	return len(qualifier) == 0 || same(rel.alias, qualifier.Part(0)) &&
		(len(qualifier) == 1 || rel.table != nil && !rel.aliased && same(rel.table.schema, qualifier.Part(1)))
}

// find resolves a column to the scope, relation and slot that hold it.
func (sc *scope) find(name tsql.Name) (owner *scope, found *relation, slot int) {
	qualifier, known := name[:len(name)-1], false
	for owner = sc; owner != nil; owner = owner.parent {
		for _, rel := range owner.relations {
			if !sc.answersTo(rel, qualifier) {
				continue
			}
			known = true
			for i := range rel.fields {
				if f := &rel.fields[i]; !f.hidden && sc.session.db.sameName(f.name, name.Part(0)) {
					if found != nil {
						panic(fail(209, "Ambiguous column name '%s'.", name.Part(0)))
					}
					found, slot = rel, i
				}
			}
		}
		if found != nil {
			return owner, found, slot
		}
		if known && len(qualifier) > 0 {
			break
		}
	}
	if !known && len(qualifier) > 0 {
		panic(fail(4104, "The multi-part identifier %q could not be bound.", name.String()))
	}
	panic(fail(207, "Invalid column name '%s'.", name.Part(0)))
}

// columnAt reads a column of one of sc's own relations.
func (sc *scope) columnAt(rel *relation, slot int) expr {
	f := &rel.fields[slot]
	if f.table != nil {
		sc.checkReadable(&f.table.columns[f.slot])
	}
	if rel.limited {
		sc.session.requireColumn(rel.table, slot)
	}
	if sc.describe && sc.nesting == 0 && rel.table != nil {
		sc.mentioned = append(sc.mentioned, mention{name: rel.written, column: f.name})
	}
	if sc.grouping != nil {
		sc.grouping.noteColumn(rel, slot)
	}
	if sc.reads = append(sc.reads, rel); f.mask != "" {
		sc.masked++
	}
	column := expr{typ: f.typ, nullable: f.nullable || rel.optional, json: f.json, rel: rel, slot: slot}
	column.eval = func() value.Value { return rel.row[slot] }
	if sc.grouping != nil {
		return sc.grouping.shown(sc.grouping.keyAt(rel, slot), column)
	}
	return column
}

// same reports whether two expressions are the same, once their columns are resolved.
func (sc *scope) same(a, b *tsql.Expr) bool {
	if a.Op == tsql.Column && b.Op == tsql.Column {
		_, relA, slotA := sc.find(a.Name)
		_, relB, slotB := sc.find(b.Name)
		return relA == relB && slotA == slotB
	}
	return a.Op == b.Op && strings.EqualFold(a.Text, b.Text) && a.Value == b.Value && a.Type == b.Type && a.Distinct == b.Distinct &&
		a.Query == b.Query && a.Over == b.Over && slices.EqualFunc(a.Name, b.Name, strings.EqualFold) && slices.EqualFunc(a.Args, b.Args, sc.same)
}

// snapshot is the current row of each of some relations, kept to be restored.
type snapshot []row

func capture(relations []*relation) snapshot {
	return mapped(relations, func(rel *relation) row { return rel.row })
}

func (s snapshot) restore(relations []*relation) {
	for i, rel := range relations {
		rel.row = s[i]
	}
}
