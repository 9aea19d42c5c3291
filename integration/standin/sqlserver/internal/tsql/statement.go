package tsql

import (
	"strconv"
	"strings"

	"github.com/rootstream/rootstream/integration/standin/sqlserver/internal/value"
)

// statements parses up to the end of the batch or of the block.
func (p *parser) statements() (body []Statement) {
	for {
		if p.accept(";") {
			continue
		}
		if p.peek().kind == tokenEnd || p.at("END") {
			return body
		}
		if p.at("WITH") && body != nil && p.tokens[p.pos-1].key != ";" {
			panic(value.Errorf(319, "Incorrect syntax near the keyword 'with'. If this statement is a common table expression, "+
				"the previous statement must be terminated with a semicolon."))
		}
		body = append(body, p.statement())
	}
}

func (p *parser) statement() Statement {
	defer p.nest()()
	start := p.pos
	s := Statement{Body: p.body(), Line: p.tokens[start].line}
	s.Text = p.textFrom(start)
	return s
}

func (p *parser) body() any {
	switch p.peek().key {
	case "SELECT", "WITH", "(", "INSERT", "UPDATE", "DELETE", "MERGE":
		return p.dataStatement()
	case "BEGIN", "COMMIT", "ROLLBACK", "SAVE":
		return p.blockOrTransaction()
	case "IF", "WHILE":
		s := &If{Loop: p.next().key == "WHILE", Condition: p.condition(), Then: []Statement{p.statement()}}
		if !s.Loop && (p.accept("ELSE") || p.accept(";", "ELSE")) {
			s.Else = []Statement{p.statement()}
		}
		return s
	case "BREAK", "CONTINUE", "RETURN":
		s := &Jump{Verb: p.next().key}
		if s.Verb == "RETURN" && p.atOperand() {
			s.Value = p.scalar()
		}
		return s
	case "DECLARE":
		return p.declare()
	case "SET":
		return p.set()
	case "EXEC", "EXECUTE":
		p.pos++
		return p.exec()
	case "PRINT", "THROW", "RAISERROR", "WAITFOR", "KILL", "RECONFIGURE":
		return p.signal()
	case "USE":
		p.pos++
		return &Use{Database: p.identifier()}
	case "CREATE", "ALTER", "DROP", "TRUNCATE", "ADD", "GRANT", "DENY", "REVOKE", "BACKUP", "RESTORE":
		return p.definition()
	}
	p.refuse("statements", "DBCC", "OPEN", "CLOSE", "FETCH", "GOTO", "BULK", "CHECKPOINT", "REVERT", "SHUTDOWN")
	if p.pos == 0 && p.atIdentifier() {
		return p.exec()
	}
	panic(p.unexpected())
}

var operandKeywords = wordSet("( - + ~ NULL CASE CONVERT TRY_CONVERT COALESCE NULLIF LEFT RIGHT DEFAULT CURRENT_TIMESTAMP")

func (p *parser) atOperand() bool {
	t := p.peek()
	return operandKeywords[t.key] || t.kind != tokenEnd && t.kind != tokenSymbol && !reserved[t.key]
}

func (p *parser) dataStatement() any {
	with := p.commonTables()
	if p.at("SELECT") || p.at("(") {
		q := p.query()
		q.With = with
		q.MaxRecursion = p.queryOptions()
		return q
	}
	m := p.modify()
	m.With = with
	return m
}

func (p *parser) blockOrTransaction() any {
	verb := p.next().key
	switch {
	case p.acceptAny("TRAN", "TRANSACTION") != "":
		s := &Transaction{Verb: verb}
		if p.atIdentifier() {
			s.Name = p.identifier()
		}
		return s
	case verb == "COMMIT" || verb == "ROLLBACK":
		p.accept("WORK")
		return &Transaction{Verb: verb}
	case verb == "SAVE" || p.at("END"):
		panic(p.unexpected())
	}
	block := &Block{HasCatch: p.accept("TRY"), Body: p.statements()}
	p.expect("END")
	if block.HasCatch {
		p.expect("TRY", "BEGIN", "CATCH")
		block.Catch = p.statements()
		p.expect("END", "CATCH")
	}
	return block
}

func (p *parser) declare() any {
	p.expect("DECLARE")
	if p.peek().kind != tokenVariable {
		panic(value.Unsupported("cursors"))
	}
	if p.ahead(1).key == "TABLE" {
		name := p.tableName()
		p.pos++
		return &CreateTable{Name: name, TableDef: enclosed(p, p.tableDef)}
	}
	return &Declare{Variables: p.parameters()}
}

func (p *parser) parameters() []ColumnDef {
	if p.peek().kind != tokenVariable {
		return nil
	}
	return list(p, func() ColumnDef {
		v := ColumnDef{Name: p.take(tokenVariable)}
		p.accept("AS")
		v.Type = p.dataType(1)
		if p.accept("=") {
			v.Value = p.scalar()
		}
		v.Output = p.acceptAny("OUTPUT", "OUT") != ""
		return v
	})
}

func (p *parser) set() any {
	p.expect("SET")
	if p.peek().kind == tokenVariable {
		target := p.primary()
		return &Assign{Variable: target.Text, Value: p.assigned(target)}
	}
	if p.accept("TRANSACTION", "ISOLATION", "LEVEL") {
		level := p.expectAny("READ", "REPEATABLE", "SNAPSHOT", "SERIALIZABLE")
		switch level {
		case "READ":
			level += " " + p.expectAny("COMMITTED", "UNCOMMITTED")
		case "REPEATABLE":
			level += " " + p.expectAny("READ")
		}
		return &SetOption{Options: []string{"ISOLATION"}, Value: level}
	}
	s := &SetOption{Options: list(p, p.word)}
	if s.Options[0] == "IDENTITY_INSERT" {
		s.Table = p.name()
	}
	if p.peek().kind == tokenNumber || p.at("-") {
		s.Value = strconv.FormatInt(p.integer(), 10)
	} else {
		s.Value = strings.ToUpper(p.take(tokenWord, tokenString, tokenUnicode))
	}
	return s
}

func (p *parser) exec() *Exec {
	p.refuse("after EXECUTE", "AS")
	if p.at("(") {
		return &Exec{Dynamic: enclosed(p, p.scalar)}
	}
	s := &Exec{}
	if p.peek().kind == tokenVariable {
		s.Status = p.next().text
		p.expect("=")
	}
	s.Procedure = p.name()
	if p.atOperand() && !p.at("(") {
		s.Args = list(p, p.argument)
	}
	return s
}

// argument parses a constant or a variable; EXEC takes no other expression.
func (p *parser) argument() (a Argument) {
	if p.peek().kind == tokenVariable && p.ahead(1).key == "=" {
		a.Name = p.next().text
		p.pos++
	}
	switch {
	case p.accept("DEFAULT"):
		a.Value = &Expr{Op: Default}
	case p.atIdentifier():
		a.Value = literal(token{kind: tokenUnicode, text: p.identifier()})
	case p.accept("-"):
		a.Value = node(Arithmetic, "-", literal(token{kind: tokenNumber, text: p.take(tokenNumber)}))
	default:
		a.Value = p.primary()
		if a.Value.Op != Literal && a.Value.Op != Variable {
			panic(p.unexpected())
		}
	}
	a.Output = p.acceptAny("OUTPUT", "OUT") != ""
	return a
}

func (p *parser) signal() *Signal {
	s := &Signal{Verb: p.next().key}
	switch s.Verb {
	case "THROW":
		if p.atOperand() {
			s.Args = list(p, p.primary)
			if len(s.Args) != 3 {
				panic(p.unexpected())
			}
		}
	case "RAISERROR":
		s.Args = enclosedList(p, p.unary)
		if len(s.Args) < 3 {
			panic(p.unexpected())
		}
		p.accept("WITH", "NOWAIT")
	case "WAITFOR":
		p.refuse("after WAITFOR", "TIME")
		p.expect("DELAY")
		s.Args = []*Expr{p.primary()}
	case "RECONFIGURE":
		p.accept("WITH", "OVERRIDE")
	default:
		s.Args = []*Expr{p.scalar()}
	}
	return s
}
