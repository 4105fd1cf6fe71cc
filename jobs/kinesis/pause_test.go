package kinesis

import (
	"testing"
)

func TestAPausedShardIsNotFetchedUntilItIsResumed(t *testing.T) {
	f := newFeed(t, 2)
	r := f.start(nil, Follow(true))
	first, second := r.readers[0].(*reader[Record]), r.readers[1].(*reader[Record])
	paused := first.shards[0]
	first.Pause(paused.id, true)
	r.until(func() bool { return paused.caughtUp && second.shards[0].caughtUp }) // each has had its first reply
	before := paused.position.Sequence
	const rounds = 3
	for range rounds {
		other := second.shards[0].position.Sequence
		f.more(1)
		r.until(func() bool { return second.shards[0].position.Sequence != other })
	}
	if paused.position.Sequence != before {
		t.Fatal("the paused shard was read")
	}
	first.Pause(paused.id, false)
	r.until(func() bool { return len(r.records) == rounds*keys })
	f.mustBe(r)
}
