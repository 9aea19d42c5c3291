package sqlite

import (
	"context"
	"slices"
	"strings"

	"modernc.org/sqlite"

	"github.com/rootstream/rootstream/services/internal/model"
	"github.com/rootstream/rootstream/services/internal/source"
	"github.com/rootstream/rootstream/services/internal/source/sqlite/sqltext"
	"github.com/rootstream/rootstream/services/internal/source/sqlread"
)

// Begin implements sqlread.Database. Every read of SQLite is of one state.
func (d *database) Begin(ctx context.Context, _ source.ReadOptions) (sqlread.Tx, error) {
	s, err := d.beginRead(ctx)
	if err != nil {
		return nil, err
	}
	return s, nil
}

// Query implements sqlread.Tx.
func (s *session) Query(ctx context.Context, statement *sqlread.Statement, row func([][]byte) error) error {
	if s.interrupted.Load() {
		return errInterrupted
	}
	return s.explain(s.query(ctx, statement, row))
}

func (s *session) query(ctx context.Context, statement *sqlread.Statement, row func([][]byte) error) error {
	if statement.Level != "" {
		if err := s.checkShape(statement); err != nil {
			return err
		}
	}
	renderer := renderKey
	if statement.Numbered {
		renderer = renderField
	}
	rows, err := s.QueryContext(ctx, statement.SQL, statement.Args...) //nolint:rowserrcheck // Scan checks it
	if err == nil {
		err = sqlread.Scan(rows, statement, renderer, row)
	}
	if _, refused := refusal(err); !refused {
		return classify(err)
	}
	if _, err := s.describe(statement.SQL); err != nil {
		return noLongerValid(err)
	}
	return errExpressionFailed
}

// errExpressionFailed stands for SQLite's words for a failure in mid-statement, which can quote a value.
var errExpressionFailed = model.SQLError.
	Issue("an expression of the statement failed on a row, such as a sum that overflows or malformed JSON").
	WithHint("Run the statement in sqlite3 to see the cause, and mend the row or the expression.").Transient()

func (s *session) checkShape(statement *sqlread.Statement) error {
	current, err := s.describe(statement.Level)
	if err != nil {
		return noLongerValid(err)
	}
	for _, planned := range statement.Columns {
		i := slices.IndexFunc(current, func(c sqlite.ColumnInfo) bool { return sqltext.SameName(c.Name, planned.Name) })
		if i < 0 || !strings.EqualFold(current[i].DeclType, planned.Type.Name) {
			return sqlread.ShapeChanged(planned)
		}
	}
	return nil
}

func noLongerValid(err error) error {
	if words, refused := refusal(err); refused {
		return model.SourceShapeChanged.Issue("SQLite no longer accepts the statement: %s", words).Transient()
	}
	return classify(err)
}

// describe compiles a statement without running it.
func (s *session) describe(statement string) (columns []sqlite.ColumnInfo, err error) {
	err = s.Raw(func(conn any) error {
		columns, err = conn.(*connection).ColumnInfo(statement)
		return err
	})
	return columns, err
}
