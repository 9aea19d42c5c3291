package policy

import (
	"context"
	"errors"
	"slices"

	"github.com/rootstream/rootstream/services/control/api"
	"github.com/rootstream/rootstream/services/internal/lists"
	"github.com/rootstream/rootstream/services/internal/model"
	"github.com/rootstream/rootstream/services/internal/query"
	"github.com/rootstream/rootstream/services/internal/source"
)

// MaskedColumns are the masked columns of the tables that a model reads.
type MaskedColumns map[query.ColumnRef]bool

// A watchedSource notes the masked columns of the tables that it resolves.
type watchedSource struct {
	source.Source
	policies Set
	masked   MaskedColumns
	// tried is set when the analysis asks to run a statement.
	tried *bool
}

// TryRead runs nothing, since the statement has yet to be accepted.
func (s watchedSource) TryRead(context.Context, source.ReadOptions, string) (*model.Issue, error) {
	*s.tried = true
	return nil, nil
}

func (s watchedSource) Lookup(ctx context.Context, tables, functions []query.Name) (query.Catalog, error) {
	catalog, err := s.Source.Lookup(ctx, tables, functions)
	for _, table := range catalog.Tables {
		for _, column := range s.policies.Masked(table) {
			s.masked[query.ColumnRef{Table: table.Name, Column: column}] = true
		}
	}
	return catalog, err
}

// Callees implements source.Overloader.
func (s watchedSource) Callees(ctx context.Context, statement string, views []model.TableName) ([]query.Callee, error) {
	return source.CalleesOf(ctx, s.Source, statement, views)
}

// among finds a masked column.
func (m MaskedColumns) among(columns []query.ColumnRef) (name string, found bool) {
	if i := slices.IndexFunc(columns, func(c query.ColumnRef) bool { return m[c] }); i >= 0 {
		return columns[i].Table.String() + "." + columns[i].Column, true
	}
	return "", false
}

// ReadBy finds a masked column that a model reads, in any clause. One that a view only offers does not count.
func (m MaskedColumns) ReadBy(analysis *query.Analysis) (name string, found bool) {
	for _, level := range analysis.Levels {
		read := slices.Clone(level.Examined)
		for _, column := range level.Columns {
			read = append(read, column.Sources...)
		}
		if name, found = m.among(read); found {
			break
		}
	}
	return name, found
}

// Behind finds a masked column that one of a level's labels is made from.
func (m MaskedColumns) Behind(level *query.LevelReport, labels ...string) (name string, found bool) {
	for _, column := range slices.Concat(level.Columns, level.Hidden) {
		name, found = m.among(column.Sources)
		if found && slices.Contains(labels, column.Name) {
			return name, true
		}
	}
	return "", false
}

// Authorship says whether a statement comes from the caller or from a saved entity.
type Authorship bool

const (
	// ByCaller is for a statement that the caller can vary, and so could use to probe masked values.
	ByCaller Authorship = true
	asSaved  Authorship = false
)

// Describe calls source.Describe under the policies. src must come from Restrict. Every result column that is derived from a
// masked column is marked as masked and as personal data.
func (set Set) Describe(
	ctx context.Context, src source.Source, entity *model.Entity, o source.DescribeOptions, author Authorship,
) (*query.Analysis, MaskedColumns, error) {
	masked := MaskedColumns{}
	if len(set) == 0 {
		analysis, err := source.Describe(ctx, src, entity, o)
		return analysis, masked, err
	}
	src = ThroughViews(src, entity.Model)
	o.CheckUniqueness = o.CheckUniqueness && author == ByCaller
	// The checks that run the statements are left out until checkUse has accepted them.
	unchecked, tried := o, false
	unchecked.CheckUniqueness = false
	analysis, err := source.Describe(ctx, watchedSource{src, set, masked, &tried}, entity, unchecked)
	if err == nil {
		err = set.checkViews(analysis)
	}
	if err == nil && analysis.Plan != nil {
		err = masked.checkUse(analysis, &analysis.Plan.Root, author)
	}
	if err == nil && analysis.Plan != nil && (o.CheckUniqueness || tried) {
		analysis, err = source.Describe(ctx, src, entity, o)
	}
	if err != nil {
		return nil, masked, err
	}
	for _, level := range analysis.Levels {
		masked.mark(level.Columns)
		masked.mark(level.Hidden)
	}
	return analysis, masked, nil
}

func (m MaskedColumns) mark(columns []query.ResultColumn) {
	for i := range columns {
		column := &columns[i]
		_, column.Masked = m.among(column.Sources)
		column.PersonalData = column.PersonalData || column.Masked
	}
}

// checkUse allows a caller's statement only to select a masked column unchanged. Any other use could reveal its value bit by
// bit, through a filter, a key, an order, a NULL or an error.
func (m MaskedColumns) checkUse(analysis *query.Analysis, level *query.Level, author Authorship) error {
	refuse := func(issue model.Issue) error {
		issue.Level = level.Name
		return api.Refuse(issue)
	}
	report := analysis.Level(level.Name)
	if report.Opaque && (len(m) > 0 || author == ByCaller) {
		return refuse(Denied("a function in FROM hides whether the statement reads what a data access policy protects"))
	}
	labels := slices.Concat(level.Key, lists.Map(level.OrderBy, func(o query.Order) string { return o.Column }),
		lists.Map(level.Match, func(m query.Match) string { return m.Column.Name }))
	for _, child := range level.Children {
		labels = append(labels, lists.Map(child.Match, func(m query.Match) string { return m.Given.Name })...)
	}
	if name, found := m.among(report.Examined); found && author == ByCaller {
		return refuse(Denied("a data access policy masks %s, so a statement can only select it as it is", name).
			WithHint("Keep it out of expressions, conditions, subqueries and orders, and out of a SELECT with GROUP BY, DISTINCT, UNION or " +
				"a row limit. That also holds inside views."))
	}
	if name, found := m.Behind(report, labels...); found && author == ByCaller {
		return refuse(Denied("a data access policy masks %s, so it cannot be a key, a parent link or an order", name))
	}
	for i := range level.Children {
		if err := m.checkUse(analysis, &level.Children[i], author); err != nil {
			return err
		}
	}
	return nil
}

// CheckEditable refuses to change or delete a saved entity that copies protected data. Its documents would stay in the
// target, where they could be read as if a harmless definition had written them.
func (set Set) CheckEditable(ctx context.Context, src source.Source, saved *model.Entity) error {
	analysis, masked, err := set.Describe(ctx, src, saved, source.DescribeOptions{}, asSaved)
	if _, outdated := errors.AsType[*source.LevelError](err); err != nil && !outdated {
		return err
	}
	reads := len(masked) > 0
	if err == nil && analysis.Plan != nil {
		_, reads = masked.ReadBy(analysis)
	}
	if reads {
		return api.Refuse(Denied("the saved entity %q may copy a column that a data access policy masks", saved.Name).
			WithHint("Ask somebody whom the policy does not bind to change it."))
	}
	return nil
}
