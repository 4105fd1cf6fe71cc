package api

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"net"
	"net/http"

	"github.com/weir-io/weir/internal/node"
)

// Client speaks to the supervisor of one job.
type Client struct {
	http *http.Client
	id   string
}

// ErrUnreachable says that a supervisor did not answer.
var ErrUnreachable = errors.New("the job's supervisor does not answer")

// NewClient returns the client of the job that is served on a Unix socket.
func NewClient(socket, id string) *Client {
	dial := func(ctx context.Context, _, _ string) (net.Conn, error) {
		return atSocket(socket, func(address string) (net.Conn, error) { return new(net.Dialer).DialContext(ctx, "unix", address) })
	}
	return &Client{id: id, http: &http.Client{Transport: &http.Transport{DialContext: dial, DisableKeepAlives: true}}}
}

// Status returns the job's status.
func (c *Client) Status(ctx context.Context) (node.Status, error) {
	return call[node.Status](ctx, c, http.MethodGet, "", nil)
}

// Savepoint takes a savepoint.
func (c *Client) Savepoint(ctx context.Context, request node.SavepointRequest) (Saved, error) {
	body, err := json.Marshal(request)
	if err != nil {
		return Saved{}, err
	}
	return call[Saved](ctx, c, http.MethodPost, "/savepoint", body)
}

// Cancel ends the job, and returns how it ended.
func (c *Client) Cancel(ctx context.Context) (node.Status, error) {
	return call[node.Status](ctx, c, http.MethodPost, "/cancel", nil)
}

func call[T any](ctx context.Context, c *Client, method, action string, body []byte) (result T, err error) {
	request, err := http.NewRequestWithContext(ctx, method, "http://weir"+jobsRoute+c.id+action, bytes.NewReader(body))
	if err != nil {
		return result, err
	}
	response, err := c.http.Do(request)
	if err != nil {
		return result, fmt.Errorf("%w: %w", ErrUnreachable, errors.Unwrap(err))
	}
	defer response.Body.Close()
	if response.StatusCode == http.StatusOK {
		return result, json.NewDecoder(response.Body).Decode(&result)
	}
	var failure Failure
	if err := json.NewDecoder(response.Body).Decode(&failure); err != nil {
		return result, fmt.Errorf("the supervisor answered %s", response.Status)
	}
	return result, failure.Error.Code.Wrap(errors.New(failure.Error.Message))
}
