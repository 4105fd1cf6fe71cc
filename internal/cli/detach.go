package cli

import (
	"context"
	"encoding/gob"
	"errors"
	"fmt"
	"io"
	"os"
	"os/exec"
	"os/signal"
	"sync"
	"syscall"

	"github.com/weir-io/weir/internal/fault"
	"github.com/weir-io/weir/internal/node"
)

// superviseCommand is the argument that makes weir's executable the supervisor
// of a detached job. It reads the job's spec from stdin, and writes notices to noticesFD.
const (
	superviseCommand = "_supervise"
	noticesFD        = 3
)

// notice is some of the job's log, or else the outcome of its start.
type notice struct {
	Log     []byte
	ID      string
	Code    fault.Code
	Message string
	Help    bool
}

// startDetached starts a job's supervisor in a session of its own, and returns
// the job's id once it is running.
func startDetached(ctx context.Context, spec node.Spec, log io.Writer) (string, error) {
	self, err := node.Executable()
	if err != nil {
		return "", err
	}
	ours, theirs, err := os.Pipe()
	if err != nil {
		return "", err
	}
	defer ours.Close()
	cmd := &exec.Cmd{Path: self, Args: []string{os.Args[0], superviseCommand}, ExtraFiles: []*os.File{theirs}, SysProcAttr: &syscall.SysProcAttr{Setsid: true}}
	stdin, err := cmd.StdinPipe()
	if err == nil {
		err = cmd.Start()
	}
	if theirs.Close(); err != nil {
		return "", fmt.Errorf("starting a supervisor: %w", err)
	}
	defer context.AfterFunc(ctx, func() { _ = cmd.Process.Signal(syscall.SIGTERM) })()
	_ = gob.NewEncoder(stdin).Encode(spec) // if it has died, that shows below
	for notices := gob.NewDecoder(ours); ; {
		var n notice
		switch err := notices.Decode(&n); {
		case err != nil:
			return "", fmt.Errorf("the job's supervisor died while starting it: %w", errors.Join(cmd.Wait(), err))
		case n.Log != nil:
			_, _ = log.Write(n.Log)
		case n.ID != "":
			return n.ID, nil
		case n.Help:
			return "", fmt.Errorf("%w%s", node.ErrHelp, n.Message)
		default:
			return "", n.Code.Wrap(errors.New(n.Message))
		}
	}
}

// notifier writes notices until the outcome has been sent.
type notifier struct {
	mu   sync.Mutex
	pipe *os.File
	out  *gob.Encoder
}

func (n *notifier) Write(log []byte) (int, error) {
	n.mu.Lock()
	defer n.mu.Unlock()
	if n.out != nil && len(log) > 0 {
		_ = n.out.Encode(notice{Log: log})
	}
	return len(log), nil
}

func (n *notifier) conclude(outcome notice) {
	n.mu.Lock()
	defer n.mu.Unlock()
	_ = n.out.Encode(outcome)
	n.out = nil
	_ = n.pipe.Close()
}

func superviseDetached() int {
	signals := make(chan os.Signal, 2)
	signal.Notify(signals, os.Interrupt, syscall.SIGTERM)
	syscall.CloseOnExec(noticesFD)
	n := &notifier{pipe: os.NewFile(noticesFD, "notices")}
	n.out = gob.NewEncoder(n.pipe)

	starting, isStarted := untilSignal(signals)
	job, err := superviseFromStdin(starting, n)
	if isStarted(); err != nil {
		n.conclude(notice{Code: fault.CodeOf(err), Message: err.Error(), Help: errors.Is(err, node.ErrHelp)})
		return 1
	}
	n.conclude(notice{ID: job.ID()})
	if _, err := job.attend(signals, starting.Err() != nil); err != nil {
		return 1
	}
	return 0
}

func superviseFromStdin(ctx context.Context, log io.Writer) (*supervised, error) {
	var spec node.Spec
	if err := gob.NewDecoder(os.Stdin).Decode(&spec); err != nil {
		return nil, err
	}
	home, err := node.FindHome()
	if err != nil {
		return nil, err
	}
	return supervise(ctx, home, spec, node.Console{Log: log})
}
