package cluster

import (
	"os"
	"testing"

	"github.com/weir-io/weir/internal/fault"
)

func wantEtcdMembers(t *testing.T, m *Member, want int) {
	t.Helper()
	members, strays, _, err := m.survey(bounded(t))
	must(t, err)
	if len(members) != want || len(strays) > 0 {
		t.Fatalf("etcd has the members %v and the strays %v, want %d members", members, strays, want)
	}
}

func TestOneNodeVotesUntilThreeDoAndASpareReplacesARemovedVoter(t *testing.T) {
	t.Parallel()
	a := start(t, configure(t, nil))
	awaitShape(t, a, "V")
	must(t, lead(t, a).Put(bounded(t), "job", []byte("kept")))
	b := start(t, configure(t, a))
	if awaitShape(t, b, "VS").CanLoseNode() {
		t.Error("two nodes claim that they can lose one")
	}
	wantEtcdMembers(t, b, 1)
	c := start(t, configure(t, b))
	awaitShape(t, c, "VVV")
	d := start(t, configure(t, c))
	if !awaitShape(t, d, "VVVS").CanLoseNode() {
		t.Error("three voters claim that they cannot lose one")
	}
	wantEtcdMembers(t, d, 3)
	if _, err := os.Stat(d.folder.path(etcdFolder)); err == nil {
		t.Error("a spare has etcd data")
	}

	if err := d.Remove(bounded(t), a.ID()); fault.CodeOf(err) != fault.WrongState {
		t.Errorf("removing a live node: %v", err)
	}
	if err := d.Remove(bounded(t), "nobody"); fault.CodeOf(err) != fault.NotFound {
		t.Errorf("removing an unknown node: %v", err)
	}
	a.Close()
	if awaitShape(t, d, "vVVS").CanLoseNode() {
		t.Error("two live voters claim that they can lose one")
	}
	must(t, d.Remove(bounded(t), a.config.API[len("http://"):]))
	awaitShape(t, d, "VVV")
	wantRefusal(t, a.config, "was removed", a.config.DataDir)

	b.Close()
	wantJob(t, lead(t, d), "kept")

	// With two nodes left one votes, so that the other can go too.
	must(t, d.Remove(bounded(t), b.ID()))
	awaitShape(t, c, "VS")
	d.Close()
	wantEtcdMembers(t, c, 1)
	must(t, c.Remove(bounded(t), d.ID()))
	awaitShape(t, c, "V")
	wantJob(t, lead(t, c), "kept")
}

func TestANewNodeReplacesTheDeadOneAtItsAddress(t *testing.T) {
	t.Parallel()
	nodes := grow(t, 3)
	old := nodes[2]
	successor := configure(t, nodes[0])
	successor.API = old.config.API
	wantRefusal(t, successor, old.ID(), "already")

	kill(old)
	p := old.folder.read().Ports
	successor.PeerPort = p.Peer
	successor.EtcdPort = p.Etcd
	successor.RaftPort = p.Raft
	m := start(t, successor)
	if v := awaitShape(t, m, "VVV"); v.Nodes[2].ID != m.ID() {
		t.Errorf("the nodes are %+v, want %s last", v.Nodes, m.ID())
	}
	wantEtcdMembers(t, m, 3)
}

func TestAPromotionThatWasCutShortIsFinishedAfterARestart(t *testing.T) {
	t.Parallel()
	learn := func(t *testing.T, m *Member, me entry) { must(t, m.learn(bounded(t), me)) }
	flag := func(t *testing.T, m *Member, me entry) {
		learn(t, m, me)
		must(t, m.folder.update(func(i *identity) { i.Voter = true }))
	}
	for name, steps := range map[string]func(*testing.T, *Member, entry){
		"added": func(t *testing.T, m *Member, me entry) {
			_, err := m.client.addLearner(bounded(t), me.Raft)
			must(t, err)
		},
		"caught up":     learn,
		"about to vote": flag,
		"dropped while about to vote": func(t *testing.T, m *Member, me entry) {
			flag(t, m, me)
			id := m.seat.memberID()
			m.seat.stop()
			must(t, m.client.removeMember(bounded(t), id))
		},
		"dropped and told so": func(t *testing.T, m *Member, me entry) {
			flag(t, m, me)
			must(t, m.client.removeMember(bounded(t), m.seat.memberID()))
			await(t, "etcd to stop", m.seat.stopped)
		},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			a := start(t, configure(t, nil))
			b := start(t, configure(t, a))
			b.cancel(errClosed) // the test takes its steps for it
			b.loops.Wait()
			r, _ := b.current()
			steps(t, b, r.nodes[1])
			kill(b)

			b = start(t, b.config)
			start(t, configure(t, a))
			awaitShape(t, b, "VVV")
			wantEtcdMembers(t, b, 3)
		})
	}
}
