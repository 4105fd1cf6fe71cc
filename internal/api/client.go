package api

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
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
	return call[Saved](ctx, c, http.MethodPost, "/savepoint", encode(request))
}

// Cancel ends the job, and returns how it ended.
func (c *Client) Cancel(ctx context.Context) (node.Status, error) {
	return call[node.Status](ctx, c, http.MethodPost, "/cancel", nil)
}

// encode is for this package's requests, which always have a JSON form.
func encode[T node.SavepointRequest | node.UpgradeRequest](request T) []byte {
	body, _ := json.Marshal(request)
	return body
}

func call[T any](ctx context.Context, c *Client, method, action string, request []byte) (result T, err error) {
	body, err := c.open(ctx, method, action, request)
	if err != nil {
		return result, err
	}
	defer body.Close()
	return result, json.NewDecoder(body).Decode(&result)
}

// open returns the body of an answer that is no failure.
func (c *Client) open(ctx context.Context, method, action string, body []byte) (io.ReadCloser, error) {
	request, err := http.NewRequestWithContext(ctx, method, "http://weir"+jobsRoute+c.id+action, bytes.NewReader(body))
	if err != nil {
		return nil, err
	}
	response, err := c.http.Do(request)
	if err != nil {
		return nil, fmt.Errorf("%w: %w", ErrUnreachable, errors.Unwrap(err))
	}
	if response.StatusCode == http.StatusOK {
		return response.Body, nil
	}
	defer response.Body.Close()
	var failure Failure
	if err := json.NewDecoder(response.Body).Decode(&failure); err != nil {
		return nil, fmt.Errorf("the supervisor answered %s", response.Status)
	}
	return nil, failure.err()
}
