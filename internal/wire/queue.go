package wire

import "sync"

// Queued returns a function that has send called with each message, in order, and never waits for it.
// A write to a frozen process blocks once the pipe is full. Whoever gives that process up must not be blocked too.
func Queued[M any](send func(M)) func(M) {
	q := &queue[M]{send: send}
	return q.add
}

type queue[M any] struct {
	send func(M)

	mu       sync.Mutex
	waiting  []M
	draining bool
}

func (q *queue[M]) add(message M) {
	q.mu.Lock()
	defer q.mu.Unlock()
	q.waiting = append(q.waiting, message)
	if !q.draining {
		q.draining = true
		go q.drain()
	}
}

func (q *queue[M]) drain() {
	for messages := q.take(); len(messages) > 0; messages = q.take() {
		for _, message := range messages {
			q.send(message)
		}
	}
}

func (q *queue[M]) take() []M {
	q.mu.Lock()
	defer q.mu.Unlock()
	messages := q.waiting
	q.waiting = nil
	q.draining = len(messages) > 0
	return messages
}
