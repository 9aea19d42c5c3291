package engine

import (
	"slices"
	"strings"

	"github.com/rootstream/rootstream/integration/standin/sqlserver/internal/tsql"
	"github.com/rootstream/rootstream/integration/standin/sqlserver/internal/value"
)

// define executes a statement that defines or administers.
func (s *Session) define(statement tsql.Statement) {
	switch st := statement.Body.(type) {
	case *tsql.CreateTable:
		s.createTable(st)
	case *tsql.CreatePartitioning:
		s.createPartitioning(st)
	case *tsql.AlterTable:
		s.alterTable(st, statement.Text)
	case *tsql.Truncate:
		s.truncate(st)
	case *tsql.Switch:
		s.switchPartition(st, statement.Text)
	case *tsql.Repartition:
		s.repartition(st)
	case *tsql.AlterIndex:
		s.alterIndex(st)
	case *tsql.CreateModule:
		s.createModule(st, statement.Text)
	case *tsql.Create:
		s.create(st)
	case *tsql.Drop:
		for _, name := range st.Names {
			if !s.drop(st.Kind, name) && !st.IfExists {
				number := choose(objectKinds[st.Kind] != nil || st.Kind == "DATABASE", 3701, 15151)
				panic(fail(number, "Cannot drop the %s '%s', because it does not exist or you do not have permission.", strings.ToLower(st.Kind), name))
			}
		}
	case *tsql.AlterDatabase:
		s.alterDatabase(st)
	case *tsql.Backup:
		s.backup(st)
	case *tsql.AlterLogin:
		s.alterLogin(st)
	case *tsql.AlterRole:
		s.alterRole(st)
	case *tsql.Grant:
		s.grant(st)
	case *tsql.Classify:
		for _, name := range st.Columns {
			table := s.alterable(name[:len(name)-1], 16102)
			s.redefine(table)
			table.columns[table.mustSlot(name.Part(0))].labels = st.Settings
		}
	case *tsql.CreatePolicy:
		s.createPolicy(st)
	}
}

func (s *Session) create(st *tsql.Create) {
	switch name := st.Name.Part(0); st.Kind {
	case "DATABASE":
		s.createDatabase(name, st.Collation)
	case "SCHEMA":
		s.requireToCreate("CREATE SCHEMA", s.db)
		if s.db.schemaNamed(name).id != 0 {
			panic(alreadyExists(name))
		}
		preserve(s, &s.db.schemas)
		s.db.addSchema(name)
		// Whoever creates a schema owns it, and with it the objects in it.
		if owner := s.userIn(s.db); owner != "dbo" && !st.OwnedByDBO {
			preserve(s, &s.db.grants)
			s.db.grants = append(slices.Clip(s.db.grants), grant{grantee: owner, permission: "CONTROL", schema: name})
		}
	case "SYNONYM":
		s.newObject(st.Name, "SN", "CREATE SYNONYM").synonym = st.For
	default:
		s.createPrincipal(st)
	}
}

// preserve has a rollback give a variable its present value again.
func preserve[T any](s *Session, variable *T) {
	saved := *variable
	s.tx.onRollback(func() { *variable = saved })
}

func alreadyExists(name string) *value.Error {
	return fail(2714, "There is already an object named '%s' in the database.", name)
}

// checkNameFree looks among the objects and the constraints, which share their schema's names.
func (db *database) checkNameFree(schema, name string) {
	for _, o := range db.objects {
		hasName := func(c constraint) bool { return db.sameName(c.name, name) }
		if db.sameName(o.schema, schema) && (db.sameName(o.name, name) || slices.ContainsFunc(o.constraints, hasName)) {
			panic(alreadyExists(name))
		}
	}
}

// newObject creates an empty object, which a rollback removes.
func (s *Session) newObject(name tsql.Name, kind, permission string) *object {
	db := s.databaseOf(name)
	if db == nil {
		panic(fail(2702, "Database '%s' does not exist.", name.Part(2)))
	}
	s.requireToCreate(permission, db)
	home := db.schemaNamed(schemaOf(name))
	if home.id == 0 || !s.may("ALTER", db, &object{db: db, schema: home.name}) {
		panic(fail(2760, "The specified schema name %q either does not exist or you do not have permission to use it.", schemaOf(name)))
	}
	db.checkNameFree(home.name, name.Part(0))
	return s.addObject(db, home.name, name.Part(0), kind)
}

func (s *Session) addObject(db *database, schema, name, kind string) *object {
	now := datetime(s.started)
	o := &object{db: db, id: db.newID(), schema: schema, name: name, kind: kind, created: now, modified: now, redefinedBy: s.tx}
	db.objects = append(db.objects, o)
	s.tx.onRollback(o.unlink)
	return o
}

func (o *object) unlink() {
	o.db.objects = slices.DeleteFunc(slices.Clone(o.db.objects), func(other *object) bool { return other == o })
}

func (s *Session) removeObject(o *object) {
	s.redefine(o)
	o.unlink()
	s.tx.onRollback(func() {
		o.db.objects = append(o.db.objects, o)
		slices.SortFunc(o.db.objects, func(a, b *object) int { return a.id - b.id })
	})
}

// alterable finds a table that the session may alter, or raises an error of this number.
func (s *Session) alterable(name tsql.Name, number int) *object {
	table := s.lookup(name)
	if table == nil || table.kind != "U" || table.generate != nil {
		panic(fail(number, "Cannot find the object %q because it does not exist or you do not have permissions.", name.String()))
	}
	if !s.may("ALTER", table.db, table) {
		panic(fail(1088, "Cannot find the object %q because it does not exist or you do not have permissions.", name.String()))
	}
	return table
}

// redefine locks an object against every other transaction, and has a rollback restore its definition.
func (s *Session) redefine(o *object) {
	s.checkWritable(o.db)
	s.waitFor(o.redefinedBy)
	s.lockExclusively(o)
	saved := o.detached()
	s.tx.onRollback(func() {
		saved.locks = o.locks
		*o = saved
	})
	o.redefinedBy, o.modified = s.tx, datetime(s.started)
}

var objectKinds = map[string][]string{
	"TABLE": {"U"}, "VIEW": {"V"}, "FUNCTION": {"FN", "IF"}, "PROCEDURE": {"P"}, "SYNONYM": {"SN"}, "SECURITY POLICY": {"SP"},
}

// drop reports whether there was anything to drop.
func (s *Session) drop(kind string, name tsql.Name) bool {
	switch last := name.Part(0); {
	case kind == "DATABASE":
		return s.dropDatabase(last)
	case kind == "SCHEMA":
		return s.dropSchema(last)
	case objectKinds[kind] == nil:
		return s.dropPrincipal(kind, last)
	case strings.HasPrefix(last, "#"):
		key, table := strings.ToLower(last), s.lookup(name)
		delete(s.temporary, key)
		s.tx.onRollback(func() { s.temporary[key] = table })
		return table != nil
	}
	o := s.lookup(name)
	if o == nil || !s.may("ALTER", o.db, &object{db: o.db, schema: o.schema}) {
		return false
	}
	if !slices.Contains(objectKinds[kind], o.kind) {
		panic(fail(3705, "Cannot use DROP %s with '%s' because it is another kind of object.", kind, name))
	}
	if slices.ContainsFunc(o.referrers(), func(ref reference) bool { return ref.child != o }) {
		panic(fail(3726, "Could not drop object '%s' because it is referenced by a FOREIGN KEY constraint.", name))
	}
	if bound := o.boundBy(); bound != nil {
		panic(fail(3729, "Cannot DROP %s '%s' because it is being referenced by object '%s'.", kind, name, bound.name))
	}
	s.requireCaptureDDL(o)
	s.removeObject(o)
	for _, instance := range o.allInstances() {
		s.dropInstance(o.db, instance)
	}
	return true
}

// boundBy returns a schema-bound object that depends on o, if there is one.
func (o *object) boundBy() *object {
	for _, other := range o.db.objects {
		if slices.Contains(other.dependencies, o.id) && (other.module == nil || other.module.SchemaBound) {
			return other
		}
	}
	return nil
}

func (s *Session) dropSchema(name string) bool {
	db := s.db
	found := db.schemaNamed(name)
	if found.id <= 4 || !s.may("ALTER", db, nil) {
		return false
	}
	for _, o := range db.objects {
		if o.schema == found.name {
			panic(fail(3729, "Cannot drop schema '%s' because it is being referenced by object '%s'.", name, o.name))
		}
	}
	preserve(s, &db.schemas)
	db.schemas = slices.DeleteFunc(slices.Clone(db.schemas), func(other schema) bool { return other == found })
	return true
}

func (s *Session) createModule(m *tsql.CreateModule, text string) {
	o := s.lookup(m.Name)
	switch {
	case o != nil && m.Alter && o.kind != m.Kind:
		panic(fail(2010, "Cannot perform alter on '%s' because it is an incompatible object type.", m.Name))
	case o != nil && m.Alter && s.may("ALTER", o.db, o):
		s.redefine(o)
	case m.Create:
		o = s.newObject(m.Name, m.Kind, "CREATE "+map[string]string{"V": "VIEW", "P": "PROCEDURE", "FN": "FUNCTION", "IF": "FUNCTION"}[m.Kind])
	default:
		panic(fail(208, "Invalid object name '%s'.", m.Name))
	}
	o.module = m
	o.definition = choose(m.Encrypted, "", text)
	o.columns = nil
	sc := s.newScope()
	sc.describe = true
	defer func(caller *frame) { s.frame = caller }(s.frame)
	s.frame = &frame{owned: true}
	for _, p := range m.Parameters {
		s.frame.declare(p.Name, s.db.collated(p.Type))
	}
	if m.Query != nil {
		for _, f := range sc.labelled(sc.query(m.Query).fields, m.Columns, o.name) {
			o.columns = append(o.columns, column{name: f.name, typ: f.typ, nullable: f.nullable})
		}
	} else if m.Kind == "FN" {
		sc.inspect(m.Body, m.SchemaBound)
	}
	o.deterministic = m.SchemaBound && !sc.volatile
	o.dependencies = slices.Compact(slices.Sorted(slices.Values(sc.objects)))
}

// inspect compiles a function's body, to learn what it depends on. Without schema binding, names may resolve later.
func (sc *scope) inspect(body []tsql.Statement, bound bool) {
	compile := func(f func()) {
		if err := value.Try(f); err != nil && (bound || err.Number != 208 && err.Number != 4121) {
			panic(err)
		}
	}
	expression := func(e *tsql.Expr) {
		if e != nil {
			compile(func() { sc.compile(e) })
		}
	}
	for _, statement := range body {
		switch st := statement.Body.(type) {
		case *tsql.Block:
			sc.inspect(st.Body, bound)
		case *tsql.If:
			expression(st.Condition)
			sc.inspect(slices.Concat(st.Then, st.Else), bound)
		case *tsql.Jump:
			expression(st.Value)
		case *tsql.Assign:
			expression(st.Value)
		case *tsql.Declare:
			for _, v := range st.Variables {
				sc.session.frame.declare(v.Name, sc.session.db.collated(v.Type))
				expression(v.Value)
			}
		case *tsql.Query:
			if len(st.Items) == 0 || st.Items[0].Variable == "" {
				panic(fail(444, "Select statements included within a function cannot return data to a client."))
			}
			compile(func() { sc.query(st) })
		default:
			panic(fail(443, "Invalid use of a side-effecting operator within a function."))
		}
	}
}

func rename(s *Session, arg func(string) value.Value) result {
	name := tsql.ParseName(arg("objname").S)
	newName := arg("newname").S
	kind := strings.ToUpper(arg("objtype").S)
	if o := s.lookup(name); o != nil && (kind == "" || kind == "OBJECT") && s.may("ALTER", o.db, o) {
		if o.boundBy() != nil {
			panic(fail(15336, "Object '%s' cannot be renamed because the object participates in enforced dependencies.", name))
		}
		o.db.checkNameFree(o.schema, newName)
		s.redefine(o)
		o.name = newName
		return result{}
	}
	if len(name) > 1 && s.lookup(name[:len(name)-1]) != nil {
		table := s.alterable(name[:len(name)-1], 15248)
		s.redefine(table)
		if slot := table.slot(name.Part(0)); slot >= 0 && (kind == "" || kind == "COLUMN") {
			table.renameColumn(slot, newName)
			return result{}
		}
	}
	if kind != "" && kind != "OBJECT" && kind != "COLUMN" {
		panic(unsupported("sp_rename for %s", kind))
	}
	panic(fail(15248, "Either the parameter @objname is ambiguous or the claimed @objtype (%s) is wrong.", kind))
}

func (o *object) renameColumn(slot int, name string) {
	switch other := o.slot(name); {
	case other >= 0 && other != slot:
		panic(fail(15335, "Error: The new name '%s' is already in use as a COLUMN name and would cause a duplicate that is not permitted.", name))
	case slices.ContainsFunc(o.instances(), func(in captureInstance) bool { return slices.Contains(in.slots, slot) }):
		panic(fail(4928, "Cannot alter column '%s' because it is 'REPLICATED'.", o.columns[slot].name))
	case o.formulaUsing(slot) != "":
		panic(fail(15336, "Object '%s' cannot be renamed because the object participates in enforced dependencies.", o.columns[slot].name))
	}
	o.columns[slot].name = name
}
