package files

import (
	"cmp"
	"context"
	"os"

	"github.com/weir-io/weir/internal/format"
	"github.com/weir-io/weir/jobs"
)

// atomicBytes is Linux's PIPE_BUF. A write of up to this size is not interleaved with those of other processes.
const atomicBytes = 4096

type stdoutWriter[T any] struct {
	out     *os.File
	encoder *format.Encoder[T]
	buffer  []byte
}

func openStdout[T any](context.Context, jobs.Task) (jobs.Writer[T], error) { //nolint:unparam // as jobs.AtLeastOnce wants it
	return &stdoutWriter[T]{out: os.Stdout, encoder: format.NewEncoder[T]()}, nil
}

func (w *stdoutWriter[T]) Write(_ context.Context, records []T) (err error) {
	w.buffer = w.buffer[:0]
	for i := range records {
		whole := len(w.buffer)
		if w.buffer, err = w.encoder.AppendLine(w.buffer, &records[i]); err != nil {
			return cmp.Or(w.send(whole), jobs.Unencodable(i, err))
		}
		if whole > 0 && len(w.buffer) > atomicBytes {
			if err := w.send(whole); err != nil {
				return err
			}
		}
	}
	return w.send(len(w.buffer))
}

// send writes the buffer's first n bytes. An os.File finishes one Write before it
// begins another, so within a process lines of any length stay whole.
func (w *stdoutWriter[T]) send(n int) error {
	_, err := w.out.Write(w.buffer[:n])
	w.buffer = append(w.buffer[:0], w.buffer[n:]...)
	return classify(err)
}

func (*stdoutWriter[T]) Flush(context.Context) error { return nil }

func (*stdoutWriter[T]) Close() error { return nil }
