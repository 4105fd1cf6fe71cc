package files

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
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
	release  func() // its claim on the folder
}

func (s *folderSink[T]) Open(ctx context.Context, task jobs.Task) (jobs.Stager[T, transaction], error) {
	dir, err := localPath("output", s.location)
	if err != nil {
		return nil, err
	}
	st := &stager[T]{task: task, dir: dir, prepared: &s.prepared, encoder: format.NewEncoder[T]()}
	if err := makeFolder(dir); err != nil {
		return nil, unwritable(dir, err)
	}
	if st.release, err = enter(ctx, dir, task); err != nil {
		return nil, err
	}
	return st, nil
}

// makeFolder is a MkdirAll that survives a power cut.
func makeFolder(dir string) error {
	if _, err := os.Stat(dir); !errors.Is(err, fs.ErrNotExist) {
		return err
	}
	parent := filepath.Dir(dir)
	if err := makeFolder(parent); err != nil {
		return err
	}
	if err := os.MkdirAll(dir, 0o777); err != nil {
		return err
	}
	return syncFolder(parent)
}

func (s *stager[T]) create() (err error) {
	s.file, err = os.Create(filepath.Join(s.dir, openName(s.task)))
	s.written = prefix{}
	return err
}

func (s *stager[T]) Write(_ context.Context, records []T) (err error) {
	for i := range records {
		if s.buffer, err = appendLine(s.buffer, s.encoder, &records[i]); err != nil {
			return err
		}
		if len(s.buffer) >= writeBytes {
			if err := s.flush(); err != nil {
				return err
			}
		}
	}
	return nil
}

func appendLine[T any](dst []byte, encoder *format.Encoder[T], record *T) ([]byte, error) {
	line, err := encoder.Append(dst, record)
	if err != nil {
		return dst, refuse("a record of type %T cannot be written as JSON: %w", *record, err)
	}
	return append(line, '\n'), nil
}

func (s *stager[T]) flush() error {
	if len(s.buffer) == 0 {
		return nil
	}
	if s.file == nil {
		if err := s.create(); err != nil {
			return classify(err)
		}
	}
	if _, err := s.file.Write(s.buffer); err != nil {
		return err
	}
	s.written, s.buffer = s.written.plus(s.buffer), s.buffer[:0]
	return nil
}

func (s *stager[T]) Prepare(_ context.Context, checkpoint uint64) (transaction, error) {
	if err := s.flush(); err != nil || s.file == nil {
		return transaction{}, err
	}
	t := transaction{Folder: s.dir, Part: partName(s.task, checkpoint), Size: s.written.length, Checksum: s.written.checksum}
	staged := filepath.Join(s.dir, stagedName(t.Part))
	if _, err := os.Lstat(staged); err == nil {
		return transaction{}, fmt.Errorf("%s is already staged", staged)
	}
	if err := s.file.Sync(); err != nil {
		return transaction{}, err
	}
	if err := os.Rename(s.file.Name(), staged); err != nil {
		return transaction{}, err
	}
	file := s.file
	s.file = nil
	if err := errors.Join(file.Close(), syncFolder(s.dir)); err != nil {
		return transaction{}, err
	}
	s.prepared.Store(t, nil)
	return t, nil
}

func (s *stager[T]) Close() error {
	defer s.release()
	s.buffer = nil
	if s.file == nil {
		return nil
	}
	file := s.file
	s.file = nil
	file.Close()
	if err := os.Remove(file.Name()); !isGone(err) {
		return err
	}
	return nil
}
