// Package worker is the process that runs job code. It is part of the engine and
// offered to no other program.
//
// A worker serves one attempt and then exits, because Go can neither unload a
// plugin nor stop a goroutine. It leaves signals to its supervisor, and dies with it.
package worker

import (
	"context"
	"errors"
	"flag"
	"fmt"
	"log/slog"
	"os"
	"os/signal"
	"sync"
	"sync/atomic"
	"syscall"
	"time"

	"github.com/dustin/go-humanize"

	"github.com/weir-io/weir/actors"
	"github.com/weir-io/weir/internal/cluster"
	"github.com/weir-io/weir/internal/fault"
	"github.com/weir-io/weir/internal/graph"
	"github.com/weir-io/weir/internal/plugin"
	"github.com/weir-io/weir/internal/wire"
	"github.com/weir-io/weir/jobs"
)

const (
	heartbeat        = 200 * time.Millisecond
	restingHeartbeat = time.Second
	restAfter        = 3 * time.Second
	// A worker whose node is frozen or cut off ends after so many heartbeats without a ping. By then the job has moved.
	unpingedBeats = 30
)

type worker struct {
	builtIn     map[string]func(*jobs.Job)
	report      func(*wire.Event)
	graph       *graph.Graph
	layout      *graph.Layout
	parallelism int
	memory      stateMemory
	system      *actors.System
	restoring   atomic.Bool
	opened      atomic.Pointer[actors.Attempt]
	attempt     atomic.Pointer[actors.Attempt] // the same, once it is deployed
	// patience is how many more heartbeats it lives without a ping, or 0 if it has had none.
	patience  atomic.Int32
	reporting sync.Mutex
}

// Run serves the supervisor that started this process, until it says to close.
func Run(builtIn map[string]func(*jobs.Job)) {
	signal.Notify(make(chan os.Signal, 1), os.Interrupt, syscall.SIGTERM, syscall.SIGHUP)
	syscall.CloseOnExec(wire.CommandsFD)
	syscall.CloseOnExec(wire.EventsFD)
	w := &worker{system: actors.NewSystem(), builtIn: builtIn, report: wire.Sender[*wire.Event](os.NewFile(wire.EventsFD, "events"))}

	// Job code runs on this goroutine only until the first checkpoint can be asked for, so the queue stays short.
	commands := make(chan *wire.Command, 64)
	go func() {
		wire.Receive(os.NewFile(wire.CommandsFD, "commands"), func(c *wire.Command) {
			switch {
			case c.GetPing() != nil:
				if w.patience.Swap(unpingedBeats) == 0 {
					go w.exitUnlessPinged()
				}
			case c.GetProfile() != nil:
				go w.profile(c.GetProfile())
			case c.GetStateMemory() != 0:
				slog.Debug("the state memory is " + humanize.IBytes(uint64(c.GetStateMemory())))
				w.memory.resize(c.GetStateMemory())
			default:
				commands <- c
			}
		})
		os.Exit(1)
	}()
	go w.beat()
	for command := range commands {
		if command.GetClose() != nil {
			w.close()
			return
		}
		if err := w.handle(command); err != nil {
			w.report(failure(err))
		}
	}
}

// beat slows down while no records flow, since waking two processes is most of what an idle job costs.
func (w *worker) beat() {
	var records uint64
	for stirred, pause := time.Now(), heartbeat; ; {
		time.Sleep(actors.UntilBeat(time.Now(), pause, 0))
		if now := w.reportProgress(); now != records || w.restoring.Load() {
			records, stirred = now, time.Now()
		}
		if pause = heartbeat; time.Since(stirred) > restAfter {
			pause = restingHeartbeat
		}
	}
}

// exitUnlessPinged runs apart from the heartbeat, which blocks while the node is frozen.
func (w *worker) exitUnlessPinged() {
	for range time.Tick(heartbeat) {
		if w.patience.Add(-1) == 0 {
			os.Exit(wire.OutOfTouch)
		}
	}
}

func (w *worker) handle(command *wire.Command) error {
	switch c := command.Command.(type) {
	case *wire.Command_Declare:
		return w.declare(c.Declare) // it may call a service that is down
	case *wire.Command_Listen:
		return w.listen(c.Listen)
	case *wire.Command_ListSplits:
		if err := w.open(c.ListSplits); err != nil {
			return err
		}
		return w.opened.Load().ListSplits()
	case *wire.Command_Deploy:
		return w.deploy(c.Deploy)
	case *wire.Command_ValidateSinks:
		warnings, err := actors.ValidateSinks(context.Background(), w.graph, c.ValidateSinks)
		if err == nil {
			w.report(&wire.Event{Event: &wire.Event_Done{Done: &wire.Done{Warnings: warnings}}})
		}
		return err
	case *wire.Command_AbortTransactions:
		err := actors.AbortTransactions(context.Background(), w.graph, c.AbortTransactions)
		if err == nil {
			w.report(&wire.Event{Event: &wire.Event_Done{Done: new(wire.Done)}})
		}
		return err
	case *wire.Command_Recover:
		return w.attempt.Load().Recover()
	case *wire.Command_Discard:
		return w.attempt.Load().Discard()
	case *wire.Command_Open:
		return w.attempt.Load().Open()
	case *wire.Command_Commit:
		w.reportProgress() // so that the count is never behind a checkpoint
	}
	w.attempt.Load().Handle(command)
	return nil
}

func (w *worker) declare(d *wire.Declare) (err error) {
	entry := w.builtIn[d.Name]
	if d.Plugin != "" {
		if entry, err = plugin.Load[*jobs.Job](d.Plugin, d.Entry); err != nil {
			return err
		}
	} else if entry == nil {
		return fault.Permanent(fmt.Errorf("this weir has no built-in job %q", d.Name))
	}
	if w.graph, err = graph.Declare(d.Name, graph.Arguments{Given: d.Args, Inherited: d.Carried}, func(j *graph.Job) { entry((*jobs.Job)(j)) }); err != nil {
		return err
	}
	w.parallelism = int(d.Parallelism)
	w.layout = w.graph.Layout(w.parallelism)
	w.report(&wire.Event{Event: &wire.Event_Declared{Declared: w.graph.Describe(w.layout)}})
	return nil
}

func (w *worker) listen(l *wire.Listen) error {
	secure, err := cluster.Credentials{Authority: l.Authority, Certificate: l.Certificate, Key: l.Key}.TLS()
	if err != nil {
		return err
	}
	address, err := w.system.Listen(l, secure)
	if err == nil {
		w.report(&wire.Event{Event: &wire.Event_Listening{Listening: address}})
	}
	return err
}

func (w *worker) open(d *wire.Deploy) (err error) {
	if w.opened.Load() != nil {
		return nil
	}
	attempt, err := actors.NewAttempt(w.system, w.graph, w.layout, d, w.report)
	w.opened.Store(attempt)
	return err
}

func (w *worker) deploy(d *wire.Deploy) error {
	if err := w.open(d); err != nil {
		return err
	}
	w.restoring.Store(true)
	defer w.restoring.Store(false)
	backend, err := openBackend(d, &w.memory, w.parallelism, w.opened.Load().RestoredBytes())
	if err == nil {
		err = w.opened.Load().Deploy(d.Splits, backend)
	}
	if err == nil {
		w.attempt.Store(w.opened.Load())
	}
	return err
}

// reportProgress returns a sum of the counts of records.
func (w *worker) reportProgress() (records uint64) {
	w.reporting.Lock() // or an older reading could arrive last
	defer w.reporting.Unlock()
	progress := new(wire.Progress)
	if attempt := w.attempt.Load(); attempt != nil {
		progress = attempt.Progress()
	}
	if opened := w.opened.Load(); opened != nil {
		progress.RestoredEntries, progress.StoredEntries = opened.RestoreProgress()
	}
	w.report(&wire.Event{Event: &wire.Event_Progress{Progress: progress}})
	for _, s := range progress.Subtasks {
		records += s.Read + s.RecordsIn + s.RecordsOut
	}
	return records
}

// close leaves Badger open: its folder is about to be deleted, so a flush would be wasted.
func (w *worker) close() {
	if attempt := w.attempt.Load(); attempt != nil {
		w.reportProgress()
		if err := attempt.Close(); err != nil {
			slog.Warn(err.Error())
		}
	}
}

func failure(err error) *wire.Event {
	event := actors.Failure(err)
	if usage, ok := errors.AsType[*graph.UsageError](err); ok {
		failed := event.GetFailed()
		failed.Kind, failed.Flags = wire.Failed_USAGE, usage.Flags
		if errors.Is(err, flag.ErrHelp) {
			failed.Kind = wire.Failed_HELP
		}
	}
	return event
}
