package savepoint

import (
	"errors"
	"fmt"
	"path"
	"slices"
	"strings"

	"github.com/weir-io/weir/internal/codec"
	"github.com/weir-io/weir/internal/fault"
	"github.com/weir-io/weir/internal/wire"
)

// Consent is what the user has agreed to lose or risk in a restore.
type Consent struct {
	// DropUnclaimed gives up all state that the job has no place for.
	DropUnclaimed bool
	// Drop gives up each UID, UID/STATE, UID/TOPIC or UID/SPLIT, whether or not the job has a place for it.
	Drop         []string
	AllowDrained bool
	// ResetWatermarks starts event time anew, so that windows which have fired may fire again.
	ResetWatermarks bool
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
	// Split or Topic is set if the change is to that part of a source's state alone.
	Split, Topic string
	Fate         Fate
	Entries      uint64
}

func (c Change) String() string {
	what := fmt.Sprintf("state %q of operator %q", c.State, c.UID)
	switch {
	case c.Split != "":
		return fmt.Sprintf("split %q of operator %q: %s", c.Split, c.UID, c.Fate)
	case c.Topic != "" && c.Fate == New:
		return fmt.Sprintf("topic %q of operator %q: new, and read from its start position", c.Topic, c.UID)
	case c.Topic != "":
		return fmt.Sprintf("topic %q of operator %q: %s", c.Topic, c.UID, c.Fate)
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
	// Warnings are the risks that the user has agreed to.
	Warnings []string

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
		p.refuse("the snapshot was taken after the end of its job's input, or by stop --drain, so every window has fired and the final results are out; " +
			"--allow-drained goes on from it, and may write them again")
	}
	if consent.ResetWatermarks {
		p.Warnings = append(p.Warnings, "--reset-watermarks starts event time anew, so a window that has fired may fire again")
	} else if from.Drained && slices.ContainsFunc(from.Operators, hasTimedSplit) {
		p.Warnings = append(p.Warnings, "event time has ended, so every record is late for the restored windows; --reset-watermarks starts it anew")
	}
	for _, saved := range from.Operators {
		p.place(saved, operatorOf(job, saved.Uid), job)
	}
	for _, o := range job {
		for _, s := range o.States {
			if s.Kind == wire.State_WRITE_TIMES {
				p.checkNewLifetime(o.Uid, s)
			} else if s.Kind != wire.State_TRANSACTIONS && from.State(o.Uid, s.Name) == nil {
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

// ownerOf returns the name of the state whose write times s holds.
func ownerOf(s *wire.State) string { return path.Dir(s.Name) }

// checkNewLifetime refuses to start the lives of restored entries at a watermark
// that does not exist, since they would all end at the first one.
func (p *Plan) checkNewLifetime(uid string, times *wire.State) {
	kept := operatorOf(p.kept, uid)
	if stateOf(kept, times.Name) == nil && entriesOf(stateOf(kept, ownerOf(times))) > 0 && times.Setting == "event time" && kept.Watermark == nil {
		p.refuse("state %q of operator %q now has a time to live in event time, but there is no watermark to count it from; "+
			"first run the job with event time and without the TTL", ownerOf(times), uid)
	}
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
	if !p.consent.ResetWatermarks {
		kept.Watermark = saved.Watermark
	}
	dropAll := p.drops(saved.Uid)
	for _, s := range saved.States {
		name, wanted := saved.Uid+"/"+s.Name, stateOf(now, s.Name)
		what := fmt.Sprintf("state %q of operator %q", s.Name, saved.Uid)
		change := Change{UID: saved.Uid, State: s.Name, Fate: Dropped, Entries: entriesOf(s)}
		dropped := p.drops(name) || dropAll
		switch {
		case s.Kind == wire.State_TRANSACTIONS && (p.from.Committed || len(s.Items) == 0):
			continue // the sink owes nothing, so the job is free to change it
		case s.Kind == wire.State_WRITE_TIMES:
			p.placeWriteTimes(kept, s, wanted, dropAll)
			continue
		case dropped, wanted == nil && p.consent.DropUnclaimed:
		case wanted == nil:
			p.refuse("%s (%s) has no place in the job: %s; or give the state up with --drop %q", what, countEntries(change.Entries), p.whyUnclaimed(now, job), name)
		case mismatch(s, wanted) != "":
			p.refuse("%s: %s; keep it as it was, or give the state up with --drop %q", what, mismatch(s, wanted), name)
		default:
			s = p.placeSplits(saved.Uid, s, wanted)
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

// placeWriteTimes keeps them for as long as their state is kept and has a time to live.
func (p *Plan) placeWriteTimes(kept *wire.Operator, saved, wanted *wire.State, dropAll bool) {
	owner := kept.Uid + "/" + ownerOf(saved)
	switch {
	case wanted == nil || dropAll || p.drops(owner):
	case saved.Setting != wanted.Setting:
		p.refuse("state %q of operator %q: its time to live was in %s and is now in %s; keep it as it was, or first restore the job without one",
			ownerOf(saved), kept.Uid, saved.Setting, wanted.Setting)
	default:
		kept.States = append(kept.States, saved)
	}
}

// whyUnclaimed also names what is new in the job, since that is usually the same thing renamed.
func (p *Plan) whyUnclaimed(now *wire.Operator, job []*wire.Operator) string {
	why, fix := "the operator declares no state of that name", "restore its old name"
	var added []string
	for _, s := range now.GetStates() {
		if s.Kind != wire.State_WRITE_TIMES && p.from.State(now.Uid, s.Name) == nil {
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
		return fmt.Sprintf("its kind was %s and is now %s", kindName(saved.Kind), kindName(now.Kind))
	}
	if saved.Setting != now.Setting {
		return fmt.Sprintf("it was saved for %s, and the job now has %s", saved.Setting, now.Setting)
	}
	if saved.Sub != nil && now.Sub != nil {
		if difference := codec.Difference(schemaOf(saved.Sub), schemaOf(now.Sub)); difference != "" {
			return "the key type of its map has changed: " + difference
		}
	}
	if saved.Key != nil {
		if difference := codec.Difference(schemaOf(saved.Key), schemaOf(now.Key)); difference != "" {
			return "its key type has changed: " + difference
		}
	}
	return codec.Difference(schemaOf(saved.Value), schemaOf(now.Value))
}
