package sqlite

import (
	"context"
	"database/sql"
	"sync/atomic"
	"time"
)

// A session is a connection inside a transaction.
type session struct {
	*sql.Conn
	file *connection
	// share is how much of usage.reads the session holds.
	share int64
	// interrupted is set once a read has kept a writer waiting too long.
	interrupted atomic.Bool
	// enabled and indexSQL are read when they are first needed, since each takes a scan.
	enabled  map[string]bool
	indexSQL map[string]string
}

// connect opens the file, and takes no lock.
func connect(ctx context.Context, pool *sql.DB) (*session, error) {
	conn, err := pool.Conn(ctx)
	if err != nil {
		return nil, err
	}
	s := &session{Conn: conn}
	return s, conn.Raw(func(raw any) error {
		s.file = raw.(*connection)
		return nil
	})
}

func (d *database) beginRead(ctx context.Context) (*session, error) {
	s, err := connect(ctx, d.readers)
	if err != nil {
		return nil, classify(err)
	}
	if err = s.admit(ctx, 1); err == nil {
		err = s.beginReading(ctx)
	}
	if err != nil {
		s.End()
		return nil, classify(err)
	}
	return s, nil
}

func (s *session) beginReading(ctx context.Context) error {
	if err := s.file.awaitCommit(ctx); err != nil {
		return err
	}
	// Reading the schema fixes the state that is seen.
	if err := s.exec(ctx, "BEGIN; SELECT 1 FROM sqlite_schema LIMIT 1"); err != nil {
		return err
	}
	if !hasLog(s.file.path) {
		s.file.stopWatching = s.watchWriters()
	}
	return nil
}

// End rolls back what is not committed, and closes the connection.
func (s *session) End() {
	s.file.unwatch()
	_ = s.exec(context.Background(), "ROLLBACK")
	_ = s.Close()
	s.file.usage.reads.Release(s.share)
	s.share = 0
}

// readRetrying is read for a function that may take long, and can be run again if it was interrupted for a writer.
func (d *database) readRetrying(ctx context.Context, fn func(*session) error) error {
	_, err := retryInterrupted(ctx, func() (struct{}, error) { return struct{}{}, d.read(ctx, fn) })
	return err
}

// read runs fn on one state of the file.
func (d *database) read(ctx context.Context, fn func(*session) error) error {
	s, err := d.beginRead(ctx)
	if err != nil {
		return err
	}
	defer s.End()
	return s.explain(classify(fn(s)))
}

// write runs fn under the file's write lock, and commits if it succeeds. It starts over if other programs' reads hold up the commit.
func (d *database) write(ctx context.Context, fn func(*session) error) error {
	for began := time.Now(); ; {
		err := d.writeOnce(ctx, fn)
		if !isBusy(err) || time.Since(began) >= busyTimeout {
			return classify(err)
		}
		if err := pause(ctx, commitTimeout); err != nil {
			return err
		}
	}
}

func (d *database) writeOnce(ctx context.Context, fn func(*session) error) error {
	s, err := connect(ctx, d.writer)
	if err != nil {
		return err
	}
	defer s.End()
	if err := s.beginWriting(ctx); err != nil {
		return err
	}
	if err := fn(s); err != nil {
		return err
	}
	return s.exec(ctx, "COMMIT")
}

func (s *session) exec(ctx context.Context, statement string, args ...any) error {
	_, err := s.ExecContext(ctx, statement, args...)
	return err
}

// collect gives a statement's rows, each scanned into the fields that into names.
func collect[T any](ctx context.Context, s *session, into func(*T) []any, statement string, args ...any) ([]T, error) {
	rows, err := s.QueryContext(ctx, statement, args...)
	if err != nil {
		return nil, err
	}
	defer rows.Close()
	var all []T
	for rows.Next() {
		var item T
		if err := rows.Scan(into(&item)...); err != nil {
			return nil, err
		}
		all = append(all, item)
	}
	return all, rows.Err()
}

// whole is passed to collect as into when the result has one column.
func whole[T any](item *T) []any { return []any{item} }
