package store

import (
	"encoding/binary"
	"sync/atomic"
)

// Backing is an ordered map of bytes below one store's tables. The store reads
// it on its own goroutine while another writes. Bytes that are passed either
// way are valid only during the call.
type Backing interface {
	// Get calls found with the key's value, if it has one.
	Get(key []byte, found func(value []byte) error) error
	// Write applies what fill puts. A nil value deletes its key.
	Write(fill func(put func(key, value []byte) error) error) error
	// View returns the map as it is now, which later writes do not change.
	View() View
}

// View is a Backing at one moment.
type View interface {
	// Scan visits, in order, the keys that begin with prefix, from the first whose rest is at least from.
	Scan(prefix, from []byte, visit func(key, value []byte) error) error
	Close()
}

// A backing's key begins with its class. A table's goes on with the key group,
// the table's number and the entry's key; an agenda's with its number, the time and the item.
const (
	savedClass = iota
	derivedClass
	agendaClass

	prefixBytes = 5
)

func appendPrefix(dst []byte, derived bool, group, table int) []byte {
	class := byte(savedClass)
	if derived {
		class = derivedClass
	}
	return binary.BigEndian.AppendUint32(append(dst, class), uint32(group)<<16|uint32(table))
}

// flush is frozen changes on their way to the backing.
type flush struct {
	changes  []frozen
	fill     func(put func(key, value []byte) error) error // instead of changes
	wantView bool
	view     View // set before done is closed, as is err
	err      error
	done     chan struct{}
}

func newFlush() *flush { return &flush{done: make(chan struct{})} }

// finished reports whether the backing has the changes.
func (f *flush) finished() bool {
	if f == nil {
		return true
	}
	select {
	case <-f.done:
		return f.err == nil
	default:
		return false
	}
}

func (f *flush) wait() error {
	if f == nil {
		return nil
	}
	<-f.done
	return f.err
}

// writer applies flushes in order. After one fails, all later ones do.
type writer struct {
	queue   chan *flush
	closing atomic.Bool
	stopped chan struct{}
}

func startWriter(backing Backing) *writer {
	w := &writer{queue: make(chan *flush, 64), stopped: make(chan struct{})}
	go func() {
		defer close(w.stopped)
		var err error
		for f := range w.queue {
			if len(f.changes) > 0 {
				f.fill = func(put func(key, value []byte) error) error { return w.put(f.changes, put) }
			}
			if err == nil && f.fill != nil {
				err = broken(backing.Write(f.fill))
			}
			if err == nil && f.wantView {
				f.view = backing.View()
			}
			f.changes, f.fill, f.err = nil, nil, err
			close(f.done)
		}
	}()
	return w
}

func (w *writer) put(changes []frozen, put func(key, value []byte) error) error {
	var key []byte
	for _, f := range changes {
		if w.closing.Load() {
			return errClosed
		}
		err := f.each(func(e *Entry) error {
			key = append(appendPrefix(key[:0], e.derived, e.Group, e.State), e.Key...)
			if e.Deleted {
				return put(key, nil)
			}
			return put(key, e.Value)
		})
		if err != nil {
			return err
		}
	}
	return nil
}

func (w *writer) close() {
	w.closing.Store(true)
	close(w.queue)
	<-w.stopped
}
