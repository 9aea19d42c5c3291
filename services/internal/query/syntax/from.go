package syntax

import "github.com/rootstream/rootstream/services/internal/model"

// from parses a FROM clause. A comma binds more loosely than a JOIN, except in SQLite.
func (p *parser) from() From {
	from := p.joins(p.source(false))
	for p.is(",") {
		from = &Join{Span: p.take().Span, Kind: Cross, Left: from, Right: p.joins(p.source(false))}
	}
	return from
}

func (p *parser) joins(left From) From {
	for {
		start := p.peek().Start
		switch {
		case p.d == TSQL && (p.is("CROSS", "APPLY") || p.is("OUTER", "APPLY")):
			left = p.apply(left)
			continue
		case p.d == TSQL && !p.strict && (p.is("PIVOT") || p.is("UNPIVOT")):
			left = p.pivot(left)
			continue
		}
		var natural Span
		if p.d != TSQL && !p.strict && p.accept("NATURAL") {
			natural = p.since(start)
		}
		kind, found := p.joinKind()
		if !found && natural != (Span{}) {
			p.expected("JOIN")
		}
		if !found {
			return left
		}
		join := &Join{Span: p.since(start), Kind: kind, Left: left, Natural: natural}
		join.Right = p.source(false)
		join.RightEnd = p.token(p.at - 1).End
		if natural == (Span{}) {
			p.joinCondition(join)
		}
		left = join
	}
}

func (p *parser) apply(left From) From {
	start := p.peek().Start
	join := &Join{Kind: Cross, Left: left}
	if p.take().keyword == "OUTER" && !p.strict {
		join.Kind = Left
	}
	p.take()
	join.Span = p.since(start)
	if p.strict {
		p.refuse(join.Span, model.ApplyNotSupported.Issue("a level cannot use APPLY"))
	}
	join.Right = p.source(true)
	return join
}

// pivot parses PIVOT (aggregate FOR column IN (names)) or UNPIVOT (value FOR name IN (columns)), and its alias.
func (p *parser) pivot(source From) From {
	word := p.take()
	column := func() *Column {
		start := p.peek().Start
		name := p.dottedName()
		return &Column{Span: p.since(start), Qualifier: name[:len(name)-1], Name: name[len(name)-1]}
	}
	p.countTable()
	pivot := &Pivot{Source: source}
	p.open()
	if word.keyword == "PIVOT" {
		start := p.peek().Start
		pivot.Aggregate = p.arguments(start, p.dottedName())
	} else {
		pivot.Value = p.name()
	}
	p.expect("FOR")
	pivot.For = column()
	p.expect("IN")
	pivot.In = enclosed(p, column)
	p.close()
	pivot.Span = p.since(word.Start)
	if pivot.Alias = p.alias(false); pivot.Alias.Name == "" {
		p.expected("an alias for the " + word.keyword)
	}
	return pivot
}

func (p *parser) joinKind() (kind JoinKind, found bool) {
	switch {
	case p.accept("JOIN"):
		return Inner, true
	case p.d == SQLite && p.accept(","):
		return Cross, true
	case p.accept("CROSS"):
		p.expect("JOIN")
		return Cross, true
	case p.d != TSQL && p.is("NATURAL"):
		p.fail(p.peek().Span, model.ParseError.Issue("NATURAL JOIN is not supported").
			WithHint("Name the columns with ON or USING, so that a new column cannot change the join unseen."))
	case p.accept("INNER"):
	case p.accept("LEFT"):
		kind = Left
	case p.accept("RIGHT"):
		kind = Right
	case p.accept("FULL"):
		kind = Full
	default:
		return 0, false
	}
	if kind != Inner {
		p.accept("OUTER")
	}
	if p.d == TSQL {
		p.acceptOne("LOOP", "HASH", "MERGE")
	}
	p.expect("JOIN")
	return kind, true
}

func (p *parser) joinCondition(join *Join) {
	if p.d != SQLite {
		if join.Kind == Cross {
			return
		}
		// In "a JOIN b JOIN c ON x ON y" the inner join is the right side of the outer.
		join.Right = p.joins(join.Right)
	}
	switch {
	case p.accept("ON"):
		join.On = p.condition()
	case p.d != TSQL && p.accept("USING"):
		join.Using = enclosed(p, p.name)
	case p.d != SQLite:
		p.expected("ON")
	}
	if join.Kind == Cross && (join.On != nil || join.Using != nil) {
		join.Kind = Inner
	}
}

var remoteFunctions = words(`OPENQUERY OPENROWSET OPENDATASOURCE DBLINK`)

func (p *parser) source(lateral bool) From {
	start := p.peek().Start
	if p.d == Postgres && p.accept("LATERAL") {
		if p.strict {
			p.refuse(p.since(start), model.ApplyNotSupported.Issue("a level cannot use LATERAL"))
		}
		lateral = true
	}
	if p.is("(") && !p.opensQuery(p.at) {
		p.open()
		from := p.joins(p.source(false))
		if _, joined := from.(*Join); !joined && p.d != SQLite {
			p.expected("JOIN")
		}
		p.close()
		return from
	}
	p.countTable()
	switch {
	case p.is("("):
		derived := &Derived{Query: p.subquery(), Lateral: lateral, Span: p.since(start)}
		derived.Alias = p.alias(true)
		if derived.Alias.Name == "" && p.d == TSQL {
			p.expected("an alias for the derived table")
		}
		return derived
	case remoteFunctions[p.peek().keyword] && p.ahead(1).keyword == "(":
		return p.remote()
	case p.d == Postgres && !p.strict && p.is("ROWS", "FROM", "("):
		return p.rowsFrom()
	}
	start = p.peek().Start // A route copies the text of a call, to which LATERAL does not belong.
	only := p.d == Postgres && !p.strict && p.accept("ONLY")
	nameStart := p.peek().Start
	name := p.dottedName()
	span := p.since(nameStart)
	if p.is("(") && !p.isBareHint() && !only {
		return p.tableFunction(p.arguments(start, name))
	}
	if len(name) == 4 {
		p.refuse(span, model.RemoteSourceNotAllowed.Issue("a name of four parts reads a linked server"))
	}
	table := &Table{Span: span, Name: name, Only: only, Alias: p.alias(p.d == Postgres && !p.strict)}
	table.Whole = p.since(start)
	if table.LockHints = p.hints(); table.LockHints == (Span{}) {
		table.Whole = p.since(start)
	}
	p.named = append(p.named, table)
	return table
}

// rowsFrom parses ROWS FROM (f(…), g(…) AS (column type, …)).
func (p *parser) rowsFrom() From {
	start := p.take().Start
	p.take()
	all := &Call{}
	zipped := enclosed(p, func() ZippedCall {
		at := p.peek().Start
		one := ZippedCall{Call: p.arguments(at, p.dottedName())}
		if p.accept("AS") {
			one.Declared = enclosed(p, p.aliasColumn)
		}
		all.Args = append(all.Args, one.Args...)
		all.OrderBy.Terms = append(all.OrderBy.Terms, one.OrderBy.Terms...)
		return one
	})
	all.Span, all.Name = p.since(start), zipped[0].Name
	function := p.tableFunction(all)
	function.Zipped = zipped
	return function
}

func (p *parser) countTable() {
	p.tables++
	if p.tables > MaxTables {
		p.fail(p.peek().Span, model.LimitExceeded.Issue("the statement reads more than %d tables", MaxTables))
	}
}

func (p *parser) tableFunction(call *Call) *TableFunction {
	function := &TableFunction{Span: call.Span, Call: call}
	switch {
	case p.d == Postgres && p.accept("WITH", "ORDINALITY"):
		function.Ordinality = true
	case p.d == TSQL && !p.strict && p.is("WITH", "(") && Upper(call.Name[0]) == "OPENJSON":
		p.take()
		function.Declared = enclosed(p, p.jsonColumn)
	}
	function.Suffix = p.since(call.End)
	function.Alias = p.alias(true)
	return function
}

// jsonColumn parses an entry of OPENJSON's WITH clause, and gives its name.
func (p *parser) jsonColumn() string {
	name := p.name()
	p.typeName()
	if p.accept("COLLATE") {
		p.name()
	}
	if p.peek().kind == str {
		p.take()
	}
	p.accept("AS", "JSON")
	return name
}

func (p *parser) remote() From {
	t := p.take()
	p.refuse(t.Span, model.RemoteSourceNotAllowed.Issue("%s reads another server or a file", t.keyword))
	p.skipParentheses()
	for p.accept(".") {
		p.anyName()
	}
	source := &TableFunction{Span: t.Span, Call: &Call{Span: t.Span, Name: []string{t.text}}, Remote: true, Alias: p.alias(false)}
	if p.is("(") {
		p.skipParentheses()
	}
	return source
}

func (p *parser) alias(columns bool) Alias {
	var alias Alias
	if p.accept("AS") || p.isBareAlias() {
		alias.Name = p.name()
		if columns && p.d != SQLite && p.is("(") {
			start := p.peek().Start
			alias.Columns = enclosed(p, p.aliasColumn)
			alias.ColumnsSpan = p.since(start)
		}
	}
	return alias
}

// aliasColumn parses a column's name. In PostgreSQL a type may follow it, for a function that returns records.
func (p *parser) aliasColumn() string {
	name := p.name()
	if p.d == Postgres && !p.strict && p.isName() {
		p.typeName()
	}
	return name
}
