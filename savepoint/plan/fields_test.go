package plan

import (
	"fmt"
	"strings"
	"testing"

	"github.com/weir-io/weir/internal/codec"
	"github.com/weir-io/weir/internal/wire"
)

func operatorsHolding[V any](t *testing.T, kind wire.State_Kind, items ...*wire.Item) []*wire.Operator {
	values, err := codec.For[V]()
	if err != nil {
		t.Fatal(err)
	}
	return []*wire.Operator{{Uid: "op", States: []*wire.State{{Name: "s", Kind: kind, Value: wire.SchemaOf(values.Schema()), Items: items}}}}
}

func planFor(saved, job []*wire.Operator, consent Consent) *Plan {
	return New(Restore{From: &wire.Metadata{KeyGroups: 1, Operators: saved}, Job: &wire.Declared{Operators: job}, KeyGroups: 1, Consent: consent})
}

func TestAStoredFieldIsDroppedOnlyWithConsent(t *testing.T) {
	type stored struct{ Offset, Line, Column int }
	type lacking struct{ Offset int }
	type declaring struct {
		_      struct{} `weir:"removed=Line,removed=Column"`
		Offset int
	}
	for _, kind := range []wire.State_Kind{wire.State_SPLITS, wire.State_TRANSACTIONS, wire.State_SPLIT_LIST} {
		saved := operatorsHolding[stored](t, kind, &wire.Item{Id: "a"})
		job := operatorsHolding[lacking](t, kind)
		for name, c := range map[string]struct {
			plan    *Plan
			refusal string
		}{
			"no consent":          {planFor(saved, job, Consent{}), "--drop op/s/Line"},
			"-n":                  {planFor(saved, job, Consent{DropUnclaimed: true}), "--drop op/s/Line"},
			"one of two fields":   {planFor(saved, job, Consent{Drop: []string{"op/s/Line"}}), "--drop op/s/Column"},
			"a field that stays":  {planFor(saved, job, Consent{Drop: []string{"op/s/Line", "op/s/Column", "op/s/Offset"}}), "a field that the job still has"},
			"both fields":         {plan: planFor(saved, job, Consent{Drop: []string{"op/s/Line", "op/s/Column"}})},
			"a rollback":          {plan: planFor(saved, job, Consent{DropFields: true})},
			"a declaration":       {plan: planFor(saved, operatorsHolding[declaring](t, kind), Consent{})},
			"a restart after one": {plan: planFor(planFor(saved, job, Consent{DropFields: true}).Kept, job, Consent{})},
		} {
			if p := c.plan; p.OK != (c.refusal == "") || p.OK && !p.LosesData || !strings.Contains(fmt.Sprint(p.Err()), c.refusal) {
				t.Errorf("%s, %s: the plan is %q", kind, name, p.Lines())
			}
		}
		if p := planFor(operatorsHolding[stored](t, kind), job, Consent{}); !p.OK || p.LosesData {
			t.Errorf("%s with no entries: the plan is %q", kind, p.Lines())
		}
	}
}

func TestAShorterTimeToLiveCountsAsALoss(t *testing.T) {
	saved := operatorsHolding[int](t, wire.State_VALUE, new(wire.Item))
	job := operatorsHolding[int](t, wire.State_VALUE)
	saved[0].States[0].TtlMillis = 60_000
	for ttl, loses := range map[int64]bool{0: false, 1000: true, 60_000: false, 90_000: false} {
		job[0].States[0].TtlMillis = ttl
		if p := planFor(saved, job, Consent{}); !p.OK || p.LosesData != loses || strings.Contains(fmt.Sprint(p.Lines()), "from 1m0s to 1s") != loses {
			t.Errorf("with %d ms the plan is %q", ttl, p.Lines())
		}
	}
}
