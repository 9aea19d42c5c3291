package sqlite

import (
	"context"
	"database/sql/driver"
	"io/fs"

	"github.com/rootstream/rootstream/services/internal/model"
	"github.com/rootstream/rootstream/services/internal/source/sqlite/changelog"
	"github.com/rootstream/rootstream/services/internal/source/sqlite/schema"
)

// A followedFile is the database as a changelog.File.
type followedFile struct{ *database }

func (f followedFile) Read(ctx context.Context, fn func(changelog.Tx) error) error {
	return f.read(ctx, func(s *session) error { return fn(followedTx{s}) })
}

func (f followedFile) Write(ctx context.Context, fn func(changelog.Tx) error) error {
	return f.write(ctx, func(s *session) error { return fn(followedTx{s}) })
}

func (f followedFile) AtRest() fs.FileInfo { return atRest(f.path) }

func (f followedFile) OpenElsewhere() bool { return openElsewhere(f.path) }

func (f followedFile) RenderKey(dst []byte, value driver.Value, column *model.Column) ([]byte, error) {
	return renderKey(dst, value, column)
}

// A followedTx is a session as a changelog.Tx.
type followedTx struct{ *session }

func (tx followedTx) Table(ctx context.Context, name string) (*schema.Table, error) {
	return tx.table(ctx, name)
}

func (tx followedTx) LetWriterCommit(ctx context.Context) (bool, error) {
	return tx.letWriterCommit(ctx)
}

// enabledTables gives the case-folded names of the tables that may be followed. A session reads them once.
func (s *session) enabledTables(ctx context.Context) (_ map[string]bool, err error) {
	if s.enabled == nil {
		s.enabled, err = changelog.EnabledTables(ctx, followedTx{s})
	}
	return s.enabled, err
}
