package operator_test

import (
	"testing"

	"github.com/weir-io/weir/internal/operator"
	"github.com/weir-io/weir/internal/wire"
)

func TestKindsHaveTheNumbersThatSnapshotsStore(t *testing.T) {
	kinds := map[wire.State_Kind]operator.Kind{
		wire.State_UNKNOWN: 0, wire.State_VALUE: operator.ValueKind, wire.State_SPLITS: operator.SplitsKind,
		wire.State_TRANSACTIONS: operator.TransactionsKind, wire.State_LIST: operator.ListKind, wire.State_MAP: operator.MapKind,
		wire.State_REDUCING: operator.ReducingKind, wire.State_AGGREGATING: operator.AggregatingKind, wire.State_TIMERS: operator.TimersKind,
		wire.State_WRITE_TIMES: operator.WriteTimesKind, wire.State_WINDOWS: operator.WindowsKind, wire.State_SPLIT_LIST: operator.SplitListKind,
		wire.State_UNION_LIST: operator.UnionListKind, wire.State_BROADCAST: operator.BroadcastKind,
	}
	for number, name := range wire.State_Kind_name {
		if kind, ok := kinds[wire.State_Kind(number)]; !ok || int32(kind) != number {
			t.Errorf("%s is %d in a snapshot and %d in an operator", name, number, kind)
		}
	}
}
