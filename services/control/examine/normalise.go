package examine

import (
	"bytes"
	"cmp"
	"encoding/json"
	"maps"
	"slices"
	"strings"

	"github.com/rootstream/rootstream/services/control/api"
	"github.com/rootstream/rootstream/services/internal/lists"
	"github.com/rootstream/rootstream/services/internal/model"
	"github.com/rootstream/rootstream/services/internal/query"
)

// normalise checks the settings that do not depend on the source's columns. It puts them in canonical form, so that
// definitions that mean the same are equal.
func (c *Candidate) normalise(target *model.TargetKind) {
	d := &c.Definition
	d.Group = model.Unless(d.Group, model.DefaultGroup)
	if d.Group != "" {
		c.AddIssues(api.CheckName("group", d.Group)...)
	}
	d.Model = d.Model.Normalised()
	c.AddIssues(d.AdoptRootFields()...)
	if !c.Stored {
		c.AddIssues(checkOptionRanges(d.Model.Options)...)
	}
	c.AddIssues(model.Canonical("the write strategy", &d.WriteStrategy, model.WriteFail, model.WriteSkip, model.WriteUpsert)...)
	d.WriteStrategy = cmp.Or(d.WriteStrategy, model.WriteUpsert)
	schemaChanges := &d.SchemaChanges
	if d.Table != nil {
		schemaChanges = &d.Table.SchemaChanges
	}
	c.AddIssues(model.Canonical("schemaChanges", schemaChanges, model.SchemaStop, model.SchemaEvolve)...)
	*schemaChanges = model.Unless(*schemaChanges, model.SchemaStop)

	given := d.Destination
	d.Destination = c.keepDeclared(target, given)
	where := &d.Destination
	if ids := &where.KeyMapping; target.HoldsDocuments() {
		*ids = given.KeyMapping
		c.AddIssues(model.Canonical("valueRendering", &ids.ValueRendering, model.RenderTrimmed, model.RenderGS1, model.RenderGS1DropNulls)...)
		ids.ValueRendering = model.Unless(ids.ValueRendering, model.RenderTrimmed)
		if strings.EqualFold(ids.Separator, "none") {
			ids.Separator = ""
		}
		if !slices.Contains(model.Separators, ids.Separator) {
			c.AddIssues(api.Invalid("the separator cannot be %.40q", ids.Separator).WithHint(`Write ::, -, _, / or "" for none.`))
		}
	}
}

// keepDeclared returns a destination with only the settings that the target declares. It leaves out values that equal their
// defaults, and the key mapping.
func (c *Candidate) keepDeclared(target *model.TargetKind, given model.Destination) model.Destination {
	kept := model.Destination{OwnsCollection: given.OwnsCollection}
	if target.HoldsRows() {
		kept.Table, kept.CreateTable, kept.DocumentColumn = given.Table, given.CreateTable, given.DocumentColumn
		kept.AcceptPolicy = given.AcceptPolicy && target.Destination.Has("acceptPolicy")
	}
	own, issues := CheckOwnSettings(given.Own, target.OwnDestination(), "an entity's "+string(target.Type)+" target")
	c.AddIssues(issues...)
	given.Own, kept.Own = own, own
	for _, setting := range target.Destination {
		if setting.IsText() {
			kept.SetText(setting.Name, model.Unless(given.Text(setting.Name), setting.Default))
		}
		if setting.Required && given.Text(setting.Name) == "" {
			c.AddIssues(api.Invalid("the entity's target has no %s", setting.Name).WithHint("%s", setting.Hint))
		}
	}
	return kept
}

// spellLabels respells each label in the definition as the statement spells it, and removes the mappings that have no effect.
func (c *Candidate) spellLabels() {
	d := &c.Definition
	labels := NamesOf(d.Mappable(c.Columns))
	spell := func(name string) string {
		label, _ := lists.FindName(labels, name)
		return label
	}
	d.Model.Root.Key = lists.Map(d.Model.Root.Key, spell)
	ids := &d.Destination.KeyMapping
	ids.Keys = lists.Map(ids.Keys, spell)
	if slices.Equal(ids.Keys, d.Model.Root.Key) {
		ids.Keys = nil
	}

	given := d.Fields
	d.Fields = map[string]model.FieldMapping{}
	for _, name := range slices.Sorted(maps.Keys(given)) {
		label, known := lists.FindName(labels, name)
		mapping := given[name]
		mapping.Name = model.Unless(mapping.Name, label)
		if mapping.Drop {
			mapping = model.FieldMapping{Drop: true}
		}
		if _, twice := d.Fields[label]; twice {
			c.AddIssues(api.Invalid("fields names %.130q twice", label).WithHint("Keep one of them."))
		} else if !known {
			c.AddIssues(api.Invalid("fields names %.130q, which is no column or child level of the root", name).
				WithHint("It has: %.500s.", api.CommaList(labels)))
		} else if mapping != (model.FieldMapping{}) {
			d.Fields[label] = mapping
		}
	}

	d.StaticFields = lists.Map(d.StaticFields, func(static model.StaticField) model.StaticField {
		var compact bytes.Buffer
		if json.Compact(&compact, static.Value) != nil || strings.ContainsAny(compact.String()[:1], "[{") || static.Name == "" {
			c.AddIssues(api.Invalid("the static field %.130q needs a name, and a string, number or boolean as its value", static.Name))
			compact = *bytes.NewBufferString("null")
		}
		return model.StaticField{Name: static.Name, Value: compact.Bytes()}
	})
	c.checkPersonalData()
}

// checkPersonalData warns of a personalData entry that matches no column, since a typo there would expose the data that it
// was meant to hide.
func (c *Candidate) checkPersonalData() {
	if c.Plan() == nil {
		return
	}
	var known []string
	for _, level := range c.Analysis.Levels {
		for _, column := range level.Columns {
			known = append(known, column.Name, level.Name+"."+column.Name)
			known = append(known, lists.Map(column.Sources, func(ref query.ColumnRef) string { return ref.Column })...)
		}
	}
	for _, name := range slices.Sorted(maps.Keys(c.Definition.PersonalData)) {
		if _, found := lists.FindName(known, name); !found {
			c.AddIssues(api.Invalid("personalData names %.130q, which the entity does not read", name).
				WithHint("Write a label, or level.label.").AsWarning())
		}
	}
}
