package cluster

import (
	"errors"
	"fmt"
	"math/rand/v2"
	"net"
	"os"
	"strconv"
	"syscall"

	"github.com/weir-io/weir/internal/fault"
)

type ports struct {
	Peer int `json:"peer"`
	Etcd int `json:"etcd"`
	Raft int `json:"raft"`
}

// listen binds the ports, and picks those that are 0.
func (p *ports) listen(host string) (peer, etcd, raft net.Listener, err error) {
	wanted := []struct {
		flag     string
		port     *int
		listener *net.Listener
	}{{"--peer-port", &p.Peer, &peer}, {"--etcd-port", &p.Etcd, &etcd}, {"--raft-port", &p.Raft, &raft}}
	for i, w := range wanted {
		if *w.listener, err = listen(host, *w.port, w.flag); err != nil {
			for _, earlier := range wanted[:i] {
				(*earlier.listener).Close()
			}
			return nil, nil, nil, err
		}
		*w.port = (*w.listener).Addr().(*net.TCPAddr).Port
	}
	return peer, etcd, raft, nil
}

func listen(host string, port int, flag string) (net.Listener, error) {
	if port < 0 || port > maxPort {
		return nil, fault.Usage.Wrap(fmt.Errorf("%s is %d; give a port from 1 to %d", flag, port, maxPort))
	}
	const picks = 100
	for try := 1; ; try++ {
		chosen := port
		if port == 0 {
			chosen = pickPort(ephemeralPorts())
		}
		l, err := net.Listen("tcp", net.JoinHostPort(host, strconv.Itoa(chosen)))
		switch {
		case err == nil:
			return l, nil
		case !errors.Is(err, syscall.EADDRINUSE):
			return nil, fmt.Errorf("cannot listen on port %d (%s): %w", chosen, flag, err)
		case port != 0 || try == picks:
			return nil, refuse("port %d is taken; free it, or choose another with %s", chosen, flag)
		}
	}
}

const (
	minPicked = 10000 // most servers' default ports lie below
	maxPort   = 65535
)

// pickPort returns a random port outside low to high, the range of outgoing
// connections, one of which could otherwise hold it when the node restarts.
func pickPort(low, high int) int {
	below := max(low-minPicked, 0)
	above := maxPort - high
	if below+above < 100 {
		return minPicked + rand.IntN(maxPort-minPicked)
	}
	n := rand.IntN(below + above)
	if n < below {
		return minPicked + n
	}
	return high + 1 + n - below
}

func ephemeralPorts() (low, high int) {
	text, _ := os.ReadFile("/proc/sys/net/ipv4/ip_local_port_range")
	if _, err := fmt.Sscan(string(text), &low, &high); err != nil {
		return 32768, maxPort // covers the defaults of other systems
	}
	return low, high
}

// heldPort keeps a port from other programs while etcd does not use it, and hangs up on callers.
type heldPort struct {
	address  string
	listener net.Listener
}

func hold(l net.Listener) heldPort {
	go func() {
		for {
			conn, err := l.Accept()
			if err != nil {
				return
			}
			conn.Close()
		}
	}()
	return heldPort{l.Addr().String(), l}
}

func (p *heldPort) release() { p.listener.Close() }

// retake holds the port again. If it has gone, the next start of etcd says so.
func (p *heldPort) retake() {
	if l, err := net.Listen("tcp", p.address); err == nil {
		*p = hold(l)
	}
}
