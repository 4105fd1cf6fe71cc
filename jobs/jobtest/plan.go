package jobtest

import (
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/weir-io/weir/internal/codec"
	"github.com/weir-io/weir/internal/fault"
	"github.com/weir-io/weir/internal/graph"
	"github.com/weir-io/weir/internal/operator"
)

// plan returns the part of a snapshot that a job keeps, or every reason to refuse
// the restore. Its rules are those of savepoint.NewPlan, which jobs cannot link; a test compares the two.
func (s *Snapshot) plan(g *graph.Graph, drop []string) (*Snapshot, error) {
	kept, known := new(Snapshot), map[string]bool{}
	var refusals []error
	if s.drained {
		refusals = append(refusals, errors.New("the snapshot was taken after the end of its job's input; take it before End"))
	}
	for _, was := range s.operators {
		now := new(graph.Node)
		if i := slices.IndexFunc(g.Nodes, func(n *graph.Node) bool { return n.Stateful && n.UID == was.uid }); i >= 0 {
			now = g.Nodes[i]
		}
		o := &savedOperator{uid: was.uid, parallelism: was.parallelism, watermark: was.watermark}
		known[was.uid] = true
		for _, state := range was.states {
			owner, wanted := ownerOf(state.Name), storedIn(now, state.Name)
			name := was.uid + "/" + owner
			if known[name] = true; slices.Contains(drop, was.uid) || slices.Contains(drop, name) || wanted == nil && owner != state.Name {
				continue
			}
			if why := mismatch(&state.Stored, wanted); why != "" {
				refusals = append(refusals, fmt.Errorf("state %q of operator %q: %s; keep it as it was, or give the state up with Drop(%q)", owner, was.uid, why, name))
			}
			o.states = append(o.states, state)
		}
		if len(o.states) > 0 {
			kept.operators, refusals = append(kept.operators, o), append(refusals, o.checkNewLifetimes(now))
		}
	}
	for _, name := range drop {
		if !known[name] {
			refusals = append(refusals, fmt.Errorf("Drop(%q) names nothing in the snapshot", name))
		}
	}
	return kept, fault.Permanent(errors.Join(refusals...))
}

// ownerOf returns the name that the job knows a state by.
func ownerOf(state string) string { return strings.TrimSuffix(state, operator.WriteTimesSuffix) }

func storedIn(n *graph.Node, name string) *operator.Stored {
	if i := slices.IndexFunc(n.States, func(s operator.Stored) bool { return s.Name == name }); i >= 0 {
		return &n.States[i]
	}
	return nil
}

func mismatch(was, now *operator.Stored) string {
	switch {
	case now == nil:
		return "it has no place in the job"
	case was.Kind != now.Kind:
		return "it is now another kind of state"
	case was.Setting != now.Setting && was.Kind == operator.WriteTimesKind:
		return fmt.Sprintf("its time to live was in %s and is now in %s", was.Setting, now.Setting)
	case was.Setting != now.Setting:
		return fmt.Sprintf("it was saved for %s, and the job now has %s", was.Setting, now.Setting)
	case was.Kind == operator.WriteTimesKind:
		return "" // its types follow from its owner's
	}
	if was.Sub != nil && now.Sub != nil {
		if difference := codec.Difference(was.Sub, now.Sub); difference != "" {
			return "the key type of its map has changed: " + difference
		}
	}
	if was.Key != nil {
		if difference := codec.Difference(was.Key, now.Key); difference != "" {
			return "its key type has changed: " + difference
		}
	}
	return codec.Difference(was.Value, now.Value)
}

// checkNewLifetimes refuses to start the lives of restored entries at a watermark that does not exist.
func (o *savedOperator) checkNewLifetimes(now *graph.Node) error {
	for _, s := range now.States {
		isNew := s.Kind == operator.WriteTimesKind && o.state(s.Name).Name == ""
		if isNew && s.Setting == operator.EventTime.String() && o.watermark == operator.StartOfTime && o.state(ownerOf(s.Name)).size() > 0 {
			return fmt.Errorf("state %q of operator %q now has a time to live in event time, but there is no watermark to count it from", ownerOf(s.Name), o.uid)
		}
	}
	return nil
}
