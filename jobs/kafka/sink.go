package kafka

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"sync"

	"github.com/weir-io/weir/jobs"
)

// transaction is a prepared transaction. Snapshots store it.
type transaction struct {
	Cluster    string // as JSON, so that a Cluster may gain fields
	Topic      string
	ID         string // "" if it has no records
	ProducerID int64
	Epoch      int16

	// Version 1 of the snapshot format has none of these.
	ClusterID string
	Counter   *generation // the subtask's commit counter, when this was prepared
	Records   [][]byte    // see keptRecords
	MaxBytes  int
}

func (t transaction) generation() generation { return generation{t.ProducerID, t.Epoch} }

// transactionKey identifies one transaction, among all that use the same id.
type transactionKey struct {
	id string
	generation
}

func (t transaction) key() transactionKey { return transactionKey{t.ID, t.generation()} }

type sink[T any] struct {
	output[T]
	budget keptBudget
	// prepared maps the transactionKey of each transaction that this process prepared, and has not committed, to its
	// stager.
	prepared sync.Map
	// copied has the counter id of each subtask for which a transaction was replaced by a copy.
	copied sync.Map
}

func (s *sink[T]) Commit(ctx context.Context, t transaction) error {
	if t.ID == "" {
		return nil
	}
	if owner, own := s.prepared.Load(t.key()); own {
		return owner.(*stager[T]).commit(ctx, t)
	}
	// Try the job's current cluster settings first. Their credentials are newer, and an outage of that cluster must
	// only delay the job.
	err := s.commitAt(ctx, s.cluster, t)
	if !isAny(err, errOtherCluster, errIDUnknown) {
		return err
	}
	var former Cluster
	if err := json.Unmarshal([]byte(t.Cluster), &former); err != nil {
		return refuse("the cluster of transaction %s: %w", t.ID, err)
	}
	if slices.Equal(former.Brokers, s.cluster.Brokers) {
		return err
	}
	formerErr := s.commitAt(ctx, former, t)
	switch {
	case formerErr == nil || ctx.Err() != nil || errors.Is(formerErr, jobs.ErrCommitLost):
		return formerErr
	case errors.Is(err, errOtherCluster):
		return refuse("%w: transaction %s is on a cluster that the job no longer writes to: %w", jobs.ErrCommitLost, t.ID, formerErr)
	}
	return fmt.Errorf("%w; nor can it be committed at an address that the job no longer writes to: %w", err, formerErr)
}

var errOtherCluster = errors.New("is unknown there: that is another cluster")

// commitAt commits a transaction that another process prepared.
func (s *sink[T]) commitAt(ctx context.Context, cluster Cluster, t transaction) error {
	return cluster.use(func(c coordinator) error {
		id, err := c.clusterID(ctx)
		if err != nil {
			return fmt.Errorf("cannot commit transaction %s: %w", t.ID, err)
		}
		if t.ClusterID != "" && id != t.ClusterID {
			return t.lost(c, fmt.Errorf("%w, whose id is %q and not %q", errOtherCluster, id, t.ClusterID))
		}
		// A snapshot may have several pending transactions of one subtask, which are committed in order. If an earlier
		// one was replaced by a copy, this one's records are ahead of that copy in the log. So abort this one and copy
		// it too, to keep the order.
		if _, follows := s.copied.Load(t.counterID()); follows {
			if _, err := c.abort(ctx, t.ID, t.generation()); err != nil {
				return err
			}
		}
		copied, err := s.publish(ctx, c, t)
		if copied {
			s.copied.Store(t.counterID(), nil)
		}
		return err
	})
}

func (c Cluster) use(do func(coordinator) error) error {
	connected, err := c.connect()
	if err != nil {
		return err
	}
	defer connected.Close()
	return do(coordinator{connected, startRetryTime})
}
