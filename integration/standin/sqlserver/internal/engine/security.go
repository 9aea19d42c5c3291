package engine

import (
	"cmp"
	"maps"
	"slices"
	"strings"

	"github.com/rootstream/rootstream/integration/standin/sqlserver/internal/tsql"
	"github.com/rootstream/rootstream/integration/standin/sqlserver/internal/value"
)

type login struct {
	name, password      string
	disabled, sysadmin  bool
	permissions, denied []string // of the server
}

// principal is a user or a role of a database.
type principal struct {
	name   string
	login  string
	isRole bool
	roles  []string
}

// grant gives or denies a permission on an object, on a schema, or (with neither) on the database.
type grant struct {
	grantee, permission string
	schema              string
	object              int
	column              int // a column_id, for SELECT on that column alone
	denied              bool
}

var (
	objectPermissions = []string{
		"SELECT", "INSERT", "UPDATE", "DELETE", "EXECUTE", "REFERENCES", "ALTER", "CONTROL", "VIEW DEFINITION", "VIEW CHANGE TRACKING", "UNMASK",
	}
	createPermissions   = []string{"CREATE TABLE", "CREATE VIEW", "CREATE FUNCTION", "CREATE PROCEDURE", "CREATE SCHEMA", "CREATE SYNONYM"}
	databasePermissions = slices.Concat(objectPermissions, createPermissions, []string{
		"CONNECT",
		"SHOWPLAN",
		"VIEW DATABASE STATE",
		"VIEW DATABASE PERFORMANCE STATE",
		"VIEW ANY SENSITIVITY CLASSIFICATION",
		"ALTER ANY SECURITY POLICY",
	})
	// serverPermissions lists what each implies in every database.
	serverPermissions = map[string][]string{
		"VIEW SERVER STATE":             {"VIEW DATABASE STATE", "VIEW DATABASE PERFORMANCE STATE"},
		"VIEW SERVER PERFORMANCE STATE": {"VIEW DATABASE PERFORMANCE STATE"},
		viewAnyDatabase:                 {},
		"VIEW ANY DEFINITION":           {"VIEW DEFINITION"},
	}
	fixedRoles = map[string][]string{
		"db_owner": {"CONTROL"}, "db_datareader": {"SELECT"}, "db_datawriter": {"INSERT", "UPDATE", "DELETE"},
		"db_ddladmin": append([]string{"ALTER", "REFERENCES"}, createPermissions...), "public": {"CONNECT"},
	}
	// impliedBy lists the permissions, other than CONTROL, that include each.
	impliedBy = map[string]string{"VIEW DATABASE PERFORMANCE STATE": "VIEW DATABASE STATE", "VIEW DEFINITION": "ALTER"}
)

func fixedPrincipals() []principal {
	all := []principal{{name: "dbo", login: "sa", roles: []string{"db_owner"}}, {name: "guest"}}
	for _, name := range slices.Sorted(maps.Keys(fixedRoles)) {
		all = append(all, principal{name: name, isRole: true})
	}
	return all
}

func (db *database) principal(name string) *principal {
	if i := slices.IndexFunc(db.principals, func(p principal) bool { return db.sameName(p.name, name) }); i >= 0 {
		return &db.principals[i]
	}
	return nil
}

// userIn names the session's user in a database, or returns "" if it has no access.
func (s *Session) userIn(db *database) string {
	if s.account.sysadmin {
		return "dbo"
	}
	for _, p := range db.principals {
		if strings.EqualFold(p.login, s.account.name) {
			return p.name
		}
	}
	return choose(db.id <= systemDatabases, "guest", "")
}

// identities lists the session's user in a database, and every role that it is in.
func (s *Session) identities(db *database) []string {
	names := []string{s.userIn(db), "public"}
	if names[0] == "" {
		return nil
	}
	for i := 0; i < len(names); i++ {
		for _, role := range db.principal(names[i]).roles {
			if !slices.Contains(names, role) {
				names = append(names, role)
			}
		}
	}
	return names
}

// may reports whether the session has a permission on an object or, with nil, on the database.
func (s *Session) may(permission string, db *database, o *object) bool {
	if s.account.sysadmin || o != nil && o.db.name == "tempdb" && o.id < 0 {
		return true
	}
	covers := func(held string) bool {
		return held == permission || held == "CONTROL" || held == impliedBy[permission]
	}
	implies := func(held string) bool { return slices.Contains(serverPermissions[held], permission) }
	allowed := slices.ContainsFunc(s.account.permissions, implies)
	for _, name := range s.identities(db) {
		allowed = allowed || slices.ContainsFunc(fixedRoles[name], covers)
		for _, g := range db.grants {
			if g.column != 0 || g.object != 0 && (o == nil || g.object != o.id) {
				continue
			}
			inScope := g.schema == "" || o != nil && g.schema == o.schema
			if g.grantee != name || !inScope || !covers(g.permission) {
				continue
			}
			if g.denied {
				return false
			}
			allowed = true
		}
	}
	return allowed
}

// The server role public has this permission until it is revoked.
const viewAnyDatabase = "VIEW ANY DATABASE"

func (s *Session) mayViewAnyDatabase() bool {
	own, public := s.account, &s.server.public
	granted := slices.Contains(slices.Concat(own.permissions, public.permissions), viewAnyDatabase)
	denied := slices.Contains(slices.Concat(own.denied, public.denied), viewAnyDatabase)
	return own.sysadmin || granted && !denied
}

// sees reports whether the catalog shows an object, which takes some permission on it.
func (s *Session) sees(o *object) bool {
	held := func(permission string) bool { return permission != "UNMASK" && s.may(permission, o.db, o) }
	return s.account.sysadmin || s.hasColumnGrant(o, anySlot) || slices.ContainsFunc(objectPermissions, held)
}

func (s *Session) shutOut(db *database) *value.Error {
	return fail(916, "The server principal %q is not able to access the database %q under the current security context.",
		s.account.name, db.name)
}

func (s *Session) require(permission string, o *object) {
	switch {
	case s.userIn(o.db) == "":
		panic(s.shutOut(o.db))
	case o.public && permission == "SELECT" || s.frame.owned || s.may(permission, o.db, o):
	default:
		panic(fail(229, "The %s permission was denied on the object '%s', database '%s', schema '%s'.", permission, o.name, o.db.name, o.schema))
	}
}

func (s *Session) requireToCreate(permission string, db *database) {
	s.checkWritable(db)
	if !s.may(permission, db, nil) {
		panic(fail(262, "%s permission denied in database '%s'.", permission, db.name))
	}
}

func noPermission() *value.Error {
	return fail(15247, "User does not have permission to perform this action.")
}

func (s *Session) requireSysadmin() {
	if !s.account.sysadmin {
		panic(noPermission())
	}
}

// administer prepares for a change of the current database's principals or grants.
func (s *Session) administer() *database {
	db := s.db
	s.checkWritable(db)
	if !s.may("CONTROL", db, nil) {
		panic(noPermission())
	}
	preserve(s, &db.principals)
	preserve(s, &db.grants)
	db.principals, db.grants = slices.Clone(db.principals), slices.Clone(db.grants)
	return db
}

func notFound(kind, name string) *value.Error {
	return fail(15151, "Cannot find the %s '%s', because it does not exist or you do not have permission.", kind, name)
}

func (s *Session) loginNamed(name string) *login {
	s.requireSysadmin()
	account := s.server.logins[strings.ToLower(name)]
	if account == nil {
		panic(notFound("login", name))
	}
	return account
}

func (s *Session) createPrincipal(st *tsql.Create) {
	name, logins := st.Name.Part(0), s.server.logins
	if st.Kind == "LOGIN" {
		s.requireSysadmin()
		if logins[strings.ToLower(name)] != nil {
			panic(fail(15025, "The server principal '%s' already exists.", name))
		}
		logins[strings.ToLower(name)] = &login{name: name, password: st.Password}
		s.tx.onRollback(func() { delete(logins, strings.ToLower(name)) })
		return
	}
	db := s.administer()
	if db.principal(name) != nil {
		panic(fail(15023, "User, group, or role '%s' already exists in the current database.", name))
	}
	if st.Login != "" && logins[strings.ToLower(st.Login)] == nil {
		panic(fail(15007, "'%s' is not a valid login or you do not have permission.", st.Login))
	}
	db.principals = append(db.principals, principal{name: name, login: st.Login, isRole: st.Kind == "ROLE"})
}

func (s *Session) dropPrincipal(kind, name string) bool {
	if kind == "LOGIN" {
		s.requireSysadmin()
		account := s.server.logins[strings.ToLower(name)]
		for _, other := range s.server.sessions {
			if other.account == account {
				panic(fail(15434, "Could not drop login '%s' as the user is currently logged in.", name))
			}
		}
		delete(s.server.logins, strings.ToLower(name))
		return account != nil
	}
	db := s.administer()
	p := db.principal(name)
	hasItsName := func(fixed principal) bool { return fixed.name == p.name }
	if p == nil || p.isRole != (kind == "ROLE") || slices.ContainsFunc(fixedPrincipals(), hasItsName) {
		return false
	}
	name = p.name
	if slices.ContainsFunc(db.principals, func(member principal) bool { return slices.Contains(member.roles, name) }) {
		panic(fail(15144, "The role has members. It must be empty before it can be dropped."))
	}
	db.principals = slices.DeleteFunc(db.principals, func(other principal) bool { return other.name == name })
	db.grants = slices.DeleteFunc(db.grants, func(g grant) bool { return g.grantee == name })
	return true
}

func (s *Session) alterLogin(st *tsql.AlterLogin) {
	if account := s.loginNamed(st.Name); st.Action == "WITH" {
		account.password = st.Password
	} else {
		account.disabled = st.Action == "DISABLE"
	}
}

// withMember returns a copy of a set that has, or lacks, a member.
func withMember(set []string, member string, present bool) []string {
	set = slices.DeleteFunc(slices.Clone(set), func(other string) bool { return other == member })
	return choose(present, append(set, member), set)
}

func (s *Session) alterRole(st *tsql.AlterRole) {
	if st.Server {
		if !strings.EqualFold(st.Role, "sysadmin") {
			panic(unsupported("the server role %s", st.Role))
		}
		s.loginNamed(st.Member).sysadmin = st.Add
		return
	}
	db := s.administer()
	role, member := db.principal(st.Role), db.principal(st.Member)
	if role == nil || !role.isRole {
		panic(notFound("role", st.Role))
	} else if member == nil {
		panic(notFound("principal", st.Member))
	}
	member.roles = withMember(member.roles, role.name, st.Add)
}

func (s *Session) grant(st *tsql.Grant) {
	for _, permission := range st.Permissions {
		for _, grantee := range st.To {
			if serverPermissions[permission] == nil || st.Class != "" {
				s.grantInDatabase(st, choose(permission == "EXEC", "EXECUTE", permission), grantee)
				continue
			}
			if s.db.name != "master" {
				panic(fail(4621, "Permissions at the server scope can only be granted when the current database is master"))
			}
			s.requireSysadmin()
			account := &s.server.public
			if !strings.EqualFold(grantee, "public") {
				account = s.loginNamed(grantee)
			}
			account.denied = withMember(account.denied, permission, st.Verb == "DENY")
			account.permissions = withMember(account.permissions, permission, st.Verb == "GRANT")
		}
	}
}

func (s *Session) grantInDatabase(st *tsql.Grant, permission, grantee string) {
	db := s.administer()
	if db.principal(grantee) == nil {
		panic(notFound("user", grantee))
	}
	g := grant{grantee: db.principal(grantee).name, permission: permission}
	known, columns := objectPermissions, []int{0}
	switch st.Class {
	case "SCHEMA":
		g.schema = db.schemaNamed(st.On.Part(0)).name
		if g.schema == "" {
			panic(notFound("schema", st.On.Part(0)))
		}
	case "OBJECT":
		o := cmp.Or(s.lookup(st.On), s.systemView(st.On))
		if o == nil {
			panic(notFound("object", st.On.Part(0)))
		}
		g.object = o.id
		if st.Columns != nil {
			if permission != "SELECT" || st.Verb == "DENY" {
				panic(unsupported("%s %s on columns", st.Verb, permission))
			} else if o.kind == "SN" {
				panic(fail(1020, "Sub-entity lists (such as column or security expressions) cannot be specified for entity-level permissions."))
			}
			columns = mapped(st.Columns, func(name string) int { return o.mustSlot(name) + 1 })
		}
	default:
		known = slices.DeleteFunc(slices.Clone(databasePermissions), func(p string) bool { return p == "VIEW CHANGE TRACKING" })
	}
	if !slices.Contains(known, permission) {
		panic(fail(102, "Incorrect syntax near '%s'.", permission))
	}
	for _, g.column = range columns {
		// A statement on the object takes the place of those on its columns.
		db.grants = slices.DeleteFunc(db.grants, func(other grant) bool {
			other.denied, other.column = g.denied, choose(g.column == 0, 0, other.column)
			return other == g
		})
		g.denied = st.Verb == "DENY"
		if st.Verb != "REVOKE" {
			db.grants = append(db.grants, g)
		}
	}
}

// sidOf is a login's security identifier, or NULL for no login. It is made of the name, so a login that is made again keeps it.
func sidOf(login string) value.Value { return orNull(strings.ToLower(login)) }

func securityFunctions() map[string]builtin {
	name := func(f func(*Session) string) builtin {
		return fixed(nameType, 0, func(s *Session, _ row) value.Value { return orNull(f(s)) })
	}
	loginName := name(func(s *Session) string { return s.account.name })
	userName := name(func(s *Session) string { return s.userIn(s.db) })
	member := fixed(intType, 0, func(s *Session, v row) value.Value {
		if role := s.db.principal(v[0].S); role != nil && role.isRole {
			return value.FromBool(slices.Contains(s.identities(s.db), role.name))
		}
		return value.Null
	}, nameType)
	return map[string]builtin{
		"SUSER_SNAME": loginName, "SUSER_NAME": loginName, "SYSTEM_USER": loginName, "ORIGINAL_LOGIN": loginName,
		"USER_NAME": userName, "USER": userName, "CURRENT_USER": userName, "SESSION_USER": userName,
		"APP_NAME":  name(func(s *Session) string { return s.login.Application }),
		"HOST_NAME": name(func(s *Session) string { return s.login.Host }),
		"IS_MEMBER": member, "IS_ROLEMEMBER": member,
		"IS_SRVROLEMEMBER": fixed(intType, 0, func(s *Session, v row) value.Value {
			return choose(strings.EqualFold(v[0].S, "sysadmin"), value.FromBool(s.account.sysadmin), value.Null)
		}, nameType),
		"SUSER_SID": fixed(value.Sized(value.VarBinary, 85), 0, func(s *Session, v row) value.Value {
			return choose(s.server.logins[strings.ToLower(v[0].S)] == nil, value.Null, sidOf(v[0].S))
		}, nameType),
		"DATABASE_PRINCIPAL_ID": fixed(intType, 0, func(s *Session, v row) value.Value {
			i := slices.IndexFunc(s.db.principals, func(p principal) bool { return s.db.sameName(p.name, v[0].S) })
			return choose(i < 0, value.Null, value.FromInt(i+1))
		}, nameType),
		"HAS_PERMS_BY_NAME": {3, 5, func(sc *scope, args []expr) expr {
			args = mapped(args, func(arg expr) expr { return arg.as(textType) })
			return expr{typ: intType, nullable: true, eval: func() value.Value {
				v := evalAll(args)
				if len(v) == 5 && strings.EqualFold(v[2].S, "SELECT") && strings.EqualFold(v[4].S, "COLUMN") {
					o := sc.session.lookup(tsql.ParseName(v[0].S))
					column := tsql.ParseName(v[3].S).Part(0)
					return value.FromBool(o != nil && o.slot(column) >= 0 && sc.session.maySelectColumn(o, o.slot(column)))
				} else if len(v) > 3 {
					panic(unsupported("asking for another permission than SELECT on a column"))
				}
				return sc.session.hasPermission(tsql.ParseName(v[0].S), strings.ToUpper(v[1].S), strings.ToUpper(v[2].S))
			}}
		}},
	}
}

func (s *Session) hasPermission(name tsql.Name, class, permission string) value.Value {
	switch {
	case (class == "" || class == "SERVER") && serverPermissions[permission] != nil:
		return value.FromBool(s.account.sysadmin || slices.Contains(s.account.permissions, permission))
	case class == "DATABASE" && slices.Contains(databasePermissions, permission):
		db := s.server.database(cmp.Or(name.String(), s.db.name))
		return value.FromBool(db != nil && s.may(permission, db, nil))
	case !slices.Contains(objectPermissions, permission):
	case class == "SCHEMA":
		found := s.db.schemaNamed(name.Part(0))
		return value.FromBool(found.id != 0 && s.may(permission, s.db, &object{db: s.db, schema: found.name}))
	case class == "OBJECT":
		o := cmp.Or(s.lookup(name), s.systemView(name))
		return value.FromBool(o != nil && (o.public && permission == "SELECT" || s.may(permission, o.db, o)))
	}
	return value.Null
}
