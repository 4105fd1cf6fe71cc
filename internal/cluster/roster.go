package cluster

import (
	"cmp"
	"context"
	"encoding/json"
	"fmt"
	"slices"
	"strconv"
	"strings"

	"go.etcd.io/etcd/api/v3/mvccpb"
	clientv3 "go.etcd.io/etcd/client/v3"

	"github.com/weir-io/weir/internal/stored"
)

// The keys in etcd. Every node watches those under rosterPrefix.
const (
	rosterPrefix = "/weir/roster/"
	versionKey   = rosterPrefix + "version" // that of all these keys, in decimal
	nodePrefix   = rosterPrefix + "nodes/"  // + id: a record, until the node is removed
	alivePrefix  = rosterPrefix + "alive/"  // + id: a presence, on the node's lease
	leaderKey    = rosterPrefix + "leader"  // the leader's id, on its lease
	leasePrefix  = rosterPrefix + "leases/" // + name: the token of a Lease, on its node's lease
	rollCallKey  = rosterPrefix + "call"    // written to make every running node write its presence again
	sequenceKey  = "/weir/sequence"         // the number of the leader's last write; + "/" + name: that of a named Lease's
	dataPrefix   = "/weir/data/"            // + key: what the holders of leases put
)

// record is what the cluster remembers of a node.
type record struct {
	API   string `json:"api"`
	Peer  string `json:"peer"`
	Etcd  string `json:"etcd"`
	Raft  string `json:"raft"` // the URL by which etcd knows it
	CPUs  int    `json:"cpus"`
	Voter bool   `json:"voter"` // follows etcd's list of members
}

// presence says that a node is alive.
type presence struct {
	Build     string `json:"build"`
	Leaving   bool   `json:"leaving"`
	Memory    int64  `json:"memory"`
	Committed int64  `json:"committed"`
	Unfit     bool   `json:"unfit"`
}

// heldLease is the key of a named Lease.
type heldLease struct {
	token   string
	created int64 // its revision
}

func (h heldLease) node() string {
	id, _, _ := strings.Cut(h.token, " ")
	return id
}

func encode[T record | presence](value T) string {
	text, _ := json.Marshal(value) // strings, numbers and booleans cannot fail
	return string(text)
}

// entry is one node in a roster.
type entry struct {
	record
	presence
	id               string
	joined, modified int64 // revisions of the record
	lease, announced int64 // of the presence, and its revision; 0 for a dead node
}

func (e entry) alive() bool   { return e.lease != 0 }
func (e entry) staying() bool { return e.alive() && !e.Leaving }

// roster is all that lay under rosterPrefix at one revision. It is never changed.
type roster struct {
	revision int64
	nodes    []entry // in joining order
	leader   string
	term     int64
	rollCall int64                // its revision
	leases   map[string]heldLease // by name
}

func parseRoster(revision int64, pairs []*mvccpb.KeyValue) (*roster, error) {
	if err := checkVersion(pairs); err != nil {
		return nil, err
	}
	r := &roster{revision: revision, leases: map[string]heldLease{}}
	present := map[string]*mvccpb.KeyValue{}
	for _, pair := range pairs {
		key := string(pair.Key)
		if id, ok := strings.CutPrefix(key, alivePrefix); ok {
			present[id] = pair
		} else if name, ok := strings.CutPrefix(key, leasePrefix); ok {
			r.leases[name] = heldLease{string(pair.Value), pair.CreateRevision}
		} else if id, ok := strings.CutPrefix(key, nodePrefix); ok {
			e := entry{id: id, joined: pair.CreateRevision, modified: pair.ModRevision}
			if err := json.Unmarshal(pair.Value, &e.record); err != nil {
				return nil, fmt.Errorf("cannot read %s in etcd: %w", key, err)
			}
			r.nodes = append(r.nodes, e)
		}
		switch key {
		case leaderKey:
			r.leader = string(pair.Value)
			r.term = pair.CreateRevision
		case rollCallKey:
			r.rollCall = pair.ModRevision
		}
	}
	for i := range r.nodes {
		e := &r.nodes[i]
		if pair := present[e.id]; pair != nil {
			e.lease = pair.Lease
			e.announced = pair.ModRevision
			if err := json.Unmarshal(pair.Value, &e.presence); err != nil {
				return nil, fmt.Errorf("cannot read %s in etcd: %w", pair.Key, err)
			}
		}
	}
	slices.SortFunc(r.nodes, func(a, b entry) int { return cmp.Compare(a.joined, b.joined) })
	return r, nil
}

// checkVersion refuses the keys of a cluster that a newer weir has run. The first node to register writes the version.
func checkVersion(pairs []*mvccpb.KeyValue) error {
	i := slices.IndexFunc(pairs, func(pair *mvccpb.KeyValue) bool { return string(pair.Key) == versionKey })
	if i < 0 {
		return nil
	}
	version, err := strconv.ParseUint(string(pairs[i].Value), 10, 64)
	if err != nil {
		return fmt.Errorf("cannot read %s in etcd: %w", versionKey, err)
	}
	if err := stored.Cluster.Check("what the cluster keeps in etcd", version); err != nil {
		return refuse("%w", err)
	}
	return nil
}

func (r *roster) where(match func(entry) bool) []entry {
	return slices.DeleteFunc(slices.Clone(r.nodes), func(e entry) bool { return !match(e) })
}

func (r *roster) find(match func(entry) bool) (entry, bool) {
	if i := slices.IndexFunc(r.nodes, match); i >= 0 {
		return r.nodes[i], true
	}
	return entry{}, false
}

func (r *roster) node(id string) (entry, bool) {
	return r.find(func(e entry) bool { return e.id == id })
}

func (r *roster) voters() []entry { return r.where(func(e entry) bool { return e.Voter }) }

func (r *roster) endpoints() (addresses []string) {
	for _, e := range r.voters() {
		addresses = append(addresses, e.Etcd)
	}
	return addresses
}

// current returns the newest roster seen, and a channel that closes when there is a newer one.
func (m *Member) current() (*roster, <-chan struct{}) {
	m.mu.Lock()
	defer m.mu.Unlock()
	return m.roster, m.changed
}

// refresh reads the roster through a quorum, and makes it the current one.
func (m *Member) refresh(ctx context.Context) (*roster, error) {
	answer, err := m.client.transact(ctx, nil, then(clientv3.OpGet(rosterPrefix, clientv3.WithPrefix())))
	if err != nil {
		return nil, err
	}
	r, err := parseRoster(answer.Header.Revision, answer.Responses[0].GetResponseRange().Kvs)
	if err != nil {
		return nil, err
	}
	m.mu.Lock()
	defer m.mu.Unlock()
	if r.revision <= m.roster.revision {
		return m.roster, nil
	}
	m.roster = r
	close(m.changed)
	m.changed = make(chan struct{})
	if t := m.term; t != nil && r.revision >= t.number && r.term != t.number {
		t.end(ErrDeposed)
	}
	for _, l := range m.leases {
		if l.number != 0 && r.leases[strings.TrimPrefix(l.key, leasePrefix)].created != l.number {
			l.end(ErrDeposed)
		}
	}
	m.view = r.view()
	return r, nil
}

// amend changes the roster if the condition holds, and reads the outcome.
func (m *Member) amend(ctx context.Context, condition clientv3.Cmp, ops ...clientv3.Op) error {
	_, err := m.client.transact(ctx, when(condition), ops)
	if err == nil {
		_, err = m.refresh(ctx)
	}
	return err
}

// watch keeps the roster current.
func (m *Member) watch() {
	for {
		r, err := m.refresh(m.ctx)
		if err != nil {
			m.fail(err)
			return
		}
		if err := m.remember(r); err != nil {
			m.config.Log("warning: cannot note the cluster's voters: %v", err)
		}
		m.client.awaitChange(m.ctx, rosterPrefix, r.revision)
	}
}

// remember keeps the voters' addresses, for the next request and the next start.
func (m *Member) remember(r *roster) error {
	endpoints := r.endpoints()
	if len(endpoints) == 0 {
		return nil
	}
	m.client.use(endpoints)
	if slices.Equal(endpoints, m.folder.read().Endpoints) {
		return nil
	}
	return m.folder.update(func(i *identity) { i.Endpoints = endpoints })
}
