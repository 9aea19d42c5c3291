package bound

import (
	"slices"
	"strings"

	"github.com/rootstream/rootstream/services/internal/query/syntax"
)

// A Term is an expression whose value depends on one row of each source that it names, and on nothing else but the clock. It
// keeps the user's own text around its arguments, so it can be written again with other values in place of its columns.
// A Term is never changed. The nil Term stands for an expression that is none, such as a sum.
type Term struct {
	Kind TermKind
	// Op is the kind of a Composite.
	Op syntax.Op
	// Column is the column of a ColumnTerm or an Element.
	Column Column
	// Pieces is the text before, between and after Args. A ClockTerm has the text before and after the value of Now.
	Pieces []string
	Args   []*Term
	// Strict is set when the value is NULL, or the condition is not true, whenever an argument is NULL.
	Strict bool
	// Choices are the indexes of the arguments that a COALESCE or a CASE takes its value from. Shared is set when those that
	// are not NULL are all equal, as are the two sides of a FULL JOIN.
	Choices []int
	Shared  bool

	// MayBeAbsent is set when the value may be NULL for want of a row, as after ROLLUP or from a subquery that finds none.
	MayBeAbsent bool
	// Picked is set for a MIN or a MAX. The term is then its argument, and holds for the row that the aggregate picked.
	Picked bool
	// Picks are those aggregates: one for each grouping that the value has come through.
	Picks []Pick
	// Converted is set when the statement does not use the value directly, but through a set operation, an aggregate or a
	// choice. That may give it another type, collation or affinity.
	Converted bool
	// Unconverted marks a column of the root key that is compared without SQLite's affinity.
	Unconverted bool
	// IsNull is set for the constant NULL.
	IsNull bool

	// Far marks the columns, or the later of two values of the clock, in a condition that leads from one row to another.
	Far bool

	// enclosed is set when it has to be written in parentheses.
	enclosed  bool
	isLiteral bool
	size      int
}

// A Pick is a MIN or a MAX of a block.
type Pick struct {
	Block *Block
	call  string
}

// TermKind says what a Term is.
type TermKind uint8

// The kinds. An Element is a column of a function that gives rows, and its one argument is the call.
const (
	Constant TermKind = iota
	ColumnTerm
	Element
	ClockTerm
	Composite
)

// maxTermSize bounds a term, which can double with each derived table that it is read through.
// The size counts its parts, and a long string or comment as several.
const (
	maxTermSize  = 2000
	bytesPerPart = 128
)

// Leaf makes the term of a column.
func Leaf(c Column) *Term { return &Term{Kind: ColumnTerm, Column: c, size: 1} }

// Compose makes a term of text and arguments in turn. Each ? of the pattern stands for the next argument.
func Compose(op syntax.Op, strict bool, pattern string, args ...*Term) *Term {
	enclosed := make([]*Term, len(args))
	for i, arg := range args {
		enclosed[i] = arg.Enclosed()
	}
	return (&Term{Kind: Composite, Op: op, Pieces: strings.Split(pattern, "?"), Strict: strict}).with(enclosed)
}

// Equal makes the condition that two terms are equal.
func Equal(left, right *Term) *Term { return Compose(syntax.Equal, true, "? = ?", left, right) }

// with copies the term with other arguments. It gives nil if one is nil, or the result is too large.
func (t *Term) with(args []*Term) *Term {
	result := *t
	result.Args, result.size = args, 1
	for _, piece := range t.Pieces {
		result.size += len(piece) / bytesPerPart
	}
	for _, arg := range args {
		if arg == nil {
			return nil
		}
		result.size += arg.size
		if arg.Kind == Constant {
			result.size += len(arg.Pieces[0]) / bytesPerPart
		}
	}
	if result.size > maxTermSize {
		return nil
	}
	return &result
}

// Changed gives a copy of the term that change has been applied to.
func (t *Term) Changed(change func(*Term)) *Term {
	if t == nil {
		return nil
	}
	result := *t
	change(&result)
	return &result
}

// Enclosed gives the term in a form that can stand inside any other.
func (t *Term) Enclosed() *Term {
	if t == nil || t.Kind != Composite && t.Kind != Constant || t.isLiteral {
		return t
	}
	return t.Changed(func(t *Term) { t.enclosed = true })
}

// InPlaceOf gives the term fit to replace another, whose marks it takes on.
func (t *Term) InPlaceOf(old *Term) *Term {
	return t.Enclosed().Changed(func(t *Term) {
		t.MayBeAbsent = t.MayBeAbsent || old.MayBeAbsent
		t.Picked, t.Picks = t.Picked || old.Picked, slices.Concat(t.Picks, old.Picks)
		t.Converted, t.Unconverted = t.Converted || old.Converted, old.Unconverted
	})
}

// Replace copies the term from the top down. replace may give another term for any part, and done for the parts that it has
// dealt with. The result is nil if any part becomes nil.
func (t *Term) Replace(replace func(part *Term) (_ *Term, done bool)) *Term {
	if t == nil {
		return nil
	}
	if replaced, done := replace(t); done {
		return replaced
	}
	if t.Args == nil {
		return t
	}
	args := make([]*Term, len(t.Args))
	for i, arg := range t.Args {
		args[i] = arg.Replace(replace)
	}
	return t.with(args)
}

// Visit calls visit for the term and each part of it. strict says that a NULL in that part makes the whole NULL or not true.
func (t *Term) Visit(visit func(part *Term, strict bool)) { t.visit(visit, true) }

func (t *Term) visit(visit func(*Term, bool), strict bool) {
	if t == nil {
		return
	}
	visit(t, strict)
	for i, arg := range t.Args {
		// Only the first argument of an IN list decides alone.
		arg.visit(visit, strict && t.Strict && (t.Op != syntax.InList || i == 0))
	}
}

// Has reports whether any part of the term passes the test.
func (t *Term) Has(test func(*Term) bool) bool {
	return t != nil && (test(t) || slices.ContainsFunc(t.Args, func(arg *Term) bool { return arg.Has(test) }))
}

// HasClock reports whether the term depends on the time.
func (t *Term) HasClock() bool { return t.Has(func(part *Term) bool { return part.Kind == ClockTerm }) }

// Sources lists the sources whose columns the term reads, each once.
func (t *Term) Sources() (sources []*Source) {
	t.Visit(func(part *Term, _ bool) {
		if part.Kind == ColumnTerm && !slices.Contains(sources, part.Column.Source) {
			sources = append(sources, part.Column.Source)
		}
	})
	return sources
}

// Same reports whether two terms are the same expression of the same columns, but for spacing and the case of keywords.
func (t *Term) Same(other *Term) bool {
	if t == nil || other == nil || t.Kind != other.Kind || t.Column != other.Column || t.Picked != other.Picked || t.Far != other.Far {
		return false
	}
	samePiece := func(a, b string) bool {
		if strings.ContainsAny(a, "'\"$") {
			return a == b
		}
		return strings.EqualFold(strings.Join(strings.Fields(a), ""), strings.Join(strings.Fields(b), ""))
	}
	return slices.EqualFunc(t.Pieces, other.Pieces, samePiece) && slices.EqualFunc(t.Args, other.Args, (*Term).Same)
}

// SQL writes the term. leaf spells each column, element and clock.
func (t *Term) SQL(leaf func(*Term) string) string {
	switch t.Kind {
	case ColumnTerm, Element:
		return leaf(t)
	case ClockTerm:
		return t.Pieces[0] + leaf(t) + t.Pieces[1]
	}
	var out strings.Builder
	out.WriteString(t.Pieces[0])
	for i, arg := range t.Args {
		writeApart(&out, arg.SQL(leaf))
		writeApart(&out, t.Pieces[i+1])
	}
	if t.enclosed {
		return "(" + out.String() + ")"
	}
	return out.String()
}
