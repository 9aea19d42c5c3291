package document

import "github.com/rootstream/rootstream/services/internal/model"

// A Node gives the type of one value of a body, and of everything inside that value. Any value may also be null or left out.
type Node struct {
	// Name is the field that holds the value. It is empty for the body itself and for the items of an array.
	Name string
	// Type has the family Text if the mapping writes the value as a string, whatever its column is.
	Type model.Type
	// Members are the fields of an object, in order.
	Members []Node
	// Item describes the items of a MANY level. It is nil for a database's own array, whose Type names the type of its items.
	Item *Node
}

var (
	objectType = model.Type{Name: "object", Family: model.Object}
	arrayType  = model.Type{Name: "array", Family: model.Array}
	stringType = model.Type{Name: "text", Family: model.Text}
)

// Outline describes the whole body, at every level.
func (l *Layout) Outline() Node { return l.Root.outline() }

// outline describes what one row of the level becomes.
func (s *Shape) outline() Node {
	if s.Value != nil {
		return Node{Type: writtenType(s.Value, s.columns[0])}
	}
	return Node{Type: objectType, Members: outlineMembers(s.Members)}
}

func outlineMembers(members []Member) []Node {
	nodes := make([]Node, len(members))
	for i, m := range members {
		switch {
		case m.Members != nil:
			nodes[i] = Node{Type: objectType, Members: outlineMembers(m.Members)}
		case m.Column != nil:
			nodes[i] = Node{Type: writtenType(m.Column, m.shaped)}
		case m.Child == nil:
			nodes[i] = Node{Type: staticType(m.static)}
		case m.Child.Level.Cardinality == model.One:
			nodes[i] = m.Child.outline()
		default:
			nodes[i] = Node{Type: arrayType, Item: new(m.Child.outline())}
		}
		nodes[i].Name = m.Name
	}
	return nodes
}

func writtenType(column *model.Column, shaped shapedColumn) model.Type {
	if shaped.quoted && column.Type.Family != model.Text {
		return stringType
	}
	return column.Type
}
