package files

import (
	"context"
	"fmt"
	"os"
	"slices"
	"sync"

	"github.com/weir-io/weir/internal/format"
	"github.com/weir-io/weir/jobs"
)

// writeBytes is how much a stager gathers before it writes.
const writeBytes = 128 << 10

// stager writes one subtask's open transaction to a hidden file.
type stager[T any] struct {
	task     jobs.Task
	dir      string
	prepared *sync.Map
	encoder  *format.Encoder[T]
	buffer   []byte
	file     *os.File // nil until the transaction's first write
	written  prefix
	claim    *claim // nil in all but the first subtask

	// pending is what has been prepared and may not be committed yet.
	pending []transaction
	// held is the file of the newest pending transaction. Only that one stays open, since checkpoints may fail for
	// days.
	held *heldFile
}

func (s *folderSink[T]) Open(ctx context.Context, task jobs.Task) (jobs.Stager[T, transaction], error) {
	dir, err := localPath("output", s.location)
	if err != nil {
		return nil, err
	}
	st := &stager[T]{task: task, dir: dir, prepared: &s.prepared, encoder: format.NewEncoder[T]()}
	if err := checkWritable(dir); err != nil {
		return nil, unwritable(dir, err)
	}
	if task.Subtask == 0 { // no record flows until every subtask is open, so one can check the folder for all
		if st.claim, err = acquireClaim(ctx, dir, task); err != nil {
			return nil, err
		}
	}
	return st, nil
}

func (s *stager[T]) Write(_ context.Context, records []T) (err error) {
	for i := range records {
		if s.buffer, err = s.encoder.AppendLine(s.buffer, &records[i]); err != nil {
			return jobs.Unencodable(i, err)
		}
		if len(s.buffer) >= writeBytes {
			if err := s.flush(); err != nil {
				return err
			}
		}
	}
	return nil
}

func (s *stager[T]) flush() (err error) {
	if len(s.buffer) == 0 {
		return nil
	}
	if s.file == nil {
		if s.file, err = createIn(s.dir, openName(s.task)); err != nil {
			return unwritable(s.dir, err)
		}
		s.written = prefix{}
	}
	if _, err := s.file.Write(s.buffer); err != nil {
		return unwritable(s.dir, err)
	}
	s.written = s.written.plus(s.buffer)
	s.buffer = s.buffer[:0]
	return nil
}

func (s *stager[T]) Prepare(_ context.Context, checkpoint uint64) (transaction, error) {
	if err := s.flush(); err != nil || s.file == nil {
		return transaction{}, err
	}
	t := transaction{Folder: s.dir, Part: partName(s.task, checkpoint), Size: s.written.length, Checksum: s.written.checksum}
	if _, err := os.Lstat(t.stagedPath()); err == nil {
		return transaction{}, fmt.Errorf("%s is already staged", t.stagedPath())
	}
	if s.claim != nil {
		if err := s.claim.renew(); err != nil {
			return transaction{}, err
		}
	}
	s.closeHeld()
	s.held = &heldFile{file: s.file}
	s.file = nil
	err := s.held.stage(t)
	if isGone(err) {
		err = s.held.stageCopy(t, writerOf(s.task))
	}
	if err != nil {
		discard(s.held.file)
		return transaction{}, unwritable(s.dir, err)
	}
	s.forgetCommitted()
	s.pending = append(s.pending, t)
	s.prepared.Store(t, s.held)
	return t, nil
}

// Recheck implements jobs.Perishable, so that no checkpoint covers a staged file that someone has removed.
func (s *stager[T]) Recheck(context.Context) error {
	s.forgetCommitted()
	for _, t := range s.pending {
		if _, err := os.Lstat(t.stagedPath()); err != nil {
			return fmt.Errorf("output that was staged for a failed checkpoint must be written again: %w", err)
		}
	}
	return nil
}

func (s *stager[T]) forgetCommitted() {
	s.pending = slices.DeleteFunc(s.pending, func(t transaction) bool {
		_, uncommitted := s.prepared.Load(t)
		return !uncommitted
	})
}

func (s *stager[T]) closeHeld() {
	if s.held != nil {
		s.held.close()
	}
}

func (s *stager[T]) Close() error {
	s.closeHeld()
	if s.file != nil {
		discard(s.file)
	}
	if s.claim != nil {
		s.claim.release()
	}
	s.buffer = nil
	s.file = nil
	return nil
}
