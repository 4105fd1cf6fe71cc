package cluster

import (
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"net"
	"net/url"
	"os"
	"path/filepath"
	"strings"
	"time"

	pb "go.etcd.io/etcd/api/v3/etcdserverpb"
	"go.etcd.io/etcd/client/pkg/v3/transport"
	"go.etcd.io/etcd/server/v3/embed"
	"go.etcd.io/etcd/server/v3/etcdserver/api/v3rpc"
	"go.etcd.io/etcd/server/v3/storage/wal"
	"google.golang.org/grpc"
	"google.golang.org/grpc/keepalive"
)

// A dead leader that was also etcd's is replaced after one or two election
// timeouts, and then one more with a lease: within 7 s.
const (
	heartbeatMs = 100
	electionMs  = 700
)

// Each write of a job's record is an entry of etcd's log, and holds all of the record. With etcd's
// defaults, thousands would stay in memory and on disk, to spare a lagging voter a copy of a database that is small here.
const (
	snapshotEntries = 100
	catchUpEntries  = 20
)

// seat runs this node's etcd server, while it has one. One goroutine uses it at a time.
type seat struct {
	name, cluster, raftURL string
	folder                 *folder
	tls                    *tls.Config
	log                    func(string, ...any)
	etcdPort, raftPort     heldPort

	server *server
}

type server struct {
	*embed.Etcd
	rpc *grpc.Server
	log *etcdLog
}

// found starts the etcd of a new cluster.
func (s *seat) found(ctx context.Context) error {
	return s.startEmpty(ctx, embed.ClusterStateFlagNew, s.name+"="+s.raftURL)
}

// join starts the etcd of the member self, which has just been added.
func (s *seat) join(ctx context.Context, members []*pb.Member, self uint64) error {
	var peers []string
	for _, member := range members {
		name := fmt.Sprint(member.ID)
		if member.ID == self {
			name = s.name
		}
		peers = append(peers, name+"="+member.PeerURLs[0])
	}
	return s.startEmpty(ctx, embed.ClusterStateFlagExisting, strings.Join(peers, ","))
}

func (s *seat) startEmpty(ctx context.Context, state, peers string) error {
	if err := os.RemoveAll(s.folder.path(etcdFolder)); err != nil {
		return err
	}
	if err := s.start(ctx, state, peers); err != nil {
		return err
	}
	select {
	case <-s.server.Server.ReadyNotify():
		return nil
	case <-s.server.Server.StopNotify():
		return errors.New("etcd stopped as it started")
	case <-s.server.log.life.Done():
		return context.Cause(s.server.log.life)
	case <-ctx.Done():
		return context.Cause(ctx)
	}
}

// resume starts etcd from its data, and does not wait for a quorum.
func (s *seat) resume(ctx context.Context) error {
	if dir := s.folder.path(etcdFolder); !wal.Exist(filepath.Join(dir, "member", "wal")) {
		return refuse("this node is a voter, but its data in %s is missing; restore it, or remove the node and join with an empty data folder", dir)
	}
	return s.start(ctx, embed.ClusterStateFlagExisting, s.name+"="+s.raftURL)
}

func (s *seat) config(state, peers string, log *etcdLog) *embed.Config {
	c := embed.NewConfig()
	c.Name = s.name
	c.Dir = s.folder.path(etcdFolder)
	c.ClusterState = state
	c.InitialCluster = peers
	c.InitialClusterToken = s.cluster
	c.ListenPeerUrls = []url.URL{{Scheme: "https", Host: s.raftPort.address}}
	c.AdvertisePeerUrls = []url.URL{{Scheme: "https", Host: strings.TrimPrefix(s.raftURL, "https://")}}
	// Clients are served in start, with gRPC alone: etcd's own listener adds
	// HTTP pages, and waits for every open watch when it closes.
	c.ListenClientUrls = nil
	c.AdvertiseClientUrls = nil
	c.EnableGRPCGateway = false
	c.PeerTLSInfo = transport.TLSInfo{
		CertFile: s.folder.path(certificateFile), KeyFile: s.folder.path(keyFile), TrustedCAFile: s.folder.path(authorityFile),
		ClientCertAuth: true, ServerName: serverName, SkipClientSANVerify: true,
	}
	c.TlsMinVersion = "TLS1.3"
	c.TickMs = heartbeatMs
	c.ElectionMs = electionMs
	// The strict check would hold a cluster at two voters for 5 s; vote and remove make their own.
	c.StrictReconfigCheck = false
	c.MaxLearners = 1
	c.AutoCompactionMode = embed.CompactorModeRevision
	c.AutoCompactionRetention = "1000"
	c.SnapshotCount = snapshotEntries
	c.SnapshotCatchUpEntries = catchUpEntries
	c.MaxWalFiles = 2
	c.MaxRequestBytes = MaxValue + 64<<10
	c.ZapLoggerBuilder = embed.NewZapLoggerBuilder(log.logger())
	return c
}

func (s *seat) start(ctx context.Context, state, peers string) error {
	s.raftPort.release()
	log := newEtcdLog(s.log)
	ctx, release := either(ctx, log.life)
	defer release()
	e, err := launch(ctx, s.config(state, peers, log))
	if err != nil {
		log.mute()
		s.raftPort.retake()
		return fmt.Errorf("cannot start etcd in %s: %w", s.folder.path(etcdFolder), err)
	}
	s.server = &server{Etcd: e, log: log}
	s.server.rpc = v3rpc.Server(e.Server, s.tls, nil, grpc.WaitForHandlers(true),
		grpc.KeepaliveEnforcementPolicy(keepalive.EnforcementPolicy{MinTime: 5 * time.Second}))
	s.etcdPort.release()
	l, err := net.Listen("tcp", s.etcdPort.address)
	if err != nil {
		s.stop()
		return fmt.Errorf("cannot listen on --etcd-port: %w", err)
	}
	s.etcdPort.listener = l
	go s.server.serve(l)
	e.Server.GoAttach(func() { expire(e.Server) })
	return nil
}

// launch starts etcd, which asks its peers with timeouts of its own and panics at damaged data.
func launch(ctx context.Context, c *embed.Config) (*embed.Etcd, error) {
	started := make(chan *embed.Etcd)
	failed := make(chan error, 1)
	go func() {
		defer func() {
			if cause := recover(); cause != nil {
				failed <- fmt.Errorf("%v", cause)
			}
		}()
		e, err := embed.StartEtcd(c)
		if err != nil {
			failed <- err
			return
		}
		select {
		case started <- e:
		case <-ctx.Done():
			e.Server.HardStop()
			e.Close()
			failed <- context.Cause(ctx)
		}
	}()
	select {
	case e := <-started:
		return e, nil
	case err := <-failed:
		return nil, err
	case <-ctx.Done():
		select {
		case <-failed:
		case <-time.After(closeStepTimeout):
		}
		return nil, context.Cause(ctx)
	}
}

// serve answers clients until etcd stops.
func (s *server) serve(l net.Listener) {
	go func() {
		<-s.Server.StoppingNotify()
		s.rpc.Stop()
	}()
	_ = s.rpc.Serve(l) // if it fails, the nodes turn to another voter
}

// memberID is etcd's id for this node, or 0 if it has no server.
func (s *seat) memberID() uint64 {
	if s.server == nil {
		return 0
	}
	return uint64(s.server.Server.MemberID())
}

// votesAmong reports whether the server runs, as one of so many voters.
func (s *seat) votesAmong(voters int) bool {
	return !s.stopped() && len(s.server.Server.Cluster().Members()) == voters
}

func (s *seat) stopped() bool {
	select {
	case <-s.server.Server.StoppingNotify():
		return true
	default:
		return false
	}
}

// fault says why the server has died, unless that was for losing its membership.
func (s *seat) fault() error {
	if s.server == nil {
		return nil
	}
	select {
	case err := <-s.server.Err():
		return fmt.Errorf("this node's etcd has failed: %w", err)
	case <-s.server.log.life.Done():
		return fmt.Errorf("this node's etcd has failed: %w", context.Cause(s.server.log.life))
	default:
	}
	if s.stopped() && !s.server.log.expelled.Load() && !s.server.Server.IsIDRemoved(s.memberID()) {
		return errors.New("this node's etcd has stopped")
	}
	return nil
}

// handOver passes etcd's leadership on, which spares the others an election.
func (s *seat) handOver(r *roster) {
	if s.server == nil || s.stopped() || s.server.Server.Lead() != s.memberID() {
		return
	}
	var heir uint64
	for _, member := range s.server.Server.Cluster().Members() {
		if e, _ := r.node(member.Name); e.alive() && e.id != s.name && !member.IsLearner && (heir == 0 || !e.Leaving) {
			heir = uint64(member.ID)
		}
	}
	if heir != 0 {
		ctx, cancel := context.WithTimeout(context.Background(), electionMs*time.Millisecond)
		defer cancel()
		_ = s.server.Server.MoveLeader(ctx, s.memberID(), heir) // failing that, they elect one
	}
}

func (s *seat) stop() {
	if s.server == nil {
		return
	}
	s.server.log.mute()
	// Requests should end before the store closes, but some end only when it does.
	server := s.server
	pause(server.log.life, renewInterval, background(server.rpc.Stop))
	s.etcdPort.release()
	select {
	case <-background(func() { server.Server.HardStop(); server.Close() }):
	case <-server.log.life.Done(): // it never will stop
	}
	s.server = nil
	s.etcdPort.retake()
	s.raftPort.retake()
}

// background runs f, and closes the channel when it returns.
func background(f func()) <-chan struct{} {
	done := make(chan struct{})
	go func() {
		defer close(done)
		f()
	}()
	return done
}

// vacate stops a server that has no vote, and deletes its data.
func (s *seat) vacate() error {
	s.stop()
	if err := s.folder.update(func(i *identity) { i.Voter = false }); err != nil {
		return err
	}
	return os.RemoveAll(s.folder.path(etcdFolder))
}

func (s *seat) close() {
	s.stop()
	s.etcdPort.release()
	s.raftPort.release()
}
