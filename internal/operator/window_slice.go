package operator

import (
	"github.com/weir-io/weir/internal/codec"
	"github.com/weir-io/weir/store"
)

// slicer adds each record of sliding windows once, where their aggregator can merge. A slice is a stretch of time
// whose records all have the same windows. Those of a key's latest slice are added up on their own, and merged
// into its windows when the key moves to another slice, when one of the windows fires, or when the key is saved.
// So each window takes its records in the order in which they came, and snapshots hold only windows.
type slicer[In, Acc any] struct {
	windows *sliding[In, Acc]
	open    store.Field[slice[Acc]]
	accs    *codec.Codec[Acc]
	// A record is in overlap windows, or in one more if it is less than remainder into its slide.
	overlap, remainder int64
	first              Acc
}

// slice is the one that a key has open, if count is above 0. All its windows exist, lie in the key's row, and have not fired.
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
	core.store.BeforeSave = func() error {
		s.close()
		return core.chain.err
	}
	return s
}

// mostPanes leaves room for windows that wait for the watermark.
func (s *slicer[In, Acc]) mostPanes() int { return 2*int(s.overlap) + 256 }

// add reports whether it has added the record. It leaves to the windows one that is late for some of them, or near the ends of time.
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
	w.line.wakeBy(w.nextAlarm(deadline, false))
	if _, inRow := w.panes.Inline(); inRow && live == count {
		*s.open.Edit() = slice[Acc]{newest: newest, count: count, deadline: deadline}
	}
	return true, nil
}

// addFirst gives the first record of a slice to its windows at once, so that each of them exists and has an accumulator to merge into.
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
		existing.Fired, err = false, w.Merge(&existing.Acc, acc)
		w.panes.Edited()
		p = p.Plus(1)
		panes = panes[1:]
	}
	return err
}

// closeIfIn closes the selected key's slice if a window is among its own, or newer.
func (s *slicer[In, Acc]) closeIfIn(n int64) {
	if open := s.open.Peek(); n > open.newest-open.count {
		s.close()
	}
}

// close merges the selected key's slice into its windows. Its row has been changed since it was last saved, if it has one.
func (s *slicer[In, Acc]) close() {
	w, open := s.windows, s.open.Peek()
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
