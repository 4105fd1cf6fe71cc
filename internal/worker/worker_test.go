package worker

import (
	"context"
	"errors"
	"fmt"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/weir-io/weir/internal/operator"
	"github.com/weir-io/weir/internal/wire"
)

// The clock in these tests is a bubble's. A bubble fails if it ends with a goroutine left.

func TestWorkersInOneProcessCheckpointAndRestoreAfterAKill(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		j := newTestJob(t)
		j.start()
		j.feed(2 * testKeys)
		j.checkpoint()
		j.kill()
		for _, w := range j.workers {
			if err := <-w.ended; !errors.Is(err, context.Canceled) {
				t.Errorf("a killed worker ended with %v", err)
			}
		}

		j.start()
		j.feed(testKeys)
		j.checkpoint()
		j.coordinator.Load().Close()
		j.sendToAll(&wire.Command{Command: &wire.Command_Close{Close: new(wire.Empty)}})
		for _, w := range j.workers {
			if err := <-w.ended; err != nil {
				t.Errorf("a closed worker ended with %v", err)
			}
			if p := w.progress.Load(); p.RestoredEntries == 0 || p.StoredEntries != testKeys {
				t.Errorf("a worker restored %d of %d entries", p.RestoredEntries, p.StoredEntries)
			}
		}
		if j.processed.Load() != 6*testKeys || j.countedOnce.Load() != testKeys {
			t.Errorf("%d records were processed, and %d found no state", j.processed.Load(), j.countedOnce.Load())
		}
	})
}

func TestAWorkerEndsTenSecondsAfterItsLastPing(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		w := newTestJob(t).startWorker()
		time.Sleep(time.Minute) // it needs none until it has had one
		var last time.Time
		for _, pause := range []time.Duration{0, 4 * time.Second, 9500 * time.Millisecond, 4 * time.Second} {
			time.Sleep(pause)
			w.commands <- &wire.Command{Command: &wire.Command_Ping{Ping: new(wire.Empty)}}
			last = time.Now()
		}
		if err := <-w.ended; !errors.Is(err, ErrPingsStopped) || time.Since(last) != 10*time.Second {
			t.Errorf("it ended after %s with %v", time.Since(last), err)
		}
	})
}

func TestAStalledConnectionFailsTheAttempt(t *testing.T) {
	for name, c := range map[string]struct {
		then   func(*testJob)
		within time.Duration
	}{
		"with one record":     {func(j *testJob) { j.available.Add(1) }, 7 * time.Second},
		"during a checkpoint": {func(j *testJob) { j.coordinator.Load().Want() }, 5500 * time.Millisecond},
		"while all is idle":   {func(*testJob) {}, 21 * time.Second},
	} {
		t.Run(name, func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) {
				j := newTestJob(t)
				j.start()
				defer j.kill()
				j.feed(10)
				time.Sleep(time.Minute + time.Second)
				j.network.cut.Store(true)
				c.then(j)
				select {
				case cause := <-j.failures:
					if !strings.Contains(cause, "nothing has come from the worker") {
						t.Errorf("it failed with %q", cause)
					}
				case <-time.After(c.within):
					t.Errorf("it has not failed after %s", c.within)
				}
			})
		})
	}
}

func TestAnIdleWorkerSaysLittleAndReportsTheNextRecordAtOnce(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		j := newTestJob(t)
		j.start()
		defer j.kill()
		j.feed(10)
		time.Sleep(20*time.Second + time.Millisecond)
		w := j.workers[0]
		w.heartbeats.Store(0)
		j.network.sent.Store(0)
		time.Sleep(time.Minute)
		if heartbeats := w.heartbeats.Load(); heartbeats != int64(time.Minute/idleHeartbeat) {
			t.Errorf("%d heartbeats in an idle minute", heartbeats)
		}
		if sent := j.network.sent.Load(); sent > 16 || len(j.failures) > 0 {
			t.Errorf("%d messages between workers in an idle minute, and %d failures", sent, len(j.failures))
		}
		j.feed(1)
		time.Sleep(activeHeartbeat)
		synctest.Wait()
		if read := w.progress.Load().Subtasks[0].Read; read != 11 {
			t.Errorf("the last heartbeat has %d records read", read)
		}
	})
}

func TestTheHeartbeatKeepsItsPaceThroughALongRestore(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		j := newTestJob(t)
		j.backendDelay = time.Minute
		j.start()
		defer j.kill()
		// The second worker was idle while the first one restored.
		for _, w := range j.workers {
			if heartbeats := w.heartbeats.Load(); heartbeats < int64(j.backendDelay/activeHeartbeat) {
				t.Errorf("%d heartbeats in a restore of %s", heartbeats, j.backendDelay)
			}
		}
	})
}

func TestAFailureSaysWhetherACommitIsLost(t *testing.T) {
	if !failure(fmt.Errorf("sink: %w", operator.ErrCommitLost)).GetFailed().CommitLost {
		t.Error("a lost commit is not marked")
	}
	if failure(errors.New(operator.ErrCommitLost.Error())).GetFailed().CommitLost {
		t.Error("an error with the same words is marked")
	}
}
