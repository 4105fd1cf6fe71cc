package jobtest

import (
	"fmt"
	"slices"
	"time"

	"github.com/weir-io/weir/internal/graph"
	"github.com/weir-io/weir/jobs"
	"github.com/weir-io/weir/store"
)

// Option says how a job is started or restored.
type Option struct {
	apply func(*settings)
}

type settings struct {
	entry       func(*jobs.Job)
	args        []string
	parallelism int

	// For one start only.
	clock *jobs.Time
	drop  []string

	// Only weir's own tests change these.
	batch      int // the records that Feed offers at a time
	newBacking func() store.Backing
	budget     *store.Budget
}

var defaultClock = time.Date(2030, time.January, 1, 0, 0, 0, 0, time.UTC)

func defaults(entry func(*jobs.Job)) settings {
	return settings{entry: entry, parallelism: 1, batch: 1}
}

// Args gives the job the arguments that would follow it on the command line.
func Args(args ...string) Option { return Option{func(s *settings) { s.args = args }} }

// Parallelism sets the job's parallelism. The default is 1.
func Parallelism(subtasks int) Option { return Option{func(s *settings) { s.parallelism = subtasks }} }

// Clock sets the job's clock. By default that starts at 2030-01-01 00:00:00 UTC, and only Advance moves it. In a
// restore, Clock simulates time that passed while the job was stopped.
func Clock(now jobs.Time) Option { return Option{func(s *settings) { s.clock = &now }} }

// Upgrade restores into another version of the job.
func Upgrade(entry func(*jobs.Job)) Option { return Option{func(s *settings) { s.entry = entry }} }

// Drop makes a restore discard each UID, UID/STATE or UID/STATE/FIELD, as --drop does.
func Drop(names ...string) Option {
	return Option{func(s *settings) { s.drop = slices.Concat(s.drop, names) }}
}

func (s settings) with(options []Option) settings {
	for _, o := range options {
		o.apply(&s)
	}
	return s
}

func (s settings) declare() (*graph.Graph, *graph.Layout, error) {
	if s.parallelism < 1 {
		return nil, nil, fmt.Errorf("parallelism %d is not positive", s.parallelism)
	}
	g, err := graph.Declare("job", graph.Arguments{Given: s.args}, func(j *graph.Job) { s.entry((*jobs.Job)(j)) })
	if err != nil {
		return nil, nil, err
	}
	return g, g.Layout(s.parallelism), nil
}
