package node

import (
	"context"
	"slices"
	"time"

	"github.com/weir-io/weir/internal/wire"
	"github.com/weir-io/weir/savepoint/manifest"
	"github.com/weir-io/weir/savepoint/objstorage"
)

// History is what "weir history" says of a job, oldest first. Scripts depend on its JSON.
type History struct {
	Versions   []Version   `json:"versions"`
	Savepoints []Savepoint `json:"savepoints"`
}

// A history forgets what lies beyond these, and the job deletes the plugins of all but its last versions.
const (
	versionsKept   = 100
	pluginsKept    = 20
	savepointsKept = 1000
)

// Cause is how a version came about.
type Cause string

// A run that resumes a job counts as ByResume, and makes a version only if its command line changes something.
const (
	byRun      Cause = "run"
	ByResume   Cause = "resume"
	ByUpgrade  Cause = "upgrade"
	ByRollback Cause = "rollback"
	ByRescale  Cause = "rescale"
)

// Standing is what has become of a version.
type Standing string

// One version at a time is current.
const (
	onTrial    Standing = "on_probation"
	current    Standing = "current"
	replaced   Standing = "replaced"
	rolledBack Standing = "rolled_back"
)

// Version is code, arguments and settings that a job has run.
type Version struct {
	Number   uint32    `json:"number"`
	Time     time.Time `json:"time"`
	Cause    Cause     `json:"cause"`
	Standing Standing  `json:"standing"`
	// Error is why it was rolled back.
	Error string `json:"error,omitempty"`

	Job string `json:"job"`
	// Plugin is the job's own copy, for as long as it keeps that.
	Plugin string   `json:"plugin,omitempty"`
	Entry  string   `json:"entry,omitempty"`
	Args   []string `json:"args"`
	// ArgsDropped says that a cluster's record had no room for them.
	ArgsDropped bool   `json:"args_dropped,omitempty"`
	Parallelism int    `json:"parallelism"`
	Backend     string `json:"backend"`
	// From is the snapshot that it began with, or "".
	From string `json:"from"`
	// End is the savepoint that it took for its successor, if it was running then.
	End string `json:"end,omitempty"`
	// Staging says that its sinks may hold unpublished output: it is running, or was cut short.
	Staging bool `json:"staging,omitempty"`
}

// Savepoint is one that a job has taken.
type Savepoint struct {
	Path    string    `json:"path"`
	Time    time.Time `json:"time"`
	Version uint32    `json:"version"`
}

func (h History) clone() History {
	return History{append([]Version{}, h.Versions...), append([]Savepoint{}, h.Savepoints...)}
}

// nextNumber returns one that neither the history nor the ledger has seen.
func (h History) nextNumber(last *wire.Version) uint32 {
	number := last.GetNumber()
	for _, v := range h.Versions {
		number = max(number, v.Number)
	}
	return number + 1
}

func (h *History) add(v *version, cause Cause, from string) {
	if !slices.ContainsFunc(h.Versions, func(known Version) bool { return known.Number == v.Number }) {
		if len(h.Versions) >= versionsKept { // a cluster keeps only the plugins that some history names
			oldest := slices.IndexFunc(h.Versions, func(v Version) bool { return v.Standing != current })
			h.Versions = slices.Delete(h.Versions, oldest, oldest+1)
		}
		h.Versions = append(h.Versions, Version{
			Number: v.Number, Time: time.Now().UTC(), Cause: cause, Standing: onTrial, Job: v.Job, Plugin: v.file, Entry: v.Entry,
			Args: append([]string{}, v.Args...), Parallelism: v.parallelism(), Backend: v.Backend, From: from,
		})
	}
}

// learn takes the ledger's word for a version, which may have been made from another home.
func (h *History) learn(v *version) {
	h.add(v, ByResume, "")
	known := &h.Versions[slices.IndexFunc(h.Versions, func(known Version) bool { return known.Number == v.Number })]
	known.Job, known.Plugin, known.Entry, known.Args, known.ArgsDropped = v.Job, v.file, v.Entry, append([]string{}, v.Args...), false
}

func (h *History) endCurrent(savepoint string) {
	for i, v := range h.Versions {
		if v.Standing == current {
			h.Versions[i].End = savepoint
		}
	}
}

// settle makes a version the current one. Any other that was on probation has failed it, for the cause given.
func (h *History) settle(number uint32, cause string) {
	for i := range h.Versions {
		switch v := &h.Versions[i]; {
		case v.Number == number:
			v.Standing, v.Error, v.End = current, "", ""
		case v.Standing == current:
			v.Standing = replaced
		case v.Standing == onTrial:
			v.Standing, v.Error = rolledBack, cause
		}
	}
}

// history asks the ledger how an upgrade ended, if the job's supervisor died during it.
func (r record) history(ctx context.Context) (History, error) {
	if r.History = r.History.clone(); !r.Status.State.Ended() || !slices.ContainsFunc(r.History.Versions, func(v Version) bool { return v.Standing == onTrial }) {
		return r.History, nil
	}
	folder, err := objstorage.Parse(r.Status.Checkpoints)
	if err != nil {
		return History{}, err
	}
	ledger, err := manifest.Acquire(ctx, folder, manifest.Claim{ReadOnly: true})
	if err != nil {
		return History{}, err
	}
	r.History.settle(ledger.Launch().GetVersion().GetNumber(), r.Status.Error)
	return r.History, nil
}
