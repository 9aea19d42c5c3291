package bind

import (
	"cmp"
	"slices"
	"strconv"
	"strings"

	"github.com/rootstream/rootstream/services/internal/model"
	"github.com/rootstream/rootstream/services/internal/query/syntax"
)

// A text is SQL with the edits that are to be made in it: a level's statement, the definition of a view, or a CTE. Each
// reference to a view or a CTE has a text of its own, since each may need other edits.
type text struct {
	sql   string
	edits []edit
	// parent is the text that names the view, or that holds the CTE.
	parent *text
	// view is the reference to the innermost view that the text belongs to, or nil.
	view *Source
	// changed is set when the text, or one inside it, has an edit that alters what it does. A view is then replaced by its
	// definition.
	changed bool
}

// An edit replaces a span, which may be empty. The replacement is made last, because it may hold other edited text.
type edit struct {
	syntax.Span
	clause  clause
	replace func(*renderer) string
}

// A clause orders the insertions that are made at one position.
type clause uint8

const (
	inItems clause = iota
	inFrom
	inWhere
	inOrder
)

// position gives the place in the level's statement that a position of the text belongs to.
func (t *text) position(pos int) int {
	if t.view != nil {
		return t.view.Pos
	}
	return pos
}

func (t *text) place(pos int, issue model.Issue) (int, model.Issue) {
	if t.view != nil {
		issue.Message = "in view " + t.view.Table.Name.String() + ", " + issue.Message
	}
	return t.position(pos), issue
}

func (t *text) at(span syntax.Span) string { return t.sql[span.Start:span.End] }

// adapt adds an edit that keeps the text's meaning when it is moved or copied.
func (t *text) adapt(span syntax.Span, replace func(*renderer) string) {
	t.edits = append(t.edits, edit{Span: span, replace: replace})
}

// change adds an edit that alters what the text does.
func (t *text) change(span syntax.Span, c clause, replace func(*renderer) string) {
	t.edits = append(t.edits, edit{Span: span, clause: c, replace: replace})
	for ; t != nil; t = t.parent {
		t.changed = true
	}
}

func fixed(sql string) func(*renderer) string { return func(*renderer) string { return sql } }

// A renderer writes a statement with its edits made.
type renderer struct {
	// hoisted holds the CTEs of a T-SQL statement, which all have to stand at its beginning.
	hoisted []string
}

// query writes a whole query.
func (r *renderer) query(t *text, q *syntax.Query) string { return r.write(t, q.Span, true) }

// part writes an expression or a clause, without what is inserted just before or after it.
func (r *renderer) part(t *text, span syntax.Span) string { return r.write(t, span, false) }

func (r *renderer) write(t *text, span syntax.Span, withEnds bool) string {
	var edits []edit
	for _, e := range t.edits {
		atEnd := e.Start == e.End && (e.Start == span.Start || e.End == span.End)
		if span.Start <= e.Start && e.End <= span.End && (withEnds || !atEnd) {
			edits = append(edits, e)
		}
	}
	// At one position the insertions come first, and then the widest replacement, which takes the place of those inside it.
	slices.SortStableFunc(edits, func(a, b edit) int {
		return cmp.Or(a.Start-b.Start, min(a.End-a.Start, 1)-min(b.End-b.Start, 1), b.End-a.End, cmp.Compare(a.clause, b.clause))
	})
	var out strings.Builder
	at := span.Start
	for _, e := range edits {
		if e.Start < at {
			continue
		}
		out.WriteString(t.sql[at:e.Start])
		writeApart(&out, e.replace(r))
		at = e.End
		if at < span.End && !strings.ContainsAny(t.sql[at:at+1], separators) {
			out.WriteByte(' ')
		}
	}
	return out.String() + t.sql[at:span.End]
}

const separators = " \t\r\n,()"

// writeApart appends SQL so that it cannot run into the word before it.
func writeApart(out *strings.Builder, sql string) {
	before := out.String()
	if before != "" && sql != "" && !strings.ContainsAny(before[len(before)-1:]+sql[:1], separators) {
		out.WriteByte(' ')
	}
	out.WriteString(sql)
}

// SQL writes the statement with all the edits so far. with is the WITH clause that has to begin a T-SQL statement.
func (s *Statement) SQL() (with, sql string) {
	var r renderer
	sql = r.query(s.Top.setting.text, s.Top.Query)
	if r.hoisted != nil {
		with = "WITH " + strings.Join(r.hoisted, ",\n") + "\n"
	}
	return with, sql
}

const generatedPrefix = "rootstream_"

// generate makes up a name that no statement is likely to use.
func (b *binder) generate() string {
	b.generated++
	return generatedPrefix + strconv.Itoa(b.generated)
}
