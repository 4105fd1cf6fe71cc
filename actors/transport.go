package actors

import (
	"context"
	"crypto/tls"
	"fmt"
	"math"
	"net"
	"strconv"
	"strings"

	"github.com/asynkron/protoactor-go/remote"
	"google.golang.org/grpc"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/credentials"
	"google.golang.org/grpc/status"

	"github.com/weir-io/weir/internal/operator"
	"github.com/weir-io/weir/internal/wire"
)

// triesForAnyPort allows for other processes that take a port between its choice and its use.
const triesForAnyPort = 10

// Listen lets this process's actors be reached, by holders of the cluster's certificates only, and returns their address.
// It can be called once.
func (s *System) Listen(l *wire.Listen, secure *tls.Config) (address string, err error) {
	tries := int(l.LastPort-l.FirstPort) + 1
	if l.FirstPort == 0 {
		tries = triesForAnyPort
	}
	for try := range tries {
		port := 0
		if l.FirstPort != 0 {
			port = int(l.FirstPort) + try
		}
		var probe net.Listener // protoactor must be told its port before it binds it
		if probe, err = net.Listen("tcp", net.JoinHostPort(l.Host, strconv.Itoa(port))); err != nil {
			continue
		}
		port = probe.Addr().(*net.TCPAddr).Port
		probe.Close()
		address = net.JoinHostPort(l.AdvertisedHost, strconv.Itoa(port))
		if err = operator.Guard(func() error { s.startRemote(l.Host, port, address, secure); return nil }); err == nil {
			return address, nil
		}
	}
	return "", fmt.Errorf("a worker found no free port for records; see --worker-ports: %w", err)
}

// startRemote panics if the port is taken.
func (s *System) startRemote(host string, port int, address string, secure *tls.Config) {
	if strings.Contains(host, ":") {
		host = "[" + host + "]"
	}
	// Any unary call to protoactor's server panics, which would kill the worker.
	refuse := func(context.Context, any, *grpc.UnaryServerInfo, grpc.UnaryHandler) (any, error) {
		return nil, status.Error(codes.Unimplemented, "a worker takes only records")
	}
	config := remote.Configure(host, port, remote.WithAdvertisedHost(address),
		// It packs this many messages into one, whatever their size. Credits bound what is in flight.
		remote.WithEndpointWriterBatchSize(16), remote.WithEndpointWriterQueueSize(1024), remote.WithEndpointManagerQueueSize(1024),
		remote.WithServerOptions(grpc.Creds(credentials.NewTLS(secure)), grpc.MaxRecvMsgSize(math.MaxInt32), grpc.UnaryInterceptor(refuse)),
		remote.WithDialOptions(grpc.WithTransportCredentials(credentials.NewTLS(secure)), grpc.WithNoProxy()))
	remote.NewRemote(s.actors, config).Start()
}
