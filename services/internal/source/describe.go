package source

import (
	"context"
	"errors"
	"strings"
	"time"

	"github.com/rootstream/rootstream/services/internal/document"
	"github.com/rootstream/rootstream/services/internal/model"
	"github.com/rootstream/rootstream/services/internal/query"
	"github.com/rootstream/rootstream/services/internal/query/analyze"
)

const (
	// describeTimeout caps the model's own timeout, since somebody is waiting.
	describeTimeout = 2 * time.Minute
	// uniquenessSample is how many rows of a level are searched for a duplicate key.
	uniquenessSample = 100_000
)

// DescribeOptions say what Describe assumes and how far it looks.
type DescribeOptions struct {
	// EnableCapture says that capture will be turned on wherever it can be. A table is then not faulted
	// merely because its capture is still off.
	EnableCapture bool
	// UnfoldViews has the views of a snapshot-only entity unfolded, as those of an entity that follows changes are.
	UnfoldViews bool
	// Running is the plan that the entity was last set up with, or nil. Its routes are kept while they serve the model.
	Running *query.Plan
	// CheckUniqueness looks for a duplicate key in a sample of each level. Without
	// it a statement runs at most for its first row, in Reader.TryRead.
	CheckUniqueness bool
	// Hasher hashes a duplicate key, so that the issue does not show its values. CheckUniqueness needs it.
	Hasher *model.Hasher
	// Known holds tables that the caller has just looked up, so that they are not asked for again.
	Known query.Catalog
}

// A LevelError is the database's refusal of one level's statement.
type LevelError struct {
	Level string
	// Location is nil unless the catalog shows where the statement is wrong.
	Location *model.Location
	Err      *SQLError
}

func (e *LevelError) Error() string { return "level " + e.Level + ": " + e.Err.Error() }
func (e *LevelError) Unwrap() error { return e.Err }

// Issue is the refusal as model.SQLError.
func (e *LevelError) Issue() model.Issue {
	issue := e.Err.Issue()
	issue.Level = e.Level
	issue.Location = e.Location
	return issue
}

// Describe analyses an entity's model against the source. Problems with the model are reported as issues of the
// analysis. An error is either a *LevelError, or means that the source could not be queried.
func Describe(ctx context.Context, src Source, entity *model.Entity, o DescribeOptions) (*query.Analysis, error) {
	read := OptionsOf(entity.Model.Options)
	read.Timeout = min(read.Timeout, describeTimeout)
	read.AnyReplica = true
	inspector := analyze.Inspector{
		EnablesCapture: o.EnableCapture,
		UnfoldsViews:   o.UnfoldViews,
		Running:        o.Running,
		Lookup: func(tables, functions []query.Name) (query.Catalog, error) {
			if known, complete := pick(o.Known, tables); complete && len(functions) == 0 {
				return known, nil
			}
			ctx, cancel := context.WithTimeout(ctx, read.Timeout)
			defer cancel()
			return src.Lookup(ctx, tables, functions)
		},
		ResultColumns: func(level, statement string) ([]model.Column, error) {
			ctx, cancel := context.WithTimeout(ctx, read.Timeout)
			defer cancel()
			columns, err := src.ResultColumns(ctx, statement)
			return columns, atLevel(level, err)
		},
		Callees: func(statement string, views []model.TableName) ([]query.Callee, error) {
			ctx, cancel := context.WithTimeout(ctx, read.Timeout)
			defer cancel()
			return CalleesOf(ctx, src, statement, views)
		},
		TryRead: func(statement string) (*model.Issue, error) { return src.TryRead(ctx, read, statement) },
	}
	if expander, ok := src.(Expander); ok {
		inspector.Hidden = func(reads []query.TableRead, functions []query.Name) (*model.Issue, error) {
			ctx, cancel := context.WithTimeout(ctx, read.Timeout)
			defer cancel()
			return expander.Hidden(ctx, reads, functions)
		}
	}
	analyzeWith := func(inspector analyze.Inspector) (*query.Analysis, error) {
		return analyze.Analyze(src.Dialect(), entity, inspector)
	}
	analysis, err := oldValueAnalyzer{entity: entity, options: o, inspector: inspector, analyze: analyzeWith}.run()
	if placed, ok := errors.AsType[*analyze.PlacedError](err); ok {
		if refusal, ok := errors.AsType[*LevelError](err); ok {
			refusal.Location = placed.Location
		}
	}
	if err != nil {
		return analysis, err
	}
	if mistakes := document.CheckLevels(entity, document.ColumnsIn(analysis.Plan)); len(mistakes) > 0 {
		analysis.Issues = append(mistakes, analysis.Issues...)
	}
	if analysis.Plan == nil || !o.CheckUniqueness {
		return analysis, nil
	}
	duplicates, err := findDuplicates(ctx, src, read, o.Hasher, entity.Name, &analysis.Plan.Root, &entity.Model.Root)
	if err != nil {
		return nil, err
	}
	analysis.Issues = append(duplicates, analysis.Issues...)
	return analysis, nil
}

// pick gives the part of a catalog that has these tables, and reports whether it has them all.
func pick(catalog query.Catalog, tables []query.Name) (part query.Catalog, complete bool) {
	part = query.Catalog{Database: catalog.Database, Tables: map[query.Name]*query.Table{}}
	for _, name := range tables {
		if part.Tables[name] = catalog.Tables[name]; part.Tables[name] == nil {
			return query.Catalog{}, false
		}
	}
	return part, len(tables) > 0
}

func atLevel(level string, err error) error {
	if refusal, ok := errors.AsType[*SQLError](err); ok {
		return &LevelError{Level: level, Err: refusal}
	}
	return err
}

// findDuplicates returns an issue for each level whose key is not unique. It checks the given level and all levels below it.
func findDuplicates(
	ctx context.Context, src Reader, o ReadOptions, hasher *model.Hasher, entity string, level *query.Level, definition *model.Level,
) ([]model.Issue, error) {
	var key model.Key
	// A level that takes the first of its rows may have any number, and one without a key may repeat them.
	if takesFirst := level.Cardinality == model.One && definition.Limit == 1; !takesFirst && len(level.Key) > 0 {
		var err error
		if key, err = src.Duplicate(ctx, o, level, uniquenessSample); err != nil {
			return nil, atLevel(level.Name, err)
		}
	}
	issues := []model.Issue{}
	if key != "" {
		issue := model.KeyNotUnique.Issue("different rows have the same %s (%s)", strings.Join(level.Key, ", "), hasher.Hash(key))
		issue.Entity = entity
		issue.Level = level.Name
		issues = append(issues, issue)
	}
	for i := range level.Children {
		below, err := findDuplicates(ctx, src, o, hasher, entity, &level.Children[i], &definition.Children[i])
		if err != nil {
			return nil, err
		}
		issues = append(issues, below...)
	}
	return issues, nil
}
