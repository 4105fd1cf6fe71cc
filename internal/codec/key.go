package codec

import (
	"encoding/binary"
	"fmt"
	"reflect"
	"unsafe"
)

// MaxKeyBytes is the longest that a key's canonical bytes may be.
const MaxKeyBytes = 60000

// A Key encodes keys of type K as their canonical bytes. It is safe for concurrent use. Its methods let no pointer
// escape, so a key may be a local variable.
type Key[K any] struct {
	root   *node
	schema *Schema
	plain  bool
	// An integer's word is (bits ^ sign) + bias, which extends the sign and
	// flips the top bit with no branch. Both are 0 for unsigned kinds.
	sign, bias uint64
}

// KeyFor returns the key codec of K, or says why K cannot be a key.
func KeyFor[K any]() (*Key[K], error) {
	t := reflect.TypeFor[K]()
	k := &Key[K]{}
	err := checkKey(t, "")
	if err == nil {
		k.root, k.schema, err = compile(t)
	}
	if err != nil {
		return nil, fmt.Errorf("type %s cannot be a key: %w", t, err)
	}
	k.plain = k.root.isPlainKey()
	if k.sign = k.root.signBit(); k.sign != 0 {
		k.bias = 1<<63 - k.sign
	}
	return k, nil
}

func checkKey(t reflect.Type, at path) error {
	kind, missing := classify(t)
	var why string
	switch {
	case kind == Bool, kind.isInteger(), kind == String, kind == Bytes, kind == Time:
		return nil
	case kind == Array:
		return checkKey(t.Elem(), at.elem())
	case kind == Struct:
		return checkKeyFields(t, at)
	case kind == Binary, kind == Text, missing != "":
		why = "has a marshaler, whose bytes may differ for equal values; convert it to a string, an integer or an array of bytes"
	case kind >= Float32 && kind <= Complex128:
		why = "is floating-point, where 0 equals -0 and NaN equals nothing; round it to an integer, or use its bits"
	case kind == Pointer:
		why = "is a pointer; use the value that it points to"
	case kind == Slice:
		why = "is a slice; use an array, or join the elements into a string"
	default:
		why = "is not a boolean, an integer, a string, a []byte, a time.Time, or an array or struct of these; derive one of those from it"
	}
	return fmt.Errorf("%s (%s) %s", at, t, why)
}

func checkKeyFields(t reflect.Type, at path) error {
	for f := range t.Fields() {
		at := at.field(f.Name)
		tag, err := tagOf(f, at)
		switch {
		case err != nil, f.Name == "_":
		case tag.skip:
			err = fmt.Errorf("%s is skipped, so two keys could become one; remove the field or its tag", at)
		case !isVisible(f):
			err = fmt.Errorf("%s is unexported; export it", at)
		default:
			err = checkKey(f.Type, at)
		}
		if err != nil {
			return err
		}
	}
	return nil
}

// Schema describes the key's type. The caller must not change it.
func (k *Key[K]) Schema() *Schema { return k.schema }

// IsWord reports whether K is an integer, whose canonical bytes are one
// big-endian 64-bit word.
func (k *Key[K]) IsWord() bool { return k.root.kind.isInteger() }

// Word returns the canonical bytes as a number. It is valid only if IsWord.
func (k *Key[K]) Word(key *K) uint64 {
	if unsafe.Sizeof(*key) == 8 { // saves a call where load is not inlined
		return *(*uint64)(unsafe.Pointer(key)) ^ k.sign + k.bias
	}
	return load(unsafe.Pointer(key), unsafe.Sizeof(*key)) ^ k.sign + k.bias
}

// Bytes returns the canonical bytes, which the caller must not change. They are
// valid until *scratch or *key is next used.
func (k *Key[K]) Bytes(scratch *[]byte, key *K) []byte {
	p := unsafe.Pointer(key)
	switch {
	case k.root.kind == String:
		s := *(*string)(p)
		return unsafe.Slice(unsafe.StringData(s), len(s))
	case k.root.kind == Bytes:
		return *(*[]byte)(p)
	case k.IsWord():
		*scratch = binary.BigEndian.AppendUint64((*scratch)[:0], k.Word(key))
	default:
		*scratch = k.root.appendKey((*scratch)[:0], p)
	}
	return *scratch
}

// Decode overwrites *key with the key whose canonical bytes are src, and keeps
// no reference to src. Times are in UTC and an empty []byte is nil. After an
// error *key is zero.
func (k *Key[K]) Decode(src []byte, key *K) error {
	var zero K
	*key = zero
	p := unsafe.Pointer(key)
	d := decoder{src: src}
	switch {
	case k.root.kind == String:
		*(*string)(p) = string(src)
		return nil
	case k.root.kind == Bytes:
		*(*[]byte)(p) = append([]byte(nil), src...)
		return nil
	case k.IsWord():
		word := d.bigEndian(8)
		store(p, k.root.size, (word-k.bias)^k.sign)
		if k.Word(key) != word {
			d.fail(errRange)
		}
	default:
		d.key(k.root, p)
	}
	if err := d.end(); err != nil {
		*key = zero
		return fmt.Errorf("cannot decode a key of type %s: %w", k.root.typ, err)
	}
	return nil
}

// Plain reports whether an assignment copies a K as fully as encoding and decoding would. That is so if K holds no
// []byte and no time.
func (k *Key[K]) Plain() bool { return k.plain }

// Detach gives *key the form that Decode would: its []byte parts are copies, and its times are in UTC. So a stored key
// looks the same before and after a restore.
func (k *Key[K]) Detach(key *K) {
	if !k.plain {
		k.root.detachKey(unsafe.Pointer(key))
	}
}
