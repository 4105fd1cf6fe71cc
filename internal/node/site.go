package node

import (
	"context"
	"errors"
	"fmt"
	"io"
	"slices"
	"strings"

	"github.com/weir-io/weir/internal/fault"
	"github.com/weir-io/weir/internal/stored"
	"github.com/weir-io/weir/savepoint/manifest"
	"github.com/weir-io/weir/savepoint/objstorage"
)

// site is where jobs are supervised: a Home, or a cluster as its leader has it.
type site interface {
	// lifetime ends when the jobs have passed to another supervisor.
	lifetime() context.Context
	// read fails with fs.ErrNotExist for a job that has no record.
	read(id string) (record, error)
	write(record) error
	forget(id string) error
	// records returns those that it can read, and what is wrong with the others.
	records() ([]record, error)

	// locate fills in a job's default folders, and returns that of the checkpoints.
	locate(*Settings) (objstorage.Location, error)
	// sign adds to a claim what shows that the site may make it.
	sign(*manifest.Claim)
	// cpus is the default parallelism, or 0 if that is for each attempt to find.
	cpus() int
	// startWorkers starts up to count, each on a host that has none of the job's others.
	// It returns at least one unless there are others.
	startWorkers(ctx context.Context, p posting, count int, others crew) (crew, error)

	// plugin returns how a job's workers are told of the plugin with a hash, or "" for none.
	plugin(id, hash string) string
	hasPlugin(ctx context.Context, id, hash string) bool
	// keepPlugin stores content that has this hash, for as long as prunePlugins spares it.
	keepPlugin(ctx context.Context, id, hash string, content io.Reader) error
	prunePlugins(id string, spared []string)
}

// posting is what a worker is started for.
type posting struct {
	job      string
	dir      string // of a local worker, unless that is the supervisor's
	settings Settings
	stdout   func() io.Writer // returns one for each worker
	log      io.Writer
}

// owner reports whether a job has a live supervisor at a site, and otherwise the token of its last, if it had one.
func owner(at site, id string) (dead string, live bool) {
	r, err := at.read(id)
	if live = err == nil && !r.Status.State.Ended(); live {
		return "", true
	}
	return r.Owner, false
}

// statuses returns the recorded status of every job that it can read, oldest first.
func statuses(at site) (jobs []Status, err error) {
	records, err := at.records()
	for _, r := range records {
		jobs = append(jobs, r.Status)
	}
	slices.SortFunc(jobs, func(a, b Status) int { return a.Started.Compare(b.Started) })
	return jobs, err
}

// find returns the job that has an id or a name, or else an id that begins so. A name
// stands for the live job that has it, if there is one. Where is the site, in words.
func find(at site, reference, where string) (Status, error) {
	all, err := statuses(at)
	for _, matches := range []func(Status) bool{
		func(s Status) bool { return s.ID == reference },
		func(s Status) bool { return s.Name == reference && !s.State.over() },
		func(s Status) bool { return s.Name == reference },
		func(s Status) bool { return reference != "" && strings.HasPrefix(s.ID, reference) },
	} {
		var found []string
		var job Status
		for _, s := range all {
			if matches(s) {
				found, job = append(found, s.ID), s
			}
		}
		if len(found) == 1 {
			return job, nil
		} else if len(found) > 1 {
			return job, fault.NotFound.Wrap(fmt.Errorf("%q fits %d jobs; give one of their ids: %s", reference, len(found), strings.Join(found, ", ")))
		}
	}
	if errors.Is(err, stored.ErrNewer) {
		return Status{}, fmt.Errorf("%q may be a job that this weir cannot read: %w", reference, err)
	}
	return Status{}, fault.NotFound.Wrap(errors.Join(fmt.Errorf("no job in %s has the id or name %q; \"weir list -a\" shows them", where, reference), err))
}
