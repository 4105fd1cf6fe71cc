package fault

import "errors"

// Code is the kind of an error, as scripts see it in JSON.
type Code string

// Scripts depend on these values.
const (
	Other           Code = "error"
	Usage           Code = "usage"
	NotFound        Code = "not_found"
	WrongState      Code = "wrong_state"
	BuildFailed     Code = "build_failed"
	BadSnapshot     Code = "bad_snapshot"
	Refused         Code = "refused"
	JobFailed       Code = "job_failed"
	SavepointFailed Code = "savepoint_failed"
)

type coded struct {
	error
	code Code
}

func (c coded) Unwrap() error { return c.error }

// Wrap gives err this code, unless it is nil or has one.
func (c Code) Wrap(err error) error {
	if err == nil || CodeOf(err) != Other {
		return err
	}
	return coded{err, c}
}

// CodeOf returns the code of an error.
func CodeOf(err error) Code {
	if c, ok := errors.AsType[coded](err); ok {
		return c.code
	}
	return Other
}
