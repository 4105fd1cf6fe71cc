package operator

import (
	"github.com/weir-io/weir/internal/codec"
	"github.com/weir-io/weir/store"
)

// slicer implements stream slicing for sliding windows whose aggregator can merge, so that a record is added once and
// not once for each window.
//
// A slice is a span of time in which all records belong to the same windows. The records of a key's latest slice are
// aggregated on their own. The result is merged into the slice's windows when the key moves to another slice, when one
// of the windows fires, or when the key is saved. So each window gets its records in the order of their arrival, and
// snapshots hold only windows.
type slicer[In, Acc any] struct {
	windows *sliding[In, Acc]
	open    store.Field[slice[Acc]]
	accs    *codec.Codec[Acc]
	// A record is in overlap windows, or in one more if its offset into the slide is less than remainder.
	overlap, remainder int64
	first              Acc
}

// slice is a key's open slice, or has a count of 0 if there is none. It belongs to count windows, which end with number
// newest. They all exist, are stored in the key's row, and have not fired.
type slice[Acc any] struct {
	newest, count int64
	// deadline is the last millisecond of the oldest window.
	deadline int64
	filled   bool
	acc      Acc
}

func newSlicer[In, Acc any](w *sliding[In, Acc]) *slicer[In, Acc] {
	core := w.local.core
	s := &slicer[In, Acc]{windows: w, open: store.NewField[slice[Acc]](core.store), accs: codecOf[Acc](), overlap: w.Size / w.Slide, remainder: w.Size % w.Slide}
	closeOthers := core.store.BeforeSave // those of former windows
	core.store.BeforeSave = func() error {
		s.close()
		if closeOthers != nil {
			return closeOthers()
		}
		return core.chain.err
	}
	return s
}

// maxPanes returns how many panes may stay in a key's row. It leaves room for windows that are waiting for the
// watermark.
func (s *slicer[In, Acc]) maxPanes() int { return 2*int(s.overlap) + 256 }

// add adds a record to its slice, and reports whether it could. It cannot if one of the record's live windows is
// already due, or if the time is near the ends of the range. The caller then adds it to each window.
func (s *slicer[In, Acc]) add(t int64, record In) (added bool, err error) {
	const safeTime = 1 << 61
	w := s.windows
	newest, into := w.locate(t)
	count := s.overlap
	if into < s.remainder {
		count++
	}
	if open := s.open.Peek(); open.newest == newest && open.count == count && open.deadline > w.passed() {
		open = s.open.Edit()
		open.filled = true
		return true, w.WindowFuncs.Add(&open.acc, record)
	}
	s.close()
	if t < -safeTime || t > safeTime {
		return false, nil
	}
	deadline := t + w.Size - 1 - into - (count-1)*w.Slide
	live := count
	for live > 0 && w.expired(deadline) {
		deadline += w.Slide
		live--
	}
	if live == 0 || deadline <= w.passed() {
		return false, nil
	}
	if err := s.addFirst(newest-live+1, newest, record); err != nil {
		return true, err
	}
	w.line.wakeBy(w.nextTimer(deadline, false))
	if _, inRow := w.panes.Inline(); inRow && live == count {
		*s.open.Edit() = slice[Acc]{newest: newest, count: count, deadline: deadline}
	}
	return true, nil
}

// addFirst adds the first record of a slice directly to all its windows. So each of them exists, and has an accumulator
// to merge into.
func (s *slicer[In, Acc]) addFirst(oldest, newest int64, record In) error {
	w := s.windows
	var none Acc
	s.first = none
	err := w.WindowFuncs.Add(&s.first, record)
	p, panes := w.panes.From(oldest)
	for n := oldest; n <= newest && err == nil; n++ {
		if len(panes) == 0 {
			p, panes = w.panes.From(n)
		}
		acc := copyOf(w.local, s.accs, s.first)
		if len(panes) == 0 || panes[0].Order != n {
			w.panes.Insert(n, pane[Acc]{Acc: acc}, 0)
			panes = nil
			continue
		}
		existing := w.panes.Edit(p)
		existing.Fired = false
		err = w.Merge(&existing.Acc, acc)
		w.panes.Edited()
		p = p.Plus(1)
		panes = panes[1:]
	}
	return err
}

// closeIfIn closes the selected key's slice if window n is one of the slice's windows, or is newer.
func (s *slicer[In, Acc]) closeIfIn(n int64) {
	if open := s.open.Peek(); n > open.newest-open.count {
		s.close()
	}
}

// close merges the selected key's slice into its windows. It may change the row in place, because a row with an open
// slice is always dirty.
func (s *slicer[In, Acc]) close() {
	w := s.windows
	open := s.open.Peek()
	if open.count == 0 {
		return
	}
	if open.filled {
		_, panes := w.panes.From(open.newest - open.count + 1)
		for i := range panes[:open.count] {
			w.local.fail(w.Merge(&panes[i].Value.Acc, copyOf(w.local, s.accs, open.acc)))
		}
		w.panes.Remeasure()
	}
	*open = slice[Acc]{}
}
