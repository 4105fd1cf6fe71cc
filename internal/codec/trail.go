package codec

import (
	"errors"
	"fmt"
	"unsafe"
)

var (
	errCycle = errors.New("the value contains itself; break the cycle, or skip the field that closes it with the tag `weir:\"-\"`")
	errDepth = fmt.Errorf("the value nests more than %d pointers, slices and maps; keep a long chain in a slice", maxDepth)
)

// A trail is the way from a value's root to the reference being followed. It
// remembers one reference, anew each time the depth doubles (Brent's method),
// so a cycle is found within a few turns and not after maxDepth copies of it.
type trail struct {
	depth int
	node  *node
	data  unsafe.Pointer
	len   int
}

// enter follows a pointer, slice or map that is not nil.
func (t trail) enter(n *node, data unsafe.Pointer, length int) (trail, error) {
	if t.data == data && t.node == n && t.len == length {
		return t, fmt.Errorf("%s: %w", n.typ, errCycle)
	}
	t.depth++
	if t.depth > maxDepth {
		return t, fmt.Errorf("%s: %w", n.typ, errDepth)
	}
	if t.depth&(t.depth-1) == 0 {
		t.node = n
		t.data = data
		t.len = length
	}
	return t, nil
}
