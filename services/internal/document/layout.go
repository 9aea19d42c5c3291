package document

import (
	"cmp"
	"encoding/json"
	"slices"
	"strings"
	"sync"

	"github.com/rootstream/rootstream/services/internal/model"
	"github.com/rootstream/rootstream/services/internal/query"
)

// A Layout is the form of an entity's documents: their ids and their fields.
type Layout struct {
	IDs
	// Fields are the root's fields, in order. One that nestLabels moves into an object has its dotted name.
	Fields []Field
	// KeyFields name the fields that hold the root key.
	KeyFields []string
	// Root is the tree of levels that a body is made from.
	Root *Shape

	// keyPaths holds, for each of KeyFields, the names that lead to it in a body.
	keyPaths [][]string
	// recycled holds the Rows that Recycle was given.
	recycled sync.Pool
}

// A Field is a field of the root, under its name in the target.
type Field struct {
	model.Column
	// Label names the result column or the child path that the field comes from. It is empty for a static field.
	Label string
	// TargetType is the type that the user chose for it, if any.
	TargetType string
	// Nested is set for a child level, unless that is a single value.
	Nested bool
}

// NewLayout works out the layout of an entity's documents on a target of this kind.
func NewLayout(entity *model.Entity, plan *query.Plan, target *model.TargetKind) *Layout {
	sh := shaper{entity: entity, target: target, flat: entity.WritesFlatRows(target)}
	l := &Layout{
		IDs:  NewIDs(plan.KeyColumns(), entity.Destination.KeyMapping, target),
		Root: sh.shape(&plan.Root, &entity.Model.Root, nil),
	}
	l.addFields(entity, "", l.Root.Members)
	for _, column := range l.key {
		l.KeyFields = append(l.KeyFields, cmp.Or(mappingOf(entity.Fields, column.Name).Name, column.Name))
		l.keyPaths = append(l.keyPaths, pathOf(l.Root.Members, column.Name))
	}
	return l
}

// Nests reports whether nestLabels has moved some of Fields into objects.
func (l *Layout) Nests() bool { return l.Root.nests }

// addFields lists some of the root's members. The prefix is the dotted name of the object that they are in.
func (l *Layout) addFields(entity *model.Entity, prefix string, members []Member) {
	for _, m := range members {
		var field Field
		switch {
		case m.Members != nil:
			l.addFields(entity, prefix+m.Name+".", m.Members)
			continue
		case m.Column != nil:
			field = Field{Column: *m.Column, Label: m.Column.Name, TargetType: mappingOf(entity.Fields, m.Column.Name).Type}
		case m.Child != nil:
			field = fieldOfChild(m.Child)
			field.TargetType = mappingOf(entity.Fields, field.Label).Type
		default:
			field.Type, field.Nullable = staticType(m.static), string(m.static) == Null
		}
		field.Name = prefix + m.Name
		l.Fields = append(l.Fields, field)
	}
}

func fieldOfChild(child *Shape) Field {
	field := Field{Label: child.Level.Path, Nested: true}
	field.Nullable = true
	switch {
	case child.Level.Cardinality != model.One:
		field.Type = model.Type{Name: "array", Family: model.Array}
	case child.Value == nil:
		field.Type = model.Type{Name: "object", Family: model.Object}
	default:
		field.Type, field.Nested = child.Value.Type, false
	}
	return field
}

func staticType(value json.RawMessage) model.Type {
	switch text := string(value); {
	case text == "true" || text == "false":
		return model.Type{Name: "boolean", Family: model.Boolean}
	case text == Null || strings.HasPrefix(text, `"`):
		return model.Type{Name: "text", Family: model.Text}
	case !strings.ContainsAny(text, ".eE") && len(text) < 19:
		return model.Type{Name: "bigint", Family: model.Integer, Precision: 19}
	}
	return model.Type{Name: "numeric", Family: model.Decimal}
}

// KeyOfBody gives the root key that a stored body holds, if it holds one.
func (l *Layout) KeyOfBody(body []byte) (model.Key, bool) {
	fields := Fields(body)
	if fields == nil {
		return "", false
	}
	values := make([][]byte, len(l.KeyFields))
	texts := make([]string, len(l.KeyFields))
	for i, path := range l.keyPaths {
		values[i] = valueAt(fields, path)
		if !isKeyValue(values[i]) {
			return "", false
		}
		texts[i] = model.Value(values[i]).Text()
	}
	if slices.ContainsFunc(l.key, func(c model.Column) bool { return c.Type.Family == model.Dynamic }) {
		return model.NewKey(values...) // only the body knows whether it is 7 or "7"
	}
	return l.KeyOfTexts(texts)
}

// isKeyValue reports whether JSON is a scalar other than null.
func isKeyValue(value []byte) bool {
	return len(value) > 0 && value[0] != '[' && value[0] != '{' && string(value) != Null
}

// Owner gives the root that owns an id, which is the one whose key is in the
// stored body. A body with no key, or with one that renders another id, has no owner.
func (l *Layout) Owner(id string, stored []byte) (model.Key, bool) {
	key, ok := l.KeyOfBody(stored)
	if !ok {
		return "", false
	}
	// A decimal has no trailing zeros in the body but may have them in the id, so such a key cannot be checked against the id.
	hasDecimal := slices.ContainsFunc(l.key, func(c model.Column) bool { return c.Type.Family == model.Decimal })
	return key, hasDecimal || l.ID(key) == id
}
