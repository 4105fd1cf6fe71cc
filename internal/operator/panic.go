package operator

import (
	"fmt"
	"reflect"
	"runtime"
	"strings"
)

// Guard runs job code that is outside any chain's step, and returns its panic as an error.
func Guard(run func() error) (err error) {
	defer func() {
		if cause := recover(); cause != nil {
			err = panicError(cause)
		}
	}()
	return run()
}

// Panic is the error of job code that has panicked.
type Panic struct {
	Value, Stack string
	// AtRecord says that the panic happened on a source record, which the errors that wrap this one name.
	AtRecord bool
}

func (p *Panic) Error() string { return "panic: " + p.Value + p.Stack }

// panicError returns the error for a recovered panic. It must be called directly from the deferred function. The stack
// trace runs from the panic up to where this package called job code.
func panicError(cause any) error {
	var text strings.Builder
	var callers [40]uintptr
	frames := runtime.CallersFrames(callers[:runtime.Callers(3, callers[:])])
	own := reflect.TypeFor[Chain]().PkgPath() + "."
	calledOut := false
	for more := true; more; {
		var frame runtime.Frame
		if frame, more = frames.Next(); strings.HasPrefix(frame.Function, "runtime.") {
			continue
		}
		isOwn := strings.HasPrefix(frame.Function, own)
		if isOwn && calledOut {
			break
		}
		calledOut = !isOwn
		fmt.Fprintf(&text, "\n%s\n\t%s:%d", frame.Function, frame.File, frame.Line)
	}
	return &Panic{Value: fmt.Sprint(cause), Stack: text.String()}
}
