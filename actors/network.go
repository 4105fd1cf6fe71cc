package actors

import (
	"context"
	"crypto/tls"
	"fmt"
	"math"
	"net"
	"strconv"
	"strings"

	"github.com/asynkron/protoactor-go/actor"
	"github.com/asynkron/protoactor-go/remote"
	"google.golang.org/grpc"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/credentials"
	"google.golang.org/grpc/status"

	"github.com/weir-io/weir/internal/operator"
	"github.com/weir-io/weir/internal/wire"
)

// Network carries one worker's messages to the other workers of its attempt, and theirs to it.
// It keeps the order of those from one worker to another. It may delay or lose any, without a word.
type Network interface {
	// Listen returns this worker's address. From then on deliver, which never waits, gets the messages that are sent there.
	// It is called at most once.
	Listen(l *wire.Listen, deliver func(*wire.PeerMessage)) (address string, err error)
	// Send never waits. Any goroutine may call it, and the network then owns the message.
	Send(address string, m *wire.PeerMessage)
}

const (
	// triesForAnyPort allows for other processes that take a port between its choice and its use.
	triesForAnyPort = 10
	// inboxName is what every worker's inbox is called in its actor system.
	inboxName = "inbox"
)

// remoteNetwork is protoactor's remote, over mutual TLS.
type remoteNetwork struct {
	system    *actor.ActorSystem
	tlsConfig func(*wire.Listen) (*tls.Config, error)
}

// NewRemoteNetwork returns the real Network, which lasts as long as the process. TLSConfig decides who may connect.
func NewRemoteNetwork(tlsConfig func(*wire.Listen) (*tls.Config, error)) Network {
	return &remoteNetwork{system: newActorSystem(), tlsConfig: tlsConfig}
}

func (n *remoteNetwork) Send(address string, m *wire.PeerMessage) {
	n.system.Root.Send(actor.NewPID(address, inboxName), m)
}

// inbox is an actor.Process with no mailbox, since the exchange that it delivers to has one.
type inbox func(*wire.PeerMessage)

func (deliver inbox) SendUserMessage(_ *actor.PID, message any) {
	if m, ok := actor.UnwrapEnvelopeMessage(message).(*wire.PeerMessage); ok {
		deliver(m)
	}
}

func (inbox) SendSystemMessage(*actor.PID, any) {}
func (inbox) Stop(*actor.PID)                   {}

func (n *remoteNetwork) Listen(l *wire.Listen, deliver func(*wire.PeerMessage)) (address string, err error) {
	secure, err := n.tlsConfig(l)
	if err != nil {
		return "", err
	}
	n.system.ProcessRegistry.Add(inbox(deliver), inboxName)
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
		err = operator.Guard(func() error {
			n.start(l.Host, port, address, secure)
			return nil
		})
		if err == nil {
			return address, nil
		}
	}
	return "", fmt.Errorf("a worker found no free port for records; see --worker-ports: %w", err)
}

// start panics if the port is taken.
func (n *remoteNetwork) start(host string, port int, address string, secure *tls.Config) {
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
	remote.NewRemote(n.system, config).Start()
}
