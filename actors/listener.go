package actors

import (
	"context"
	"fmt"
	"time"

	"github.com/weir-io/weir/internal/operator"
)

const listenerTimeout = 5 * time.Second

// listens reports whether the subtask has a reader that hears of completed checkpoints.
func (s *subtask) listens() bool { return s.feeder != nil && s.chain.Feed().Listener() != nil }

// notify tells the reader of a checkpoint beside the actor, after those before it, and then calls done.
func (s *subtask) notify(checkpoint operator.Saved, done func()) {
	splits, _ := checkpoint.Items(s.vertex.Head.UID, operator.SplitsState)
	previous, finished := s.notified, make(chan struct{})
	s.notified = finished
	s.attempt.background.Go(func() {
		defer close(finished)
		if previous != nil {
			<-previous
		}
		ctx, cancel := context.WithTimeout(s.attempt.ctx, listenerTimeout)
		defer cancel()
		err := operator.Guard(func() error { return s.chain.Feed().Listener()(ctx, splits) })
		if err != nil && s.attempt.ctx.Err() == nil {
			s.attempt.Logger.Warn(fmt.Sprintf("%s: %v", s.vertex.Head.Identity, err))
		}
		done()
	})
}
