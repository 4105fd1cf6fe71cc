// Package api is the REST API of a supervisor, and its client. It is part of the
// engine and offered to no other program.
//
//	GET  /v1/weir/jobs/{id}            node.Status
//	POST /v1/weir/jobs/{id}/savepoint  node.SavepointRequest, answered by {"path"} when it is done
//	POST /v1/weir/jobs/{id}/cancel     node.Status, once the job has ended
//
// A failure is {"error":{"code","message"}}.
package api

import (
	"context"
	"encoding/json"
	"fmt"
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
		var request node.SavepointRequest
		if err := json.NewDecoder(r.Body).Decode(&request); err != nil {
			return Saved{}, fault.Usage.Wrap(fmt.Errorf("reading the request: %w", err))
		}
		path, err := job.Savepoint(request)
		return Saved{path}, err
	}))
	mux.Handle("POST "+route+"/cancel", answer(func(*http.Request) (node.Status, error) {
		job.Cancel()
		return job.Status(), nil
	}))
	return http.MaxBytesHandler(mux, maxBodyBytes)
}

func answer[T any](handle func(*http.Request) (T, error)) http.HandlerFunc {
	return func(w http.ResponseWriter, r *http.Request) {
		w.Header().Set("Content-Type", "application/json")
		result, err := handle(r)
		if err == nil {
			_ = json.NewEncoder(w).Encode(result)
			return
		}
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
}
