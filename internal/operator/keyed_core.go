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

	id                Identity
	describe          func(canonical []byte) string
	owned             keygroups.Range
	byEvent, byClock  timeline
	frozen, frozenFor uint64 // the epoch of the last snapshot, and its checkpoint
	chores            int    // done for job code since the store was last relieved

	onTimer func(name string, time int64) error
	// After the end of input, the event-time timers that may be set grow with the timers and keys that there were to set them.
	eventTimers           []*Timers
	setAtEnd, causesAtEnd int64
	// At the end of input these are called for each key: the engine's, then the job's.
	lastCalls []func()
	onEnd     func() error
	unvisited []string
	visited   int // key groups
	_         apart
}

func newKeyedCore(c *Chain, id Identity, describe func([]byte) string) *keyedCore {
	k := &keyedCore{chain: c, id: id, describe: describe, owned: c.Groups.Owned(c.Subtask, c.Parallelism)}
	config := store.Config{Groups: c.Groups, Owned: k.owned, Budget: c.Budget, Describe: describe, Fail: func(err error) { c.fail(id, err) }}
	if c.NewBacking != nil {
		config.Backing = c.NewBacking()
	}
	k.store = store.New(config)
	c.onClose(id, func() error { k.store.Close(); return nil })
	k.byEvent = timeline{core: k, agenda: store.NewAgenda(k.store), reached: StartOfTime}
	k.byClock = timeline{core: k, agenda: store.NewAgenda(k.store), reached: StartOfTime, isClock: true}
	return k
}

// readClock moves the operator's clock, which never goes back.
func (k *keyedCore) readClock() {
	if k.byClock.inUse() && !k.chain.paused {
		k.byClock.reached = max(k.byClock.reached, k.chain.Now())
	}
}

func (k *keyedCore) advance(input progress) bool {
	k.byEvent.reached, k.overdue = k.chain.watermark, false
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
	k.relieve()
}

func (k *keyedCore) relieve() {
	k.chores = 0
	if err := k.store.Relieve(); err != nil {
		k.chain.fail(k.id, err)
	}
}

// chore counts a step of work on a collection, which may be larger than memory.
func (k *keyedCore) chore() {
	if k.chores++; k.chores >= 4*stride || k.store.Swollen() {
		k.relieve()
	}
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
		if k.unvisited = k.unvisited[1:]; k.store.Swollen() {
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
	k.store.Settle()
}

func (k *keyedCore) waiting() bool { return false }

func (k *keyedCore) place() string {
	if !k.atKey {
		return ""
	}
	return "key " + k.describe(k.store.AppendKey(nil))
}
