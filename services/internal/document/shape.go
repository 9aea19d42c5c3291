package document

import (
	"cmp"
	"crypto/sha256"
	"maps"
	"slices"
	"strings"

	"github.com/rootstream/rootstream/services/internal/model"
	"github.com/rootstream/rootstream/services/internal/query"
)

// A Shape describes how one level's rows become JSON.
type Shape struct {
	Level *query.Level
	// Children leaves out the levels that the mapping drops.
	Children []*Shape
	// Members are the fields of an item, in order. A level has none if it has a Value.
	Members []Member
	// Value is the column that stands for each row, or nil if each row is an object.
	Value *model.Column

	// limit is the most items that are kept of each parent, or 0.
	limit     int
	omitEmpty bool
	// nests is set when one of Members is an object that nestLabels has made.
	nests bool
	// columns are the columns that are written, in the order of the body.
	columns []shapedColumn
	// unwritten are the other columns that can tell two rows apart.
	unwritten []shapedColumn
	// afterColumns are the Members that follow the columns, unless the shape nests.
	afterColumns []Member

	itemKey []int // the indexes of the key's columns, without the parent link
	match   []int // the indexes of the columns that the level's rows are looked up by
	given   []int // the indexes of the parent's columns that supply the values for match
}

type shapedColumn struct {
	index   int
	prefix  []byte // what goes before the value, which is usually ,"name":
	decimal bool
	quoted  bool
	untyped bool // the value is unwrapped from its AppendTyped pair
}

// separator comes before each value in a list that is split again later. JSON never holds this byte.
var separator = []byte{0}

// A shaper makes the shapes of an entity's levels.
type shaper struct {
	entity *model.Entity
	target *model.TargetKind
	// flat is set if each top-level field goes into a column of its own.
	flat bool
}

// shape makes the shape of a level and of those below it. The parent is nil for the root.
func (sh shaper) shape(level *query.Level, definition *model.Level, parent *query.Level) *Shape {
	s := &Shape{Level: level, omitEmpty: level.EmptyArray == model.EmptyOmit && !sh.flat}
	s.findKeys(parent)
	fields, value := sh.entity.Fields, -1
	if parent != nil {
		fields, s.limit = definition.Fields, max(definition.Limit, 0)
		if definition.Value != "" {
			value = findColumn(level.Columns, definition.Value)
		}
	}
	inColumns := parent == nil || sh.flat && value >= 0
	if inColumns && sh.needsExact(level) {
		s.Level = new(*level)
		s.Level.Exact = true
	}
	if value >= 0 {
		s.Value = &level.Columns[value]
		s.columns = []shapedColumn{sh.column(s.Level, value, mappingOf(fields, s.Value.Name), inColumns)}
	} else {
		sh.addMembers(s, definition, fields, parent == nil)
	}
	s.findUnwritten(parent == nil)
	return s
}

// needsExact reports whether a level whose values go into a table's columns has to be read in the exact forms (see exact.go).
// A table distinguishes JSON's null from SQL's NULL, so every table target needs them if there is a nullable JSON column.
func (sh shaper) needsExact(level *query.Level) bool {
	nullableJSON := slices.ContainsFunc(level.Columns, func(c model.Column) bool { return c.Type.Family == model.JSON && c.Nullable })
	return (sh.target.KeepsExactValues || sh.target.HoldsRows() && nullableJSON) && sh.entity.Destination.DocumentColumn == ""
}

// column says how a column is written. topLevel is set if it becomes a field that the target knows the type of.
func (sh shaper) column(level *query.Level, index int, mapping model.FieldMapping, topLevel bool) shapedColumn {
	t := level.Columns[index].Type
	return shapedColumn{
		index:   index,
		decimal: t.Family == model.Decimal && (!level.Exact || t.Name != UnsizedNumeric),
		untyped: t.Family == model.Dynamic && (!topLevel || sh.target.KeepsExactValues || !sh.target.HoldsRows()),
		quoted:  strings.EqualFold(mapping.Type, model.JSONString) && (!topLevel || sh.target.HoldsDocuments()),
	}
}

// addMembers gives a shape its columns in statement order, its child levels in declared order, and the root its static fields.
func (sh shaper) addMembers(s *Shape, definition *model.Level, fields map[string]model.FieldMapping, root bool) {
	level := s.Level
	for i, column := range level.Columns {
		if mapping := mappingOf(fields, column.Name); !mapping.Drop && !slices.Contains(level.Hidden, column.Name) {
			shaped := sh.column(level, i, mapping, root)
			s.Members = append(s.Members, Member{Name: cmp.Or(mapping.Name, column.Name), Column: &level.Columns[i], shaped: shaped})
		}
	}
	columns := len(s.Members)
	for i := range level.Children {
		below := &level.Children[i]
		mapping := mappingOf(fields, below.Path)
		if mapping.Drop {
			continue
		}
		child := sh.shape(below, childCalled(definition, below.Name), level)
		if child.Value != nil && strings.EqualFold(mapping.Type, model.JSONString) && (!root || sh.target.HoldsDocuments()) {
			child.columns[0].quoted = true
		}
		s.Members = append(s.Members, Member{Name: cmp.Or(mapping.Name, below.Path), Child: child, child: len(s.Children)})
		s.Children = append(s.Children, child)
	}
	if root {
		for _, static := range sh.entity.StaticFields {
			s.Members = append(s.Members, Member{Name: static.Name, static: static.Value})
		}
	}
	if sh.entity.Model.Options.NestLabels && !sh.flat {
		s.Members, s.nests = nest(s.Members)
	}
	if !s.nests {
		s.afterColumns = s.Members[columns:]
	}
	s.listColumns(s.Members)
}

// listColumns prepares the members for writing, and lists their columns in the order of the body.
func (s *Shape) listColumns(members []Member) {
	for i := range members {
		m := &members[i]
		m.prefix = append(AppendString([]byte{','}, m.Name), ':')
		if m.Column != nil {
			m.shaped.prefix = m.prefix
			if s.nests {
				m.shaped.prefix = separator
			}
			s.columns = append(s.columns, m.shaped)
		}
		s.listColumns(m.Members)
	}
}

func (s *Shape) findKeys(parent *query.Level) {
	level := s.Level
	for _, match := range level.Match {
		s.match = append(s.match, findColumn(level.Columns, match.Column.Name))
		if parent != nil {
			s.given = append(s.given, findColumn(parent.Columns, match.Given.Name))
		}
	}
	for _, label := range level.Key {
		if i := findColumn(level.Columns, label); !slices.Contains(s.match, i) {
			s.itemKey = append(s.itemKey, i)
		}
	}
}

// findUnwritten lists the columns that become no field and still tell rows apart. A column that the root drops does so only if
// a child level is linked by it. Rows that differ in no other column give the same document, so they do not conflict.
func (s *Shape) findUnwritten(root bool) {
	if !root && s.keepsRepeats() {
		return
	}
	for i, column := range s.Level.Columns {
		written := slices.ContainsFunc(s.columns, func(c shapedColumn) bool { return c.index == i })
		links := slices.ContainsFunc(s.Children, func(child *Shape) bool { return slices.Contains(child.given, i) })
		if !written && (!root || links) {
			s.unwritten = append(s.unwritten, shapedColumn{index: i, prefix: separator, decimal: column.Type.Family == model.Decimal})
		}
	}
}

// keepsRepeats reports whether a child level is an array in which every row is an item, because it has no key.
func (s *Shape) keepsRepeats() bool { return len(s.Level.Key) == 0 && s.Level.Cardinality != model.One }

// childCalled finds the definition of a child level. It is empty if the plan has a level that the definition lacks.
func childCalled(parent *model.Level, name string) *model.Level {
	if i := slices.IndexFunc(parent.Children, func(l model.Level) bool { return l.Name == name }); i >= 0 {
		return &parent.Children[i]
	}
	return &model.Level{}
}

func mappingOf(fields map[string]model.FieldMapping, label string) model.FieldMapping {
	if mapping, ok := fields[label]; ok {
		return mapping
	}
	for _, name := range slices.Sorted(maps.Keys(fields)) {
		if strings.EqualFold(name, label) {
			return fields[name]
		}
	}
	return model.FieldMapping{}
}

// appendColumns appends some of a row's values, each after its prefix.
func appendColumns(dst []byte, columns []shapedColumn, values [][]byte) []byte {
	for _, column := range columns {
		value := values[column.index]
		if column.decimal {
			value = TrimDecimal(value)
		} else if column.untyped {
			_, value = SplitTyped(value)
		}
		dst = append(dst, column.prefix...)
		if column.quoted && value[0] != '"' && string(value) != Null {
			dst = AppendString(dst, value)
		} else {
			dst = append(dst, value...)
		}
	}
	return dst
}

// longUnwritten is the size above which a row's unwritten values are held as their hash.
const longUnwritten = 256

// appendUnwritten appends bytes that are equal for two rows only if their unwritten columns are.
func (s *Shape) appendUnwritten(dst []byte, values [][]byte) []byte {
	start := len(dst)
	dst = appendColumns(dst, s.unwritten, values)
	if len(dst)-start <= longUnwritten {
		return dst
	}
	hash := sha256.Sum256(dst[start:])
	return append(dst[:start], hash[:]...)
}
