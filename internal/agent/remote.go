package agent

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net/http"
	"time"

	"github.com/weir-io/weir/actors"
	"github.com/weir-io/weir/internal/cluster"
	"github.com/weir-io/weir/internal/launcher"
	"github.com/weir-io/weir/internal/wire"
)

// Route is the path on a node's peer port at which another node asks for a worker.
// The connection then carries that worker's commands and events, and closing it kills the worker.
const Route = "/workers"

const (
	protocol     = "weir-worker"
	startTimeout = 5 * time.Second
)

// request is the body of such a request.
type request struct {
	launcher.Spec
	// Node and Session are those of the supervisor.
	Node    string
	Session int64
}

// startRemote has another node start a worker.
func (a *Agent) startRemote(ctx context.Context, spec launcher.Spec, n cluster.Node) (*launcher.Worker, error) {
	life, end := a.Member.WhileAlive(a.ctx, n)
	defer context.AfterFunc(ctx, func() { end(context.Cause(ctx)) })()
	defer time.AfterFunc(startTimeout, func() { end(fmt.Errorf("it has not answered for %s", startTimeout)) }).Stop()
	view, _ := a.Member.View()
	conn, err := a.connect(life, n, request{spec, a.Member.ID(), view.Node(a.Member.ID()).Session})
	if err != nil {
		end(err)
		return nil, context.Cause(life)
	}
	context.AfterFunc(life, func() { conn.Close() })

	leaving := make(chan struct{})
	go func() {
		if _, left := a.Member.Await(life, func(v cluster.View) bool { return v.Node(n.ID).Leaving }); left {
			close(leaving)
		}
	}()
	w := launcher.NewWorker()
	w.Node = n.API
	w.Leaving = leaving
	w.Send = wire.Queued(wire.Sender[*wire.Command](conn))
	w.Kill = func() { end(errors.New("it was killed")) }
	go func() {
		death := receive(conn, w, spec)
		end(errors.New("the connection broke"))
		if death == nil {
			death = fmt.Errorf("the worker on node %s was lost: %w", n.API, context.Cause(life))
		}
		w.Exit(death)
	}()
	started, err := w.Next(context.Background()) // the end of its life ends this too
	w.PID = int(started.GetSpawned())
	if err != nil {
		return nil, err
	}
	return w, nil
}

func (a *Agent) connect(ctx context.Context, n cluster.Node, r request) (io.ReadWriteCloser, error) {
	body, _ := json.Marshal(r) // it has only strings and numbers
	request, err := http.NewRequestWithContext(ctx, http.MethodPost, "https://"+n.Peer+Route, bytes.NewReader(body))
	if err != nil {
		return nil, err
	}
	request.Header = http.Header{"Connection": {"Upgrade"}, "Upgrade": {protocol}}
	response, err := a.Transport.RoundTrip(request)
	if err != nil {
		return nil, err
	}
	if conn, ok := response.Body.(io.ReadWriteCloser); ok && response.StatusCode == http.StatusSwitchingProtocols {
		return conn, nil
	}
	defer response.Body.Close()
	reason, _ := io.ReadAll(io.LimitReader(response.Body, 1000))
	return nil, errors.New(string(bytes.TrimSpace(reason)))
}

// receive passes on what another node says of a worker. It returns why that has exited, or nil if the connection ends first.
func receive(conn io.Reader, w *launcher.Worker, spec launcher.Spec) (death error) {
	stdout := spec.Stdout()
	wire.Receive(conn, func(event *wire.Event) {
		switch e := event.Event.(type) {
		case *wire.Event_Printed:
			_, _ = stdout.Write(e.Printed)
		case *wire.Event_Logged:
			_, _ = spec.Log.Write(e.Logged)
		case *wire.Event_Died:
			death = w.ErrorOf(e.Died)
			w.Kill()
		default:
			w.Receive(event)
		}
	})
	return death
}

// ServeHTTP runs a worker for another node, and lasts as long as that does.
func (a *Agent) ServeHTTP(response http.ResponseWriter, r *http.Request) {
	var asked request
	if body, err := io.ReadAll(r.Body); err != nil || json.Unmarshal(body, &asked) != nil {
		http.Error(response, "the request is malformed", http.StatusBadRequest)
		return
	}
	waiting, cancel := context.WithTimeout(r.Context(), startTimeout/2) // this node's view may be a moment behind
	defer cancel()
	view, known := a.Member.Await(waiting, func(v cluster.View) bool { return asked.Session != 0 && v.Node(asked.Node).Session == asked.Session })
	if !known {
		http.Error(response, "it takes the supervisor's node for dead", http.StatusConflict)
		return
	}
	conn, buffered, err := http.NewResponseController(response).Hijack()
	if err != nil {
		return
	}
	defer conn.Close()
	fmt.Fprintf(conn, "HTTP/1.1 101 Switching Protocols\r\nConnection: Upgrade\r\nUpgrade: %s\r\n\r\n", protocol)
	life, end := a.Member.WhileAlive(a.ctx, view.Node(asked.Node))
	defer end(nil)
	context.AfterFunc(life, func() { conn.Close() })

	report := wire.Sender[*wire.Event](conn)
	asked.Stdout = func() io.Writer {
		return writerFunc(func(text []byte) { report(&wire.Event{Event: &wire.Event_Printed{Printed: text}}) })
	}
	asked.Log = writerFunc(func(text []byte) { report(&wire.Event{Event: &wire.Event_Logged{Logged: text}}) })
	w, err := a.startHere(asked.Spec)
	if err == nil {
		context.AfterFunc(life, w.Kill)
		report(&wire.Event{Event: &wire.Event_Spawned{Spawned: uint32(w.PID)}})
		go func() {
			wire.Receive(buffered, w.Send)
			end(nil)
		}()
		err = w.Forward(report)
	}
	died := launcher.FailureOf(err)
	if died == nil {
		died = actors.Failure(err).GetFailed()
	}
	report(&wire.Event{Event: &wire.Event_Died{Died: died}})
	// Closing with commands unread would reset the connection, and could take those last words with it.
	select {
	case <-life.Done():
	case <-time.After(time.Second):
	}
}

type writerFunc func([]byte)

func (f writerFunc) Write(text []byte) (int, error) {
	f(text)
	return len(text), nil
}
