package kinesis

import (
	"time"

	"github.com/weir-io/weir/jobs"
)

const (
	// heartbeatEvery is how often a shard with more records to come sends an empty batch, so that it is not taken for
	// idle.
	heartbeatEvery = 100 * time.Millisecond
	// checkpointRetry is how long a shard waits for a checkpoint that it requested before it requests another.
	checkpointRetry = 2 * time.Second
	// A shard with no new records reports its progress only this often, since each report makes it active again.
	quietProgress = time.Hour
	// A finished shard is forgotten once it has been gone for forgetAfter. By then no worker's listing still has it.
	forgetAfter = 5 * listEvery
	// Its records must also be older than the retention by trimMargin, since the service trims with some delay.
	trimMargin = time.Hour
)

// phase is where a shard is in its life. Readers learn of each other's shards
// only from checkpoints, so they may be in different processes.
type phase int

const (
	// waiting lasts until a checkpoint holds the end of each parent. All the parents' records have then passed every
	// operator, so none can come after a record of this shard.
	waiting phase = iota
	reading
	// closing lasts until a checkpoint holds the shard's end, and shows that its children hold back the watermark.
	// Until then this shard does that for them.
	closing
	// finished lasts until the shard has expired.
	finished
	forgotten
)

// shard is a reader's state for one split.
type shard struct {
	id       string
	position Position
	phase    phase
	appeared jobs.Time // when it was first listed; used only while it is joining
	caughtUp bool
	behind   time.Duration // as of its last reply
	gate     *gate

	sent            Position // the position in its last batch
	sentPhase       phase
	sentAt          time.Time
	saidMore        bool // its last batch promised more, so other splits may be waiting for it
	wantsCheckpoint bool // another shard waits for a checkpoint of its position
	askedAt         time.Time
	goneAt          time.Time // when a listing first showed that it has expired
}

// advance moves a shard through its phases, as far as the last checkpoint allows.
func (l *fetcherGroup) advance(s *shard, saved map[string]Position) {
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
			l.start((&fetcher{fetcherGroup: l, shard: s, gate: s.gate, id: s.id, at: *p}).run)
		}
	}
	own, known := saved[s.id]
	unsaved := !known || own.Joining && !p.Joining
	if s.phase == closing {
		succeeded := p.Ended && (p.Succeeded || !v.has(s.id) || v.hasAllChildren(s.id) && holdWatermark(v.children[s.id], saved))
		if succeeded || !l.follow { // without following, every shard has held back the watermark from the start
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
	s.wantsCheckpoint = s.wantsCheckpoint || unsaved && time.Since(s.askedAt) > checkpointRetry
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

// inherit updates a shard's position from what a checkpoint says about its parents. It reports whether the shard may
// start.
func (s *shard) inherit(v *view, saved map[string]Position) bool {
	p := &s.position
	// Only a listing names a shard's parents, and this worker's listing may not have the shard yet.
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

// join ends a shard's joining, so that its parents can finish. A shard that appears while the job runs may find its
// subtask's watermark already past its first records. So its parents hold back the watermark until it has read those.
func (s *shard) join() {
	s.wantsCheckpoint = s.wantsCheckpoint || s.position.Joining
	s.position.Joining = false
}

// finishReply updates a shard after all the records of a reply have been delivered.
func (s *shard) finishReply(r reply) {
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

// needsBatch reports whether a shard must send a batch even though it has no records.
func (s *shard) needsBatch() bool {
	if s.phase >= finished {
		return s.phase != s.sentPhase
	}
	if s.wantsCheckpoint || s.saidMore && !s.hasMore() {
		return true
	}
	if s.caughtUp {
		period := jobs.Time(quietProgress.Milliseconds())
		return s.position.Owed/period != s.sent.Owed/period
	}
	return time.Since(s.sentAt) > heartbeatEvery
}
