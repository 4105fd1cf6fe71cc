package bench

import "github.com/weir-io/weir/jobs"

const countState = "count"

var counts = jobs.Value[uint64, uint64](countState)

func fillEvents(records []event, next, step uint64, keys keySpace) {
	for i := range records {
		records[i] = draw(splitmix64(next), keys)
		next += step
	}
}

// keyedCount emits each key's running count, for every event.
func keyedCount(j *jobs.Job) {
	events, checksum := ends(j, fillEvents)
	byKey := jobs.KeyBy(events, func(e event) uint64 { return e.Key })
	jobs.Process(byKey, "counts", count, counts).To("checksum", checksum)
}

func count(c *jobs.Context[uint64, result], e event) error {
	n := counts.Get(c) + 1
	counts.Set(c, n)
	c.Emit(result{e.Key, n})
	return nil
}
