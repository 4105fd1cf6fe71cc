package jobs

import (
	"fmt"

	"github.com/weir-io/weir/internal/codec"
	"github.com/weir-io/weir/internal/graph"
	"github.com/weir-io/weir/internal/operator"
)

// Job is what a job's entry function declares its graph on. Its one field,
// Flags, is a *flag.FlagSet for the arguments that follow the job on the command line.
type Job graph.Job

func (j *Job) declaring() *graph.Job { return (*graph.Job)(j) }

// Parse reads the job's arguments into the flags defined so far. If they are
// wrong, or leave out a flag named in required, it does not return, and weir
// prints the job's usage.
func (j *Job) Parse(required ...string) { j.declaring().Parse(required) }

// Refuse rejects the job's arguments for a reason of its own. It does not return.
func (j *Job) Refuse(reason error) { j.declaring().Misused(reason) }

// codecFor returns the codec of a type that an operator emits or stores, or refuses the job.
func codecFor[T any](j *Job, id operator.Identity, what string) *codec.Codec[T] {
	c, err := codec.For[T]()
	if err != nil {
		j.declaring().Refuse(fmt.Errorf("%s of %s: %w", what, id, err))
	}
	return c
}

func taskOf(env *operator.Env, uid string) Task {
	return Task{JobID: env.JobID, JobName: env.JobName, Attempt: env.Attempt, UID: uid, Subtask: env.Subtask, Parallelism: env.Parallelism}
}
