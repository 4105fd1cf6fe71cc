package bench

import (
	"cmp"
	"context"
	"fmt"
	"net"
	"os/exec"
	"path/filepath"
	"strconv"
	"syscall"
	"time"
)

// nodes is a cluster of "weir node" processes on this machine.
type nodes struct {
	// address is that of the first, or "" if there is none.
	address string
	pids    []int
	ended   []chan error
}

// startNodes returns once all are up. They share the home's token. Call stop even after an error.
func (c Config) startNodes(ctx context.Context, dir, home string) (n nodes, err error) {
	storage := cmp.Or(c.Storage, filepath.Join(dir, "storage"))
	for i := range c.Nodes {
		free, err := net.Listen("tcp", "127.0.0.1:0")
		if err != nil {
			return n, err
		}
		address := free.Addr().String()
		free.Close()
		args := []string{"node", "--data-dir", filepath.Join(dir, "node-"+strconv.Itoa(i)), "--storage", storage, "--listen", address}
		if i == 0 {
			n.address = address
		} else {
			args = append(args, "--join", n.address)
		}
		if err := n.start(c.weir(ctx, home, args...)); err != nil {
			return n, err
		}
		for !c.isUp(ctx, home, address) {
			select {
			case err := <-n.ended[i]:
				n.pids = n.pids[:i]
				n.ended = n.ended[:i]
				return n, fmt.Errorf("a node of the benchmark did not start: %w", err)
			case <-time.After(50 * time.Millisecond):
			}
		}
	}
	return n, nil
}

func (n *nodes) start(node *exec.Cmd) error {
	if err := node.Start(); err != nil {
		return err
	}
	ended := make(chan error, 1)
	n.pids = append(n.pids, node.Process.Pid)
	n.ended = append(n.ended, ended)
	go func() { ended <- node.Wait() }()
	return nil
}

func (c Config) isUp(ctx context.Context, home, address string) bool {
	c.Log = nil
	return c.weir(ctx, home, "list", "-m", address).Run() == nil
}

// stop stops the nodes. The first goes last, since a small cluster cannot work without it.
func (n nodes) stop() {
	for i := len(n.pids) - 1; i >= 0; i-- {
		if len(n.ended[i]) == 0 {
			_ = syscall.Kill(n.pids[i], syscall.SIGTERM)
		}
		<-n.ended[i]
	}
}
