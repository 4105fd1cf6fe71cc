package api

import (
	"cmp"
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"net"
	"net/http"
	"syscall"
	"time"

	"github.com/weir-io/weir/internal/fault"
	"github.com/weir-io/weir/internal/jobstore"
)

// docs/api.md states these.
const (
	maxHeaderBytes = 64 << 10
	maxBodyBytes   = 1 << 20
	maxPluginBytes = 512 << 20

	headerTimeout = 10 * time.Second
	readTimeout   = 30 * time.Second
	uploadTimeout = 10 * time.Minute
	writeTimeout  = 30 * time.Second
	idleTimeout   = 2 * time.Minute
)

const (
	drainedBytes    = 4 << 10 // of a request that is not admitted
	shutdownTimeout = 5 * time.Second
)

// Endpoint is where and how to serve on TCP.
type Endpoint struct {
	Address           string
	CertFile, KeyFile string
	// Insecure allows plain HTTP beyond loopback.
	Insecure bool
}

// Listener is an open Endpoint, with the tokens that guard it.
type Listener struct {
	net.Listener
	// URL has the host as it was given, and the port as it was bound.
	URL       string
	tokens    tokens
	tokenFile string
}

// Listen takes the port. With no token in the environment, it generates one into the home.
func (e Endpoint) Listen(home jobstore.Home) (*Listener, error) {
	address, err := e.resolve()
	if err != nil {
		return nil, err
	}
	var secure *tls.Config
	if e.CertFile != "" {
		certificate, err := tls.LoadX509KeyPair(e.CertFile, e.KeyFile)
		if err != nil {
			return nil, fault.Refused.Wrap(fmt.Errorf("cannot use the certificate %s with the key %s: %w", e.CertFile, e.KeyFile, err))
		}
		secure = &tls.Config{Certificates: []tls.Certificate{certificate}, MinVersion: tls.VersionTLS12}
	}
	l := &Listener{}
	if l.tokens, l.tokenFile, err = serverTokens(home); err != nil {
		return nil, err
	}
	if l.Listener, err = net.Listen("tcp", address.String()); errors.Is(err, syscall.EADDRINUSE) {
		return nil, fault.Refused.Wrap(fmt.Errorf("cannot listen on %s: the address is already in use; free port %d, or give --listen another", e.Address, address.Port))
	} else if err != nil {
		return nil, fault.Refused.Wrap(fmt.Errorf("cannot listen on %s: %w", e.Address, errors.Unwrap(err)))
	}
	host, _, _ := net.SplitHostPort(e.Address)
	bound, port, _ := net.SplitHostPort(l.Addr().String())
	scheme := "http://"
	if secure != nil {
		scheme = "https://"
		l.Listener = tls.NewListener(l.Listener, secure)
	}
	l.URL = scheme + net.JoinHostPort(cmp.Or(host, bound), port)
	return l, nil
}

// resolve judges the very address that will be bound.
func (e Endpoint) resolve() (*net.TCPAddr, error) {
	if (e.CertFile == "") != (e.KeyFile == "") {
		return nil, usage("--tls-cert and --tls-key go together")
	}
	if _, port, err := net.SplitHostPort(e.Address); err != nil || port == "" {
		return nil, usage("--listen must be HOST:PORT, such as 127.0.0.1:8081, and not %q", e.Address)
	}
	address, err := net.ResolveTCPAddr("tcp", e.Address)
	if err != nil {
		return nil, usage("cannot listen on %s: %w", e.Address, err)
	}
	if !address.IP.IsLoopback() && e.CertFile == "" && !e.Insecure {
		return nil, fault.Refused.Wrap(fmt.Errorf("%s is beyond loopback, where plain HTTP shows the token to the network, and the token runs code; "+
			"give --tls-cert and --tls-key, or accept that with --insecure", e.Address))
	}
	return address, nil
}

// Token returns the full token, which a node also derives its certificates from.
func (l *Listener) Token() string { return l.tokens.full }

// Announcement tells the user where the API is, and where its token is.
func (l *Listener) Announcement() string {
	return fmt.Sprintf("serving the API at %s, with the token in %s", l.URL, cmp.Or(l.tokenFile, tokenVariable))
}

// Serve answers the clients that have a token, until stop is called.
func (l *Listener) Serve(s *Server) (stop func()) { return serveOn(l, s.handler(&l.tokens)) }

// serveOn serves with the API's timeouts. Stop closes the listener, and lets requests finish first.
func serveOn(listener net.Listener, handler http.Handler) (stop func()) {
	server := &http.Server{
		Handler: handler, MaxHeaderBytes: maxHeaderBytes, DisableGeneralOptionsHandler: true,
		ReadHeaderTimeout: headerTimeout, ReadTimeout: readTimeout, IdleTimeout: idleTimeout,
	}
	go func() { _ = server.Serve(listener) }()
	return func() {
		ctx, cancel := context.WithTimeout(context.Background(), shutdownTimeout)
		defer cancel()
		_ = server.Shutdown(ctx)
		_ = server.Close()
	}
}

// ServeSocket serves on a Unix socket, which the permissions of its folder guard.
func (s *Server) ServeSocket(socket string) (stop func(), err error) {
	listener, err := atSocket(socket, func(address string) (*net.UnixListener, error) {
		return net.ListenUnix("unix", &net.UnixAddr{Name: address, Net: "unix"})
	})
	if err != nil {
		return nil, fmt.Errorf("listening on %s: %w", socket, err)
	}
	listener.SetUnlinkOnClose(false) // the job removes it, while no other supervisor can have made it anew
	return serveOn(listener, s.Trusted()), nil
}
