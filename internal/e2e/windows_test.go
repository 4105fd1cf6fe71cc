package e2e

import (
	"encoding/json"
	"fmt"
	"math"
	"math/rand/v2"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"
)

// windowCase is a folder of testdata/windows.
type windowCase struct {
	seed                 uint64
	args                 string
	input, results, late []string
}

// eachWindowCase runs a test for every case on both backends.
func eachWindowCase(t *testing.T, test func(u *user, backend string, c windowCase)) {
	t.Parallel()
	found, _ := filepath.Glob("testdata/windows/*/args")
	if len(found) == 0 {
		t.Fatal("there are no cases")
	}
	for i, path := range found {
		dir := filepath.Dir(path)
		lines := func(name string) []string {
			content, err := os.ReadFile(filepath.Join(dir, name))
			if err != nil {
				t.Fatal(err)
			}
			return slices.Collect(strings.Lines(string(content)))
		}
		c := windowCase{uint64(i), lines("args")[0], lines("input.jsonl"), lines("expected.jsonl"), lines("late.jsonl")}
		t.Run(filepath.Base(dir), func(t *testing.T) {
			eachBackend(t, func(u *user, backend string) { test(u, backend, c) })
		})
	}
}

// mustHaveObjects checks that a folder holds these JSON objects, in any order and however they are spelled.
func (u *user) mustHaveObjects(dir string, want ...string) {
	u.t.Helper()
	respell := func(lines []string) (respelled []string) {
		for _, line := range lines {
			decoder := json.NewDecoder(strings.NewReader(line))
			object := map[string]any{}
			decoder.UseNumber()
			u.check(decoder.Decode(&object))
			text, err := json.Marshal(object)
			u.check(err)
			respelled = append(respelled, string(text))
		}
		return slices.Sorted(slices.Values(respelled))
	}
	if got, want := respell(u.committed(dir)), respell(want); !slices.Equal(got, want) {
		u.t.Fatalf("%s holds\n%s\nwant\n%s", dir, strings.Join(got, "\n"), strings.Join(want, "\n"))
	}
}

const windowEnds = " --input events.jsonl --output out --late-output late"

// stopWindowsAfter appends events, has user-windows read just those, and returns its savepoint.
func (u *user) stopWindowsAfter(events []string, flagsAndJob string, values ...string) string {
	u.t.Helper()
	u.appendTo("events.jsonl", strings.Join(events, ""))
	id := u.run(argv("run -d "+flagsAndJob+windowEnds+" --follow", values...)...)
	u.awaitRecords(id, uint64(len(events)))
	return u.run("stop", id)
}

func eventsAt(times ...int64) (lines []string) {
	for _, t := range times {
		lines = append(lines, fmt.Sprintf(`{"user":"a","amount":1,"time":%d}`+"\n", t))
	}
	return lines
}

func windowOf(start, end int64, events int) string {
	return fmt.Sprintf(`{"user":"a","start":%d,"end":%d,"count":%d,"total":%[3]d}`, start, end, events)
}

func TestWindowsGiveFlinksResultsAtAnyParallelism(t *testing.T) {
	eachWindowCase(t, func(u *user, backend string, c windowCase) {
		u.write("events.jsonl", strings.Join(c.input, ""))
		for _, p := range []string{"1", "2", "5"} {
			out := "out-at-" + p
			late := "late-at-" + p
			u.run(argv("run -p ? --backend ? user-windows "+c.args+" --input events.jsonl --output ? --late-output ?", p, backend, out, late)...)
			u.mustHaveObjects(out, c.results...)
			u.mustHaveObjects(late, c.late...)
		}
	})
}

func TestWindowsGiveFlinksResultsAcrossStopsAndRescales(t *testing.T) {
	eachWindowCase(t, func(u *user, backend string, c windowCase) {
		random := rand.New(rand.NewPCG(c.seed, uint64(slices.Index(backends, backend))))
		parallelisms := []string{"1", "2", "5"}
		cuts := random.Perm(len(c.input))[:3]
		slices.Sort(cuts)
		turns := random.Perm(len(parallelisms))
		u.write("events.jsonl", "")
		var from []string
		read := 0
		flags := func(turn int) (string, []string) {
			p := parallelisms[turns[turn%len(turns)]]
			u.t.Logf("at parallelism %s after %d events", p, read)
			return strings.Repeat("-s ? ", len(from)) + "-p " + p + " --backend " + backend + " user-windows " + c.args, from
		}
		for turn, cut := range cuts {
			line, values := flags(turn)
			from = []string{u.stopWindowsAfter(c.input[read:cut+1], line, values...)}
			read = cut + 1
		}
		u.appendTo("events.jsonl", strings.Join(c.input[read:], ""))
		line, values := flags(len(cuts))
		u.run(argv("run "+line+windowEnds, values...)...)
		u.mustHaveObjects("out", c.results...)
		u.mustHaveObjects("late", c.late...)
	})
}

func TestARestoreMayChangeTheLatenessButNotTheKindOfWindows(t *testing.T) {
	u := newParallelUser(t)
	u.write("events.jsonl", "")
	path := u.stopWindowsAfter(eventsAt(1000, 2000), "user-windows --window tumbling:10s")
	u.mustRefuse(argv("-s ? user-windows --window session:10s"+windowEnds, path), `"windows-per-user"`, "tumbling windows of 10s", "sessions with a gap of 10s")
	u.appendTo("events.jsonl", strings.Join(eventsAt(12_000, 3000, 15_000, 4000), ""))
	u.run(argv("run -s ? user-windows --window tumbling:10s --lateness 5s"+windowEnds, path)...)
	u.mustHaveObjects("out", windowOf(0, 10_000, 2), windowOf(0, 10_000, 3), windowOf(10_000, 20_000, 2))
	u.mustHaveObjects("late", eventsAt(4000)...)
}

var farFuture = time.Date(9000, 1, 1, 0, 0, 0, 0, time.UTC).UnixMilli()

func TestATimeFarAheadIsMalformedOnRequest(t *testing.T) {
	u := newParallelUser(t)
	u.write("events.jsonl", strings.Join(eventsAt(1000, farFuture, 2000), ""))
	run := "run user-windows --window tumbling:10s --max-ahead 1h" + windowEnds
	u.mustFail(u.try(argv(run)...), 1, "events.jsonl: record 2", "9000-01-01T00:00:00Z", "ahead of the clock")
	u.run(argv(run + " --skip-malformed")...)
	u.mustHaveObjects("out", windowOf(0, 10_000, 2))
	u.mustHaveObjects("late")
}

func TestResettingWatermarksRescuesAJobFromATimeFarAhead(t *testing.T) {
	eachBackend(t, func(u *user, backend string) {
		job := " --backend " + backend + " user-windows --window tumbling:10s --max-ahead -1s"
		u.write("events.jsonl", "")
		path := u.stopWindowsAfter(eventsAt(1000, farFuture), "-p 2"+job)
		path = u.stopWindowsAfter(eventsAt(21_000), "-p 1 -s ?"+job, path)
		u.mustHaveObjects("late", eventsAt(21_000)...)

		path = u.stopWindowsAfter(eventsAt(22_000, 23_000, 31_000, 24_000), "-p 3 --reset-watermarks -s ?"+job, path)
		u.mustHaveObjects("out", windowOf(0, 10_000, 1), windowOf(20_000, 30_000, 2))
		u.run(argv("run -s ?"+job+windowEnds, path)...)
		u.mustHaveObjects("out", windowOf(0, 10_000, 1), windowOf(20_000, 30_000, 2), windowOf(30_000, 40_000, 1), windowOf(farFuture, farFuture+10_000, 1))
		u.mustHaveObjects("late", eventsAt(21_000, 24_000)...)
	})
}

func TestWindowsAreCutAtTheEndsOfTime(t *testing.T) {
	const first, last, round = math.MinInt64, math.MaxInt64, math.MaxInt64 - 5807 // a multiple of 10 s
	t.Parallel()
	for spec, want := range map[string][]string{
		"tumbling:10s": {windowOf(first, -round, 2), windowOf(round, last, 2)},
		"sliding:10s/5s": {
			windowOf(first, -round-5000, 2), windowOf(first, -round, 2), windowOf(round, last, 2), windowOf(round+5000, last, 2),
		},
		"session:10s": {windowOf(first+1, first+10_001, 2), windowOf(last-1, last, 2)},
	} {
		t.Run(spec, func(t *testing.T) {
			u := newParallelUser(t)
			job := "user-windows --delay 1h --lateness 1h --max-ahead -1s --window " + spec
			u.write("events.jsonl", "")
			path := u.stopWindowsAfter(eventsAt(first), job)
			path = u.stopWindowsAfter(eventsAt(first+1, last), "-p 3 -s ? "+job, path)
			u.appendTo("events.jsonl", strings.Join(eventsAt(last-1, 0, first), ""))
			u.run(argv("run -s ? "+job+windowEnds, path)...)
			u.mustHaveObjects("out", want...)
			u.mustHaveObjects("late", eventsAt(0, first)...)
		})
	}
}

func TestAFileThatHasEndedDoesNotHoldWindowsOpen(t *testing.T) {
	u := newParallelUser(t)
	u.write("events/a.jsonl", strings.Join(eventsAt(1000), ""))
	u.write("events/b.jsonl", strings.Join(eventsAt(2000, 11_000, 3000), ""))
	u.write("events/c.jsonl", "")
	u.run(argv("run -p 1 user-windows --window tumbling:10s --input events --output out --late-output late")...)
	u.mustHaveObjects("out", windowOf(0, 10_000, 2), windowOf(10_000, 20_000, 1))
	u.mustHaveObjects("late", eventsAt(3000)...)
}

func TestAFollowedFileHoldsWindowsOpenUntilItIsIdle(t *testing.T) {
	u := newParallelUser(t)
	u.write("events/a.jsonl", strings.Join(eventsAt(1000, 11_000), ""))
	u.write("events/b.jsonl", "")
	job := "user-windows --window tumbling:10s --input events --output out --follow"
	id := u.run(argv("run -d -p 1 " + job)...)
	u.awaitRecords(id, 2)
	path := u.run("stop", id)
	u.mustHaveObjects("out")

	u.awaitCommittedBySavepoints(u.run(argv("run -d -p 1 -s ? "+job+" --idle 50ms", path)...), "out", 1)
	u.mustHaveObjects("out", windowOf(0, 10_000, 1))
}

func TestUserWindowsReadsEveryFormOfTime(t *testing.T) {
	u := newParallelUser(t)
	u.env = append(u.env, "TZ=Asia/Tokyo") // a time with no zone is UTC all the same
	csv := "user,amount,time\n"
	jsonl := ""
	for _, time := range []string{`1000`, `"1970-01-01 00:00:02"`, `"1970-01-01T01:00:11+01:00"`, `"1970-01-01T00:00:03.5Z"`} {
		csv += "a,1," + strings.Trim(time, `"`) + "\n"
		jsonl += `{"user":"a","amount":1,"time":` + time + "}\n"
	}
	for name, content := range map[string]string{"events.csv": csv, "events.jsonl": jsonl} {
		u.write(name, content)
		u.run(argv("run user-windows --window tumbling:10s --input ? --output ? --late-output ?", name, name+"-out", name+"-late")...)
		u.mustHaveObjects(name+"-out", windowOf(0, 10_000, 2), windowOf(10_000, 20_000, 1))
		u.mustHaveObjects(name+"-late", eventsAt(3500)...)
	}
}

func TestUserWindowsNamesWhatIsWrongWithItsInput(t *testing.T) {
	u := newParallelUser(t)
	for flags, says := range map[string]string{
		"":                              "--window is required",
		"--window hopping:1s":           "write tumbling:SIZE",
		"--window tumbling:0s":          "the size, 0s, is not positive",
		"--window tumbling:10":          `the size, "10", is not a duration`,
		"--window sliding:10s":          `the slide, "", is not a duration`,
		"--window sliding:10s/-5s":      "the slide, -5s, is not positive",
		"--window session:0ms":          "the gap, 0ms, is not positive",
		"--window session:1s --delay x": `invalid value "x"`,
	} {
		u.mustFail(u.try(argv("run user-windows --input events "+flags)...), 2, says)
	}
	for name, c := range map[string]struct{ content, says string }{
		"missing.jsonl": {`{"user":"a","amount":1}`, `missing.jsonl:1: field "time" is missing`},
		"words.jsonl":   {`{"user":"a","amount":1,"time":"noon"}`, `words.jsonl:1: field "time": "noon" is not a time`},
		"missing.csv":   {"user,amount\na,1\n", `has no column "time"`},
		"empty.csv":     {"user,amount,time\na,1,\n", `empty.csv:2: field "time" is empty`},
		"seconds.csv":   {"user,amount,time\na,1,1709287201.5\n", `field "time": 1709287201.5 looks like epoch seconds`},
		"large.csv":     {"user,amount,time\na,1,0\na,9223372036854775807,1\n", "overflows 64 bits"},
	} {
		u.write(name, c.content)
		u.mustFail(u.try("run", "user-windows", "--window", "tumbling:1s", "--input", name), 1, c.says)
	}
}
