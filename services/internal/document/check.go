package document

import (
	"cmp"
	"maps"
	"slices"
	"strings"

	"github.com/rootstream/rootstream/services/internal/lists"
	"github.com/rootstream/rootstream/services/internal/model"
	"github.com/rootstream/rootstream/services/internal/query"
)

// ColumnsOf gives the result columns of a level, or nil if they are not known. Their types may be empty.
type ColumnsOf func(*model.Level) []model.Column

// ColumnsIn gives the columns that a plan has for each level, without the hidden ones. The plan may be nil.
func ColumnsIn(plan *query.Plan) ColumnsOf {
	columns := map[string][]model.Column{}
	var add func(level *query.Level)
	add = func(level *query.Level) {
		hidden := func(c model.Column) bool { return slices.Contains(level.Hidden, c.Name) }
		columns[level.Name] = slices.DeleteFunc(slices.Clone(level.Columns), hidden)
		for i := range level.Children {
			add(&level.Children[i])
		}
	}
	if plan != nil {
		add(&plan.Root)
	}
	return func(level *model.Level) []model.Column { return columns[level.Name] }
}

// CheckLevels finds the mistakes in the settings that shape an entity's levels: value, limit, and the fields of child levels.
func CheckLevels(entity *model.Entity, columnsOf ColumnsOf) []model.Issue {
	root := &entity.Model.Root
	c := checker{entity: entity, level: cmp.Or(root.Name, model.RootName)}
	if root.Value != "" {
		c.add(model.InvalidDefinition.Issue("the root level cannot have a value, since a document is an object").
			WithHint("Remove value, or move it to a child level."))
	}
	if root.Limit != 0 {
		c.add(model.InvalidDefinition.Issue("the root level cannot have a limit, which counts the items of a parent").
			WithHint("Remove limit, or move it to a child level."))
	}
	c.children(root, columnsOf)
	return c.issues
}

// CheckRoot finds the mistakes in the names of the root's fields, given the root's columns.
func CheckRoot(entity *model.Entity, columns []model.Column) []model.Issue {
	c := checker{entity: entity}
	mappable := withContainers(columns, &entity.Model.Root)
	c.mapped(entity.Fields, mappable, "the root")
	names := fieldNames(entity.Fields, mappable)
	for _, static := range entity.StaticFields {
		names = append(names, static.Name)
	}
	c.nesting(names)
	return c.issues
}

type checker struct {
	entity *model.Entity
	// level is the name of the level that is being checked.
	level  string
	issues []model.Issue
}

func (c *checker) add(issue model.Issue) {
	issue.Entity, issue.Level = c.entity.Name, c.level
	c.issues = append(c.issues, issue)
}

func (c *checker) children(parent *model.Level, columnsOf ColumnsOf) {
	for i := range parent.Children {
		level := &parent.Children[i]
		c.level = level.Name
		c.limit(level)
		columns := columnsOf(level)
		if level.Value != "" {
			c.value(level, columns)
		}
		if len(columns) > 0 {
			c.fields(level, withContainers(columns, level))
		}
		c.children(level, columnsOf)
	}
}

func (c *checker) limit(level *model.Level) {
	allowed := model.Ranges["limit"]
	switch {
	case level.Limit < 0 || level.Limit > allowed.Most:
		c.add(model.InvalidDefinition.Issue("the limit of level %s must be from %d to %d", level.Name, allowed.Least, allowed.Most).
			WithHint("Leave limit out to keep every item."))
	case level.Limit > 1 && level.Cardinality == model.One:
		c.add(model.InvalidDefinition.Issue("level %s is ONE, so its limit cannot be %d", level.Name, level.Limit).
			WithHint("Write `limit: 1` for the first row, or remove cardinality for an array."))
	}
}

func (c *checker) value(level *model.Level, columns []model.Column) {
	if len(level.Children) > 0 {
		c.add(model.InvalidDefinition.Issue("level %s has a value, so it has no object to hold the level %s", level.Name, level.Children[0].Name).
			WithHint("Remove value, or join the other level's table in this statement and select the value from it."))
	}
	if len(columns) > 0 && findColumn(columns, level.Value) < 0 {
		c.add(model.InvalidDefinition.Issue("value names %.130q, which level %s does not select", level.Value, level.Name).
			WithHint("It has: %.500s.", namesOf(columns)))
	}
	if mappingOf(level.Fields, level.Value).Drop {
		c.add(model.InvalidDefinition.Issue("fields drops %.130q, which is the value of level %s", level.Value, level.Name).
			WithHint("Remove it from fields. To leave the level out, drop its path in its parent's fields."))
	}
}

func (c *checker) fields(level *model.Level, mappable []model.Column) {
	c.mapped(level.Fields, mappable, "level "+level.Name)
	for _, column := range mappable {
		if mapping := mappingOf(level.Fields, column.Name); !mapping.Drop && !column.Type.Family.CanBeWrittenAs(mapping.Type) {
			c.add(model.MappingFunctionNotSupported.Issue("the field %.130q of level %s cannot be written as %.40q",
				column.Name, level.Name, mapping.Type).
				WithHint("A child level can write a number or a boolean with `type: string`. For anything else, cast in the SELECT."))
		}
	}
	if level.Value != "" {
		return
	}
	names := fieldNames(level.Fields, mappable)
	// Labels that repeat by themselves break a rule of the statement, which is reported as such.
	for i, name := range names {
		if len(level.Fields) > 0 && slices.Contains(names[:i], name) {
			c.add(model.DuplicateLabel.Issue("two fields of level %s are called %.130q", level.Name, name).
				WithHint("Give one of them another name in fields."))
		}
	}
	c.nesting(names)
}

// mapped checks that each entry of fields names another of the things that can be mapped.
func (c *checker) mapped(fields map[string]model.FieldMapping, mappable []model.Column, where string) {
	seen := map[int]bool{}
	for _, name := range slices.Sorted(maps.Keys(fields)) {
		i := findColumn(mappable, name)
		if i < 0 {
			c.add(model.InvalidDefinition.Issue("fields names %.130q, which is no column or child level of %s", name, where).
				WithHint("It has: %.500s.", namesOf(mappable)))
		} else if seen[i] {
			c.add(model.InvalidDefinition.Issue("fields names %.130q twice", mappable[i].Name).WithHint("Keep one of them."))
		}
		seen[i] = true
	}
}

// nesting checks that nestLabels can make objects of the names of one level's fields.
func (c *checker) nesting(names []string) {
	if !c.entity.Model.Options.NestLabels {
		return
	}
	taken := map[string]bool{}
	for _, name := range names {
		taken[name] = true
	}
	for _, name := range names {
		if hasEmptyPart(name) {
			c.add(model.InvalidDefinition.Issue("the field %.130q has a dot with no name beside it, so nestLabels cannot nest it", name).
				WithHint("Give it another label, or rename it in fields."))
		} else if other, blocked := blockedBy(name, taken); blocked {
			c.add(model.DuplicateLabel.Issue("nestLabels needs an object called %.130q for %.130q, and another field has that name", other, name).
				WithHint("Rename one of them, in the statement or in fields. To move %.130q into the object, call it %.130q.", other, other+".value"))
		}
	}
}

// withContainers returns a level's columns, followed by a column for each of its child levels.
func withContainers(columns []model.Column, level *model.Level) []model.Column {
	return slices.Concat(columns, lists.Map(level.Children, model.Level.Container))
}

// fieldNames gives the names under which the columns are written.
func fieldNames(fields map[string]model.FieldMapping, columns []model.Column) (names []string) {
	for _, column := range columns {
		if mapping := mappingOf(fields, column.Name); !mapping.Drop {
			names = append(names, cmp.Or(mapping.Name, column.Name))
		}
	}
	return names
}

func namesOf(columns []model.Column) string {
	return strings.Join(lists.Map(columns, func(c model.Column) string { return c.Name }), ", ")
}
