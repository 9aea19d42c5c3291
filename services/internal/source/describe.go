package source

import (
	"context"
	"errors"

	"github.com/rootstream/rootstream/services/internal/model"
	"github.com/rootstream/rootstream/services/internal/query"
)

// DescribeOptions say what Describe assumes and how far it looks.
type DescribeOptions struct {
	// EnableCapture says that capture will be turned on where it can be, so a
	// table that only lacks it does not spoil the verdict.
	EnableCapture bool
	// CheckUniqueness looks for a duplicate key in a sample of each level. It
	// is the one case in which the statements run.
	CheckUniqueness bool
}

// A LevelError is the database's refusal of one level's statement.
type LevelError struct {
	Level string
	Err   *SQLError
}

func (e *LevelError) Error() string { return "level " + e.Level + ": " + e.Err.Error() }
func (e *LevelError) Unwrap() error { return e.Err }

// Issue is the refusal as model.SQLError.
func (e *LevelError) Issue() model.Issue {
	issue := model.SQLError.Issue("%v", e.Err)
	issue.Level = e.Level
	return issue
}

// Describe analyses an entity's model against the source. What is wrong with
// the model is among the analysis's issues. An error is a *LevelError, or else
// says that the source could not be asked.
func Describe(ctx context.Context, src Source, entity *model.Entity, o DescribeOptions) (*query.Analysis, error) {
	return nil, errors.ErrUnsupported
}
