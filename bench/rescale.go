package bench

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strconv"
	"syscall"
	"time"
)

// Rescale is a job without end, which is rescaled, upgraded and killed in turn. It reads its Events between two such switches.
var Rescale = Workload{Name: "rescale", Events: 100_000, Keys: 1_000_000, StateMemory: "512m", job: switching}

// DefaultRate is the events a second of that workload.
const DefaultRate = 50_000

const switchesOfEachKind = 5

// Pauses is the outcome of that. A pause is the longest gap between two results at the sink's input, from
// the start of a switch until the job has read its share of events after it.
type Pauses struct {
	Engine      string `json:"engine"`
	Workload    string `json:"workload"`
	Backend     string `json:"backend"`
	Parallelism int    `json:"parallelism"`
	Nodes       int    `json:"nodes,omitzero"`
	Rate        uint   `json:"rate"`
	// Keys is how many had state at the first rescale.
	Keys uint64 `json:"keys"`

	// These are medians, and the longest of their rescales and upgrades.
	RescaleSeconds         float64 `json:"rescale_pause_seconds"`
	UpgradeSeconds         float64 `json:"upgrade_pause_seconds"`
	RecoverySeconds        float64 `json:"recovery_pause_seconds"`
	LongestSeconds         float64 `json:"longest_pause_seconds"`
	LongestRecoverySeconds float64 `json:"longest_recovery_pause_seconds"`
	// These switches convert every entry. Each is made once.
	RegroupSeconds   float64 `json:"regroup_pause_seconds"`
	MigrationSeconds float64 `json:"migration_pause_seconds"`
}

// switchedJob is the running job of the rescale workload.
type switchedJob struct {
	Config
	scratch
	// keys is how many had state at the first change.
	keys uint64
}

// RunRescale measures pauses, in a weir home that it then removes.
func RunRescale(ctx context.Context, c Config) (p Pauses, err error) {
	s, err := newScratch("")
	if err != nil {
		return p, err
	}
	defer func() { err = errors.Join(err, s.remove()) }()
	cluster, err := c.startNodes(ctx, s.dir, s.home)
	defer cluster.stop()
	if err != nil {
		return p, err
	}
	c.address = cluster.address
	c.jobArgs = []string{"--due", fmt.Sprint(c.Rate)}
	args := c.runArgs(MaxSize, s.results)
	args[slices.Index(args, "--restarts")+1] = "1"
	started, err := ask[struct{ ID string }](ctx, c, s.home, append([]string{"run", "--json", "-d"}, args...)...)
	if err != nil {
		return p, err
	}
	defer func() {
		for _, command := range []string{"cancel", "rm"} {
			err = errors.Join(err, c.weir(context.WithoutCancel(ctx), s.home, command, started.ID).Run())
		}
	}()
	return (&switchedJob{Config: c, scratch: s}).measure(ctx)
}

func (j *switchedJob) measure(ctx context.Context) (p Pauses, err error) {
	if _, err := j.await(ctx, func(s jobStatus) bool { return s.RecordsIn >= j.Keys+j.Events }); err != nil {
		return p, err
	}
	upgrade := []string{"upgrade", "--json", "--probation", "200ms", jobName, j.builtIn()}
	var switches []func(context.Context) error
	for i := range switchesOfEachKind {
		switches = append(switches, j.change("rescale", "--json", "-p", strconv.Itoa(j.Parallelism+1-i%2), jobName), j.change(upgrade...), j.kill)
	}
	switches = append(switches, j.change("rescale", "--json", "--key-groups", "256", jobName), j.change(append(upgrade, "--wider")...))
	pauses, err := j.pausesOf(ctx, switches)
	if err != nil {
		return p, err
	}
	var rescales, upgrades, recoveries []time.Duration
	for three := range slices.Chunk(pauses[:3*switchesOfEachKind], 3) {
		rescales = append(rescales, three[0])
		upgrades = append(upgrades, three[1])
		recoveries = append(recoveries, three[2])
	}
	median := func(all []time.Duration) float64 { return seconds(slices.Sorted(slices.Values(all))[len(all)/2]) }
	return Pauses{
		Engine: "weir", Workload: j.Name, Backend: j.Backend, Parallelism: j.Parallelism, Nodes: j.Nodes, Rate: j.Rate, Keys: j.keys,
		RescaleSeconds: median(rescales), UpgradeSeconds: median(upgrades), RecoverySeconds: median(recoveries),
		LongestSeconds: seconds(slices.Max(slices.Concat(rescales, upgrades))), LongestRecoverySeconds: seconds(slices.Max(recoveries)),
		RegroupSeconds: seconds(pauses[len(pauses)-2]), MigrationSeconds: seconds(pauses[len(pauses)-1]),
	}, nil
}

// pausesOf makes one switch after another. The job's counts begin anew with each.
func (j *switchedJob) pausesOf(ctx context.Context, switches []func(context.Context) error) (pauses []time.Duration, _ error) {
	for i, makeSwitch := range switches {
		began := time.Now()
		if err := makeSwitch(ctx); err != nil {
			return nil, err
		}
		if _, err := j.await(ctx, func(s jobStatus) bool { return s.RecordsIn >= j.Events }); err != nil {
			return nil, err
		}
		times, err := j.results.arrivals()
		if err != nil {
			return nil, err
		}
		pause := longestGap(times, began)
		if pause == 0 {
			return nil, fmt.Errorf("the run does not count: there are no results after switch %d", i+1)
		}
		pauses = append(pauses, pause)
	}
	return pauses, nil
}

// longestGap returns the longest gap between two sorted times of which the later is not before since.
func longestGap(times []time.Time, since time.Time) (longest time.Duration) {
	for i := 1; i < len(times); i++ {
		if !times[i].Before(since) {
			longest = max(longest, times[i].Sub(times[i-1]))
		}
	}
	return longest
}

// changed is what a rescale or an upgrade prints.
type changed struct {
	Path string
	Plan struct {
		Changes []struct {
			State   string
			Entries uint64
		}
	}
}

// change returns a switch that runs a command, and deletes its savepoint.
func (j *switchedJob) change(command ...string) func(context.Context) error {
	return func(ctx context.Context) error {
		result, err := ask[changed](ctx, j.Config, j.home, command...)
		if err != nil {
			return err
		}
		for _, change := range result.Plan.Changes {
			if change.State == accountState && j.keys == 0 {
				j.keys = change.Entries
			}
		}
		_, err = ask[struct{}](ctx, j.Config, j.home, "savepoint", "--json", "--dispose", result.Path)
		return err
	}
}

// kill kills the job's last worker, and returns once the job has others.
func (j *switchedJob) kill(ctx context.Context) error {
	before, err := j.await(ctx, func(s jobStatus) bool { return len(s.PIDs) > 0 })
	if err != nil {
		return err
	}
	if err := syscall.Kill(before.PIDs[len(before.PIDs)-1], syscall.SIGKILL); err != nil {
		return err
	}
	_, err = j.await(ctx, func(s jobStatus) bool { return len(s.PIDs) > 0 && s.PIDs[0] != before.PIDs[0] })
	return err
}

type jobStatus struct {
	State     string
	RecordsIn uint64 `json:"records_in"`
	PIDs      []int
}

// await returns the job's status once it is running and that is as wanted.
func (j *switchedJob) await(ctx context.Context, wanted func(jobStatus) bool) (jobStatus, error) {
	for ; ; time.Sleep(200 * time.Millisecond) {
		listed, err := ask[[]jobStatus](ctx, j.Config, j.home, "list", "--json")
		switch {
		case err != nil:
			return jobStatus{}, err
		case len(listed) == 0:
			return jobStatus{}, errors.New("the benchmark's job has failed")
		case listed[0].State == "RUNNING" && wanted(listed[0]):
			return listed[0], nil
		}
	}
}
