package manual

import (
	"context"
	"fmt"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kfake"
	"github.com/twmb/franz-go/pkg/kgo"
)

func TestAmountsKeepTheirKeysAndTombstones(t *testing.T) {
	brokers := kfake.MustCluster(kfake.SeedTopics(1, "payments", "amounts"))
	defer brokers.Close()
	client, err := kgo.NewClient(kgo.SeedBrokers(brokers.ListenAddrs()...), kgo.DefaultProduceTopic("payments"),
		kgo.ConsumeTopics("amounts"), kgo.FetchIsolationLevel(kgo.ReadCommitted()))
	if err != nil {
		t.Fatal(err)
	}
	defer client.Close()
	payment := kgo.KeyStringRecord("ann", `{"user":"ann","amount":5,"time":1000}`)
	if err := client.ProduceSync(t.Context(), payment, kgo.KeySliceRecord([]byte("ann"), nil)).FirstErr(); err != nil {
		t.Fatal(err)
	}
	run(t, "amounts", "--broker", brokers.ListenAddrs()[0])

	ctx, cancel := context.WithTimeout(t.Context(), time.Minute)
	defer cancel()
	var got []string
	for len(got) < 2 && ctx.Err() == nil {
		client.PollFetches(ctx).EachRecord(func(r *kgo.Record) {
			got = append(got, fmt.Sprintf("%s=%s %s tombstone=%t old=%t", r.Key, r.Value, r.Headers, r.Value == nil, r.Timestamp.UnixMilli() == 1000))
		})
	}
	equal(t, got, "ann=5 [{unit cents}] tombstone=false old=true", "ann= [{unit cents}] tombstone=true old=false")
}
