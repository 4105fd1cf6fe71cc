// Package graph is a job as its code declares it: operators, their states, and
// the edges between them. It is part of the engine and offered to no other program.
//
// Declaring a job does no I/O, so its whole schema is known before anything runs.
package graph

import (
	"errors"
	"fmt"
	"slices"
	"strings"
	"unicode"
	"unicode/utf8"

	"github.com/weir-io/weir/internal/codec"
	"github.com/weir-io/weir/internal/operator"
)

// Role is what an operator is to the rest of the engine.
type Role uint8

// The roles. Only a Step may lack a UID, and only a Step or a Sink may be fused with its input.
const (
	Step Role = iota
	Source
	Keyed
	Async
	Sink
)

// Edge brings one output of an operator to another operator.
type Edge struct {
	From *Node
	Side operator.Side
	// Route is how the records travel if the two are not fused. Unfused forbids that they are.
	Route   operator.Route
	Unfused bool
	// Broadcast is the state that the records update, if they are a control stream.
	Broadcast *operator.State
}

// Timed reports whether the edge carries event time.
func (e *Edge) Timed() bool { return e.From.Timed && e.Broadcast == nil }

// Node is an operator.
type Node struct {
	operator.Identity
	Role Role
	// Stateful says that it must have a UID.
	Stateful bool
	// Formerly are the UIDs that it has had.
	Formerly []string
	// Parallelism is 0 unless the job sets it for this operator.
	Parallelism int
	States      []operator.Stored
	Spec        operator.Spec
	Inputs      []*Edge
	// Sides are the side outputs that the engine feeds for it.
	Sides []operator.Side
	// Transactions is nil unless this is an exactly-once sink.
	Transactions *operator.Transactions

	// Timed says that its output has event time. The job sets it on sources, and
	// the others have it if an input does, unless they are Timeless.
	Timed, Timeless bool
	// Unaligned says that a source's splits neither wait for others in event time, nor are waited for.
	Unaligned bool
	// NeedsWatermarks and NeedsTimes say that one input must have event time, or every one.
	NeedsWatermarks, NeedsTimes bool
}

// Graph is a job's operators, each after its inputs.
type Graph struct {
	Nodes   []*Node
	Metrics []*Metric
	// HasIdleFlag says that the job has a flag --idle, which messages then suggest in place of Watermarks.Idle.
	HasIdleFlag bool

	migrations []codec.Migration
	args       []string // each as --name=value
}

// maxNameBytes bounds UIDs and state names, which go into file names and flags.
const maxNameBytes = 200

func (g *Graph) check() error {
	var errs []error
	uids := map[string]bool{}
	for _, n := range g.Nodes {
		errs = append(errs, n.inheritTime())
		if !n.Stateful {
			continue
		}
		if n.UID == "" {
			errs = append(errs, fmt.Errorf("the UID of %s is empty; give it a name to save its state under", n.whereabouts()))
		} else if err := checkName(n.UID); err != nil {
			errs = append(errs, fmt.Errorf("UID %q %w", n.UID, err))
		} else if uids[n.UID] {
			errs = append(errs, fmt.Errorf("UID %q is given to two operators; each needs its own", n.UID))
		}
		uids[n.UID] = true
		for i, s := range n.States {
			if s.Kind == operator.WriteTimesKind {
				continue // it is named after another
			}
			if err := checkName(s.Name); err != nil {
				errs = append(errs, fmt.Errorf("%s: state name %q %w", n.Identity, s.Name, err))
			} else if slices.ContainsFunc(n.States[:i], func(other operator.Stored) bool { return other.Name == s.Name }) {
				errs = append(errs, fmt.Errorf("%s declares state %q twice; each needs its own name", n.Identity, s.Name))
			}
		}
	}
	errs = append(errs, g.checkFormerNames(uids))
	if len(g.Nodes) == 0 {
		errs = append(errs, errors.New("the job has no source"))
	}
	return errors.Join(errs...)
}

// checkFormerNames refuses a name that could stand for two things, since a snapshot
// from before such a change would look like one from after it.
func (g *Graph) checkFormerNames(uids map[string]bool) error {
	const remedy = "which the job still uses; rename in one upgrade, and reuse the name in a later one"
	for _, n := range g.Nodes {
		for _, uid := range n.Formerly {
			if uids[uid] {
				return fmt.Errorf("%s formerly had the UID %q, %s", n.Identity, uid, remedy)
			}
			uids[uid] = true
		}
		names := map[string]bool{}
		for _, s := range n.States {
			names[s.Name] = true
		}
		for _, s := range n.States {
			for _, name := range s.Formerly {
				if names[name] {
					return fmt.Errorf("state %q of %s formerly had the name %q, %s", s.Name, n.Identity, name, remedy)
				}
				names[name] = true
			}
		}
	}
	return nil
}

// whereabouts points out an operator that has no name.
func (n *Node) whereabouts() string {
	if len(n.Inputs) == 0 {
		return "a source"
	}
	return fmt.Sprintf("what follows %s", n.Inputs[0].From.Identity)
}

func (n *Node) inheritTime() error {
	some := false
	all := true
	for _, e := range n.Inputs {
		if e.Broadcast == nil {
			some, all = some || e.Timed(), all && e.Timed()
		}
	}
	n.Timed = n.Timed || some && !n.Timeless
	if n.NeedsWatermarks && !some || n.NeedsTimes && !all {
		return fmt.Errorf("%s works in event time, but its input has none; call WithEventTime on the stream of each source", n.Identity)
	}
	return nil
}

func checkName(name string) error {
	switch {
	case name == "":
		return errors.New("is empty")
	case len(name) > maxNameBytes:
		return fmt.Errorf("is longer than %d bytes", maxNameBytes)
	case strings.Contains(name, "/"):
		return errors.New("has a slash, which --drop uses to separate names")
	case !utf8.ValidString(name) || strings.ContainsFunc(name, unicode.IsControl):
		return errors.New("is not printable text")
	}
	return nil
}
