package placement

import (
	"testing"

	"github.com/weir-io/weir/internal/wire"
)

func TestWorkersShareHalfOfTheMemoryAsTheyComeAndGo(t *testing.T) {
	const megabyte = 1_000_000
	pool := memoryPool{usable: func() int64 { return 9000 * megabyte }}
	shares := map[*process]int64{}
	join := func(deploy *wire.Deploy) *process {
		worker := new(process)
		pool.join(worker, deploy, func(c *wire.Command) { shares[worker] = c.GetStateMemory() })
		return worker
	}
	mustHave := func(worker *process, want int64) {
		t.Helper()
		if shares[worker] != want {
			t.Fatalf("the share is %d, want %d", shares[worker], want)
		}
	}
	first := join(new(wire.Deploy))
	mustHave(first, 2900*megabyte) // 1.5 × 2900 + 150 = 4500
	second := join(new(wire.Deploy))
	mustHave(first, 1400*megabyte)
	mustHave(second, 1400*megabyte)

	explicit, inMemory := join(&wire.Deploy{StateMemory: 600 * megabyte}), join(&wire.Deploy{Backend: wire.Backend_MEMORY})
	mustHave(first, 1000*megabyte)
	mustHave(explicit, 0)
	mustHave(inMemory, 0)
	huge := join(&wire.Deploy{StateMemory: maxStateMemory})
	mustHave(first, leastDefaultStateMemory)

	for _, worker := range []*process{second, explicit, inMemory, huge} {
		pool.leave(worker)
	}
	mustHave(first, 2900*megabyte)
}
