package bench

import (
	"cmp"
	"fmt"
	"slices"
	"time"

	"github.com/weir-io/weir/jobs"
)

// readingsPerSubtask is about how often a subtask with an even share of the events reads the clock. So the halfway
// point is known to within 1/4096 of the events, plus one batch for each subtask.
const readingsPerSubtask = 4096

// reading is a time, and the number of events that a subtask generated since its previous reading.
type reading struct {
	UnixNano int64
	Events   uint64
}

// clock times the events of one subtask. The others may be in other processes,
// so which event was the first, and which the middle one, is worked out afterwards.
type clock struct {
	file     string
	every    uint64
	untimed  uint64
	readings []reading
}

func newClock(r results, task jobs.Task, events uint64) *clock {
	return &clock{file: r.file(fmt.Sprint(clockPrefix, task.Subtask)), every: events / uint64(task.Parallelism) / readingsPerSubtask}
}

// count records that some events are about to be generated.
func (c *clock) count(events uint64) (err error) {
	first := len(c.readings) == 0
	if first || c.untimed >= c.every {
		c.read()
	}
	c.untimed += events
	if first {
		err = writeJSON(c.file, c.readings) // shows that the job has begun
	}
	return err
}

func (c *clock) read() {
	c.readings = append(c.readings, reading{time.Now().UnixNano(), c.untimed})
	c.untimed = 0
}

func (c *clock) stop() error {
	if c.untimed == 0 {
		return nil
	}
	c.read()
	return writeJSON(c.file, c.readings)
}

// mark is a time, and the number of events that were still to be generated then.
type mark struct {
	Time time.Time
	Left uint64
}

// marksOf returns the first reading of all subtasks, and the last before they had generated more than half of the events.
func marksOf(readings []reading, events uint64) (first, half mark, err error) {
	slices.SortStableFunc(readings, func(a, b reading) int { return cmp.Compare(a.UnixNano, b.UnixNano) })
	var generated uint64
	for _, r := range readings {
		if generated += r.Events; generated <= events/2 {
			half = mark{time.Unix(0, r.UnixNano), events - generated}
		}
	}
	if generated != events || events == 0 {
		return first, half, fmt.Errorf("the run does not count: %d of its %d events were timed", generated, events)
	}
	return mark{time.Unix(0, readings[0].UnixNano), events}, half, nil
}
