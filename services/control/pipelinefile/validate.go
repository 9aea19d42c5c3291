package pipelinefile

import (
	"reflect"
	"slices"
	"strings"

	"github.com/rootstream/rootstream/services/internal/lists"
	"github.com/rootstream/rootstream/services/internal/model"
	"github.com/rootstream/rootstream/services/internal/query"
)

// reportRule reports a broken rule, unless the value at p or a value that contains it is already settled.
func (d *decoder) reportRule(p path, issue model.Issue) {
	for i := range len(p) + 1 {
		if d.settled[p[:i].String()] {
			return
		}
	}
	if len(d.issues) < maxIssues {
		_, at := d.root.find(p)
		d.report(p, at, issue)
	}
}

func (d *decoder) require(p path, value, hint string) {
	if strings.TrimSpace(value) == "" {
		d.reportRule(p, model.InvalidDefinition.Issue("%v is missing", p).WithHint("%s", hint))
	}
}

func (d *decoder) name(kind, name string, p path) {
	if issue := CheckName(kind, name); issue != nil && name != "" {
		d.reportRule(p, *issue)
	}
}

// validate applies the rules that go beyond the type of one value, such as required fields and unique names.
func (d *decoder) validate(f *File) {
	var top path
	d.require(top.field("pipeline"), f.Pipeline, "Name the pipeline: `pipeline: shop`.")
	d.name("pipeline", f.Pipeline, top.field("pipeline"))
	source, target := top.field("source"), top.field("target")
	d.require(source.field("type"), string(f.Source.Type), "Write "+oneOf(texts(d.connectors.SourceTypes()))+".")
	urlHint := "Give the driver's connection string, or the path of a database file."
	if d.kinds.source != nil {
		urlHint = d.kinds.source.URL.Hint
	}
	d.require(source.field("url"), f.Source.URL, urlHint)
	d.require(target.field("type"), string(f.Target.Type), "Write "+oneOf(texts(d.connectors.TargetTypes()))+".")
	d.checkConnection(f.Target, target)

	names := lists.Map(f.Entities, func(e Entity) string { return e.Name })
	d.distinct(names, func(i int) path { return top.field("entities").item(i).field("name") })
	for i := range f.Entities {
		d.entity(&f.Entities[i], top.field("entities").item(i))
	}
	for i, schedule := range f.Schedules {
		d.schedule(schedule, top.field("schedules").item(i), names)
	}
}

func (d *decoder) distinct(names []string, at func(int) path) {
	seen := make(map[string]bool, len(names))
	for i, name := range names {
		if seen[name] && name != "" {
			d.reportRule(at(i), model.InvalidDefinition.Issue("%v repeats %s", at(i), quoteName(name)).WithHint("Remove or rename one of the two."))
		}
		seen[name] = true
	}
}

func (d *decoder) entity(e *Entity, p path) {
	d.require(p.field("name"), e.Name, "Name the entity.")
	d.name("entity", e.Name, p.field("name"))
	d.name("group", e.Group, p.field("group"))
	switch {
	case e.Root != nil && e.Table != "":
		d.reportRule(p.field("table"), model.InvalidDefinition.Issue("%v has both root and table", p).
			WithHint("Keep root for a Query entity, or table for a table entity. The table to write goes under target."))
	case e.Root != nil:
		d.level(e.Root, p.field("root"), 0)
		for _, field := range []string{"columns", "key", "columnFilter"} {
			if d.given(p.field(field)) {
				d.reportRule(p.field(field), model.InvalidDefinition.Issue("%v is a field of table entities", p.field(field)).
					WithHint("A Query entity has its columns in its statement, and its key under root."))
			}
		}
	case e.Table != "":
		if d.kinds.source != nil {
			d.tableName(d.kinds.source.Dialect, e.Table, p.field("table"))
		}
		if n, _ := d.root.find(p.field("columns")); n != nil && n.kind == list && len(n.items) == 0 {
			d.reportRule(p.field("columns"), model.InvalidDefinition.Issue("%v lists no column", p.field("columns")).
				WithHint("List the columns to replicate, or leave the field out for all of them."))
		}
		d.distinct(e.Columns, p.field("columns").item)
		d.distinct(e.Key, p.field("key").item)
	case !d.settled[p.field("root").String()]:
		d.reportRule(p.field("table"), model.InvalidDefinition.Issue("%v has neither root nor table", p).
			WithHint("Give root, with a query, for a Query entity; or table for a table entity."))
	}
	d.distinct(e.Target.KeyMapping.Keys, p.field("target").field("keyMapping").field("keys").item)
	d.checkDestination(e.Target, p.field("target"))
}

// given reports whether the file has a value at the path.
func (d *decoder) given(p path) bool {
	n, _ := d.root.find(p)
	return n != nil && (n.kind == scalar || len(n.items) > 0 || len(n.pairs) > 0)
}

func (d *decoder) tableName(dialect, text string, p path) {
	if _, err := query.ParseTableName(query.Dialect(dialect), text); err != nil {
		d.reportRule(p, model.InvalidDefinition.Issue("%v: %v", p, err).
			WithHint("Spell it as a statement would: schema.table, with quotes or brackets around a part that needs them."))
	}
}

// warnIfGiven warns of a field that has no effect where it is given.
func (d *decoder) warnIfGiven(p path, where, hint string) {
	if d.given(p) {
		d.reportRule(p, model.InvalidDefinition.Issue("%v means nothing to %s", p, where).WithHint("%s", hint).AsWarning())
	}
}

func (d *decoder) level(l *Level, p path, depth int) {
	d.foldedComments(p.field("query"))
	d.foldedComments(p.field("source").field("query"))
	if l.Source == nil {
		if !d.settled[p.field("source").String()] {
			d.require(p.field("query"), l.Query, "Give the level's SELECT under `query: |`.")
		}
	} else {
		d.require(p.field("source").field("query"), l.Source.Query, "Give the level's SELECT.")
	}
	if l.Source != nil && l.Query != "" {
		d.reportRule(p.field("source"), model.InvalidDefinition.Issue("%v has both query and source", p).
			WithHint("Keep one: query is short for `source: {type: Sql, query}`."))
	}
	if depth > 0 {
		d.require(p.field("name"), l.Name, "Name the level. The name is also its field in the document, unless path gives another.")
	} else {
		for _, field := range []string{"path", "parentLink", "orderBy"} {
			d.warnIfGiven(p.field(field), "the root level", "Remove it, or move it to a child level.")
		}
		d.warnIfGiven(p.field("emptyArray"), "the root level", "Set it on a child level, or for all of them under options.")
	}
	d.distinct(l.Key, p.field("key").item)
	for i, link := range l.ParentLink {
		const hint = "Write {childColumn: label, parentColumn: label}, or the label alone if both levels have it."
		d.require(p.field("parentLink").item(i).field("childColumn"), link.ChildColumn, hint)
		d.require(p.field("parentLink").item(i).field("parentColumn"), link.ParentColumn, hint)
	}
	for i, order := range l.OrderBy {
		d.require(p.field("orderBy").item(i).field("column"), order.Column, "Write {column: label, descending: true}, or the label alone.")
	}
	for i := range l.Children {
		d.level(&l.Children[i], p.field("children").item(i), depth+1)
	}
}

func (d *decoder) schedule(s Schedule, p path, entities []string) {
	d.require(p.field("entity"), s.Entity, "Name an entity of this file.")
	d.require(p.field("task"), string(s.Task), "Write "+oneOf(enumerations[reflect.TypeOf(s.Task)])+".")
	d.require(p.field("cron"), s.Cron, model.CronHint)
	if len(d.issues) < maxIssues && !slices.Contains(entities, s.Entity) {
		issue := model.InvalidDefinition.Issue("%v names no entity of this file", p.field("entity")).WithHint("Name an entity of this file.")
		if best, alike := nearest(s.Entity, entities); alike {
			issue = issue.WithHint("Did you mean %s?", best)
		}
		d.reportRule(p.field("entity"), issue)
	}
	if _, err := model.ParseCron(s.Cron); err != nil {
		d.reportRule(p.field("cron"), model.InvalidDefinition.Issue("%v %v", p.field("cron"), err).WithHint(model.CronHint))
	}
}
