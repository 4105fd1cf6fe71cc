package main

import (
	"sync"
	"time"

	"github.com/twmb/franz-go/pkg/kfake"
	"github.com/twmb/franz-go/pkg/kmsg"
)

const (
	inputTopic, outputTopic = "events", "totals"
	partitions              = 4
)

// broker times a job by its requests, which leaves out its start and its last checkpoint.
type broker struct {
	*kfake.Cluster

	mu                      sync.Mutex
	firstFetch, lastProduce time.Time
	commits, commitsInTime  int
	// open has the ids of the transactions with records. A commit of any other is no checkpoint's.
	open map[string]bool
}

func newBroker() (*broker, error) {
	cluster, err := kfake.NewCluster(kfake.NumBrokers(1), kfake.SeedTopics(partitions, inputTopic, outputTopic))
	return &broker{Cluster: cluster, open: map[string]bool{}}, err
}

func (b *broker) address() string { return b.ListenAddrs()[0] }

func (b *broker) startClock() {
	b.Control(func(request kmsg.Request) (_ kmsg.Response, _ error, handled bool) {
		b.note(request)
		return nil, nil, false
	})
}

func (b *broker) note(request kmsg.Request) {
	b.mu.Lock()
	defer b.mu.Unlock()
	switch request := request.(type) {
	case *kmsg.FetchRequest:
		if b.firstFetch.IsZero() {
			b.firstFetch = time.Now()
		}
	case *kmsg.ProduceRequest:
		b.lastProduce = time.Now()
		b.commitsInTime = b.commits
		if request.TransactionID != nil {
			b.open[*request.TransactionID] = true
		}
	case *kmsg.EndTxnRequest:
		if request.Commit && b.open[request.TransactionalID] {
			b.commits++
		}
		delete(b.open, request.TransactionalID)
	}
}

// readClock returns the time from the first fetch to the last produce, and the commits within it.
func (b *broker) readClock() (took time.Duration, commits int) {
	b.mu.Lock()
	defer b.mu.Unlock()
	return b.lastProduce.Sub(b.firstFetch), b.commitsInTime
}
