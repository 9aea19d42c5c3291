package solver

import (
	"regexp"
	"slices"
	"strings"

	"github.com/rootstream/rootstream/services/internal/query"
	"github.com/rootstream/rootstream/services/internal/query/bound"
	"github.com/rootstream/rootstream/services/internal/query/syntax"
)

// A GIN index finds the jsonb arrays that contain another, and people unnest them. So an equality with the text of an element, or of
// an element's field, is repeated as containment. An equality with a cast of that text is not: '05' and '5' give the same number.

// A JSONSearch looks for a text among the elements of a jsonb array.
type JSONSearch struct {
	Array *bound.Term
	// Patterns is an array of jsonb. An array that has the text contains one of them.
	Patterns *bound.Term
}

// Condition is the form that an index serves.
func (s *JSONSearch) Condition() *bound.Term {
	return bound.Compose(syntax.Test, true, "? @> ANY (?)", s.Array, s.Patterns)
}

// patternsOf gives the Patterns for a text, which may be that of a string, or of a number or a truth value. It may also be that of an
// array, an object or a very long number. Those get the empty array, which every array contains. field is nil for the element itself.
func patternsOf(text, field *bound.Term) *bound.Term {
	const (
		isScalar = `'^(-{0,1}(0|[1-9][0-9]{0,99})([.][0-9]{1,99}){0,1}|true|false)$'`
		isOther  = `'^([[{]|[-.0-9]{100})'`
	)
	holding := func(value string) *bound.Term {
		if field == nil {
			return bound.Compose(syntax.Value, false, "jsonb_build_array("+value+")", text)
		}
		return bound.Compose(syntax.Value, false, "jsonb_build_array(jsonb_build_object(?, "+value+"))", field, text)
	}
	return bound.Compose(syntax.Value, false, "ARRAY[?, CASE WHEN ? ~ "+isScalar+" THEN ? WHEN ? ~ "+isOther+" THEN '[]'::jsonb END]",
		holding("?::text"), text, holding("?::text::jsonb"), text)
}

var castToText = regexp.MustCompile(`(?i)(::|\bas)\s*(text|varchar|character\s+varying)[\s)]*$`)

// JSONSearchOf takes apart an equality between a text and an element of one side's jsonb, or gives nil.
func (t *Solver) JSONSearchOf(c *bound.Term, side func(*bound.Term) bool) *JSONSearch {
	if t.Dialect != query.Postgres || c.Op != syntax.Equal {
		return nil
	}
	for i, arg := range c.Args {
		text := c.Args[1-i]
		element, field := elementText(arg)
		if element == nil || text.Has(side) || !t.isExactText(text) || !isJSONPath(element.Args[0].Args[0], side) {
			continue
		}
		if all := patternsOf(text, field); all != nil {
			return &JSONSearch{Array: element.Args[0].Args[0], Patterns: all}
		}
	}
	return nil
}

// elementText takes apart the text of an element, or element ->> 'field'. The element is nil for any other term.
func elementText(term *bound.Term) (element, field *bound.Term) {
	isElementOf := func(term *bound.Term, function string) bool {
		return term.Kind == bound.Element && term.Column.Index == 0 && term.Column.Source.Function.Name == function &&
			len(term.Args[0].Args) == 1
	}
	if isElementOf(term, "jsonb_array_elements_text") {
		return term, nil
	}
	if operatorOf(term) != "->>" || !isElementOf(term.Args[0], "jsonb_array_elements") {
		return nil, nil
	}
	// A view's definition has the name as 'field'::text.
	if field = term.Args[1]; field.Kind != bound.Constant || !fieldName.MatchString(field.Pieces[0]) {
		return nil, nil
	}
	return term.Args[0], field
}

var fieldName = regexp.MustCompile(`^'[^']*'(::text)?$`)

// operatorOf gives the operator between a term's two arguments, or else nothing.
func operatorOf(term *bound.Term) string {
	if term.Kind != bound.Composite || len(term.Args) != 2 {
		return ""
	}
	return strings.Trim(term.Pieces[1], "() \t\r\n")
}

// isJSONPath reports whether a term is a column of one side, or a part of one that -> picks.
func isJSONPath(term *bound.Term, side func(*bound.Term) bool) bool {
	if operatorOf(term) == "->" {
		return term.Args[1].Kind == bound.Constant && isJSONPath(term.Args[0], side)
	}
	return side(term) && term.Column.Source.IsTable()
}

// isExactText reports whether a term is a text that equals only itself: a column, or a column's cast.
func (t *Solver) isExactText(term *bound.Term) bool {
	isCast := term.Op == syntax.Cast && term.Kind == bound.Composite && castToText.MatchString(term.Pieces[1])
	if isCast {
		term = term.Args[0]
	}
	stored, isColumn := t.typeOf(term)
	unsized, _, _ := strings.Cut(stored.Name, "(")
	return isColumn && t.Dialect.GroupsExactly(stored) && (isCast || slices.Contains([]string{"text", "character varying"}, unsized))
}
