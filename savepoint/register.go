package savepoint

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"slices"
	"strconv"
	"strings"

	"google.golang.org/protobuf/proto"
)

// register is a small record that one writer after another replaces. Each version
// is a file of its own, numbered by generation and created only if it is not there.
// So of two writers that have read one version, only one can write the next.
type register struct {
	folder Location
	magic  string
}

// errOvertaken says that the register has moved on from the version that a write was based on.
var errOvertaken = errors.New("another write came first")

// errRemoved says that a write took effect in a register that had been deleted since it was read.
var errRemoved = errors.New("the record had been deleted")

func (r register) file(generation uint64) Location {
	return r.folder.Join(fmt.Sprintf("%020d", generation))
}

func (r register) generations(ctx context.Context) (found []uint64, err error) {
	names, err := r.folder.list(ctx)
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

// read returns the generation of the newest version, or fs.ErrNotExist.
func (r register) read(ctx context.Context, record proto.Message) (uint64, error) {
	for tried := uint64(0); ; {
		found, err := r.generations(ctx)
		if err != nil {
			return 0, err
		}
		newest := slices.Max(found)
		if _, err = readEnvelope(ctx, r.file(newest), r.magic, record); !errors.Is(err, fs.ErrNotExist) {
			return newest, err
		} else if newest == tried {
			return 0, damaged(r.file(newest), "it is listed but cannot be read")
		}
		tried = newest // a writer has replaced it
	}
}

// write adds the version after a generation. Old versions are deleted, so a writer
// that is far behind can create its file: it must then see that this is not the newest.
func (r register) write(ctx context.Context, after uint64, record proto.Message) error {
	content, _, err := seal(r.magic, record)
	if err == nil {
		err = r.folder.makeDir()
	}
	if err == nil {
		err = r.file(after+1).write(ctx, content, true)
	}
	if errors.Is(err, fs.ErrExist) {
		return errOvertaken
	} else if err != nil {
		return err
	}
	found, err := r.generations(ctx)
	if err != nil {
		return unknownOutcome{err}
	}
	if slices.Max(found) != after+1 {
		return errOvertaken
	}
	if after > 0 && len(found) == 1 {
		return errRemoved
	}
	for _, old := range found {
		if old <= after {
			_ = r.file(old).purging().remove(ctx) // the next write tries again
		}
	}
	return nil
}

// removeDrafts deletes what is left of the writes up to a generation that were cut short.
func (r register) removeDrafts(ctx context.Context, upTo uint64) {
	_ = r.folder.storage.removeDrafts(ctx, r.folder.path, func(name string) bool { // a bucket may not allow it
		digits, _, _ := strings.Cut(name, ".")
		generation, bad := strconv.ParseUint(digits, 10, 64)
		return bad == nil && generation <= upTo
	})
}

// checkExclusive makes sure that the storage refuses to create a version twice. Some servers ignore the condition.
func (r register) checkExclusive(ctx context.Context, generation uint64, record proto.Message) error {
	switch err := r.write(ctx, generation-1, record); {
	case errors.Is(err, errOvertaken):
		return nil
	case err == nil, errors.Is(err, errRemoved):
		return fmt.Errorf("%s is on a server that ignores conditional writes (If-None-Match), so two supervisors could not be kept apart; "+
			"use it for savepoints only", r.folder.parent())
	default:
		return err
	}
}
