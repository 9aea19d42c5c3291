package edit

import (
	"cmp"
	"fmt"
	"maps"
	"slices"

	"github.com/rootstream/rootstream/services/control/api"
	"github.com/rootstream/rootstream/services/control/examine"
	"github.com/rootstream/rootstream/services/internal/lists"
	"github.com/rootstream/rootstream/services/internal/model"
	"github.com/rootstream/rootstream/services/internal/store"
)

// A difference is what a change does to an entity.
type difference struct {
	changes []string
	// outdates is set when the existing documents differ from what the new definition would write.
	outdates bool
	// halts is set when a person has to choose how the entity goes on.
	halts bool
}

// note records a change, if there is one, and reports whether there is.
func (d *difference) note(changed bool, format string, args ...any) bool {
	if changed {
		d.changes = append(d.changes, fmt.Sprintf(format, args...))
	}
	return changed
}

// outdate is like note, and also records that the change outdates the documents.
func (d *difference) outdate(changed bool, format string, args ...any) {
	d.outdates = d.note(changed, format, args...) || d.outdates
}

// compareEntities compares a candidate with the entity that it replaces.
func compareEntities(c *examine.Candidate, target *model.TargetKind) difference {
	var d difference
	was, now := cmp.Or(c.Followed, &c.Saved.Entity.Definition), &c.Definition
	renamed := d.note(was.Name != now.Name, "renamed from %s", was.Name)
	d.outdates = renamed && target.AppendOnly()
	d.note(was.Group != now.Group, "the group changes")
	if was.Table != nil && now.Table != nil && was.Table.Name == now.Table.Name {
		d.table(was, now, target)
	} else {
		d.outdate(!store.Same(was.Table, now.Table), "the table changes")
		d.level(&was.Model.Root, &now.Model.Root)
		d.stars(was.Model.Stars, now.Model.Stars)
		d.note(was.SchemaChanges != now.SchemaChanges, "schemaChanges changes")
		d.outdate(len(was.Fields)+len(now.Fields) > 0 && !store.Same(was.Fields, now.Fields), "the fields change")
	}
	d.outdate(len(was.StaticFields)+len(now.StaticFields) > 0 && !store.Same(was.StaticFields, now.StaticFields), "the static fields change")
	d.note(!lists.SameSet(was.UntrackedTables, now.UntrackedTables), "the untracked tables change")
	d.note(!lists.SameSet(was.RefreshAllOn, now.RefreshAllOn), "the tables in refreshAllOn change")
	d.note(was.SnapshotOnly != now.SnapshotOnly, "snapshotOnly becomes %t", now.SnapshotOnly)
	hasFlags := len(was.PersonalData)+len(now.PersonalData) > 0
	d.note(hasFlags && !store.Same(was.PersonalData, now.PersonalData), "the personal-data flags change")
	d.note(was.WriteStrategy != now.WriteStrategy, "the write strategy becomes %s", now.WriteStrategy)

	before, after := was.Model.Options, now.Model.Options
	emptyArrayChanges := model.Unless(before.EmptyArray, model.EmptyKeep) != model.Unless(after.EmptyArray, model.EmptyKeep)
	d.outdate(emptyArrayChanges, "the option emptyArray changes")
	d.outdate(before.NestLabels != after.NestLabels, "the option nestLabels becomes %t", after.NestLabels)
	// The documents may have been written from filtered rows or masked values.
	d.outdate(before.AcceptLoginView && !after.AcceptLoginView, "the option acceptLoginView is turned off")
	before.AcceptLoginView = before.AcceptLoginView && after.AcceptLoginView
	before.EmptyArray, before.NestLabels = after.EmptyArray, after.NestLabels
	d.note(!store.Same(before, after), "the options change")

	from, to := was.Destination, now.Destination
	place := target.PlaceName(now)
	otherPlace := place != target.PlaceName(was) && !target.AppendOnly()
	d.outdate(otherPlace || from.DocumentColumn != to.DocumentColumn, "the destination becomes %s", place)
	d.outdate(!store.Same(from.KeyMapping, to.KeyMapping), "the key mapping changes")
	for _, setting := range target.OwnDestination() {
		d.note(!setting.Moves && from.Text(setting.Name) != to.Text(setting.Name), "the target's setting %s changes", setting.Name)
	}
	d.note(from.AcceptPolicy != to.AcceptPolicy, "acceptPolicy becomes %t", to.AcceptPolicy)
	d.note(from.OwnsCollection != to.OwnsCollection || from.CreateTable != to.CreateTable, "ownsCollection or createTable changes")
	d.note(len(d.changes) == 0 && !store.Same(was, now), "the definition is spelled another way")
	return d
}

func (d *difference) level(was, now *model.Level) {
	d.outdate(was.Query != now.Query, "the statement of level %s changes", now.Name)
	d.outdate(!slices.Equal(was.Key, now.Key), "the key of level %s becomes (%s)", now.Name, api.CommaList(now.Key))
	sameShape := was.Path == now.Path && was.Cardinality == now.Cardinality && was.EmptyArray == now.EmptyArray
	sameRows := slices.Equal(was.ParentLink, now.ParentLink) && slices.Equal(was.OrderBy, now.OrderBy)
	d.outdate(!sameShape || !sameRows, "the settings of level %s change", now.Name)
	d.outdate(was.Value != now.Value, "the value of level %s changes", now.Name)
	d.outdate(was.Limit != now.Limit, "the limit of level %s changes", now.Name)
	d.outdate(!maps.Equal(was.Fields, now.Fields), "the fields of level %s change", now.Name)
	nameOf := func(l model.Level) string { return l.Name }
	before, after := lists.Map(was.Children, nameOf), lists.Map(now.Children, nameOf)
	for i, name := range after {
		if at := slices.Index(before, name); at >= 0 {
			d.level(&was.Children[at], &now.Children[i])
		} else {
			d.outdate(true, "level %s is added", name)
		}
	}
	for _, name := range before {
		d.outdate(!slices.Contains(after, name), "level %s is removed", name)
	}
	d.outdate(lists.SameSet(before, after) && !slices.Equal(before, after), "the levels below %s change places", now.Name)
}

// table compares two definitions of one table. A new column, type or key halts the entity, since only a person knows whether
// the target is ready for it. A removed field does not halt it: a target table keeps the column, and documents are marked as
// outdated.
func (d *difference) table(was, now *model.Entity, target *model.TargetKind) {
	halt := func(changed bool, format string, args ...any) bool {
		d.halts = d.note(changed, format, args...) || d.halts
		return changed
	}
	before, after := was.MappedFields(was.Table.Columns), now.MappedFields(now.Table.Columns)
	in := func(fields []model.MappedField, f model.MappedField) int {
		return slices.IndexFunc(fields, func(other model.MappedField) bool { return other.From.Name == f.From.Name && other.Name == f.Name })
	}
	for _, f := range after {
		i := in(before, f)
		if halt(i < 0, "the field %s is added", f.Name) {
			d.outdates = true
			continue
		}
		old := before[i]
		halt(old.From.Type.Name != f.From.Type.Name, "the column %s changes from %s to %s", f.From.Name, old.From.Type.Name, f.From.Type.Name)
		retyped := halt(old.ChosenType != f.ChosenType, "the field %s changes its type", f.Name)
		from, to := old.From.Type.Family, f.From.Type.Family
		storedDifferently := from.JSONType() != to.JSONType() || target.TypesNumbers && from != to
		d.outdates = d.outdates || target.HoldsDocuments() && (retyped || storedDifferently)
	}
	for _, f := range before {
		removed := d.note(in(after, f) < 0, "the field %s is removed", f.Name)
		d.outdates = d.outdates || removed && (target.HoldsDocuments() || now.Destination.DocumentColumn != "")
	}
	if halt(!slices.Equal(was.Table.Key, now.Table.Key), "the key becomes (%s)", api.CommaList(now.Table.Key)) {
		d.outdates = true
	}
	for _, name := range now.Table.Ignored {
		known := slices.Contains(was.Table.Ignored, name) || slices.Contains(examine.NamesOf(was.Table.Columns), name)
		d.note(!known, "the table has the new column %s, which is not replicated", name)
	}
	d.note(was.Table.SchemaChanges != now.Table.SchemaChanges, "schemaChanges changes")
	d.note(!store.Same(was.Table.ColumnFilter, now.Table.ColumnFilter), "the column filter changes")
}

// comparePipelines compares a pipeline with the one that it replaces. What it notes holds no secret.
func comparePipelines(was, now *model.Pipeline) difference {
	var d difference
	d.note(was.Description != now.Description, "the description changes")
	d.note(was.Source == nil && now.Source != nil, "the source is added")
	if a, b := was.Source, now.Source; a != nil {
		elsewhere := !a.SameAddress(b)
		d.outdate(elsewhere, "the source's url points elsewhere")
		d.note(!elsewhere && a.URL != b.URL, "the source's url changes")
		d.note(a.Type != b.Type, "the source's type becomes %s", b.Type)
		d.note(a.EnableCapture != b.EnableCapture, "enableCapture becomes %t", b.EnableCapture)
		d.note(a.Limits != b.Limits, "the source's limits change")
	}
	d.note(was.Target == nil && now.Target != nil, "the target is added")
	if was.Target != nil {
		d.target(was.Target, now.Target)
	}
	return d
}

// target compares two connections to a target. It covers the settings that either of their connectors declares.
func (d *difference) target(was, now *model.Target) {
	elsewhere := !was.SameAddress(now)
	d.outdate(elsewhere, "the target's url points elsewhere")
	d.outdate(was.Type != now.Type, "the target's type becomes %s", now.Type)
	// The bucket is in every entity's fingerprint, even where the target does not read it.
	d.outdate(was.Bucket != now.Bucket, "the target's bucket changes")
	compared := []string{"url", "bucket"}
	credentials := !elsewhere && was.URL != now.URL
	var tuned []string
	for _, setting := range slices.Concat(now.Kind.Connection, was.Kind.Connection) {
		name := setting.Name
		if slices.Contains(compared, name) || was.Text(name) == now.Text(name) {
			continue
		}
		compared = append(compared, name)
		switch {
		case setting.Moves:
			d.outdate(cmp.Or(was.Text(name), setting.Default) != cmp.Or(now.Text(name), setting.Default), "the target's %s changes", name)
		case setting.Secret || setting.Type == model.PathSetting || name == "username":
			credentials = true
		default:
			tuned = append(tuned, name)
		}
	}
	d.note(credentials, "the target's credentials change")
	for _, name := range tuned {
		d.note(true, "the target's %s changes", name)
	}
	sameAgent := *was
	sameAgent.AgentID = now.AgentID
	d.note(len(d.changes) == 0 && sameAgent != *now, "the target's settings are spelled another way")
}

// SameConnections reports whether two pipelines have the same source and the same target.
func SameConnections(a, b *model.Pipeline) bool {
	if (a.Source == nil) != (b.Source == nil) || (a.Target == nil) != (b.Target == nil) {
		return false
	}
	d := comparePipelines(&model.Pipeline{Source: a.Source, Target: a.Target}, &model.Pipeline{Source: b.Source, Target: b.Target})
	return len(d.changes) == 0
}
