package tsql

import (
	"slices"
	"strings"

	"github.com/rootstream/rootstream/integration/standin/sqlserver/internal/value"
)

func (p *parser) definition() any {
	first := p.pos == 0
	switch verb := p.next().key; verb {
	case "GRANT", "DENY", "REVOKE":
		return p.grant(verb)
	case "BACKUP", "RESTORE":
		return p.backup(verb)
	case "TRUNCATE":
		p.expect("TABLE")
		return p.truncate()
	case "ADD":
		p.expect("SENSITIVITY", "CLASSIFICATION", "TO")
		s := &Classify{Columns: list(p, p.name)}
		p.expect("WITH")
		s.Settings = p.settings("LABEL", "LABEL_ID", "INFORMATION_TYPE", "INFORMATION_TYPE_ID", "RANK")
		return s
	case "DROP":
		return p.drop()
	default:
		alter := verb == "ALTER" || p.accept("OR", "ALTER")
		kind := p.acceptAny("VIEW", "FUNCTION", "PROCEDURE", "PROC", "TRIGGER")
		if !first && (kind != "" || p.at("SCHEMA")) {
			panic(value.Errorf(111, "'%s %s' must be the first statement in a query batch.", verb, kind+p.acceptAny("SCHEMA")))
		}
		switch {
		case kind == "TRIGGER" && alter:
			panic(value.Unsupported("altering a trigger"))
		case kind == "TRIGGER":
			return p.trigger()
		case kind != "":
			return p.module(&CreateModule{Create: verb == "CREATE", Alter: alter}, kind)
		case verb == "ALTER":
			return p.alter()
		case alter:
			panic(p.unexpected())
		}
		return p.create()
	}
}

func (p *parser) create() any {
	if p.accept("TABLE") {
		s := &CreateTable{Name: p.name(), TableDef: enclosed(p, p.tableDef)}
		s.Node = p.accept("AS", "NODE")
		p.placement(s)
		if p.at("WITH", "(") {
			p.pos++
			s.MemoryOptimized = p.settings("MEMORY_OPTIMIZED")["MEMORY_OPTIMIZED"] == "ON"
		}
		return s
	}
	if p.accept("PARTITION") {
		return p.partitioning()
	}
	if p.accept("SECURITY", "POLICY") {
		return p.policy()
	}
	kind := p.acceptAny("DATABASE", "SCHEMA", "SYNONYM", "LOGIN", "USER", "ROLE")
	if kind == "" {
		return p.createIndex()
	}
	s := &Create{Kind: kind, Name: p.name()}
	switch kind {
	case "DATABASE":
		if p.accept("COLLATE") {
			s.Collation = p.take(tokenWord)
		}
	case "SCHEMA":
		s.OwnedByDBO = p.accept("AUTHORIZATION", "DBO")
	case "SYNONYM":
		p.expect("FOR")
		s.For = p.name()
	case "LOGIN":
		p.expect("WITH", "PASSWORD", "=")
		s.Password = p.str()
		for p.accept(",") {
			p.expectAny("CHECK_POLICY", "CHECK_EXPIRATION")
			p.expect("=", "OFF")
		}
	case "USER":
		if p.acceptAny("FOR", "FROM") != "" {
			p.expect("LOGIN")
			s.Login = p.identifier()
		} else if !p.accept("WITHOUT", "LOGIN") {
			s.Login = s.Name.String()
		}
	}
	return s
}

func (p *parser) policy() *CreatePolicy {
	s := &CreatePolicy{Name: p.name(), Enabled: true}
	s.Filters = list(p, func() PolicyFilter {
		p.expect("ADD")
		blocks := p.expectAny("FILTER", "BLOCK") == "BLOCK"
		p.expect("PREDICATE")
		start := p.pos
		f := PolicyFilter{Function: p.name(), Args: enclosedList(p, p.scalar)}
		f.Text = "(" + p.textFrom(start) + ")"
		p.expect("ON")
		f.Table = p.name()
		if blocks && !p.accept("AFTER") {
			panic(value.Unsupported("block predicates other than AFTER INSERT and AFTER UPDATE"))
		} else if blocks {
			f.After = p.expectAny("INSERT", "UPDATE")
		}
		return f
	})
	if p.accept("WITH") {
		settings := p.settings("STATE", "SCHEMABINDING")
		s.Enabled = settings["STATE"] != "OFF"
		if settings["SCHEMABINDING"] == "OFF" {
			panic(value.Unsupported("security policies without schema binding"))
		}
	}
	return s
}

func (p *parser) module(m *CreateModule, kind string) *CreateModule {
	m.Name = p.name()
	switch kind {
	case "VIEW":
		m.Kind, m.Columns = "V", p.optionalColumns()
	case "FUNCTION":
		m.Kind, m.Parameters = "IF", enclosed(p, p.parameters)
		p.expect("RETURNS")
		if p.peek().kind == tokenVariable {
			panic(value.Unsupported("multi-statement table functions"))
		}
		if !p.accept("TABLE") {
			m.Kind, m.Returns = "FN", p.dataType(1)
		}
	default:
		m.Kind, m.Parameters = "P", p.parameters()
	}
	if p.accept("WITH") {
		options := list(p, func() string { return p.expectAny("SCHEMABINDING", "ENCRYPTION") })
		m.SchemaBound, m.Encrypted = slices.Contains(options, "SCHEMABINDING"), slices.Contains(options, "ENCRYPTION")
	}
	if !p.accept("AS") && kind != "FUNCTION" {
		panic(p.unexpected())
	}
	switch m.Kind {
	case "IF":
		p.expect("RETURN")
		m.Query = p.subquery()
	case "V":
		with := p.commonTables()
		m.Query = p.subquery()
		m.Query.With = with
	default:
		m.Body = p.statements()
	}
	if p.accept(";"); p.peek().kind != tokenEnd {
		panic(p.unexpected())
	}
	return m
}

func (p *parser) trigger() *AlterTable {
	t := Trigger{Name: p.name().Part(0)}
	p.expect("ON")
	table := p.name()
	p.refuse("in CREATE TRIGGER", "INSTEAD", "WITH")
	p.expectAny("AFTER", "FOR")
	t.Events = list(p, func() string { return p.expectAny("INSERT", "UPDATE", "DELETE") })
	p.expect("AS")
	t.Body = p.statements()
	return &AlterTable{Name: table, Action: "CREATE TRIGGER", Trigger: t}
}

func (p *parser) alter() any {
	switch {
	case p.accept("TABLE"):
		name := p.name()
		if p.accept("SWITCH") {
			return p.switchPartition(name)
		}
		return p.alterTable(name)
	case p.accept("INDEX"):
		return p.alterIndex()
	case p.accept("PARTITION", "FUNCTION"):
		return p.repartition()
	case p.accept("DATABASE"):
		return p.alterDatabase()
	case p.accept("LOGIN"):
		s := &AlterLogin{Name: p.identifier(), Action: p.expectAny("ENABLE", "DISABLE", "WITH")}
		if s.Action == "WITH" {
			p.expect("PASSWORD", "=")
			s.Password = p.str()
		}
		return s
	case p.at("ROLE") || p.at("SERVER", "ROLE"):
		s := &AlterRole{Server: p.accept("SERVER")}
		p.expect("ROLE")
		s.Role, s.Add = p.identifier(), p.expectAny("ADD", "DROP") == "ADD"
		p.expect("MEMBER")
		s.Member = p.identifier()
		return s
	}
	panic(value.Unsupported("ALTER %s", p.next().text))
}

func (p *parser) alterDatabase() *AlterDatabase {
	s := &AlterDatabase{}
	if !p.accept("CURRENT") {
		s.Name = p.identifier()
	}
	p.expect("SET")
	if s.Option = p.word(); p.accept("=") || p.at("ON") || p.at("OFF") || s.Option == "RECOVERY" {
		s.Value = strings.ToUpper(p.next().text)
	}
	if s.Option == "CHANGE_TRACKING" && p.at("(") {
		s.Settings = p.settings("CHANGE_RETENTION", "AUTO_CLEANUP")
	}
	s.RollBack = p.accept("WITH", "ROLLBACK", "IMMEDIATE")
	return s
}

func (p *parser) drop() any {
	kind := p.acceptAny("TABLE", "VIEW", "FUNCTION", "PROCEDURE", "PROC", "SYNONYM", "INDEX", "DATABASE", "SCHEMA", "LOGIN", "USER", "ROLE")
	if kind == "PROC" {
		kind = "PROCEDURE"
	} else if kind == "" && p.accept("SECURITY", "POLICY") {
		kind = "SECURITY POLICY"
	} else if kind == "" {
		panic(value.Unsupported("DROP %s", p.next().text))
	}
	s := &Drop{Kind: kind, IfExists: p.accept("IF", "EXISTS")}
	if kind == "INDEX" {
		index := Dropped{Kind: kind, Name: p.identifier(), IfExists: s.IfExists}
		p.expect("ON")
		return &AlterTable{Name: p.name(), Action: "DROP", Drops: []Dropped{index}}
	}
	s.Names = list(p, p.name)
	return s
}

func (p *parser) grant(verb string) *Grant {
	s := &Grant{Verb: verb}
	s.Permissions = list(p, func() string {
		words := []string{p.word()}
		for p.peek().kind == tokenWord && !p.at("ON") && !p.at("TO") && !p.at("FROM") {
			words = append(words, p.word())
		}
		return strings.Join(words, " ")
	})
	if p.accept("ON") {
		if s.Class = "OBJECT"; p.ahead(1).key == "::" {
			s.Class = p.expectAny("OBJECT", "SCHEMA", "DATABASE")
			p.pos++
		}
		s.On = p.name()
	}
	s.Columns = p.optionalColumns()
	if verb != "REVOKE" || !p.accept("FROM") {
		p.expect("TO")
	}
	s.To = list(p, func() string {
		if p.accept("PUBLIC") {
			return "public"
		}
		return p.identifier()
	})
	return s
}

func (p *parser) backup(verb string) *Backup {
	p.refuse("after "+verb, "LOG")
	p.expect("DATABASE")
	s := &Backup{Restore: verb == "RESTORE", Database: p.identifier()}
	if s.Restore {
		p.expect("FROM")
	} else {
		p.expect("TO")
	}
	p.expect("DISK", "=")
	if s.Disk = p.str(); p.accept("WITH") {
		list(p, func() bool {
			if s.Restore {
				s.KeepCDC = p.expectAny("REPLACE", "RECOVERY", "KEEP_CDC") == "KEEP_CDC" || s.KeepCDC
			} else {
				p.expectAny("INIT", "FORMAT", "COPY_ONLY")
			}
			return true
		})
	}
	return s
}
