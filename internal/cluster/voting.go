package cluster

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	pb "go.etcd.io/etcd/api/v3/etcdserverpb"
	"go.etcd.io/etcd/api/v3/v3rpc/rpctypes"
	clientv3 "go.etcd.io/etcd/client/v3"
	"google.golang.org/grpc"
)

const (
	fullVoters = 3
	// turnLength is how long a spare has to take a vacant seat before the next in line tries too.
	turnLength = 15 * time.Second
	// grace is left to a node that is removing another, and perhaps replacing it.
	// Raft drops a change of members that meets another, without a word.
	grace         = 2 * time.Second
	catchUp       = 30 * time.Second
	changeTimeout = 3 * time.Second
)

// vote takes and gives up this node's seat among the voters. Each round starts
// from etcd's list of members, so it also finishes what a crash cut short.
// etcd admits one learner at a time, and only a learner promotes itself, after
// counting the voters: so there are never more than three.
func (m *Member) vote() {
	var complaint string
	settled := time.Now()
	for {
		r, changed := m.current()
		if err := m.seat.fault(); err != nil {
			m.fail(err)
			return
		}
		delay := 4 * retryDelay
		if m.settled(r) {
			settled = time.Now()
			complaint = ""
		} else if err := m.reseat(m.ctx, time.Since(settled)); err != nil && m.ctx.Err() == nil {
			// It is no news to lose the race for the learner's place, or to ask for it twice
			// in a second: etcd makes ids from the time, and refuses one that it has removed.
			routine := errors.Is(err, rpctypes.ErrTooManyLearners) || errors.Is(err, rpctypes.ErrMemberNotFound)
			if err.Error() != complaint && !routine {
				m.config.Log("warning: cannot change the cluster's voters yet: %v", err)
			}
			complaint = err.Error()
			delay = time.Second
			changed = nil
		}
		if !pause(m.ctx, delay, changed) {
			return
		}
	}
}

func (r *roster) vacancy() bool {
	return len(r.voters()) < fullVoters && len(r.where(entry.staying)) >= fullVoters
}

// surplus reports whether a node is the second voter of a cluster that has shrunk
// to two nodes. Two voters stop with the loss of either, and one with only its own.
func (r *roster) surplus(id string) bool {
	voters := r.voters()
	return len(r.nodes) < fullVoters && len(voters) == 2 && voters[1].id == id && voters[0].staying()
}

// owner returns the node that a member of etcd belongs to. A member has no name until it has started.
func (r *roster) owner(member *pb.Member) (entry, bool) {
	return r.find(func(e entry) bool {
		return e.id == member.Name || member.Name == "" && slices.Contains(member.PeerURLs, e.Raft)
	})
}

// settled reports, without asking anyone, that there is nothing to change.
func (m *Member) settled(r *roster) bool {
	me, _ := r.node(m.id)
	if m.seat.memberID() == 0 {
		return !me.Voter && !r.vacancy()
	}
	return me.Voter && !r.surplus(m.id) && m.seat.votesAmong(len(r.voters()))
}

// reseat takes one step towards the right voters, after they have been wrong for so long.
func (m *Member) reseat(ctx context.Context, waited time.Duration) error {
	members, strays, r, err := m.survey(ctx)
	if err != nil {
		return err
	}
	me, known := r.node(m.id)
	switch {
	case !known, len(strays) > 0 && waited < grace:
		return nil
	case len(strays) > 0:
		return m.client.removeMember(ctx, strays[0].ID)
	}
	var mine *pb.Member
	voters := 0
	for _, member := range members {
		if e, _ := r.owner(member); e.id == m.id {
			mine = member
		}
		if !member.IsLearner {
			voters++
		}
	}
	running := m.seat.memberID()
	wanted := voters < fullVoters && me.staying() && len(r.where(entry.staying)) >= fullVoters
	switch votes := mine != nil && !mine.IsLearner; {
	case running != 0 && running != mine.GetID():
		return m.seat.vacate()
	case running == 0 && mine != nil:
		return m.client.removeMember(ctx, mine.ID)
	case me.Voter != votes:
		me.Voter = votes
		return m.amend(ctx, modifiedAt(nodePrefix+m.id, me.modified), clientv3.OpPut(nodePrefix+m.id, encode(me.record)))
	case votes && len(members) == 2 && r.surplus(m.id) && waited > grace:
		m.seat.handOver(r)
		return m.client.removeMember(ctx, mine.ID)
	case votes:
		return nil
	case mine != nil && wanted:
		return m.promote(ctx, mine.ID)
	case mine != nil:
		return m.client.removeMember(ctx, mine.ID)
	case wanted && voters == len(members) && m.hasTurn(r, waited):
		return m.learn(ctx, me)
	}
	return nil
}

func (m *Member) hasTurn(r *roster, waited time.Duration) bool {
	spares := r.where(func(e entry) bool { return e.staying() && !e.Voter })
	place := slices.IndexFunc(spares, func(e entry) bool { return e.id == m.id })
	return waited >= time.Duration(place)*turnLength
}

// survey sorts etcd's members into those that belong, and strays: removed nodes and dead learners.
func (m *Member) survey(ctx context.Context) (members, strays []*pb.Member, r *roster, err error) {
	// In this order: a node has its record before it is a member.
	list, err := retry(ctx, m.client, payload{}, func(ctx context.Context, conn *grpc.ClientConn) (*pb.MemberListResponse, error) {
		return pb.NewClusterClient(conn).MemberList(ctx, &pb.MemberListRequest{Linearizable: true})
	})
	if err != nil {
		return nil, nil, nil, err
	}
	if r, err = m.refresh(ctx); err != nil {
		return nil, nil, nil, err
	}
	for _, member := range list.Members {
		if e, known := r.owner(member); known && (e.alive() || !member.IsLearner) {
			members = append(members, member)
		} else {
			strays = append(strays, member)
		}
	}
	return members, strays, r, nil
}

func (c *client) addLearner(ctx context.Context, raftURL string) (*pb.MemberAddResponse, error) {
	return once(ctx, c, changeTimeout, func(ctx context.Context, conn *grpc.ClientConn) (*pb.MemberAddResponse, error) {
		return pb.NewClusterClient(conn).MemberAdd(ctx, &pb.MemberAddRequest{PeerURLs: []string{raftURL}, IsLearner: true})
	})
}

func (c *client) removeMember(ctx context.Context, id uint64) error {
	_, err := once(ctx, c, changeTimeout, func(ctx context.Context, conn *grpc.ClientConn) (*pb.MemberRemoveResponse, error) {
		return pb.NewClusterClient(conn).MemberRemove(ctx, &pb.MemberRemoveRequest{ID: id})
	})
	if errors.Is(err, rpctypes.ErrMemberNotFound) {
		return nil
	}
	return err
}

// learn starts this node's etcd as a learner, and waits until it has the cluster's data.
func (m *Member) learn(ctx context.Context, me entry) error {
	added, err := m.client.addLearner(ctx, me.Raft)
	if err != nil {
		return err
	}
	ctx, cancel := context.WithTimeout(ctx, catchUp)
	defer cancel()
	if err := m.seat.join(ctx, added.Members, added.Member.ID); err != nil {
		return errors.Join(fmt.Errorf("cannot follow the voters at %s (--raft-port): %w", me.Raft, err), m.seat.vacate())
	}
	return nil
}

func (m *Member) promote(ctx context.Context, id uint64) error {
	if err := m.folder.update(func(i *identity) { i.Voter = true }); err != nil {
		return err
	}
	_, err := once(ctx, m.client, changeTimeout, func(ctx context.Context, conn *grpc.ClientConn) (*pb.MemberPromoteResponse, error) {
		return pb.NewClusterClient(conn).MemberPromote(ctx, &pb.MemberPromoteRequest{ID: id})
	})
	if errors.Is(err, rpctypes.ErrMemberLearnerNotReady) || errors.Is(err, rpctypes.ErrMemberNotLearner) {
		return nil
	}
	return err
}
