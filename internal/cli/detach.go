package cli

import (
	"context"
	"encoding/gob"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"os"
	"os/exec"
	"os/signal"
	"sync"
	"syscall"

	"github.com/weir-io/weir/internal/api"
	"github.com/weir-io/weir/internal/fault"
	"github.com/weir-io/weir/internal/node"
)

// superviseCommand is the argument that makes weir's executable the supervisor
// of a detached job. It reads an order from stdin, and writes notices to noticesFD.
const (
	superviseCommand = "_supervise"
	noticesFD        = 3
)

// order is a job to start, or else the id of one that has ended and is to be upgraded.
type order struct {
	Spec    node.Spec
	Listen  api.Endpoint
	Revive  string
	Upgrade node.UpgradeRequest
}

// notice is some of the job's log, or else the outcome of its start.
type notice struct {
	Log     []byte
	Result  []byte // a node.Upgraded, as JSON
	Code    fault.Code
	Message string
	Help    bool
}

// startDetached starts a job's supervisor in a session of its own, and returns
// once the job is running. Of a new job, the result has only the id.
func startDetached(ctx context.Context, o order, log io.Writer) (result node.Upgraded, err error) {
	self, err := node.Executable()
	if err != nil {
		return result, err
	}
	ours, theirs, err := os.Pipe()
	if err != nil {
		return result, err
	}
	defer ours.Close()
	cmd := &exec.Cmd{Path: self, Args: []string{os.Args[0], superviseCommand}, ExtraFiles: []*os.File{theirs}, SysProcAttr: &syscall.SysProcAttr{Setsid: true}}
	stdin, err := cmd.StdinPipe()
	if err == nil {
		err = cmd.Start()
	}
	if theirs.Close(); err != nil {
		return result, fmt.Errorf("starting a supervisor: %w", err)
	}
	defer context.AfterFunc(ctx, func() { _ = cmd.Process.Signal(syscall.SIGTERM) })()
	_ = gob.NewEncoder(stdin).Encode(o) // if it has died, that shows below
	for notices := gob.NewDecoder(ours); ; {
		var n notice
		switch err := notices.Decode(&n); {
		case err != nil:
			return result, fmt.Errorf("the job's supervisor died while starting it: %w", errors.Join(cmd.Wait(), err))
		case n.Log != nil:
			_, _ = log.Write(n.Log)
		case n.Result != nil:
			return result, json.Unmarshal(n.Result, &result)
		case n.Help:
			return result, fmt.Errorf("%w%s", node.ErrHelp, n.Message)
		default:
			return result, n.Code.Wrap(errors.New(n.Message))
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

func (w Weir) superviseDetached() int {
	signals := make(chan os.Signal, 2)
	signal.Notify(signals, os.Interrupt, syscall.SIGTERM)
	syscall.CloseOnExec(noticesFD)
	n := &notifier{pipe: os.NewFile(noticesFD, "notices")}
	n.out = gob.NewEncoder(n.pipe)

	starting, isStarted := untilSignal(signals)
	job, result, err := w.superviseFromStdin(starting, n)
	if isStarted(); err != nil {
		n.conclude(notice{Code: fault.CodeOf(err), Message: err.Error(), Help: errors.Is(err, node.ErrHelp)})
		return 1
	}
	encoded, _ := json.Marshal(result)
	if n.conclude(notice{Result: encoded}); job.Job == nil { // a dry run
		return 0
	}
	if _, err := attend(job, signals, starting.Err() != nil); err != nil {
		return 1
	}
	return 0
}

func (w Weir) superviseFromStdin(ctx context.Context, log io.Writer) (s *supervised, result node.Upgraded, err error) {
	var o order
	if err := gob.NewDecoder(os.Stdin).Decode(&o); err != nil {
		return nil, result, err
	}
	home, err := node.FindHome()
	if err != nil {
		return nil, result, err
	}
	s, err = w.local(home).supervise(o.Listen, node.Console{Log: log}, func(console node.Console) (job *node.Job, err error) {
		if o.Revive != "" {
			job, result, err = home.Revive(ctx, o.Revive, o.Upgrade, console)
		} else if job, err = home.Start(ctx, o.Spec, console); err == nil {
			result.ID = job.ID()
		}
		return job, err
	})
	return s, result, err
}
