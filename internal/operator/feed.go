package operator

import (
	"fmt"
	"io"
	"sync"
	"time"

	"github.com/weir-io/weir/internal/fault"
)

// Feed is the reading half of a source's subtask. Once the chain is open, Add
// and Read are called from a goroutine of their own, and what they give is offered to the chain.
type Feed struct {
	// The chain's.
	chain    *Chain
	splits   map[string]*split
	frontier frontier
	ended    bool
	// spentSkips has the forgotten splits that --skip named. A later one with such an id has other records.
	spentSkips map[string]bool

	id       Identity
	open     func() error
	add      func(split string, position []byte) error
	read     func() (reading, error)
	close    func() error
	listener Listener
	locator  Locator
	pauser   Pauser
	pace     *RateLimiter
	added    map[string]bool
	reading  map[string]bool // those of them that have not finished
	complete bool

	// Lag is the reader's, for the goroutine that calls Read.
	Lag func() (behind int64, unit int, known bool)
	// Forgotten, if set, hears on the chain's goroutine of each split that the chain has let go.
	Forgotten func(split string)
	// IdleAfter is how long a split may give nothing before it holds the watermark no more, or 0.
	IdleAfter time.Duration
	attention attention
	alignment *Alignment // nil unless the source is aligned
}

type reading struct {
	batch             Batch
	split             string
	records           int
	finished, backlog bool
	forget            bool
}

// quietSplits is the batch that says some splits have nothing to give.
type quietSplits struct {
	envelope
	ids []string
}

func (*quietSplits) release() {}

func newFeed(c *Chain, id Identity, idleAfter time.Duration) *Feed {
	return &Feed{
		chain: c, id: id, splits: map[string]*split{}, frontier: newFrontier(StartOfTime), spentSkips: map[string]bool{},
		added: map[string]bool{}, reading: map[string]bool{},
		IdleAfter: idleAfter, attention: attention{heard: map[string]time.Duration{}, paused: map[string]bool{}},
	}
}

// Feed returns the reading half of the chain's source, or nil if its head is no source.
func (c *Chain) Feed() *Feed { return c.source }

// Open opens the reader, and gives it the splits that the attempt starts with.
// One that was not restored has a nil Value.
func (f *Feed) Open(splits []Item) error {
	if err := f.guard(f.open); err != nil {
		return err
	}
	if f.alignment != nil {
		f.alignment.pausable = f.pauser != nil
	}
	f.ended = f.complete && len(splits) == 0
	f.Resume(splits)
	for _, item := range splits {
		if err := f.Add(item); err != nil {
			return err
		}
	}
	return nil
}

// NoMoreSplits says that no split will be added, but for those that Open is given.
func (f *Feed) NoMoreSplits() { f.complete = true }

// Listener returns that of an open reader, or nil.
func (f *Feed) Listener() Listener { return f.listener }

// Add gives the reader another split.
func (f *Feed) Add(split Item) error {
	f.added[split.ID] = true
	f.reading[split.ID] = true
	f.attention.hear(split.ID, false)
	if err := f.Locate(split.ID, split.Address); err != nil {
		return err
	}
	return f.guard(func() error { return f.add(split.ID, split.Value) })
}

// Locate tells the reader where a split is, unless there is no address or the reader has forgotten the split.
func (f *Feed) Locate(split string, address []byte) error {
	if address == nil || !f.added[split] {
		return nil
	}
	return f.guard(func() error { return f.locator.Locate(split, address) })
}

// Read gives the next batch to deliver, if there is one just now. Ended says that all the splits have.
func (f *Feed) Read(deliver func(Batch)) (delivered, ended bool, err error) {
	var r reading
	f.attention.begin()
	if len(f.added) == 0 {
		return false, true, nil
	}
	f.alignment.beginRead()
	defer f.alignment.endRead()
	err = f.guard(func() (err error) {
		f.passPauses()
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
	f.attention.end(!r.backlog)
	f.attention.hear(r.split, r.finished)
	if r.forget {
		delete(f.added, r.split)
		f.attention.pause(r.split, false)
	}
	if r.finished {
		delete(f.reading, r.split)
		r.batch.header().last = f.complete && len(f.reading) == 0
	}
	if err := f.pace.wait(f.chain.Context, r.records); err != nil {
		return false, false, err
	}
	deliver(r.batch)
	return true, false, nil
}

// ReportIdle gives a batch to deliver if some splits have given nothing for so long.
// Any goroutine may call it.
func (f *Feed) ReportIdle(atLeast time.Duration, deliver func(Batch)) {
	f.quiet(atLeast, false, deliver)
}

// ReportEnded is Quiet for all the splits, once Read has said that they have ended.
func (f *Feed) ReportEnded(deliver func(Batch)) { f.quiet(0, f.complete, deliver) }

func (f *Feed) quiet(atLeast time.Duration, last bool, deliver func(Batch)) {
	a := &f.attention
	a.mu.Lock()
	defer a.mu.Unlock() // so that a batch of those splits is not delivered first
	quiet := &quietSplits{envelope: envelope{length: 1, last: last}}
	now := a.now()
	for id, heard := range a.heard {
		if now-heard >= atLeast && (!a.paused[id] || atLeast == 0) {
			quiet.ids = append(quiet.ids, id)
			delete(a.heard, id)
		}
	}
	if len(quiet.ids) > 0 || last {
		deliver(quiet)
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

// attention is a clock that runs only while the reader is being asked for
// records. It stands still under backpressure, when splits are not idle but unheard.
type attention struct {
	mu    sync.Mutex
	total time.Duration
	since time.Time                // zero while it stands
	heard map[string]time.Duration // when each split that is not idle last gave a batch
	// paused has the splits that wait for others in event time. They do not go idle.
	paused map[string]bool
}

func (a *attention) read() time.Duration {
	a.mu.Lock()
	defer a.mu.Unlock()
	return a.now()
}

// pause stops a split's silence from counting, or has it count afresh.
func (a *attention) pause(split string, paused bool) {
	a.mu.Lock()
	defer a.mu.Unlock()
	if paused {
		a.paused[split] = true
		return
	}
	delete(a.paused, split)
	if _, active := a.heard[split]; active {
		a.heard[split] = a.now()
	}
}

func (a *attention) now() time.Duration {
	if a.since.IsZero() {
		return a.total
	}
	return a.total + time.Since(a.since)
}

func (a *attention) begin() {
	a.mu.Lock()
	defer a.mu.Unlock()
	a.total = a.now()
	a.since = time.Now()
}

func (a *attention) end(counts bool) {
	a.mu.Lock()
	defer a.mu.Unlock()
	if counts {
		a.total = a.now()
	}
	a.since = time.Time{}
}

func (a *attention) hear(split string, finished bool) {
	a.mu.Lock()
	defer a.mu.Unlock()
	a.heard[split] = a.now()
	if finished {
		delete(a.heard, split)
	}
}
