package jobtest

import (
	"reflect"
	"slices"

	"github.com/weir-io/weir/internal/graph"
	"github.com/weir-io/weir/internal/operator"
	"github.com/weir-io/weir/jobs"
)

// firstSplit is the id of the split that every source starts with.
const firstSplit = "input"

// Input is one split of a source, which the test feeds.
type Input[T any] struct {
	job        *Job
	uid, split string
}

// Source returns the input of the source with a UID, whose records have type T. The source itself is never opened. Its
// event time and its options apply, except for Rate.
func Source[T any](j *Job, uid string) *Input[T] {
	j.t.Helper()
	in := &Input[T]{j, uid, firstSplit}
	in.source()
	return in
}

func (in *Input[T]) source() (*graph.Node, *operator.Source[T, jobs.Rejected]) {
	in.job.t.Helper()
	n := in.job.node("source", in.uid, hasRole(graph.Source))
	spec, ok := n.Spec.(*operator.Source[T, jobs.Rejected])
	if !ok {
		in.job.t.Fatalf("jobtest: the records of source %q are not of type %s", in.uid, reflect.TypeFor[T]())
	}
	return n, spec
}

// Split returns another split of the source, with its own watermark. A new split holds back the job's watermark from
// now on. If the input that Source returned has not been used yet, it goes idle.
func (in *Input[T]) Split(id string) *Input[T] {
	j := in.job
	other := &Input[T]{in.job, in.uid, id}
	j.t.Helper()
	if slices.ContainsFunc(j.splits[in.uid], func(s *split) bool { return s.id == id && s.used }) {
		return other
	}
	other.offer(new(operator.SourceBatch[T]))
	j.check(j.attempt.runUntilIdle())
	if first := j.splits[in.uid][0]; !first.used {
		(&Input[T]{j, in.uid, firstSplit}).Idle()
	}
	return other
}

// Feed has the job process copies of some records. Each goes all the way to the
// sinks before the next, except that an AsyncMap is given them together.
func (in *Input[T]) Feed(records ...T) {
	j := in.job
	j.t.Helper()
	_, spec := in.source()
	for batch := range slices.Chunk(slices.Clone(records), j.settings.batch) {
		for i := range batch {
			j.check(spec.Output.Detach(&batch[i]))
		}
		in.offer(&operator.SourceBatch[T]{Records: batch})
		j.check(j.attempt.runAllButAsync())
	}
	j.check(j.attempt.runUntilIdle())
}

// Reject gives the job a record that the source could not decode.
func (in *Input[T]) Reject(record jobs.Rejected) {
	in.job.t.Helper()
	in.offer(&operator.SourceBatch[T]{Rejected: []operator.Rejected{operator.Rejected(record)}})
	in.job.check(in.job.attempt.runUntilIdle())
}

// Watermark moves the split's watermark up to t, as a later record would.
func (in *Input[T]) Watermark(t jobs.Time) {
	j := in.job
	j.t.Helper()
	if n, _ := in.source(); !n.Timed {
		j.t.Fatalf("jobtest: source %q has no watermark; the job does not call WithEventTime on it", in.uid)
	} else if t == jobs.EndOfTime {
		j.t.Fatal("jobtest: only the end of input moves a watermark to EndOfTime; call End")
	}
	in.offer(new(operator.SourceBatch[T])).chain.Feed().AdvanceWatermark(in.split, int64(t))
	j.check(j.attempt.runUntilIdle())
}

// Idle marks the split as idle. It stops holding back the job's watermark, until it is used again. Advance does the
// same once Watermarks.Idle has passed.
func (in *Input[T]) Idle() {
	in.job.t.Helper()
	owner, s := in.find()
	s.markIdle(owner)
	in.job.check(in.job.attempt.runUntilIdle())
}

// find returns the split and the subtask that reads it. Splits are assigned round-robin.
func (in *Input[T]) find() (*subtask, *split) {
	j := in.job
	j.t.Helper()
	n, _ := in.source()
	subtasks := j.running().byHead[n]
	i := slices.IndexFunc(j.splits[in.uid], func(s *split) bool { return s.id == in.split })
	if i < 0 {
		i = len(j.splits[in.uid])
		j.splits[in.uid] = append(j.splits[in.uid], &split{id: in.split})
	}
	return subtasks[i%len(subtasks)], j.splits[in.uid][i]
}

func (in *Input[T]) offer(b *operator.SourceBatch[T]) *subtask {
	in.job.t.Helper()
	owner, s := in.find()
	s.used = true
	s.idle = false
	s.lastActive = in.job.now
	b.Split = s.id
	b.Position = []byte{}
	owner.inbox = append(owner.inbox, operator.Delivery{Batch: b.AsBatch()})
	return owner
}

// split is what a real source would know of one.
type split struct {
	id         string
	used, idle bool
	lastActive int64 // by the clock
}

func (s *split) markIdle(owner *subtask) {
	s.idle = true
	owner.chain.Feed().MarkIdle(s.id)
}

// resume assigns a source's splits to its subtasks, with their positions from the snapshot.
func (a *attempt) resume(source *graph.Node, from operator.Saved) {
	j := a.job
	subtasks := a.byHead[source]
	if len(j.splits[source.UID]) == 0 {
		j.splits[source.UID] = []*split{{id: firstSplit}}
	}
	restored, _ := from.Items(source.UID, operator.SplitsState)
	for _, item := range restored { // the snapshot may be from another Job
		if !slices.ContainsFunc(j.splits[source.UID], func(s *split) bool { return s.id == item.ID }) {
			j.splits[source.UID] = append(j.splits[source.UID], &split{id: item.ID, used: true})
		}
	}
	assigned := make([][]operator.Item, len(subtasks))
	for i, s := range j.splits[source.UID] {
		item := operator.Item{ID: s.id}
		if at := slices.IndexFunc(restored, func(item operator.Item) bool { return item.ID == s.id }); at >= 0 {
			item = restored[at]
			s.used = true
		}
		s.lastActive = j.now
		assigned[i%len(assigned)] = append(assigned[i%len(assigned)], item)
	}
	for i, items := range assigned {
		subtasks[i].chain.Feed().Resume(items)
	}
	for i, s := range j.splits[source.UID] {
		if s.idle || !s.used && len(j.splits[source.UID]) > 1 {
			s.markIdle(subtasks[i%len(subtasks)])
		}
	}
}

// eachSplit visits the splits that the clock will make idle.
func (a *attempt) eachSplit(visit func(owner *subtask, s *split, idleAt int64)) {
	for _, n := range a.graph.Nodes {
		if n.Role != graph.Source {
			continue
		}
		for i, s := range a.job.splits[n.UID] {
			owner := a.byHead[n][i%len(a.byHead[n])]
			if after := owner.chain.Feed().IdleAfter; after > 0 && !s.idle {
				visit(owner, s, operator.AddTime(s.lastActive, after.Milliseconds()))
			}
		}
	}
}
