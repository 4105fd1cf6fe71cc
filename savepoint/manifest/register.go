package manifest

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"slices"
	"strconv"
	"strings"

	"google.golang.org/protobuf/proto"

	"github.com/weir-io/weir/savepoint/internal/envelope"
	"github.com/weir-io/weir/savepoint/objstorage"
)

// register is a small record that one writer after another replaces. Each version
// is a file of its own, numbered by generation and created only if it is not there.
// So of two writers that have read one version, only one can write the next.
type register struct {
	folder objstorage.Location
	kind   envelope.Kind
}

// errConflict says that the register has moved on from the version that a write was based on.
var errConflict = errors.New("another write came first")

// errRemoved says that a write took effect in a register that had been deleted since it was read.
var errRemoved = errors.New("the record had been deleted")

func (r register) file(generation uint64) objstorage.Location {
	return r.folder.Join(fmt.Sprintf("%020d", generation))
}

func (r register) generations(ctx context.Context) (found []uint64, err error) {
	names, err := r.folder.List(ctx)
	for _, name := range names {
		if generation, bad := strconv.ParseUint(name, 10, 64); bad == nil {
			found = append(found, generation)
		}
	}
	if err == nil && len(found) == 0 {
		err = fmt.Errorf("%s: %w", r.folder, fs.ErrNotExist)
	}
	return found, err
}

// newest returns the highest generation, or fs.ErrNotExist.
func (r register) newest(ctx context.Context) (uint64, error) {
	found, err := r.generations(ctx)
	if err != nil {
		return 0, err
	}
	return slices.Max(found), nil
}

// read fills in the newest version and returns its generation, or fs.ErrNotExist.
func (r register) read(ctx context.Context, record proto.Message) (uint64, error) {
	var missing uint64
	for {
		newest, err := r.newest(ctx)
		if err != nil {
			return 0, err
		}
		if _, err := r.kind.Read(ctx, r.file(newest), record); !errors.Is(err, fs.ErrNotExist) {
			return newest, err
		}
		if newest == missing {
			return 0, r.file(newest).Damaged("it is listed but cannot be read")
		}
		missing = newest // a writer may just have replaced it
	}
}

// write adds the version after a generation, in a folder that must exist. Old versions are deleted, so a writer
// that is far behind succeeds in creating its file. It must therefore check that no newer one is there.
func (r register) write(ctx context.Context, after uint64, record proto.Message) error {
	content, err := r.kind.Encode(record)
	if err != nil {
		return err
	}
	if err := r.file(after+1).WriteNew(ctx, content); errors.Is(err, fs.ErrExist) {
		return errConflict
	} else if err != nil {
		return err
	}
	found, err := r.generations(ctx)
	if err != nil {
		return objstorage.UnknownOutcome(err)
	}
	if slices.Max(found) != after+1 {
		return errConflict
	}
	if after > 0 && len(found) == 1 {
		return errRemoved
	}
	for _, old := range found {
		if old <= after {
			_ = r.file(old).DeletingVersions().Remove(ctx) // the next write tries again
		}
	}
	return nil
}

// removeDrafts deletes what interrupted writes have left, up to a generation.
func (r register) removeDrafts(ctx context.Context, upTo uint64) {
	r.folder.RemoveDrafts(ctx, func(name string) bool {
		digits, _, _ := strings.Cut(name, ".")
		generation, err := strconv.ParseUint(digits, 10, 64)
		return err == nil && generation <= upTo
	})
}

// checkExclusive makes sure that the storage refuses to create a version twice. Some servers ignore the condition.
func (r register) checkExclusive(ctx context.Context, generation uint64, record proto.Message) error {
	switch err := r.write(ctx, generation-1, record); {
	case errors.Is(err, errConflict):
		return nil
	case err == nil, errors.Is(err, errRemoved):
		return fmt.Errorf("%s is on a server that ignores conditional writes (If-None-Match), so two supervisors could not be kept apart; "+
			"use it for savepoints only", r.folder.Parent())
	default:
		return err
	}
}
