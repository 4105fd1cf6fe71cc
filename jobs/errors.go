package jobs

import (
	"fmt"

	"github.com/weir-io/weir/internal/fault"
	"github.com/weir-io/weir/internal/operator"
)

// Permanent marks an error that a restart cannot fix, such as a malformed record. The job then fails at once. Any other
// error restarts it from its last checkpoint. Permanent(nil) is nil.
func Permanent(err error) error { return fault.Permanent(err) }

// Transient marks a decoder's error as temporary, such as a schema registry that answers 503. The record is then not
// malformed and is never skipped: the job waits, and decodes it again. Network errors and timeouts need no mark.
// Transient(nil) is nil.
func Transient(err error) error { return fault.Transient(err) }

// IsTransient reports whether err is marked by Transient, or is a network error or a timeout.
// A source returns such an error from Read, and does not put the record in Batch.Rejected.
func IsTransient(err error) bool { return fault.IsTransient(err) }

// Unencodable is the error of a sink's Write for records[index], which it can never write,
// such as a NaN in JSON. The sink must have taken the records before that one, and no others.
// The job fails with an error that names the result, its key and a --skip. With that
// flag, weir counts the record as skipped, and calls Write again with those after it.
func Unencodable(index int, cause error) error {
	return Permanent(operator.UnencodableError{Index: index, Cause: cause})
}

var (
	// ErrCommitLost is the error to wrap in Commit if a transaction is neither pending nor published, or if that cannot
	// be known. A restore is then refused, unless the job is run with --assume-committed. A job that is restarting
	// fails, unless IsTransient holds for the error, in which case it waits.
	ErrCommitLost = operator.ErrCommitLost

	// ErrDuplicates is the error to wrap in CheckRewind if the job would repeat existing output. The job is then
	// refused, unless it is run with --allow-duplicates.
	ErrDuplicates = operator.ErrDuplicates
)

// checkOpened returns the error of a job's open function, or else an error if it left a required function nil.
func checkOpened(err error, given bool, function string) error {
	if err == nil && !given {
		return Permanent(fmt.Errorf("its %s function is nil", function))
	}
	return err
}
