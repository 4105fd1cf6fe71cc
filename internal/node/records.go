package node

import (
	"context"
	"errors"
	"io/fs"
	"maps"
	"os"
	"strings"
	"sync"
	"time"

	"github.com/weir-io/weir/internal/cluster"
	"github.com/weir-io/weir/internal/fault"
	"github.com/weir-io/weir/internal/jobstore"
)

const (
	jobsPrefix = "jobs/"
	// recordBytes is the size beyond which a record is abridged, since one that etcd refused would leave a job's end unrecorded.
	recordBytes = cluster.MaxValue / 4
	// etcdTimeout outlasts an election of etcd's.
	etcdTimeout = 8 * time.Second
	// leaseWait is how long Acquire waits for a supervisor that keeps its lease a little beyond its job's end.
	leaseWait = 2 * time.Second
)

// records is the jobstore.Store of a cluster. It asks etcd at every read, and fetches only the records that have changed.
type records struct {
	member *cluster.Member
	home   jobstore.Home

	mu    sync.Mutex
	cache map[string]cachedRecord // by key
}

type cachedRecord struct {
	revision int64
	record   jobstore.Record
	err      error
}

func (s *records) Read(ctx context.Context, id string) (jobstore.Record, error) {
	all, err := s.list(ctx, jobsPrefix+id)
	for _, r := range all {
		if r.Status.ID == id {
			return r, nil
		}
	}
	if err == nil {
		err = fs.ErrNotExist
	}
	return jobstore.Record{}, err
}

func (s *records) List(ctx context.Context) ([]jobstore.Record, error) {
	return s.list(ctx, jobsPrefix)
}

func (s *records) list(ctx context.Context, prefix string) (all []jobstore.Record, unreadable error) {
	asking, cancel := context.WithTimeout(ctx, etcdTimeout)
	defer cancel()
	revisions, err := s.member.Revisions(asking, prefix)
	if err != nil {
		return nil, errOutOfTouch
	}
	s.mu.Lock()
	maps.DeleteFunc(s.cache, func(key string, _ cachedRecord) bool { return strings.HasPrefix(key, prefix) && revisions[key] == 0 })
	s.mu.Unlock()
	for key, revision := range revisions {
		switch c, err := s.fetch(ctx, key, revision); {
		case err != nil:
			return nil, errOutOfTouch
		case c.revision == 0: // it has just been deleted
		case c.err != nil:
			unreadable = errors.Join(unreadable, c.err)
		default:
			all = append(all, c.record.Clone())
		}
	}
	return all, unreadable
}

// fetch returns a record as it was at a revision, or later.
func (s *records) fetch(ctx context.Context, key string, revision int64) (cachedRecord, error) {
	s.mu.Lock()
	c := s.cache[key]
	s.mu.Unlock()
	if c.revision >= revision {
		return c, nil
	}
	ctx, cancel := context.WithTimeout(ctx, etcdTimeout)
	defer cancel()
	content, revision, err := s.member.Get(ctx, key)
	if err != nil {
		return c, err
	}
	id := strings.TrimPrefix(key, jobsPrefix)
	c.revision = revision
	c.record, c.err = jobstore.Decode(content, id, "the cluster's record of job "+id)
	s.mu.Lock()
	defer s.mu.Unlock()
	s.cache[key] = c
	return c, nil
}

func (s *records) Acquire(ctx context.Context, id string) (jobstore.Lease, error) {
	ctx, cancel := context.WithTimeout(ctx, etcdTimeout)
	defer cancel()
	waiting, stopWaiting := context.WithTimeout(ctx, leaseWait)
	defer stopWaiting()
	for {
		held, err := s.member.Acquire(ctx, id)
		if err == nil {
			return &lease{Lease: held, id: id, home: s.home}, nil
		} else if !errors.Is(err, cluster.ErrHeld) {
			return nil, errOutOfTouch
		}
		if _, free := s.member.Await(waiting, func(v cluster.View) bool { return v.Leases[id] == "" }); !free {
			return nil, jobstore.ErrHeld
		}
	}
}

// lease is the jobstore.Lease of a cluster's job.
type lease struct {
	*cluster.Lease
	id   string
	home jobstore.Home
}

func (l *lease) Write(r jobstore.Record) error {
	content, err := r.Encode(recordBytes)
	if err != nil {
		return err
	}
	return l.Put(l.Context(), jobsPrefix+l.id, content)
}

func (l *lease) Delete() error {
	if err := l.Lease.Delete(l.Context(), jobsPrefix+l.id); err != nil {
		return err
	}
	return os.RemoveAll(l.home.Folder(l.id))
}

func (l *lease) Release() {
	_ = os.RemoveAll(l.home.WorkDir("", l.id))
	l.Lease.Release()
}

var errOutOfTouch = fault.Unavailable.Wrap(errors.New("this node is out of touch with the cluster, which needs a majority of its voting nodes to be up and to reach each other"))
