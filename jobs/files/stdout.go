package files

import (
	"context"
	"os"

	"github.com/weir-io/weir/internal/format"
	"github.com/weir-io/weir/jobs"
)

type stdoutWriter[T any] struct {
	encoder *format.Encoder[T]
	buffer  []byte
}

func openStdout[T any](context.Context, jobs.Task) (jobs.Writer[T], error) { //nolint:unparam // as jobs.AtLeastOnce wants it
	return &stdoutWriter[T]{encoder: format.NewEncoder[T]()}, nil
}

func (w *stdoutWriter[T]) Write(_ context.Context, records []T) (err error) {
	w.buffer = w.buffer[:0]
	for i := range records {
		if w.buffer, err = appendLine(w.buffer, w.encoder, &records[i]); err != nil {
			return err
		}
	}
	// An os.File finishes one Write before it begins another, so lines stay whole.
	_, err = os.Stdout.Write(w.buffer)
	return classify(err)
}

func (*stdoutWriter[T]) Flush(context.Context) error { return nil }

func (*stdoutWriter[T]) Close() error { return nil }
