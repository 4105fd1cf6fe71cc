package bench

import (
	"fmt"

	"github.com/weir-io/weir/jobs"
)

// fillEveryKey visits every key once in each pass.
func fillEveryKey(records []event, next, step uint64, keys keySpace) {
	for i := range records {
		records[i] = event{Key: keys.of(next)}
		next += step
	}
}

// everyKey is a job that stores a payload for each key, or emits a digest of the payload if the key already has one.
func everyKey(j *jobs.Job) {
	readBack := j.Flags.Bool("read-back", false, "read the keys, where it would write them")
	events, checksum := ends(j, fillEveryKey)
	visit := storePayload
	if *readBack {
		visit = digestPayload
	}
	byKey := jobs.KeyBy(events, func(e event) uint64 { return e.Key })
	jobs.Process(byKey, "values", visit, payloads).To("checksum", checksum)
}

func storePayload(c *jobs.Context[uint64, result], e event) error {
	payloads.Set(c, payloadOf(e.Key, 1))
	return nil
}

func digestPayload(c *jobs.Context[uint64, result], e event) error {
	p, restored := payloads.Lookup(c)
	if !restored {
		return jobs.Permanent(fmt.Errorf("key %d was not restored", e.Key))
	}
	var digest uint64
	for _, b := range &p {
		digest = digest*31 + uint64(b)
	}
	c.Emit(result{e.Key, digest})
	return nil
}
