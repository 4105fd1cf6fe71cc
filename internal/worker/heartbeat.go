package worker

import (
	"context"
	"time"

	"github.com/weir-io/weir/actors"
	"github.com/weir-io/weir/internal/wire"
)

// A heartbeat wakes up to three processes, so a worker whose counts stand still sends fewer.
// It sends one within activeHeartbeat of any work that a subtask does.
const (
	activeHeartbeat = 200 * time.Millisecond
	quietHeartbeat  = time.Second
	idleHeartbeat   = 10 * time.Second
	quietAfter      = 3 * time.Second
)

func (w *worker) sendHeartbeats(ctx context.Context) {
	var counted uint64
	changed := time.Now()
	for w.awaitHeartbeat(ctx, heartbeatPeriod(time.Since(changed))) {
		count := sumOfCounts(w.reportProgress())
		if count != counted || w.restoring.Load() {
			counted = count
			changed = time.Now()
		}
	}
}

func heartbeatPeriod(sinceChange time.Duration) time.Duration {
	switch {
	case sinceChange < quietAfter:
		return activeHeartbeat
	case sinceChange < actors.IdleAfter:
		return quietHeartbeat
	default:
		return idleHeartbeat
	}
}

// awaitHeartbeat returns when the next is due, or false if ctx has ended.
func (w *worker) awaitHeartbeat(ctx context.Context, period time.Duration) bool {
	due := time.NewTimer(actors.UntilBeat(time.Now(), period, 0))
	active := w.active
	for {
		select {
		case <-due.C:
			return true
		case <-active:
			active = nil
			due.Reset(actors.UntilBeat(time.Now(), activeHeartbeat, 0))
		case <-ctx.Done():
			return false
		}
	}
}

// noteActivity has an idle worker send a heartbeat soon. Any goroutine may call it.
func (w *worker) noteActivity() {
	select {
	case w.active <- struct{}{}:
	default:
	}
}

// reportProgress sends a heartbeat, and returns it.
func (w *worker) reportProgress() *wire.Progress {
	w.reporting.Lock() // or an older reading could arrive last
	defer w.reporting.Unlock()
	progress := new(wire.Progress)
	if attempt := w.deployed.Load(); attempt != nil {
		progress = attempt.Progress()
	}
	if attempt := w.opened.Load(); attempt != nil {
		progress.RestoredEntries, progress.StoredEntries = attempt.RestoreProgress()
	} else if standby := w.standby.Load(); standby != nil {
		progress.RestoredEntries = standby.Progress()
	}
	w.Report(&wire.Event{Event: &wire.Event_Progress{Progress: progress}})
	return progress
}

// sumOfCounts changes while records flow, or wait for a slow receiver.
func sumOfCounts(progress *wire.Progress) (sum uint64) {
	for _, s := range progress.Subtasks {
		sum += s.Read + s.RecordsIn + s.RecordsOut + uint64(s.BackpressuredNanos)
	}
	return sum
}
