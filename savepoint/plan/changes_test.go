package plan

import (
	"slices"
	"strings"
	"testing"

	"github.com/weir-io/weir/internal/codec"
	"github.com/weir-io/weir/internal/wire"
)

var (
	text   = &wire.Schema{Kind: uint32(codec.String)}
	number = &wire.Schema{Kind: uint32(codec.Int64)}
)

func operatorWith(states ...*wire.State) []*wire.Operator {
	return []*wire.Operator{{Uid: "op", States: states, AttachableStates: uint32(len(states))}}
}

func windowsOf(name, setting string, entries uint64) *wire.State {
	return &wire.State{Name: name, Kind: wire.State_WINDOWS, Setting: setting, Key: text, Value: number, Entries: []uint64{entries}}
}

func valuesOf(name string, key *wire.Schema, version uint32, formerKeys ...*wire.Schema) *wire.State {
	return &wire.State{Name: name, Kind: wire.State_VALUE, Key: key, Value: number, KeyVersion: version, FormerKeys: formerKeys, Entries: []uint64{20}}
}

func mustHaveLines(t *testing.T, p *Plan, want ...string) {
	t.Helper()
	if got := p.Lines(); !slices.Equal(got, want) || !p.OK || p.LosesData {
		t.Fatalf("got\n%s\nwant\n%s", strings.Join(got, "\n"), strings.Join(want, "\n"))
	}
}

func TestThePlanSaysWhatAKeyMigrationDoesToEachState(t *testing.T) {
	job := operatorWith(valuesOf("merged", number, 2, text, text), valuesOf("apart", number, 2, text, text))
	job[0].States[0].Merges = true
	p := planFor(operatorWith(valuesOf("merged", text, 1), valuesOf("apart", text, 1)), job, Consent{})
	mustHaveLines(t, p,
		`  state "merged" of operator "op": migrated, 20 entries`,
		`    its keys are migrated from version 1 (string) to version 2 (int64)`,
		`    entries whose keys become one are merged`,
		`  state "apart" of operator "op": migrated, 20 entries`,
		`    its keys are migrated from version 1 (string) to version 2 (int64)`,
		`    its entries cannot be merged, so the restore is refused if two of them collide`)
	if p.Origins[0].KeyMigrations != 1 || p.Kept[0].States[0].KeyVersion != 1 {
		t.Errorf("the origins are %v, and it keeps %v", p.Origins, p.Kept)
	}

	p = planFor(operatorWith(valuesOf("merged", text, 0), valuesOf("apart", text, 1)), job, Consent{})
	if p.OK || !strings.Contains(p.Refusals[0], "all must have the same key_version") {
		t.Errorf("states with keys of two versions give %q", p.Lines())
	}
}

func TestAKeyMigrationThatDisagreesWithTheKeyFunctionIsFoundOut(t *testing.T) {
	saved := operatorWith(valuesOf("s", text, 0))
	saved[0].States[0].UsualKeys = &wire.KeySample{Records: 128, Keys: 20, Found: 20}
	origins := planFor(saved, operatorWith(valuesOf("s", text, 1, text)), Consent{}).Origins
	verdict := func(found uint64) *LostKeys {
		sample := &wire.KeySample{Records: 128, Keys: 2, Found: found} // the migration has made few keys of many
		ack := &wire.Acknowledged{Checkpoint: 1, Operators: operatorWith(&wire.State{Name: "s", FirstKeys: sample, EarlyKeys: sample})}
		lost, _ := NewKeyCheck(&wire.Metadata{Operators: saved}, origins).Add(ack, 1)
		return lost
	}
	if lost := verdict(2); lost != nil {
		t.Errorf("code that finds the merged entries is judged: %s", lost.Message)
	}
	if lost := verdict(0); lost == nil || !lost.Migrated || !strings.Contains(lost.Message, "Its key migration seems") {
		t.Errorf("code that finds none gets the verdict %+v", lost)
	}
}

func TestFormerWindowsStayInTheJobsSchemaUntilTheyHaveClosed(t *testing.T) {
	const (
		second = "tumbling windows of 1s in event time"
		minute = "tumbling windows of 1m0s in event time"
		hour   = "sliding windows of 1h0m0s every 1m0s in event time"
	)
	saved := operatorWith(windowsOf("windows", minute, 5), windowsOf("former-windows-1", second, 2), windowsOf("former-windows-2", hour, 0))
	job := operatorWith(windowsOf("windows", hour, 0))
	p := planFor(saved, job, Consent{})
	mustHaveLines(t, p,
		`  windows of operator "op": from `+minute+` to `+hour,
		`  state "former-windows-3" of operator "op": migrated, 5 entries`,
		`    these are the open windows of state "windows"; they take their records and close as they were`,
		`    the new windows get every other record, so a key's first ones may lack records that the old ones have`,
		`  state "former-windows-1" of operator "op": restored, 2 entries`,
		`    these are `+second+`, which have yet to close`,
		`  state "windows" of operator "op": new and empty`)
	if kept := p.Kept[0]; len(kept.States) != 2 || kept.AttachableStates != 2 || !slices.Equal(p.Origins[0].ClosedWindows, []string{"former-windows-2"}) {
		t.Errorf("its tables cannot be attached: it keeps %v, with the origins %v", kept, p.Origins)
	}

	CarryOver(&wire.Metadata{Operators: p.Kept}, p.Origins, job)
	for name, setting := range map[string]string{"windows": hour, "former-windows-1": second, "former-windows-3": minute} {
		if got := job[0].State(name).GetSetting(); got != setting || len(job[0].States) != 3 {
			t.Errorf("in the job's checkpoints %q is for %q, among %d states", name, got, len(job[0].States))
		}
	}
}
