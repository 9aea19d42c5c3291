package changelog

import (
	"context"
	"database/sql"
	"database/sql/driver"
	"encoding/json"
	"io/fs"
	"slices"

	"github.com/rootstream/rootstream/services/internal/model"
	"github.com/rootstream/rootstream/services/internal/query"
	"github.com/rootstream/rootstream/services/internal/source/sqlite/schema"
)

var (
	quote   = query.SQLite.Quote
	literal = query.SQLite.Literal
)

// A File is a SQLite file that other programs write.
type File interface {
	// Read runs fn on one state of the file. It gives the driver's errors a code, as Write does.
	Read(ctx context.Context, fn func(Tx) error) error
	// Write runs fn under the file's write lock, and commits if it succeeds. It may roll back and run fn again.
	Write(ctx context.Context, fn func(Tx) error) error
	// AtRest describes the file if its next change is sure to show in that description, and otherwise returns nil.
	AtRest() fs.FileInfo
	// OpenElsewhere reports whether another program is known to have the file open, so that nobody can be restoring it.
	OpenElsewhere() bool
	// RenderKey appends the JSON of a value that must lead back to its row.
	RenderKey(dst []byte, value driver.Value, column *model.Column) ([]byte, error)
}

// A Tx is a transaction on a File.
type Tx interface {
	ExecContext(ctx context.Context, statement string, args ...any) (sql.Result, error)
	QueryContext(ctx context.Context, statement string, args ...any) (*sql.Rows, error)
	QueryRowContext(ctx context.Context, statement string, args ...any) *sql.Row
	// Table reads a definition. It gives nil if there is none of that name.
	Table(ctx context.Context, name string) (*schema.Table, error)
	// LetWriterCommit ends a read transaction and begins another, if a writer waits for it. It reports whether it did.
	LetWriterCommit(ctx context.Context) (bool, error)
}

// each scans every row of a statement into the fields, and calls row after each.
func each(ctx context.Context, tx Tx, fields []any, row func() error, statement string, args ...any) error {
	rows, err := tx.QueryContext(ctx, statement, args...)
	if err != nil {
		return err
	}
	defer rows.Close()
	for rows.Next() {
		if err := rows.Scan(fields...); err != nil {
			return err
		}
		if err := row(); err != nil {
			return err
		}
	}
	return rows.Err()
}

// column gives the values of a statement that has one column.
func column[T any](ctx context.Context, tx Tx, statement string, args ...any) (all []T, err error) {
	var value T
	err = each(ctx, tx, []any{&value}, func() error {
		all = append(all, value)
		return nil
	}, statement, args...)
	return all, err
}

// jsonText encodes one of this package's records, which hold only texts, numbers and bytes.
func jsonText(record any) string {
	text, _ := json.Marshal(record)
	return string(text)
}

func subset(some, all []string) bool {
	return !slices.ContainsFunc(some, func(item string) bool { return !slices.Contains(all, item) })
}
