package sqlread

import (
	"bytes"
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	"slices"
	"strconv"
	"time"

	"github.com/rootstream/rootstream/services/internal/model"
	"github.com/rootstream/rootstream/services/internal/query"
	"github.com/rootstream/rootstream/services/internal/source"
)

// A Reader is a source.Reader, for a connector to embed.
type Reader struct {
	dialect  Dialect
	database Database
}

var _ source.Reader = (*Reader)(nil)

// New makes the reader of a database.
func New(dialect Dialect, database Database) *Reader { return &Reader{dialect, database} }

// Keys implements source.Reader.
func (r *Reader) Keys(ctx context.Context, o source.ReadOptions, root *query.Level, after model.Key, limit int) ([]model.Key, error) {
	return r.readablePage(ctx, o, func(d Dialect) (*Statement, error) { return KeysStatement(d, root, after, limit) })
}

// NullKeys implements source.Reader. It asks the database nothing if no column of the key can be NULL.
func (r *Reader) NullKeys(ctx context.Context, o source.ReadOptions, root *query.Level) (int64, error) {
	return r.count(ctx, o, nullKeysStatement(r.dialect, root))
}

// count runs a statement that counts rows. A nil statement counts as no rows.
func (r *Reader) count(ctx context.Context, o source.ReadOptions, s *Statement) (count int64, err error) {
	if s == nil {
		return 0, nil
	}
	t, err := r.begin(ctx, o)
	if err != nil {
		return 0, err
	}
	defer t.End()
	err = t.run(ctx, s, func(values [][]byte) (err error) {
		count, err = strconv.ParseInt(string(values[0]), 10, 64)
		return err
	})
	if err != nil {
		return 0, err
	}
	return count, t.check(ctx)
}

// Follow implements source.Reader.
func (r *Reader) Follow(
	ctx context.Context, o source.ReadOptions, route *query.Route, links []model.Key, after model.Key, limit int,
) ([]model.Key, error) {
	return r.readablePage(ctx, o, func(d Dialect) (*Statement, error) { return FollowStatement(d, route, links, after, limit) })
}

func (r *Reader) page(ctx context.Context, o source.ReadOptions, s *Statement) ([]model.Key, error) {
	t, err := r.begin(ctx, o)
	if err != nil {
		return nil, err
	}
	defer t.End()
	keys, err := t.keys(ctx, s)
	if err == nil {
		err = t.check(ctx)
	}
	if err != nil {
		return nil, err
	}
	return keys, nil
}

// Duplicate implements source.Reader. The database finds the keys that repeat, and their rows are compared here as JSON. The database
// cannot compare the rows, because not every type has an equality operator, and a collation hides differences that a document shows.
func (r *Reader) Duplicate(ctx context.Context, o source.ReadOptions, level *query.Level, sample int) (model.Key, error) {
	byKey := query.Level{SQL: level.SQL, With: level.With, Option: level.Option, Columns: level.Columns, Grouped: level.Grouped}
	var columns []model.Column
	for _, label := range level.Key {
		i := slices.IndexFunc(level.Columns, func(c model.Column) bool { return c.Name == label })
		if i < 0 {
			return "", model.KeyNotProjected.Issue("level %s has no column %q", level.Name, label).Fatal()
		}
		columns = append(columns, level.Columns[i])
		byKey.Match = append(byKey.Match, query.Match{Column: level.Columns[i], Given: level.Columns[i]})
	}
	if columns == nil {
		return "", nil
	}
	t, err := r.begin(ctx, o)
	if err != nil {
		return "", err
	}
	defer t.End()
	repeated, err := t.keys(ctx, repeatedStatement(r.dialect, level, columns, sample))
	if err != nil {
		return "", err
	}
	atOnce := 1000
	if level.Keyed != nil {
		atOnce = sample // Keyed is for other columns, and without it each read may compute the whole statement.
	}
	for keys := range slices.Chunk(repeated, atOnce) {
		if key, err := t.differing(ctx, &byKey, keys); key != "" || err != nil {
			return key, err
		}
	}
	return "", t.check(ctx)
}

// TryRead implements source.Reader by doing nothing. That suits a database whose transactions can read anything that a statement names.
func (r *Reader) TryRead(context.Context, source.ReadOptions, string) (*model.Issue, error) {
	return nil, nil
}

// Read implements source.Reader.
func (r *Reader) Read(ctx context.Context, o source.ReadOptions, fn func(source.Tx) error) error {
	t, err := r.begin(ctx, o)
	if err != nil {
		return err
	}
	defer t.End()
	if err := fn(t); err != nil {
		return err
	}
	return t.check(ctx)
}

func (r *Reader) begin(ctx context.Context, o source.ReadOptions) (*transaction, error) {
	tx, err := r.database.Begin(ctx, o)
	if err != nil {
		return nil, err
	}
	return &transaction{Tx: tx, dialect: r.dialect, timeout: o.Timeout}, nil
}

type transaction struct {
	Tx
	dialect Dialect
	timeout time.Duration
}

func (t *transaction) check(ctx context.Context) error {
	if checker, ok := t.Tx.(Checker); ok {
		return checker.Check(ctx)
	}
	return nil
}

func (t *transaction) Rows(ctx context.Context, level *query.Level, keys []model.Key, row func(int, [][]byte) error) error {
	s := RowsStatement(t.dialect, level, keys)
	if s == nil {
		return nil
	}
	return t.numbered(ctx, s, len(keys), row)
}

// numbered runs a statement for that many keys, and calls row with the index of each row's key.
func (t *transaction) numbered(ctx context.Context, s *Statement, keys int, row func(int, [][]byte) error) error {
	return t.run(ctx, s, func(values [][]byte) error {
		index, err := strconv.Atoi(string(values[0]))
		if err != nil || index < 0 || index >= keys {
			return fmt.Errorf("the source answered for key number %s of %d", values[0], keys)
		}
		return row(index, values[1:])
	})
}

func (t *transaction) keys(ctx context.Context, s *Statement) ([]model.Key, error) {
	var keys []model.Key
	err := t.run(ctx, s, func(values [][]byte) error {
		key, ok := model.NewKey(values...)
		if !ok {
			return model.KeyNotPlainColumn.Issue("a key holds a value that is written as null").Fatal()
		}
		keys = append(keys, key)
		return nil
	})
	if err != nil {
		return nil, err
	}
	return keys, nil
}

// differing gives the first of the keys whose rows are not all alike, if any.
func (t *transaction) differing(ctx context.Context, level *query.Level, keys []model.Key) (model.Key, error) {
	found := errors.New("found")
	first := make(map[int][sha256.Size]byte, len(keys))
	var key model.Key
	err := t.Rows(ctx, level, keys, func(index int, values [][]byte) error {
		sum := sha256.Sum256(bytes.Join(values, []byte(",")))
		if earlier, seen := first[index]; seen && earlier != sum {
			key = keys[index]
			return found
		}
		first[index] = sum
		return nil
	})
	if errors.Is(err, found) {
		return key, nil
	}
	return "", err
}

// run runs a statement under the timeout.
func (t *transaction) run(ctx context.Context, s *Statement, row func([][]byte) error) error {
	bounded := ctx
	if t.timeout > 0 {
		var cancel context.CancelFunc
		bounded, cancel = context.WithTimeout(ctx, t.timeout)
		defer cancel()
	}
	var refused error
	err := t.Query(bounded, s, func(values [][]byte) error {
		refused = row(values)
		return refused
	})
	switch {
	case refused != nil:
		return refused
	case err == nil:
		return nil
	case ctx.Err() != nil:
		return ctx.Err()
	case bounded.Err() != nil:
		return model.SourceUnavailable.Issue("a statement took longer than %s", t.timeout).
			WithHint("Index the key and link columns, lower maxBatchSize, or raise options.queryTimeoutSeconds.").Transient()
	case s.Search:
		return searchFailure(err)
	}
	return err
}
