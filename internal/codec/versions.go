package codec

import (
	"bytes"
	"fmt"
	"reflect"
	"unsafe"
)

// versioned is jobs.Versioned without the marshalers.
type versioned interface {
	Versions() (oldest, current int)
	UnmarshalVersion(version int, data []byte) error
}

// bindMarshaler finds out whether a Binary or Text type has a Format or versions.
func (n *node) bindMarshaler(at path) (err error) {
	if n.format = formatOf(n.typ); n.format != "" {
		if n.binding, err = formats[n.format].Bind(n.typ); err != nil {
			return fmt.Errorf("%s (%s): %w", at, n.typ, err)
		}
		return nil
	}
	zero := reflect.New(n.typ)
	v, ok := zero.Interface().(versioned)
	if !ok {
		_, numbered := zero.Interface().(interface{ Versions() (int, int) })
		if _, reads := zero.Type().MethodByName("UnmarshalVersion"); numbered || reads {
			return fmt.Errorf("%s (%s) needs both Versions() (oldest, current int) and UnmarshalVersion(version int, data []byte) error", at, n.typ)
		}
		return nil
	}
	if n.oldest, n.version = v.Versions(); n.oldest < 0 || n.oldest > n.version {
		return fmt.Errorf("%s (%s) reads the versions from %d to %d; the oldest must be from 0 up to the current one", at, n.typ, n.oldest, n.version)
	}
	return nil
}

func (n *node) unmarshalVersion(version int, b []byte, p unsafe.Pointer) (err error) {
	defer n.wrapError(fmt.Sprintf("unmarshal version %d of", version), &err)
	return reflect.NewAt(n.typ, p).Interface().(versioned).UnmarshalVersion(version, bytes.Clone(b))
}
