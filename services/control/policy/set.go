package policy

import (
	"context"
	"slices"

	"github.com/rootstream/rootstream/services/internal/drift"
	"github.com/rootstream/rootstream/services/internal/lists"
	"github.com/rootstream/rootstream/services/internal/model"
	"github.com/rootstream/rootstream/services/internal/query"
)

// A Set is the policies that apply to a caller in one pipeline. An empty Set allows everything. Any other Set also refuses
// objects that it cannot inspect, such as user-defined functions and views that are neither unfolded nor trusted.
type Set []Policy

// For gives the policies that bind the caller in a pipeline.
func For(ctx context.Context, p *model.Pipeline) Set {
	return slices.DeleteFunc(slices.Clone(CallerOf(ctx).Policies), func(policy Policy) bool { return !policy.holdsIn(p) })
}

func anyCovers(patterns []TablePattern, table model.TableName) bool {
	return slices.ContainsFunc(patterns, func(p TablePattern) bool { return p.covers(table) })
}

// Hides reports whether one of the policies hides a table.
func (set Set) Hides(table model.TableName) bool {
	return slices.ContainsFunc(set, func(p Policy) bool { return anyCovers(p.HiddenTables, table) })
}

func (set Set) trusts(view model.TableName) bool {
	return !slices.ContainsFunc(set, func(p Policy) bool { return !anyCovers(p.TrustedViews, view) })
}

func (set Set) patterns() (patterns []ColumnPattern) {
	for _, p := range set {
		patterns = append(patterns, p.MaskedColumns...)
	}
	return patterns
}

// MayMask reports whether a column of the table is masked, or could be once it is added.
func (set Set) MayMask(table model.TableName) bool {
	return slices.ContainsFunc(set.patterns(), func(p ColumnPattern) bool { return p.covers(table) })
}

// Masked names a table's masked columns. If any column is masked, all computed columns are masked too, since the catalog
// does not say what they are computed from.
func (set Set) Masked(table *query.Table) (names []string) {
	patterns := slices.DeleteFunc(set.patterns(), func(p ColumnPattern) bool { return !p.covers(table.Name) })
	named := func(c query.TableColumn) bool {
		return slices.ContainsFunc(patterns, func(p ColumnPattern) bool { return model.Matches(p.Column, c.Name) })
	}
	if slices.ContainsFunc(table.Columns, named) {
		for _, c := range table.Columns {
			if named(c) || c.Computed || c.Generated {
				names = append(names, c.Name)
			}
		}
	}
	return names
}

// Denied is the issue of something that a policy forbids.
func Denied(format string, args ...any) model.Issue {
	return model.DeniedByPolicy.Issue(format, args...)
}

// HiddenColumnsIn gives the columns that any of the policies hides or masks in a pipeline.
func HiddenColumnsIn(p *model.Pipeline, policies []Policy) drift.HiddenColumns {
	set := Set(slices.DeleteFunc(slices.Clone(policies), func(policy Policy) bool { return !policy.holdsIn(p) }))
	return func(table *query.Table) []string {
		if set.Hides(table.Name) {
			return lists.Map(table.Columns, func(c query.TableColumn) string { return c.Name })
		}
		return set.Masked(table)
	}
}

// Visible returns a copy of a table without its masked columns. It also drops the foreign keys that use a masked column or
// lead to a hidden table. It returns nil if a column of the primary key is masked.
func (set Set) Visible(table *query.Table) *query.Table {
	masked := set.Masked(table)
	isMasked := func(name string) bool { return slices.Contains(masked, name) }
	if slices.ContainsFunc(table.PrimaryKey, isMasked) {
		return nil
	}
	shown := *table
	shown.Columns = slices.DeleteFunc(slices.Clone(table.Columns), func(c query.TableColumn) bool { return isMasked(c.Name) })
	shown.ForeignKeys = slices.DeleteFunc(slices.Clone(table.ForeignKeys), func(k query.ForeignKey) bool {
		return set.Hides(k.Table) || slices.ContainsFunc(k.Columns, isMasked) || slices.ContainsFunc(k.References, func(column string) bool {
			return slices.ContainsFunc(set.patterns(), func(p ColumnPattern) bool { return p.masks(k.Table, column) })
		})
	})
	return &shown
}
