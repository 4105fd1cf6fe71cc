package kafka

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"
)

// coordinator sends requests about transactional ids to the transaction coordinator, and retries transient faults.
type coordinator struct {
	*client
	retryTime time.Duration
}

// generation is the producer id and epoch that a transactional id got when it was initialised. Each initialisation
// raises the epoch, and so does the broker when a transaction times out. Snapshots store this type.
type generation struct {
	ProducerID int64
	Epoch      int16
}

// The states of a transactional id that matter here.
const (
	stateOngoing   = "Ongoing"
	stateEmpty     = "Empty"
	stateCommitted = "CompleteCommit"
)

// description is what the broker knows of a transactional id.
type description struct {
	generation
	exists bool
	state  string
}

func (c coordinator) describe(ctx context.Context, id string) (d description, err error) {
	err = c.retry(ctx, c.retryTime, func(ctx context.Context) error {
		request := &kmsg.DescribeTransactionsRequest{TransactionalIDs: []string{id}}
		response, err := request.RequestWith(ctx, c)
		if err != nil {
			return err
		}
		if len(response.TransactionStates) == 0 {
			return errors.New("its answer describes no transaction")
		}
		found := response.TransactionStates[0]
		if found.ErrorCode == kerr.TransactionalIDNotFound.Code {
			return nil
		}
		d = description{generation: generation{found.ProducerID, found.ProducerEpoch}, exists: true, state: found.State}
		return kerr.ErrorForCode(found.ErrorCode)
	})
	if err != nil {
		return d, fmt.Errorf("cannot ask about transaction %s: %w", id, err)
	}
	return d, nil
}

// initialise creates a transactional id, or raises its epoch. That aborts its open transaction, if any, and fences its
// producer. It also makes the broker forget how the id's last transaction ended.
func (c coordinator) initialise(ctx context.Context, id string) (g generation, err error) {
	err = c.retry(ctx, c.retryTime, func(ctx context.Context) error {
		request := kmsg.NewPtrInitProducerIDRequest()
		request.TransactionalID = &id
		request.TransactionTimeoutMillis = 1000
		response, err := request.RequestWith(ctx, c)
		if err != nil {
			return err
		}
		g = generation{response.ProducerID, response.ProducerEpoch}
		return kerr.ErrorForCode(response.ErrorCode)
	})
	if err != nil {
		return g, fmt.Errorf("cannot initialise transactional id %s: %w", id, err)
	}
	return g, nil
}

// commit commits the transaction of the given generation, and reports whether it is now committed. It is idempotent.
func (c coordinator) commit(ctx context.Context, id string, g generation) (bool, error) {
	return c.end(ctx, &kmsg.EndTxnRequest{TransactionalID: id, ProducerID: g.ProducerID, ProducerEpoch: g.Epoch, Commit: true})
}

// abort is the counterpart of commit. It does not change the epoch, so it fences nobody.
func (c coordinator) abort(ctx context.Context, id string, g generation) (bool, error) {
	return c.end(ctx, &kmsg.EndTxnRequest{TransactionalID: id, ProducerID: g.ProducerID, ProducerEpoch: g.Epoch})
}

func (c coordinator) end(ctx context.Context, request *kmsg.EndTxnRequest) (accepted bool, err error) {
	err = c.retry(ctx, c.retryTime, func(ctx context.Context) error {
		response, err := new(*request).RequestWith(ctx, c) // copied, since a try that timed out may still be using its request
		if err != nil {
			return err
		}
		answer := kerr.ErrorForCode(response.ErrorCode)
		accepted = answer == nil
		if isAny(answer, kerr.ProducerFenced, kerr.InvalidProducerEpoch, kerr.InvalidTxnState, kerr.TransactionAbortable,
			kerr.InvalidProducerIDMapping, kerr.UnknownProducerID, kerr.TransactionalIDNotFound) {
			return nil
		}
		return answer
	})
	if err != nil {
		return false, fmt.Errorf("cannot end transaction %s: %w", request.TransactionalID, err)
	}
	return accepted, nil
}

// listOpen returns the state of each id that has a transaction, or that may be about to begin one.
func (c coordinator) listOpen(ctx context.Context) (states map[string]string, err error) {
	err = c.retry(ctx, c.retryTime, func(ctx context.Context) error {
		states = map[string]string{}
		request := kmsg.NewPtrListTransactionsRequest()
		request.StateFilters = []string{stateOngoing, stateEmpty}
		for _, shard := range c.RequestSharded(ctx, request) {
			if shard.Err != nil {
				return shard.Err
			}
			response := shard.Resp.(*kmsg.ListTransactionsResponse)
			if err := kerr.ErrorForCode(response.ErrorCode); err != nil {
				return err
			}
			for _, t := range response.TransactionStates {
				states[t.TransactionalID] = t.TransactionState
			}
		}
		return nil
	})
	return states, err
}
