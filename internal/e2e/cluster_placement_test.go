package e2e

import (
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/weir-io/weir/internal/job"
)

func TestLosingTheLeaderCostsOnlyTheJobsThatRanOnIt(t *testing.T) {
	u := newParallelUser(t)
	f := u.newFleet("node", "shared", 3)
	events := u.smallFeed(4)
	leader, followers := f.roles()
	f.use(followers[0])
	outputs := map[string]string{}
	for i := range 10 {
		output := fmt.Sprint("out", i)
		parallelism := []string{"1", "1", "1", "2", "3"}[i%5]
		outputs[f.run(argv("run -d -p ? --checkpoint-interval 500ms user-totals --input events --output ? --follow", parallelism, output)...)] = output
	}
	feedAll := func() {
		events.more()
		for _, output := range outputs {
			u.awaitCommitted(output, (4-events.left)*int(events.portion))
		}
	}
	feedAll()
	onLeader := func(s job.Status) bool { return slices.Contains(s.Nodes, leader.address) }
	spared := slices.DeleteFunc(f.jobs(), onLeader)
	if len(spared) < 3 || len(spared) > 7 {
		t.Fatalf("%d of the ten jobs have no worker on the leader: %+v", len(spared), f.jobs())
	}

	leader.kill()
	feedAll()
	for _, before := range spared {
		if now := f.awaitState(before.ID, job.Running); !slices.Equal(now.PIDs, before.PIDs) || now.Restarts != 0 {
			t.Errorf("a job with no worker on the leader had the workers %v, and is now %+v", before.PIDs, now)
		}
	}

	restarts := map[string]int{}
	for _, s := range f.jobs() {
		restarts[s.ID] = s.Restarts
	}
	f.restart()
	eventually(t, "the node that has come back to get workers of wide jobs, and a job of its own", func() bool {
		all := f.jobs()
		return !slices.ContainsFunc(all, func(s job.Status) bool { return s.Parallelism == 3 && len(s.Nodes) < 3 }) &&
			slices.ContainsFunc(all, func(s job.Status) bool { return s.Parallelism < 3 && onLeader(s) })
	})
	feedAll()
	for id, output := range outputs {
		if now := f.awaitState(id, job.Running); now.Restarts != restarts[id] {
			t.Errorf("a move cost a restart: %+v", now)
		}
		f.run("stop", id)
		u.mustHaveCommitted(events.want, output)
	}
}

func TestAJobGoesToTheNodeWithMemoryToSpare(t *testing.T) {
	u := newParallelUser(t)
	f := u.newFleet("node", "shared", 2)
	u.smallFeed(1)
	start := func(flags, output string) string {
		return f.awaitOn(f.run(argv("run -d -p 1 "+flags+" user-totals --input events --output ? --follow", output)...), 1).Nodes[0]
	}
	taken := start("--state-memory 4g", "large")
	for i := range 3 {
		if node := start("--state-memory 64m", fmt.Sprint("small", i)); node == taken {
			t.Fatalf("small job %d went to the node of the large one", i)
		}
	}
}

// BenchmarkIdleCluster reports the CPU that three nodes and all their workers take for a hundred jobs that have no input.
func BenchmarkIdleCluster(b *testing.B) {
	const jobs, watched = 100, time.Minute
	for _, flags := range []string{"", "-p 1"} {
		b.Run("flags="+flags, func(b *testing.B) {
			u := newUser(b)
			f := u.newFleet("node", "shared", 3)
			events := u.smallFeed(1)
			for i := range jobs {
				f.run(argv("run -d "+flags+" user-totals --input events --output ? --follow", fmt.Sprint("out", i))...)
			}
			u.awaitCommitted(fmt.Sprint("out", jobs-1), int(events.portion))
			time.Sleep(watched / 2) // until the sources count as dormant
			var nodes, workers []int
			for _, m := range f.members {
				nodes = append(nodes, m.process.cmd.Process.Pid)
			}
			for _, s := range f.jobs() {
				workers = append(workers, s.PIDs...)
			}
			ofNodes, ofWorkers := u.cpuTime(nodes), u.cpuTime(workers)
			time.Sleep(watched)
			ofNodes, ofWorkers = u.cpuTime(nodes)-ofNodes, u.cpuTime(workers)-ofWorkers
			b.ReportMetric(float64(ofNodes+ofWorkers)/float64(watched), "cores")
			b.ReportMetric(float64(ofNodes)/float64(watched), "cores-in-nodes")
			b.ReportMetric(float64(len(workers)), "workers")
		})
	}
}

// cpuTime returns how long the threads of some processes have run. It fails if one is gone.
func (u *user) cpuTime(pids []int) (total time.Duration) {
	for _, pid := range pids {
		threads, err := os.ReadDir(fmt.Sprintf("/proc/%d/task", pid))
		u.check(err)
		for _, thread := range threads {
			times, err := os.ReadFile(filepath.Join("/proc", strconv.Itoa(pid), "task", thread.Name(), "schedstat"))
			u.check(err)
			nanos, err := strconv.ParseInt(strings.Fields(string(times))[0], 10, 64)
			u.check(err)
			total += time.Duration(nanos)
		}
	}
	return total
}

func TestANodeThatCannotWriteItsDataFolderGetsNoWork(t *testing.T) {
	u := newParallelUser(t)
	f, events := u.newFleet("node", "shared", 3), u.smallFeed(2)
	id := f.run(argv("run -d -p 1 --checkpoint-interval 200ms user-totals --input events --output out --follow")...)
	supervising, others := f.supervising(id)
	broken, healthy := others[0], others[1]
	f.use(healthy)
	eventually(t, "a file to take the place of the jobs' folder", func() bool {
		_ = os.RemoveAll(u.path(broken.dir, "jobs")) // the node makes it again
		return os.WriteFile(u.path(broken.dir, "jobs"), nil, 0o600) == nil
	})
	f.stop(supervising)
	f.awaitOn(id, 1, supervising, broken)
	second := f.run(argv("run -d -p 2 user-totals --input events --output second --follow")...)
	f.awaitOn(second, 1, broken)
	events.more()
	u.awaitCommitted("out", len(events.want))
	u.mustHaveCommitted(events.want, "out")
}
