package kafka

import (
	"bytes"
	"context"
	"sync/atomic"
	"time"

	"github.com/klauspost/compress/s2"
	"github.com/twmb/franz-go/pkg/kbin"

	"github.com/weir-io/weir/jobs"
)

// A transaction keeps its records in blocks, each compressed with S2. As in Kafka's
// own records, numbers are zigzag varints, and bytes follow their length, or -1 for nil.
//
//	block:  | record | record | ...
//	record: | key | value | time, or 0 | number of headers | header key | header value | ...
const blockBytes = 64 << 10

// keptRecords is the records of an open transaction.
type keptRecords struct {
	blocks  [][]byte
	size    int64  // of the blocks
	filling []byte // not yet compressed
	scratch []byte
}

func (k *keptRecords) isEmpty() bool { return len(k.blocks) == 0 && len(k.filling) == 0 }

func (k *keptRecords) add(r Record) {
	block := kbin.AppendVarintBytes(k.filling, r.Key)
	block = kbin.AppendVarintBytes(block, r.Value)
	block = kbin.AppendVarlong(block, int64(max(r.Time, 0)))
	block = kbin.AppendVarint(block, int32(len(r.Headers)))
	for _, h := range r.Headers {
		block = kbin.AppendVarintString(block, h.Key)
		block = kbin.AppendVarintBytes(block, h.Value)
	}
	k.filling = block
	if len(block) >= blockBytes {
		k.compress()
	}
}

// compress ends the block that is being filled.
func (k *keptRecords) compress() {
	if len(k.filling) == 0 {
		return
	}
	k.scratch = s2.Encode(k.scratch[:cap(k.scratch)], k.filling)
	k.blocks = append(k.blocks, bytes.Clone(k.scratch))
	k.size += int64(len(k.scratch))
	k.filling = k.filling[:0]
}

func readRecord(in *kbin.Reader) Record {
	r := Record{Key: in.VarintBytes(), Value: in.VarintBytes(), Time: jobs.Time(in.Varlong())}
	for range in.VarintArrayLen() {
		r.Headers = append(r.Headers, Header{Key: in.VarintString(), Value: in.VarintBytes()})
	}
	return r
}

func readKept(block []byte) ([]Record, error) {
	content, err := s2.Decode(nil, block)
	var records []Record
	for in := (&kbin.Reader{Src: content}); err == nil && len(in.Src) > 0; {
		records = append(records, readRecord(in))
		err = in.Complete()
	}
	if err != nil {
		return nil, refuse("the records that the snapshot keeps of a transaction are damaged: %w", err)
	}
	return records, nil
}

// Kept records are held in memory, and in a checkpoint's metadata, which is limited to 1 GiB. These limits apply to a
// whole sink, after compression. Each worker gets a share in proportion to its subtasks.
const (
	// checkpointAtBytes is the size of the open transactions at which the sink asks for a checkpoint. A transaction is
	// copied whole into the checkpoint. At 64 MiB, allocating those copies cost a quarter of the sink's throughput.
	checkpointAtBytes = 16 << 20
	// slowAtBytes is how much may be uncommitted, while checkpoints are slow or failing, before the sink slows down. It
	// cannot stop, since the next barrier is queued behind the records. At the slow rate it adds 450 MiB in 15 minutes.
	slowAtBytes        = 256 << 20
	slowBytesPerSecond = 512 << 10
)

// keptBudget counts what the subtasks of a sink keep in one worker.
type keptBudget struct {
	subtasks    atomic.Int64
	open        atomic.Int64
	uncommitted atomic.Int64 // includes open
}

// add counts bytes that a subtask has added to its open transaction. It asks for a checkpoint or sleeps, as the limits
// require.
func (b *keptBudget) add(ctx context.Context, added int64, parallelism int, requestCheckpoint func()) error {
	subtasks := int64(max(parallelism, 1))
	share := func(limit int64) int64 { return limit / subtasks * b.subtasks.Load() }
	open := b.open.Add(added)
	if limit := share(checkpointAtBytes); open >= limit && open-added < limit {
		requestCheckpoint()
	}
	if b.uncommitted.Add(added) <= share(slowAtBytes) {
		return nil
	}
	return sleep(ctx, time.Second*time.Duration(added*subtasks)/slowBytesPerSecond)
}
