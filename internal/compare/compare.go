// Package compare runs two versions of a job over the same records, each in a worker of its own, and returns what
// differs. It runs no job code itself. It is part of the engine and offered to no other program.
//
// Each side reads the sources with its own code, so that a change in how records are decoded is compared too. That relies
// on what every restore relies on: a split gives the same records when it is read again from a position. The sides read
// ahead and say how much they have. Each round then tells both the time, and how many records to take of which split.
//
// Package fork is a side, and package verdict finds the differences.
package compare

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"time"

	"golang.org/x/sync/errgroup"
	"google.golang.org/protobuf/proto"

	"github.com/weir-io/weir/internal/fault"
	"github.com/weir-io/weir/internal/job"
	"github.com/weir-io/weir/internal/launcher"
	"github.com/weir-io/weir/internal/wire"
	"github.com/weir-io/weir/savepoint"
	"github.com/weir-io/weir/savepoint/plan"
)

const (
	// pollPause is the time between two rounds that have no records.
	pollPause = 20 * time.Millisecond
	// quietLimit ends a comparison that has no time limit, once it has had no record for so long.
	quietLimit = 30 * time.Second
	// The size of a round follows the speed of the job, so that the clock moves in steps of about roundTime.
	roundTime       = 50 * time.Millisecond
	maxRoundRecords = 16 << 10
)

// The two sides, as indexes.
const (
	oldSide = 0
	newSide = 1
)

var sideNames = [2]string{"old", "new"}

// Side is one of the two versions.
type Side struct {
	// Worker has declared the version, and done nothing else. The caller stops it. Both sides' must share a disk.
	Worker   *launcher.Worker
	Declared *wire.Declared
	// Plan is that of its restore from the snapshot.
	Plan *plan.Plan
}

// Setup is all that a comparison needs.
type Setup struct {
	Old, New Side
	// From is nil for empty state. It must not be deleted before the comparison ends.
	From *savepoint.Snapshot
	// Deploy has the settings that both sides share. Its WorkDir serves a launcher that gives a worker none.
	Deploy  *wire.Deploy
	Request job.CompareRequest
	// RoundTimeout is how long a side may take for one round, or 0 for any time.
	RoundTimeout time.Duration
	// Say is told of each stage.
	Say func(text string)
}

type comparison struct {
	Setup
	sides [2]Side
	clock int64
}

// Run returns a comparison that lacks only what the caller knows of the two versions. Comparing no records is an error.
func Run(ctx context.Context, setup Setup) (*job.Comparison, error) {
	c := &comparison{Setup: setup, sides: [2]Side{setup.Old, setup.New}, clock: time.Now().UnixMilli()}
	opened, err := c.askBoth(ctx, c.forkCommand)
	if err != nil {
		return nil, err
	}
	c.Say("both versions are reading; neither opens a sink, but both make any calls of their own to other services")
	s := newSchedule(setup.Old.Declared, setup.New.Declared)
	s.update(opened)
	if err := c.playRounds(ctx, s); err != nil {
		return nil, err
	}
	if s.records == 0 {
		return nil, noRecords(s)
	}
	c.Say("comparing their results and their state")
	result, err := c.judge(ctx)
	if err != nil {
		return nil, err
	}
	result.Records = s.records
	result.Notes = append(s.leftOut(), result.Notes...)
	return result, nil
}

func noRecords(s *schedule) error {
	err := errors.New("no record came while the comparison ran, so nothing was compared; give it longer with --for, or use -s with an older snapshot")
	if s.isOver() {
		err = errors.New("the input has no record after the snapshot, so nothing was compared; add input, or use -s with an older snapshot")
	}
	for _, note := range s.leftOut() {
		err = fmt.Errorf("%w\n%s", err, note)
	}
	return fault.Refused.Wrap(err)
}

// askBoth sends each side a command, and returns their answers. The first failure ends the wait for the other.
func (c *comparison) askBoth(ctx context.Context, command func(side int) *wire.Command) (answers [2]*wire.Compared, _ error) {
	both, ctx := errgroup.WithContext(ctx)
	for side := range c.sides {
		both.Go(func() (err error) {
			answers[side], err = c.ask(ctx, side, command(side))
			return err
		})
	}
	err := both.Wait()
	return answers, err
}

func (c *comparison) ask(ctx context.Context, side int, command *wire.Command) (*wire.Compared, error) {
	event, err := c.sides[side].Worker.Ask(ctx, command)
	if err != nil {
		return nil, fmt.Errorf("the %s version: %w", sideNames[side], err)
	}
	return event.GetCompared(), nil
}

func commandOf(step *wire.Compare) *wire.Command {
	return &wire.Command{Command: &wire.Command_Compare{Compare: step}}
}

func (c *comparison) forkCommand(side int) *wire.Command {
	d := proto.CloneOf(c.Deploy)
	d.WorkDir += "/" + sideNames[side]
	d.Origins = c.sides[side].Plan.Origins
	d.Fork = &wire.Fork{Clock: c.clock}
	if c.From != nil {
		d.Fork.Folder = c.From.Folder.String()
		d.Fork.Kept = &wire.Metadata{Kind: c.From.Kind, HashVersion: c.From.HashVersion, KeyGroups: c.From.KeyGroups, Operators: c.sides[side].Plan.Kept}
	}
	return &wire.Command{Command: &wire.Command_Deploy{Deploy: d}}
}

// playRounds returns once the request's time or records are used up, or the input has ended.
func (c *comparison) playRounds(ctx context.Context, s *schedule) error {
	limit := c.Request.For
	if c.Request.Records == 0 {
		limit = cmp.Or(limit, job.DefaultCompareFor)
	}
	deadline := time.Now().Add(cmp.Or(limit, quietLimit))
	size := 1
	for time.Now().Before(deadline) && !s.isOver() {
		wanted := size
		if c.Request.Records > 0 {
			wanted = int(min(int64(size), c.Request.Records-int64(s.records)))
		}
		if wanted == 0 {
			return nil
		}
		before := s.records
		turns, taken := s.next(wanted)
		if taken == 0 {
			time.Sleep(pollPause)
		}
		began := time.Now()
		if err := c.play(ctx, s, turns); err != nil {
			return err
		}
		size = nextRoundSize(size, taken, time.Since(began))
		if limit == 0 && s.records > before {
			deadline = time.Now().Add(quietLimit)
		}
	}
	return nil
}

func nextRoundSize(size, taken int, took time.Duration) int {
	switch {
	case took < roundTime && taken >= size:
		return min(4*size, maxRoundRecords)
	case took > 10*roundTime:
		return max(size/2, 1)
	}
	return size
}

func (c *comparison) play(ctx context.Context, s *schedule, turns [2][]*wire.Compare_Turn) error {
	if c.RoundTimeout > 0 {
		var cancel context.CancelFunc
		ctx, cancel = context.WithTimeoutCause(ctx, c.RoundTimeout, fmt.Errorf("it has been busy with a few records for %s", c.RoundTimeout))
		defer cancel()
	}
	c.clock = max(c.clock, time.Now().UnixMilli())
	answers, err := c.askBoth(ctx, func(side int) *wire.Command {
		return commandOf(&wire.Compare{Step: &wire.Compare_Round_{Round: &wire.Compare_Round{Clock: c.clock, Turns: turns[side]}}})
	})
	if err == nil {
		s.update(answers)
	}
	return err
}

func (c *comparison) judge(ctx context.Context) (*job.Comparison, error) {
	finished, err := c.askBoth(ctx, func(int) *wire.Command { return commandOf(&wire.Compare{Step: &wire.Compare_Finish{Finish: true}}) })
	if err != nil {
		return nil, err
	}
	request := &wire.Compare_Judge{Old: finished[oldSide].GetOutcome(), Drop: c.Request.Consent.Drop}
	judged, err := c.ask(ctx, newSide, commandOf(&wire.Compare{Step: &wire.Compare_Judge_{Judge: request}}))
	if err != nil {
		return nil, err
	}
	result := new(job.Comparison)
	return result, json.Unmarshal(judged.GetVerdict(), result)
}
