package jobtest

import (
	"github.com/weir-io/weir/internal/graph"
	"github.com/weir-io/weir/internal/operator"
	"github.com/weir-io/weir/internal/wire"
	"github.com/weir-io/weir/keygroups"
	"github.com/weir-io/weir/savepoint/plan"
)

// plan judges a restore as weir does, and returns the snapshot as the job will see it.
func (s *Snapshot) plan(g *graph.Graph, layout *graph.Layout, drop []string) (operator.Saved, error) {
	p := plan.New(plan.Restore{From: s.metadata(), Job: g.Describe(layout), KeyGroups: keygroups.DefaultCount, Consent: plan.Consent{Drop: drop}})
	if err := p.Err(); err != nil {
		return nil, err
	}
	return g.RestoreView(saved{s}, p.Origins)
}

func (s *Snapshot) metadata() *wire.Metadata {
	m := &wire.Metadata{KeyGroups: keygroups.DefaultCount, Drained: s.drained}
	for _, o := range s.operators {
		described := &wire.Operator{Uid: o.uid}
		if o.watermark != operator.StartOfTime {
			described.Watermark = &o.watermark
		}
		for _, state := range o.states {
			d := graph.DescribeState(state.Stored)
			d.Entries = []uint64{uint64(state.size())}
			described.States = append(described.States, d)
		}
		m.Operators = append(m.Operators, described)
	}
	return m
}
