package plan

import (
	"fmt"
	"slices"
	"strings"

	"google.golang.org/protobuf/proto"

	"github.com/weir-io/weir/internal/wire"
)

// When the size of an operator's windows changes, their state becomes one of former windows, which close as they were.
// The job's own state of windows starts empty. The job does not declare former windows: each restore adds those that
// the snapshot has, until they have all closed.

// windowsName is the name of the state that a window operator declares.
const windowsName = "windows"

// windowKind is what two settings of a state of the kind WINDOWS must share, for the entries to have one layout.
type windowKind uint8

const (
	unknownWindows windowKind = iota
	slidingWindows            // or tumbling ones
	sessionWindows
	countWindows
	intervalJoin
)

// kindOfWindows reads the start of a state's setting, whose wording is part of the format.
func kindOfWindows(s *wire.State) windowKind {
	if s.Kind != wire.State_WINDOWS {
		return unknownWindows
	}
	firstWord, _, _ := strings.Cut(s.Setting, " ")
	return map[string]windowKind{
		"tumbling": slidingWindows, "sliding": slidingWindows, "sessions": sessionWindows, "windows": countWindows, "an": intervalJoin,
	}[firstWord]
}

func goesByTheClock(s *wire.State) bool { return strings.HasSuffix(s.Setting, "processing time") }

// checkSetting returns why the job's state cannot follow a saved one with another setting, or nil.
func checkSetting(saved, now *wire.State) error {
	var why string
	switch kind := kindOfWindows(saved); {
	case saved.Setting == now.Setting:
		return nil
	case kind == unknownWindows:
	case kind != kindOfWindows(now):
		why = "; windows can change their size, and not their kind"
	case goesByTheClock(saved) != goesByTheClock(now):
		why = "; windows can change their size, and not their clock"
	default:
		return nil
	}
	return fmt.Errorf("it was saved for %s, and the job now has %s%s%s", saved.Setting, now.Setting, why, keepIt)
}

// isClosed reports whether a state is one of former windows that have all closed.
func isClosed(s *wire.State) bool { return s.FormerWindowsNumber() > 0 && s.Count() == 0 }

// placeWindows plans what a saved state of windows or of a join becomes, once it is known to fit the job's.
func (p *planner) placeWindows(saved, wanted *wire.State, origin *wire.Origin, change *Change) {
	if saved.FormerWindowsNumber() > 0 {
		keepAsFormer(saved.Name, saved, wanted, origin, change)
		change.Details = append(change.Details, "these are "+saved.Setting+", which have yet to close")
		return
	}
	if saved.Setting == wanted.Setting {
		return
	}
	if kindOfWindows(saved) == intervalJoin {
		p.Compare(origin.Uid, "join", saved.Setting, wanted.Setting)
		p.Warn("operator %q has dropped the records that had expired under its old interval; where the new one is wider, their pairs are missed", origin.Uid)
		return
	}
	p.Compare(origin.Uid, "windows", saved.Setting, wanted.Setting)
	newest := 0
	for _, s := range wire.FindOperator(p.From.Operators, origin.StoredUid).States {
		newest = max(newest, s.FormerWindowsNumber())
	}
	keepAsFormer(wire.FormerWindowsName(newest+1), saved, wanted, origin, change)
	change.Fate = Migrated
	change.Details = append(change.Details,
		fmt.Sprintf("these are the open windows of state %q; they take their records and close as they were", saved.Name),
		"the new windows get every other record, so a key's first ones may lack records that the old ones have")
}

func keepAsFormer(name string, saved, wanted *wire.State, origin *wire.Origin, change *Change) {
	former := proto.CloneOf(wanted)
	former.Name = name
	former.Setting = saved.Setting
	(&wire.Operator{States: []*wire.State{former}}).DropHints()
	origin.FormerWindows = former
	origin.State = name
	change.State = name
}

// leaveOutClosedWindows lets the job attach an operator's tables, although the states of its closed windows are not kept.
func (p *planner) leaveOutClosedWindows(saved, kept *wire.Operator) {
	i := slices.IndexFunc(p.Origins, func(o *wire.Origin) bool { return o.StoredUid == saved.Uid })
	for _, s := range saved.States {
		if i < 0 || !isClosed(s) {
			continue
		}
		p.Origins[i].ClosedWindows = append(p.Origins[i].ClosedWindows, s.Name)
		if kept.AttachableStates > 0 {
			kept.AttachableStates--
		}
	}
}
