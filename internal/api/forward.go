package api

import (
	"bytes"
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"io"
	"log"
	"net"
	"net/http"
	"net/http/httputil"
	"time"

	"github.com/weir-io/weir/internal/fault"
)

// A request waits leaderPatience for a leader, which is longer than an election takes.
const (
	leaderPatience = 10 * time.Second
	redialPause    = 100 * time.Millisecond
)

// atLeader answers a route here if this node leads, and otherwise has the leader do so.
// It tries again only while that can do no harm: nothing has been sent, or only a question.
func (c *call) atLeader(route route, mayForward bool) error {
	waiting, cancel := context.WithTimeout(c.ctx(), leaderPatience)
	defer cancel()
	var unreached error
	for waiting.Err() == nil {
		local, peer, over, err := c.cluster.Leader(waiting)
		switch {
		case err != nil && waiting.Err() == nil:
			return fault.Unavailable.Wrap(fmt.Errorf("this node knows of no leader: %w", err))
		case err != nil:
			return errNoLeader
		case local != nil:
			c.jobs = local
			return route.handle(c)
		case !mayForward:
			return fault.Unavailable.Wrap(errors.New("the cluster's leader has just changed, and nothing was done; try again"))
		}
		sent, err := c.forward(waiting, route, peer, over)
		if _, isLarge := errors.AsType[*http.MaxBytesError](err); err == nil || isLarge {
			return err
		} else if sent && route.method != http.MethodGet {
			return fault.Unavailable.Wrap(fmt.Errorf("the cluster's leader was lost before it answered, so the request may or may not have been carried out: %w", err))
		}
		unreached = err
		select {
		case <-time.After(redialPause):
		case <-waiting.Done():
		}
	}
	return fault.Unavailable.Wrap(errors.Join(errors.New("this node cannot reach the cluster's leader"), unreached))
}

var errNoLeader = fault.Unavailable.Wrap(fmt.Errorf("the cluster has had no leader for %s, and nothing was done; "+
	"it needs a majority of its voting nodes to be up and to reach each other", leaderPatience))

// abruptConn closes without TLS's closing alert. The leader cancels the request when
// it gets that, and its "context canceled" could still be read and relayed as the outcome.
type abruptConn struct{ *tls.Conn }

func (c abruptConn) Close() error { return c.NetConn().Close() }

// forward relays the request and its answer, until the peer's lead is over. It connects
// first, for as long as waiting lasts, so as to know whether the request can have arrived.
func (c *call) forward(waiting context.Context, route route, peer string, over <-chan struct{}) (sent bool, err error) {
	ctx, cancel := context.WithCancelCause(c.ctx())
	defer cancel(nil)
	go func() {
		select {
		case <-over:
			cancel(errors.New("its lead has ended"))
		case <-ctx.Done():
		}
	}()
	keep := context.AfterFunc(waiting, func() { cancel(errors.New("it does not answer")) })
	dialed, err := (&tls.Dialer{Config: c.peers}).DialContext(ctx, "tcp", peer)
	if keep(); err != nil {
		return false, err
	}
	connection := abruptConn{dialed.(*tls.Conn)}
	defer connection.Close()
	proxy := httputil.ReverseProxy{
		Rewrite: func(r *httputil.ProxyRequest) {
			r.Out.URL.Scheme, r.Out.URL.Host, r.Out.Host = "https", peer, ""
			if r.Out.Header.Del("Authorization"); !route.upload {
				r.Out.Body, r.Out.ContentLength, r.Out.TransferEncoding = io.NopCloser(bytes.NewReader(c.body)), int64(len(c.body)), nil
			}
		},
		Transport: &http.Transport{
			DialTLSContext:    func(context.Context, string, string) (net.Conn, error) { return connection, nil },
			DisableKeepAlives: true,
		},
		ErrorHandler: func(_ http.ResponseWriter, _ *http.Request, cause error) { err = cause },
		ErrorLog:     log.New(io.Discard, "", 0), // the client sees an answer that is cut short
	}
	proxy.ServeHTTP(c.w, c.r.WithContext(ctx))
	return true, err
}
