package solver

import (
	"cmp"
	"regexp"
	"slices"
	"strings"

	"github.com/rootstream/rootstream/services/internal/model"
	"github.com/rootstream/rootstream/services/internal/query"
	"github.com/rootstream/rootstream/services/internal/query/bound"
	"github.com/rootstream/rootstream/services/internal/query/syntax"
)

// Some conditions cannot use an index as people write them. Each is repeated in a form that can, and that is true wherever the
// written one is.

// implied gives that form of a condition by which the rows of one side are found, or nil.
func (t *Solver) implied(c *bound.Term, side func(*bound.Term) bool) *bound.Term {
	if t.Dialect != query.SQLite {
		return cmp.Or(t.containment(c, side), t.InUTC(c, side))
	}
	if expression, column := expressionSearch(c, side); expression != nil && t.ConvertsNothing(column, expression) {
		return bound.Compose(syntax.Equal, true, "+? = ?", column, expression)
	}
	if each := t.listedEqualities(c); each != nil && !side(c.Args[0]) {
		return anyOf(each)
	}
	return nil
}

func anyOf(conditions []*bound.Term) *bound.Term {
	return bound.Compose(syntax.Or, false, "?"+strings.Repeat(" OR ?", len(conditions)-1), conditions...)
}

// AllImplied gives the forms of a step's conditions by which an index finds the far rows.
func (t *Solver) AllImplied(s *Step) (conditions []*bound.Term) {
	for _, c := range s.Conditions {
		if implied := t.implied(c, IsFar); implied != nil {
			conditions = append(conditions, implied)
		}
	}
	if i := t.intervalIn(s.Conditions, IsFar); i != nil {
		if lower := t.lowerBound(i); lower != nil {
			conditions = append(conditions, lower)
		}
	}
	return conditions
}

// AddImplied adds those forms to the statement, for the conditions by which a read finds a table's rows. It reports whether it did.
func (t *Solver) AddImplied(source *bound.Source, forks []Chain) (added bool) {
	for _, c := range followedConditions(source, forks) {
		implied := t.implied(c.Term, isColumnOf(source))
		if implied != nil && !implied.Has(isNoColumn) && source.Block.Imply(c, implied.Enclosed()) {
			added = true
		}
	}
	return added
}

// followedConditions lists the conditions of a table's block that tie it to where its forks lead.
func followedConditions(source *bound.Source, forks []Chain) (followed []*bound.Condition) {
	for _, c := range source.Block.Conditions {
		isFollowed := func(fork Chain) bool {
			return fork[0].To != nil && slices.Contains(c.Term.Sources(), fork[0].To.Source)
		}
		if c.Requires == nil && c.Term.Has(isColumnOf(source)) && slices.ContainsFunc(forks, isFollowed) {
			followed = append(followed, c)
		}
	}
	return followed
}

// typeOf gives the type of a table's column or of a listed key. It reports false for any other term.
func (t *Solver) typeOf(term *bound.Term) (model.Type, bool) {
	switch c := term.Column; {
	case term.Kind != bound.ColumnTerm:
	case c.Source == t.List:
		return t.Listed[c.Index].Type, true
	case c.Source.IsTable():
		return c.Stored().Type, true
	}
	return model.Type{}, false
}

// listedEqualities takes x IN (a, b) apart into x = a and x = b, if all are columns that compare alike.
func (t *Solver) listedEqualities(c *bound.Term) (each []*bound.Term) {
	if c.Op != syntax.InList || t.Strict {
		return nil
	}
	left, isColumn := t.typeOf(c.Args[0])
	for _, item := range c.Args[1:] {
		right, ok := t.typeOf(item)
		if !isColumn || !ok || !t.Dialect.ComparesAlike(left, right) {
			return nil
		}
		each = append(each, bound.Equal(c.Args[0], item))
	}
	return each
}

// expressionSearch takes apart an equality between an expression of one side's columns and a column of the other. SQLite gives the
// expression's values the column's affinity, and so does not use an index on the expression. A unary + takes the affinity away.
func expressionSearch(c *bound.Term, side func(*bound.Term) bool) (expression, column *bound.Term) {
	if c.Op != syntax.Equal {
		return nil, nil
	}
	isForeign := func(part *bound.Term) bool {
		return part.Kind == bound.Element || part.Kind == bound.ClockTerm || part.Kind == bound.ColumnTerm && !side(part)
	}
	for i, arg := range c.Args {
		other := c.Args[1-i]
		isBare := arg.Kind == bound.Composite && arg.Op != syntax.Cast && arg.Op != syntax.Collate
		if isBare && arg.Has(side) && !arg.Has(isForeign) && other.Kind == bound.ColumnTerm && !side(other) {
			return arg, other
		}
	}
	return nil, nil
}

// defeatsIndex reports whether SQLite can use no index for a condition, because it has to convert an expression's values.
func (t *Solver) defeatsIndex(c *bound.Term, side func(*bound.Term) bool) bool {
	expression, column := expressionSearch(c, side)
	return t.Dialect == query.SQLite && expression != nil && t.classOf(column) != anyClass && !t.ConvertsNothing(column, expression)
}

// ConvertsNothing reports whether a column's affinity in SQLite leaves all values of an expression as they are.
func (t *Solver) ConvertsNothing(column, expression *bound.Term) bool {
	return column.Kind == bound.ColumnTerm && t.classOf(column) != anyClass && t.classOf(column) == t.classOf(expression)
}

// A class says what the values of a term can be in SQLite.
type class uint8

// A value of textClass is never a number, and one of numberClass is never the text of a number.
const (
	anyClass class = iota
	textClass
	numberClass
)

var (
	textCall   = regexp.MustCompile(`(?i)^[\s(]*(lower|upper|[lr]?trim|substr|substring|date|time|datetime|strftime|printf|format|hex)\s*\(`)
	numberCall = regexp.MustCompile(`(?i)^[\s(]*(abs|round|length|instr|unixepoch|julianday)\s*\(`)
)

func (t *Solver) classOf(term *bound.Term) class {
	stored, isColumn := t.typeOf(term)
	joinsBy := func(operators ...string) bool {
		isOther := func(piece string) bool { return !slices.Contains(operators, strings.Trim(piece, "() \t\r\n")) }
		return term.Op == syntax.Transform && len(term.Args) > 1 && !slices.ContainsFunc(term.Pieces[1:len(term.Args)], isOther)
	}
	switch {
	case isColumn && t.Dialect.ComparesAlike(stored, model.Type{Name: "TEXT"}):
		return textClass
	case isColumn && t.Dialect.ComparesAlike(stored, model.Type{Name: "NUMERIC"}):
		return numberClass
	case term.Kind != bound.Composite:
		return anyClass
	case len(term.Choices) > 0:
		first := t.classOf(term.Args[term.Choices[0]])
		if slices.ContainsFunc(term.Choices, func(i int) bool { return t.classOf(term.Args[i]) != first }) {
			return anyClass
		}
		return first
	case textCall.MatchString(term.Pieces[0]), joinsBy("||"):
		return textClass
	case numberCall.MatchString(term.Pieces[0]), joinsBy("+", "-", "*", "/", "%"):
		return numberClass
	}
	return anyClass
}
