package sqlite

import (
	"context"

	"github.com/rootstream/rootstream/services/internal/model"
	"github.com/rootstream/rootstream/services/internal/query"
	"github.com/rootstream/rootstream/services/internal/source"
)

// Duplicate is that of sqlread.Reader, run again with a much smaller sample when it was interrupted for a writer. Reads of lists of keys or
// links need no such method, since their caller divides them on source.ErrInterrupted.
func (d *database) Duplicate(ctx context.Context, o source.ReadOptions, level *query.Level, sample int) (model.Key, error) {
	const divisor = 100
	return retryInterrupted(ctx, func() (model.Key, error) {
		key, err := d.Reader.Duplicate(ctx, o, level, sample)
		sample = max(sample/divisor, 1)
		return key, err
	})
}
