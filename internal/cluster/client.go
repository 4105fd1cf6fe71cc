package cluster

import (
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"math"
	"slices"
	"sync"
	"time"

	pb "go.etcd.io/etcd/api/v3/etcdserverpb"
	"go.etcd.io/etcd/api/v3/v3rpc/rpctypes"
	clientv3 "go.etcd.io/etcd/client/v3"
	"google.golang.org/grpc"
	"google.golang.org/grpc/backoff"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/credentials"
	"google.golang.org/grpc/keepalive"
)

const (
	// callTimeout is how long a frozen voter can hold a request up.
	callTimeout = time.Second
	retryDelay  = 50 * time.Millisecond
	// slowestRate is the bytes a second that a call must manage. To give up on a large one too soon only adds another to the load.
	slowestRate = 1 << 20
)

// client talks to one voter at a time, and turns to the next when a call fails.
// etcd's own client spreads calls over all voters, and so keeps meeting a frozen one.
type client struct {
	tls *tls.Config

	mu     sync.Mutex
	voters []*endpoint   // the first is in use
	turned chan struct{} // closed when another comes first
}

type endpoint struct {
	address string
	conn    *grpc.ClientConn
}

func newClient(config *tls.Config) *client {
	return &client{tls: config, turned: make(chan struct{})}
}

func (c *client) dial(address string) (*grpc.ClientConn, error) {
	return grpc.NewClient("passthrough:///"+address,
		grpc.WithTransportCredentials(credentials.NewTLS(c.tls)), grpc.WithAuthority(serverName), grpc.WithNoProxy(),
		grpc.WithDefaultCallOptions(grpc.MaxCallRecvMsgSize(math.MaxInt32)),
		grpc.WithKeepaliveParams(keepalive.ClientParameters{Time: 10 * time.Second, Timeout: 5 * time.Second}),
		grpc.WithConnectParams(grpc.ConnectParams{
			Backoff:           backoff.Config{BaseDelay: retryDelay, Multiplier: 1.5, Jitter: 0.2, MaxDelay: 500 * time.Millisecond},
			MinConnectTimeout: 5 * time.Second,
		}))
}

// use replaces the voters, and stays with the one in use if it is among them.
func (c *client) use(addresses []string) {
	c.add(addresses)
	c.mu.Lock()
	defer c.mu.Unlock()
	if len(c.voters) > 0 && !slices.Contains(addresses, c.voters[0].address) {
		c.turn()
	}
	c.voters = slices.DeleteFunc(c.voters, func(e *endpoint) bool {
		gone := !slices.Contains(addresses, e.address)
		if gone {
			e.conn.Close()
		}
		return gone
	})
}

func (c *client) add(addresses []string) {
	c.mu.Lock()
	defer c.mu.Unlock()
	for _, address := range addresses {
		if slices.ContainsFunc(c.voters, func(e *endpoint) bool { return e.address == address }) {
			continue
		}
		if conn, err := c.dial(address); err == nil { // it fails only on text that is no address
			c.voters = append(c.voters, &endpoint{address, conn})
		}
	}
}

func (c *client) close() { c.use(nil) }

func (c *client) addresses() (addresses []string) {
	c.mu.Lock()
	defer c.mu.Unlock()
	for _, e := range c.voters {
		addresses = append(addresses, e.address)
	}
	slices.Sort(addresses)
	return addresses
}

func (c *client) turn() {
	close(c.turned)
	c.turned = make(chan struct{})
}

// current returns the voter in use, if any is known, and a channel that closes when it no longer is.
func (c *client) current() (*endpoint, <-chan struct{}) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if len(c.voters) == 0 {
		return nil, c.turned
	}
	return c.voters[0], c.turned
}

func (c *client) avoid(e *endpoint) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if len(c.voters) > 1 && c.voters[0] == e {
		c.voters = append(c.voters[1:], e)
		c.turn()
	}
}

type request[T any] func(context.Context, *grpc.ClientConn) (T, error)

// once sends a request to the voter in use. One that times out may still take
// effect, even much later: a frozen voter passes it on when it thaws.
func once[T any](ctx context.Context, c *client, timeout time.Duration, send request[T]) (answer T, err error) {
	e, _ := c.current()
	if e == nil {
		return answer, errors.New("no voter is known")
	}
	call, cancel := context.WithTimeout(clientv3.WithRequireLeader(ctx), timeout)
	defer cancel()
	answer, err = send(call, e.conn)
	err = rpctypes.Error(err)
	if err != nil && ctx.Err() == nil && !final(err) {
		c.avoid(e)
	}
	return answer, err
}

// payload is the bytes that a request moves, with its answer.
type payload struct{ usual, most int }

// timeout is for one try of a request that has been failing for a while. Long after
// any election, a slow disk or a larger answer is the likelier cause, and needs more time.
func (p payload) timeout(failing time.Duration) time.Duration {
	return min(max(callTimeout+transferTime(p.usual), failing/5), 5*callTimeout+transferTime(p.most))
}

func transferTime(bytes int) time.Duration { return time.Duration(bytes) * time.Second / slowestRate }

// retry repeats a request until etcd answers it or ctx ends.
func retry[T any](ctx context.Context, c *client, size payload, send request[T]) (T, error) {
	for began := time.Now(); ; {
		answer, err := once(ctx, c, size.timeout(time.Since(began)), send)
		if err == nil || final(err) {
			return answer, err
		}
		if !pause(ctx, retryDelay, nil) {
			return answer, fmt.Errorf("the cluster's voters did not answer: %w", context.Cause(ctx))
		}
	}
}

// final reports whether err is an answer that any voter would give.
func final(err error) bool {
	e, ok := errors.AsType[rpctypes.EtcdError](err)
	if !ok || errors.Is(err, rpctypes.ErrTooManyRequests) || e.Error() == rpctypes.ErrorDesc(rpctypes.ErrGRPCNotSupportedForLearner) {
		return false
	}
	return slices.Contains([]codes.Code{codes.InvalidArgument, codes.NotFound, codes.FailedPrecondition, codes.ResourceExhausted}, e.Code())
}

// transact runs then if every condition holds. It may
// run more than once, so the conditions must make a repetition harmless.
func (c *client) transact(ctx context.Context, conditions []clientv3.Cmp, then []clientv3.Op) (*clientv3.TxnResponse, error) {
	return c.transactSized(ctx, payload{}, conditions, then)
}

func (c *client) transactSized(ctx context.Context, size payload, conditions []clientv3.Cmp, then []clientv3.Op) (*clientv3.TxnResponse, error) {
	return retry(ctx, c, size, func(ctx context.Context, conn *grpc.ClientConn) (*clientv3.TxnResponse, error) {
		return clientv3.NewKVFromKVClient(pb.NewKVClient(conn), nil).Txn(ctx).If(conditions...).Then(then...).Commit()
	})
}

func when(conditions ...clientv3.Cmp) []clientv3.Cmp { return conditions }
func then(ops ...clientv3.Op) []clientv3.Op          { return ops }

// createdAt holds if key was created at that revision; 0 means that it does not exist.
func createdAt(key string, revision int64) clientv3.Cmp {
	return clientv3.Compare(clientv3.CreateRevision(key), "=", revision)
}

func modifiedAt(key string, revision int64) clientv3.Cmp {
	return clientv3.Compare(clientv3.ModRevision(key), "=", revision)
}

func (c *client) grant(ctx context.Context) (int64, error) {
	answer, err := retry(ctx, c, payload{}, func(ctx context.Context, conn *grpc.ClientConn) (*pb.LeaseGrantResponse, error) {
		return pb.NewLeaseClient(conn).LeaseGrant(ctx, &pb.LeaseGrantRequest{TTL: int64(grantedTTL / time.Second)})
	})
	return answer.GetID(), err
}

// renew tries once to renew a lease, and reports whether it still exists.
func (c *client) renew(ctx context.Context, lease int64) (bool, error) {
	answer, err := once(ctx, c, callTimeout, func(ctx context.Context, conn *grpc.ClientConn) (*pb.LeaseKeepAliveResponse, error) {
		stream, err := pb.NewLeaseClient(conn).LeaseKeepAlive(ctx)
		if err != nil {
			return nil, err
		}
		if err := stream.Send(&pb.LeaseKeepAliveRequest{ID: lease}); err != nil {
			return nil, err
		}
		return stream.Recv()
	})
	return answer.GetTTL() > 0, err
}

func (c *client) revoke(ctx context.Context, lease int64) error {
	_, err := retry(ctx, c, payload{}, func(ctx context.Context, conn *grpc.ClientConn) (*pb.LeaseRevokeResponse, error) {
		return pb.NewLeaseClient(conn).LeaseRevoke(ctx, &pb.LeaseRevokeRequest{ID: lease})
	})
	if errors.Is(err, rpctypes.ErrLeaseNotFound) {
		return nil
	}
	return err
}

// compact tries once to drop the values that were replaced before a revision.
func (c *client) compact(ctx context.Context, revision int64) error {
	_, err := once(ctx, c, callTimeout, func(ctx context.Context, conn *grpc.ClientConn) (*pb.CompactionResponse, error) {
		return pb.NewKVClient(conn).Compact(ctx, &pb.CompactionRequest{Revision: revision})
	})
	return err
}

// awaitChange returns when a key under prefix may have changed after the revision.
func (c *client) awaitChange(ctx context.Context, prefix string, revision int64) {
	e, turned := c.current()
	if e == nil {
		pause(ctx, retryDelay, nil)
		return
	}
	ctx, cancel := context.WithCancel(clientv3.WithRequireLeader(ctx))
	defer cancel()
	go func() {
		select {
		case <-turned:
			cancel()
		case <-ctx.Done():
		}
	}()
	stream, err := pb.NewWatchClient(e.conn).Watch(ctx)
	if err == nil {
		err = stream.Send(&pb.WatchRequest{RequestUnion: &pb.WatchRequest_CreateRequest{CreateRequest: &pb.WatchCreateRequest{
			Key: []byte(prefix), RangeEnd: []byte(clientv3.GetPrefixRangeEnd(prefix)), StartRevision: revision + 1,
		}}})
	}
	for err == nil {
		var answer *pb.WatchResponse
		if answer, err = stream.Recv(); len(answer.GetEvents()) > 0 || answer.GetCanceled() {
			return
		}
	}
	pause(ctx, retryDelay, nil)
}
