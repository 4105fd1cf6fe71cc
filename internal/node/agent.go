package node

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"net/http"
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"time"

	"github.com/weir-io/weir/actors"
	"github.com/weir-io/weir/internal/wire"
)

const (
	workersFolder  = "workers"
	workersRoute   = "/workers"
	workerProtocol = "weir-worker"
	pingPause      = 500 * time.Millisecond
)

// agent runs one worker on this node for the leader, and passes on what the two say.
type agent struct {
	host   *Host
	worker *process
	report func(*wire.Event)
	folder string // holds the worker's working state
}

// serveWorker lasts as long as the worker does.
func (h *Host) serveWorker(w http.ResponseWriter, r *http.Request) {
	term, _ := strconv.ParseInt(r.FormValue("term"), 10, 64)
	if view, _ := h.member.View(); term < view.Term || !h.enlist() {
		w.WriteHeader(http.StatusConflict)
		fmt.Fprint(w, "it is stopping, or has heard of a later leader")
		return
	}
	defer h.agents.Done()
	conn, buffered, err := http.NewResponseController(w).Hijack()
	if err != nil {
		return
	}
	defer conn.Close()
	fmt.Fprintf(conn, "HTTP/1.1 101 Switching Protocols\r\nConnection: Upgrade\r\nUpgrade: %s\r\n\r\n", workerProtocol)
	a := &agent{host: h, report: wire.Sender[*wire.Event](conn)}
	name := r.FormValue("job") + "-" + newID()[:8]
	a.folder = filepath.Join(cmp.Or(r.FormValue("work-dir"), h.workers()), name)
	if link := filepath.Join(h.workers(), name); link != a.folder { // for clearWorkers, should the node be killed
		_, _ = os.MkdirAll(h.workers(), 0o700), os.Symlink(a.folder, link)
		defer os.Remove(link)
	}
	defer os.RemoveAll(a.folder)
	if err = a.start(r.FormValue("dir"), r.FormValue("debug") == "true"); err == nil {
		ctx, end := context.WithCancel(h.ctx)
		defer end()
		context.AfterFunc(ctx, func() { a.worker.kill(); conn.Close() })
		go func() { defer end(); a.ping(ctx, term) }()
		go func() {
			defer end()
			wire.Receive(buffered, func(c *wire.Command) { a.pass(ctx, c) })
		}()
		for event := range a.worker.events {
			a.report(event)
		}
		err = a.worker.death
	}
	a.report(&wire.Event{Event: &wire.Event_Died{Died: actors.Failure(err).GetFailed()}})
	// Closing with commands unread would reset the connection, and could take those last words with it.
	_ = conn.SetReadDeadline(time.Now().Add(time.Second))
	_, _ = io.Copy(io.Discard, conn)
}

// workers is the default folder of working state. It has a link to any that is elsewhere.
func (h *Host) workers() string { return filepath.Join(h.config.DataDir, workersFolder) }

// clearWorkers deletes the working state that the node's last run has left.
func (h *Host) clearWorkers() {
	entries, _ := os.ReadDir(h.workers())
	for _, entry := range entries {
		if elsewhere, err := os.Readlink(filepath.Join(h.workers(), entry.Name())); err == nil && filepath.Base(elsewhere) == entry.Name() {
			_ = os.RemoveAll(elsewhere)
		}
		_ = os.RemoveAll(filepath.Join(h.workers(), entry.Name()))
	}
}

// start runs the worker in the folder that the job was started from. Where that is missing it gets one
// that is gone, so that a relative path fails, and does not scatter the job's files over its nodes.
func (a *agent) start(dir string, debug bool) (err error) {
	if info, err := os.Stat(dir); err != nil || !info.IsDir() {
		dir = filepath.Join(a.folder, "nowhere")
		if err := os.MkdirAll(dir, 0o700); err != nil {
			return err
		}
		defer os.Remove(dir)
	}
	started := make(chan struct{})
	defer close(started)
	printed := writerFunc(func(text []byte) { <-started; a.report(&wire.Event{Event: &wire.Event_Printed{Printed: text}}) })
	logged := writerFunc(func(text []byte) { <-started; a.report(&wire.Event{Event: &wire.Event_Logged{Logged: text}}) })
	if a.worker, err = startProcess(dir, debug, printed, logged); err != nil {
		return err
	}
	a.report(&wire.Event{Event: &wire.Event_Spawned{Spawned: uint32(a.worker.pid)}})
	a.worker.progress.Store(new(func(p *wire.Progress) { a.report(&wire.Event{Event: &wire.Event_Progress{Progress: p}}) }))
	return nil
}

type writerFunc func([]byte)

func (f writerFunc) Write(text []byte) (int, error) {
	f(text)
	return len(text), nil
}

// ping keeps the worker alive while the node is in touch with the cluster. It returns once a later leader is known.
func (a *agent) ping(ctx context.Context, term int64) {
	for first := true; ; first = false {
		view, changed := a.host.member.View()
		if view.Term > term {
			return
		}
		if first || a.host.member.InTouch() {
			a.worker.send(&wire.Command{Command: &wire.Command_Ping{Ping: new(wire.Empty)}})
		}
		select {
		case <-changed:
		case <-time.After(pingPause):
		case <-ctx.Done():
			return
		}
	}
}

// pass fills in what only this node knows.
func (a *agent) pass(ctx context.Context, command *wire.Command) {
	switch c := command.Command.(type) {
	case *wire.Command_Declare:
		var err error
		if hash, ok := strings.CutPrefix(c.Declare.Plugin, ByHash); ok {
			c.Declare.Plugin, err = a.host.shelf.fetch(ctx, hash)
		} else if c.Declare.Plugin != "" {
			err = errors.New("a cluster runs only plugins that were uploaded")
		}
		if err != nil {
			a.report(actors.Failure(err))
			return
		}
	case *wire.Command_Listen:
		c.Listen = a.host.listen
	case *wire.Command_ListSplits:
		c.ListSplits.WorkDir, c.ListSplits.CheckStorage = a.folder, true
	case *wire.Command_Deploy:
		c.Deploy.WorkDir, c.Deploy.CheckStorage = a.folder, true
	}
	a.worker.send(command)
}
