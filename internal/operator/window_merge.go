package operator

import (
	"errors"
	"slices"

	"github.com/weir-io/weir/store"
)

// This file merges the windows and the join buffers of keys that a key migration makes one.

var (
	errNoWindowMerge = errors.New("their windows overlap, and the aggregator has no Merge; give it one")
	errCountWindows  = errors.New("each has an open count window, and two of those do not make one of the right size; give the keys different new ones")
)

// mergeAcc merges the accumulator of another old key's window into acc. It reports whether acc should then be spilled.
// encodedBytes is the size of the entry that from was in.
func (w *windowing[In, Acc]) mergeAcc(acc *Acc, from Acc, encodedBytes int) (isFull bool, err error) {
	if w.Merge == nil {
		return false, errNoWindowMerge
	}
	if err := w.Merge(acc, from); err != nil {
		return false, err
	}
	return w.parts != nil && (w.Len(acc) >= partRecords || encodedBytes >= partBytes/partRecords), nil
}

// mergeEntry merges two windows with the same number. The result is still to fire if either was.
func (s *sliding[In, Acc]) mergeEntry(sub []byte, isPart bool, encoded []byte) error {
	n := store.NumberOf(sub)
	position, exists := s.panes.Lookup(n)
	if isPart || !exists {
		return s.loadEntry(sub, isPart, encoded)
	}
	var from pane[Acc]
	if err := s.values.Decode(encoded, &from); err != nil {
		return err
	}
	into := s.panes.Edit(position)
	into.Fired = into.Fired && from.Fired
	s.line.wakeBy(s.nextTimer(s.last(n), into.Fired))
	isFull, err := s.mergeAcc(&into.Acc, from.Acc, len(encoded))
	if isFull {
		spill(s.parts, n, s.values, *into, &into.Acc)
	}
	s.panes.Edited()
	return err
}

func (s *sessions[In, Acc]) mergeEntry(_ []byte, isPart bool, encoded []byte) error {
	var all []session[Acc]
	if err := s.values.Decode(encoded, &all); err != nil {
		return err
	}
	if isPart {
		return s.loadPart(all, encoded)
	}
	for _, from := range all {
		if err := s.mergeSession(from, len(encoded)); err != nil {
			return err
		}
	}
	s.line.schedule(s.next)
	return nil
}

// mergeSession adds a session, and merges it with those that it overlaps. The result is still to fire if any was.
func (s *sessions[In, Acc]) mergeSession(from session[Acc], encodedBytes int) error {
	live, _ := s.live.Edit()
	start, end := overlapping(*live, from.First, from.Last)
	if start == end {
		*live = slices.Insert(*live, start, from)
		return nil
	}
	fired := from.Fired && !slices.ContainsFunc((*live)[start:end], func(each session[Acc]) bool { return !each.Fired })
	if err := s.merge((*live)[start:end]); err != nil {
		return err
	}
	*live = slices.Delete(*live, start+1, end)
	into := &(*live)[start]
	if from.First < into.First { // Merge takes the earlier records first
		into.Acc, from.Acc = from.Acc, into.Acc
	}
	into.First, into.Last = min(into.First, from.First), max(into.Last, from.Last)
	into.Fired = fired
	isFull, err := s.mergeAcc(&into.Acc, from.Acc, encodedBytes)
	if isFull {
		s.spill(into)
	}
	return err
}

// mergeEntry adds another old key's records to the buffer. They are not joined with those that are there.
func (j *Interval[L, R]) mergeEntry(_ []byte, _ bool, encoded []byte) error {
	var from waiting[L, R]
	if err := j.values.Decode(encoded, &from); err != nil {
		return err
	}
	into, _ := j.buffer.Edit()
	for _, record := range from.Left {
		j.left.add(&into.Left, record)
	}
	for _, record := range from.Right {
		j.right.add(&into.Right, record)
	}
	j.line.schedule(j.next)
	return nil
}
