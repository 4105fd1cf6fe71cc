package main

import (
	"context"
	"errors"
	"fmt"
	"math/rand/v2"
	"time"

	"github.com/cespare/xxhash/v2"
	"github.com/twmb/franz-go/pkg/kgo"
)

// readTimeout is how long to wait for more output.
const readTimeout = time.Minute

// checksum adds up a hash of each result, so their order does not matter.
type checksum struct {
	results, sum uint64
}

func (c *checksum) add(result []byte) {
	c.results++
	c.sum += xxhash.Sum64(result)
}

func newClient(address string, options ...kgo.Opt) (*kgo.Client, error) {
	return kgo.NewClient(append(options, kgo.SeedBrokers(address), kgo.RecordPartitioner(kgo.ManualPartitioner()))...)
}

// writeInput returns the checksum that the output must have. It keeps each user in one partition, so that the results do not depend on how partitions interleave.
func writeInput(ctx context.Context, address string, events, keys uint64) (want checksum, err error) {
	client, err := newClient(address, kgo.ProducerBatchCompression(kgo.NoCompression()))
	if err != nil {
		return want, err
	}
	defer client.Close()
	type totals struct{ count, total uint64 }
	users := make([]totals, keys)
	random := rand.New(rand.NewPCG(1, 2))
	produced := kgo.AbortingFirstErrPromise(client)
	for range events {
		key, amount := random.Uint64N(keys), random.Uint64N(1000)
		user := &users[key]
		user.count++
		user.total += amount
		want.add(fmt.Appendf(nil, `{"user":"user-%d","count":%d,"total":%d}`, key, user.count, user.total))
		event := fmt.Appendf(nil, `{"user":"user-%d","amount":%d}`, key, amount)
		client.Produce(ctx, &kgo.Record{Topic: inputTopic, Partition: int32(key % partitions), Value: event}, produced.Promise())
	}
	return want, errors.Join(client.Flush(ctx), produced.Err())
}

// readOutput adds up the committed results. It first ends each partition with a tombstone, so that it knows when it has them all.
func readOutput(ctx context.Context, address string) (got checksum, err error) {
	client, err := newClient(address, kgo.ConsumeTopics(outputTopic), kgo.FetchIsolationLevel(kgo.ReadCommitted()))
	if err != nil {
		return got, err
	}
	defer client.Close()
	for partition := range int32(partitions) {
		if err := client.ProduceSync(ctx, &kgo.Record{Topic: outputTopic, Partition: partition}).FirstErr(); err != nil {
			return got, err
		}
	}
	for ended := 0; ended < partitions; {
		poll, cancel := context.WithTimeout(ctx, readTimeout)
		fetches := client.PollFetches(poll)
		cancel()
		if err := fetches.Err(); err != nil {
			return got, fmt.Errorf("the output cannot be read to its end, so a transaction may be open: %w", err)
		}
		for record := range fetches.RecordsAll() {
			if record.Value == nil {
				ended++
			} else {
				got.add(record.Value)
			}
		}
	}
	return got, nil
}
