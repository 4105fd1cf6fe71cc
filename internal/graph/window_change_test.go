package graph

import (
	"slices"
	"testing"

	"github.com/weir-io/weir/internal/operator"
	"github.com/weir-io/weir/internal/wire"
	"github.com/weir-io/weir/keygroups"
	"github.com/weir-io/weir/store"
)

// savedTables is a snapshot whose tables have some states, and can be attached.
type savedTables struct {
	operator.Saved
	states []string
}

func (savedTables) Items(string, string) ([]operator.Item, int) { return nil, 1 }

func (s savedTables) Tables(string, keygroups.Range) (tables store.Tables, ok bool) {
	for _, name := range s.states {
		tables.States = append(tables.States, store.SavedState{Name: name})
	}
	return tables, true
}

func windowGraph() *Graph {
	windows := operator.DeclareWindows[int, int](operator.Windows{Size: 5, Slide: 5}, nil)
	return &Graph{Nodes: []*Node{{Identity: operator.Identity{UID: "op"}, Role: Keyed, Stateful: true, States: windows.Stored, Windows: windows}}}
}

func TestWindowsOfAnotherSizeAreAttachedAndOnlyTheLastViewCounts(t *testing.T) {
	g := windowGraph()
	former := &wire.State{Name: "former-windows-2", Kind: wire.State_WINDOWS, Setting: "tumbling windows of 1s in event time"}
	resized := &wire.Origin{Uid: "op", State: former.Name, StoredUid: "op", StoredState: "windows", FormerWindows: former, ClosedWindows: []string{"former-windows-1"}}
	for _, c := range []struct {
		origins []*wire.Origin
		states  []string
	}{
		{[]*wire.Origin{resized}, []string{"windows", former.Name}},
		{[]*wire.Origin{resized}, []string{"windows", former.Name}},
		{nil, []string{"windows"}},
	} {
		view, err := g.RestoreView(savedTables{states: []string{"windows", "former-windows-1"}}, c.origins)
		if err != nil {
			t.Fatal(err)
		}
		if !slices.EqualFunc(g.Nodes[0].States, c.states, func(s operator.Stored, name string) bool { return s.Name == name }) {
			t.Fatalf("the operator has the states %+v, want %q", g.Nodes[0].States, c.states)
		}
		tables, ok := view.Tables("op", keygroups.Range{End: 1})
		if c.origins != nil && (!ok || len(tables.States) != 1 || tables.States[0].Name != former.Name) {
			t.Fatalf("the tables have %+v, and can be attached: %t", tables.States, ok)
		}
	}
}

func TestKeysThatMustBeMigratedCannotBeReadAsTheyAre(t *testing.T) {
	origin := &wire.Origin{Uid: "op", State: "windows", StoredUid: "op", StoredState: "windows", KeyMigrations: 1}
	view, err := windowGraph().RestoreView(savedTables{states: []string{"windows"}}, []*wire.Origin{origin})
	if err != nil {
		t.Fatal(err)
	}
	if _, ok := view.Tables("op", keygroups.Range{End: 1}); ok {
		t.Error("the tables can be attached")
	}
	if view.Entries("op", keygroups.Range{End: 1}, []string{"windows"}, nil) == nil {
		t.Error("the entries can be read by key group")
	}
}
