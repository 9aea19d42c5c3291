package tsql

import (
	"math"
	"slices"
	"strings"

	"github.com/rootstream/rootstream/integration/standin/sqlserver/internal/value"
)

func (p *parser) commonTables() []CommonTable {
	if !p.accept("WITH") {
		return nil
	}
	seen := map[string]bool{}
	return list(p, func() CommonTable {
		table := CommonTable{Name: p.identifier(), Columns: p.optionalColumns()}
		if seen[strings.ToUpper(table.Name)] {
			panic(value.Errorf(239, "Duplicate common table expression name '%s' was specified.", table.Name))
		}
		seen[strings.ToUpper(table.Name)] = true
		p.expect("AS")
		table.Query = enclosed(p, p.subquery)
		return table
	})
}

func (p *parser) optionalColumns() []string {
	if !p.at("(") || p.at("(", "SELECT") {
		return nil
	}
	return enclosedList(p, p.identifier)
}

func (p *parser) subquery() *Query {
	q := p.setOperation(p.orderedBlock)
	q.Nested = true
	if q.For != nil && q.SetOp != "" {
		panic(value.Errorf(1086, "The FOR XML and FOR JSON clauses are invalid in views, inline functions, derived tables, and subqueries "+
			"when they contain a set operator. To work around, wrap the SELECT containing a set operator using derived table syntax."))
	}
	if q.Order != nil && q.Top == nil && q.Offset == nil && q.For == nil {
		panic(value.Errorf(1033, "The ORDER BY clause is invalid in views, inline functions, derived tables, subqueries, "+
			"and common table expressions, unless TOP, OFFSET or FOR XML is also specified."))
	}
	if q.Into != nil || slices.ContainsFunc(q.Items, func(item Item) bool { return item.Variable != "" }) {
		panic(p.unexpected())
	}
	return q
}

func (p *parser) query() *Query { return p.setOperation(p.selectBlock) }

// orderedBlock is selectBlock inside another query. There the rule that ORDER BY ends a set operation does not apply, and a SELECT with
// TOP has its own.
func (p *parser) orderedBlock() *Query {
	enclosed := p.at("(")
	q := p.selectBlock()
	if before := p.pos; q.Top != nil && !enclosed {
		if q.Order = p.orderBy(); p.at("OFFSET") {
			q.Order, p.pos = nil, before
		}
	}
	return q
}

func (p *parser) setOperation(block func() *Query) *Query {
	defer p.nest()()
	q := p.intersection(block)
	for op := p.acceptAny("UNION", "EXCEPT"); op != ""; op = p.acceptAny("UNION", "EXCEPT") {
		if op == "UNION" && p.accept("ALL") {
			op = "UNION ALL"
		}
		q = &Query{SetOp: op, Left: q, Right: p.intersection(block)}
	}
	if q.Order == nil {
		q.Order = p.orderBy()
		if q.Order != nil && p.accept("OFFSET") {
			p.offset(q)
		}
	}
	if q.For == nil {
		q.For = p.forClause()
	}
	return q
}

func (p *parser) offset(q *Query) {
	if q.Top != nil {
		panic(value.Errorf(10741, "A TOP can not be used in the same query or sub-query as a OFFSET."))
	}
	q.Offset = p.scalar()
	p.expectAny("ROW", "ROWS")
	if p.accept("FETCH") {
		p.expectAny("FIRST", "NEXT")
		q.Fetch = p.scalar()
		p.expectAny("ROW", "ROWS")
		p.expect("ONLY")
	}
}

func (p *parser) intersection(block func() *Query) *Query {
	q := block()
	for p.accept("INTERSECT") {
		q = &Query{SetOp: "INTERSECT", Left: q, Right: block()}
	}
	return q
}

func (p *parser) orderBy() []Order {
	if !p.accept("ORDER", "BY") {
		return nil
	}
	return list(p, func() Order { return Order{Expr: p.scalar(), Desc: p.acceptAny("ASC", "DESC") == "DESC"} })
}

func (p *parser) selectBlock() *Query {
	if p.at("(") {
		return enclosed(p, p.subquery)
	}
	p.expect("SELECT")
	q := &Query{Distinct: p.acceptAny("DISTINCT", "ALL") == "DISTINCT", Top: p.topCount()}
	if q.Top != nil {
		q.Percent = p.accept("PERCENT")
		q.WithTies = p.accept("WITH", "TIES")
	}
	q.Items = list(p, p.item)
	if p.accept("INTO") {
		q.Into = p.name()
	}
	q.From, q.Where = p.from(), p.where()
	if p.accept("GROUP", "BY") {
		p.groupBy(q)
	}
	if p.accept("HAVING") {
		q.Having = p.condition()
	}
	return q
}

func (p *parser) where() *Expr {
	if !p.accept("WHERE") {
		return nil
	}
	return p.condition()
}

func (p *parser) topCount() *Expr {
	switch {
	case !p.accept("TOP"):
		return nil
	case p.peek().kind == tokenNumber:
		return p.primary()
	}
	return enclosed(p, p.scalar)
}

// top parses the TOP of a statement that changes rows.
func (p *parser) top() *Expr {
	count := p.topCount()
	if count != nil {
		p.refuse("after TOP", "PERCENT")
	}
	return count
}

func (p *parser) item() Item {
	start := p.pos
	switch {
	case p.accept("*"):
		return Item{Expr: &Expr{Op: Star}}
	case p.peek().kind == tokenVariable && isAssignment(p.ahead(1).key):
		target := p.primary()
		return Item{Variable: target.Text, Expr: p.assigned(target)}
	case (p.atIdentifier() || p.atString()) && p.ahead(1).key == "=":
		p.pos += 2
		return Item{Alias: p.tokens[start].text, Expr: p.scalar()}
	case p.atIdentifier():
		if name := p.name(); p.accept(".", "*") {
			return Item{Expr: &Expr{Op: Star, Name: name}}
		}
		p.pos = start
	}
	item := Item{Expr: p.scalar()}
	if as := p.accept("AS"); p.atString() {
		item.Alias = p.str()
	} else if as || p.atIdentifier() {
		item.Alias = p.identifier()
	}
	return item
}

func isAssignment(key string) bool {
	return slices.Contains([]string{"=", "+=", "-=", "*=", "/="}, key)
}

// assigned parses an assignment operator and returns the target's new value.
func (p *parser) assigned(target *Expr) *Expr {
	if op := p.expectAny("=", "+=", "-=", "*=", "/="); op != "=" {
		return node(Arithmetic, op[:1], target, p.scalar())
	}
	return p.scalarOrDefault()
}

func (p *parser) scalarOrDefault() *Expr {
	if p.accept("DEFAULT") {
		return &Expr{Op: Default}
	}
	return p.scalar()
}

func (p *parser) from() *Source {
	if !p.accept("FROM") {
		return nil
	}
	source := p.joined()
	for p.accept(",") {
		source = &Source{Kind: InnerJoin, Left: source, Right: p.joined()}
	}
	return source
}

var joinKinds = map[string]SourceKind{"JOIN": InnerJoin, "INNER": InnerJoin, "LEFT": LeftJoin, "RIGHT": RightJoin, "FULL": FullJoin}

func (p *parser) joined() *Source {
	defer p.nest()()
	left := p.source()
	for {
		kind, qualified := joinKinds[p.peek().key]
		switch {
		case p.accept("CROSS", "JOIN"):
			left = &Source{Kind: InnerJoin, Left: left, Right: p.source()}
		case p.accept("CROSS", "APPLY"):
			left = &Source{Kind: CrossApply, Left: left, Right: p.source()}
		case p.accept("OUTER", "APPLY"):
			left = &Source{Kind: OuterApply, Left: left, Right: p.source()}
		case qualified:
			if p.next().key != "JOIN" {
				if kind != InnerJoin {
					p.accept("OUTER")
				}
				p.refuse("as a join hint", "LOOP", "HASH", "MERGE", "REMOTE")
				p.expect("JOIN")
			}
			left = &Source{Kind: kind, Left: left, Right: p.joined()}
			p.expect("ON")
			left.On = p.condition()
		case p.at("PIVOT") || p.at("UNPIVOT"):
			left = p.pivot(left)
		default:
			p.refuse("in FROM", "TABLESAMPLE")
			return left
		}
	}
}

func (p *parser) source() *Source {
	p.refuse("in FROM", "OPENQUERY", "OPENROWSET", "OPENDATASOURCE", "OPENXML", "CONTAINSTABLE", "FREETEXTTABLE")
	s := &Source{}
	switch {
	case p.accept("(", "VALUES"):
		s.Kind, s.Rows = ValuesTable, p.rows(p.scalar)
		p.expect(")")
	case p.atDerivedTable():
		s.Kind, s.Query = DerivedTable, enclosed(p, p.subquery)
	case p.at("("):
		return enclosed(p, p.joined)
	case p.accept("CHANGETABLE", "("):
		p.refuse("in CHANGETABLE", "VERSION")
		p.expect("CHANGES")
		s.Kind, s.Name = ChangesTable, p.name()
		p.expect(",")
		s.Args = []*Expr{p.primary()}
		if s.Args[0].Op != Literal && s.Args[0].Op != Variable {
			panic(p.unexpected())
		}
		p.expect(")")
		if !p.at("AS") && !p.atIdentifier() {
			panic(value.Errorf(22104, "A table returned by the CHANGETABLE function must be aliased."))
		}
	default:
		s.Name = p.tableName()
		if p.at("(") && !tableHints[p.ahead(1).key] {
			p.functionTable(s)
		}
	}
	p.alias(s)
	if s.Kind == NamedTable {
		s.Hints = p.hints()
		if s.Hints == nil && p.at("(") && tableHints[p.ahead(1).key] {
			s.Hints = enclosedList(p, p.hint)
		}
	} else if s.Alias != "" {
		s.Columns = p.optionalColumns()
	} else if s.Kind != FunctionTable {
		panic(p.unexpected())
	}
	return s
}

// atDerivedTable tells ((SELECT ...) UNION ...) from ((SELECT ...) d JOIN ...).
func (p *parser) atDerivedTable() bool {
	if !p.at("(", "(") {
		return p.at("(", "SELECT")
	}
	for i, depth := 1, 0; p.ahead(i).kind != tokenEnd; i++ {
		if key := p.ahead(i).key; key == "(" {
			depth++
		} else if key == ")" {
			depth--
			if depth == 0 {
				return p.at("(", "(", "SELECT") && slices.Contains([]string{"UNION", "EXCEPT", "INTERSECT", ")"}, p.ahead(i+1).key)
			}
		}
	}
	return false
}

func (p *parser) tableName() Name {
	if p.peek().kind == tokenVariable {
		return Name{p.next().text}
	}
	return p.name()
}

func (p *parser) alias(s *Source) {
	if p.accept("AS") || p.atIdentifier() && !p.at("USING") && !p.at("OUTPUT") {
		s.Alias = p.identifier()
	}
}

func (p *parser) functionTable(s *Source) {
	s.Kind = FunctionTable
	if !p.accept("(", ")") {
		s.Args = enclosedList(p, p.scalar)
	}
	if !strings.EqualFold(s.Name.String(), "OPENJSON") || !p.accept("WITH") {
		return
	}
	s.Schema = enclosedList(p, func() JSONColumn {
		c := JSONColumn{Name: p.identifier(), Type: p.dataType(1)}
		if p.accept("COLLATE") {
			c.Collation = p.take(tokenWord)
		}
		if p.atString() {
			c.Path = p.str()
		}
		c.AsJSON = p.accept("AS", "JSON")
		return c
	})
}

var tableHints = wordSet(`NOLOCK READUNCOMMITTED READCOMMITTED READCOMMITTEDLOCK REPEATABLEREAD SERIALIZABLE HOLDLOCK
	UPDLOCK XLOCK TABLOCK TABLOCKX ROWLOCK PAGLOCK NOWAIT READPAST`)

func (p *parser) hints() []string {
	if !p.at("WITH", "(") {
		return nil
	}
	p.pos++
	return enclosedList(p, p.hint)
}

func (p *parser) hint() string {
	p.refuse("as a table hint", "INDEX", "FORCESEEK", "FORCESCAN", "NOEXPAND", "SNAPSHOT")
	hint := p.word()
	if !tableHints[hint] {
		panic(value.Errorf(321, "%q is not a recognized table hints option.", hint))
	}
	return hint
}

func (p *parser) rows(cell func() *Expr) [][]*Expr {
	rows := list(p, func() []*Expr { return enclosedList(p, cell) })
	for _, row := range rows {
		if len(row) != len(rows[0]) {
			panic(value.Errorf(10709, "The number of columns for each row in a table value constructor must be the same."))
		}
	}
	return rows
}

// queryOptions accepts the query hints that change a plan and never a result, and returns that of MAXRECURSION.
func (p *parser) queryOptions() (maxRecursion *int) {
	if !p.accept("OPTION") {
		return nil
	}
	enclosedList(p, func() bool {
		if p.accept("MAXRECURSION") {
			maxRecursion = new(p.count())
			if *maxRecursion > math.MaxInt16 {
				panic(value.Errorf(310, "The value %d specified for the MAXRECURSION option exceeds the allowed maximum of 32767.", *maxRecursion))
			}
		} else if p.acceptAny("MAXDOP", "FAST") != "" {
			p.integer()
		} else if !p.accept("RECOMPILE") && !p.accept("FORCE", "ORDER") && !p.accept("LOOP", "JOIN") && !p.accept("OPTIMIZE", "FOR", "UNKNOWN") {
			panic(value.Unsupported("the query hint %s", p.peek().text))
		}
		return true
	})
	return maxRecursion
}
