// Package wait pauses a goroutine for as long as its context allows.
package wait

import (
	"context"
	"time"
)

// For returns nil after d, or the cause of ctx if that ends first.
func For(ctx context.Context, d time.Duration) error {
	select {
	case <-time.After(d):
		return nil
	case <-ctx.Done():
		return context.Cause(ctx)
	}
}
