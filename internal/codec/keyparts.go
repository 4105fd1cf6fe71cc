package codec

import (
	"bytes"
	"encoding/binary"
	"errors"
	"strings"
	"time"
	"unsafe"
)

// Inside a key, a zero byte is followed by one of these.
const (
	endOfString = 0x01
	escapedZero = 0xff
)

// year1ToUnix is the number of seconds from the year 1 to 1970. time.Time counts from the year 1, so only that count
// stays in order at the very ends of its range.
const year1ToUnix = 62135596800

var errEscape = errors.New("a zero byte is not escaped")

// load reads an integer of the given size without extending its sign.
func load(p unsafe.Pointer, size uintptr) uint64 {
	switch size {
	case 8:
		return *(*uint64)(p)
	case 4:
		return uint64(*(*uint32)(p))
	case 2:
		return uint64(*(*uint16)(p))
	}
	return uint64(*(*uint8)(p))
}

func store(p unsafe.Pointer, size uintptr, x uint64) {
	switch size {
	case 8:
		*(*uint64)(p) = x
	case 4:
		*(*uint32)(p) = uint32(x)
	case 2:
		*(*uint16)(p) = uint16(x)
	default:
		*(*uint8)(p) = uint8(x)
	}
}

// signBit is the top bit of a signed integer, and 0 for all else.
func (n *node) signBit() uint64 {
	if n.kind < Int8 || n.kind > Int64 {
		return 0
	}
	return 1 << (8*n.size - 1)
}

func (n *node) appendKey(dst []byte, base unsafe.Pointer) []byte {
	for _, s := range n.steps {
		p := unsafe.Add(base, s.offset)
		part := s.node
		switch s.kind {
		case String, Bytes: // a slice header starts with the same fields as a string header
			dst = appendEscaped(dst, *(*string)(p))
		case Time:
			t := (*time.Time)(p)
			dst = binary.BigEndian.AppendUint64(dst, uint64(t.Unix()+year1ToUnix)^1<<63)
			dst = binary.BigEndian.AppendUint32(dst, uint32(t.Nanosecond()))
		case Array, byteArray:
			if part.elem.kind == Uint8 {
				dst = append(dst, unsafe.Slice((*byte)(p), part.len)...)
				continue
			}
			for i := range part.len {
				dst = part.elem.appendKey(dst, part.at(p, i))
			}
		default:
			word := (load(p, part.size) ^ part.signBit()) << (64 - 8*part.size)
			dst = binary.BigEndian.AppendUint64(dst, word)[:len(dst)+int(part.size)]
		}
	}
	return dst
}

func appendEscaped(dst []byte, s string) []byte {
	for {
		i := strings.IndexByte(s, 0)
		if i < 0 {
			return append(append(dst, s...), 0, endOfString)
		}
		dst = append(append(dst, s[:i]...), 0, escapedZero)
		s = s[i+1:]
	}
}

func (d *decoder) key(n *node, base unsafe.Pointer) {
	for _, s := range n.steps {
		p := unsafe.Add(base, s.offset)
		part := s.node
		switch s.kind {
		case Bool:
			*(*byte)(p) = d.byteUpTo(1)
		case String:
			b := d.escaped()
			*(*string)(p) = unsafe.String(unsafe.SliceData(b), len(b))
		case Bytes:
			*(*[]byte)(p) = d.escaped()
		case Time:
			seconds, nanos := int64(d.bigEndian(8)^1<<63), int64(d.bigEndian(4))
			if nanos >= int64(time.Second) {
				d.fail(errRange)
			}
			*(*time.Time)(p) = time.Unix(seconds-year1ToUnix, nanos).UTC()
		case Array, byteArray:
			if part.elem.kind == Uint8 {
				copy(unsafe.Slice((*byte)(p), part.len), d.take(uint64(part.len)))
				continue
			}
			for i := range part.len {
				d.key(part.elem, part.at(p, i))
			}
		default:
			store(p, part.size, d.bigEndian(part.size)^part.signBit())
		}
	}
}

func (d *decoder) bigEndian(size uintptr) (x uint64) {
	for _, b := range d.take(uint64(size)) {
		x = x<<8 | uint64(b)
	}
	return x
}

// escaped reads a string into new memory.
func (d *decoder) escaped() (out []byte) {
	for {
		run, rest, _ := bytes.Cut(d.src, []byte{0})
		if len(rest) == 0 {
			d.fail(errShort)
			return nil
		}
		out = append(out, run...)
		d.src = rest[1:]
		switch rest[0] {
		case endOfString:
			return out
		case escapedZero:
			out = append(out, 0)
		default:
			d.fail(errEscape)
			return nil
		}
	}
}

func (n *node) isPlainKey() bool {
	for _, s := range n.steps {
		if s.kind == Bytes || s.kind == Time || s.kind == Array && !s.node.elem.isPlainKey() {
			return false
		}
	}
	return true
}

func (n *node) detachKey(base unsafe.Pointer) {
	for _, s := range n.steps {
		p := unsafe.Add(base, s.offset)
		switch s.kind {
		case Bytes:
			*(*[]byte)(p) = append([]byte(nil), *(*[]byte)(p)...)
		case Time:
			t := (*time.Time)(p)
			*t = time.Unix(t.Unix(), int64(t.Nanosecond())).UTC()
		case Array:
			for i := range s.node.len {
				s.node.elem.detachKey(s.node.at(p, i))
			}
		}
	}
}
