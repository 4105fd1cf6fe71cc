package node

import (
	"maps"
	"slices"
	"time"

	"github.com/weir-io/weir/internal/wire"
)

// snapshotsKept is how many checkpoints and savepoints an Activity remembers.
const snapshotsKept = 50

// Detail is all that is known of a job, but for its History.
type Detail struct {
	Status
	Activity
}

// Activity is what a job has lately been doing.
type Activity struct {
	KeyGroups int `json:"key_groups"`
	// Entered is when the job last came into each state.
	Entered map[State]time.Time `json:"entered"`
	// Vertices are those of its last attempt, each after its inputs.
	Vertices []Vertex `json:"vertices"`
	// Snapshots are its last checkpoints, with those that savepoints were made of, oldest first.
	Snapshots []Snapshot `json:"snapshots"`
	// Restored is what it last began from, and Restores counts such beginnings.
	Restored *Restored `json:"restored"`
	Restores int       `json:"restores"`
}

// Vertex is operators that are fused. Its counts are the attempt's, and cover only what passes between vertices.
type Vertex struct {
	// UID is that of its first operator, if that has one.
	UID         string   `json:"uid"`
	Operators   []string `json:"operators"`
	Parallelism int      `json:"parallelism"`
	// Inputs are indexes of vertices.
	Inputs     []uint32 `json:"inputs"`
	RecordsIn  uint64   `json:"records_in"`
	RecordsOut uint64   `json:"records_out"`
	// Bytes count only what has crossed between workers.
	BytesIn  uint64 `json:"bytes_in"`
	BytesOut uint64 `json:"bytes_out"`
}

// Snapshot is a checkpoint that was begun. It is under way until Ended is set, and then complete unless it has an Error.
type Snapshot struct {
	ID uint64 `json:"id"`
	// Format is "canonical" or "native" for a savepoint, and otherwise "".
	Format string `json:"format"`
	// Stop says that the attempt was to end with it.
	Stop         bool      `json:"stop"`
	Began        time.Time `json:"began"`
	Ended        time.Time `json:"ended,omitzero"`
	Subtasks     int       `json:"subtasks"`
	Acknowledged int       `json:"acknowledged"`
	// Bytes is all that it refers to, and NewBytes what it wrote.
	Bytes    uint64 `json:"bytes"`
	NewBytes uint64 `json:"new_bytes"`
	Path     string `json:"path"`
	Error    string `json:"error"`
}

// Restored is a snapshot that a job began from.
type Restored struct {
	ID        uint64    `json:"id"`
	Time      time.Time `json:"time"`
	Savepoint bool      `json:"savepoint"`
	Path      string    `json:"path"`
}

func (a Activity) clone() Activity {
	a.Entered, a.Vertices, a.Snapshots = maps.Clone(a.Entered), append([]Vertex{}, a.Vertices...), append([]Snapshot{}, a.Snapshots...)
	return a
}

func (a *Activity) enter(state State) {
	if a.Entered == nil {
		a.Entered = map[State]time.Time{}
	}
	a.Entered[state] = time.Now().UTC()
}

func (a *Activity) showGraph(declared *wire.Declared) {
	a.Vertices = nil
	for _, v := range declared.Vertices {
		a.Vertices = append(a.Vertices, Vertex{UID: v.Uid, Operators: v.Names, Parallelism: int(v.Parallelism), Inputs: append([]uint32{}, v.Inputs...)})
	}
}

// showProgress adds up the last word of each worker.
func (a *Activity) showProgress(s *Status, workers []*wire.Progress) {
	s.RecordsIn, s.RecordsSkipped, s.RecordsLate = 0, 0, 0
	for _, p := range workers {
		s.RecordsIn, s.RecordsSkipped, s.RecordsLate = s.RecordsIn+p.GetRecordsIn(), s.RecordsSkipped+p.GetRecordsSkipped(), s.RecordsLate+p.GetRecordsLate()
	}
	for i := range a.Vertices {
		v := &a.Vertices[i]
		v.RecordsIn, v.RecordsOut, v.BytesIn, v.BytesOut = 0, 0, 0, 0
		for _, p := range workers {
			if all := p.GetTraffic(); i < len(all) {
				v.RecordsIn, v.RecordsOut = v.RecordsIn+all[i].RecordsIn, v.RecordsOut+all[i].RecordsOut
				v.BytesIn, v.BytesOut = v.BytesIn+all[i].BytesIn, v.BytesOut+all[i].BytesOut
			}
		}
	}
}

func (a *Activity) begin(s Snapshot) {
	a.Snapshots = append(a.Snapshots[max(len(a.Snapshots)+1-snapshotsKept, 0):], s)
}

// change changes a snapshot, if it is remembered.
func (a *Activity) change(id uint64, change func(*Snapshot)) {
	if i := slices.IndexFunc(a.Snapshots, func(s Snapshot) bool { return s.ID == id }); i >= 0 {
		change(&a.Snapshots[i])
	}
}

// interrupt ends a snapshot that its attempt did not live to finish.
func (a *Activity) interrupt() {
	if n := len(a.Snapshots); n > 0 && a.Snapshots[n-1].Ended.IsZero() {
		a.Snapshots[n-1].Ended, a.Snapshots[n-1].Error = time.Now().UTC(), "its attempt ended first"
	}
}
