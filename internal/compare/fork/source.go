package fork

import (
	"context"
	"fmt"
	"io"
	"maps"
	"slices"
	"time"

	"github.com/weir-io/weir/actors"
	"github.com/weir-io/weir/internal/operator"
	"github.com/weir-io/weir/internal/wire"
)

const (
	listPause = 500 * time.Millisecond
	// A reader that has nothing is asked again after a pause, which doubles from the first of these to the second.
	minReadPause = time.Millisecond
	maxReadPause = 100 * time.Millisecond
)

// source is one of a job's sources. A goroutine of its own lists its splits, and reads all of them into a buffer.
type source struct {
	subtask *subtask
	buffer  *buffer
	reader  *operator.DetachedReader
	lister  actors.SplitLister
	stop    context.CancelFunc
	stopped chan struct{}
	// lastTurn has the processing time at which each split that is not idle last had a turn.
	lastTurn map[string]int64
}

func openSource(owner *subtask, from operator.Saved, deploy *wire.Deploy) (*source, error) {
	s := &source{subtask: owner, buffer: newBuffer(), stopped: make(chan struct{}), lastTurn: map[string]int64{}}
	// Two sides may list other splits, so any that the snapshot lacks counts only from its first turn.
	restored, _ := from.Items(s.uid(), operator.SplitsState)
	owner.chain.Feed().Resume(restored)
	for _, split := range restored {
		s.lastTurn[split.ID] = owner.chain.Now()
	}

	env := owner.chain.Env
	env.Context, s.stop = context.WithCancel(env.Context)
	lister, splits, more, err := actors.ListSplits(env.Context, owner.vertex, from, deploy)
	if err == nil {
		s.lister = lister
		err = s.guard(func() error { return s.openReader(env, restored, splits) })
	}
	if err != nil {
		s.close()
		return nil, err
	}
	go func() {
		defer s.close()
		s.buffer.end(s.readAhead(env.Context, more))
		<-env.Context.Done()
	}()
	return s, nil
}

func (s *source) uid() string { return s.subtask.vertex.Head.UID }

// guard runs the source's code.
func (s *source) guard(run func() error) error {
	if err := operator.Guard(run); err != nil {
		return fmt.Errorf("%s: %w", s.subtask.vertex.Head.Identity, err)
	}
	return nil
}

func (s *source) openReader(env operator.Env, restored, splits []operator.Item) (err error) {
	if s.reader, err = s.subtask.vertex.Head.Spec.(operator.Detachable).OpenDetached(env); err != nil {
		return err
	}
	if s.reader.Compared != nil {
		if err := s.reader.Compared(env.Context, restored); err != nil {
			return err
		}
	}
	for _, split := range splits {
		if err := s.offer(env.Context, split); err != nil {
			return err
		}
	}
	return nil
}

// offer tells the reader of a split's address, if it has one, and of the split itself if that is new.
func (s *source) offer(ctx context.Context, split operator.Item) error {
	if split.Address != nil {
		if err := s.reader.Locate(split.ID, split.Address); err != nil {
			return err
		}
	}
	if s.buffer.has(split.ID) {
		return nil
	}
	s.buffer.addSplit(split)
	return s.reader.Add(ctx, split.ID, split.Value)
}

// close ignores the reader's error, since all that it has read is known by now.
func (s *source) close() {
	s.stop()
	if s.reader != nil {
		_ = operator.Guard(s.reader.Close)
	}
	close(s.stopped)
}

// readAhead returns once the source has no more to read, or ctx ends.
func (s *source) readAhead(ctx context.Context, moreSplits bool) (err error) {
	listed := time.Now()
	pause := minReadPause
	for ctx.Err() == nil {
		if moreSplits && time.Since(listed) >= listPause {
			if moreSplits, err = s.discover(ctx); err != nil {
				return err
			}
			listed = time.Now()
		}
		delivered, ended, err := s.read(ctx)
		if err != nil || ended && !moreSplits {
			return err
		}
		if delivered {
			pause = minReadPause
			continue
		}
		select {
		case <-time.After(pause):
			pause = min(2*pause, maxReadPause)
		case <-s.buffer.room:
		case <-ctx.Done():
		}
	}
	return nil
}

func (s *source) discover(ctx context.Context) (more bool, err error) {
	found, err := s.lister.List(ctx)
	if err != nil {
		return false, err
	}
	for _, id := range found.Splits {
		if err := s.guard(func() error { return s.offer(ctx, operator.Item{ID: id, Address: found.Addresses[id]}) }); err != nil {
			return false, err
		}
	}
	return found.More, nil
}

// read polls the reader once, if there is room. Ended says that all the splits so far have ended.
func (s *source) read(ctx context.Context) (delivered, ended bool, err error) {
	limit, pauses := s.buffer.nextRead()
	if limit == 0 {
		return false, s.buffer.hasNoSplit(), nil
	}
	err = s.guard(func() error {
		s.applyPauses(pauses)
		batch, err := s.reader.Read(ctx, limit)
		switch {
		case err == io.EOF: //nolint:errorlint // a wrapped EOF is some broken connection's
			ended = true
			s.buffer.finishSplits()
		case err != nil:
			return err
		case s.buffer.has(batch.Split):
			delivered = true
			s.buffer.put(batch)
		case batch.Split != "" || len(batch.Records) > 0:
			return fmt.Errorf("its reader returned records of split %q, which it was not given", batch.Split)
		}
		return nil
	})
	return delivered, ended, err
}

func (s *source) applyPauses(pauses map[string]bool) {
	if s.reader.Pauser == nil {
		return
	}
	for _, split := range slices.Sorted(maps.Keys(pauses)) {
		s.reader.Pauser.Pause(split, pauses[split])
	}
}

// The methods below are for the fork's goroutine.

// activate makes a split hold back the watermark.
func (s *source) activate(split string, now int64) {
	s.subtask.chain.Feed().Activate([]string{split})
	s.lastTurn[split] = now
}

func (s *source) takeTurn(turn *wire.Compare_Turn) {
	for range turn.Records {
		s.subtask.receive(0, s.buffer.take(turn.Split))
	}
	signal(s.buffer.room)
	if turn.Finished {
		s.markIdle(turn.Split)
	}
}

func (s *source) markIdle(split string) {
	delete(s.lastTurn, split)
	s.subtask.chain.Feed().MarkIdle(split)
}

// markIdleSplits applies Watermarks.Idle, by the comparison's clock.
func (s *source) markIdleSplits(now int64) {
	after := s.subtask.chain.Feed().IdleAfter.Milliseconds()
	if after == 0 {
		return
	}
	for _, split := range slices.Sorted(maps.Keys(s.lastTurn)) {
		if now-s.lastTurn[split] >= after {
			s.markIdle(split)
		}
	}
}

func (s *source) reportPositions() error {
	if s.reader.Compared == nil {
		return nil
	}
	return s.guard(func() error { return s.reader.Compared(s.subtask.chain.Context, s.buffer.positions()) })
}
