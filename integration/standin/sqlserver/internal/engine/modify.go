package engine

import (
	"cmp"
	"math"
	"slices"

	"github.com/rootstream/rootstream/integration/standin/sqlserver/internal/tsql"
	"github.com/rootstream/rootstream/integration/standin/sqlserver/internal/value"
)

// modify runs an INSERT, UPDATE, DELETE or MERGE. It works out every edit before it makes the first.
func (s *Session) modify(m *tsql.Modify) result {
	sc := s.newScope()
	sc.common, sc.maxRecursion = m.With, m.MaxRecursion
	var table *object
	var edits []edit
	if m.Verb == "INSERT" {
		table = sc.writable(m.Target.Name, m.Verb)
		s.read(table, m.Target.Hints, true)
		edits = sc.insertions(table, m.Actions[0])
	} else {
		table, edits = sc.alterations(m)
	}
	edits = edits[:min(int64(len(edits)), sc.rowCount(m.Top, math.MaxInt64)())]
	s.writeAll(table, m.Verb, edits)
	if slot := table.identitySlot(); slot >= 0 && m.Verb == "INSERT" && len(edits) > 0 {
		s.frame.identity = edits[len(edits)-1].after[slot]
		s.identity = s.frame.identity
	}
	s.fireTriggers(table, m.Actions)
	if m.Output == nil {
		return result{count: len(edits), counted: true}
	}
	return sc.output(table, m, edits)
}

func (sc *scope) writable(name tsql.Name, permissions ...string) *object {
	table := sc.session.resolve(name)
	if table.kind != "U" || table.generate != nil {
		panic(unsupported("changing rows through %s", table.qualified()))
	}
	for _, permission := range permissions {
		sc.session.require(permission, table)
	}
	return table
}

func (sc *scope) output(table *object, m *tsql.Modify, edits []edit) result {
	inserted := sc.newRelation("inserted", sc.fieldsOf(table))
	deleted := sc.newRelation("deleted", sc.fieldsOf(table))
	images := map[string][]*relation{"INSERT": {inserted}, "UPDATE": {inserted, deleted}, "DELETE": {deleted}}
	b := &block{scope: sc.seeing(images[m.Verb])}
	b.selectList(m.Output)
	return rowsResult(b.fields, mapped(edits, func(e edit) row {
		inserted.row = e.after
		if e.before != nil {
			deleted.row = e.before.row
		}
		return evalAll(b.outputs)
	}))
}

// assignedSlots resolves the columns that an action sets.
func (sc *scope) assignedSlots(table *object, a tsql.Action) (slots []int) {
	explicitIdentity := sc.session.identityInsert == table && a.Verb == "INSERT"
	if a.Columns == nil {
		if explicitIdentity {
			panic(fail(8101, "An explicit value for the identity column in table '%s' can only be specified when a column list is used "+
				"and IDENTITY_INSERT is ON.", table.qualified()))
		}
		for slot, c := range table.liveColumns() {
			if !c.identity && c.computed == nil {
				slots = append(slots, slot)
			}
		}
		return slots
	}
	for _, name := range a.Columns {
		slot := table.mustSlot(name.Part(0))
		switch c := table.columns[slot]; {
		case slices.Contains(slots, slot):
			panic(fail(264, "The column name '%s' is specified more than once in the SET clause or column list of an INSERT.", c.name))
		case c.computed != nil:
			panic(fail(271, "The column %q cannot be modified because it is either a computed column or is the result of a UNION operator.", c.name))
		case c.typ.Kind == value.RowVersion && a.Verb == "UPDATE":
			panic(fail(272, "Cannot update a timestamp column."))
		case c.identity && a.Verb == "UPDATE":
			panic(fail(8102, "Cannot update identity column '%s'.", c.name))
		case c.identity && !explicitIdentity:
			panic(fail(544, "Cannot insert explicit value for identity column in table '%s' when IDENTITY_INSERT is set to OFF.", table.name))
		}
		slots = append(slots, slot)
	}
	if explicitIdentity && !slices.Contains(slots, table.identitySlot()) {
		panic(fail(545, "Explicit value must be specified for identity column in table '%s' either when IDENTITY_INSERT is set to ON or "+
			"when a replication user is inserting into a NOT FOR REPLICATION identity column.", table.name))
	}
	return slots
}

// stored converts an expression for a column.
func stored(e expr, table *object, slot int) expr {
	t := table.columns[slot].typ
	if t.Kind == value.RowVersion && e.typ.Kind != value.Untyped {
		panic(fail(273, "Cannot insert an explicit value into a timestamp column. "+
			"Use INSERT with a column list to exclude the timestamp column, or insert a DEFAULT into the timestamp column."))
	}
	return e.through(t, assignment(e.typ, table, slot))
}

// newValue compiles what is put into a column; nil and DEFAULT stand for its default.
func (sc *scope) newValue(e *tsql.Expr, table *object, slot int) expr {
	if e != nil && e.Op != tsql.Default {
		return stored(sc.compile(e), table, slot)
	}
	if d := table.defaultOf(slot); d != nil {
		return stored(sc.session.newScope().compile(d.expr), table, slot)
	}
	return constant(table.columns[slot].typ, value.Null)
}

func (o *object) nextIdentity(c *column) value.Value {
	next := value.FromInt(choose(o.lastIdentity.Valid, o.lastIdentity.N+c.increment, c.seed))
	o.lastIdentity = value.Fit(next, c.typ, "IDENTITY")
	return next
}

// rowMaker returns a function that makes a new row from the values of some slots.
func (sc *scope) rowMaker(table *object, slots []int, given int, listed bool) func(row) row {
	if given != len(slots) && !listed {
		panic(fail(213, "Column name or number of supplied values does not match table definition."))
	} else if given != len(slots) {
		more := len(slots) > given
		panic(fail(choose(more, 109, 110), "There are %s columns in the INSERT statement than values specified in the VALUES "+
			"clause or the select list.", choose(more, "more", "fewer")))
	}
	defaults := map[int]expr{}
	for slot := range table.liveColumns() {
		if !slices.Contains(slots, slot) && table.defaultOf(slot) != nil {
			defaults[slot] = sc.newValue(nil, table, slot)
		}
	}
	identity := table.identitySlot()
	return func(values row) row {
		r := make(row, len(table.columns))
		for i, slot := range slots {
			r[slot] = values[i]
		}
		for slot, d := range defaults {
			r[slot] = d.eval()
		}
		if identity >= 0 {
			if c := &table.columns[identity]; !slices.Contains(slots, identity) {
				r[identity] = table.nextIdentity(c)
			} else if !table.lastIdentity.Valid || (r[identity].N > table.lastIdentity.N) == (c.increment > 0) {
				table.lastIdentity = r[identity]
			}
		}
		return r
	}
}

func (sc *scope) insertions(table *object, a tsql.Action) (edits []edit) {
	slots := sc.assignedSlots(table, a)
	var q query
	if a.Query != nil {
		q = sc.query(a.Query)
	} else {
		q = sc.values(mapped(a.Rows, func(cells []*tsql.Expr) []*tsql.Expr { return withDefaults(cells, table, slots) }))
	}
	makeRow := sc.rowMaker(table, slots, len(q.fields), a.Columns != nil)
	source := &relation{}
	columns := make([]expr, len(slots))
	for i, slot := range slots {
		columns[i] = stored(expr{typ: q.fields[i].typ, eval: func() value.Value { return source.row[i] }}, table, slot)
	}
	for _, source.row = range q.plan(nil, nil).collect() {
		edits = append(edits, edit{after: makeRow(evalAll(columns))})
	}
	return edits
}

func withDefaults(cells []*tsql.Expr, table *object, slots []int) []*tsql.Expr {
	cells = slices.Clone(cells)
	for i, cell := range cells {
		if cell.Op != tsql.Default || i >= len(slots) {
			continue
		}
		cells[i] = &tsql.Expr{Op: tsql.Literal}
		if table.defaultOf(slots[i]) != nil {
			cells[i] = table.defaultOf(slots[i]).expr
		}
	}
	return cells
}

// findTarget returns the item of FROM that an UPDATE or DELETE changes, or nil if it names another table.
func (s *Session) findTarget(name tsql.Name, from *tsql.Source) *tsql.Source {
	var byAlias, byTable []*tsql.Source
	var walk func(*tsql.Source)
	walk = func(source *tsql.Source) {
		switch {
		case source == nil:
		case source.Left != nil:
			walk(source.Left)
			walk(source.Right)
		case len(name) == 1 && s.db.sameName(source.Alias, name[0]):
			byAlias = append(byAlias, source)
		case source.Kind == tsql.NamedTable && s.lookup(name) != nil && s.lookup(source.Name) == s.lookup(name):
			byTable = append(byTable, source)
			if source.Alias == "" {
				byAlias = append(byAlias, source)
			}
		}
	}
	walk(from)
	if byAlias == nil && len(byTable) > 1 {
		panic(fail(8154, "The table '%s' is ambiguous.", name))
	}
	return append(slices.Concat(byAlias, byTable), nil)[0]
}

// alterations works out the edits of an UPDATE, DELETE or MERGE.
func (sc *scope) alterations(m *tsql.Modify) (*object, []edit) {
	merge := m.Verb == "MERGE"
	from := m.From
	where := m.Where
	if merge {
		bySource := slices.ContainsFunc(m.Actions, func(a tsql.Action) bool { return a.When == tsql.NotMatchedBySource })
		from = &tsql.Source{Kind: choose(bySource, tsql.FullJoin, tsql.LeftJoin), Left: from, Right: m.Target, On: where}
		where = nil
		sc.target = m.Target
	} else {
		sc.target = sc.session.findTarget(m.Target.Name, from)
		if sc.target == nil {
			sc.target = m.Target
			from = choose(from == nil, m.Target, &tsql.Source{Kind: tsql.InnerJoin, Left: m.Target, Right: from})
		}
	}
	if sc.target != m.Target && m.Target.Hints != nil {
		panic(unsupported("hints on a target that is also in FROM; put them there"))
	}
	if _, common := sc.commonTable(sc.target.Name); common || sc.target.Kind != tsql.NamedTable {
		panic(unsupported("changing rows through a derived table"))
	}
	table := sc.writable(sc.target.Name, mapped(m.Actions, func(a tsql.Action) string { return a.Verb })...)
	group := sc.from(from, nil)
	sc.restrict(group, where)
	isTarget := func(rel *relation) bool { return rel.alias == cmp.Or(sc.target.Alias, sc.target.Name.Part(0)) }
	target := sc.relations[slices.IndexFunc(sc.relations, isTarget)]
	actions := mapped(m.Actions, func(a tsql.Action) func() (edit, bool) { return sc.action(a, target) })
	if slices.Contains(sc.reads, target) {
		sc.session.require("SELECT", table)
	}
	var edits []edit
	seen := map[*version]bool{}
	group.plan(nil, nil).run(func() bool {
		match := choose(target.version == nil, tsql.NotMatchedByTarget, tsql.Matched)
		if merge && !slices.ContainsFunc(sc.relations, func(rel *relation) bool { return rel != target && !rel.absent() }) {
			match = tsql.NotMatchedBySource
		}
		for i, action := range actions {
			if m.Actions[i].When != match {
				continue
			}
			e, applies := action()
			if !applies {
				continue
			}
			if e.before == nil || !seen[e.before] {
				edits = append(edits, e)
				seen[e.before] = true
			} else if merge {
				panic(fail(8672, "The MERGE statement attempted to UPDATE or DELETE the same row more than once. "+
					"This happens when a target row matches more than one source row."))
			}
			break
		}
		return true
	})
	return table, edits
}

// action compiles an action into a function that gives its edit of the current row, if its condition holds.
func (sc *scope) action(a tsql.Action, target *relation) func() (edit, bool) {
	table, applies := target.table, constant(bitType, holds)
	if a.If != nil {
		applies = sc.compile(a.If)
	}
	var slots []int
	var values []expr
	var makeRow func(row) row
	if a.Verb != "DELETE" {
		slots = sc.assignedSlots(table, a)
		if a.Verb == "INSERT" {
			makeRow = sc.rowMaker(table, slots, len(a.Rows[0]), a.Columns != nil)
			sc = sc.seeing(slices.DeleteFunc(slices.Clone(sc.relations), func(rel *relation) bool { return rel == target }))
		}
		for i, slot := range slots {
			if a.Verb == "UPDATE" && !sc.answersTo(target, a.Columns[i][:len(a.Columns[i])-1]) {
				panic(fail(4104, "The multi-part identifier %q could not be bound.", a.Columns[i].String()))
			}
			values = append(values, sc.newValue(a.Rows[0][i], table, slot))
		}
	}
	return func() (edit, bool) {
		switch {
		case !applies.eval().True():
			return edit{}, false
		case a.Verb == "INSERT":
			return edit{after: makeRow(evalAll(values))}, true
		case a.Verb == "DELETE":
			return edit{before: target.version}, true
		}
		after := slices.Clone(target.row)
		for i, slot := range slots {
			after[slot] = values[i].eval()
		}
		return edit{before: target.version, after: after, assigned: slots}, true
	}
}
