// Command demo shows weir's savepoint cycle on generated events, and checks
// every result. "make demo" runs it.
//
//	demo WEIR
package main

import (
	"context"
	"errors"
	"fmt"
	"os"
	"os/signal"
	"path/filepath"
	"syscall"
)

// eventsPerStep are added to the input before each of three steps.
const eventsPerStep = 100_000

func main() {
	if len(os.Args) != 2 {
		fmt.Fprintln(os.Stderr, "usage: demo WEIR, the path of a weir executable")
		os.Exit(2)
	}
	if err := run(os.Args[1]); err != nil {
		fmt.Fprintln(os.Stderr, "demo:", err)
		os.Exit(1)
	}
}

func run(weir string) error {
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM, syscall.SIGHUP, syscall.SIGPIPE)
	defer stop()
	t, err := openTerminal(weir)
	if err != nil {
		return err
	}
	return errors.Join(cycle(ctx, t), t.close())
}

func cycle(ctx context.Context, t *terminal) error {
	events := newEvents(filepath.Join(t.dir, "events"))
	job := []string{"user-totals", "--input", "events/", "--output", "out/"}

	t.say("Start a job that keeps a running total for each of %d users, on %d events.", users, eventsPerStep)
	if err := events.add(eventsPerStep); err != nil {
		return err
	}
	id, err := t.show(ctx, append(append([]string{"run", "-d", "-p", "1"}, job...), "--follow")...)
	if err != nil {
		return err
	}
	if err := t.awaitRecords(ctx, eventsPerStep); err != nil {
		return err
	}

	t.say("Take a savepoint. The job runs on.")
	if _, err := t.show(ctx, "savepoint", id, "sp/"); err != nil {
		return err
	}

	t.say("%d more events arrive. Stop the job with a savepoint, wherever it has got to.", eventsPerStep)
	if err := events.add(eventsPerStep); err != nil {
		return err
	}
	savepoint, err := t.show(ctx, "stop", "--savepointPath", "sp/", id)
	if err != nil {
		return err
	}

	t.say("%d more arrive while it is down. Restore it at parallelism 4, on the other backend.", eventsPerStep)
	if err := events.add(eventsPerStep); err != nil {
		return err
	}
	if _, err := t.show(ctx, append([]string{"run", "-p", "4", "--backend", "memory", "-s", savepoint}, job...)...); err != nil {
		return err
	}

	if err := events.check(filepath.Join(t.dir, "out")); err != nil {
		return fmt.Errorf("the output is wrong: %w", err)
	}
	t.say("Checked: out/ holds each of the %d running totals exactly once, and nothing else.", len(events.results))
	return nil
}
