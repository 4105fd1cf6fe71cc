package files

import "time"

const (
	// looksPerSecond bounds the stat calls for each of a watch's two
	// queues, so that idling costs the same however many files there are.
	looksPerSecond = 1000
	// activeFor is how long a file that has changed stays in the queue of its own.
	activeFor = time.Minute
)

// watch gives the files of an input their turns to be looked at. Those that
// changed lately are kept apart, so that many old files do not delay them.
type watch struct {
	active, quiet queue[*file]
	taken         []*file // by the last call of due, and in neither queue
	last          time.Time
}

func (w *watch) add(f *file) { w.taken = append(w.taken, f) }

// due returns the files whose turn has come.
func (w *watch) due(now time.Time) []*file {
	for _, f := range w.taken {
		switch {
		case f.unlisted:
		case now.Sub(f.changedAt) < activeFor:
			w.active.push(f)
		default:
			w.quiet.push(f)
		}
	}
	looks := max(int(min(now.Sub(w.last), time.Second).Seconds()*looksPerSecond), 1)
	w.taken = nil
	w.last = now
	for _, from := range []*queue[*file]{&w.active, &w.quiet} {
		for left := looks; left > 0 && len(*from) > 0; {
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
