package bench_test

import (
	"bytes"
	"encoding/json"
	"fmt"
	"maps"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"slices"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/weir-io/weir/bench"
	"github.com/weir-io/weir/internal/cli"
	"github.com/weir-io/weir/internal/job"
)

const (
	actAsWeir = "WEIR_TEST_ACT_AS_WEIR"
	// smallVector and its checksums are in flink/README.md.
	smallVector          = "--events 1000000 --keys 10000"
	smallChecksum uint64 = 6283236566420363490
)

var smallChecksums = map[string]uint64{"keyed-count": smallChecksum, "window-sum": 14102783961717969212, "large-state": smallChecksum}

func TestMain(m *testing.M) {
	if os.Getenv(actAsWeir) != "" {
		os.Exit(cli.Weir{Jobs: bench.Jobs()}.Main(os.Args))
	}
	os.Exit(m.Run())
}

// process is the test binary as a weir whose working folder, home and temporary folder are all in dir.
type process struct {
	*exec.Cmd
	stdout, stderr bytes.Buffer
}

func start(t *testing.T, dir, args string) *process {
	t.Helper()
	self, err := os.Executable()
	if err != nil {
		t.Fatal(err)
	}
	p := &process{Cmd: exec.CommandContext(t.Context(), self, strings.Fields(args)...)}
	p.Dir = dir
	p.Stdout = &p.stdout
	p.Stderr = &p.stderr
	p.Env = append(os.Environ(), actAsWeir+"=1", "TMPDIR="+dir, "WEIR_HOME="+filepath.Join(dir, "home"), "WEIR_ADDRESS=", "GORACE=atexit_sleep_ms=0 halt_on_error=1")
	p.Cancel = func() error { return p.Process.Signal(syscall.SIGTERM) }
	if err := p.Start(); err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { _ = p.Wait() })
	return p
}

func (p *process) expect(t *testing.T, status int, says string) {
	t.Helper()
	_ = p.Wait()
	if got := p.ProcessState.ExitCode(); got != status || !strings.Contains(p.stderr.String(), says) || strings.Contains(p.stderr.String(), "DATA RACE") {
		t.Fatalf("%q exited %d, want %d and %q:\n%s", p.Args[1:], got, status, says, &p.stderr)
	}
}

func printed[T any](t *testing.T, p *process) (result T) {
	t.Helper()
	p.expect(t, 0, "")
	if err := json.Unmarshal(p.stdout.Bytes(), &result); err != nil {
		t.Fatalf("%v in %q", err, &p.stdout)
	}
	return result
}

func awaitFile(t *testing.T, pattern string) {
	t.Helper()
	for deadline := time.Now().Add(3 * time.Minute); time.Now().Before(deadline); time.Sleep(5 * time.Millisecond) {
		if found, _ := filepath.Glob(pattern); len(found) > 0 {
			return
		}
	}
	t.Fatalf("gave up waiting for %s", pattern)
}

func expectEmpty(t *testing.T, dir string) {
	t.Helper()
	if left, err := os.ReadDir(dir); err != nil || len(left) > 0 {
		t.Fatalf("left behind: %v, %v", left, err)
	}
}

func TestEachWorkloadGivesFlinksChecksum(t *testing.T) {
	for _, w := range bench.Workloads {
		if _, flinkHasIt := smallChecksums[w.Name]; !flinkHasIt {
			continue
		}
		for _, backend := range []string{"badger", "memory"} {
			for _, parallelism := range []int{1, 2, 7} {
				t.Run(fmt.Sprint(w.Name, "/", backend, parallelism), func(t *testing.T) {
					dir := t.TempDir()
					r := printed[bench.Report](t, start(t, dir, fmt.Sprintf(
						"bench %s %s --backend %s --parallelism %d --checkpoint-interval 20ms", w.Name, smallVector, backend, parallelism)))
					if r.Checksum != smallChecksums[w.Name] || r.Workload != w.Name || r.Backend != backend || r.Parallelism != parallelism {
						t.Errorf("got %+v, want checksum %d", r, smallChecksums[w.Name])
					}
					expectEmpty(t, dir)
				})
			}
		}
	}
}

// These are Flink's checksums, from flink/README.md. The events span 100 s, so every timer, window and time to live runs out many times.
func TestEverydayAndSkewedWorkloadsGiveFlinksChecksum(t *testing.T) {
	for workload, want := range map[string]uint64{
		"profile":               11726832870381453955,
		"dedup":                 17656012150039951369,
		"page-counts":           1124498922449412960,
		"recent-list":           3972604943116129172,
		"timeout":               10945755807230470795,
		"sessions":              6959343547251374824,
		"sliding-windows":       10534979810270991772,
		"interval-join":         7161811103656379032,
		"keyed-count --skew 10": 2390897469509233760,
		"timeout --skew 10":     5102264230899851073,
	} {
		for _, flags := range []string{"-p 1 --backend memory", "-p 2", "-p 7"} {
			t.Run(workload+" "+flags, func(t *testing.T) {
				r := printed[bench.Report](t, start(t, t.TempDir(), "bench "+workload+" --events 200001 --keys 2000 --checkpoint-interval 20ms "+flags))
				if r.Checksum != want {
					t.Errorf("checksum %d, want %d", r.Checksum, want)
				}
			})
		}
	}
}

// The small vector lies within one window, so this one has three and a part.
func TestWindowSumAgreesWithItsDefinitionOverSeveralWindows(t *testing.T) {
	const events, keys = 3_000_500, 1000
	sums := map[[2]uint64]uint64{}
	for i := range uint64(events) {
		x := bench.Splitmix64(i)
		sums[[2]uint64{(x >> 1) % keys, i / 1000 / 1000 * 1000}] += (x >> 40) % 1000
	}
	var want uint64
	for window, sum := range sums {
		want += bench.Splitmix64((window[0]*31+window[1])*31 + sum)
	}
	r := printed[bench.Report](t, start(t, t.TempDir(), fmt.Sprintf("bench window-sum --events %d --keys %d -p 3 --checkpoint-interval 20ms", events, keys)))
	if r.Checksum != want {
		t.Fatalf("checksum %d, want %d", r.Checksum, want)
	}
}

func TestBothSavepointsRestoreFlinksChecksum(t *testing.T) {
	t.Parallel()
	dir := t.TempDir()
	r := printed[bench.Report](t, start(t, dir, "bench savepoint --keys 10000"))
	times := min(r.CanonicalSeconds, r.NativeSeconds, r.NativeChangedSeconds, r.RestoreCanonicalSeconds, r.RestoreNativeSeconds)
	if r.Checksum != 4219733248736272039 || r.Events != 10000 || times <= 0 || min(r.CanonicalBytes, r.NativeBytes) < 10000*108 {
		t.Fatalf("got %+v", r)
	}
	expectEmpty(t, dir)
}

func TestEachTimerFiresOnce(t *testing.T) {
	const events, keys = 200_000, 5000
	set := map[[2]uint64]bool{}
	want := uint64(0)
	for i := range uint64(events) {
		if timer := [2]uint64{(bench.Splitmix64(i) >> 1) % keys, i / 1000}; !set[timer] {
			set[timer] = true
			want += bench.Splitmix64(timer[0]*31 + timer[1])
		}
	}
	if r := printed[bench.Report](t, start(t, t.TempDir(), fmt.Sprintf("bench timers --events %d --keys %d", events, keys))); r.Checksum != want {
		t.Fatalf("checksum %d, want %d", r.Checksum, want)
	}
}

func TestLatencyIsTakenAtHalfOfFullLoad(t *testing.T) {
	r := printed[bench.Report](t, start(t, t.TempDir(), "bench latency "+smallVector))
	ordered := slices.IsSorted([]float64{0.1, r.MedianMillis, r.P99Millis, r.P999Millis, r.LongestMillis})
	if r.Checksum != smallChecksum || !ordered || r.StartupSeconds+r.Seconds < 2*float64(r.Events)/float64(r.FullEventsPerSecond) {
		t.Fatalf("got %+v", r)
	}
}

func TestAnIdleJobIsWatched(t *testing.T) {
	t.Parallel()
	r := printed[bench.Report](t, start(t, t.TempDir(), "bench idle --keys 100 --checkpoint-interval 100ms"))
	if r.IdleCPUPercent == nil || *r.IdleCPUPercent <= 0 && runtime.GOOS == "linux" {
		t.Fatalf("got %+v", r)
	}
}

func TestRescaleReportsAPauseForEachKindOfSwitch(t *testing.T) {
	dir := t.TempDir()
	p := printed[bench.Pauses](t, start(t, dir, "bench rescale --events 1000 --keys 1000"))
	if p.Keys != 1000 || min(p.RescaleSeconds, p.UpgradeSeconds, p.RecoverySeconds, p.RegroupSeconds, p.MigrationSeconds) <= 0 ||
		p.LongestRecoverySeconds < p.RecoverySeconds || p.LongestSeconds < max(p.RescaleSeconds, p.UpgradeSeconds) {
		t.Fatalf("got %+v", p)
	}
	expectEmpty(t, dir)
}

func TestTheReportHasFlinksFields(t *testing.T) {
	fields := printed[map[string]json.RawMessage](t, start(t, t.TempDir(), "bench keyed-count "+smallVector))
	want := strings.Fields(`engine workload backend events keys parallelism seconds events_per_second checksum
		checkpoints_completed startup_seconds second_half_events_per_second`)
	if runtime.GOOS == "linux" {
		want = append(want, "peak_rss_mb", "peak_anon_mb")
	}
	slices.Sort(want)
	if !slices.Equal(slices.Sorted(maps.Keys(fields)), want) || string(fields["checksum"]) != fmt.Sprintf(`"%d"`, smallChecksum) {
		t.Fatalf("got %s, want the fields %s", fields, want)
	}
}

func TestSplitsMayOutnumberEvents(t *testing.T) {
	for _, workload := range []string{"keyed-count", "timeout"} {
		checksum := func(parallelism string) uint64 {
			return printed[bench.Report](t, start(t, t.TempDir(), "bench "+workload+" --events 3 --keys 1 -p "+parallelism)).Checksum
		}
		if one, five := checksum("1"), checksum("5"); one != five || one == 0 {
			t.Errorf("%s has checksum %d with one split, and %d with five", workload, one, five)
		}
	}
}

func TestTheChecksumSurvivesAKilledWorker(t *testing.T) {
	for _, backend := range []string{"badger", "memory"} {
		t.Run(backend, func(t *testing.T) {
			dir := t.TempDir()
			j := start(t, dir, "run -p 2 --checkpoint-interval 50ms --backend "+backend+" bench:keyed-count --splits 3 --rate 400000 --results . "+smallVector)
			awaitFile(t, filepath.Join(dir, "sum-*"))
			running := printed[[]job.Status](t, start(t, dir, "list --json"))
			if len(running) != 1 || len(running[0].PIDs) != 1 {
				t.Fatalf("no worker to kill: %+v", running)
			}
			if err := syscall.Kill(running[0].PIDs[0], syscall.SIGKILL); err != nil {
				t.Fatal(err)
			}
			j.expect(t, 0, "restored from")
			if got, err := bench.ChecksumIn(dir); err != nil || got != smallChecksum {
				t.Fatalf("checksum %d, %v; want %d", got, err, smallChecksum)
			}
		})
	}
}

func TestAnInterruptedBenchmarkLeavesNothing(t *testing.T) {
	dir := t.TempDir()
	p := start(t, dir, "bench keyed-count --events 100000000000 --keys 10")
	awaitFile(t, filepath.Join(dir, "*", "results", "clock-*"))
	if err := p.Process.Signal(syscall.SIGTERM); err != nil {
		t.Fatal(err)
	}
	p.expect(t, 1, "interrupted")
	expectEmpty(t, dir)
}

func TestAProfileIsWrittenOrTheRunFails(t *testing.T) {
	dir := t.TempDir()
	start(t, dir, "bench keyed-count --events 1000 --cpu-profile missing/cpu.prof").expect(t, 1, "missing/cpu.prof")
	start(t, dir, "bench keyed-count --events 1000 --cpu-profile cpu.prof").expect(t, 0, "")
	profile, err := os.ReadFile(filepath.Join(dir, "cpu.prof"))
	if err != nil || !bytes.HasPrefix(profile, []byte("\x1f\x8b")) {
		t.Fatalf("the profile is not in pprof's gzipped format: %.8q, %v", profile, err)
	}
}

func TestWrongUsageIsNamed(t *testing.T) {
	for args, says := range map[string]string{
		"":                                       "WORKLOAD",
		"keyed-sum":                              "choose from: profile",
		"keyed-count --backend heap":             "--backend must be badger or memory",
		"savepoint --events 5":                   "--events is not for savepoint",
		"profile --skew 64":                      "--skew must be from 0 to 63",
		"savepoint --skew 1":                     "--skew is not for savepoint",
		"latency --nodes 2":                      "--nodes is for",
		"nexmark":                                "--query must be one of: 1 (currency conversion), 2 (selection),",
		"nexmark --query 6":                      "--query must be one of: 1 (",
		"keyed-count --query 1":                  "--query is only for nexmark, whose queries are: 1 (",
		"keyed-count --events 0":                 "--events must be positive",
		"keyed-count --keys 1000000000000000000": "--keys must be positive and below",
		"keyed-count --parallelism 129":          "--parallelism must be from 1 to 128",
		"keyed-count --state-memory lots":        "--state-memory must be a size",
	} {
		start(t, t.TempDir(), "bench "+args).expect(t, 2, says)
	}
}
