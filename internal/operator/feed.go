package operator

import (
	"fmt"
	"io"
	"sync"
	"time"

	"github.com/weir-io/weir/internal/fault"
)

// Feed is the half of a source subtask that calls the reader. Once the chain is open, a separate goroutine calls Add
// and Read, and the batches that Read delivers are offered to the chain.
type Feed struct {
	// These fields belong to the chain's goroutine.
	chain      *Chain
	splits     map[string]*split
	watermarks watermarkTracker
	ended      bool
	// usedSkips has the forgotten splits that --skip named. A later split with the same id has different records, so
	// the flag must not apply to it.
	usedSkips map[string]bool

	id           Identity
	open         func() error
	add          func(split string, position []byte) error
	read         func() (readResult, error)
	close        func() error
	listener     Listener
	locator      Locator
	pauser       Pauser
	rate         *RateLimiter
	added        map[string]bool
	reading      map[string]bool // the added splits that have not finished
	noMoreSplits bool

	// Lag is the reader's Lag method. Only the goroutine that calls Read may use it.
	Lag func() (behind int64, unit int, known bool)
	// Forgotten, if set, is called on the chain's goroutine for each split that the chain has dropped.
	Forgotten func(split string)
	// IdleAfter is how long a split may go without records before it stops holding back the watermark. 0 means never.
	IdleAfter time.Duration
	pollClock pollClock
	alignment *Alignment // nil unless the source is aligned
}

type readResult struct {
	batch             Batch
	split             string
	records           int
	finished, backlog bool
	forget            bool
}

// idleSplits is a batch with no records, which tells the chain that some splits have gone idle.
type idleSplits struct {
	batchHeader
	ids []string
}

func (*idleSplits) release() {}

func newFeed(c *Chain, id Identity, idleAfter time.Duration) *Feed {
	return &Feed{
		chain: c, id: id, splits: map[string]*split{}, watermarks: newWatermarkTracker(StartOfTime), usedSkips: map[string]bool{},
		added: map[string]bool{}, reading: map[string]bool{},
		IdleAfter: idleAfter, pollClock: pollClock{lastActive: map[string]time.Duration{}, paused: map[string]bool{}},
	}
}

// Feed returns the feed of the chain's source, or nil if its head is not a source.
func (c *Chain) Feed() *Feed { return c.source }

// Open opens the reader, and gives it the splits with which the attempt starts. A split that was not restored has a nil
// Value.
func (f *Feed) Open(splits []Item) error {
	if err := f.guard(f.open); err != nil {
		return err
	}
	if f.alignment != nil {
		f.alignment.pausable = f.pauser != nil
	}
	f.ended = f.noMoreSplits && len(splits) == 0
	f.Resume(splits)
	for _, item := range splits {
		if err := f.Add(item); err != nil {
			return err
		}
	}
	return nil
}

// NoMoreSplits tells the feed that it will get no splits besides those given to Open.
func (f *Feed) NoMoreSplits() { f.noMoreSplits = true }

// Listener returns the Listener of the open reader, or nil if it has none.
func (f *Feed) Listener() Listener { return f.listener }

// Add gives the reader another split.
func (f *Feed) Add(split Item) error {
	f.added[split.ID] = true
	f.reading[split.ID] = true
	f.pollClock.noteBatch(split.ID, false)
	if err := f.Locate(split.ID, split.Address); err != nil {
		return err
	}
	return f.guard(func() error { return f.add(split.ID, split.Value) })
}

// Locate tells the reader a split's address. It does nothing if the address is nil or the reader does not have the
// split.
func (f *Feed) Locate(split string, address []byte) error {
	if address == nil || !f.added[split] {
		return nil
	}
	return f.guard(func() error { return f.locator.Locate(split, address) })
}

// Read polls the reader once, and passes its batch to deliver if it returned one. ended says that all splits have
// ended.
func (f *Feed) Read(deliver func(Batch)) (delivered, ended bool, err error) {
	var r readResult
	f.pollClock.begin()
	if len(f.added) == 0 {
		return false, true, nil
	}
	f.alignment.beginRead()
	defer f.alignment.endRead()
	err = f.guard(func() (err error) {
		f.applyPauses()
		r, err = f.read()
		if ended = err == io.EOF; ended { //nolint:errorlint // a wrapped EOF is some broken connection's
			return nil
		}
		if r.batch != nil && !f.added[r.split] {
			return fault.Permanent(fmt.Errorf("its reader returned records of split %q, which it was not given", r.split))
		}
		return err
	})
	if err != nil || r.batch == nil {
		return false, ended, err
	}
	f.pollClock.end(!r.backlog)
	f.pollClock.noteBatch(r.split, r.finished)
	if r.forget {
		delete(f.added, r.split)
		f.pollClock.pause(r.split, false)
	}
	if r.finished {
		delete(f.reading, r.split)
		r.batch.header().last = f.noMoreSplits && len(f.reading) == 0
	}
	if err := f.rate.wait(f.chain.Context, r.records); err != nil {
		return false, false, err
	}
	deliver(r.batch)
	return true, false, nil
}

// ReportIdle marks as idle the splits that have had no records for at least the given time. If there are any, it
// delivers a batch that tells the chain. Any goroutine may call it.
func (f *Feed) ReportIdle(atLeast time.Duration, deliver func(Batch)) {
	f.reportIdle(atLeast, false, deliver)
}

// ReportEnded marks all splits as idle. Call it when Read has said that they have ended.
func (f *Feed) ReportEnded(deliver func(Batch)) { f.reportIdle(0, f.noMoreSplits, deliver) }

func (f *Feed) reportIdle(atLeast time.Duration, last bool, deliver func(Batch)) {
	a := &f.pollClock
	a.mu.Lock()
	defer a.mu.Unlock() // held while delivering, so that a newer batch of these splits cannot overtake this one
	idle := &idleSplits{batchHeader: batchHeader{length: 1, last: last}}
	now := a.now()
	for id, lastActive := range a.lastActive {
		if now-lastActive >= atLeast && (!a.paused[id] || atLeast == 0) {
			idle.ids = append(idle.ids, id)
			delete(a.lastActive, id)
		}
	}
	if len(idle.ids) > 0 || last {
		deliver(idle)
	}
}

// Close closes the reader, if it was opened.
func (f *Feed) Close() error {
	if f.close == nil {
		return nil
	}
	return f.guard(f.close)
}

func (f *Feed) guard(run func() error) error {
	if err := Guard(run); err != nil {
		return fmt.Errorf("%s: %w", f.id, err)
	}
	return nil
}

// pollClock is a clock that runs only while the reader is being polled. It stands still under backpressure, because a
// split that is not being read must not be taken for idle.
type pollClock struct {
	mu         sync.Mutex
	total      time.Duration
	since      time.Time                // when the clock last started, or zero while it is stopped
	lastActive map[string]time.Duration // when each split that is not idle last gave a batch
	// paused has the splits that alignment has paused. They do not go idle.
	paused map[string]bool
}

func (a *pollClock) read() time.Duration {
	a.mu.Lock()
	defer a.mu.Unlock()
	return a.now()
}

// pause records that a split was paused or resumed. A resumed split's idle time starts again from zero.
func (a *pollClock) pause(split string, paused bool) {
	a.mu.Lock()
	defer a.mu.Unlock()
	if paused {
		a.paused[split] = true
		return
	}
	delete(a.paused, split)
	if _, active := a.lastActive[split]; active {
		a.lastActive[split] = a.now()
	}
}

func (a *pollClock) now() time.Duration {
	if a.since.IsZero() {
		return a.total
	}
	return a.total + time.Since(a.since)
}

func (a *pollClock) begin() {
	a.mu.Lock()
	defer a.mu.Unlock()
	a.total = a.now()
	a.since = time.Now()
}

func (a *pollClock) end(counts bool) {
	a.mu.Lock()
	defer a.mu.Unlock()
	if counts {
		a.total = a.now()
	}
	a.since = time.Time{}
}

func (a *pollClock) noteBatch(split string, finished bool) {
	a.mu.Lock()
	defer a.mu.Unlock()
	a.lastActive[split] = a.now()
	if finished {
		delete(a.lastActive, split)
	}
}
