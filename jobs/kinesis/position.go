package kinesis

import (
	"cmp"
	"hash/fnv"
	"strconv"

	"github.com/weir-io/weir/jobs"
)

// Position is how far a shard has been read. Snapshots store it. Its times are by the service's clock.
type Position struct {
	// Created is when the stream was made, which tells it from another of its name.
	Created jobs.Time
	// From is the time that reading began at, or 0 for the shard's oldest record.
	From jobs.Time
	// Sequence, Part and Arrival are those of the last record read, if there is one.
	Sequence string
	Part     int
	Arrival  jobs.Time
	// Owed is a time before which no record arrived that the job has yet to read.
	// Once the stream no longer retains that time, records may have been lost.
	Owed jobs.Time

	// Joining says that the shard appeared while the job ran, and that its parents still hold the watermark for it.
	Joining bool
	// Ended says that the shard is closed and all of it has been read.
	Ended bool
	// Succeeded says that it has ended, and that a checkpoint has positions for its children.
	Succeeded bool

	// Job is the id of a job that does not follow, and Until is where its input
	// ends. Cut says that it has come to that, before the shard's own end.
	Job   string
	Until jobs.Time
	Cut   bool
}

// covers reports whether a record has been read.
func (p Position) covers(r Record) bool {
	// Sequence numbers are decimal, with no leading zero.
	return cmp.Or(cmp.Compare(len(r.Sequence), len(p.Sequence)), cmp.Compare(r.Sequence, p.Sequence), cmp.Compare(r.Part, p.Part)) <= 0
}

func (p *Position) pass(r Record) {
	p.Sequence = r.Sequence
	p.Part = r.Part
	p.Arrival = r.Time
	p.Owed = max(p.Owed, r.Time)
}

// id names a record within its shard.
func (r Record) id() string {
	if r.Part == 0 {
		return r.Sequence
	}
	return r.Sequence + "." + strconv.Itoa(r.Part)
}

// offset is a digest of id, as wide as weir can trace through a job. A count
// would name another record once the shard's oldest had been trimmed.
func (r Record) offset() int64 {
	const bits = 44
	digest := fnv.New64a()
	digest.Write([]byte(r.id()))
	sum := digest.Sum64()
	return int64((sum ^ sum>>bits) & (1<<bits - 1))
}
