package format

import (
	"errors"
	"fmt"
	"time"

	"github.com/weir-io/weir/jobs"
)

// DecodeRetryTime is how long a connector retries a decoder's transient error. The job then restarts, which shows the
// cause in its status, and reads the record again.
const DecodeRetryTime = 2 * time.Second

// Reject adds a record that could not be decoded to a batch, as malformed. If the record is not at fault, it adds
// nothing and returns an error, so that SkipMalformed never skips a good record.
func Reject[T, P any](b *jobs.Batch[T, P], task jobs.Task, split string, record jobs.Rejected, cause error) error {
	_, unfit := errors.AsType[UnfitTypeError](cause)
	_, confluent := errors.AsType[ConfluentError](cause)
	switch {
	case unfit:
		return jobs.Permanent(cause)
	case task.IsSkipped(split, record.ID): // the user has named this one
	case jobs.IsTransient(cause):
		return fmt.Errorf("%s cannot be decoded just now: %w", record.Position, cause)
	case confluent:
		return jobs.Permanent(fmt.Errorf("%s: %w", record.Position, cause))
	}
	record.Cause = cause.Error()
	b.Rejected = append(b.Rejected, record)
	return nil
}
