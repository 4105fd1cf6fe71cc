package process

import (
	"os"
	"runtime"
	"runtime/debug"
	"runtime/metrics"
	"sync/atomic"
)

// leastGarbage is what may always pile up between two collections.
const leastGarbage = 24 << 20

// paceCollector replaces Go's rule, which lets the heap double between collections. Rows that hold no
// pointers cost a collection nothing. So garbage may grow as large as what has to be scanned. With a
// target above 0 it may grow three times as large, while the heap stays under that. The target gives way to memory that is
// really in use, such as a job's own, so that the collector never runs without pause.
func paceCollector(target *atomic.Int64) {
	if os.Getenv("GOGC") != "" || os.Getenv("GOMEMLIMIT") != "" {
		return
	}
	samples := []metrics.Sample{{Name: "/gc/heap/live:bytes"}, {Name: "/gc/scan/heap:bytes"}}
	var afterCollection func(struct{})
	afterCollection = func(struct{}) {
		metrics.Read(samples)
		live := max(int64(samples[0].Value.Uint64()), 4<<20)
		debug.SetGCPercent(int(100 * garbageAllowed(live, min(int64(samples[1].Value.Uint64()), live), target.Load()) / live))
		runtime.AddCleanup(new(*int), afterCollection, struct{}{})
	}
	afterCollection(struct{}{})
}

func garbageAllowed(live, scanned, target int64) int64 {
	allowed := scanned
	if target > 0 {
		allowed = min(3*scanned, max(target-live, scanned/4))
	}
	return max(allowed, live/10, leastGarbage)
}
