// Package api is the REST API of a supervisor, and its client. It is part of the
// engine and offered to no other program.
//
//	GET  /v1/weir/jobs/{id}            node.Status
//	POST /v1/weir/jobs/{id}/savepoint  node.SavepointRequest, answered by {"path"} when it is done
//	POST /v1/weir/jobs/{id}/upgrade    node.UpgradeRequest, answered by lines of {"note"}, and then {"result"} or a failure
//	POST /v1/weir/jobs/{id}/cancel     node.Status, once the job has ended
//
// A failure is {"error":{"code","message"}}.
package api

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"time"

	"github.com/weir-io/weir/internal/fault"
	"github.com/weir-io/weir/internal/node"
)

const (
	jobsRoute    = "/v1/weir/jobs/"
	maxBodyBytes = 1 << 20
)

// Failure is an error in JSON, from the API or a command.
type Failure struct {
	Error struct {
		Code    fault.Code `json:"code"`
		Message string     `json:"message"`
	} `json:"error"`
}

// FailureOf returns the JSON form of an error.
func FailureOf(err error) (f Failure) {
	f.Error.Code, f.Error.Message = fault.CodeOf(err), err.Error()
	return f
}

func (f Failure) err() error { return f.Error.Code.Wrap(errors.New(f.Error.Message)) }

// Saved is the answer to a request for a savepoint.
type Saved struct {
	Path string `json:"path"`
}

// Serve serves one job on a Unix socket. Stop lets requests finish first.
func Serve(socket string, job *node.Job) (stop func(), err error) {
	listener, err := atSocket(socket, func(address string) (*net.UnixListener, error) {
		return net.ListenUnix("unix", &net.UnixAddr{Name: address, Net: "unix"})
	})
	if err != nil {
		return nil, fmt.Errorf("listening on %s: %w", socket, err)
	}
	listener.SetUnlinkOnClose(false) // the job removes it, while no other supervisor can have made it anew
	server := &http.Server{Handler: routes(job), ReadHeaderTimeout: 10 * time.Second}
	go func() { _ = server.Serve(listener) }()
	return func() {
		ctx, cancel := context.WithTimeout(context.Background(), 5*time.Second)
		defer cancel()
		_ = server.Shutdown(ctx)
	}, nil
}

func routes(job *node.Job) http.Handler {
	mux, route := http.NewServeMux(), jobsRoute+job.ID()
	mux.Handle("GET "+route, answer(func(*http.Request) (node.Status, error) { return job.Status(), nil }))
	mux.Handle("POST "+route+"/savepoint", answer(func(r *http.Request) (Saved, error) {
		request, err := decode[node.SavepointRequest](r)
		if err != nil {
			return Saved{}, err
		}
		path, err := job.Savepoint(request)
		return Saved{path}, err
	}))
	mux.Handle("POST "+route+"/upgrade", serveUpgrade(job))
	mux.Handle("POST "+route+"/cancel", answer(func(*http.Request) (node.Status, error) {
		job.Cancel()
		return job.Status(), nil
	}))
	return http.MaxBytesHandler(mux, maxBodyBytes)
}

// decode reads all of a request, after which the server notices a client that goes away.
func decode[T any](r *http.Request) (request T, err error) {
	body, err := io.ReadAll(r.Body)
	if err == nil {
		err = json.Unmarshal(body, &request)
	}
	if err != nil {
		err = fault.Usage.Wrap(fmt.Errorf("reading the request: %w", err))
	}
	return request, err
}

func answer[T any](handle func(*http.Request) (T, error)) http.HandlerFunc {
	return func(w http.ResponseWriter, r *http.Request) {
		result, err := handle(r)
		if err != nil {
			fail(w, err)
			return
		}
		w.Header().Set("Content-Type", "application/json")
		_ = json.NewEncoder(w).Encode(result)
	}
}

func fail(w http.ResponseWriter, err error) {
	w.Header().Set("Content-Type", "application/json")
	switch fault.CodeOf(err) {
	case fault.Usage:
		w.WriteHeader(http.StatusBadRequest)
	case fault.WrongState:
		w.WriteHeader(http.StatusConflict)
	default:
		w.WriteHeader(http.StatusInternalServerError)
	}
	_ = json.NewEncoder(w).Encode(FailureOf(err))
}
