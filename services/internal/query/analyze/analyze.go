// Package analyze applies the rules to a model, and plans how to run it. Statements and a catalog go in, and a plan with a
// verdict comes out.
package analyze

import (
	"slices"

	"github.com/rootstream/rootstream/services/internal/model"
	"github.com/rootstream/rootstream/services/internal/query"
)

// Check applies the structure rules that need no catalog.
func Check(d query.Dialect, m model.Model) []model.Issue {
	return study(d, &model.Entity{Model: m}, nil).issues
}

// Labels gives the labels of the root's statement, or nil if its text does not tell them all.
func Labels(d query.Dialect, m model.Model) []string {
	levels := study(d, &model.Entity{Model: m}, nil).levels
	if len(levels) == 0 || levels[0].statement == nil || levels[0].statement.Top.Incomplete {
		return nil
	}
	return labelsOf(levels[0].statement.Top.Outputs)
}

// Objects lists the objects that the statements name, from their text alone. selected has the tables, views and table
// functions. called has the other functions that must be looked up in the catalog.
func Objects(d query.Dialect, m model.Model) (selected, called []query.Name) {
	a := study(d, &model.Entity{Model: m}, nil)
	selected = a.session.Wanted.Tables
	for _, name := range a.session.Wanted.Functions {
		if a.session.TableFunctions[name] {
			selected = append(selected, name)
		} else {
			called = append(called, name)
		}
	}
	return selected, called
}

// Names gives the tables and views, and the functions that are not built in, as one statement spells them.
func Names(d query.Dialect, statement string) (tables, functions []query.Name) {
	a := study(d, &model.Entity{Model: model.Model{Root: model.Level{Query: statement}}}, nil)
	return a.session.Wanted.Tables, a.session.Wanted.Functions
}

// An Inspector answers Analyze's questions about a database. Its errors end the analysis.
type Inspector struct {
	Lookup func(tables, functions []query.Name) (query.Catalog, error)
	// ResultColumns is asked only when no level breaks a structure rule.
	ResultColumns func(level, statement string) ([]model.Column, error)
	// TryRead, if set, is asked about a statement that may read more than the database's ordinary tables.
	// Its issue is a structure error, or else the warning that the statement is not read from a snapshot.
	TryRead func(statement string) (*model.Issue, error)
	// Hidden, if set, is called for a model that may read more than the catalog shows, as through a view. It is given
	// the model's tables and functions. Its issue reports a security policy or a mask on something that they read
	// indirectly.
	Hidden func(reads []query.TableRead, functions []query.Name) (*model.Issue, error)
	// Callees, if set, lists what a statement and some views call without naming it.
	Callees func(statement string, views []model.TableName) ([]query.Callee, error)
	// Running is the plan that the entity was last set up with, or nil.
	Running *query.Plan
	// EnablesCapture says that capture will be turned on where it can be.
	EnablesCapture bool
	// UnfoldsViews has the views of a snapshot-only entity unfolded, as those of an entity that follows changes are.
	UnfoldsViews bool
}

// Analyze applies every rule to an entity's model, and plans how to run it.
func Analyze(d query.Dialect, entity *model.Entity, db Inspector) (*query.Analysis, error) {
	a := study(d, entity, nil)
	refused := a.refused()
	hasStar := func(l *level) bool { return l.reported[model.StarProjection] > 0 }
	if refused && !slices.ContainsFunc(a.levels, hasStar) {
		return a.report(), nil
	}
	informed, err := a.withCatalog(db)
	switch {
	case err != nil && refused:
		// A refused model needs the catalog only for the columns of a star.
		return a.report(), nil
	case err != nil:
		return nil, err
	}
	if a = informed; a.refused() {
		return a.report(), nil
	}
	for _, l := range a.levels {
		results, err := db.ResultColumns(l.name, l.with+l.sql)
		if err != nil {
			return nil, a.place(l, err)
		}
		l.setResults(results)
		l.correctCollations()
	}
	if a.issues = append(a.issues, a.suspected...); a.refused() {
		return a.report(), nil
	}
	if a.refuseHidden(); a.refused() {
		return a.report(), nil
	}
	if err := a.refuseHiddenBehind(db); err != nil {
		return nil, err
	}
	if err := a.judgeCallees(db); err != nil {
		return nil, err
	}
	if err := a.tryReads(db); err != nil {
		return nil, err
	}
	if a.refused() {
		return a.report(), nil
	}
	a.enablesCapture = db.EnablesCapture
	a.trace()
	a.judgeCapture()
	a.warnOfLinks(db)
	a.warn()
	return a.report(), nil
}

// Outline works out from the catalog alone what a model reads and what capture it needs. It serves a login that is not
// yet allowed to run the statements. The analysis has no plan and no result types.
func Outline(
	d query.Dialect, entity *model.Entity, lookUp func(tables, functions []query.Name) (query.Catalog, error),
) (*query.Analysis, error) {
	a := study(d, entity, nil)
	if a.refused() {
		return a.report(), nil
	}
	a, err := a.withCatalog(Inspector{Lookup: lookUp})
	if err != nil {
		return nil, err
	}
	if a.issues = append(a.issues, a.suspected...); !a.refused() {
		for _, l := range a.levels {
			l.setResults(make([]model.Column, len(l.statement.Top.Outputs)))
		}
		a.trace()
		a.judgeCapture()
	}
	outline := a.report()
	outline.Plan = nil
	return outline, nil
}

// A PlacedError wraps an Inspector's error about a statement that names something missing from the catalog. Location
// points to the first such name.
type PlacedError struct {
	Location *model.Location
	Err      error
}

func (e *PlacedError) Error() string { return e.Err.Error() }
func (e *PlacedError) Unwrap() error { return e.Err }

func (a *analyzer) place(l *level, err error) error {
	for _, issue := range a.suspected {
		if issue.Code == model.SQLError && issue.Level == l.name {
			return &PlacedError{issue.Location, err}
		}
	}
	return err
}
