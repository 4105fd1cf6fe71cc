package graph

import (
	"errors"
	"fmt"
	"slices"

	"github.com/weir-io/weir/internal/codec"
	"github.com/weir-io/weir/internal/operator"
)

// maxKeyVersion keeps a version within what a snapshot can store.
const maxKeyVersion = 1<<31 - 1

// AddKeyMigration adds the next of a keyed operator's key migrations, and notes it in the operator's schema.
func (n *Node) AddKeyMigration(m operator.KeyMigration) error {
	if err := n.checkKeyMigration(m); err != nil {
		return err
	}
	*n.KeyMigrations = append(*n.KeyMigrations, m)
	for i := range n.States {
		state := &n.States[i]
		if state.Key == nil {
			continue
		}
		state.KeyVersion = m.Version
		state.FormerKeys = append(state.FormerKeys, m.From)
		state.Merges = state.Merges || slices.ContainsFunc(m.Merges, func(merge operator.Merge) bool { return merge.State.Name == state.Name })
	}
	return nil
}

func (n *Node) checkKeyMigration(m operator.KeyMigration) error {
	if n.Role != Keyed {
		return errors.New("the operator has no keys; pass the stream that a keyed operator returns")
	}
	if m.Version < 1 || m.Version > maxKeyVersion {
		return fmt.Errorf("its version is not between 1 and %d; keys begin in version 0", maxKeyVersion)
	}
	for i, merge := range m.Merges {
		switch {
		case merge.State == nil:
			return errors.New("one of its merge functions is nil")
		case !slices.Contains(n.Declared, merge.State):
			return fmt.Errorf("it has a merge function for state %q, which the operator does not declare", merge.State.Name)
		case slices.ContainsFunc(m.Merges[:i], func(other operator.Merge) bool { return other.State == merge.State }):
			return fmt.Errorf("it has two merge functions for state %q", merge.State.Name)
		}
	}
	previous, found := n.lastKeyMigration()
	if !found {
		return nil
	}
	if m.Version != previous.Version+1 {
		return fmt.Errorf("it follows key migration %d; declare them in order, with no gaps", previous.Version)
	}
	if codec.Difference(previous.To, m.From) != "" {
		return fmt.Errorf("it takes keys of type %s, and key migration %d returns %s", m.From, previous.Version, previous.To)
	}
	return nil
}

func (n *Node) lastKeyMigration() (_ operator.KeyMigration, found bool) {
	if n.KeyMigrations == nil || len(*n.KeyMigrations) == 0 {
		return operator.KeyMigration{}, false
	}
	return (*n.KeyMigrations)[len(*n.KeyMigrations)-1], true
}

// checkMigratedKey checks that the key migrations end in the type of key that the operator has.
func (n *Node) checkMigratedKey() error {
	if last, found := n.lastKeyMigration(); found && codec.Difference(last.To, n.Key) != "" {
		return fmt.Errorf("key migration %d of %s returns keys of type %s, and the operator's are %s", last.Version, n.Identity, last.To, n.Key)
	}
	return nil
}
