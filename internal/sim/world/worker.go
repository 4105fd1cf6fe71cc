package world

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"slices"

	"google.golang.org/protobuf/proto"

	"github.com/weir-io/weir/actors"
	"github.com/weir-io/weir/internal/launcher"
	"github.com/weir-io/weir/internal/wire"
	"github.com/weir-io/weir/internal/worker"
	"github.com/weir-io/weir/store"
)

var messageLost = newCounter("effect: a message between workers is lost")

// workerProcess is a real worker in a simulated process.
type workerProcess struct {
	*process
	// parent has started it for owner, which supervises its job. They are one on a single machine.
	parent, owner *node
	handle        *launcher.Worker

	commands, events *pipe
	inbox            chan *wire.Command
	// silences count for how many ticks each end of the connection has not heard from the other.
	ownerSilence, parentSilence int

	deliver func(*wire.PeerMessage)
	peers   map[string]*pipe
}

func startWorker(parent, owner *node) *workerProcess {
	w := parent.world
	p := &workerProcess{
		process: w.newProcess("worker", parent.host), parent: parent, owner: owner,
		handle: launcher.NewWorker(), inbox: make(chan *wire.Command), peers: map[string]*pipe{},
	}
	relayed := func() bool { return parent == owner || connected(parent.host, owner.host) && parent.freezes == 0 }
	p.commands = &pipe{to: p.process, isOpen: relayed}
	p.events = &pipe{to: owner.process, isOpen: relayed}

	p.handle.PID = int(p.id)
	p.handle.Send = func(command *wire.Command) {
		command = proto.CloneOf(command)
		p.commands.send(func() { p.inbox <- command })
	}
	p.handle.Kill = func() { p.disconnect(errors.New("it was killed")) }
	p.cleanUps = append(p.cleanUps, func() {
		p.events.close(func() { p.handle.Exit(fmt.Errorf("worker %d has exited", p.id)) })
	})
	for _, n := range slices.Compact([]*node{parent, owner}) {
		n.workers = append(n.workers, p)
		n.cleanUps = append(n.cleanUps, func() { p.commands.close(p.exit) })
	}
	w.workers[p.name] = p
	p.id.Go(p.serve)
	return p
}

// disconnect is the owner's end of the connection. A worker on another node lives on until that node hears of it.
func (p *workerProcess) disconnect(cause error) {
	if p.parent == p.owner {
		outside(p.kill)
		return
	}
	p.commands.close(p.exit)
	p.events.reset(func() { p.handle.Exit(fmt.Errorf("worker %d: %w", p.id, cause)) })
}

func (p *workerProcess) serve() {
	err := worker.Serve(context.Background(), worker.Config{
		Commands: p.inbox, Report: p.report, Jobs: p.world.workload.Entries(), Network: p,
		Resolver: p.resolver(), Logger: slog.New(slog.DiscardHandler), OpenBackend: openBackend,
	})
	if err != nil {
		p.world.Tracef("exits: %v", err)
	}
	p.exit()
}

func (p *workerProcess) report(event *wire.Event) {
	if event.GetProgress() == nil {
		event = proto.CloneOf(event)
	}
	p.events.send(func() { p.handle.Receive(event) })
}

// openBackend stands in for Badger with tables on the heap. The budget may be so small that every row is evicted.
func openBackend(request worker.BackendRequest) (actors.Backend, error) {
	if request.Deploy.Backend == wire.Backend_MEMORY {
		return actors.Backend{}, nil
	}
	return actors.Backend{NewBacking: store.NewMemory, Budget: store.NewBudget(pick[int64](1<<10, 64<<10, 1<<20))}, nil
}

// Listen implements actors.Network.
func (p *workerProcess) Listen(_ *wire.Listen, deliver func(*wire.PeerMessage)) (string, error) {
	p.deliver = deliver
	return p.name, nil
}

// Send implements actors.Network.
func (p *workerProcess) Send(address string, m *wire.PeerMessage) {
	to := p.world.workers[address]
	if p.peers[address] == nil {
		p.peers[address] = &pipe{to: to.process, isOpen: func() bool { return connected(p.host, to.host) }}
	}
	if p.world.weather.lossyNetworks > 0 && oneIn(8) {
		p.world.count(messageLost)
		return
	}
	p.peers[address].send(func() { to.deliver(m) })
}
