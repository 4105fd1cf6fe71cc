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

// All but a stateless operator have a UID.
const (
	Stateless Role = iota
	Source
	Keyed
	Sink
)

// StateKind is how a state is laid out in a snapshot.
type StateKind uint8

// A source has one state of kind Splits, and an exactly-once sink one of Transactions.
const (
	Value StateKind = iota + 1
	Splits
	Transactions
)

// State is a state's part of the job's schema. Key is nil unless it is keyed.
type State struct {
	Name       string
	Kind       StateKind
	Key, Value *codec.Schema
}

// Node is an operator.
type Node struct {
	operator.Identity
	Role Role
	// Parallelism is 0 unless the job sets it for this operator.
	Parallelism int
	States      []State
	Spec        operator.Spec
	// Input is nil for a source. Route is how its records get here when the two are not fused.
	Input *Node
	Route operator.Route
	// Transactions is nil unless this is an exactly-once sink.
	Transactions *operator.Transactions
}

// Graph is a job's operators, each after its input.
type Graph struct {
	Nodes []*Node
}

// maxNameBytes bounds UIDs and state names, which go into file names and flags.
const maxNameBytes = 200

func (g *Graph) check() error {
	var errs []error
	uids := map[string]bool{}
	for _, n := range g.Nodes {
		if n.Role == Stateless {
			continue
		}
		if err := checkName(n.UID); err != nil {
			errs = append(errs, fmt.Errorf("UID %q %w", n.UID, err))
		} else if uids[n.UID] {
			errs = append(errs, fmt.Errorf("UID %q is given to two operators; each needs its own", n.UID))
		}
		uids[n.UID] = true
		for i, s := range n.States {
			if err := checkName(s.Name); err != nil {
				errs = append(errs, fmt.Errorf("%s: state name %q %w", n.Identity, s.Name, err))
			} else if slices.ContainsFunc(n.States[:i], func(other State) bool { return other.Name == s.Name }) {
				errs = append(errs, fmt.Errorf("%s declares state %q twice; each needs its own name", n.Identity, s.Name))
			}
		}
	}
	if len(g.Nodes) == 0 {
		errs = append(errs, errors.New("the job has no source"))
	}
	return errors.Join(errs...)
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
