package api

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"net"
	"net/http"
	"net/netip"
	"net/url"
	"os"
	"slices"
	"strings"
	"syscall"
	"time"

	"github.com/weir-io/weir/internal/fault"
	"github.com/weir-io/weir/internal/jobstore"
)

const dialTimeout = 10 * time.Second

// NewClient returns the client of the job that is served on a Unix socket.
func NewClient(socket, id string) *Client {
	dial := func(ctx context.Context, _, _ string) (net.Conn, error) {
		return atSocket(socket, func(address string) (net.Conn, error) { return new(net.Dialer).DialContext(ctx, "unix", address) })
	}
	r := &Remote{base: "http://weir", server: "the job's supervisor", transport: &http.Transport{DialContext: dial, DisableKeepAlives: true}}
	return r.Job(id)
}

// Dial returns the way to HOST:PORT, or to an http:// or https:// URL. It does not connect yet.
// With no token in the environment it uses the home's, which never leaves this machine.
func Dial(address string, home jobstore.Home) (*Remote, error) {
	if !strings.Contains(address, "://") {
		address = "http://" + address
	}
	u, err := url.Parse(address)
	if err != nil || u.Scheme != "http" && u.Scheme != "https" || u.Hostname() == "" || u.User != nil || u.RawQuery != "" || u.Fragment != "" {
		// The address is not repeated, since it may hold a password.
		return nil, usage("an address is HOST:PORT, http://HOST:PORT or https://HOST:PORT; the token goes in %s", tokenVariable)
	}
	dialer := &net.Dialer{Timeout: dialTimeout}
	token, err := tokenIn(tokenVariable, os.Getenv(tokenVariable))
	if err == nil && token == "" {
		if token, err = storedToken(tokenFile(home)); errors.Is(err, fs.ErrNotExist) {
			err = nil // the server says what is missing
		} else {
			dialer.Control = onlyThisMachine
		}
	}
	if err != nil {
		return nil, err
	}
	return &Remote{
		base: strings.TrimSuffix(u.String(), "/"), server: u.Host, token: token,
		transport: &http.Transport{DialContext: dialer.DialContext, TLSHandshakeTimeout: dialTimeout, DisableKeepAlives: true},
	}, nil
}

// onlyThisMachine judges the address that is being dialled, since a name may resolve differently each time.
func onlyThisMachine(_, address string, _ syscall.RawConn) error {
	to, err := netip.ParseAddrPort(address)
	if err != nil || to.Addr().IsLoopback() || to.Addr().IsUnspecified() {
		return err
	}
	own, _ := net.InterfaceAddrs() // without them, only loopback is known to be this machine
	if slices.ContainsFunc(own, func(a net.Addr) bool {
		network, ok := a.(*net.IPNet)
		return ok && network.IP.Equal(to.Addr().AsSlice())
	}) {
		return nil
	}
	return fault.Unauthorized.Wrap(fmt.Errorf("the token in the weir home is only for this machine; set %s to that of the server", tokenVariable))
}
