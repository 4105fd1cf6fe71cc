package savepoint

import (
	"errors"
	"fmt"
	"slices"
	"strings"

	"google.golang.org/protobuf/proto"

	"github.com/weir-io/weir/internal/codec"
	"github.com/weir-io/weir/internal/fault"
	"github.com/weir-io/weir/internal/wire"
)

// Consent is what the user has agreed to lose or risk in a restore.
type Consent struct {
	// DropUnclaimed gives up all state that the job has no place for.
	DropUnclaimed bool
	// Drop gives up each UID, UID/STATE or UID/SPLIT, whether or not the job has a place for it.
	Drop         []string
	AllowDrained bool
}

// Fate is what a restore does with a state.
type Fate string

// A restore is refused unless each state has one of these.
const (
	Restored Fate = "restored"
	New      Fate = "new and empty"
	Dropped  Fate = "dropped"
)

// Change is the fate of one state, or of one split of a source.
type Change struct {
	UID, State string
	Split      string
	Fate       Fate
	Entries    uint64
}

func (c Change) String() string {
	what := fmt.Sprintf("state %q of operator %q", c.State, c.UID)
	switch {
	case c.Split != "":
		return fmt.Sprintf("split %q of operator %q: %s", c.Split, c.UID, c.Fate)
	case c.Fate == New:
		return fmt.Sprintf("%s: %s", what, c.Fate)
	}
	return fmt.Sprintf("%s: %s, %s", what, c.Fate, countEntries(c.Entries))
}

func countEntries(n uint64) string {
	if n == 1 {
		return "1 entry"
	}
	return fmt.Sprintf("%d entries", n)
}

// Plan is what restoring a job from a snapshot will do.
type Plan struct {
	Changes []Change

	from     *Snapshot
	kept     []*wire.Operator
	consent  Consent
	used     map[string]bool // the entries of consent.Drop that named something
	refusals []error
}

// NewPlan matches a snapshot's states to a job's by UID and name. It reads no
// file. Its error gives every reason why the restore is refused.
func NewPlan(from *Snapshot, job []*wire.Operator, consent Consent) (*Plan, error) {
	p := &Plan{from: from, consent: consent, used: map[string]bool{}}
	if from.Drained && !consent.AllowDrained {
		p.refuse("the snapshot was taken after the end of its job's input, so the job's final results have been written; " +
			"--allow-drained goes on from it, and may write them again")
	}
	for _, saved := range from.Operators {
		p.place(saved, operatorOf(job, saved.Uid), job)
	}
	for _, o := range job {
		for _, s := range o.States {
			if s.Kind != wire.State_TRANSACTIONS && stateOf(from.Operator(o.Uid), s.Name) == nil {
				p.Changes = append(p.Changes, Change{UID: o.Uid, State: s.Name, Fate: New})
			}
		}
	}
	for _, name := range consent.Drop {
		if !p.used[name] {
			p.refuse("--drop %q names nothing in the snapshot; \"weir inspect\" lists what it holds", name)
		}
	}
	if err := CheckParallelism(job, int(from.KeyGroups)); err != nil {
		p.refusals = append(p.refusals, err)
	}
	return p, fault.Permanent(errors.Join(p.refusals...))
}

// CheckParallelism refuses a job that has a keyed subtask with no key group.
func CheckParallelism(job []*wire.Operator, keyGroups int) error {
	for _, o := range job {
		if int(o.Parallelism) > keyGroups {
			return fault.Permanent(fmt.Errorf("operator %q has parallelism %d, which is more than the %d key groups; use a parallelism of at most %[3]d",
				o.Uid, o.Parallelism, keyGroups))
		}
	}
	return nil
}

func (p *Plan) refuse(format string, args ...any) {
	p.refusals = append(p.refusals, fmt.Errorf(format, args...))
}

func (p *Plan) drops(name string) bool {
	p.used[name] = slices.Contains(p.consent.Drop, name)
	return p.used[name]
}

// place decides the fate of each state of a saved operator. Now is nil if the job lacks it.
func (p *Plan) place(saved, now *wire.Operator, job []*wire.Operator) {
	kept := &wire.Operator{Uid: saved.Uid, Name: saved.Name, Parallelism: saved.Parallelism}
	dropAll := p.drops(saved.Uid)
	for _, s := range saved.States {
		name, wanted := saved.Uid+"/"+s.Name, stateOf(now, s.Name)
		what := fmt.Sprintf("state %q of operator %q", s.Name, saved.Uid)
		change := Change{UID: saved.Uid, State: s.Name, Fate: Dropped, Entries: entriesOf(s)}
		dropped := p.drops(name) || dropAll
		switch {
		case s.Kind == wire.State_TRANSACTIONS && (p.from.Committed || len(s.Items) == 0):
			continue // the sink owes nothing, so the job is free to change it
		case dropped, wanted == nil && p.consent.DropUnclaimed:
		case wanted == nil:
			p.refuse("%s (%s) has no place in the job: %s; or give the state up with --drop %q", what, countEntries(change.Entries), p.whyUnclaimed(now, job), name)
		case mismatch(s, wanted) != "":
			p.refuse("%s: %s; keep the type as it was, or give the state up with --drop %q", what, mismatch(s, wanted), name)
		default:
			s = p.withoutDroppedSplits(saved.Uid, s)
			kept.States = append(kept.States, s)
			change.Fate, change.Entries = Restored, entriesOf(s)
			if s.Key != nil {
				kept.Runs = saved.Runs
			}
		}
		p.Changes = append(p.Changes, change)
	}
	if len(kept.States) > 0 {
		p.kept = append(p.kept, kept)
	}
}

// whyUnclaimed also names what is new in the job, since that is usually the same thing renamed.
func (p *Plan) whyUnclaimed(now *wire.Operator, job []*wire.Operator) string {
	why, fix := "the operator declares no state of that name", "restore its old name"
	var added []string
	for _, s := range now.GetStates() {
		if stateOf(p.from.Operator(now.Uid), s.Name) == nil {
			added = append(added, fmt.Sprintf("%q", s.Name))
		}
	}
	if now == nil {
		why, fix = "no operator has that UID", "restore the old UID"
		for _, o := range job {
			if p.from.Operator(o.Uid) == nil {
				added = append(added, fmt.Sprintf("%q", o.Uid))
			}
		}
	}
	if len(added) > 0 {
		why += " (new in the job: " + strings.Join(added, ", ") + ")"
	}
	return why + "; " + fix
}

func mismatch(saved, now *wire.State) string {
	if saved.Kind != now.Kind {
		return fmt.Sprintf("its kind was %s and is now %s", kindNames[saved.Kind], kindNames[now.Kind])
	}
	if saved.Key != nil {
		if difference := codec.Difference(schemaOf(saved.Key), schemaOf(now.Key)); difference != "" {
			return "its key type has changed: " + difference
		}
	}
	return codec.Difference(schemaOf(saved.Value), schemaOf(now.Value))
}

func (p *Plan) withoutDroppedSplits(uid string, s *wire.State) *wire.State {
	if s.Kind != wire.State_SPLITS || len(p.consent.Drop) == 0 {
		return s
	}
	s = proto.CloneOf(s)
	s.Items = slices.DeleteFunc(s.Items, func(split *wire.Item) bool {
		dropped := p.drops(uid + "/" + split.Id)
		if dropped {
			p.Changes = append(p.Changes, Change{UID: uid, State: s.Name, Split: split.Id, Fate: Dropped, Entries: 1})
		}
		return dropped
	})
	return s
}
