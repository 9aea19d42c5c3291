package config

import (
	"context"

	"golang.org/x/sync/errgroup"

	"github.com/rootstream/rootstream/services/control/api"
)

// parallelism is how many entities one operation works on at once.
const parallelism = 4

// writesAtOnce is how many records one operation writes at once. The entities that it has started write too, and would otherwise
// come before each of its writes.
const writesAtOnce = 16

// WriteEach calls write with the numbers below count, several at a time. After an error it begins no more. It does not interrupt the
// writes that are under way, since they might then take effect after the lock was released.
func WriteEach(count int, write func(i int) error) error {
	group, failed := errgroup.WithContext(context.Background())
	group.SetLimit(writesAtOnce)
	for i := 0; i < count && failed.Err() == nil; i++ {
		group.Go(func() error { return write(i) })
	}
	return group.Wait()
}

// InSteps does something for each item as InParallel does, and reports that as a step of the operation.
func InSteps[Item any](ctx context.Context, step api.Step, items []Item, do func(context.Context, Item) error) error {
	advance := api.BeginStep(ctx, step, len(items))
	_, err := InParallel(ctx, items, func(ctx context.Context, item Item) (struct{}, error) {
		defer advance()
		return struct{}{}, do(ctx, item)
	})
	return err
}

// InParallel maps a list a few items at a time, and stops at the first error.
func InParallel[From, To any](ctx context.Context, items []From, f func(context.Context, From) (To, error)) ([]To, error) {
	results := make([]To, len(items))
	group, ctx := errgroup.WithContext(ctx)
	group.SetLimit(parallelism)
	for i, item := range items {
		group.Go(func() (err error) {
			err = ctx.Err()
			if err == nil {
				results[i], err = f(ctx, item)
			}
			return err
		})
	}
	return results, group.Wait()
}
