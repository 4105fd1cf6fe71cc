//go:build soak

package e2e

import (
	"encoding/json"
	"flag"
	"fmt"
	"maps"
	"math/rand/v2"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/weir-io/weir/internal/e2e/soak/probe"
	"github.com/weir-io/weir/internal/job"
)

var (
	soakLength = flag.Duration("soak", 30*time.Minute, "how long the soak lasts")
	soakPlants = flag.String("plant", "", "faults that the soak must fail on: any of goroutine,file,folder,memory,record")
)

const (
	soakSettings = "--restarts unlimited --checkpoint-interval 1s --state-memory 6m"
	// All visits end at each full second, so an upgrade at that moment meets only new keys.
	newVisits = "--expect-new-keys"
	// The job has this parallelism whenever it is measured.
	calmParallelism = 3
)

// soak is a job on three nodes, which lives through storms and is measured in the calms between them.
type soak struct {
	*fleet
	random *rand.Rand
	model  *soakModel
	// elder is never killed, so that whatever it leaks adds up. It supervises the job whenever a blow is dealt.
	elder  *member
	id     string
	plugin int // the version that runs
	blows  map[string]int
	waits  cpuWaits
}

var soakBlows = map[string]func(*soak){
	"worker killed":                (*soak).killWorker,
	"other node killed":            func(s *soak) { s.lose(s.otherNode()) },
	"other node stopped":           func(s *soak) { s.stop(s.otherNode()); s.restart() },
	"supervisor frozen":            func(s *soak) { s.freezeElder(func() {}) },
	"cancelled in a takeover":      func(s *soak) { s.freezeElder(s.cancelAndRestore) },
	"savepoint":                    (*soak).savepoint,
	"worker killed in a savepoint": func(s *soak) { s.interrupt("savepoint", s.id) },
	"worker killed in an upgrade":  func(s *soak) { s.interrupt("upgrade", newVisits, "--probation", "2s", s.id, s.nextPlugin()) },
	"rescale":                      func(s *soak) { s.run("rescale", "-p", fmt.Sprint(1+s.random.IntN(6)), s.id) },
	"upgrade":                      func(s *soak) { s.run("upgrade", newVisits, "--probation", "1s", s.id, s.nextPlugin()) },
	"upgrade rolled back":          (*soak).failUpgrade,
	"stop and restore":             func(s *soak) { s.replaceJob("-d") },
}

func TestSoak(t *testing.T) {
	s := newSoak(t)
	defer s.explainFailure()
	s.check(s.model.tick())
	stopLoad := s.model.flow()
	defer stopLoad() //nolint:errcheck // it is checked below, unless the test has failed
	s.id = s.run(s.runArgs("-d")...)
	s.returnToElder()

	began := time.Now()
	at := func(percent time.Duration) time.Time { return began.Add(*soakLength * percent / 100) }
	s.storm(at(15))
	early := s.calm(*soakLength / 5)
	s.storm(at(80))
	late := s.calm(*soakLength / 5)

	s.check(stopLoad())
	s.replaceJob("", "--follow=false")
	if err := s.model.verdict(); err != nil {
		t.Error("the output is not exact:", err)
	}
	s.mustHaveNothingStaged()
	t.Logf("seed %d, %s: %d events, %d lines committed, through %v", *chaosSeed, time.Since(began).Round(time.Second), s.model.events, s.model.lines, s.blows)
	s.compare(early, late)
}

// newSoak builds a weir with the probe in it, and two versions of the job whose state differs in a field.
func newSoak(t *testing.T) *soak {
	u := newUser(t)
	project, err := filepath.Abs("../..")
	u.check(err)
	u.write("probe.go", "package main\nimport \"github.com/weir-io/weir/internal/e2e/soak/probe\"\nfunc init() { probe.Start() }\n")
	overlay, err := json.Marshal(map[string]map[string]string{"Replace": {filepath.Join(project, "probe.go"): u.path("probe.go")}})
	u.check(err)
	u.write("overlay.json", string(overlay))
	u.tool(".", "go", "build", "-C", project, "-tags", "soak", "-overlay", u.path("overlay.json"), "-o", u.path("weir"), ".")
	u.weir = u.path("weir")

	source, err := os.ReadFile("soak/job/job.go")
	u.check(err)
	u.write("job/go.mod", "module job\ngo 1.26\n")
	u.write("job/job.go", string(source))
	u.run("build", "-o", "0.so", "job")
	u.edit("job/job.go", "Count, Sum int64", "Count, Spare, Sum int64")
	u.edit("job/job.go", "`weir:\"removed=Spare\"`", "")
	u.run("build", "-o", "1.so", "job")

	for _, folder := range []string{"events", "vitals", "tmp"} {
		u.check(os.Mkdir(u.path(folder), 0o777))
	}
	// Each processor brings goroutines, and a Badger.
	u.env = append(u.env, "GOMAXPROCS=2", "TMPDIR="+u.path("tmp"), probe.FolderVariable+"="+u.path("vitals"), probe.PlantVariable+"="+*soakPlants)
	s := &soak{fleet: u.newFleet("node", "shared", 3), random: rand.New(rand.NewPCG(*chaosSeed, 0)), model: newSoakModel(u.dir, *chaosSeed), blows: map[string]int{}}
	s.elder, _ = s.roles()
	s.use(s.elder)
	return s
}

func (s *soak) runArgs(flags string, jobFlags ...string) []string {
	if strings.Contains(*soakPlants, "record") {
		jobFlags = append(jobFlags, "--lose", fmt.Sprint(2*soakUsers))
	}
	return append(argv(fmt.Sprintf("run %s -p %d %s %d.so", flags, calmParallelism, soakSettings, s.plugin)), jobFlags...)
}

// storm deals every kind of blow in a seeded order, once and then until its time is up.
func (s *soak) storm(end time.Time) {
	for round := 0; ; round++ {
		names := slices.Sorted(maps.Keys(soakBlows))
		s.random.Shuffle(len(names), func(i, j int) { names[i], names[j] = names[j], names[i] })
		for _, name := range names {
			if round > 0 && time.Now().After(end) {
				return
			}
			s.awaitOutput()
			s.tidy()
			s.t.Log(time.Now().Format(time.TimeOnly), name)
			s.blows[name]++
			soakBlows[name](s)
			s.returnToElder()
		}
	}
}

// awaitOutput returns once the job has committed something of what is being written now.
func (s *soak) awaitOutput() job.Status {
	s.t.Helper()
	now, _, err := s.model.audit()
	s.check(err)
	poll(s.t, "output to be committed", time.Second, func() bool {
		s.waits.note(s.processes())
		_, committed, err := s.model.audit()
		s.check(err)
		return committed >= now
	})
	return s.awaitState(s.id, job.Running)
}

func (s *soak) otherNode() *member {
	_, others := s.split(s.elder.address)
	return others[s.random.IntN(len(others))]
}

// nextPlugin alternates, so that most upgrades convert the state.
func (s *soak) nextPlugin() string {
	s.plugin = 1 - s.plugin
	return fmt.Sprint(s.plugin, ".so")
}

func (s *soak) killWorker() {
	before := s.awaitState(s.id, job.Running)
	_ = syscall.Kill(before.PIDs[s.random.IntN(len(before.PIDs))], syscall.SIGKILL) // it may just have ended
	s.await(s.id, "a restart", func(now job.Status) bool { return !slices.Equal(now.PIDs, before.PIDs) })
}

// lose kills a node and its workers, and starts it again once the job has gone on without it.
func (s *soak) lose(m *member) {
	m.kill()
	s.awaitOutput()
	s.restart()
	s.use(s.elder)
}

// freezeElder freezes it until the job has gone on elsewhere.
func (s *soak) freezeElder(meanwhile func()) {
	s.use(s.otherNode())
	s.elder.signal(syscall.SIGSTOP)
	eventually(s.t, "the node to count as dead", func() bool { return !s.nodes().CanLoseNode })
	meanwhile()
	s.awaitOutput()
	s.elder.signal(syscall.SIGCONT)
	s.awaitWhole()
}

// cancelAndRestore runs another job from the checkpoint that the cancelled one names, and removes the first.
func (s *soak) cancelAndRestore() {
	old := s.id
	s.run("cancel", old)
	ended := s.awaitState(old, job.Canceled)
	if ended.LastCheckpoint == nil {
		s.t.Fatalf("the cancelled job names no checkpoint: %+v", ended)
	}
	s.id = s.run(s.runArgs("-d -s " + ended.LastCheckpoint.Path)...)
	s.run("rm", old)
}

// returnToElder kills the job's supervisors until the elder has taken it over.
func (s *soak) returnToElder() {
	s.use(s.elder)
	for node, _ := s.supervising(s.id); node != s.elder; node, _ = s.supervising(s.id) {
		s.blows["supervisor killed"]++
		s.lose(node)
	}
}

func (s *soak) savepoint() {
	s.inspect(s.run("savepoint", "--format", []string{"canonical", "native"}[s.random.IntN(2)], s.id))
}

// interrupt kills a worker at some moment of a command, which may then succeed or fail.
func (s *soak) interrupt(args ...string) {
	workers := s.awaitState(s.id, job.Running).PIDs
	command := s.begin(args...)
	select {
	case <-command.ended:
	case <-time.After(time.Duration(s.random.Float64() * s.random.Float64() * float64(3*time.Second))):
	}
	if now := s.await(s.id, "its status", func(job.Status) bool { return true }).PIDs; len(now) > 0 {
		workers = now
	}
	_ = syscall.Kill(workers[s.random.IntN(len(workers))], syscall.SIGKILL) // it may just have ended
	if o := command.wait(); o.status > 1 {
		s.t.Fatalf("weir %q exited %d:\n%s", args, o.status, o.stderr)
	}
}

func (s *soak) failUpgrade() {
	s.mustFail(s.try("upgrade", "--probation", "1m", s.id, fmt.Sprint(1-s.plugin, ".so"), "--broken"), 1, "this version is broken", "has lost nothing")
}

// replaceJob stops the job, runs another from its savepoint, and removes the first.
func (s *soak) replaceJob(flags string, jobFlags ...string) {
	old := s.id
	s.id = s.run(s.runArgs(flags+" -s "+s.run("stop", old), jobFlags...)...)
	s.run("rm", old)
}

// tidy deletes the complete savepoints, as their owner would. Any that is half written stays to be counted.
func (s *soak) tidy() {
	complete, err := filepath.Glob(s.path(s.storage, "savepoints", "*", "_metadata"))
	s.check(err)
	for _, metadata := range complete {
		s.check(os.RemoveAll(filepath.Dir(metadata)))
	}
}
