package e2e

import (
	"context"
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/weir-io/weir/jobs"
)

func init() { testJobs["test:uneven"] = unevenJob }

// sparseness is how many records the dense split of unevenJob has for each one of the sparse.
const sparseness = 100

// unevenJob reads a dense split, 0, and a sparse one, 1. With --apart the sparse one is a source of its own.
func unevenJob(j *jobs.Job) {
	apart, unaligned := j.Flags.Bool("apart", false, ""), j.Flags.Bool("unaligned", false, "")
	j.Parse()
	read := func(uid string, source jobs.Source[draw, int64]) jobs.Stream[draw] {
		timeOf := func(d draw) jobs.Time { return jobs.Time(d.N * (1 + d.Split*(sparseness-1))) }
		return jobs.From(j, uid, source, jobs.Rate(10_000)).WithEventTime(timeOf, jobs.Watermarks{Unaligned: *unaligned})
	}
	var draws jobs.Stream[draw]
	if *apart {
		draws = read("draws", oneSplit{id: "0"}).Union(read("sparse", oneSplit{id: "1"}))
	} else {
		draws = read("draws", rationed(2))
	}
	countWindows(jobs.KeyBy(draws, splitOf), jobs.Tumbling(time.Second))
}

// oneSplit is a rationed source with only that split.
type oneSplit struct {
	rationed
	id string
}

func (s oneSplit) Splits(context.Context) ([]string, bool, error) { return []string{s.id}, false, nil }

// mustBeAligned checks a savepoint of unevenJob. Splits that took turns would have given equally many records.
func (u *user) mustBeAligned(savepoint string, want bool) (read int64) {
	u.t.Helper()
	for _, o := range u.inspect(savepoint).Operators {
		for _, split := range o.States[0].Splits {
			read += int64(split.Records)
		}
	}
	dense := u.drawnIn(savepoint)[0]
	if sparse := read - dense; (sparse < dense/4) != want {
		u.t.Fatalf("%d dense records were read and %d sparse; want them aligned: %v", dense, sparse, want)
	}
	return read
}

func TestASplitThatIsAheadWaits(t *testing.T) {
	allAtOnce(t, []string{"-p 2 test:uneven", "-p 1 test:uneven --apart", "-p 2 test:uneven --unaligned"}, func(u *user, job string) {
		u.allow(endless, endless)
		u.mustBeAligned(u.stopAfter(u.detach(job), 30_000), !strings.HasSuffix(job, "--unaligned"))
	})
}

func TestSplitsAreAlignedAcrossNodes(t *testing.T) {
	u := newParallelUser(t)
	f := u.newFleet("node", "shared", 2)
	u.allow(endless, endless)
	id := f.run(argv("run -d -p 2 test:uneven")...)
	f.awaitOn(id, 2)
	f.awaitRecords(id, 30_000)
	read := u.mustBeAligned(f.run("savepoint", id, "savepoints"), true)

	// The dense split is still behind, but now has nothing to read.
	u.allow(0, endless)
	f.awaitRecords(id, uint64(2*read))
	saved := f.run("stop", "-p", "savepoints", id)
	u.mustBeAligned(saved, false)
	u.mustHaveSaid("late")
}

func TestABackfillOfFilesKeepsFewWindowsOpen(t *testing.T) {
	const files, minutes = 40, 600
	allAtOnce(t, []string{"1", "3"}, func(u *user, parallelism string) {
		for file := range files {
			var lines strings.Builder
			for minute := file * minutes; minute < (file+1)*minutes; minute++ {
				fmt.Fprintf(&lines, `{"user":"ann","amount":1,"time":%d}`+"\n", 1714557600000+minute*60_000)
			}
			u.write(fmt.Sprintf("in/%02d.jsonl", files-1-file), lines.String()) // the names are against the order of time
		}
		const job = " user-windows --window tumbling:1m --input in --output out"
		saved := u.stopAfter(u.detach("-p ?"+job+" --rate 500", parallelism), 2*minutes)
		for state, entries := range u.entriesIn(saved) {
			if entries >= minutes {
				u.t.Errorf("%s has %d entries", state, entries)
			}
		}
		u.run(argv("run -p 2 -s ?"+job, saved)...)
		if got := len(u.committed("out")); got != files*minutes {
			u.t.Errorf("%d windows were committed, want %d", got, files*minutes)
		}
	})
}
