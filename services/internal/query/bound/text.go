package bound

import (
	"cmp"
	"slices"
	"strings"

	"github.com/rootstream/rootstream/services/internal/model"
	"github.com/rootstream/rootstream/services/internal/query/syntax"
)

// A Text is SQL with the edits that are to be made in it: a level's statement, the definition of a view, or a CTE. Each
// reference to a view or a CTE has a text of its own, since each may need other edits.
type Text struct {
	SQL   string
	edits []edit
	// Parent is the text that names the view, or that holds the CTE.
	Parent *Text
	// View is the reference to the innermost view that the text belongs to, or nil.
	View *Source
	// Changed is set when the text, or one inside it, has an edit that alters what it does. A view is then replaced by its
	// definition.
	Changed bool
}

// An edit replaces a span, which may be empty. The replacement is made last, because it may hold other edited text.
type edit struct {
	syntax.Span
	clause  clause
	replace func(*Renderer) string
}

// A clause orders the insertions that are made at one position.
type clause uint8

const (
	InItems clause = iota
	InFrom
	inWhere
	InOrder
)

// Position gives the place in the level's statement that a position of the text belongs to.
func (t *Text) Position(pos int) int {
	if t.View != nil {
		return t.View.Pos
	}
	return pos
}

func (t *Text) Place(pos int, issue model.Issue) (int, model.Issue) {
	if t.View != nil {
		issue.Message = "in view " + t.View.Table.Name.String() + ", " + issue.Message
	}
	return t.Position(pos), issue
}

func (t *Text) At(span syntax.Span) string { return t.SQL[span.Start:span.End] }

// Adapt adds an edit that keeps the text's meaning when it is moved or copied.
func (t *Text) Adapt(span syntax.Span, replace func(*Renderer) string) {
	t.edits = append(t.edits, edit{Span: span, replace: replace})
}

// Change adds an edit that alters what the text does.
func (t *Text) Change(span syntax.Span, c clause, replace func(*Renderer) string) {
	t.edits = append(t.edits, edit{Span: span, clause: c, replace: replace})
	for ; t != nil; t = t.Parent {
		t.Changed = true
	}
}

func Fixed(sql string) func(*Renderer) string { return func(*Renderer) string { return sql } }

// A Renderer writes a statement with its edits made.
type Renderer struct {
	// Hoisted holds the CTEs of a T-SQL statement, which all have to stand at its beginning.
	Hoisted []string
}

// Query writes a whole query.
func (r *Renderer) Query(t *Text, q *syntax.Query) string { return r.Write(t, q.Span, true) }

// Part writes an expression or a clause, without what is inserted just before or after it.
func (r *Renderer) Part(t *Text, span syntax.Span) string { return r.Write(t, span, false) }

func (r *Renderer) Write(t *Text, span syntax.Span, withEnds bool) string {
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
		out.WriteString(t.SQL[at:e.Start])
		writeApart(&out, e.replace(r))
		at = e.End
		if at < span.End && !strings.ContainsAny(t.SQL[at:at+1], separators) {
			out.WriteByte(' ')
		}
	}
	return out.String() + t.SQL[at:span.End]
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
