package examine

import (
	"context"
	"slices"
	"strings"

	"github.com/rootstream/rootstream/services/control/api"
	"github.com/rootstream/rootstream/services/control/connect"
	"github.com/rootstream/rootstream/services/internal/document"
	"github.com/rootstream/rootstream/services/internal/lists"
	"github.com/rootstream/rootstream/services/internal/model"
	"github.com/rootstream/rootstream/services/internal/supervise"
)

// checkTarget finds the issues between a candidate's model and its target.
func (x *Examiner) checkTarget(ctx context.Context, c *Candidate) {
	d, target := &c.Definition, x.TargetKind()
	before := len(c.Issues)
	c.AddIssues(api.CheckName("entity", d.Name)...)
	if target.AppendOnly() {
		c.AddIssues(slices.Concat(checkSubjectToken("pipeline", x.Pipeline.Name), checkSubjectToken("entity", d.Name))...)
	}
	c.checkCapabilities(target)
	if c.labelled() {
		c.checkFields(target)
		c.checkKey(target)
	}
	c.warnOfSnapshots(target)
	if c.Plan() != nil {
		if refusal := supervise.RefuseRespellings(x.Pipeline, d, c.Plan()); refusal != nil {
			c.AddIssues(*refusal)
		}
		c.warnOfStops(target)
	}
	if c.Plan() == nil || x.Target == nil || model.HasErrors(c.Issues[before:]) {
		return
	}
	issues, err := x.Target.Check(ctx, supervise.SpecOf(x.Pipeline, d, document.NewLayout(d, c.Plan(), target)))
	c.AddIssues(issues...)
	if model.IsFatal(err) {
		c.AddIssues(model.IssueOf(err, model.TargetUnavailable))
	} else if err != nil {
		c.AddIssues(TargetUnchecked(err))
	}
}

// TargetUnchecked is the warning that a target could not be asked.
func TargetUnchecked(err error) model.Issue {
	cause := connect.Unreachable(err, model.TargetUnavailable, "target")
	if cause.Code == model.AuthenticationFailed || cause.Code == model.ConnectionInvalid {
		return cause.AsWarning() // Its hint says how to fix the connection.
	}
	return model.TargetUnavailable.Issue("the target could not be asked: %s", cause.Message).
		WithHint("Check the target's connection. The target is checked again when the entity starts.").AsWarning()
}

func (c *Candidate) checkCapabilities(target *model.TargetKind) {
	d, where := &c.Definition, c.Definition.Destination
	if target.AppendOnly() && d.Table == nil {
		c.AddIssues(model.UnsupportedByConnector.Issue("a feed carries table entities, and this is a Query entity").
			WithHint("Make a table entity of each table, or choose another target."))
	}
	if target.AppendOnly() && d.Model.Options.ReconcileEveryMinutes > 0 {
		c.AddIssues(api.FeedKeepsNothing("swept").WithHint("Leave reconcileEveryMinutes out."))
	}
	if target.HoldsRows() && where.Table.Name == "" {
		c.AddIssues(api.Invalid("the entity names no table in the target").WithHint("Set table in the entity's target."))
	}
	if where.DocumentColumn != "" && !target.Destination.Has(model.DocumentColumnSetting.Name) {
		c.AddIssues(model.UnsupportedByConnector.Issue("a %s target has no documentColumn", target.Type))
	}
	if isGS1(where.KeyMapping.ValueRendering) && !target.RendersGS1 {
		c.AddIssues(model.UnsupportedByConnector.Issue("this target cannot render ids as %s", where.KeyMapping.ValueRendering).
			WithHint("Use the TRIMMED rendering."))
	}
	if target.HoldsRows() && where.DocumentColumn == "" {
		for _, child := range d.Model.Root.Children {
			if !d.Fields[child.Path].Drop && !child.IsSingleValue() {
				issue := model.TargetCannotHoldNested.Issue("a row of a %s table cannot hold the child level %s", target.Type, child.Name)
				issue.Level = child.Name
				c.AddIssues(issue)
			}
		}
	}
}

func isGS1(rendering model.ValueRendering) bool {
	return rendering == model.RenderGS1 || rendering == model.RenderGS1DropNulls
}

func (c *Candidate) checkFields(target *model.TargetKind) {
	d := &c.Definition
	fields := d.MappedFields(c.Columns)
	names := lists.Map(fields, func(f model.MappedField) string { return f.Name })
	names = append(names, lists.Map(d.StaticFields, func(static model.StaticField) string { return static.Name })...)
	seen := map[string]bool{}
	for _, name := range names {
		if seen[name] {
			c.AddIssues(model.DuplicateLabel.Issue("two fields of the target are called %.130q", name).WithHint("Give one of them another name."))
		}
		seen[name] = true
		if d.Model.Options.NestLabels && d.WritesFlatRows(target) && strings.Contains(name, ".") {
			c.AddIssues(model.TargetCannotHoldNested.Issue("a row of a %s target cannot hold the object that nestLabels makes of %.130q",
				target.Type, name).WithHint("Turn nestLabels off, rename the field, or write whole documents."))
		}
	}
	for _, f := range fields {
		natural := f.From.Type.Family.JSONType()
		nested := natural == string(model.Array) || natural == string(model.Object)
		converts := f.ChosenType != "" && natural != "" && !strings.EqualFold(f.ChosenType, natural)
		scalarToString := !nested && strings.EqualFold(f.ChosenType, model.JSONString)
		if target.HoldsDocuments() && converts && !scalarToString {
			c.AddIssues(model.MappingFunctionNotSupported.Issue("the field %.130q has the type %s, and cannot be written as %.40q",
				f.Name, natural, f.ChosenType).
				WithHint("A document target can write a number or a boolean as a string. For anything else, cast in a SELECT."))
		}
	}
}

func (c *Candidate) checkKey(target *model.TargetKind) {
	d, ids := &c.Definition, c.Definition.Destination.KeyMapping
	key, texts := d.Model.Root.Key, 0
	for _, column := range c.Columns {
		if !slices.Contains(key, column.Name) {
			continue
		}
		if d.Fields[column.Name].Drop {
			c.AddIssues(model.RootKeyNotMapped.Issue("the root key's column %.130q is mapped to no field", column.Name))
		}
		family := column.Type.Family
		if family == model.Text || family == model.Dynamic || family == model.Other {
			texts++
		}
		if !isGS1(ids.ValueRendering) {
			continue
		}
		if slices.Contains([]model.Family{model.DateTime, model.DateTimeOffset, model.Time, model.Binary}, family) {
			c.AddIssues(model.GS1IDKeyTypeNotSupported.Issue("%s cannot render the key column %.130q, which is a %s",
				ids.ValueRendering, column.Name, column.Type.Name))
		}
		if column.Nullable {
			c.AddIssues(model.RootKeyNullable.Issue("the key column %.130q can be NULL", column.Name))
		}
	}
	for _, theirs := range [][]string{ids.Keys, c.targetKey} {
		if len(theirs) > 0 && len(key) > 0 && !lists.SameSet(theirs, key) {
			c.AddIssues(model.TargetKeyMismatch.Issue("the target's key is (%.300s), and the root key is (%.300s)",
				api.CommaList(theirs), api.CommaList(key)))
		}
	}
	switch {
	case !target.HoldsDocuments() || len(key) < 2:
	case ids.Separator == "":
		c.AddIssues(model.KeyMappingAmbiguous.Issue("with no separator, keys such as (1, 23) and (12, 3) get the same id"))
	case texts > 1:
		c.AddIssues(model.KeyMappingAmbiguous.Issue("the key has %d text columns, "+
			"so two roots get the same id if %q moves from one value to the next", texts, ids.Separator))
	}
}

// warnOfStops warns of routine work on the source's tables that will stop the entity. It applies only to an entity that
// follows changes and does not rebuild automatically.
func (c *Candidate) warnOfStops(target *model.TargetKind) {
	if c.Definition.SnapshotOnly || c.Definition.MayRebuild(target) {
		return
	}
	for _, table := range c.Analysis.Tables {
		if table.Tracked && table.Table.Capture.StopWarning != nil {
			c.AddIssues(*table.Table.Capture.StopWarning)
		}
	}
}

// warnOfSnapshots says what a snapshot does to the roots that have left the result.
func (c *Candidate) warnOfSnapshots(target *model.TargetKind) {
	d, where := &c.Definition, c.Definition.Destination
	kept := model.TargetKeepsRemovedDocuments.Issue("a snapshot deletes nothing, " +
		"so the documents of roots that have left the result stay until a sweep")
	switch {
	case target.HoldsRows() && where.Table.Name == "":
	case d.RefillsTable(target):
		c.AddIssues(model.TargetEmptiedOnSnapshot.Issue("every row of %s is deleted whenever a snapshot of the entity starts", where.Table))
	case !d.SnapshotOnly || target.AppendOnly():
	case d.Table != nil:
		c.AddIssues(kept.WithHint("Run `rootstream reconcile --yes` after each snapshot, or take it with --empty-first."))
	case where.KeyMapping.Prefix != "" || where.OwnsCollection:
		c.AddIssues(kept.WithHint("The sweep that follows each snapshot removes them, up to options.maxDeletesPerWindow."))
	default:
		c.AddIssues(kept)
	}
}
