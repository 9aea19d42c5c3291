package syntax

import (
	"strconv"

	"github.com/rootstream/rootstream/services/internal/model"
)

var lockHints = words(`HOLDLOCK NOLOCK NOWAIT PAGLOCK READCOMMITTED READCOMMITTEDLOCK READPAST READUNCOMMITTED
	REPEATABLEREAD ROWLOCK SERIALIZABLE SNAPSHOT TABLOCK TABLOCKX UPDLOCK XLOCK`)

// isBareHint reports whether a T-SQL hint without WITH comes next. It looks like a call.
func (p *parser) isBareHint() bool {
	return p.d == TSQL && p.is("(") && (lockHints[p.ahead(1).keyword] || p.ahead(1).keyword == "NOEXPAND")
}

// hints parses a table's hints. It gives their span if one locks rows or reads dirty ones, which the strict rules refuse.
func (p *parser) hints() (locking Span) {
	start := p.peek().Start
	switch {
	case p.is("TABLESAMPLE") && p.d != SQLite:
		p.fail(p.peek().Span, model.NonDeterministicQuery.Issue("TABLESAMPLE picks rows by chance"))
	case p.d == SQLite && p.accept("INDEXED", "BY"):
		p.name()
	case p.d == SQLite:
		p.accept("NOT", "INDEXED")
	case p.d == TSQL && p.accept("HOLDLOCK"):
		return p.lockHint(start, "HOLDLOCK")
	case p.isBareHint(), p.d == TSQL && p.is("WITH", "(") && p.accept("WITH"):
		lock := ""
		p.open()
		for more := true; more; more = p.accept(",") || lockHints[p.peek().keyword] || !p.strict && !p.is(")") {
			if lockHints[p.peek().keyword] {
				lock = p.take().keyword
			} else {
				p.indexHint()
			}
		}
		p.close()
		if lock != "" {
			return p.lockHint(start, lock)
		}
	}
	return Span{}
}

func (p *parser) lockHint(start int, hint string) Span {
	if !p.strict {
		return p.since(start)
	}
	issue := model.DirtyReadHint.Issue("the hint %s changes how rows are locked or read", hint)
	p.record(Fault{Span: p.since(start), Removable: true, Issue: issue})
	return Span{}
}

func (p *parser) indexHint() {
	index := func() string {
		if p.peek().kind == number {
			return p.take().text
		}
		return p.name()
	}
	switch {
	case !p.strict && p.accept("FORCESEEK", "("):
		index()
		enclosed(p, p.name)
		p.expect(")")
	case !p.strict && p.accept("SPATIAL_WINDOW_MAX_CELLS", "="):
		index()
	case p.acceptOne("NOEXPAND", "FORCESEEK", "FORCESCAN"):
	case !p.accept("INDEX"):
		p.expected("a table hint")
	case p.accept("=") && !p.is("("):
		index()
	default:
		enclosed(p, index)
	}
}

// maxRecursion is the largest number that MAXRECURSION takes.
const maxRecursion = 32767

// queryHints parses the list after OPTION, and gives the number of its MAXRECURSION. The other hints only choose a plan for a
// statement that never runs by itself, or lock its tables, so they are skipped.
func (p *parser) queryHints() (recursion string) {
	enclosed(p, func() struct{} {
		if p.accept("MAXRECURSION") {
			n, err := strconv.Atoi(p.peek().text)
			if p.peek().kind != number || err != nil || n > maxRecursion {
				p.expected("a number up to 32767")
			}
			p.take()
			recursion = strconv.Itoa(n)
			return struct{}{}
		}
		if p.peek().kind != word {
			p.expected("a query hint")
		}
		for !p.is(",") && !p.is(")") {
			switch t := p.peek(); {
			case t.kind == end, t.kind == invalid, p.is(";"):
				p.expected(")")
			case p.is("("):
				p.skipParentheses()
			default:
				p.take()
			}
		}
		return struct{}{}
	})
	return recursion
}
