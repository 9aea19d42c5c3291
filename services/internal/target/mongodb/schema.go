package mongodb

import (
	"github.com/rootstream/rootstream/services/internal/document"
	"github.com/rootstream/rootstream/services/internal/model"
	"github.com/rootstream/rootstream/services/internal/query"
	"github.com/rootstream/rootstream/services/internal/target"
	"github.com/rootstream/rootstream/services/internal/target/sqlvalue"
)

// A schema says which BSON type a value gets. The schema of an array is that of its items.
type schema struct {
	family model.Family
	// upperCase is set for a UUID whose database prints it in capitals.
	upperCase bool
	members   map[string]*schema
}

// untyped is the schema of a value that no column describes, such as one inside a JSON column.
var untyped = &schema{family: model.Dynamic}

func schemaOf(source query.Dialect, value document.Node) *schema {
	s := &schema{family: scalarType(source, value).Family, upperCase: source == query.TSQL}
	if members := itemOf(value).Members; members != nil {
		s.members = make(map[string]*schema, len(members))
		for _, member := range members {
			s.members[member.Name] = schemaOf(source, member)
		}
	}
	return s
}

// scalarType returns the type of a value, or of its items if it is an array.
func scalarType(source query.Dialect, value document.Node) model.Type {
	t := itemOf(value).Type
	if t.Family == model.Array {
		return sqlvalue.SourceType(source, t).Items().Type
	}
	return t
}

func (s *schema) member(name []byte) *schema {
	if member := s.members[string(name)]; member != nil {
		return member
	}
	return untyped
}

func isDate(family model.Family) bool {
	return family == model.Date || family == model.DateTime || family == model.DateTimeOffset
}

// holdsDates reports whether the field with this path may hold a Date.
func holdsDates(spec target.Spec, wanted string) (holds bool) {
	eachField(spec.Outline(), "", func(path string, field document.Node) {
		holds = holds || path == wanted && isDate(scalarType(spec.Source, field).Family)
	})
	return holds
}

// warnOfText names the fields whose declared types allow values that their BSON types cannot hold.
func warnOfText(spec target.Spec) (issues []model.Issue) {
	const millisecondDigits = 3
	eachField(spec.Outline(), "", func(path string, field document.Node) {
		t := scalarType(spec.Source, field)
		warn := func(values, cure string) {
			issues = append(issues, model.TargetColumnAsText.Issue("the field %.130q is a %s, and %s is stored as text", path, t.Name, values).
				WithHint("For one type in every document, %s in the SELECT, or give the field the type string.", cure))
		}
		switch {
		case t.Family == model.DateTimeOffset && spec.Source == query.TSQL:
			warn("a value with an offset, or finer than a millisecond,", "convert it to UTC and to milliseconds")
		case isDate(t.Family) && t.Scale > millisecondDigits:
			warn("a value finer than a millisecond", "cast it to milliseconds")
		case t.Family == model.Decimal && t.Precision > decimalDigits:
			warn("a value with more than 34 digits", "cast it to 34 digits")
		}
	})
	return issues
}
