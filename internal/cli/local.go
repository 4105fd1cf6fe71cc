package cli

import (
	"context"
	"errors"
	"fmt"
	"path/filepath"
	"time"

	"github.com/weir-io/weir/internal/api"
	"github.com/weir-io/weir/internal/fault"
	"github.com/weir-io/weir/internal/node"
	"github.com/weir-io/weir/internal/plugin"
	"github.com/weir-io/weir/savepoint"
	"github.com/weir-io/weir/savepoint/objstorage"
	"github.com/weir-io/weir/savepoint/plan"
)

// local is the jobs in this user's home, each with a supervisor of its own while it runs.
type local struct {
	home    node.Home
	plugins *plugin.Host
}

func (w Weir) local(home node.Home) local { return local{home, plugin.NewHost(w.Source, home.Cache())} }

func (l local) list(_ context.Context, wanted func(node.Status) bool) (listed []node.Status, _ error) {
	recorded, err := l.home.Jobs()
	if err != nil {
		tell("warning: " + err.Error())
	}
	for _, job := range recorded {
		if !wanted(job) {
			continue
		}
		if job = l.current(job); wanted(job) {
			listed = append(listed, job)
		}
	}
	return listed, nil
}

func (l local) find(_ context.Context, reference string) (node.Status, error) {
	job, err := l.home.Find(reference)
	if err != nil {
		return job, err
	}
	return l.current(job), nil
}

// A supervisor has settleLimit to answer or to prove dead, and is asked every settlePause.
const (
	settleLimit = 2 * time.Second
	settlePause = 10 * time.Millisecond
)

// current asks a live job's supervisor for its status, until that answers or the record says that
// the job has ended. One look at each is too few: a killed process loses its socket before its lock.
func (l local) current(job node.Status) node.Status {
	asking, cancel := context.WithTimeout(context.Background(), settleLimit)
	defer cancel()
	for !job.State.Ended() && asking.Err() == nil {
		if live, err := l.client(job.ID).Status(asking); err == nil {
			return live
		}
		reread, err := l.home.Find(job.ID)
		if err != nil {
			break // it has been removed
		}
		if job = reread; !job.State.Ended() {
			time.Sleep(settlePause)
		}
	}
	if asking.Err() != nil {
		tell(fmt.Sprintf("warning: the supervisor of job %s does not answer, so its status may be out of date", job.ID))
	}
	looking, cancel := context.WithTimeout(context.Background(), settleLimit)
	defer cancel()
	job.FindCheckpoint(looking)
	return job
}

func (l local) client(id string) *api.Client { return api.NewClient(l.home.Socket(id), id) }

func (l local) detail(ctx context.Context, job node.Status) (node.Detail, error) {
	if !job.State.Ended() {
		live, err := l.client(job.ID).Detail(ctx)
		if err == nil {
			return live, nil
		} else if job = l.current(job); !job.State.Ended() {
			return live, err
		}
	}
	recorded, err := l.home.Detail(job.ID)
	recorded.Status = job
	return recorded, err
}

func (l local) log(_ context.Context, id, after string) (node.LogPage, error) {
	return l.home.Log(id, after)
}

func (l local) history(ctx context.Context, id string) (node.History, error) {
	return l.home.History(ctx, id)
}

func (l local) remove(ctx context.Context, id string) error { return l.home.Remove(ctx, id) }

func (l local) plugin(_ context.Context, file string) (string, error) {
	if err := l.plugins.Check(file); err != nil {
		return "", fault.Refused.Wrap(err)
	}
	return filepath.Abs(file)
}

func (l local) dryRun(ctx context.Context, spec node.Spec) (*plan.Plan, string, error) {
	return l.home.DryRun(ctx, spec, stderr)
}

func (l local) detach(ctx context.Context, spec node.Spec, listen api.Endpoint) (string, error) {
	job, err := startDetached(ctx, order{Spec: spec, Listen: listen}, stderr)
	if err == nil {
		tell("its log, with all that it prints, is " + l.home.LogFile(job.ID))
	}
	return job.ID, err
}

func (l local) attach(ctx context.Context, spec node.Spec, listen api.Endpoint) (attended, error) {
	stdout, finish, err := jobStdout()
	if err != nil {
		return nil, err
	}
	job, err := l.supervise(listen, node.Console{Stdout: stdout, Log: stderr}, func(console node.Console) (*node.Job, error) {
		return l.home.Start(ctx, spec, console)
	})
	if err != nil {
		finish()
		return nil, err
	}
	job.stops = append(job.stops, finish)
	return job, nil
}

// upgrade asks the job's supervisor, or starts one, which listens as asked, if it has none.
func (l local) upgrade(ctx context.Context, job node.Status, request node.UpgradeRequest, listen api.Endpoint) (node.Upgraded, error) {
	if !job.State.Ended() {
		if result, err := l.client(job.ID).Upgrade(ctx, request, tell); !errors.Is(err, node.ErrEnded) {
			return result, err
		}
	}
	for !job.State.Ended() { // it is ending, and its record is about to say so
		time.Sleep(settlePause)
		var err error
		if job, err = l.find(ctx, job.ID); err != nil || ctx.Err() != nil {
			return node.Upgraded{}, errors.Join(err, ctx.Err())
		}
	}
	return startDetached(ctx, order{Revive: job.ID, Upgrade: request, Listen: listen}, stderr)
}

func (local) inspect(ctx context.Context, at objstorage.Location, verify bool) (api.Inspection, error) {
	if verify {
		defer showVerify(at)()
	}
	return api.Inspect(ctx, at, verify)
}

func (local) dispose(ctx context.Context, at objstorage.Location) error {
	return fault.BadSnapshot.Wrap(savepoint.Dispose(ctx, at))
}

// supervised is a running job whose supervisor is this process.
type supervised struct {
	*node.Job
	server *api.Server
	stops  []func()
	client *api.Client
}

// supervise takes the port first, so that a job never starts without it.
func (l local) supervise(listen api.Endpoint, console node.Console, start func(node.Console) (*node.Job, error)) (_ *supervised, err error) {
	s := &supervised{}
	var listener *api.Listener
	if listen.Address != "" {
		if listener, err = listen.Listen(l.home); err != nil {
			return nil, err
		}
		s.stops = append(s.stops, func() { _ = listener.Close() })
	}
	console.Created = func(job *node.Job) error {
		s.server, s.client = api.ForJob(job, l.plugins.Check), l.client(job.ID())
		stop, err := s.server.ServeSocket(l.home.Socket(job.ID()))
		if err != nil {
			return err
		}
		if s.stops = append(s.stops, stop); listener != nil {
			s.stops[0] = listener.Serve(s.server)
			fmt.Fprintln(console.Log, listener.Announcement())
		}
		return noteURL(l.home, job.ID(), listener)
	}
	if s.Job, err = start(console); err != nil {
		s.leave()
		return nil, err
	}
	return s, nil
}

func (s *supervised) detail(ctx context.Context) (node.Detail, error) { return s.client.Detail(ctx) }

func (s *supervised) leave() {
	if s.server != nil {
		s.server.Linger()
	}
	for _, stop := range s.stops {
		stop()
	}
}
