package codec

import (
	"fmt"
	"reflect"
)

// A Format is an encoding with schemas and rules of evolution of its own. Its
// values are stored as Binary, and a snapshot holds their schema as a Definition.
type Format interface {
	// Claims reports whether values of type t are in this format.
	Claims(t reflect.Type) bool
	// Bind prepares a type that it claims.
	Bind(t reflect.Type) (Binding, error)
	// Evolve lists how two definitions differ, with paths relative to the value,
	// and returns what rewrites a value. Its error says why that cannot be done.
	Evolve(was, now string) (changes []Change, convert func([]byte) ([]byte, error), err error)
	// JSON returns the two directions between a value and its JSON, which lose nothing.
	JSON(definition string) (to, from func([]byte) ([]byte, error), err error)
}

// A Binding is a Go type in some Format.
type Binding struct {
	// Name is the type's name in the format, and Definition its whole schema.
	Name, Definition string
	// Marshal and Unmarshal are given a pointer to the value. Equal values must give equal bytes.
	Marshal   func(pointer any) ([]byte, error)
	Unmarshal func(data []byte, pointer any) error
}

var formats = map[string]Format{}

// Register adds a format, from an init function. Snapshots store the name.
func Register(name string, f Format) { formats[name] = f }

// formatOf returns the name of the format that claims t, or "".
func formatOf(t reflect.Type) string {
	for name, f := range formats {
		if f.Claims(t) {
			return name
		}
	}
	return ""
}

func formatNamed(name string) (Format, error) {
	if f := formats[name]; f != nil {
		return f, nil
	}
	return nil, fmt.Errorf("the format %q is unknown; a newer weir may have written it", name)
}
