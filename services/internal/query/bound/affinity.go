package bound

import (
	"slices"
	"strings"

	"github.com/rootstream/rootstream/services/internal/model"
	"github.com/rootstream/rootstream/services/internal/query"
	"github.com/rootstream/rootstream/services/internal/query/syntax"
)

// givesText holds SQLite's common functions whose value is always text.
var givesText = WordSet(`date datetime format hex lower ltrim printf replace rtrim strftime substr substring time trim upper`)

// ConvertsToCompare reports whether the columns of a Shared term may be equal only once converted. SQLite converts the value of an
// expression to the affinity of a column or a CAST, so that 2 can equal '2'.
func (t *Term) ConvertsToCompare() bool {
	var m makings
	for _, arg := range t.Args {
		if arg.Kind == ColumnTerm && arg.Column.Source.Dialect == query.SQLite {
			m.addColumn(arg.Column)
		}
	}
	if slices.ContainsFunc(m.stored, func(t model.Type) bool { return !query.SQLite.ComparesAlike(t, m.stored[0]) }) {
		return true
	}
	converts := m.stored != nil || slices.ContainsFunc(m.computed, func(t *Term) bool { return t != nil && t.Op == syntax.Cast })
	allText := (m.stored == nil || m.stored[0].Family == model.Text) && !slices.ContainsFunc(m.computed, mayNotBeText)
	return m.computed != nil && converts && !allText
}

// AffinityOfCast gives the type of the CAST from which SQLite passes an affinity on to the output. It is empty if there is none.
func (o *Output) AffinityOfCast() string {
	switch {
	case o == nil, o.Block.Dialect != query.SQLite:
		return ""
	case o.Branches != nil:
		return o.Branches[0].AffinityOfCast()
	case o.Column.Source != nil && !o.Column.Source.Recurs:
		return o.Column.Output().AffinityOfCast()
	}
	return o.Block.affinityOfCast(o.Expr)
}

func (b *Block) affinityOfCast(e syntax.Expr) string {
	switch e := e.(type) {
	case *syntax.Operation:
		if e.Op == syntax.Cast {
			return e.Type
		}
		if e.Op == syntax.Collate {
			return b.affinityOfCast(e.Args[0])
		}
	case *syntax.Subquery:
		if e.Kind == syntax.Scalar {
			return Column{Source: b.SubquerySources[e]}.Output().AffinityOfCast()
		}
	}
	return ""
}

func mayNotBeText(t *Term) bool {
	if t == nil || t.Kind != Composite {
		return true
	}
	name, _, _ := strings.Cut(t.Pieces[0], "(")
	return !givesText[strings.ToLower(strings.TrimSpace(name))]
}

// makings are where some values come from: the types of tables' columns, and the terms of the values that are computed.
type makings struct {
	stored   []model.Type
	computed []*Term
}

func (m *makings) addColumn(c Column) {
	switch {
	case c.Source.IsTable():
		m.stored = append(m.stored, c.Stored().Type)
	case c.Output() != nil && !c.Source.Recurs:
		m.addOutput(c.Output())
	}
}

func (m *makings) addOutput(o *Output) {
	switch t := o.Term; {
	case o.Branches != nil:
		for _, branch := range o.Branches {
			m.addOutput(branch)
		}
	case t != nil && t.Kind == ColumnTerm:
		m.addColumn(t.Column)
	case t != nil && t.Shared:
		m.addColumn(t.Args[0].Column)
	default:
		m.computed = append(m.computed, t)
	}
}
