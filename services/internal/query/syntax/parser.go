package syntax

import (
	"slices"
	"strings"
	"unicode/utf8"

	"github.com/rootstream/rootstream/services/internal/model"
)

// Parse reads one SELECT. The text is fit for a database only if there is no
// fault. The query is nil if a fault kept the parser from reaching the end.
func Parse(d *Dialect, text string) (query *Query, faults []Fault) {
	p := &parser{d: d}
	p.run(text, func() { query = p.statement() })
	return query, p.faults
}

// ParseStrict is Parse under Gluesync's rules, which refuse WITH, APPLY, PIVOT and the clock.
func ParseStrict(d *Dialect, text string) (query *Query, faults []Fault) {
	p := &parser{d: d, strict: true}
	p.run(text, func() { query = p.statement() })
	return query, p.faults
}

// ParseView is Parse for a view's definition, which is a SELECT or a whole CREATE VIEW statement.
func ParseView(d *Dialect, text string) (query *Query, faults []Fault) {
	p := &parser{d: d, inView: true}
	p.run(text, func() {
		if p.is("CREATE") || p.is("ALTER") {
			p.skipViewHead()
		}
		parsed := p.query(true)
		p.accept("WITH", "CHECK", "OPTION")
		p.endStatement()
		query = parsed
		query.Tables = p.named
	})
	return query, p.faults
}

// skipViewHead skips to the AS that a view's query follows.
func (p *parser) skipViewHead() {
	for !p.accept("AS") {
		switch t := p.peek(); {
		case t.kind == end, t.kind == invalid:
			p.expected("AS")
		case p.is("("):
			p.skipParentheses()
		default:
			p.take()
		}
	}
}

// ParseName reads a text that is only a dotted name, such as schema.table. A reserved word needs no quotes.
func ParseName(d *Dialect, text string) (parts []string, ok bool) {
	p := &parser{d: d}
	p.run(text, func() {
		for more := true; more; more = p.accept(".") {
			parts = append(parts, p.anyName())
		}
		if p.peek().kind != end {
			p.expected("the end of the name")
		}
	})
	return parts, len(p.faults) == 0
}

type parser struct {
	d      *Dialect
	strict bool
	inView bool
	tokens []token
	// closers maps the token index of each opening parenthesis to the index of its closing one.
	closers map[int]int
	at      int
	depth   int
	tables  int
	// named gathers Query.Tables.
	named  []*Table
	faults []Fault
}

// abandon is the panic by which a fault unwinds the parser.
type abandon struct{}

func (p *parser) run(text string, parse func()) {
	defer func() {
		if r := recover(); r != nil && r != (abandon{}) {
			panic(r)
		}
	}()
	if len(text) > MaxBytes {
		p.fail(Span{}, model.LimitExceeded.Issue("the statement has %d bytes, and the limit is 256 KiB", len(text)))
	}
	for i, r := range text {
		if r == 0 || r == utf8.RuneError && !strings.HasPrefix(text[i:], string(utf8.RuneError)) {
			p.fail(Span{i, i}, model.ParseError.Issue("the statement holds a NUL, or a byte that is not UTF-8"))
		}
	}
	p.tokenize(text)
	parse()
}

func (p *parser) tokenize(text string) {
	s := scanner{d: p.d, text: text}
	p.closers = map[int]int{}
	var open []int
	for {
		t := s.next()
		if p.d == SQLite && !p.strict && (t.kind == quoted && text[t.Start] == '"' || text[t.Start:t.End] == `""`) {
			if t.kind == invalid {
				t.kind, t.text = quoted, ""
			}
			t.mayBeString = true
		}
		switch {
		case t.kind == comment:
			continue
		case t.keyword == "(":
			open = append(open, len(p.tokens))
		case t.keyword == ")" && len(open) > 0:
			p.closers[open[len(open)-1]] = len(p.tokens)
			open = open[:len(open)-1]
		}
		p.tokens = append(p.tokens, t)
		if t.kind == end || t.kind == invalid {
			return
		}
	}
}

func (p *parser) statement() *Query {
	for p.accept(";") {
	}
	if t := p.peek(); statementWords[t.keyword] && t.keyword != "SELECT" {
		p.fail(t.Span, model.NotASelect.Issue("the statement begins with %s, and a level is one SELECT", t.keyword))
	}
	query := p.query(true)
	if p.d == TSQL && p.accept("OPTION") {
		query.MaxRecursion = p.queryHints()
	}
	p.endStatement()
	return query
}

func (p *parser) endStatement() {
	ended := false
	for p.accept(";") {
		ended = true
	}
	switch t := p.peek(); {
	case t.kind == end:
	case t.kind != invalid && ended, statementWords[t.keyword]:
		p.refuse(t.Span, model.MultipleStatements.Issue("a second statement begins here"))
	default:
		p.expected("the end of the statement")
	}
}

// maxFaults is where the parser stops looking for more.
const maxFaults = 50

// refuse records a fault and goes on.
func (p *parser) refuse(span Span, issue model.Issue) { p.record(Fault{Span: span, Issue: issue}) }

func (p *parser) record(fault Fault) {
	if p.faults = append(p.faults, fault); len(p.faults) == maxFaults {
		panic(abandon{})
	}
}

// fail records a fault and does not return.
func (p *parser) fail(span Span, issue model.Issue) {
	p.refuse(span, issue)
	panic(abandon{})
}

// expected fails at the next token. Its message never quotes a literal, which may be sensitive.
func (p *parser) expected(what string) {
	t := p.peek()
	found := `"` + Excerpt(t.text) + `"`
	switch t.kind {
	case invalid:
		p.fail(t.Span, model.ParseError.Issue("%s", t.text))
	case variable:
		p.fail(t.Span, model.ParseError.Issue("a level takes no variables or parameters").
			WithHint("Write the value in the statement."))
	case end:
		found = "the end of the text"
	case str:
		found = "a string"
	case number:
		found = "a number"
	}
	p.fail(t.Span, model.ParseError.Issue("expected %s, and found %s", what, found))
}

// Excerpt shortens a long name for use in a message.
func Excerpt(name string) string {
	const most = 128
	if len(name) <= most {
		return name
	}
	return strings.ToValidUTF8(name[:most], "") + "…"
}

func (p *parser) token(i int) *token { return &p.tokens[min(i, len(p.tokens)-1)] }
func (p *parser) peek() *token       { return p.token(p.at) }
func (p *parser) ahead(n int) *token { return p.token(p.at + n) }

func (p *parser) take() *token {
	t := p.peek()
	p.at++
	return t
}

// is reports whether the next tokens are these keywords or signs, in order.
func (p *parser) is(keywords ...string) bool {
	for i, keyword := range keywords {
		if p.ahead(i).keyword != keyword {
			return false
		}
	}
	return true
}

// accept takes the keywords if they all come next.
func (p *parser) accept(keywords ...string) bool {
	if !p.is(keywords...) {
		return false
	}
	p.at += len(keywords)
	return true
}

// acceptOne takes the next token if it is any of the keywords.
func (p *parser) acceptOne(keywords ...string) bool {
	return slices.ContainsFunc(keywords, func(keyword string) bool { return p.accept(keyword) })
}

func (p *parser) expect(keyword string) {
	if !p.accept(keyword) {
		p.expected(keyword)
	}
}

func (p *parser) expectOne(keywords ...string) {
	if !p.acceptOne(keywords...) {
		p.expected(strings.Join(keywords, " or "))
	}
}

// since gives the span from start to the end of the last token taken.
func (p *parser) since(start int) Span { return Span{start, p.token(p.at - 1).End} }

func (p *parser) descend() {
	if p.depth++; p.depth > MaxNesting {
		p.fail(p.token(p.at-1).Span, model.LimitExceeded.Issue("the statement nests more than %d deep", MaxNesting))
	}
}

func (p *parser) open() {
	p.expect("(")
	p.descend()
}

func (p *parser) close() {
	p.expect(")")
	p.depth--
}

// list parses entries separated by commas.
func list[T any](p *parser, entry func() T) []T {
	entries := []T{entry()}
	for p.accept(",") {
		entries = append(entries, entry())
	}
	return entries
}

// enclosed parses a list in parentheses.
func enclosed[T any](p *parser, entry func() T) []T {
	p.open()
	entries := list(p, entry)
	p.close()
	return entries
}

func (p *parser) isName() bool {
	t := p.peek()
	return t.kind == quoted || t.kind == word && !p.d.reserved[t.keyword]
}

func (p *parser) name() string {
	if t := p.peek(); t.kind == word && !p.isName() {
		p.fail(t.Span, model.ParseError.Issue("expected a name, and found the reserved word %s", t.keyword).
			WithHint("Correct the statement at the place shown. If this is a name, quote it."))
	}
	return p.anyName()
}

func (p *parser) anyName() string {
	t := p.peek()
	if t.kind != word && t.kind != quoted || t.text == "" {
		p.expected("a name")
	}
	if p.d.maxNameBytes > 0 && len(t.text) > p.d.maxNameBytes {
		p.fail(t.Span, model.LimitExceeded.Issue("this name has more than %d bytes, and the database would cut it short", p.d.maxNameBytes))
	}
	return p.take().text
}

// label parses a name after a dot or after a column's AS. PostgreSQL allows a reserved word there.
func (p *parser) label() string {
	if p.d == Postgres {
		return p.anyName()
	}
	return p.name()
}

// dottedName parses a name of up to four parts, and stops before ".*". T-SQL may leave a middle part empty.
func (p *parser) dottedName() []string {
	start := p.peek().Start
	parts := []string{p.name()}
	for !p.is(".", "*") && p.accept(".") {
		if p.d == TSQL && p.accept(".") {
			parts = append(parts, "")
		}
		if parts = append(parts, p.label()); len(parts) > 4 {
			p.fail(p.since(start), model.ParseError.Issue("this name has too many parts"))
		}
	}
	return parts
}

// isBareAlias reports whether the next token can be an alias without AS.
func (p *parser) isBareAlias() bool { return p.isName() && !p.d.notAliases[p.peek().keyword] }

// opensQuery reports whether the token at i is a ( that holds a whole query,
// and not an expression or a join that merely begins with one.
func (p *parser) opensQuery(i int) bool {
	for range MaxNesting + 1 {
		if p.token(i).keyword != "(" {
			return false
		}
		i++
		switch p.token(i).keyword {
		case "SELECT", "WITH", "VALUES":
			return true
		}
		closer, found := p.closers[i]
		if !found || p.d == SQLite || !afterQuery[p.token(closer+1).keyword] {
			return false
		}
	}
	return false
}

var afterQuery = words(`) UNION EXCEPT INTERSECT ORDER LIMIT OFFSET FETCH`)
