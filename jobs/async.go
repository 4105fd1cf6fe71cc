package jobs

import (
	"cmp"
	"context"
	"fmt"
	"time"

	"github.com/weir-io/weir/internal/graph"
	"github.com/weir-io/weir/internal/operator"
)

// Async says how AsyncMap makes its calls. The zero value is usable.
type Async struct {
	// Concurrency is the most calls that one subtask has outstanding. The default is 64.
	Concurrency int
	// Timeout ends each try. The default is 10 s.
	Timeout time.Duration
	// Retries is how often a call that failed is tried again, unless its error is Permanent.
	Retries int
	// Pause comes before the first retry, and then doubles, up to 64 times as long. The default is 100 ms.
	Pause time.Duration
}

// AsyncMap is Map for a function that waits, such as a lookup in another service. Calls run concurrently. Their results
// are emitted in the order of their records, and keep their places among the watermarks. A checkpoint waits for the
// outstanding calls. A call that fails on its last try restarts the job.
func AsyncMap[In, Out any](in Stream[In], options Async, call func(context.Context, In) (Out, error)) Stream[Out] {
	j := in.job
	id := operator.Identity{Name: "async-map"}
	if options.Concurrency < 0 || options.Timeout < 0 || options.Retries < 0 || options.Pause < 0 {
		j.declaring().Refuse(fmt.Errorf("%s has a negative option: %+v", id, options))
	}
	return outputOf[Out](j.add(&graph.Node{Identity: id, Role: graph.Async, Inputs: in.unkeyedEdges(), Spec: &operator.Async[In, Out]{
		Input: in.codec(), Output: codecFor[Out](j, id, "records"), Call: call,
		Concurrency: cmp.Or(options.Concurrency, 64), Retries: options.Retries,
		Timeout: cmp.Or(options.Timeout, 10*time.Second), Pause: cmp.Or(options.Pause, 100*time.Millisecond),
	}}))
}
