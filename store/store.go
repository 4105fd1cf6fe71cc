// Package store holds one subtask's keyed state. It is part of the engine and offered to no other program.
//
// All that a key has lies in one row, with a column for each state. Rows are cached in memory,
// decoded, in front of a tree of immutable tables. A flush writes the rows that have changed to a
// new table, and a snapshot is the list of tables after a flush. Tables are merged in the background.
//
// A Store belongs to one goroutine, and only that goroutine sees decoded values.
// A row leaves memory only when a table has its latest version.
package store

import (
	"encoding/binary"
	"errors"
	"fmt"

	"github.com/weir-io/weir/keygroups"
	"github.com/weir-io/weir/store/table"
)

// MaxValueBytes is the largest encoded value, or element of a collection.
const MaxValueBytes = 64 << 20

// ErrBroken marks an error after which the working state cannot be trusted. The
// attempt must fail, and the next one starts from the last checkpoint.
var ErrBroken = errors.New("working state is unusable")

func broken(err error) error {
	if err == nil || errors.Is(err, ErrBroken) {
		return err
	}
	return fmt.Errorf("%w: %w", ErrBroken, err)
}

// Config describes a Store.
type Config struct {
	Groups keygroups.Space
	Owned  keygroups.Range
	// WordKeys says that every key is an integer, whose canonical form has eight bytes.
	WordKeys bool
	// Backing and Budget are nil for the memory backend.
	Backing Backing
	Budget  *Budget
	// Fail receives the errors of methods that return none. The Store must not be snapshotted after one.
	Fail func(error)
	// Wake has Work called soon. Any goroutine may call it.
	Wake func()
	// Describe prints a key, for errors.
	Describe func(key []byte) string
}

// Store is the states of one keyed subtask, and the key that they are open at.
type Store struct {
	main  rowSet
	shard int // of the selected key: its group, counted from the first that the store owns
	// epoch grows with each flush. A row that has an older one has not been used since.
	epoch uint32
	// unsettled says that Settle has something to do, and touched lists the values that it must look at.
	unsettled bool
	touched   []settler
	// bytes is the memory of the rows, and checkAt the level at which to compare it with the budget.
	bytes, checkAt int64
	ahead          lookahead

	config    Config
	failed    bool
	sets      []*rowSet // main, and the chunks of each collection
	states    []*State
	timelines []*Timeline
	// readers has the function that decodes each kind of cell, by its tag.
	readers []cellReader
	// BeforeSave, if set, is called before a row is encoded, with that row selected.
	// It may only use the row's Fields, and change values through Inline.
	BeforeSave func() error

	tree  *tree
	view  view
	cache table.Cache
	// partial says, by shard, that tables may have rows which memory lacks.
	partial  []bool
	partials int
	// sweeping is the flush that has rows left to encode. It is the last of flushes, which are not yet in the view.
	sweeping *flush
	flushes  []*flush
	// encodedRowBytes is the mean of the rows that were last flushed.
	encodedRowBytes int
	preload         *preload
	clock           clock
	scratch         []byte
	_               apart
}

// apart ends a struct that is written for every record, so that it shares no cache line with another store's.
type apart [64]byte

// New returns a store with no states. Add those, and then call Open. Close releases it.
func New(config Config) *Store {
	if config.Backing == nil {
		config.Backing = NewMemory()
	}
	if config.Budget == nil {
		config.Budget = NewBudget(unlimited)
	}
	s := &Store{config: config, epoch: 1, partial: make([]bool, config.Owned.Len())}
	s.main.init(s, config.WordKeys)
	s.tree = newTree(config)
	config.Budget.join(s)
	return s
}

// Open fixes the layout of rows, once every column has been added.
func (s *Store) Open() {
	for _, set := range s.sets {
		set.open()
	}
	for i := range s.ahead.rows {
		s.ahead.rows[i] = s.main.absent
	}
	s.numberStates(nil)
}

// Close waits for background work, and gives up the tables.
func (s *Store) Close() {
	s.tree.cancel(errClosed) // first, or a flush that is cut short would pass for a whole one
	if s.sweeping != nil {
		close(s.sweeping.encoded)
	}
	s.view.close()
	s.tree.close()
	s.config.Budget.leave(s)
}

func (s *Store) fail(err error) {
	if err != nil {
		s.failed = true
		s.config.Fail(err)
	}
}

// AppendKey appends the canonical bytes of the selected key.
func (s *Store) AppendKey(dst []byte) []byte {
	if s.main.wordKeys {
		return binary.BigEndian.AppendUint64(dst, s.main.word)
	}
	return append(dst, s.main.key...)
}

// KeyBytes returns the size of the selected key.
func (s *Store) KeyBytes() int {
	if s.main.wordKeys {
		return 8
	}
	return len(s.main.key)
}

// settler is a column whose value job code has had in hand.
type settler interface{ settle() }

// Settle ends the work on the selected key. The store takes sole ownership of
// the values that were handed out or in, which must not be used afterwards.
func (s *Store) Settle() {
	if s.unsettled {
		s.settle()
	}
}

func (s *Store) settle() {
	for _, value := range s.touched {
		value.settle()
	}
	s.touched = s.touched[:0]
	s.unsettled = false
	s.main.freeIfEmpty()
}

// Busy reports whether Work has something to do, now or once background work has gone on.
func (s *Store) Busy() bool { return s.sweeping != nil || s.preload != nil }

// Work does a little of the store's own work, between two keys. It reports whether it could do more at once.
func (s *Store) Work() (more bool) {
	s.Rest()
	switch {
	case s.failed:
		return false
	case s.sweeping != nil:
		return !s.sweeping.isBackedUp() && s.sweepSome()
	case s.preload != nil:
		s.preloadSome()
	}
	return s.Busy()
}
