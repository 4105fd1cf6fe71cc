package operator

import (
	"github.com/weir-io/weir/keygroups"
	"github.com/weir-io/weir/store"
)

// keyedCore is the part of a keyed subtask that does not depend on its types:
// the store, the passing of time, and the end of input.
type keyedCore struct {
	chain   *Chain
	store   *store.Store
	overdue bool // an alarm was set for a time that has been reached
	atKey   bool // the store's key is the one being worked on
	sampler keySampler

	id               Identity
	describe         func(canonical []byte) string
	owned            keygroups.Range
	byEvent, byClock timeKeeper
	// lacksWakes says that some timers have no wake-up, so a restore must load them.
	lacksWakes bool
	// frozen is the last snapshot, until its checkpoint is complete.
	frozen    *store.Snapshot
	frozenFor uint64

	onTimer func(name string, time int64) error
	// After the end of input, the event-time timers that may be set grow with the timers and keys that there were to set them.
	eventTimers           []*store.State
	setAtEnd, causesAtEnd int64
	// At the end of input these are called for each key: the engine's, then the job's.
	lastCalls []func()
	onEnd     func() error
	unvisited []string
	visited   int // key groups
	_         apart
}

func newKeyedCore(c *Chain, id Identity, wordKeys bool, describe func([]byte) string) *keyedCore {
	k := &keyedCore{chain: c, id: id, describe: describe, owned: c.Groups.Owned(c.Subtask, c.Parallelism)}
	k.store = store.New(store.Config{
		Groups: c.Groups, Owned: k.owned, WordKeys: wordKeys, Backing: c.newBacking(), Budget: c.Budget,
		Describe: describe, Wake: c.Wake, Fail: func(err error) { c.fail(id, err) },
	})
	c.onClose(id, func() error { k.store.Close(); return nil })
	k.byEvent = timeKeeper{core: k, domain: EventTime, reached: StartOfTime}
	k.byClock = timeKeeper{core: k, domain: ProcessingTime, reached: StartOfTime}
	return k
}

func (c *Chain) newBacking() store.Backing {
	if c.NewBacking == nil {
		return nil
	}
	return c.NewBacking()
}

// readClock moves the operator's clock, which never goes back.
func (k *keyedCore) readClock() {
	if k.byClock.inUse() && !k.chain.paused {
		k.byClock.reached = max(k.byClock.reached, k.chain.Now())
	}
}

func (k *keyedCore) advance(input progress) bool {
	k.byEvent.reached = k.chain.watermark
	k.overdue = false
	if k.byEvent.ringSome() || !k.chain.paused && k.byClock.ringSome() {
		k.rest()
		return true
	}
	k.chain.pass(input)
	return false
}

// rest is called between keys.
func (k *keyedCore) rest() {
	k.atKey = false
	k.store.BetweenKeys()
}

// visitSome runs the end-of-input hooks of a few keys, and reports whether there were any left.
func (k *keyedCore) visitSome() bool {
	if k.onEnd == nil && len(k.lastCalls) == 0 || len(k.unvisited) == 0 && k.visited == k.owned.Len() {
		return false
	}
	if len(k.unvisited) == 0 {
		var err error
		if k.unvisited, err = k.store.Keys(k.owned.Start + k.visited); err != nil {
			k.chain.fail(k.id, err)
		}
		k.visited++
	}
	for n := 0; n < stride && len(k.unvisited) > 0 && k.chain.err == nil; n++ {
		k.visit([]byte(k.unvisited[0]))
		k.unvisited = k.unvisited[1:]
		if k.store.NeedsBudgetCheck() {
			break
		}
	}
	k.rest()
	return true
}

func (k *keyedCore) visit(canonical []byte) {
	k.store.Select(keygroups.Hash(canonical), canonical)
	k.atKey = true
	k.causesAtEnd++
	k.chain.untimed()
	for _, call := range k.lastCalls {
		call()
	}
	if k.onEnd != nil {
		if err := k.onEnd(); err != nil {
			k.chain.fail(k.id, err)
		}
	}
	k.store.FinishKey()
}

func (k *keyedCore) waiting() bool { return false }

func (k *keyedCore) place() string {
	if !k.atKey {
		return ""
	}
	return "key " + k.describe(k.store.AppendKey(nil))
}
