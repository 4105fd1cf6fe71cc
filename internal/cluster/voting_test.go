package cluster

import (
	"os"
	"testing"

	"github.com/weir-io/weir/internal/fault"
)

func wantEtcdMembers(t *testing.T, m *Member, want int) {
	t.Helper()
	members, _, err := m.sweep(bounded(t))
	must(t, err)
	if len(members) != want {
		t.Fatalf("etcd has the members %v, want %d", members, want)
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
	wantValue(t, lead(t, d), "job", "kept")

	// With two nodes left one votes, so that the other can go too.
	must(t, d.Remove(bounded(t), b.ID()))
	awaitShape(t, c, "VS")
	d.Close()
	must(t, c.Remove(bounded(t), d.ID()))
	awaitShape(t, c, "V")
	wantValue(t, lead(t, c), "job", "kept")
}
