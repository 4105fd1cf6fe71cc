// Package jobstore keeps a record of each job, and says which supervisor may write it. Home does so in a folder, and
// package node in a cluster's etcd. It is part of the engine and offered to no other program.
//
// A record is what commands show of a job. What counts for its state, its version and its output is in its manifest.
package jobstore

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/weir-io/weir/internal/fault"
	"github.com/weir-io/weir/internal/stored"
)

// Store is the records of a home or a cluster. What it returns is the caller's to change.
type Store interface {
	// Read fails with fs.ErrNotExist for a job that has no record.
	Read(ctx context.Context, id string) (Record, error)
	// List returns the records that it can read, and what is wrong with the others.
	List(ctx context.Context) ([]Record, error)
	// Acquire takes the lease of a job, which need have no record. It fails with ErrHeld if another has it.
	Acquire(ctx context.Context, id string) (Lease, error)
}

// Lease is the right to supervise one job. It ends with the process or the node that holds it.
type Lease interface {
	// Context ends once the lease is known to be lost.
	Context() context.Context
	// Check returns nil only if the lease was held at some moment during the call.
	Check(ctx context.Context) error
	// Write and Delete change the job's record, only while the lease is held.
	Write(Record) error
	Delete() error
	Release()
}

// ErrHeld says that a job has a supervisor.
var ErrHeld = errors.New("is being started, run or removed just now")

// Sorted returns the records of a store, oldest first.
func Sorted(ctx context.Context, s Store) ([]Record, error) {
	all, err := s.List(ctx)
	slices.SortFunc(all, func(a, b Record) int { return a.Status.Started.Compare(b.Status.Started) })
	return all, err
}

// Find returns the job that has an id or a name, or else an id that begins so. A name
// stands for the live job that has it, if there is one. Where is the store, in words.
func Find(ctx context.Context, s Store, reference, where string) (Record, error) {
	all, err := Sorted(ctx, s)
	if fault.CodeOf(err) == fault.Unavailable {
		return Record{}, err
	}
	for _, matches := range []func(Record) bool{
		func(r Record) bool { return r.Status.ID == reference },
		func(r Record) bool { return r.Status.Name == reference && !r.Status.State.Final() },
		func(r Record) bool { return r.Status.Name == reference },
		func(r Record) bool { return reference != "" && strings.HasPrefix(r.Status.ID, reference) },
	} {
		var ids []string
		var found Record
		for _, r := range all {
			if matches(r) {
				ids = append(ids, r.Status.ID)
				found = r
			}
		}
		if len(ids) == 1 {
			return found, nil
		} else if len(ids) > 1 {
			return Record{}, fault.NotFound.Wrap(fmt.Errorf("%q fits %d jobs; give one of their ids: %s", reference, len(ids), strings.Join(ids, ", ")))
		}
	}
	if errors.Is(err, stored.ErrNewer) {
		return Record{}, fmt.Errorf("%q may be a job that this weir cannot read: %w", reference, err)
	}
	return Record{}, fault.NotFound.Wrap(errors.Join(fmt.Errorf("no job in %s has the id or name %q; \"weir list -a\" shows them", where, reference), err))
}
