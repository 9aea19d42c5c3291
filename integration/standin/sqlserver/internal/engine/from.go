package engine

import (
	"cmp"
	"slices"
	"strings"

	"github.com/rootstream/rootstream/integration/standin/sqlserver/internal/tsql"
	"github.com/rootstream/rootstream/integration/standin/sqlserver/internal/value"
)

const maxNesting = 32

// from compiles a FROM clause, adding its relations to sc. Beside lists those that APPLY lets it read.
func (sc *scope) from(source *tsql.Source, beside []*relation) *joinGroup {
	if source == nil {
		return &joinGroup{}
	}
	if source.Left == nil {
		return &joinGroup{items: []joinItem{sc.fromItem(source, beside)}}
	}
	left := sc.from(source.Left, beside)
	applied := source.Kind == tsql.CrossApply || source.Kind == tsql.OuterApply
	right := sc.from(source.Right, slices.Concat(beside, choose(applied, left.relations(), nil)))
	on := &joinGroup{}
	sc.seeing(slices.Concat(beside, left.relations(), right.relations())).restrict(on, source.On)
	switch source.Kind {
	case tsql.FullJoin:
		return &joinGroup{items: []joinItem{fullJoin(left, right, on.conditions)}}
	case tsql.RightJoin:
		left, right = right, left
		fallthrough
	case tsql.LeftJoin, tsql.OuterApply:
		right.conditions = append(right.conditions, on.conditions...)
		left.items = append(left.items, right.optional())
		return left
	}
	return &joinGroup{slices.Concat(left.items, right.items), slices.Concat(left.conditions, right.conditions, on.conditions)}
}

func (sc *scope) fromItem(source *tsql.Source, beside []*relation) joinItem {
	outer, lateral := sc.watch(), sc.seeing(beside)
	var q query
	var named *object
	switch source.Kind {
	case tsql.DerivedTable:
		q = lateral.query(source.Query)
	case tsql.ValuesTable:
		q = lateral.values(source.Rows)
	case tsql.FunctionTable:
		q = lateral.tableFunction(source)
	case tsql.ChangesTable:
		q = lateral.changeTable(source)
	case tsql.PivotTable:
		q = lateral.pivot(source.Pivot)
	case tsql.UnpivotTable:
		q = lateral.unpivot(source.Pivot)
	default:
		var common bool
		q, common = sc.commonTable(source.Name)
		if common {
			break
		}
		named = sc.use(source.Name, choose(source == sc.target, "", "SELECT"))
		switch {
		case named.generate != nil:
			q = sc.generated(named)
		case named.kind == "V":
			q = sc.expand(named, nil)
		case named.kind == "U":
			return sc.tableItem(source, named)
		default:
			panic(fail(208, "Invalid object name '%s'.", source.Name))
		}
	}
	rel := sc.expose(source, named, sc.labelled(q.fields, source.Columns, cmp.Or(source.Alias, source.Name.Part(0))))
	sc.checkColumns(rel)
	reads := outer()
	return joinItem{relations: []*relation{rel}, reads: reads, plan: func(hints []hint, order []sortKey) path {
		rows := q.plan(hints, order)
		p := path{rows: rows.rows, ordered: rows.ordered, run: func(yield func() bool) bool {
			return rows.each(func(r row) bool {
				rel.row = r
				return yield()
			})
		}}
		if reads != nil || rows.hinted || rows.ordered {
			return p
		}
		return hashed(rel, p, hints)
	}}
}

// use resolves an object that the statement names, and checks a permission on it.
func (sc *scope) use(name tsql.Name, permission string) *object {
	o := sc.session.resolve(name)
	if sc.nesting == 0 {
		sc.objects = append(sc.objects, o.id)
		if sc.describe {
			sc.mentioned = append(sc.mentioned, mention{name: name})
		}
		if permission != "" && (permission != "SELECT" || !sc.session.limitedToColumns(o)) {
			sc.session.require(permission, o)
		}
	}
	return o
}

func (sc *scope) expose(source *tsql.Source, named *object, fields []field) *relation {
	rel := sc.newRelation(cmp.Or(source.Alias, source.Name.Part(0)), fields)
	rel.table = named
	rel.written = source.Name
	rel.aliased = source.Alias != ""
	for _, other := range sc.relations {
		if !sc.session.db.sameName(other.alias, rel.alias) {
			continue
		}
		if rel.aliased && other.aliased {
			panic(fail(1011, "The correlation name '%s' is specified multiple times in a FROM clause.", rel.alias))
		}
		panic(fail(1013, "The objects %q and %q in the FROM clause have the same exposed names. Use correlation names to distinguish them.",
			other.alias, rel.alias))
	}
	sc.relations = append(sc.relations, rel)
	return rel
}

// labelled names the columns of a derived table, each of which needs a name of its own.
func (sc *scope) labelled(fields []field, names []string, alias string) []field {
	if names != nil && len(names) != len(fields) {
		more := len(fields) > len(names)
		panic(fail(choose(more, 8158, 8159), "'%s' has %s columns than were specified in the column list.", alias, choose(more, "more", "fewer")))
	}
	fields = slices.Clone(fields)
	for i := range fields {
		f := &fields[i]
		if names != nil {
			f.name = names[i]
		}
		if f.name == "" {
			panic(fail(8155, "No column name was specified for column %d of '%s'.", i+1, alias))
		}
		if slices.ContainsFunc(fields[:i], func(other field) bool { return sc.session.db.sameName(other.name, f.name) }) {
			panic(fail(8156, "The column '%s' was specified multiple times for '%s'.", f.name, alias))
		}
		if f.typ.Kind == value.Untyped {
			f.typ = intType
		} else if f.typ.Label == value.Explicit {
			f.typ.Label = value.Implicit
		}
	}
	return fields
}

// expand compiles a view or an inline function in place. Its owner's permissions apply inside it.
func (sc *scope) expand(module *object, arguments map[string]expr) query {
	s, caller := sc.session, sc.session.db
	sc.nesting++
	if sc.nesting > maxNesting {
		panic(nestedTooDeeply())
	}
	s.db = module.db
	defer func() { s.db, sc.nesting = caller, sc.nesting-1 }()
	q := (&scope{compilation: sc.compilation, arguments: arguments}).query(module.module.Query)
	q.fields = sc.labelled(q.fields, module.module.Columns, module.name)
	sc.volatile = sc.volatile || !module.deterministic
	return q
}

func nestedTooDeeply() *value.Error {
	return fail(217, "Maximum stored procedure, function, trigger, or view nesting level exceeded (limit 32).")
}

func (sc *scope) fieldsOf(table *object) []field {
	fields := make([]field, len(table.columns))
	for slot, c := range table.columns {
		fields[slot] = field{name: c.name, typ: c.typ, nullable: c.nullable, hidden: c.dropped, table: table, slot: slot}
		if c.mask != "" && !sc.session.may("UNMASK", table.db, table) {
			fields[slot].mask = c.mask
		}
	}
	return fields
}

// overRow returns a scope for expressions on one row of a table, and the relation that holds the row.
func (sc *scope) overRow(table *object) (*scope, *relation) {
	rel := sc.newRelation(table.name, sc.fieldsOf(table))
	return &scope{compilation: sc.compilation, relations: []*relation{rel}}, rel
}

func (sc *scope) tableItem(source *tsql.Source, table *object) joinItem {
	rel := sc.expose(source, table, sc.fieldsOf(table))
	r := sc.session.latest(table)
	if !sc.describe {
		r = sc.session.read(table, source.Hints, source == sc.target)
	}
	filters := sc.rowFilters(rel)
	sc.checkColumns(rel)
	if slices.ContainsFunc(table.columns, func(c column) bool { return c.volatile }) {
		compute := sc.computer(table)
		filters = slices.Insert(filters, 0, expr{eval: func() value.Value {
			rel.row = slices.Clone(rel.row)
			compute(rel.row)
			return holds
		}})
	}
	return joinItem{relations: []*relation{rel}, plan: func(hints []hint, order []sortKey) path {
		sc.requireColumnsIfUnnamed(rel)
		hints = slices.DeleteFunc(hints, func(h hint) bool { return table.columns[h.slot].volatile })
		p := tablePath(rel, r, hints, order)
		p.run = filtered(p.run, filters)
		return p
	}}
}

// computer returns a function that fills in a row's computed columns.
func (sc *scope) computer(table *object) func(row) {
	over, rel := sc.overRow(table)
	formulas := map[int]expr{}
	for slot, c := range table.liveColumns() {
		if c.computed != nil {
			formulas[slot] = over.compile(c.computed).as(c.typ)
		}
	}
	return func(r row) {
		rel.row = r
		for slot, formula := range formulas {
			r[slot] = formula.eval()
		}
	}
}

// listed is a query whose rows come from a function.
func listed(fields []field, rows func() []row) query {
	return query{fields: fields, plan: func([]hint, []sortKey) stream {
		return stream{rows: scanOverhead, each: func(yield func(row) bool) bool {
			for _, r := range rows() {
				if !yield(r) {
					return false
				}
			}
			return true
		}}
	}}
}

// driving marks a query as a list of keys, from which a join should start.
func (q query) driving() query {
	return query{fields: q.fields, plan: func([]hint, []sortKey) stream {
		rows := q.plan(nil, nil)
		rows.rows = listRows
		return rows
	}}
}

func (sc *scope) values(rows [][]*tsql.Expr) query {
	cells := mapped(rows, sc.compileAll)
	fields := make([]field, len(cells[0]))
	for i := range fields {
		for j, cell := range unify(mapped(cells, func(r []expr) expr { return r[i] })) {
			cells[j][i] = cell
			fields[i].typ = cell.typ
			fields[i].nullable = fields[i].nullable || cell.nullable
		}
	}
	return listed(fields, func() []row { return mapped(cells, evalAll) }).driving()
}

func (sc *scope) tableFunction(source *tsql.Source) query {
	args := sc.compileAll(source.Args)
	name := strings.ToLower(source.Name.String())
	switch {
	case name == "openjson":
		return sc.openJSON(args, source.Schema)
	case name == "generate_series":
		return sc.series(args)
	case name == "string_split":
		return sc.split(args)
	case name == "sys.dm_exec_describe_first_result_set":
		return sc.describeFunction(args)
	case name == "sys.dm_sql_referenced_entities":
		return sc.referencedEntities(args)
	case strings.HasPrefix(name, "cdc."+allChangesPrefix):
		return sc.allChanges(source.Name, args)
	}
	function := sc.use(source.Name, "SELECT")
	if function.kind != "IF" {
		panic(fail(215, "Parameters supplied for object '%s' which is not a function.", source.Name))
	}
	return sc.inline(function, args)
}

func (sc *scope) inline(function *object, args []expr) query {
	checkArgumentCount(function.qualified(), len(args), len(function.module.Parameters))
	arguments := map[string]expr{}
	for i, parameter := range function.module.Parameters {
		arguments[strings.ToLower(parameter.Name)] = args[i].as(function.db.collated(parameter.Type))
	}
	return sc.expand(function, arguments)
}

func checkArgumentCount(function string, given, wanted int) {
	if given < wanted {
		panic(fail(313, "An insufficient number of arguments were supplied for the procedure or function %s.", function))
	}
	if given > wanted {
		panic(fail(8144, "Procedure or function %s has too many arguments specified.", function))
	}
}

func (sc *scope) series(args []expr) query {
	sc.session.db.requireLevel(160, "GENERATE_SERIES")
	checkArity("generate_series", args, 2, 3)
	t := args[0].typ
	if slices.ContainsFunc(args, func(arg expr) bool { return arg.typ.Kind != t.Kind }) {
		panic(fail(5373, "All the input parameters should be of the same type. Supported types are tinyint, smallint, int, "+
			"bigint, decimal and numeric."))
	}
	if !t.Kind.IsInteger() {
		panic(unsupported("GENERATE_SERIES over %s", t.Kind))
	}
	return listed([]field{{name: "value", typ: t}}, func() (rows []row) {
		v := evalAll(args)
		step := choose[int64](v[0].N <= v[1].N, 1, -1)
		if len(v) == 3 {
			step = v[2].N
		}
		for n := v[0].N; v[0].Valid && v[1].Valid && (step > 0 && n <= v[1].N || step < 0 && n >= v[1].N); n += step {
			sc.session.poll()
			rows = append(rows, row{value.FromInt(n)})
		}
		return rows
	}).driving()
}

func (sc *scope) split(args []expr) query {
	checkArity("string_split", args, 2, 2)
	text, separator := sc.asString(args[0]), sc.asString(args[1])
	return listed([]field{{name: "value", typ: varying(text.typ), nullable: true}}, func() []row {
		v, by := text.eval(), separator.eval()
		if value.Units(by.S) != 1 {
			panic(fail(214, "Procedure expects parameter 'separator' of type 'nchar(1)/nvarchar(1)'."))
		}
		return mapped(choose(v.Valid, strings.Split(v.S, by.S), nil), func(part string) row { return record(part) })
	}).driving()
}
