// Package fault classifies errors: by whether a restart may fix them, and by the code that scripts see. It also formats
// the flags that error messages suggest. It is internal to the engine, and not an API for other programs.
package fault

import "errors"

type permanent struct{ error }

func (p permanent) Unwrap() error { return p.error }

// Permanent marks err as one that would only happen again after a restart.
func Permanent(err error) error {
	if err == nil {
		return nil
	}
	return permanent{err}
}

// IsPermanent reports whether err, or an error that it wraps, is marked.
func IsPermanent(err error) bool {
	return errors.As(err, new(permanent))
}
