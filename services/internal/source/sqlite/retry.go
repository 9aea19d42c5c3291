package sqlite

import (
	"context"

	"github.com/rootstream/rootstream/services/internal/model"
	"github.com/rootstream/rootstream/services/internal/query"
	"github.com/rootstream/rootstream/services/internal/source"
)

// These methods are those of sqlread.Reader, run again when they were interrupted for a writer. The other reads are of lists of keys or
// links, which their caller divides on source.ErrInterrupted.

func (d *database) NullKeys(ctx context.Context, o source.ReadOptions, root *query.Level) (int64, error) {
	return retryInterrupted(ctx, func() (int64, error) { return d.Reader.NullKeys(ctx, o, root) })
}

// Duplicate takes a much smaller sample at each attempt.
func (d *database) Duplicate(ctx context.Context, o source.ReadOptions, level *query.Level, sample int) (model.Key, error) {
	const divisor = 100
	return retryInterrupted(ctx, func() (model.Key, error) {
		key, err := d.Reader.Duplicate(ctx, o, level, sample)
		sample = max(sample/divisor, 1)
		return key, err
	})
}
