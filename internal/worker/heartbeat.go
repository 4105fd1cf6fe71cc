package worker

import (
	"context"
	"time"

	"github.com/weir-io/weir/actors"
	"github.com/weir-io/weir/internal/wire"
)

// A heartbeat wakes up to three processes. So once the counts have stood still for idleAfter, a worker
// sends one only every idleHeartbeat, and when a subtask has done some work.
const (
	heartbeat     = 200 * time.Millisecond
	idleHeartbeat = 5 * time.Second
	idleAfter     = 3 * time.Second
)

func (w *worker) sendHeartbeats(ctx context.Context) {
	var counted uint64
	changed := time.Now()
	for w.awaitHeartbeat(ctx, time.Since(changed) > idleAfter) {
		count := sumOfCounts(w.reportProgress())
		if count != counted || w.restoring.Load() {
			counted = count
			changed = time.Now()
		}
	}
}

// awaitHeartbeat returns when the next is due, or false if ctx has ended.
func (w *worker) awaitHeartbeat(ctx context.Context, idle bool) bool {
	if idle {
		select {
		case <-time.After(actors.UntilBeat(time.Now(), idleHeartbeat, 0)):
			return true
		case <-w.active:
		case <-ctx.Done():
			return false
		}
	}
	select {
	case <-time.After(actors.UntilBeat(time.Now(), heartbeat, 0)):
		return true
	case <-ctx.Done():
		return false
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
