package actors

import (
	"context"
	"fmt"
	"time"

	"github.com/weir-io/weir/internal/operator"
)

const listenerTimeout = 5 * time.Second

// listens reports whether the subtask has a reader that hears of completed checkpoints.
func (s *subtask) listens() bool { return s.reader != nil && s.chain.Feed().Listener() != nil }

// notify tells the reader of a completed checkpoint, and then calls done. It does so in the background, in the order of the checkpoints.
func (s *subtask) notify(checkpoint operator.Saved, done func()) {
	splits, _ := checkpoint.Items(s.vertex.Head.UID, operator.SplitsState)
	previous := s.notified
	finished := make(chan struct{})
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
