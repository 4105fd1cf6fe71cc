package e2e

import (
	"encoding/json"
	"fmt"
	"net/http"
	"os"
	"os/exec"
	"slices"
	"syscall"
	"time"

	"github.com/weir-io/weir/internal/api"
	"github.com/weir-io/weir/internal/cluster"
	"github.com/weir-io/weir/internal/fault"
	"github.com/weir-io/weir/internal/job"
	"github.com/weir-io/weir/internal/testport"
)

const clusterToken = "the-token-of-the-tests"

// fleet is a cluster of node processes on 127.0.0.1. Its user's commands go to one of them.
type fleet struct {
	*user
	name, storage string
	members       []*member
}

type member struct {
	fleet        *fleet
	address, dir string
	ports        []string    // as flags, since one that a node picks may be taken by another test while it is down
	process      *background // nil while it is down
	log          *sharedBuffer
}

// newFleet returns once all the nodes are up, and three of them vote if there are so many.
func (u *user) newFleet(name, storage string, size int) *fleet {
	u.t.Helper()
	client := *u
	client.env = append(slices.Clone(u.env), "WEIR_TOKEN="+clusterToken, "WEIR_ADDRESS=")
	f := &fleet{user: &client, name: name, storage: storage}
	for range size {
		f.add().start()
	}
	f.awaitWhole()
	return f
}

func (f *fleet) add() *member {
	m := &member{fleet: f, address: fmt.Sprint("127.0.0.1:", testport.Reserve(f.t)), dir: fmt.Sprint(f.name, "-", len(f.members)), log: new(sharedBuffer)}
	for _, flag := range []string{"--peer-port", "--etcd-port", "--raft-port"} {
		m.ports = append(m.ports, flag, fmt.Sprint(testport.Reserve(f.t)))
	}
	f.members = append(f.members, m)
	f.t.Cleanup(func() {
		if f.t.Failed() {
			f.t.Logf("log of node %s:\n%.5000s%s", m.address, m.log, m.jobLogs())
		}
	})
	return m
}

func (m *member) jobLogs() (logs string) {
	jobs, _ := os.ReadDir(m.fleet.path(m.dir, "jobs"))
	for _, j := range jobs {
		log, _ := os.ReadFile(m.fleet.path(m.dir, "jobs", j.Name(), "log"))
		logs += fmt.Sprintf("%.5000s", log)
	}
	return logs
}

func (m *member) args() []string {
	args := append([]string{"node", "--data-dir", m.dir, "--listen", m.address, "--storage", m.fleet.storage, "--handover-timeout", "1h"}, m.ports...)
	if first := m.fleet.members[0]; m != first {
		args = append(args, "--join", first.address)
	}
	return args
}

// launch does not wait, since a node that restarts may need others for a quorum.
func (m *member) launch() {
	m.process = m.fleet.beginWith(func(cmd *exec.Cmd) {
		cmd.Stderr, cmd.Cancel = m.log, func() error { return syscall.Kill(-cmd.Process.Pid, syscall.SIGKILL) }
	}, m.args()...)
}

func (m *member) start() {
	m.fleet.t.Helper()
	m.launch()
	m.awaitReady()
}

func (m *member) awaitReady() {
	m.fleet.t.Helper()
	eventually(m.fleet.t, "node "+m.address+" to be ready", func() bool {
		select {
		case <-m.process.ended:
			m.fleet.t.Fatalf("node %s has ended:\n%s", m.address, m.log)
		default:
		}
		return m.probe("/readyz") == http.StatusOK
	})
}

// probe returns the status of the answer, or 0 if there is none.
func (m *member) probe(path string) int {
	response, err := (&http.Client{Timeout: time.Second}).Get("http://" + m.address + path)
	if err != nil || response.Body.Close() != nil {
		return 0
	}
	return response.StatusCode
}

// kill ends the node and its workers, as the loss of its host would.
func (m *member) kill() {
	m.fleet.t.Helper()
	m.process.signal(syscall.SIGKILL)
	m.process.wait()
	m.process = nil
}

// signal reaches the node, and not its workers.
func (m *member) signal(s syscall.Signal) {
	m.fleet.t.Helper()
	m.fleet.check(m.process.cmd.Process.Signal(s))
}

// stop sends them all SIGTERM at once.
func (f *fleet) stop(members ...*member) {
	f.t.Helper()
	for _, m := range members {
		m.signal(syscall.SIGTERM)
	}
	f.awaitStopped(members...)
}

func (f *fleet) awaitStopped(members ...*member) {
	f.t.Helper()
	for _, m := range members {
		if o := m.process.wait(); o.status != 0 {
			f.t.Fatalf("node %s exited %d", m.address, o.status)
		}
		m.process = nil
	}
}

// restart starts the nodes that are down.
func (f *fleet) restart() {
	f.t.Helper()
	for _, m := range f.members {
		if m.process == nil {
			m.launch()
		}
	}
	f.awaitWhole()
}

func (f *fleet) awaitWhole() {
	f.t.Helper()
	for _, m := range f.members {
		m.awaitReady()
	}
	for _, m := range f.members {
		f.use(m)
		eventually(f.t, "every node to be up", func() bool {
			all := f.nodes()
			return len(all.Nodes) == len(f.members) && all.CanLoseNode == (len(f.members) >= 3) &&
				!slices.ContainsFunc(all.Nodes, func(n cluster.Node) bool { return !n.Alive || n.Leaving })
		})
	}
}

// use sends the user's commands to a node.
func (f *fleet) use(m *member) { f.env[len(f.env)-1] = "WEIR_ADDRESS=" + m.address }

// ask returns the answer to a question. A node that says it has no leader or no quorum just now has given none.
func ask[T api.Nodes | []job.Status](f *fleet, args ...string) (answer T) {
	f.t.Helper()
	var o outcome
	eventually(f.t, "the cluster to be available", func() bool {
		var failure api.Failure
		o = f.try(append(args, "--json")...)
		return o.status == 0 || json.Unmarshal([]byte(o.stdout), &failure) != nil || failure.Error.Code != fault.Unavailable
	})
	f.mustSucceed(o)
	f.check(json.Unmarshal([]byte(o.stdout), &answer))
	return answer
}

func (f *fleet) nodes() api.Nodes   { return ask[api.Nodes](f, "nodes") }
func (f *fleet) jobs() []job.Status { return ask[[]job.Status](f, "list", "-a") }

// await is a user's, through the loss of nodes.
func (f *fleet) await(id, what string, met func(job.Status) bool) (status job.Status) {
	f.t.Helper()
	eventually(f.t, what, func() bool {
		all := f.jobs()
		if status = all[slices.IndexFunc(all, func(s job.Status) bool { return s.ID == id })]; !met(status) && status.State.Ended() {
			f.t.Fatalf("waiting for %s, but the job is %s: %s", what, status.State, status.Error)
		}
		return met(status)
	})
	return status
}

func (f *fleet) awaitState(id string, state job.State) job.Status {
	f.t.Helper()
	return f.await(id, "the job to be "+string(state), func(s job.Status) bool { return s.State == state })
}

// awaitRecords does not take the count of an attempt that has ended.
func (f *fleet) awaitRecords(id string, records uint64) {
	f.t.Helper()
	f.await(id, "records to be read", func(s job.Status) bool { return s.State == job.Running && s.RecordsIn >= records })
}

// roles returns the leader, and the others.
func (f *fleet) roles() (leader *member, followers []*member) {
	f.t.Helper()
	var led cluster.Node
	eventually(f.t, "a leader", func() (ok bool) {
		led, ok = cluster.View{Nodes: f.nodes().Nodes}.Leader()
		return ok
	})
	return f.split(led.API)
}

// supervising returns the node that supervises a running job, which has its first worker, and the others.
func (f *fleet) supervising(id string) (supervising *member, others []*member) {
	f.t.Helper()
	return f.split(f.awaitState(id, job.Running).Nodes[0])
}

func (f *fleet) split(address string) (named *member, others []*member) {
	for _, m := range f.members {
		if m.address == address {
			named = m
		} else {
			others = append(others, m)
		}
	}
	return named, others
}

// awaitOn waits until a job runs on just so many nodes, none of which is among those to avoid.
func (f *fleet) awaitOn(id string, nodes int, avoid ...*member) job.Status {
	f.t.Helper()
	return f.await(id, fmt.Sprint("the job to run on ", nodes, " nodes"), func(s job.Status) bool {
		return s.State == job.Running && len(s.Nodes) == nodes && !slices.ContainsFunc(avoid, func(m *member) bool { return slices.Contains(s.Nodes, m.address) })
	})
}

// spread puts a job on every node, without the wait after one has come back.
func (f *fleet) spread(id string, parallelism int) {
	f.t.Helper()
	f.awaitState(id, job.Running)
	f.run("rescale", "-p", fmt.Sprint(parallelism), id)
	f.awaitOn(id, len(f.members))
}
