package graph

import (
	"errors"
	"fmt"
	"slices"

	"github.com/weir-io/weir/internal/codec"
	"github.com/weir-io/weir/internal/fault"
	"github.com/weir-io/weir/internal/operator"
	"github.com/weir-io/weir/internal/wire"
	"github.com/weir-io/weir/keygroups"
	"github.com/weir-io/weir/store"
)

// Migrations returns the migrations that have been added so far.
func (j *Job) Migrations() []codec.Migration { return j.graph.migrations }

// restoreView presents a snapshot as the restore plan maps it: under the job's current names, and converted to its
// current types.
type restoreView struct {
	graph     *Graph
	from      operator.Saved
	storedUID map[string]string
	states    map[[2]string]*restoredState // by UID and name
	// By UID: how many key migrations are due, and the stored states of windows that have all closed.
	keyMigrations map[string]int
	closedWindows map[string][]string
}

type restoredState struct {
	name      string
	evolution *codec.Evolution // nil if the values need no conversion
	items     []operator.Item
}

// RestoreView returns a view of a snapshot that has only the states listed in origins. It also gives the graph's
// window operators the former windows that origins have for them, so it must be called before the chains are built.
func (g *Graph) RestoreView(from operator.Saved, origins []*wire.Origin) (operator.Saved, error) {
	r := restoreView{graph: g, from: from, storedUID: map[string]string{}, states: map[[2]string]*restoredState{}}
	r.keyMigrations = map[string]int{}
	r.closedWindows = map[string][]string{}
	for _, n := range g.Nodes {
		if n.Windows == nil {
			continue
		}
		if err := n.setFormerWindows(origins); err != nil {
			return nil, fault.Permanent(fmt.Errorf("restoring %s: %w", n.Identity, err))
		}
	}
	for _, planned := range origins {
		r.keyMigrations[planned.Uid] = max(r.keyMigrations[planned.Uid], int(planned.KeyMigrations))
		r.closedWindows[planned.Uid] = append(r.closedWindows[planned.Uid], planned.ClosedWindows...)
		o := &restoredState{name: planned.StoredState}
		o.items, _ = from.Items(planned.StoredUid, o.name)
		r.storedUID[planned.Uid] = planned.StoredUid
		r.states[[2]string{planned.Uid, planned.State}] = o
		if err := g.evolve(o, planned); err != nil {
			return nil, fault.Permanent(fmt.Errorf("restoring operator %q: state %q: %w", planned.Uid, planned.State, err))
		}
	}
	return r, nil
}

// evolve prepares the conversion of a state's keyed entries, and converts its unkeyed items at once.
func (g *Graph) evolve(o *restoredState, planned *wire.Origin) (err error) {
	if planned.StoredSchema == nil {
		return nil
	}
	n := g.Nodes[slices.IndexFunc(g.Nodes, func(n *Node) bool { return n.Stateful && n.UID == planned.Uid })]
	state := n.States[slices.IndexFunc(n.States, func(s operator.Stored) bool { return s.Name == planned.State })]
	if o.evolution, err = codec.Evolve(planned.StoredSchema.Decode(), state.Value, g.migrations); err != nil {
		return err
	}
	o.items = slices.Clone(o.items)
	for i, item := range o.items {
		if o.items[i].Value, err = o.evolution.Convert([]byte{}, item.Value); err != nil && item.ID != "" {
			return fmt.Errorf("element %q: %w", item.ID, err)
		} else if err != nil {
			return err
		}
	}
	return nil
}

func (r restoreView) Items(uid, state string) ([]operator.Item, int) {
	o := r.states[[2]string{uid, state}]
	if o == nil {
		return nil, 0
	}
	_, parallelism := r.from.Items(r.storedUID[uid], "")
	return slices.Clone(o.items), parallelism
}

// Watermark returns an operator's saved watermark. A drained snapshot of format 1 does not have it, so it is rebuilt as
// the highest watermark of the splits upstream.
func (r restoreView) Watermark(uid string) int64 {
	if saved := r.from.Watermark(r.storedUID[uid]); saved != wire.WatermarkOfSplits {
		return saved
	}
	highest := map[*Node]int64{}
	for _, n := range r.graph.Nodes {
		highest[n] = operator.StartOfTime
		if n.Role == Source {
			splits, _ := r.Items(n.UID, operator.SplitsState)
			for _, split := range splits {
				highest[n] = max(highest[n], split.Watermark)
			}
		}
		for _, in := range n.Inputs {
			if in.Timed() {
				highest[n] = max(highest[n], highest[in.From])
			}
		}
		if n.Stateful && n.UID == uid {
			return highest[n]
		}
	}
	return operator.StartOfTime
}

// Tables reports false if a state has been dropped or needs converting, since the tables cannot be attached then.
func (r restoreView) Tables(uid string, groups keygroups.Range) (store.Tables, bool) {
	tables, ok := r.from.Tables(r.storedUID[uid], groups)
	ok = ok && r.keyMigrations[uid] == 0
	tables.States = slices.DeleteFunc(tables.States, func(s store.SavedState) bool { return slices.Contains(r.closedWindows[uid], s.Name) })
	newNames := map[string]string{}
	for name, o := range r.states {
		if name[0] == uid && o.evolution == nil {
			newNames[o.name] = name[1]
		}
	}
	for i := range tables.States {
		state := &tables.States[i]
		state.Name = newNames[state.Name]
		ok = ok && state.Name != ""
	}
	return tables, ok
}

// OldKeys implements operator.KeyMigrator.
func (r restoreView) OldKeys(uid string) (operator.OldKeys, bool) {
	old := operator.OldKeys{Migrations: r.keyMigrations[uid], Count: func(uint64) {}}
	asStored := r
	asStored.keyMigrations = nil
	if counter, ok := r.from.(operator.ProgressCounter); ok {
		asStored.from, old.Count = counter.Uncounted()
	}
	old.Saved = asStored
	return old, old.Migrations > 0
}

func (r restoreView) Entries(uid string, groups keygroups.Range, states []string, visit func(*store.Entry) error) error {
	if r.keyMigrations[uid] > 0 {
		return fault.Permanent(errors.New("its entries cannot be read by key group, since their keys must be migrated first"))
	}
	names := make([]string, len(states))
	evolutions := make([]*codec.Evolution, len(states))
	for i, state := range states {
		if o := r.states[[2]string{uid, state}]; o != nil {
			names[i] = o.name
			evolutions[i] = o.evolution
		}
	}
	converted := store.Entry{Value: []byte{}}
	return r.from.Entries(r.storedUID[uid], groups, names, func(e *store.Entry) (err error) {
		if evolutions[e.State] == nil {
			return visit(e)
		}
		converted.Group = e.Group
		converted.State = e.State
		converted.Key = e.Key
		converted.Part = e.Part
		if converted.Value, err = evolutions[e.State].Convert(converted.Value[:0], e.Value); err != nil {
			return operator.BadEntryError{Entry: e, Cause: err}
		}
		return visit(&converted)
	})
}
