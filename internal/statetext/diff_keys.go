package statetext

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"

	"github.com/weir-io/weir/internal/wire"
	"github.com/weir-io/weir/savepoint"
)

// StateOf is one state of a snapshot.
type StateOf struct {
	Snapshot *savepoint.Snapshot
	UID      string
	State    *wire.State
}

// KeyDiff asks which keys differ between two states, which may have other names and other types of value.
type KeyDiff struct {
	A, B StateOf
	// Digest returns bytes that are equal for values that count as equal. Side is 0 for a value of A, and 1 for one of B.
	Digest func(side int, value []byte) ([]byte, error)
	// Samples is how many differences to return.
	Samples int
	Scratch string
}

// Difference is an entry that differs, in JSON. What does not apply to it is nil.
type Difference struct {
	// Kind is "only-a", "only-b" or "changed".
	Kind   string          `json:"difference"`
	Key    json.RawMessage `json:"key"`
	Subkey json.RawMessage `json:"subkey"`
	// Time is set for a timer, which has no value.
	Time json.RawMessage `json:"time"`
	A    json.RawMessage `json:"a"`
	B    json.RawMessage `json:"b"`
}

// ErrUnmatched says that two states differ in their kind, their keys or their windows.
var ErrUnmatched = errors.New("the entries of the two states cannot be matched")

// Run returns how many keys differ, and the first difference of some of them. In a state without keys it counts elements.
func (k KeyDiff) Run(ctx context.Context) (keys uint64, samples []Difference, err error) {
	var p pair
	for side, s := range []StateOf{k.A, k.B} {
		if p[side], err = newState(s.UID, s.State); err != nil {
			return 0, nil, err
		}
	}
	if !p.canMatch() {
		return 0, nil, ErrUnmatched
	}
	var lines bytes.Buffer
	var last []byte
	d := &differ{printer: newPrinter(&lines), ctx: ctx, snapshots: [2]*savepoint.Snapshot{k.A.Snapshot, k.B.Snapshot}, scratch: k.Scratch}
	d.admits = func(key []byte) bool {
		if keys > 0 && bytes.Equal(key, last) {
			return false
		}
		last = append(last[:0], key...)
		keys++
		return keys <= uint64(k.Samples)
	}
	d.compare(p, func(side int, value []byte) []byte {
		digest, err := k.Digest(side, value)
		d.fail(err)
		return digest
	})
	if err := d.finish(nil); err != nil {
		return 0, nil, err
	}
	samples = make([]Difference, min(d.found, uint64(k.Samples)))
	decoder := json.NewDecoder(&lines)
	for i := range samples {
		if err := decoder.Decode(&samples[i]); err != nil {
			return 0, nil, err
		}
	}
	return max(keys, d.found), samples, nil
}
