package savepoint

import (
	"context"
	"path"
	"slices"

	"github.com/weir-io/weir/internal/wire"
)

// HeadStart is the work of an attempt's final checkpoint that is done beforehand, while records still flow: the runs
// of earlier checkpoints are checked, and put into the savepoint. One goroutine at a time may use it.
type HeadStart struct {
	// Export is the savepoint that is to be made, or nil. Checkpoints.PinExport must keep it meanwhile.
	Export  *Export
	checked []string
}

// Cover does that work for the runs of a checkpoint that have not had it, and returns their size. The checkpoint must be pinned.
func (h *HeadStart) Cover(ctx context.Context, checkpoint *Snapshot) (bytes uint64, err error) {
	runs := h.unchecked(checkpoint.runs())
	if err := checkpoint.checkRuns(ctx, runs); err != nil {
		return 0, err
	}
	if h.Export != nil {
		if err := h.Export.addRuns(ctx, checkpoint, runs); err != nil {
			return 0, err
		}
	}
	for _, run := range runs {
		h.checked = append(h.checked, path.Base(run.File))
		bytes += run.Size
	}
	return bytes, nil
}

// unchecked removes from a list the runs that have been covered. A nil head start has covered none.
func (h *HeadStart) unchecked(runs []*wire.Run) []*wire.Run {
	return slices.DeleteFunc(runs, func(run *wire.Run) bool { return h != nil && slices.Contains(h.checked, path.Base(run.File)) })
}
