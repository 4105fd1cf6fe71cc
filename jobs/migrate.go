package jobs

import (
	"encoding"
	"fmt"
	"reflect"

	"github.com/weir-io/weir/internal/codec"
	_ "github.com/weir-io/weir/internal/protobuf" // so that generated messages can be records and state
)

// Migrate declares how stored values of an old type become values of a newer one.
// A restore calls migrate wherever a state holds a New, at any depth, and the
// snapshot has Old's fields in that place. The old type may have been renamed.
//
// Migrations chain: with one from V1 to V2 and one from V2 to V3, a snapshot of either
// restores. They may stay in the job for ever. Migrate is called concurrently, and
// again if the job restarts before its first checkpoint, so it must depend only on its
// argument. An error refuses the restore, and names the key. MigrateKey converts keys.
func Migrate[Old, New any](j *Job, migrate func(Old) (New, error)) {
	m, err := codec.NewMigration(migrate, j.declaring().Migrations())
	if err != nil {
		j.declaring().Refuse(fmt.Errorf("the migration from %s to %s: %w", reflect.TypeFor[Old](), reflect.TypeFor[New](), err))
	}
	j.declaring().AddMigration(m)
}

// Versioned is a state type with an encoding of its own that changes over time.
// Snapshots record the version, and a restore that finds an older one converts each
// value. A marshaler without these methods has version 0. One with MarshalText and
// UnmarshalText may have them too.
type Versioned interface {
	encoding.BinaryMarshaler
	encoding.BinaryUnmarshaler
	// Versions returns the oldest version that can be read, and the one that the marshalers use. It is called on the zero value.
	Versions() (oldest, current int)
	// UnmarshalVersion reads what was written in a version before the current one.
	UnmarshalVersion(version int, data []byte) error
}

// Formerly gives the names that a state has had, so that a snapshot from before a rename restores.
func Formerly(names ...string) StateOption { return StateOption{formerly: names} }

// Formerly gives the UIDs that the stream's operator has had, so that a snapshot from before a rename restores.
func (s Stream[T]) Formerly(uids ...string) Stream[T] {
	s.origin("Formerly").Formerly(uids...)
	return s
}

// Formerly gives the UIDs that the operator has had, so that a snapshot from before a rename restores.
func (o Operator) Formerly(uids ...string) Operator {
	if !o.node.Stateful {
		o.job.declaring().Refuse(fmt.Errorf("%s has no UID, so it cannot have had another; call Formerly on the stream that the stateful operator returns", o.node.Identity))
	}
	o.node.Formerly = append(o.node.Formerly, uids...)
	return o
}
