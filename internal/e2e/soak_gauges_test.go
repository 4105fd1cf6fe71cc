//go:build soak

package e2e

import (
	"encoding/json"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"syscall"
	"text/tabwriter"
	"time"

	"github.com/weir-io/weir/internal/e2e/soak/probe"
)

const (
	samplesPerCalm = 24
	mebibyte       = 1 << 20
)

// sample has a reading of each gauge.
type sample map[string]float64

// gauge may end at a tenth above where it began, and its slack above that. One that
// rises and falls more slowly than a calm lasts has a ceiling instead.
type gauge struct {
	name           string
	slack, ceiling float64
}

var soakGauges = []gauge{
	{name: "elder: goroutines", slack: 2},
	{name: "elder: open files", slack: 2},
	{name: "elder: live heap, MiB", slack: 4},
	{name: "elder: resident, MiB", slack: 16},
	{name: "other nodes: goroutines", slack: 30}, // either may lead etcd, and serve the others' clients
	{name: "other nodes: open files", slack: 4},
	{name: "other nodes: live heap, MiB", slack: 8},
	{name: "other nodes: resident, MiB", slack: 32},
	{name: "workers: goroutines", slack: 2},
	{name: "workers: open files", slack: 6},
	{name: "workers: live heap, MiB", slack: 8},
	{name: "workers: resident, MiB", slack: 48},
	{name: "processes"},
	{name: "state: entries"},
	{name: "checkpoints, MiB", slack: 16},
	{name: "checkpoints: files", slack: 60},
	{name: "working state, MiB", ceiling: 6 * 2 * 65}, // six Badgers, each with a log file of 65 MiB in use and one to be freed
	{name: "working state: folders"},
	{name: "etcd's database, MiB", slack: 6},
	{name: "etcd's log, MiB", ceiling: 3 * 4 * 62}, // each node has up to three files of 62 MiB, and the next in readiness
	{name: "logs, MiB", slack: 1},
	{name: "plugins: files", ceiling: 2 * 6}, // two versions: where they were built, in the storage, beside the checkpoints, and on each node once it has run them
	{name: "staged output: files", slack: 15},
	{name: "other files, MiB", slack: 0.1},
	{name: "other files and folders", slack: 2},
}

// calm brings the job into one shape, and then leaves it alone, so that its workers grow old.
func (s *soak) calm(length time.Duration) (samples []sample) {
	s.awaitOutput()
	s.spread(s.id, calmParallelism)
	before := s.awaitOutput()
	s.tidy()
	s.t.Log(time.Now().Format(time.TimeOnly), "calm")
	for pace := time.Tick(length / samplesPerCalm); len(samples) < samplesPerCalm; {
		<-pace
		now := s.awaitOutput()
		if !slices.Equal(now.PIDs, before.PIDs) || now.CheckpointsFailed > before.CheckpointsFailed {
			s.t.Errorf("the job was disturbed in a calm: %s %s\n%s", now.Error, now.CheckpointError, s.waits.verdict())
		}
		before = now
		samples = append(samples, s.measure(now.PIDs))
	}
	readings, err := json.Marshal(samples)
	s.check(err)
	s.check(os.WriteFile(filepath.Join(s.t.ArtifactDir(), time.Now().Format("150405-samples.json")), readings, 0o666))
	return samples
}

func (s *soak) measure(workers []int) sample {
	now := sample{"processes": float64(len(s.processes()))}
	for _, m := range s.members {
		s.measureProcess(now, map[bool]string{true: "elder", false: "other nodes"}[m == s.elder], m.process.cmd.Process.Pid)
	}
	for _, pid := range workers {
		s.measureProcess(now, "workers", pid)
	}
	s.measureDisk(now)
	for _, entries := range s.entriesIn(s.run("savepoint", "--format", "native", s.id)) {
		now["state: entries"] += float64(entries)
	}
	s.tidy()
	return now
}

func (s *soak) measureProcess(into sample, role string, pid int) {
	vitals, ok := s.vitals(pid, patience)
	if !ok {
		s.t.Fatalf("process %d, of the %s, does not answer", pid, role)
	}
	files, err := os.ReadDir(fmt.Sprintf("/proc/%d/fd", pid))
	s.check(err)
	into[role+": goroutines"] += float64(vitals.Goroutines)
	into[role+": open files"] += float64(len(files))
	into[role+": live heap, MiB"] += float64(vitals.LiveHeap) / mebibyte
	into[role+": resident, MiB"] += float64(s.anonymousMemory(pid)) / mebibyte
	s.keepProfiles(role, vitals)
}

func (s *soak) vitals(pid int, limit time.Duration) (vitals probe.Vitals, ok bool) {
	answer := s.path("vitals", strconv.Itoa(pid))
	defer os.Remove(answer)
	for began := time.Now(); syscall.Kill(pid, 0) == nil && time.Since(began) < limit; time.Sleep(shortestPause) {
		if !ok {
			ok = syscall.Kill(pid, probe.Signal) == nil
		} else if content, err := os.ReadFile(answer); err == nil {
			return vitals, json.Unmarshal(content, &vitals) == nil
		}
	}
	return vitals, false
}

// keepProfiles writes to the folder that "go test -artifacts" keeps.
func (s *soak) keepProfiles(name string, vitals probe.Vitals) {
	name = filepath.Join(s.t.ArtifactDir(), time.Now().Format("150405-")+name)
	s.check(os.WriteFile(name+".stacks", vitals.Stacks, 0o666))
	s.check(os.WriteFile(name+".heap", vitals.HeapProfile, 0o666))
}

// measureDisk counts every file that weir has made, but for committed output.
func (s *soak) measureDisk(into sample) {
	roots := []string{s.storage, "out", "tmp", "home"}
	for _, m := range s.members {
		roots = append(roots, m.dir)
	}
	for _, root := range roots {
		_ = filepath.Walk(s.path(root), func(path string, info fs.FileInfo, err error) error {
			if err == nil { // or it has just gone
				into.addFile(root, strings.Split(strings.TrimPrefix(path, s.path(root)), "/")[1:], info)
			}
			return nil
		})
	}
}

func (s sample) addFile(root string, path []string, info fs.FileInfo) {
	size := float64(info.Sys().(*syscall.Stat_t).Blocks) * 512 / mebibyte // Badger's files are sparse
	switch {
	case len(path) == 0, root == "out" && strings.HasPrefix(path[0], "part-"):
	case root == "out":
		s["staged output: files"]++
	case path[0] == "workers":
		s["working state, MiB"] += size
		if info.IsDir() {
			s["working state: folders"]++
		}
	case path[0] == "etcd" && slices.Contains(path, "wal"):
		s["etcd's log, MiB"] += size
	case path[0] == "etcd":
		s["etcd's database, MiB"] += size
	case path[0] == "jobs" && (len(path) < 3 || strings.HasPrefix(path[2], "log")):
		s["logs, MiB"] += size
	case slices.Contains(path[:len(path)-1], "plugins"), slices.Contains(path[:len(path)-1], "_plugins"):
		s["plugins: files"]++
	case root == "shared" && path[0] != "savepoints" && !strings.HasPrefix(path[0], "_"):
		s["checkpoints, MiB"] += size
		s["checkpoints: files"]++
	default:
		s["other files, MiB"] += size
		s["other files and folders"]++
	}
}

// compare holds the late calm against the early one, which shows what the storm has left behind, and each
// one's end against its middle, which shows what time does. A calm's first third is its workers' warm-up.
func (s *soak) compare(early, late []sample) {
	var text strings.Builder
	table := tabwriter.NewWriter(&text, 0, 0, 2, ' ', tabwriter.AlignRight)
	fmt.Fprintln(table, "medians\tearly calm: middle\tend\tlate calm: middle\tend\thighest\tlimit\t\t")
	const third = samplesPerCalm / 3
	for _, g := range soakGauges {
		a, b, c, d := g.readings(early[third:2*third]), g.readings(early[2*third:]), g.readings(late[third:2*third]), g.readings(late[2*third:])
		highest := slices.Max(g.readings(slices.Concat(early, late)))
		limit := g.ceiling
		verdict := "bounded"
		failed := highest > limit
		if limit == 0 {
			limit = g.limit(b)
			verdict = "flat"
			failed = median(d) > limit || median(b) > g.limit(a) || median(d) > g.limit(c)
		}
		if failed {
			verdict = "GROWS"
			s.t.Errorf("%s: it grows", g.name)
		} else if highest == 0 {
			s.t.Errorf("%s: nothing was measured", g.name)
		}
		fmt.Fprintf(table, "%s\t%.1f\t%.1f\t%.1f\t%.1f\t%.1f\t%.1f\t%s\t\n", g.name, median(a), median(b), median(c), median(d), highest, limit, verdict)
	}
	s.check(table.Flush())
	s.t.Logf("\n%s%s", &text, s.waits.verdict())
}

func (g gauge) limit(before []float64) float64 { return median(before)*1.1 + g.slack }

func (g gauge) readings(samples []sample) (values []float64) {
	for _, s := range samples {
		values = append(values, s[g.name])
	}
	return values
}

// processes returns the nodes and their workers, with any that have outlived their use.
func (s *soak) processes() (pids []int) {
	links, _ := filepath.Glob("/proc/[0-9]*/exe")
	for _, link := range links {
		if target, _ := os.Readlink(link); target == s.weir {
			pid, _ := strconv.Atoi(filepath.Base(filepath.Dir(link)))
			pids = append(pids, pid)
		}
	}
	return pids
}

// explainFailure tells a hang from a machine that is too busy, and keeps what shows where the hang is.
func (s *soak) explainFailure() {
	if !s.t.Failed() {
		return
	}
	s.waits.note(s.processes())
	s.t.Logf("%s\nstacks and logs are in %s", s.waits.verdict(), s.t.ArtifactDir())
	for _, pid := range s.processes() {
		if vitals, ok := s.vitals(pid, 5*time.Second); ok {
			s.keepProfiles(strconv.Itoa(pid), vitals)
		}
	}
	for _, m := range s.members {
		text := m.log.String()
		logs, _ := filepath.Glob(s.path(m.dir, "jobs", "*", "log"))
		for _, name := range logs {
			log, _ := os.ReadFile(name)
			text += string(log)
		}
		s.check(os.WriteFile(filepath.Join(s.t.ArtifactDir(), m.dir+".log"), []byte(text), 0o666))
	}
}

// cpuWaits follows how long the cluster's threads have run, and how long they have been ready to and found no processor free.
type cpuWaits struct {
	threads map[string]cpuTimes
	totals  []cpuTimes
}

type cpuTimes struct {
	at          time.Time
	ran, waited time.Duration
}

func (w *cpuWaits) note(pids []int) {
	var total cpuTimes
	if len(w.totals) > 0 {
		total = w.totals[len(w.totals)-1]
	}
	threads := map[string]cpuTimes{}
	for _, pid := range pids {
		names, _ := filepath.Glob(fmt.Sprintf("/proc/%d/task/*/schedstat", pid))
		for _, name := range names {
			var now cpuTimes
			content, _ := os.ReadFile(name)
			if _, err := fmt.Sscan(string(content), &now.ran, &now.waited); err == nil {
				threads[name] = now
				total.ran += now.ran - w.threads[name].ran
				total.waited += now.waited - w.threads[name].waited
			}
		}
	}
	total.at = time.Now()
	w.threads = threads
	w.totals = append(w.totals, total)
}

// verdict is about the last half minute, or the time since the last look before that. Threads that hang do not ask for a processor.
func (w *cpuWaits) verdict() string {
	if len(w.totals) < 2 {
		return "the cluster's use of the processors is not known"
	}
	first, last := w.totals[0], w.totals[len(w.totals)-1]
	from := w.totals[max(slices.IndexFunc(w.totals, func(t cpuTimes) bool { return last.at.Sub(t.at) < 30*time.Second })-1, 0)]
	span := last.at.Sub(from.at)
	ran := last.ran - from.ran
	waited := last.waited - from.waited
	verdict := "NOT STARVED, so a timeout is a hang"
	if waited > span && waited > 4*ran {
		verdict = "STARVED, so a timeout may be the machine's fault"
	}
	return fmt.Sprintf("the cluster has used %.2f cores. In the last %.0f s its threads ran for %.1f s, and waited %.1f s for a processor: %s",
		(last.ran-first.ran).Seconds()/last.at.Sub(first.at).Seconds(), span.Seconds(), ran.Seconds(), waited.Seconds(), verdict)
}
