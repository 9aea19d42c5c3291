package sqlite

import (
	"context"

	"github.com/rootstream/rootstream/services/internal/model"
	"github.com/rootstream/rootstream/services/internal/query"
	"github.com/rootstream/rootstream/services/internal/source"
)

// These methods are those of sqlread.Reader, run again when they were interrupted for a writer.

func (d *database) Keys(ctx context.Context, o source.ReadOptions, root *query.Level, after model.Key, limit int) ([]model.Key, error) {
	return retryInterrupted(ctx, func() ([]model.Key, error) { return d.Reader.Keys(ctx, o, root, after, limit) })
}

func (d *database) NullKeys(ctx context.Context, o source.ReadOptions, root *query.Level) (int64, error) {
	return retryInterrupted(ctx, func() (int64, error) { return d.Reader.NullKeys(ctx, o, root) })
}

func (d *database) Follow(
	ctx context.Context, o source.ReadOptions, route *query.Route, links []model.Key, after model.Key, limit int,
) ([]model.Key, error) {
	return retryInterrupted(ctx, func() ([]model.Key, error) { return d.Reader.Follow(ctx, o, route, links, after, limit) })
}

func (d *database) Duplicate(ctx context.Context, o source.ReadOptions, level *query.Level, sample int) (model.Key, error) {
	return retryInterrupted(ctx, func() (model.Key, error) { return d.Reader.Duplicate(ctx, o, level, sample) })
}

func (d *database) Read(ctx context.Context, o source.ReadOptions, fn func(source.Tx) error) error {
	_, err := retryInterrupted(ctx, func() (struct{}, error) { return struct{}{}, d.Reader.Read(ctx, o, fn) })
	return err
}
