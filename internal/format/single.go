package format

import (
	"reflect"
	"sync"

	"github.com/weir-io/weir/jobs"
)

// The functions here serve connectors, whose records come one at a time from any goroutine.

// UnfitTypeError says that no record could ever be decoded into a type. It is
// the job's fault and not a record's, so it is never skipped.
type UnfitTypeError struct{ error }

// FromJSON decodes one JSON value.
func FromJSON[T any](text []byte) (T, error) {
	return fromPool[T](poolOf[Decoder[T]](), jobs.Dialect{}, text)
}

// JSONFunc returns a FromJSON for the given dialect.
func JSONFunc[T any](dialect jobs.Dialect) func(text []byte) (T, error) {
	pool := new(sync.Pool)
	return func(text []byte) (T, error) { return fromPool[T](pool, dialect, text) }
}

func fromPool[T any](pool *sync.Pool, dialect jobs.Dialect, text []byte) (value T, err error) {
	decoder, ok := pool.Get().(*Decoder[T])
	if !ok {
		if decoder, err = NewDecoder[T](dialect); err != nil {
			return value, UnfitTypeError{err}
		}
	}
	defer pool.Put(decoder)
	err = decoder.JSON(text, &value)
	return value, err
}

// ToJSON encodes one value.
func ToJSON[T any](value T) ([]byte, error) {
	pool := poolOf[Encoder[T]]()
	encoder, ok := pool.Get().(*Encoder[T])
	if !ok {
		encoder = NewEncoder[T]()
	}
	defer pool.Put(encoder)
	return encoder.Append(make([]byte, 0, 128), &value)
}

var pools sync.Map // by the type that they hold

func poolOf[T any]() *sync.Pool {
	pool, ok := pools.Load(reflect.TypeFor[T]())
	if !ok {
		pool, _ = pools.LoadOrStore(reflect.TypeFor[T](), new(sync.Pool))
	}
	return pool.(*sync.Pool)
}
