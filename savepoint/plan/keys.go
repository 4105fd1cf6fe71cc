package plan

import (
	"fmt"
	"slices"

	"github.com/weir-io/weir/internal/codec"
	"github.com/weir-io/weir/internal/wire"
)

// checkKeys returns why the job's state cannot take the keys of a saved one, or nil.
func checkKeys(saved, now *wire.State) error {
	if saved.Key == nil {
		return nil
	}
	if saved.KeyVersion > now.KeyVersion {
		return fmt.Errorf("its keys have been through key migration %d, which the job lacks; "+
			"keep that call of jobs.MigrateKey in the code, or start from a snapshot from before it", saved.KeyVersion)
	}
	migrations := int(keyMigrations(saved, now))
	if migrations > len(now.FormerKeys) {
		return fmt.Errorf("its keys are in version %d, and the job lacks key migration %d; declare that one too", saved.KeyVersion, saved.KeyVersion+1)
	}
	if migrations == 0 {
		if difference := codec.Difference(saved.Key.Decode(), now.Key.Decode()); difference != "" {
			return fmt.Errorf("its key type has changed: %s; keep it as it was, or convert the keys by jobs.MigrateKey with the version %d", difference, now.KeyVersion+1)
		}
		return nil
	}
	if difference := codec.Difference(saved.Key.Decode(), now.FormerKeys[len(now.FormerKeys)-migrations].Decode()); difference != "" {
		return fmt.Errorf("key migration %d does not take the stored type of key: %s; have its function take that type", saved.KeyVersion+1, difference)
	}
	return nil
}

// keyMigrations returns how many key migrations lie between a saved state and the job's.
func keyMigrations(saved, now *wire.State) uint32 {
	return now.KeyVersion - min(saved.KeyVersion, now.KeyVersion)
}

// describeKeyMigration says what happens to the keys of a state, and to its entries that get the same key.
func describeKeyMigration(saved, now *wire.State) []string {
	collisions := "entries whose keys become one are merged"
	if !now.Merges {
		collisions = "its entries cannot be merged, so the restore is refused if two of them collide"
	}
	return []string{
		fmt.Sprintf("its keys are migrated from version %d (%s) to version %d (%s)", saved.KeyVersion, saved.Key.Decode(), now.KeyVersion, now.Key.Decode()),
		collisions,
	}
}

// checkKeyVersions refuses an operator whose states have keys of several versions. Only an edited export has those.
func (p *planner) checkKeyVersions(kept *wire.Operator) {
	keyed := slices.DeleteFunc(slices.Clone(kept.States), func(s *wire.State) bool { return s.Key == nil })
	if i := slices.IndexFunc(keyed, func(s *wire.State) bool { return s.KeyVersion != keyed[0].KeyVersion }); i >= 0 {
		p.Refuse("operator %q has state %q with keys of version %d, and state %q with keys of version %d; all must have the same key_version",
			kept.Uid, keyed[0].Name, keyed[0].KeyVersion, keyed[i].Name, keyed[i].KeyVersion)
	}
}
