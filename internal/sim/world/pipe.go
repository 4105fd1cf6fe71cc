package world

import "time"

// pipe carries calls to a process, in order, each after a delay.
type pipe struct {
	to *process
	// isOpen says whether they get through just now. Otherwise they wait, as in TCP.
	isOpen func() bool

	queue    []delivery
	draining bool
	closed   bool
}

type delivery struct {
	due     time.Time
	deliver func()
}

// send never waits.
func (p *pipe) send(deliver func()) {
	if p.closed || p.to.dead {
		return
	}
	p.queue = append(p.queue, delivery{time.Now().Add(p.to.world.weather.latency()), deliver})
	if !p.draining {
		p.draining = true
		p.to.id.Go(p.drain)
	}
}

// close sends the last call.
func (p *pipe) close(deliver func()) {
	p.send(deliver)
	p.closed = true
}

// reset drops the calls that wait, and has the last one made even if the pipe is not open.
func (p *pipe) reset(deliver func()) {
	if p.closed && len(p.queue) == 0 {
		return
	}
	p.queue = nil
	p.closed = false
	p.isOpen = func() bool { return true }
	p.close(deliver)
	p.to.world.announceChange()
}

func (p *pipe) drain() {
	for len(p.queue) > 0 {
		time.Sleep(time.Until(p.queue[0].due))
		p.to.world.await(func() bool { return p.isOpen() })
		next := p.queue[0]
		p.queue = p.queue[1:]
		next.deliver()
	}
	p.draining = false
}
