package jobs

import (
	"fmt"
	"reflect"
	"slices"
	"strings"

	"github.com/weir-io/weir/internal/operator"
)

// SideOutput is a handle of a further output, with a type of its own, that any operator's functions may emit to.
type SideOutput[T any] struct{ side operator.Side }

// Side returns the handle of a side output.
func Side[T any](name string) *SideOutput[T] {
	return &SideOutput[T]{operator.Side{Name: name, Type: reflect.TypeFor[T]()}}
}

// Emit sends a record to the side output of the operator that c belongs to. It is dropped if nothing consumes that.
func (s *SideOutput[T]) Emit(c Call, record T) {
	if emit := operator.SideOutput[T](c.subtask(), s.side); emit != nil {
		emit(record)
	}
}

// SideOf returns a side output of the operator that returned of.
func SideOf[T, Out any](of Stream[Out], side *SideOutput[T]) Stream[T] {
	o := of.origin("SideOf")
	if strings.HasPrefix(side.side.Name, "/") {
		o.job.declaring().Refuse(fmt.Errorf("the name of side output %q begins with a slash", side.side.Name))
	}
	codecFor[T](o.job, o.node.Identity, fmt.Sprintf("side output %q", side.side.Name))
	return Stream[T]{job: o.job, outputs: []streamOutput{{o.node, side.side}}}
}

// Late returns the records of type T that came too late for the window or join
// that returned of. If nothing consumes them, they are only counted.
func Late[T, Out any](of Stream[Out]) Stream[T] {
	return engineSide[T](of.origin("Late"), operator.LateSide, "is no window or join over records of type")
}

// Rejects returns the records that a source could not use, which then no longer fail the job.
func Rejects[T any](source Stream[T]) Stream[Rejected] {
	return engineSide[Rejected](source.origin("Rejects"), operator.RejectedSide, "is no source, so it has no output of type")
}

func sideOfType[T any](name string) operator.Side {
	return operator.Side{Name: name, Type: reflect.TypeFor[T]()}
}

func engineSide[T any](o Operator, name, otherwise string) Stream[T] {
	side := sideOfType[T](name)
	if !slices.Contains(o.node.Sides, side) {
		o.job.declaring().Refuse(fmt.Errorf("%s %s %s", o.node.Identity, otherwise, side.Type))
	}
	return Stream[T]{job: o.job, outputs: []streamOutput{{o.node, side}}}
}
