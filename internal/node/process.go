package node

import (
	"bufio"
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"os/exec"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"syscall"
	"time"

	"github.com/weir-io/weir/internal/cluster"
	"github.com/weir-io/weir/internal/fault"
	"github.com/weir-io/weir/internal/logs"
	"github.com/weir-io/weir/internal/wire"
)

// WorkerCommand is the argument that makes weir's executable a worker.
const WorkerCommand = "_worker"

const (
	// silentSeconds without a heartbeat fail an attempt. They are counted, not
	// read off the clock, so that a machine which was asleep loses no worker.
	silentSeconds = 30
	// A worker has this long to close its operators: briefly if it is being given
	// up, since its code may well be stuck.
	closeAfterEnd     = 30 * time.Second
	closeAfterFailure = 2 * time.Second
)

// process is a worker, as its supervisor sees it.
type process struct {
	pid int
	// node is where it runs, and leaving is closed when that is about to stop. Both are zero outside a cluster.
	node     cluster.Node
	leaving  <-chan struct{}
	send     func(*wire.Command)
	kill     func()
	events   chan *wire.Event // closed when the worker has exited
	death    error            // set before that
	progress atomic.Pointer[func(*wire.Progress)]
	silence  atomic.Int32
}

// child is a worker that this process has started.
type child struct {
	*process
	cmd      *exec.Cmd
	commands *os.File
	crash    atomic.Pointer[string]

	exiting sync.Mutex
	exited  bool
}

// claimMemory counts the worker among those that share the host, unless it has died already.
func (p *child) claimMemory(deploy *wire.Deploy, send func(*wire.Command)) {
	p.exiting.Lock()
	defer p.exiting.Unlock()
	if !p.exited {
		localMemory.join(p.process, deploy, send)
	}
}

func (p *child) releaseMemory() {
	p.exiting.Lock()
	defer p.exiting.Unlock()
	p.exited = true
	localMemory.leave(p.process)
}

// isSecret reports whether a variable is one that job code has no use for, and might print.
func isSecret(variable string) bool {
	return strings.HasPrefix(variable, "WEIR_TOKEN=") || strings.HasPrefix(variable, "WEIR_READ_TOKEN=")
}

func startProcess(dir string, debug bool, stdout, log io.Writer) (*process, error) {
	self, err := Executable()
	if err != nil {
		return nil, err
	}
	var ours, theirs [3]*os.File
	for i := range ours {
		if ours[i], theirs[i], err = os.Pipe(); err != nil {
			closeAll(append(ours[:], theirs[:]...))
			return nil, err
		}
	}
	ours[0], theirs[0] = theirs[0], ours[0]
	defer closeAll(theirs[:])
	p := &child{
		cmd:     &exec.Cmd{Path: self, Dir: dir, Args: []string{os.Args[0], WorkerCommand}, Stdout: stdout, Stderr: theirs[2], ExtraFiles: theirs[:2], WaitDelay: time.Second},
		process: &process{events: make(chan *wire.Event)}, commands: ours[0],
	}
	send := wire.Queued(wire.Sender[*wire.Command](ours[0]))
	p.send = func(command *wire.Command) {
		if deploy := command.GetDeploy(); deploy != nil {
			p.claimMemory(deploy, send)
		}
		send(command)
	}
	least := logs.Info
	if debug {
		least = logs.Debug
	}
	p.cmd.Env = append(slices.DeleteFunc(p.cmd.Environ(), isSecret), logs.LevelVariable+"="+least.String())
	if err := p.cmd.Start(); err != nil {
		closeAll(ours[:])
		return nil, fmt.Errorf("starting a worker: %w", err)
	}
	p.pid, p.kill = p.cmd.Process.Pid, func() { _ = p.cmd.Process.Kill() }
	go p.watch(ours[1], ours[2], log)
	return p.process, nil
}

func closeAll(files []*os.File) {
	for _, f := range files {
		_ = f.Close()
	}
}

func (p *child) watch(events, stderr *os.File, log io.Writer) {
	defer closeAll([]*os.File{events, stderr, p.commands})
	logged := make(chan struct{})
	go func() {
		defer close(logged)
		p.relay(stderr, log)
	}()
	wire.Receive(events, p.hear)
	_ = p.cmd.Wait()
	p.releaseMemory()
	_ = stderr.SetReadDeadline(time.Now().Add(time.Second)) // a child of the job's may hold it open
	<-logged
	p.death = p.causeOfDeath()
	close(p.events)
}

func (p *process) hear(event *wire.Event) {
	if p.silence.Store(0); event.GetProgress() == nil {
		p.events <- event
	} else if note := p.progress.Load(); note != nil {
		(*note)(event.GetProgress())
	}
}

// relay logs what the worker prints, and keeps the headline of a crash.
func (p *child) relay(stderr io.Reader, log io.Writer) {
	lines := bufio.NewReaderSize(stderr, logs.MaxLine)
	for {
		piece, err := lines.ReadSlice('\n')
		_, _ = log.Write(piece)
		if line := strings.TrimSpace(string(piece)); logs.IsCrash(line) {
			p.crash.CompareAndSwap(nil, &line)
		}
		if err != nil && !errors.Is(err, bufio.ErrBufferFull) {
			return
		}
	}
}

func (p *child) causeOfDeath() error {
	if status, ok := p.cmd.ProcessState.Sys().(syscall.WaitStatus); ok && status.Signal() == syscall.SIGPIPE {
		return fault.Permanent(errors.New("the job's standard output was closed"))
	}
	if p.cmd.ProcessState.ExitCode() == wire.OutOfTouch {
		return fmt.Errorf("worker %d gave up, since its node was out of touch with the cluster", p.pid)
	}
	err := fmt.Errorf("worker %d died (%s)", p.cmd.Process.Pid, p.cmd.ProcessState)
	if crash := p.crash.Load(); crash != nil {
		return fmt.Errorf("%w: %s", err, *crash)
	}
	return err
}

// next returns the worker's next event, or why there will be none. It returns
// neither once interrupt is closed.
func (p *process) next(ctx context.Context, interrupt <-chan struct{}) (*wire.Event, error) {
	second := time.NewTicker(time.Second)
	defer second.Stop()
	for {
		select {
		case event, alive := <-p.events:
			if !alive {
				return nil, p.death
			}
			return event, p.errorOf(event.GetFailed())
		case <-second.C:
			if p.silence.Add(1) > silentSeconds {
				return nil, p.errorOf(&wire.Failed{Cause: fmt.Sprintf("worker %d has been silent for %d s", p.pid, silentSeconds)})
			}
		case <-interrupt:
			return nil, nil
		case <-ctx.Done():
			return nil, context.Cause(ctx)
		}
	}
}

func (p *process) ask(ctx context.Context, command *wire.Command) (*wire.Event, error) {
	p.send(command)
	return p.next(ctx, nil)
}

// declare has the worker load a version's code. It completes the version's arguments with those that are carried over.
func (p *process) declare(ctx context.Context, v *version, carried []string) (*wire.Declared, error) {
	event, err := p.ask(ctx, v.declaration(carried))
	if err == nil && !slices.Equal(v.Args, event.GetDeclared().GetArgs()) {
		v.Args = event.GetDeclared().GetArgs()
	}
	return event.GetDeclared(), err
}

// stop returns once the worker is gone.
func (p *process) stop(grace time.Duration) {
	kill := time.AfterFunc(grace, p.kill)
	defer kill.Stop()
	p.send(&wire.Command{Command: &wire.Command_Close{Close: new(wire.Empty)}})
	for open := true; open; {
		_, open = <-p.events
	}
}

// ErrHelp is wrapped by the error of a job whose arguments asked for its help, which is the error's text.
var ErrHelp = errors.New("")

func (p *process) errorOf(failed *wire.Failed) error {
	if failed == nil {
		return nil
	}
	cause := errors.New(failed.Cause)
	if p.node.API != "" {
		cause = fmt.Errorf("on node %s: %w", p.node.API, cause)
	}
	if failed.Panic != nil {
		cause = panicked{cause, failed.Panic}
	}
	switch failed.Kind {
	case wire.Failed_PERMANENT:
		return fault.Permanent(cause)
	case wire.Failed_USAGE: // not permanent: a job that has run with these arguments can refuse them only because of its surroundings
		return fault.Usage.Wrap(fmt.Errorf("%s\nThe job's flags are:\n%s", failed.Cause, strings.TrimRight(failed.Flags, "\n")))
	case wire.Failed_HELP:
		return fmt.Errorf("%wThe job's flags are:\n%s", ErrHelp, strings.TrimRight(failed.Flags, "\n"))
	}
	return cause
}
