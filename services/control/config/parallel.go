package config

import (
	"context"

	"golang.org/x/sync/errgroup"

	"github.com/rootstream/rootstream/services/control/api"
)

// parallelism is how many entities one operation works on at once.
const parallelism = 4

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
