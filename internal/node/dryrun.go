package node

import (
	"context"
	"errors"
	"io"
	"os"

	"google.golang.org/protobuf/proto"

	"github.com/weir-io/weir/internal/fault"
	"github.com/weir-io/weir/savepoint"
	"github.com/weir-io/weir/savepoint/manifest"
	"github.com/weir-io/weir/savepoint/plan"
)

// DryRun returns the plan that Start would follow, and the snapshot that it is for,
// or "". It has the job declare its graph, and neither runs nor writes anything.
func (h Home) DryRun(ctx context.Context, spec Spec, log io.Writer) (_ *plan.Plan, from string, err error) {
	return h.supervisor().dryRun(ctx, spec, os.Stderr, log)
}

func (s *Supervisor) dryRun(ctx context.Context, spec Spec, stdout, log io.Writer) (_ *plan.Plan, from string, err error) {
	checkpoints, err := s.site.locate(&spec.Settings)
	if err != nil {
		return nil, "", err
	}
	b, err := begin(ctx, s.site, &spec, checkpoints, manifest.Claim{ReadOnly: true})
	if err != nil {
		return nil, "", err
	}
	workers, err := s.site.startWorkers(ctx, posting{job: b.id, settings: spec.Settings, stdout: func() io.Writer { return stdout }, log: &jobLog{watcher: log}}, 1, nil)
	if err != nil {
		return nil, "", err
	}
	defer workers.stop(closeAfterFailure)
	v := versionOf(spec, b, s.site.cpus())
	declared, err := workers[0].declare(ctx, v, nil)
	if err == nil {
		err = checkSkips(spec.Skips, declared.Operators)
	}
	if err != nil {
		return nil, "", fault.Refused.Wrap(err)
	}
	spec.Consent.AllowDrained = spec.Consent.AllowDrained || b.atEnd(&spec)
	p := v.plan(declared, b.from, spec.Consent)
	if b.continued {
		if err = v.identify(); err == nil {
			err = checkNotReplaced(s.site, b.id, v.Version, b.holder.Launch())
		}
	}
	if b.from != nil {
		from, err = b.from.Folder.String(), errors.Join(err, b.from.CheckFiles(ctx))
	}
	if err != nil {
		p.Refuse("%v", err)
	}
	return p, from, nil
}

// outlineOfState stands for the savepoint that a change would begin with, since a dry run takes no checkpoint.
// A running job has the states that its code declares. Their sizes and positions are those of its newest checkpoint.
func (j *Job) outlineOfState() *savepoint.Snapshot {
	j.mu.Lock()
	defer j.mu.Unlock()
	a := j.activity.attempt
	if a == nil {
		return j.newest
	}
	outline := &savepoint.Snapshot{Metadata: j.metadata(a.version), Committed: true}
	for _, declared := range a.declared.Operators {
		o := proto.CloneOf(declared)
		if saved := j.newest.Operator(o.Uid); saved != nil {
			o.Watermark = saved.Watermark
		}
		for _, state := range o.States {
			saved := j.newest.State(o.Uid, state.Name)
			state.Entries, state.Items = saved.GetEntries(), saved.GetItems()
		}
		outline.Operators = append(outline.Operators, o)
	}
	return outline
}
