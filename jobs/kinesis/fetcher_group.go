package kinesis

import (
	"context"
	"fmt"
	"log/slog"
	"sync"
	"sync/atomic"
	"time"

	"golang.org/x/sync/semaphore"

	"github.com/weir-io/weir/internal/fault"
	"github.com/weir-io/weir/jobs"
)

// maxReplies limits a subtask's memory. It is how many replies, of up to 10 MiB each, may be in flight or unread.
const maxReplies = 8

// fetcherGroup is the state that one reader shares with its background goroutines: the fetchers, and the one that lists
// shards.
type fetcherGroup struct {
	settings
	stream *stream
	task   jobs.Task

	// ctx ends with the first failure, which is its cause.
	ctx        context.Context
	fail       context.CancelCauseFunc
	background sync.WaitGroup

	first   *view
	latest  atomic.Pointer[view]
	slots   *semaphore.Weighted // one for each reply that is in flight or unread
	replies chan reply
	// comparing says that the reader serves a comparison, beside a job that reads the same shards.
	comparing atomic.Bool
}

func startFetcherGroup(ctx context.Context, s settings, stream *stream, task jobs.Task, first *view) *fetcherGroup {
	l := &fetcherGroup{settings: s, stream: stream, task: task, first: first, slots: semaphore.NewWeighted(maxReplies), replies: make(chan reply, maxReplies)}
	l.ctx, l.fail = context.WithCancelCause(ctx)
	l.latest.Store(first)
	l.start(l.watch)
	return l
}

func (l *fetcherGroup) start(work func() error) {
	l.background.Go(func() {
		if err := work(); err != nil {
			l.fail(err)
		}
	})
}

func (l *fetcherGroup) watch() error {
	for {
		if err := sleep(l.ctx, listEvery/2); err != nil {
			return err
		}
		if _, err := l.refresh(listEvery); err != nil {
			return err
		}
	}
}

// refresh updates the latest view, if it is older than age. It fails if the stream has been recreated.
func (l *fetcherGroup) refresh(age time.Duration) (*view, error) {
	v, err := l.stream.refresh(l.ctx, age)
	if err != nil {
		return nil, err
	}
	if v.created != l.first.created {
		return nil, l.recreatedError(l.stream.String(), l.first.created, v)
	}
	for old := l.latest.Load(); old.listed.Before(v.listed) && !l.latest.CompareAndSwap(old, v); {
		old = l.latest.Load()
	}
	return v, nil
}

func (l *fetcherGroup) recreatedError(what string, created jobs.Time, v *view) error {
	return refuse("%s: the job has read a stream created at %s, but this one was created at %s, so it was deleted and made again, "+
		"or is in another account or region; to read it as a new stream, restore with %s",
		what, formatTime(created), formatTime(v.created), fault.DropFlag(l.task.UID, l.stream.name))
}

// trimmed handles a shard that may have lost unread records. It returns an error, or with SkipTrimmed logs a warning.
func (l *fetcherGroup) trimmed(id string, p Position, why string) error {
	gap := fmt.Sprintf("%s has been read up to %s, and %s, so records may have been trimmed before they were read", nameOf(id), formatTime(p.Owed), why)
	if l.skipTrimmed {
		slog.Warn(gap + "; going on with what remains")
		return nil
	}
	return refuse("%s; to go on with what remains, restore with kinesis.SkipTrimmed (--kinesis-skip-trimmed in a built-in job)", gap)
}

// checkRetained calls trimmed if the stream's retention no longer reaches back to p.Owed. It then moves p.Owed up to
// what is retained.
func (l *fetcherGroup) checkRetained(id string, p *Position, v *view) error {
	if p.Owed >= v.horizon() {
		return nil
	}
	err := l.trimmed(id, *p, fmt.Sprintf("the stream retains only the %.0f hours since %s", v.retention.Hours(), formatTime(v.horizon())))
	p.Owed = v.earliest().Owed
	return err
}

func nameOf(id string) string { return fmt.Sprintf("Kinesis shard %q", id) }

// Close implements jobs.Reader.
func (l *fetcherGroup) Close() error {
	l.fail(nil)
	l.background.Wait()
	return nil
}
