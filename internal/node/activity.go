package node

import (
	"maps"
	"slices"
	"time"
)

// An Activity remembers so much.
const (
	snapshotsKept = 50
	failuresKept  = 20
	causeBytes    = 8 << 10
)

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
	// Failures are its last, oldest first.
	Failures []Failure `json:"failures"`
	Metrics  []Metric  `json:"metrics"`

	attempt *attempt // while one runs
}

// Failure is why an attempt ended.
type Failure struct {
	Time  time.Time `json:"time"`
	Cause string    `json:"cause"`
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
	// Alignment is the longest that a subtask took from the barrier's first arrival to its snapshot.
	Alignment time.Duration `json:"alignment_ns"`
	// Bytes is all that it refers to, and NewBytes what it wrote.
	Bytes    uint64 `json:"bytes"`
	NewBytes uint64 `json:"new_bytes"`
	Path     string `json:"path"`
	Error    string `json:"error"`
	// Retained says that the job still keeps the checkpoint.
	Retained bool `json:"retained,omitempty"`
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
	a.Failures, a.Metrics, a.attempt = append([]Failure{}, a.Failures...), append([]Metric{}, a.Metrics...), nil
	return a
}

// stored leaves out what would be stale, and could be large.
func (a Activity) stored() Activity {
	a.Vertices = atRest(a.Vertices)
	return a.clone()
}

func (a *Activity) enter(state State) {
	if a.Entered == nil {
		a.Entered = map[State]time.Time{}
	}
	a.Entered[state] = time.Now().UTC()
}

func (a *Activity) fail(cause string) {
	a.Failures = append(a.Failures[max(len(a.Failures)+1-failuresKept, 0):], Failure{time.Now().UTC(), cause[:min(len(cause), causeBytes)]})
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

// retain marks the checkpoints that the job keeps, and no others.
func (a *Activity) retain(ids []uint64) {
	for i := range a.Snapshots {
		a.Snapshots[i].Retained = slices.Contains(ids, a.Snapshots[i].ID)
	}
}

// interrupt notes the end of an attempt, and of any snapshot that it did not live to finish.
func (a *Activity) interrupt() {
	a.Vertices, a.attempt = atRest(a.Vertices), nil
	if n := len(a.Snapshots); n > 0 && a.Snapshots[n-1].Ended.IsZero() {
		a.Snapshots[n-1].Ended, a.Snapshots[n-1].Error = time.Now().UTC(), "its attempt ended first"
	}
}
