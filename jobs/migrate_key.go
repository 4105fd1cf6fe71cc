package jobs

import (
	"fmt"

	"github.com/weir-io/weir/internal/operator"
)

// MigrateKey declares how the stored keys of a keyed operator become those that it has now. out is the stream that the
// operator returns, and MigrateKey returns it again. Old and New may be the same type.
//
// An operator's keys begin in version 0, and migrate leads from version-1 to version. Snapshots record the version, so a
// key is migrated once, however long the call stays in the code. The newest call must stay. For a further change, add
// a call with the next version after it.
//
// Every state of the operator moves to the new keys, with its timers and times to live. Where old keys get the same new
// one, their state is merged, in the order of the old keys:
//
//   - Values, accumulators, and a map's entries with the same key go through the function in merges for their state.
//     A reducing state needs none, since it has its own.
//   - Lists are joined, and timers are united. So are the records that an interval join keeps.
//   - Windows that overlap go through the aggregator's Merge. Count windows cannot be merged.
//
// If entries collide and there is no such function, or a function returns an error, the restore is refused, and the
// error names the keys. The functions are called concurrently, migrate several times for each key, and again if the job
// restarts before its first checkpoint. So they must depend only on their arguments.
func MigrateKey[Old, New, Out any](out Stream[Out], version int, migrate func(Old) (New, error), merges ...KeyMerge) Stream[Out] {
	node := out.origin("MigrateKey").node
	var given []operator.Merge
	for _, merge := range merges {
		given = append(given, merge.merge)
	}
	m, err := operator.NewKeyMigration(version, migrate, given)
	if err == nil {
		err = node.AddKeyMigration(m)
	}
	if err != nil {
		out.job.declaring().Refuse(fmt.Errorf("key migration %d of %s: %w", version, node.Identity, err))
	}
	return out
}

// KeyMerge is the merge function of one state, for MigrateKey. A state's MergedBy returns it.
//
// The function is given what has been merged so far, and the entry of the next old key, and it owns both. Each entry is
// given once. One whose time to live is over is left out.
type KeyMerge struct{ merge operator.Merge }

// MergedBy returns the KeyMerge for the values of keys that become one.
func (s *ValueState[K, V]) MergedBy(merge func(sofar, next V) (V, error)) KeyMerge {
	return KeyMerge{operator.MergeValues(s.state, merge)}
}

// MergedBy returns the KeyMerge for the values of keys that become one. It takes the place of the state's own function.
func (s *ReducingState[K, V]) MergedBy(merge func(sofar, next V) (V, error)) KeyMerge {
	return s.value.MergedBy(merge)
}

// MergedBy returns the KeyMerge for the accumulators of keys that become one.
func (s *AggregatingState[K, In, Acc]) MergedBy(merge func(sofar, next Acc) (Acc, error)) KeyMerge {
	return s.value.MergedBy(merge)
}

// MergedBy returns the KeyMerge for entries with the same key, in the maps of keys that become one.
func (s *MapState[K, M, V]) MergedBy(merge func(sofar, next V) (V, error)) KeyMerge {
	return KeyMerge{operator.MergeMapValues[M](s.state, merge)}
}
