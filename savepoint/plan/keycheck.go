package plan

import (
	"fmt"

	"google.golang.org/protobuf/proto"

	"github.com/weir-io/weir/internal/wire"
)

// A plan cannot see a key function. So new code is judged by its first records:
// it should find restored entries about as often as the old code found its own.
const (
	// The new code is judged only after minRecords records, and only if the old code would have found minExpected keys in them.
	minRecords  = 100
	minExpected = 8
	// minUsualRate exempts a job whose keys seldom return, such as one that removes duplicates.
	minUsualRate = 0.1
	// lostShare is the part of the old code's rate below which the new code has lost its entries.
	lostShare = 0.1
)

// KeyCheck judges whether new code finds the entries that were restored for it.
type KeyCheck struct {
	states []*checkedState
	// checkpoint is the newest that a subtask has acknowledged, and acknowledged counts those subtasks.
	checkpoint   uint64
	acknowledged int
}

// LostKeys says that an operator no longer finds its restored entries.
type LostKeys struct {
	// StoredUID is the operator's UID in the snapshot.
	StoredUID string
	Message   string
	// Migrated says that the restore has migrated the keys.
	Migrated bool
}

type checkedState struct {
	*wire.Origin
	entries             uint64 // that were restored
	usual, first, early *wire.KeySample
}

// NewKeyCheck returns the check of the states that origins take from a snapshot. It leaves out windows that were
// already former ones, since those are found less often with each that closes.
func NewKeyCheck(from *wire.Metadata, origins []*wire.Origin) *KeyCheck {
	c := new(KeyCheck)
	for _, origin := range origins {
		if stored := storedState(from, origin); stored.Count() > 0 && stored.FormerWindowsNumber() == 0 {
			c.states = append(c.states, &checkedState{Origin: origin, entries: stored.Count(), usual: stored.UsualKeys})
		}
	}
	return c
}

func storedState(from *wire.Metadata, origin *wire.Origin) *wire.State {
	return wire.FindOperator(from.Operators, origin.StoredUid).State(origin.StoredState)
}

// Add takes a subtask's acknowledgement of a checkpoint. It judges the code when it has those of all the subtasks.
func (c *KeyCheck) Add(ack *wire.Acknowledged, subtasks int) (lost *LostKeys, judged bool) {
	if ack.Checkpoint < c.checkpoint {
		return nil, false
	}
	if ack.Checkpoint > c.checkpoint {
		c.begin(ack.Checkpoint)
	}
	for _, state := range c.states {
		state.add(ack)
	}
	c.acknowledged++
	if c.acknowledged < subtasks {
		return nil, false
	}
	for _, state := range c.states {
		if state.isLost() {
			return &LostKeys{StoredUID: state.StoredUid, Message: state.describeLoss(), Migrated: state.KeyMigrations > 0}, true
		}
	}
	return nil, true
}

// begin forgets the samples of earlier checkpoints, since each has all the records from the start.
func (c *KeyCheck) begin(checkpoint uint64) {
	c.checkpoint = checkpoint
	c.acknowledged = 0
	for _, state := range c.states {
		state.first = nil
		state.early = nil
	}
}

func (s *checkedState) describeLoss() string {
	cause := "Its key function seems to have changed, which leaves the entries under their old keys"
	if s.KeyMigrations > 0 {
		cause = "Its key migration seems to give the entries other keys than its key function gives the records"
	}
	return fmt.Sprintf("operator %q has stopped finding its restored state %q: %d of the %d keys in its first %d records had an entry, "+
		"against %.0f%% under the old code. %s",
		s.Uid, s.State, s.early.Found, s.early.Keys, s.early.Records, 100*s.usual.Rate(), cause)
}

func (s *checkedState) add(ack *wire.Acknowledged) {
	for _, part := range ack.Operators {
		if sampled := part.State(s.State); part.Uid == s.Uid && sampled != nil {
			s.first = s.first.Plus(sampled.FirstKeys)
			s.early = s.early.Plus(sampled.EarlyKeys)
		}
	}
}

// isLost needs both of the new code's samples to be low. Where keys are short-lived only the
// short one finds many, and where a burst of new keys comes first only the long one does.
func (s *checkedState) isLost() bool {
	records := s.early.GetRecords()
	if records < minRecords || s.usual.Rate() < minUsualRate {
		return false
	}
	expected := float64(s.usual.Found) * min(float64(records)/float64(s.usual.Records), 1)
	isSignificant := expected >= minExpected || s.hasFixedKeys()
	return isSignificant && max(s.first.Rate(), s.early.Rate()) < lostShare*s.usual.Rate()
}

// hasFixedKeys reports whether the old code's sample met every entry and no other key, as in a job that is keyed by region.
func (s *checkedState) hasFixedKeys() bool {
	return s.usual.Found == s.entries && s.usual.Keys == s.entries
}

// CarryOver gives a job's states the usual samples of those that they were
// restored from. Its checkpoints hold these until it has had enough records for its own.
// It first adds the states of former windows, which the job does not declare.
func CarryOver(from *wire.Metadata, origins []*wire.Origin, job []*wire.Operator) {
	for _, origin := range origins {
		o := wire.FindOperator(job, origin.Uid)
		if origin.FormerWindows != nil {
			o.States = append(o.States, proto.CloneOf(origin.FormerWindows))
		}
		o.State(origin.State).UsualKeys = storedState(from, origin).GetUsualKeys()
	}
}
