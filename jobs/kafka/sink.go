package kafka

import (
	"context"
	"encoding/json"
	"fmt"
	"maps"
	"slices"
	"sync"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"
	"golang.org/x/sync/errgroup"

	"github.com/weir-io/weir/jobs"
)

// transaction is one that is prepared. Snapshots store it.
type transaction struct {
	Cluster    string // as JSON, so that a Cluster may gain fields
	Topic      string
	ID         string // "" if it has no records
	ProducerID int64
	Epoch      int16
}

// The states of a transactional id that matter here.
const (
	ongoing = "Ongoing"
	unused  = "Empty"
)

type sink[T any] struct {
	output[T]
	// prepared maps the ids that this process has yet to commit to a client that is connected.
	prepared sync.Map
}

func (s *sink[T]) Commit(ctx context.Context, t transaction) error {
	if t.ID == "" {
		return nil
	}
	if control, own := s.prepared.LoadAndDelete(t.ID); own {
		defer s.warnOfWait().Stop()
		return control.(*client).commit(ctx, t, s.patience)
	}
	var cluster Cluster
	if err := json.Unmarshal([]byte(t.Cluster), &cluster); err != nil {
		return refuse("the cluster of transaction %s: %w", t.ID, err)
	}
	if s.cluster.hasBrokersOf(cluster) {
		// The job's credentials are the newer, and an outage of its own cluster must only delay it.
		return s.cluster.use(func(c *client) error { return c.commit(ctx, t, startPatience) })
	}
	err := cluster.use(func(c *client) error { return c.commit(ctx, t, startPatience) })
	if err == nil || ctx.Err() != nil || isAny(err, jobs.ErrCommitLost) {
		return err
	}
	return refuse("%w: transaction %s is on a cluster that the job no longer writes to: %w", jobs.ErrCommitLost, t.ID, err)
}

func (c Cluster) use(do func(*client) error) error {
	connected, err := c.connect()
	if err != nil {
		return err
	}
	defer connected.Close()
	return do(connected)
}

// commit may be repeated: the coordinator answers that it is done for as long as it remembers the id.
func (c *client) commit(ctx context.Context, t transaction, patience time.Duration) error {
	err := c.insist(ctx, patience, func(ctx context.Context) error {
		request := &kmsg.EndTxnRequest{TransactionalID: t.ID, ProducerID: t.ProducerID, ProducerEpoch: t.Epoch, Commit: true}
		response, err := request.RequestWith(ctx, c)
		if err != nil {
			return err
		}
		return kerr.ErrorForCode(response.ErrorCode)
	})
	var fate string
	switch {
	case err == nil:
		return nil
	case isAny(err, kerr.ProducerFenced, kerr.InvalidProducerEpoch, kerr.InvalidTxnState, kerr.TransactionAbortable):
		fate = "can no longer be committed: most likely it outlasted the transaction timeout, and the broker aborted it"
	case isAny(err, kerr.InvalidProducerIDMapping, kerr.UnknownProducerID, kerr.TransactionalIDNotFound):
		fate = "is unknown there: its id has expired, or the cluster has lost its data"
	default:
		return fmt.Errorf("cannot commit transaction %s: %w", t.ID, err)
	}
	return refuse("%w: transaction %s, to topic %q of %s, %s", jobs.ErrCommitLost, t.ID, t.Topic, c.cluster.name(), fate)
}

// Abort lists again until it finds nothing new: a worker that has outlived its
// attempt may have gone on to its next transaction before the last was fenced.
func (s *sink[T]) Abort(ctx context.Context, start jobs.Start) error {
	return s.cluster.use(func(c *client) error {
		for fenced := map[string]bool{}; ; {
			var listed []kmsg.ListTransactionsResponseTransactionState
			err := c.insist(ctx, startPatience, func(ctx context.Context) (err error) {
				listed, err = c.listTransactions(ctx)
				return err
			})
			if err != nil {
				return fmt.Errorf("cannot list the transactions that earlier attempts left open: %w", err)
			}
			ids := slices.DeleteFunc(leftovers(listed, start), func(id string) bool { return fenced[id] })
			var all errgroup.Group
			all.SetLimit(16)
			for _, id := range ids {
				fenced[id] = true
				all.Go(func() error { return c.fence(ctx, id) })
			}
			if err := all.Wait(); err != nil || len(ids) == 0 {
				return err
			}
		}
	})
}

func (c *client) listTransactions(ctx context.Context) (listed []kmsg.ListTransactionsResponseTransactionState, err error) {
	request := kmsg.NewPtrListTransactionsRequest()
	request.StateFilters = []string{ongoing, unused}
	for _, shard := range c.RequestSharded(ctx, request) {
		if shard.Err != nil {
			return nil, shard.Err
		}
		response := shard.Resp.(*kmsg.ListTransactionsResponse)
		if err := kerr.ErrorForCode(response.ErrorCode); err != nil {
			return nil, err
		}
		listed = append(listed, response.TransactionStates...)
	}
	return listed, nil
}

// leftovers returns the open transactions of abandoned attempts. It adds the newest id of each
// subtask of the last one that opened the sink, which a worker that lives on could yet write to.
// That attempt had itself fenced those before it.
func leftovers(listed []kmsg.ListTransactionsResponseTransactionState, start jobs.Start) []string {
	chosen, newest, opened := map[string]bool{}, map[jobs.Task]uint64{}, map[string]uint64{}
	for _, t := range listed {
		task, sequence, ok := parseID(t.TransactionalID)
		last, abandoned := start.Abandoned[task.JobID]
		if !ok || !abandoned || task.Attempt > last || task.UID != start.UID {
			continue
		}
		if t.TransactionState == ongoing {
			chosen[t.TransactionalID] = true
		}
		newest[task], opened[task.JobID] = max(newest[task], sequence), max(opened[task.JobID], task.Attempt)
	}
	for task, sequence := range newest {
		if task.Attempt == opened[task.JobID] {
			chosen[transactionalID(task, sequence)] = true
		}
	}
	return slices.Collect(maps.Keys(chosen))
}

// fence aborts an id's transaction, if it has one, and shuts out its producer.
func (c *client) fence(ctx context.Context, id string) error {
	err := c.insist(ctx, startPatience, func(ctx context.Context) error {
		request := kmsg.NewPtrInitProducerIDRequest()
		request.TransactionalID, request.TransactionTimeoutMillis = &id, 1000
		response, err := request.RequestWith(ctx, c)
		if err != nil {
			return err
		}
		return kerr.ErrorForCode(response.ErrorCode)
	})
	if err != nil {
		return fmt.Errorf("cannot abort transaction %s: %w", id, err)
	}
	return nil
}
