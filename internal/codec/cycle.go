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

// A cycleGuard detects cycles on the path from a value's root to the current reference. It uses Brent's method: it
// remembers one reference, and replaces it each time the depth doubles. So a cycle is found after a few turns, and not
// after maxDepth copies.
type cycleGuard struct {
	depth int
	node  *node
	data  unsafe.Pointer
	len   int
}

// enter follows a pointer, slice or map that is not nil.
func (t cycleGuard) enter(n *node, data unsafe.Pointer, length int) (cycleGuard, error) {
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
