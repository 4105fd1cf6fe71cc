package fault

import (
	"context"
	"errors"
	"net"
	"net/url"
)

type transient struct{ error }

func (t transient) Unwrap() error { return t.error }

// Transient marks err as a fault of the environment, and not of the current record.
func Transient(err error) error {
	if err == nil {
		return nil
	}
	return transient{err}
}

// IsTransient reports whether err is marked as transient, or is a network error or a timeout.
// An error that is marked as permanent is never transient.
func IsTransient(err error) bool {
	if err == nil || IsPermanent(err) {
		return false
	}
	return has[transient](err) || isNetwork(err) || isTimeout(err)
}

func has[E error](err error) bool {
	_, found := errors.AsType[E](err)
	return found
}

// isNetwork reports whether err comes from the network. It does not test for net.Error, since errors from parsing a URL
// or an address implement that too.
func isNetwork(err error) bool {
	if request, ok := errors.AsType[*url.Error](err); ok && request.Op != "parse" {
		return true
	}
	return has[*net.OpError](err) || has[*net.DNSError](err)
}

type timeout interface {
	error
	Timeout() bool
}

func isTimeout(err error) bool {
	if errors.Is(err, context.DeadlineExceeded) || errors.Is(err, context.Canceled) {
		return true
	}
	timed, ok := errors.AsType[timeout](err)
	return ok && timed.Timeout()
}
