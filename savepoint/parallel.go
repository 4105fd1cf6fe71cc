package savepoint

import (
	"context"

	"golang.org/x/sync/errgroup"
)

// transfers is how many files are copied, checked or deleted at once. It hides a bucket's latency.
const transfers = 4

// inParallel stops at the first error.
func inParallel[T any](ctx context.Context, items []T, do func(context.Context, T) error) error {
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
