package operator

import (
	"fmt"

	"github.com/weir-io/weir/internal/codec"
	"github.com/weir-io/weir/internal/fault"
	"github.com/weir-io/weir/keygroups"
	"github.com/weir-io/weir/store"
)

// keysAtOnce is how many keys are warmed together, and handled between two looks at the memory budget.
const keysAtOnce = 64

// Keyed is an operator with state for each key.
type Keyed[C, K, In, Out any] struct {
	Key    *codec.Key[K]
	Output *codec.Codec[Out]
	States []*State
	Open   func(env *Env, scope *Scope[K], emit func(Out)) (Funcs[C, In], error)
}

type keyedHead[C, K, In any] struct {
	Scope[K]
	funcs   Funcs[C, In]
	codec   *codec.Key[K]
	scratch []byte

	// The end of input visits the groups in order.
	owned     keygroups.Range
	unvisited []string
}

// Build implements Spec.
func (s *Keyed[C, K, In, Out]) Build(c *Chain, id Identity, consumers []Port) Port {
	h := &keyedHead[C, K, In]{codec: s.Key, owned: c.Groups.Owned(c.Subtask, c.Parallelism)}
	h.chain, h.id = c, id
	config := store.Config{
		Groups: c.Groups, Owned: h.owned, Budget: c.Budget,
		Fail:     func(err error) { c.fail(id, err) },
		Describe: func(canonical []byte) string { return describeKey(s.Key, canonical) },
	}
	if c.NewBacking != nil {
		config.Backing = c.NewBacking()
	}
	h.store = store.New(config)
	c.onClose(id, func() error { h.store.Close(); return nil })
	for _, state := range s.States {
		h.states = append(h.states, openState{state, state.open(h.store)})
	}

	next := detached(c, id, s.Output, fanOut(c, id, s.Output, consumers))
	c.head, c.keyed, c.running = h, h, &id
	c.openers = append(c.openers, func() {
		var err error
		if h.funcs, err = s.Open(&c.Env, &h.Scope, next); err != nil {
			c.fail(id, err)
			return
		}
		c.onClose(id, h.funcs.Close)
	})
	return nil
}

func (h *keyedHead[C, K, In]) state() *store.Store { return h.store }

func (h *keyedHead[C, K, In]) process(batch Batch) {
	b := batch.(*keyedBatch[K, In])
	for start := 0; start < len(b.rows) && h.chain.err == nil; start += keysAtOnce {
		end := min(start+keysAtOnce, len(b.rows))
		h.store.Warm(b.hashes[start:end])
		h.processRows(b.hashes[start:end], b.rows[start:end])
		h.relieve()
	}
	b.release()
}

func (h *keyedHead[C, K, In]) processRows(hashes []uint64, rows []row[K, In]) {
	state, isWord := h.store, h.codec.IsWord()
	for i, hash := range hashes {
		r := &rows[i]
		h.key = &r.key
		if isWord {
			state.SelectWord(hash, h.codec.Word(&r.key))
		} else {
			state.Select(hash, h.codec.Bytes(&h.scratch, &r.key))
		}
		if err := h.funcs.Process(h.funcs.Context, r.record); err != nil {
			h.chain.fail(h.id, err)
		}
		if state.Settle(); h.chain.err != nil {
			return
		}
	}
}

func (h *keyedHead[C, K, In]) relieve() {
	h.key = nil
	if err := h.store.Relieve(); err != nil {
		h.chain.fail(h.id, err)
	}
}

func (h *keyedHead[C, K, In]) finish() bool {
	if h.funcs.End == nil || len(h.unvisited) == 0 && h.owned.Len() == 0 {
		return true
	}
	if len(h.unvisited) == 0 {
		var err error
		if h.unvisited, err = h.store.Keys(h.owned.Start); err != nil {
			h.chain.fail(h.id, err)
		}
		h.owned.Start++
	}
	for n := 0; n < keysAtOnce && len(h.unvisited) > 0 && h.chain.err == nil; n++ {
		h.visit([]byte(h.unvisited[0]))
		h.unvisited = h.unvisited[1:]
	}
	h.relieve()
	return false
}

func (h *keyedHead[C, K, In]) visit(canonical []byte) {
	h.key = new(K)
	err := fault.Permanent(h.codec.Decode(canonical, h.key))
	if err == nil {
		h.store.Select(keygroups.Hash(canonical), canonical)
		err = h.funcs.End(h.funcs.Context)
		h.store.Settle()
	}
	if err != nil {
		h.chain.fail(h.id, err)
	}
}

func (h *keyedHead[C, K, In]) place() string {
	if h.key == nil {
		return ""
	}
	return "key " + printKey(*h.key)
}

func describeKey[K any](keys *codec.Key[K], canonical []byte) string {
	var key K
	if keys.Decode(canonical, &key) != nil {
		return fmt.Sprintf("%#.100x", canonical)
	}
	return printKey(key)
}

// printKey quotes a key, which is users' data of any length.
func printKey[K any](key K) string { return fmt.Sprintf("%.100q", fmt.Sprint(key)) }
