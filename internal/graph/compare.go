package graph

import (
	"github.com/weir-io/weir/internal/codec"
	"github.com/weir-io/weir/internal/wire"
)

// Evolution returns how a restore converts the values of a stored state, or nil if it takes them as they are.
func (g *Graph) Evolution(planned *wire.Origin) (*codec.Evolution, error) {
	var state restoredState
	err := g.evolve(&state, planned)
	return state.evolution, err
}
