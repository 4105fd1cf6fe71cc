package actors

import (
	"log/slog"
	"slices"
	"sync"

	"github.com/asynkron/protoactor-go/actor"
	"github.com/asynkron/protoactor-go/eventstream"
	"github.com/asynkron/protoactor-go/extensions"
	cmap "github.com/orcaman/concurrent-map"
)

// System holds actors. Systems share nothing that changes, so a process may have any number.
type System struct {
	actors *actor.ActorSystem

	mu      sync.Mutex
	running []*actor.PID
}

// NewSystem returns a system with no actors. It starts no goroutine.
func NewSystem() *System {
	return &System{actors: newActorSystem()}
}

// Close stops the actors that are left. It does not wait for one that is in the middle of a message.
func (s *System) Close() {
	s.mu.Lock()
	defer s.mu.Unlock()
	for _, pid := range s.running {
		s.actors.Root.Stop(pid)
	}
	s.running = nil
}

func (s *System) spawn(a actor.Actor) *actor.PID {
	pid := s.actors.Root.Spawn(actor.PropsFromProducer(func() actor.Actor { return a }))
	s.mu.Lock()
	defer s.mu.Unlock()
	s.running = append(s.running, pid)
	return pid
}

func (s *System) stop(pid *actor.PID) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.running = slices.DeleteFunc(s.running, func(other *actor.PID) bool { return other == pid })
	s.actors.Root.Stop(pid)
}

// send drops a message for an actor that has stopped.
func (s *System) send(to *actor.PID, message any) { s.actors.Root.Send(to, message) }

// newActorSystem does what protoactor's constructor does, but gives the registry of actors one bucket.
// The constructor makes 1,024 buckets of 32 maps each, which takes milliseconds and 3 MB. This takes microseconds and 6 kB.
func newActorSystem() *actor.ActorSystem {
	system := new(systemTemplate())
	registry := *system.ProcessRegistry
	registry.ActorSystem = system
	registry.LocalPIDs = &actor.SliceMap{LocalPIDs: []cmap.ConcurrentMap{cmap.New()}}
	system.ProcessRegistry = &registry
	system.Root = actor.NewRootContext(system, actor.EmptyMessageHeader)
	system.Guardians = actor.NewGuardians(system)
	system.Extensions = extensions.NewExtensions()
	system.EventStream = eventstream.NewEventStream()
	system.DeadLetter = actor.NewDeadLetter(system)
	// That has subscribed a logger of dead letters, which starts a goroutine that nothing can stop.
	system.EventStream = eventstream.NewEventStream()
	return system
}

// systemTemplate has the fields that only protoactor's constructor can set. It never changes.
var systemTemplate = sync.OnceValue(func() actor.ActorSystem {
	system := actor.NewActorSystem(actor.WithLoggerFactory(func(*actor.ActorSystem) *slog.Logger {
		return slog.New(slog.DiscardHandler) // its messages would quote users' records
	}))
	system.ProcessRegistry.LocalPIDs = nil
	return *system
})
