package files

import "time"

const (
	// checksPerSecond limits the stat calls for each of a schedule's two queues, so that an idle job costs the same
	// however many files there are.
	checksPerSecond = 1000
	// activeFor is how long a file stays in the active queue after a change.
	activeFor = time.Minute
)

// pollSchedule decides which files to check next. Files that changed recently have their own queue, so that many old
// files do not delay them.
type pollSchedule struct {
	active, quiet queue[*file]
	taken         []*file // returned by the last call of due, and in neither queue
	last          time.Time
}

func (w *pollSchedule) add(f *file) { w.taken = append(w.taken, f) }

// due returns the files to check now.
func (w *pollSchedule) due(now time.Time) []*file {
	for _, f := range w.taken {
		switch {
		case f.unlisted:
		case now.Sub(f.changedAt) < activeFor:
			w.active.push(f)
		default:
			w.quiet.push(f)
		}
	}
	checks := max(int(min(now.Sub(w.last), time.Second).Seconds()*checksPerSecond), 1)
	w.taken = nil
	w.last = now
	for _, from := range []*queue[*file]{&w.active, &w.quiet} {
		for left := checks; left > 0 && len(*from) > 0; {
			if f := from.pop(); !f.unlisted {
				w.taken = append(w.taken, f)
				left--
			}
		}
	}
	return w.taken
}

type queue[T any] []T

func (q *queue[T]) push(item T) { *q = append(*q, item) }

func (q *queue[T]) pop() T {
	item := (*q)[0]
	clear((*q)[:1])
	*q = (*q)[1:]
	return item
}
