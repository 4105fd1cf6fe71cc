package statetext

import (
	"bytes"
	"cmp"
	"fmt"
	"slices"

	"github.com/weir-io/weir/internal/codec"
	"github.com/weir-io/weir/internal/operator"
	"github.com/weir-io/weir/store"
)

// assembler gives windows a form that does not depend on how a job ran. It merges each window with its
// parts, and drops the expired records of an interval join. It holds one key's entries at a time.
type assembler struct {
	state     *state
	watermark *int64
	visit     func(*store.Entry) error

	key            []byte
	windows, parts []bufferedEntry
}

type bufferedEntry struct {
	store.Entry
	value codec.Raw
}

// add takes each key's entries together, with its parts in the order of their numbers.
func (a *assembler) add(e *store.Entry) error {
	key, _ := a.state.split(e.Key)
	if !bytes.Equal(key, a.key) {
		if err := a.flush(); err != nil {
			return err
		}
		a.key = append(a.key[:0], key...)
	}
	value, err := a.state.valueJSON.Raw(bytes.Clone(e.Value))
	if err != nil {
		return fmt.Errorf("%s: %w", a.state, err)
	}
	held := bufferedEntry{store.Entry{Group: e.Group, Key: bytes.Clone(e.Key), Part: e.Part}, value}
	if e.Part > 0 {
		a.parts = append(a.parts, held)
	} else {
		a.windows = append(a.windows, held)
	}
	return nil
}

// flush visits the windows of the current key, and then any parts that fit none of them.
func (a *assembler) flush() error {
	slices.SortFunc(a.windows, func(x, y bufferedEntry) int { return bytes.Compare(x.Key, y.Key) })
	switch kind := a.state.windows.kind; {
	case kind == intervalJoin && len(a.windows) == 1:
		a.assembleJoin()
	case len(a.parts) == 0:
	case kind == sessionWindows && len(a.windows) == 1:
		a.assembleSessions()
	default:
		a.assembleWindows()
	}
	for _, entries := range [][]bufferedEntry{a.windows, a.parts} {
		for i := range entries {
			entries[i].Value = entries[i].value.Bytes()
			if err := a.visit(&entries[i].Entry); err != nil {
				return err
			}
		}
		clear(entries)
	}
	a.windows = a.windows[:0]
	a.parts = a.parts[:0]
	return nil
}

// prependParts returns a window whose records follow those of its parts.
func prependParts(window codec.Raw, parts []codec.Raw) codec.Raw {
	if len(parts) == 0 {
		return window
	}
	earlier := make([]codec.Raw, len(parts))
	for i, part := range parts {
		earlier[i] = part.Field("Acc")
	}
	return window.WithField("Acc", window.Field("Acc").After(earlier))
}

func (a *assembler) assembleWindows() {
	partsOf := make([][]codec.Raw, len(a.windows))
	var orphans []bufferedEntry
	for _, part := range a.parts {
		i, found := slices.BinarySearchFunc(a.windows, part.Key, func(w bufferedEntry, key []byte) int { return bytes.Compare(w.Key, key) })
		if found && part.value.Field("Acc").IsList() {
			partsOf[i] = append(partsOf[i], part.value)
		} else {
			orphans = append(orphans, part)
		}
	}
	for i := range a.windows {
		a.windows[i].value = prependParts(a.windows[i].value, partsOf[i])
	}
	a.parts = orphans
}

func (a *assembler) assembleSessions() {
	own := &a.windows[0]
	sessions := own.value.Elements()
	spans := spansOf(sessions)
	partsOf := make([][]codec.Raw, len(sessions))
	var orphans []bufferedEntry
	for _, part := range a.parts {
		elements := part.value.Elements()
		i := 0
		found := false
		if len(elements) == 1 && elements[0].Field("Acc").IsList() {
			i, found = sessionAt(spans, elements[0].Field("Last").Int64())
		}
		if found {
			partsOf[i] = append(partsOf[i], elements[0])
		} else {
			orphans = append(orphans, part)
		}
	}
	for i, parts := range partsOf {
		// A job keeps them in this order, whatever their numbers were in an import.
		slices.SortStableFunc(parts, func(x, y codec.Raw) int { return cmp.Compare(x.Field("Last").Int64(), y.Field("Last").Int64()) })
		sessions[i] = prependParts(sessions[i], parts)
	}
	own.value = own.value.WithElements(sessions)
	a.parts = orphans
}

// assembleJoin leaves out a key whose records have all expired.
func (a *assembler) assembleJoin() {
	own := &a.windows[0]
	live := 0
	for side, name := range joinSides {
		var records []codec.Raw
		for _, part := range a.parts {
			records = append(records, part.value.Field(name).Elements()...)
		}
		latest := own.value.Field(name)
		records = slices.DeleteFunc(append(records, latest.Elements()...), func(record codec.Raw) bool {
			return a.watermark != nil && operator.AddTime(timeOf(record), a.state.windows.lifetimes[side]) <= *a.watermark
		})
		own.value = own.value.WithField(name, latest.WithElements(records))
		live += len(records)
	}
	a.parts = nil
	if live == 0 {
		a.windows = a.windows[:0]
	}
}
