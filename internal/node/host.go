package node

import (
	"cmp"
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"log"
	"net/http"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/weir-io/weir/internal/cluster"
	"github.com/weir-io/weir/internal/fault"
	"github.com/weir-io/weir/internal/wire"
	"github.com/weir-io/weir/savepoint/objstorage"
)

const (
	storageTimeout = 15 * time.Second
	// A node that has been cut short waits no longer for its jobs, which a folder that hangs can hold for ever.
	cutShortTimeout = 3 * time.Second
	// An idle voter that stops waits so long to hear whether the leader is stopping too.
	leaveTimeout = 2 * time.Second
)

// HostConfig describes one node of a cluster.
type HostConfig struct {
	// Build, Cleared and CheckStorage are filled in.
	cluster.Config
	// FirstWorkerPort and LastWorkerPort are 0 for any.
	FirstWorkerPort, LastWorkerPort int
	// BuiltIn names this weir's built-in jobs, and CheckPlugin says why it could not load a file.
	BuiltIn     []string
	CheckPlugin func(file string) error
}

// Host is one node of a cluster. It runs workers for the leader, and while it leads it supervises every job.
type Host struct {
	config    HostConfig
	home      Home // logs and scratch files of the jobs that it has supervised
	storage   objstorage.Location
	shelf     *shelf
	member    *cluster.Member
	secure    *tls.Config
	transport *http.Transport
	listen    *wire.Listen
	server    *http.Server
	started   time.Time

	ctx     context.Context // ends when what has not been handed over is cut short
	cancel  context.CancelFunc
	closing chan struct{}
	led     chan struct{} // closed once it will lead no more
	failed  chan error
	agents  sync.WaitGroup

	mu         sync.Mutex
	supervisor *Supervisor   // while it leads
	changed    chan struct{} // closed when that is replaced
	term       int64         // the last that a request was passed on in
	termOver   chan struct{}
}

// StartHost returns once the node is a member of its cluster. Call Serve, and in the end Close.
func StartHost(ctx context.Context, c HostConfig) (_ *Host, err error) {
	h := &Host{config: c, home: Home(c.DataDir), closing: make(chan struct{}), led: make(chan struct{}), failed: make(chan error, 1), changed: make(chan struct{})}
	if h.storage, err = objstorage.Parse(c.Storage); err != nil {
		return nil, fault.Usage.Wrap(fmt.Errorf("--storage is wrong: %w", err))
	}
	if c.Build, err = Build(); err != nil {
		return nil, err
	}
	c.Storage, c.CheckStorage = h.storage.String(), h.checkStorage
	plugins, scratch := filepath.Join(c.DataDir, pluginsFolder), []string{h.home.Cache(), h.home.workDir(Settings{}, "")}
	c.Cleared = append([]string{h.workers(), h.home.file("", ""), plugins}, scratch...)
	if h.member, err = cluster.Start(ctx, c.Config); err != nil {
		return nil, err
	}
	keys := h.member.Credentials()
	if h.secure, err = keys.TLS(); err != nil {
		h.member.Close()
		return nil, err
	}
	h.transport = &http.Transport{TLSClientConfig: h.secure}
	h.listen = &wire.Listen{
		Host: c.Host, AdvertisedHost: cmp.Or(c.Advertise, c.Host), FirstPort: uint32(c.FirstWorkerPort), LastPort: uint32(c.LastWorkerPort),
		Authority: keys.Authority, Certificate: keys.Certificate, Key: keys.Key,
	}
	h.shelf = &shelf{stored: h.blobs(h.member.ClusterID(), "plugins"), cache: plugins, reserved: map[string]time.Time{}}
	h.clearWorkers()
	for _, leftover := range scratch {
		_ = os.RemoveAll(leftover)
	}
	h.ctx, h.cancel = context.WithCancel(context.Background())
	h.started = time.Now()
	return h, nil
}

// blobs returns a folder of the cluster's own. Several clusters may share one storage.
func (h *Host) blobs(clusterID, name string) objstorage.Blobs {
	return objstorage.Blobs{Folder: h.storage.Join("_clusters").Join(clusterID).Join(name)}
}

// checkStorage makes sure that the node can write to the very storage that the first node has marked.
func (h *Host) checkStorage(ctx context.Context, clusterID string, founding bool) (err error) {
	ctx, cancel := context.WithTimeout(ctx, storageTimeout)
	defer cancel()
	const mark = "cluster"
	folder := h.blobs(clusterID, "")
	if founding {
		err = folder.Put(ctx, mark, strings.NewReader(clusterID+"\n"))
	} else if err = folder.Has(ctx, mark); errors.Is(err, fs.ErrNotExist) {
		err = fmt.Errorf("the cluster's mark, %s, is not there, so this is not the storage that its other nodes see; "+
			"use a bucket, or a folder that every host has mounted", folder.Folder.Join(mark))
	}
	if err == nil {
		err = folder.CheckFencing(ctx)
	}
	if err != nil {
		return fault.Refused.Wrap(fmt.Errorf("this node cannot use the storage %s: %w", h.storage, err))
	}
	return nil
}

// TLS returns the settings for dialling other nodes.
func (h *Host) TLS() *tls.Config { return h.secure }

// Serve begins to run workers and to stand for leader. Forwarded handles the requests that other nodes pass on.
func (h *Host) Serve(forwarded http.Handler) {
	mux := http.NewServeMux()
	mux.HandleFunc("POST "+workersRoute, h.serveWorker)
	mux.Handle("/", forwarded)
	h.server = &http.Server{Handler: mux, ReadHeaderTimeout: 10 * time.Second, IdleTimeout: 2 * time.Minute, ErrorLog: log.New(io.Discard, "", 0)}
	go func() { _ = h.server.Serve(h.member.Peers()) }()
	go func() {
		defer close(h.led)
		h.fail(h.leadUntilClosed())
	}()
	go func() {
		select {
		case err := <-h.member.Failed():
			h.fail(err)
		case <-h.ctx.Done():
		}
	}()
}

// Failed yields an error if the node cannot go on.
func (h *Host) Failed() <-chan error { return h.failed }

func (h *Host) fail(err error) {
	if err != nil {
		select {
		case h.failed <- err:
		default:
		}
	}
}

func (h *Host) leadUntilClosed() error {
	standing, withdraw := context.WithCancel(h.ctx)
	defer withdraw()
	go func() {
		<-h.closing
		withdraw()
	}()
	for {
		term, err := h.member.Lead(standing)
		if err != nil {
			return nil //nolint:nilerr // the node is closing, or Failed has the cause
		}
		if err := h.lead(term); err != nil && !errors.Is(err, cluster.ErrDeposed) {
			return err
		}
	}
}

// lead supervises the cluster's jobs for one term.
func (h *Host) lead(term *cluster.Term) error {
	defer term.Resign()
	defer context.AfterFunc(h.ctx, term.Resign)()
	l, err := newLeader(h, term)
	if err != nil {
		return err
	}
	s := newSupervisor(h.home, l, h.config.CheckPlugin)
	if err = s.takeOver(h.runnable); err == nil {
		h.config.Log("this node leads the cluster")
		h.install(s)
		select {
		case <-term.Context().Done():
			h.config.Log("this node no longer leads the cluster")
		case <-h.closing:
		}
		h.install(nil)
	} else {
		term.Resign()
	}
	s.letGo(term.Context())
	return err
}

func (h *Host) install(s *Supervisor) {
	h.mu.Lock()
	defer h.mu.Unlock()
	close(h.changed)
	h.supervisor, h.changed = s, make(chan struct{})
}

// runnable says why this build cannot run a version that another may have begun.
func (h *Host) runnable(ctx context.Context, v *version) error {
	if v.Plugin != "" {
		return h.loadable(ctx, v.Plugin)
	}
	if !slices.Contains(h.config.BuiltIn, v.Job) {
		return unloadable{fmt.Errorf("this weir has no built-in job %q; build its code as a plugin", v.Job)}
	}
	return nil
}

func (h *Host) loadable(ctx context.Context, hash string) error {
	file, err := h.shelf.fetch(ctx, hash)
	if err != nil {
		return err
	}
	if err := h.config.CheckPlugin(file); err != nil {
		return unloadable{aboutPlugin(err, file)}
	}
	return nil
}

// enlist reports whether the node takes another worker.
func (h *Host) enlist() bool {
	h.mu.Lock()
	defer h.mu.Unlock()
	select {
	case <-h.closing:
		return false
	default:
		h.agents.Add(1)
		return true
	}
}

// Close hands the node's work over to the others, until ctx ends, and leaves the cluster. The node stays known to it.
func (h *Host) Close(ctx context.Context) {
	defer context.AfterFunc(ctx, h.cancel)()
	h.mu.Lock()
	close(h.closing)
	h.mu.Unlock()
	left, idle := make(chan struct{}), make(chan struct{})
	go func() {
		defer close(left)
		_ = h.member.Leave(h.ctx) // with no quorum, the term and the workers end by themselves
	}()
	go func() {
		defer close(idle)
		<-h.led
		h.agents.Wait()
	}()
	select {
	case <-idle:
		h.outstayLeader(left)
	case <-h.ctx.Done():
		select {
		case <-idle:
		case <-time.After(cutShortTimeout):
		}
	}
	h.cancel()
	stopping, cancel := context.WithTimeout(context.Background(), time.Second)
	defer cancel()
	_ = h.server.Shutdown(stopping)
	h.member.Close()
}

// outstayLeader keeps the node's vote for a leader that is stopping too, whose last checkpoints need a quorum.
func (h *Host) outstayLeader(left <-chan struct{}) {
	view, _ := h.member.View()
	if !slices.ContainsFunc(view.Nodes, func(n cluster.Node) bool { return n.ID == h.member.ID() && n.Voter }) {
		return
	}
	select {
	case <-left:
	case <-time.After(leaveTimeout):
		return
	}
	for h.ctx.Err() == nil && h.member.InTouch() {
		view, changed := h.member.View()
		if leader, _ := view.Leader(); !leader.Leaving || leader.ID == h.member.ID() {
			return
		}
		select {
		case <-changed:
		case <-time.After(recruitPause):
		}
	}
}
