package node

import (
	"slices"
	"strings"

	"github.com/weir-io/weir/internal/wire"
	"github.com/weir-io/weir/savepoint/plan"
)

// Some flags would do harm if each "run --resume" repeated them, so they count once. The ledger stores that such
// a flag is spent, in the write that stores its effect. --allow-drained is none of them: it applies to each drained checkpoint.
const (
	dropUnclaimedFlag   = "--allowNonRestoredState"
	resetWatermarksFlag = "--reset-watermarks"
	assumeCommittedFlag = "--assume-committed"
	dropFlag            = "--drop "
)

func (s *Spec) onceOnlySwitches() map[string]*bool {
	return map[string]*bool{
		dropUnclaimedFlag: &s.Consent.DropUnclaimed, resetWatermarksFlag: &s.Consent.ResetWatermarks, assumeCommittedFlag: &s.AssumeCommitted,
	}
}

// consents lists the flags that count once and are given.
func (s *Spec) consents() (flags []string) {
	for flag, given := range s.onceOnlySwitches() {
		if *given {
			flags = append(flags, flag)
		}
	}
	for _, name := range s.Consent.Drop {
		flags = append(flags, dropFlag+name)
	}
	slices.Sort(flags)
	return flags
}

func (s *Spec) withdraw(flags []string) {
	for flag, given := range s.onceOnlySwitches() {
		*given = *given && !slices.Contains(flags, flag)
	}
	s.Consent.Drop = slices.DeleteFunc(slices.Clone(s.Consent.Drop), func(name string) bool { return slices.Contains(flags, dropFlag+name) })
}

// consentsUsed lists the flags that have had their effect on an attempt that has been restored.
// Those that only lift a refusal have had none if there was no refusal. The others act on any start.
func (f firstAttempt) consentsUsed(a *attempt) []string {
	return slices.DeleteFunc(f.spec.consents(), func(flag string) bool {
		switch {
		case flag == assumeCommittedFlag:
			return !a.assumedCommitted
		case f.atEnd(f.spec): // the checkpoint stays as it is
			return true
		case flag == dropUnclaimedFlag:
			return a.version.plan(a.declared, f.from, withoutDropUnclaimed(f.spec.Consent)).OK
		}
		return false
	})
}

func withoutDropUnclaimed(consent plan.Consent) plan.Consent {
	consent.DropUnclaimed = false
	return consent
}

// consentsOf returns flags as the manifest stores them.
func consentsOf(flags []string) *wire.Consents {
	c := &wire.Consents{
		DropUnclaimed:   slices.Contains(flags, dropUnclaimedFlag),
		ResetWatermarks: slices.Contains(flags, resetWatermarksFlag),
		AssumeCommitted: slices.Contains(flags, assumeCommittedFlag),
	}
	for _, flag := range flags {
		if name, isDrop := strings.CutPrefix(flag, dropFlag); isDrop {
			c.Drop = append(c.Drop, name)
		}
	}
	return c
}

// spelled undoes consentsOf.
func spelled(c *wire.Consents) []string {
	var s Spec
	s.Consent = plan.Consent{DropUnclaimed: c.GetDropUnclaimed(), ResetWatermarks: c.GetResetWatermarks(), Drop: c.GetDrop()}
	s.AssumeCommitted = c.GetAssumeCommitted()
	return s.consents()
}
