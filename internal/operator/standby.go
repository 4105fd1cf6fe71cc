package operator

import (
	"fmt"

	"github.com/weir-io/weir/keygroups"
	"github.com/weir-io/weir/store"
)

// Standby is the keyed state of a subtask that is to take over from a running job. The zero value has followed nothing.
type Standby struct {
	tables *store.Standby // nil until it has followed a checkpoint
}

// Followed is a checkpoint of the running job.
type Followed struct {
	Whole Saved
	// Changes has the entries of only the keys that have changed since the checkpoint that was followed last, and Keys lists
	// those keys. Both are nil if that cannot be told.
	Changes Saved
	Keys    store.ChangedKeys
	// Last says that the job has stopped at it.
	Last bool
}

// Follow brings the standby up to a checkpoint. c must be a new chain of the subtask, and must only be closed afterwards.
// After an error, the standby must only be closed.
func (b *Standby) Follow(c *Chain, f Followed) error {
	k := c.keyed
	tables, attachable := f.Whole.Tables(k.id.UID, k.owned)
	attachable = attachable && k.store.CanAttach(tables)
	from := f.Changes
	if b.tables == nil || b.tables.IsConverted() == attachable || from == nil {
		b.startOver(k.store, attachable)
		from = f.Whole
		f.Keys = nil
	}
	if !attachable {
		return b.convert(c, from, f.Keys)
	}
	err := k.checkValues(from)
	if err == nil && !f.Last {
		err = b.tables.Fetch(c.Context, tables)
	}
	if err != nil {
		return fmt.Errorf("restoring %s: %w", k.id, err)
	}
	return nil
}

// startOver keeps the copies of tables if the next checkpoint may still have some of them.
func (b *Standby) startOver(s *store.Store, attachable bool) {
	if b.tables == nil || b.tables.IsConverted() || !attachable {
		b.Close()
		b.tables = store.NewStandby(s)
	}
}

// convert loads entries as a restore would, and keeps the tables that they give.
func (b *Standby) convert(c *Chain, from Saved, changed store.ChangedKeys) error {
	if err := c.Restore(from); err != nil {
		return err
	}
	return c.step(func() {
		if err := b.tables.Replace(changed, c.keyed.store); err != nil {
			c.fail(c.keyed.id, err)
		}
	})
}

// Saved returns the checkpoint that was followed last, in the form in which the subtask restores it.
func (b *Standby) Saved(whole Saved) Saved { return standbySaved{whole, b.tables} }

type standbySaved struct {
	Saved
	standby *store.Standby
}

func (s standbySaved) Tables(uid string, groups keygroups.Range) (store.Tables, bool) {
	if s.standby.IsConverted() {
		return s.standby.Converted(), true
	}
	tables, ok := s.Saved.Tables(uid, groups)
	tables.Decodable = true
	return s.standby.WithCopies(tables), ok
}

// Close deletes the tables that the subtask has not attached.
func (b *Standby) Close() {
	if b.tables != nil {
		b.tables.Close()
		b.tables = nil
	}
}

// HoldMerges is that of the chain's store, if it has one. Any goroutine may call it.
func (c *Chain) HoldMerges(hold bool) {
	if c.keyed != nil {
		c.keyed.store.HoldMerges(hold)
	}
}
