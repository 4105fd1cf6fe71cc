package bench

import (
	"errors"

	"github.com/weir-io/weir/jobs"
)

// MaxSize is the most events, and the most keys, that a workload takes.
const MaxSize = 1e18 - 1

// ends reads the flags that all workloads share, and returns their input and output.
func ends[E any](j *jobs.Job, fill filler[E]) (jobs.Stream[E], jobs.Sink[result]) {
	rate := rateFlag(j)
	source, sink := generatorAndSink(j, fill)
	return jobs.From(j, "events", source, jobs.Rate(*rate)), jobs.ExactlyOnce(sink)
}

func rateFlag(j *jobs.Job) *int {
	return j.Flags.Int("rate", 0, "generate at most `N` events a second")
}

func generatorAndSink[E any](j *jobs.Job, fill filler[E]) (*generator[E], checksumSink) {
	events := j.Flags.Uint64("events", 0, "generate `N` events")
	keys := j.Flags.Uint64("keys", 0, "draw their keys from `K` values")
	skew := j.Flags.Uint64("skew", 0, "shift each key right by up to `S` bits")
	splits := j.Flags.Uint("splits", 2, "divide them into `P` splits")
	pass := j.Flags.Uint64("pass", 0, "wait after every `N` events, until the results folder allows more")
	folder := j.Flags.String("results", "", "leave sums and clock readings in this empty `folder`")
	profile := j.Flags.String("cpu-profile", "", "write the worker's CPU profile to this `file`")
	j.Parse("events", "keys", "results")
	if min(*events, *keys) < 1 || max(*events, *keys) > MaxSize || *splits < 1 || *splits > 1<<20 {
		j.Refuse(errors.New("--events and --keys must be positive and below 10^18, and --splits from 1 to 2^20"))
	}
	source := &generator[E]{fill: fill, events: *events, pass: *pass, keys: newKeySpace(*keys, *skew), splits: uint64(*splits), results: results(*folder)}
	return source, checksumSink{results(*folder), *profile}
}
