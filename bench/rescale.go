package bench

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strconv"
	"time"
)

// Rescale is keyed-count without end, which is rescaled and upgraded under full load once it has read its Events.
var Rescale = Workload{Name: "rescale", Events: 10_000_000, Keys: 1_000_000, job: keyedCount}

const switchesOfEachKind = 5

// Pauses is the outcome of that. A pause lasts from the last result of the old worker to the first of the new.
type Pauses struct {
	Engine      string `json:"engine"`
	Workload    string `json:"workload"`
	Backend     string `json:"backend"`
	Parallelism int    `json:"parallelism"`
	// Keys is how many had state at the first rescale.
	Keys uint64 `json:"keys"`

	RescaleSeconds float64 `json:"rescale_pause_seconds"`
	UpgradeSeconds float64 `json:"upgrade_pause_seconds"`
	LongestSeconds float64 `json:"longest_pause_seconds"`
}

// RunRescale measures pauses, in a weir home that it then removes.
func RunRescale(ctx context.Context, c Config) (p Pauses, err error) {
	s, err := newScratch("")
	if err != nil {
		return p, err
	}
	defer func() { err = errors.Join(err, s.remove()) }()
	home := s.home
	id, err := ask[struct{ ID string }](ctx, c, home, append([]string{"run", "--json", "-d"}, c.runArgs(MaxSize, s.results)...)...)
	if err != nil {
		return p, err
	}
	defer func() { err = errors.Join(err, c.weir(context.WithoutCancel(ctx), home, "cancel", id.ID).Run()) }()

	p = Pauses{Engine: "weir", Workload: c.Name, Backend: c.Backend, Parallelism: c.Parallelism}
	for i := range 2 * switchesOfEachKind {
		if err := c.awaitEvents(ctx, home); err != nil {
			return p, err
		}
		command := []string{"upgrade", "--json", "--probation", "200ms", id.ID, c.builtIn()}
		if i%2 == 0 {
			command = []string{"rescale", "--json", "-p", strconv.Itoa(c.Parallelism + 1 - i/2%2), id.ID}
		}
		result, err := ask[switched](ctx, c, home, command...)
		if err != nil {
			return p, err
		}
		if i == 0 {
			p.Keys = result.keys()
		}
	}
	sums, err := s.results.sums()
	if err == nil {
		err = p.fill(sums)
	}
	return p, err
}

// switched is what a rescale prints.
type switched struct {
	Plan struct {
		Changes []struct {
			State   string
			Entries uint64
		}
	}
}

func (s switched) keys() (keys uint64) {
	for _, change := range s.Plan.Changes {
		if change.State == countState {
			keys += change.Entries
		}
	}
	return keys
}

// awaitEvents returns once the job's present worker has read its share.
func (c Config) awaitEvents(ctx context.Context, home string) error {
	for ; ; time.Sleep(100 * time.Millisecond) {
		listed, err := ask[[]listedJob](ctx, c, home, "list", "--json")
		switch {
		case err != nil:
			return err
		case len(listed) == 0:
			return errors.New("the benchmark's job has failed")
		case listed[0].RecordsIn >= c.Events:
			return nil
		}
	}
}

// fill works out the pauses from the sums of each attempt. Every switch begins one.
func (p *Pauses) fill(sums []committedSum) error {
	first, last := map[uint64]time.Time{}, map[uint64]time.Time{}
	for _, sum := range sums {
		if known, ok := first[sum.Attempt]; !ok || sum.FirstResult.Before(known) {
			first[sum.Attempt] = sum.FirstResult
		}
		if sum.LastResult.After(last[sum.Attempt]) {
			last[sum.Attempt] = sum.LastResult
		}
	}
	var pauses [2][]time.Duration
	for before := range uint64(2 * switchesOfEachKind) {
		from, to := last[before+1], first[before+2]
		if from.IsZero() || to.IsZero() {
			return fmt.Errorf("the run does not count: there are no results on both sides of switch %d", before+1)
		}
		pauses[before%2] = append(pauses[before%2], to.Sub(from))
	}
	median := func(all []time.Duration) float64 { return seconds(slices.Sorted(slices.Values(all))[len(all)/2]) }
	p.RescaleSeconds = median(pauses[0])
	p.UpgradeSeconds = median(pauses[1])
	p.LongestSeconds = seconds(slices.Max(slices.Concat(pauses[:]...)))
	return nil
}
