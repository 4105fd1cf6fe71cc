package graph

import (
	"slices"

	"github.com/weir-io/weir/internal/operator"
	"github.com/weir-io/weir/internal/wire"
)

// setFormerWindows gives a window operator the former windows that a plan has for it, in place of any that it had.
func (n *Node) setFormerWindows(origins []*wire.Origin) error {
	var planned []*wire.State
	for _, origin := range origins {
		if origin.Uid == n.UID && origin.FormerWindows != nil {
			planned = append(planned, origin.FormerWindows)
		}
	}
	slices.SortFunc(planned, func(a, b *wire.State) int { return a.FormerWindowsNumber() - b.FormerWindowsNumber() })
	present := n.States[0]
	n.States = []operator.Stored{present}
	var formers []operator.FormerWindows
	for _, state := range planned {
		stored := present
		stored.Name = state.Name
		stored.Setting = state.Setting
		stored.IsFormerWindows = true
		n.States = append(n.States, stored)
		formers = append(formers, operator.FormerWindows{Name: state.Name, Setting: state.Setting})
	}
	return n.Windows.SetFormerWindows(formers)
}
