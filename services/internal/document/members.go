package document

import (
	"encoding/json"
	"slices"
	"strings"

	"github.com/rootstream/rootstream/services/internal/model"
)

// A Member is one field of an object in a body. It is a static field if it has neither Column, Child nor Members.
type Member struct {
	Name   string
	Column *model.Column
	Child  *Shape
	// Members are the fields of an object that nestLabels has made.
	Members []Member

	prefix []byte // ,"name":
	shaped shapedColumn
	child  int // the index of Child among its parent's Children
	static json.RawMessage
}

// nest moves the fields with dots in their names into objects, and reports whether there are any. An object stands where its
// first field would have stood. A name that cannot be nested stays as it is, and Check reports it.
func nest(fields []Member) (members []Member, nests bool) {
	names := map[string]bool{}
	for _, field := range fields {
		names[field.Name] = true
	}
	for _, field := range fields {
		path := strings.Split(field.Name, ".")
		if _, blocked := blockedBy(field.Name, names); blocked || hasEmptyPart(field.Name) {
			path = []string{field.Name}
		}
		nests = nests || len(path) > 1
		members = insert(members, path, field)
	}
	return members, nests
}

func insert(members []Member, path []string, field Member) []Member {
	if len(path) == 1 {
		field.Name = path[0]
		return append(members, field)
	}
	i := slices.IndexFunc(members, func(m Member) bool { return m.Name == path[0] })
	if i < 0 {
		i = len(members)
		members = append(members, Member{Name: path[0]})
	}
	members[i].Members = insert(members[i].Members, path[1:], field)
	return members
}

// hasEmptyPart reports whether a name begins or ends with a dot, or has two in a row.
func hasEmptyPart(name string) bool {
	return strings.Contains(name, ".") && slices.Contains(strings.Split(name, "."), "")
}

// blockedBy finds a field that has the name of an object which a dotted name needs, as "a" has for "a.b".
func blockedBy(name string, names map[string]bool) (field string, found bool) {
	for i := range len(name) {
		if name[i] == '.' && names[name[:i]] {
			return name[:i], true
		}
	}
	return "", false
}

// pathOf gives the names that lead to the member that a column is written as, or nil if it is not written.
func pathOf(members []Member, label string) []string {
	for _, m := range members {
		if m.Column != nil && m.Column.Name == label {
			return []string{m.Name}
		}
		if below := pathOf(m.Members, label); below != nil {
			return append([]string{m.Name}, below...)
		}
	}
	return nil
}

// valueAt gives the JSON at a path of names in an object, or nil.
func valueAt(object map[string]json.RawMessage, path []string) []byte {
	if len(path) == 0 {
		return nil
	}
	for _, name := range path[:len(path)-1] {
		object = decodeOrNil[map[string]json.RawMessage](object[name])
	}
	return object[path[len(path)-1]]
}
