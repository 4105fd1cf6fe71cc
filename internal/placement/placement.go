// Package placement decides which node gets a worker or a job, and how a host's memory is shared among its workers.
// It is part of the engine and offered to no other program.
//
// Work goes to the node that would then have the smallest share of its memory committed. The choice
// depends on nothing but the nodes' loads and their order, so nodes that see the same loads agree on it.
package placement

import (
	"cmp"
	"slices"
)

// Load is a node's memory in bytes, and the sum of its workers' Demand.
type Load struct {
	Node              string
	Memory, Committed int64
}

func (l Load) shareWith(demand int64) float64 {
	return float64(l.Committed+demand) / float64(max(l.Memory, 1))
}

// Rank returns the nodes in the order in which they should get a worker with a demand.
func Rank(loads []Load, demand int64) []Load {
	ranked := slices.Clone(loads)
	slices.SortStableFunc(ranked, func(a, b Load) int { return cmp.Compare(a.shareWith(demand), b.shareWith(demand)) })
	return ranked
}

// Assign returns a node for each of the demands in turn. There must be at least one node.
func Assign(loads []Load, demands []int64) (nodes []string) {
	for _, demand := range demands {
		loads = Rank(loads, demand)
		loads[0].Committed += demand
		nodes = append(nodes, loads[0].Node)
	}
	return nodes
}

// Improves reports whether moving a demand leaves the node that gets it less loaded than the other one was. So no move is ever undone.
func Improves(from, to Load, demand int64) bool { return to.shareWith(demand) < from.shareWith(0) }
