package jobtest

import (
	"reflect"
	"slices"

	"github.com/weir-io/weir/internal/codec"
	"github.com/weir-io/weir/internal/graph"
	"github.com/weir-io/weir/internal/operator"
	"github.com/weir-io/weir/jobs"
)

// Output is the records that reach one sink.
type Output[T any] struct {
	job *Job
	uid string
}

// Sink returns the output of the sink with a UID, whose records have type T. The sink itself is never opened.
func Sink[T any](j *Job, uid string) *Output[T] {
	j.t.Helper()
	if _, ok := j.node("sink", uid, hasRole(graph.Sink)).Spec.(*operator.Sink[T]); !ok {
		j.t.Fatalf("jobtest: the records of sink %q are not of type %s", uid, reflect.TypeFor[T]())
	}
	return &Output[T]{j, uid}
}

// Take returns the records that have arrived since it was last called, in order.
// When one step makes several keys emit, their order may change with the parallelism.
func (out *Output[T]) Take() (records []T) {
	j := out.job
	j.t.Helper()
	for _, written := range j.written[out.uid] {
		record, ok := written.(T)
		if !ok {
			j.t.Fatalf("jobtest: sink %q has a record of type %T, from another version of the job; take it as that type first", out.uid, written)
		}
		records = append(records, record)
	}
	delete(j.written, out.uid)
	return records
}

// State calls read with one key of the operator with a UID, and returns its result.
// Read uses the job's own handles, and may be one of their methods:
//
//	got := jobtest.State(job, "totals-per-user", "u1", totals.Get)
func State[K, V any](j *Job, uid string, key K, read func(jobs.Keyed[K]) V) (value V) {
	j.t.Helper()
	a := j.attempt
	for _, s := range a.byHead[j.node("keyed operator", uid, hasRole(graph.Keyed))] {
		head, ok := operator.HeadKeyedBy[K](s.chain)
		if !ok {
			j.t.Fatalf("jobtest: the keys of operator %q are not of type %s", uid, reflect.TypeFor[K]())
		}
		if a.err == nil {
			a.err = head.At(key, func(c any) { value = read(c.(jobs.Keyed[K])) })
		}
	}
	if values, err := codec.For[V](); err == nil { // any other type is the test's own
		j.check(values.Detach(&value))
	}
	j.check(a.runUntilIdle())
	return value
}

// Entries counts what some states of the operator with a UID hold, over all keys,
// or with no names what all of them do. An entry is a key's value, an element of a
// list or map, a timer, or a key's window. A key's sessions are one entry, and so
// are its records in an interval join.
func (j *Job) Entries(uid string, states ...string) (entries int) {
	j.t.Helper()
	n := j.node("operator", uid, func(n *graph.Node) bool { return n.Stateful })
	for _, name := range states {
		if !slices.ContainsFunc(n.States, func(s operator.Stored) bool { return s.Name == name }) {
			j.t.Fatalf("jobtest: operator %q has no state %q", uid, name)
		}
	}
	for _, s := range j.Snapshot().operator(uid).states {
		if slices.Contains(states, s.Name) || len(states) == 0 && s.Kind != operator.WriteTimesKind {
			entries += s.size()
		}
	}
	return entries
}
