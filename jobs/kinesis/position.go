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
	// Owed is a lower bound for the arrival time of every record that the job has not read yet. If the stream's
	// retention no longer reaches back to it, records may have been lost.
	Owed jobs.Time

	// Joining says that the shard appeared while the job ran, and that its parents still hold back the watermark for
	// it.
	Joining bool
	// Ended says that the shard is closed and all of it has been read.
	Ended bool
	// Succeeded says that the shard has ended, and that a checkpoint has positions for its children.
	Succeeded bool

	// Job and Until are set by a job that does not follow: its id, and the time at which its input ends. Cut says that
	// reading reached Until before the shard's own end.
	Job   string
	Until jobs.Time
	Cut   bool
}

// covers reports whether a record has been read.
func (p Position) covers(r Record) bool {
	// Sequence numbers are decimal, with no leading zero.
	return cmp.Or(cmp.Compare(len(r.Sequence), len(p.Sequence)), cmp.Compare(r.Sequence, p.Sequence), cmp.Compare(r.Part, p.Part)) <= 0
}

func (p *Position) advance(r Record) {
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

// offset returns a hash of id, with as many bits as weir carries with a record to name it in errors. A running count
// would not do, since it would name another record once the shard's oldest had been trimmed.
func (r Record) offset() int64 {
	const bits = 44
	digest := fnv.New64a()
	digest.Write([]byte(r.id()))
	sum := digest.Sum64()
	return int64((sum ^ sum>>bits) & (1<<bits - 1))
}
