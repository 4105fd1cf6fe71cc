package kinesis

import (
	"time"

	"github.com/weir-io/weir/jobs"
)

const (
	// pulse is how often a shard that has more to come shows that it is not idle.
	pulse = 100 * time.Millisecond
	// askAgain is how long a shard waits for the checkpoint that it asked for.
	askAgain = 2 * time.Second
	// A quiet shard saves how far it has come only once in so long, since that makes it active again.
	quietProgress = time.Hour
	// A finished shard is forgotten once it has been gone for forgetAfter, when no worker's listing still has it.
	forgetAfter = 5 * listEvery
	// It must also have held nothing that the stream retained trimMargin ago, since trimming is not punctual.
	trimMargin = time.Hour
)

// phase is where a shard is in its life. Readers learn of each other's shards
// only from checkpoints, so they may be in different processes.
type phase int

const (
	// waiting lasts until a checkpoint holds the end of each parent. Every record
	// of those has then passed every operator, so none can follow one of this shard.
	waiting phase = iota
	reading
	// closing lasts until a checkpoint holds the shard's end, and shows that its
	// children hold the watermark. Until then it holds the watermark for them.
	closing
	// finished lasts until the shard has expired.
	finished
	forgotten
)

// shard is a reader's account of one split.
type shard struct {
	id       string
	position Position
	phase    phase
	appeared jobs.Time // if it is joining
	caughtUp bool
	behind   time.Duration // as of its last reply
	gate     *gate

	sent      Position // in its last batch
	sentPhase phase
	sentAt    time.Time
	saidMore  bool // other splits may be waiting for it
	wantsSave bool // another shard waits for a checkpoint of its position
	askedAt   time.Time
	goneAt    time.Time // when a listing first showed that it has expired
}

// advance moves a shard on, as far as the last checkpoint allows.
func (l *link) advance(s *shard, saved map[string]Position) {
	v := l.latest.Load()
	p := &s.position
	if s.phase == finished {
		s.expire(v)
		return
	}
	if s.phase == waiting && s.inherit(v, saved) {
		s.phase = closing
		if !p.Cut {
			s.phase = reading
			l.start((&fetcher{link: l, shard: s, gate: s.gate, id: s.id, at: *p}).run)
		}
	}
	own, known := saved[s.id]
	unsaved := !known || own.Joining && !p.Joining
	if s.phase == closing {
		succeeded := p.Ended && (p.Succeeded || !v.has(s.id) || v.hasAllChildren(s.id) && holdWatermark(v.children[s.id], saved))
		if succeeded || !l.follow { // then every shard has held the watermark from the start
			s.join()
		}
		endSaved := own.Ended || p.Cut && own.Cut && own.Job == p.Job
		unsaved = len(v.children[s.id]) > 0 && !endSaved || own.Joining && !p.Joining
		if !unsaved && (succeeded || !l.follow) {
			s.phase = finished
			p.Succeeded = succeeded
		}
		if s.phase == finished && !l.follow && s.isGone(v) { // such a job lists the shards only once
			s.phase = forgotten
		}
	}
	s.wantsSave = s.wantsSave || unsaved && time.Since(s.askedAt) > askAgain
}

// isGone reports whether a shard has expired, with nothing left that the job could read again.
func (s *shard) isGone(v *view) bool {
	return s.position.Succeeded && !v.has(s.id) && s.position.Owed < v.horizon().Add(-trimMargin)
}

// expire forgets a finished shard once it has been gone for a while.
func (s *shard) expire(v *view) {
	switch {
	case !s.isGone(v):
		s.goneAt = time.Time{}
	case s.goneAt.IsZero():
		s.goneAt = v.listed
	case v.listed.Sub(s.goneAt) >= forgetAfter:
		s.phase = forgotten
	}
}

// inherit takes over what a checkpoint says of a shard's parents, and reports whether they are done with.
func (s *shard) inherit(v *view, saved map[string]Position) bool {
	p := &s.position
	// This worker's listing may lag behind the one that had the shard, and only a listing names its parents.
	if !v.has(s.id) && p.Sequence == "" && len(v.children[s.id]) == 0 && !v.hasExpired(s.id, *p) {
		return false
	}
	for _, id := range v.shards[s.id].parents {
		parent, known := saved[id]
		if id == "" || saved != nil && !known && !v.has(id) { // it expired before the job began
			continue
		}
		if p.Job != "" && parent.Job == p.Job {
			p.Until = min(p.Until, parent.Until)
			p.Cut = p.Cut || parent.Cut
		}
		if !parent.Ended && !p.Cut {
			return false
		}
		if v.has(id) && parent.Ended {
			p.Owed = max(p.Owed, parent.Owed)
		}
	}
	return true
}

func holdWatermark(shards []string, saved map[string]Position) bool {
	for _, id := range shards {
		if p, known := saved[id]; !known || p.Joining {
			return false
		}
	}
	return true
}

// join lets a shard's parents go. A shard that appears while the job runs may
// find its subtask's watermark already past its first records, so they stay until it has read those.
func (s *shard) join() {
	s.wantsSave = s.wantsSave || s.position.Joining
	s.position.Joining = false
}

// settle records what holds after a reply's records.
func (s *shard) settle(r reply) {
	p := &s.position
	p.Sequence = r.after.Sequence
	p.Part = r.after.Part
	p.Arrival = r.after.Arrival
	p.Owed = r.after.Owed // past any parts that were dropped
	p.Ended = r.ended
	p.Cut = r.cut
	s.caughtUp = r.caughtUp
	s.behind = r.behind
	if r.ended || r.cut {
		s.phase = closing
		s.caughtUp = false
		s.askedAt = time.Time{}
		s.behind = 0
	} else if r.caughtUp || p.Owed > s.appeared {
		s.join()
	}
}

// hasMore reports whether a shard is being read, and has not caught up.
func (s *shard) hasMore() bool { return s.phase == reading && !s.caughtUp }

// hasNews reports whether a shard needs a batch though it has no records.
func (s *shard) hasNews() bool {
	if s.phase >= finished {
		return s.phase != s.sentPhase
	}
	if s.wantsSave || s.saidMore && !s.hasMore() {
		return true
	}
	if s.caughtUp {
		period := jobs.Time(quietProgress.Milliseconds())
		return s.position.Owed/period != s.sent.Owed/period
	}
	return time.Since(s.sentAt) > pulse
}
