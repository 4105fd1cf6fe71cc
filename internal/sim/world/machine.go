package world

import (
	"context"

	"github.com/weir-io/weir/internal/job"
	"github.com/weir-io/weir/internal/jobstore"
	"github.com/weir-io/weir/internal/launcher"
)

// machine is one host with a weir home. Each command that starts a job is a process, which lasts as long as the job.
type machine struct {
	world *world
	host  *host
	home  *records
}

func newMachine(w *world) *machine { return &machine{w, &host{name: "host"}, newRecords()} }

func (m *machine) records() *records { return m.home }
func (m *machine) hosts() []*host    { return []*host{m.host} }

func (m *machine) nodeFor(jobID string) *node {
	if n := m.home.holder(jobID); n != nil {
		return n
	}
	n := m.world.newNode("weir", m.host, m.home, "", func(n *node) launcher.Launcher { return localLauncher{n} })
	n.cleanUps = append(n.cleanUps, func() { releaseLocks(n) })
	n.id.Go(func() { exitWhenIdle(n) }) // it first runs after the caller has counted its call
	return n
}

func exitWhenIdle(n *node) {
	for {
		n.world.await(func() bool { return n.calls == 0 })
		live := n.supervisor.Live()
		if len(live) == 0 {
			n.exit()
		}
		<-live[0].Done()
	}
}

// releaseLocks leaves the records of a dead process as a jobstore.Home reads them.
func releaseLocks(n *node) {
	n.session.expired = true
	for _, id := range n.records.ids() {
		if r := n.records.byID[id]; !r.Status.State.Ended() && n.records.holder(id) == nil {
			r.End(job.Failed, jobstore.SupervisorDied)
			r.Status.LastCheckpoint = nil
			n.records.byID[id] = r
		}
	}
}

type localLauncher struct{ *node }

func (l localLauncher) Start(_ context.Context, _ launcher.Spec, _ int, others launcher.Workers) (launcher.Workers, error) {
	if len(others) > 0 {
		return nil, nil
	}
	if err := l.world.step(launching); err != nil {
		return nil, err
	}
	return launcher.Workers{startWorker(l.node, l.node).handle}, nil
}

func (localLauncher) CPUs() int { return 0 }
