package objstorage

import (
	"context"

	"golang.org/x/sync/errgroup"
)

// transfers is how many files are copied, checked or deleted at once. It hides a bucket's latency.
const transfers = 4

// InParallel does some I/O for each item, a few at a time. It stops at the first error.
func InParallel[T any](ctx context.Context, items []T, do func(context.Context, T) error) error {
	all, ctx := errgroup.WithContext(ctx)
	all.SetLimit(transfers)
	for _, item := range items {
		all.Go(func() error {
			if err := ctx.Err(); err != nil {
				return err
			}
			return do(ctx, item)
		})
	}
	return all.Wait()
}
