package graph

import (
	"testing"

	"github.com/weir-io/weir/internal/operator"
)

func TestASourceWaitsOnlyForThoseThatItMeetsInEventTime(t *testing.T) {
	g := new(Graph)
	source := func(uid string) *Node {
		n := &Node{Identity: operator.Identity{UID: uid}, Role: Source, Timed: true}
		g.Nodes = append(g.Nodes, n)
		return n
	}
	meet := func(inEventTime bool, left, right *Node) {
		g.Nodes = append(g.Nodes, &Node{Role: Keyed, NeedsWatermarks: inEventTime, Inputs: []*Edge{{From: left}, {From: right}}})
	}
	a, b, c, untimed, optedOut := source("a"), source("b"), source("c"), source("untimed"), source("opted out")
	optedOut.Unaligned = true
	meet(true, a, b)
	meet(true, b, c)
	meet(false, a, untimed)
	meet(true, a, optedOut)
	l := g.Layout(1)
	want := map[string]bool{"aa": true, "ab": true, "ba": true, "bb": true, "bc": true, "cb": true, "cc": true}
	for _, one := range g.Nodes[:5] {
		for _, other := range g.Nodes[:5] {
			if got := l.of[one].WaitsFor(l.of[other]); got != want[one.UID+other.UID] {
				t.Errorf("%s waits for %s: %v", one.UID, other.UID, got)
			}
		}
	}
}
