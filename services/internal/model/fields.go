package model

import (
	"cmp"
	"maps"
	"slices"
	"strings"
)

// Container is the column that stands for a child level in its parent.
func (l Level) Container() Column {
	family := Array
	switch {
	case l.IsSingleValue():
		family = Dynamic // Only the level's statement tells its type.
	case l.Cardinality == One:
		family = Object
	}
	return Column{Name: cmp.Or(l.Path, l.Name), Type: Type{Name: string(family), Family: family}, Nullable: true}
}

// IsSingleValue reports whether a child level becomes one column's value in its parent, and so neither an array nor an object.
func (l Level) IsSingleValue() bool { return l.Cardinality == One && l.Value != "" }

// WritesFlatRows reports whether each field of the root goes into a column of its own, which cannot hold an array or an object.
func (e *Entity) WritesFlatRows(target *TargetKind) bool {
	return !target.HoldsDocuments() && e.Destination.DocumentColumn == ""
}

// AdoptRootFields moves the Fields of the root level to the entity's own, which is where they are stored. It returns an issue for
// each label that both have.
func (e *Entity) AdoptRootFields() (issues []Issue) {
	given := e.Model.Root.Fields
	e.Model.Root.Fields = nil
	if len(given) == 0 {
		return nil
	}
	fields := maps.Clone(given)
	for _, label := range slices.Sorted(maps.Keys(e.Fields)) {
		if _, twice := fields[label]; twice {
			issues = append(issues, InvalidDefinition.Issue("the fields of the entity and those of its root level both name %.130q", label).
				WithHint("They mean the same. Keep one of them."))
		}
		fields[label] = e.Fields[label]
	}
	e.Fields = fields
	return issues
}

// Mappable returns everything that an entity can map to fields: the given columns of its root, and then its child levels.
func (e *Entity) Mappable(columns []Column) []Column {
	mappable := slices.Clone(columns)
	for _, child := range e.Model.Root.Children {
		mappable = append(mappable, child.Container())
	}
	return mappable
}

// A MappedField is a column or child level that reaches the target.
type MappedField struct {
	From Column
	Name string
	// ChosenType is empty unless the entity chooses one.
	ChosenType string
}

// MappedFields are the fields that the entity writes, given the columns of its root. Static fields are not among them.
func (e *Entity) MappedFields(columns []Column) []MappedField {
	var fields []MappedField
	for _, column := range e.Mappable(columns) {
		if mapping := e.Fields[column.Name]; !mapping.Drop {
			fields = append(fields, MappedField{From: column, Name: cmp.Or(mapping.Name, column.Name), ChosenType: mapping.Type})
		}
	}
	return fields
}

// JSONString is the only type that a field can be converted to on a document target.
const JSONString = "string"

// CanBeWrittenAs reports whether a family's values can have a chosen type inside a document. The empty type is no choice.
func (f Family) CanBeWrittenAs(chosen string) bool {
	natural := f.JSONType()
	if chosen == "" || strings.EqualFold(chosen, natural) {
		return true
	}
	return strings.EqualFold(chosen, JSONString) && f != Array && f != Object || f == ""
}

// JSONType returns the JSON type of a family's values on a document target. It is empty if the type varies from value to value.
func (f Family) JSONType() string {
	switch f {
	case Boolean, Array, Object:
		return string(f)
	case Integer, Decimal, Float:
		return "number"
	case JSON, Dynamic, "":
		return ""
	}
	return JSONString
}
