//go:build !linux

package bench

// watchMemory measures nothing without /proc, and the report leaves memory out.
func watchMemory([]int) (stop func() memory) { return func() memory { return memory{} } }
