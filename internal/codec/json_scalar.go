package codec

import (
	"bytes"
	"encoding/base64"
	"encoding/binary"
	"errors"
	"fmt"
	"math"
	"strconv"
	"strings"
	"unicode/utf8"
)

// MaxExactInteger is the largest integer that a float64 can tell from its neighbours.
const MaxExactInteger = 1<<53 - 1

// AppendInt64 adds a number's JSON, in quotes if a tool could round it.
func AppendInt64(dst []byte, x int64) []byte { return appendIntegerJSON(dst, uint64(x), Int64, true) }

func appendIntegerJSON(dst []byte, x uint64, k Kind, quoteLarge bool) []byte {
	negative := k.isSigned() && int64(x) < 0
	magnitude := x
	if negative {
		magnitude = -x
	}
	if quoteLarge && magnitude > MaxExactInteger {
		return append(appendIntegerJSON(append(dst, '"'), x, k, false), '"')
	}
	if negative {
		dst = append(dst, '-')
	}
	return strconv.AppendUint(dst, magnitude, 10)
}

// Integer reads a number of some kind, which may be in quotes. A signed one is returned in two's complement.
func (l Literal) Integer(k Kind) (x uint64, err error) {
	text := []byte(l)
	if l.IsString() {
		text = l.Text()
	}
	if k.isSigned() || bytes.HasPrefix(text, []byte("-")) {
		var signed int64
		if signed, err = strconv.ParseInt(string(text), 10, int(k.bits())); err == nil && signed < 0 && !k.isSigned() {
			err = strconv.ErrRange
		}
		x = uint64(signed)
	} else {
		x, err = strconv.ParseUint(string(text), 10, int(k.bits()))
	}
	switch {
	case err == nil:
		return x, nil
	case l.isNumber() && bytes.ContainsAny(l, "eE"):
		return 0, fmt.Errorf("%s has an exponent, so a tool may have rounded it; write every digit of the %s", l, k)
	case l.isNumber() && bytes.ContainsRune(l, '.'):
		return 0, fmt.Errorf("%s has a fraction, which %s cannot hold; write a whole number, with no point", l, k)
	case errors.Is(err, strconv.ErrRange):
		return 0, fmt.Errorf("%s is out of the range of %s", l, k)
	}
	return 0, l.isNot("an integer")
}

// appendInteger undoes decoder.integer.
func appendInteger(dst []byte, x uint64, k Kind) []byte {
	switch {
	case k.bits() == 8:
		return append(dst, byte(x))
	case k.isSigned():
		return binary.AppendVarint(dst, int64(x))
	}
	return binary.AppendUvarint(dst, x)
}

// Bool reads true or false.
func (l Literal) Bool() (bool, error) {
	if string(l) != "true" && string(l) != "false" {
		return false, l.isNot("true or false")
	}
	return string(l) == "true", nil
}

// usualNaN is the bits of math.NaN, by the size of the float.
var usualNaN = map[uint64]uint64{4: 0x7fc00000, 8: 0x7ff8000000000001}

func littleEndian(b []byte) uint64 {
	var word [8]byte
	copy(word[:], b)
	return binary.LittleEndian.Uint64(word[:])
}

func floatOf(bits, size uint64) float64 {
	if size == 4 {
		return float64(math.Float32frombits(uint32(bits)))
	}
	return math.Float64frombits(bits)
}

func appendFloatJSON(dst, encoded []byte) []byte {
	bits := littleEndian(encoded)
	size := max(uint64(len(encoded)), 4)
	switch f := floatOf(bits, size); {
	case bits == usualNaN[size]:
		return append(dst, `"NaN"`...)
	case math.IsNaN(f):
		return fmt.Appendf(dst, `"NaN:%x"`, bits)
	case math.IsInf(f, 1):
		return append(dst, `"Infinity"`...)
	case math.IsInf(f, -1):
		return append(dst, `"-Infinity"`...)
	case f == 0 && bits != 0:
		return append(dst, "-0.0"...) // many parsers take -0 for an integer, which has no sign
	case f != 0 && (math.Abs(f) < 1e-6 || math.Abs(f) >= 1e15):
		return strconv.AppendFloat(dst, f, 'e', -1, 8*int(size))
	default:
		return strconv.AppendFloat(dst, f, 'f', -1, 8*int(size))
	}
}

// appendFloat adds the encoding of a float of so many bytes.
func (l Literal) appendFloat(dst []byte, size uint64) ([]byte, error) {
	bits, err := l.floatBits(size)
	return binary.LittleEndian.AppendUint64(dst, bits)[:len(dst)+int(size)], err
}

func (l Literal) floatBits(size uint64) (uint64, error) {
	const wanted = `a number, "NaN", "Infinity" or "-Infinity"`
	text := string(l)
	if l.IsString() {
		text = string(l.Text())
		if digits, isNaN := strings.CutPrefix(text, "NaN:"); isNaN {
			bits, err := strconv.ParseUint(digits, 16, 8*int(size))
			if err != nil || !math.IsNaN(floatOf(bits, size)) {
				return 0, l.isNot("the bits of a NaN")
			}
			return bits, nil
		}
	}
	f, err := strconv.ParseFloat(text, 8*int(size))
	mantissa, _, _ := strings.Cut(strings.ToLower(text), "e")
	switch {
	case errors.Is(err, strconv.ErrRange), err == nil && f == 0 && strings.ContainsAny(mantissa, "123456789"):
		return 0, fmt.Errorf("%s is out of the range of float%d", l, 8*size)
	case err != nil:
		return 0, l.isNot(wanted)
	case math.IsNaN(f):
		return usualNaN[size], nil
	case size == 4:
		return uint64(math.Float32bits(float32(f))), nil
	}
	return math.Float64bits(f), nil
}

// AppendText adds the JSON of a string that may not be UTF-8.
func AppendText(dst, text []byte) []byte {
	if !utf8.Valid(text) {
		return append(appendBase64(append(dst, `{"base64":`...), text), '}')
	}
	return appendQuoted(dst, text)
}

// TextOrBytes undoes AppendText. The result may share l's memory.
func (l Literal) TextOrBytes() ([]byte, error) {
	if l.IsString() {
		return l.Text(), nil
	}
	var encoded [1]Literal
	if l.pick([]string{"base64"}, encoded[:]) != nil || encoded[0] == nil {
		return nil, l.isNot("a string")
	}
	return encoded[0].base64()
}

// isPlain holds for the ASCII characters that stand for themselves in a string.
var isPlain = func() (plain [256]bool) {
	for c := ' '; c < 0x7f; c++ {
		plain[c] = c != '"' && c != '\\'
	}
	return plain
}()

// appendQuoted also escapes what some tools take for the end of a line, and what a terminal would act on.
func appendQuoted(dst, text []byte) []byte {
	plain := 0
	for plain < len(text) && isPlain[text[plain]] {
		plain++
	}
	dst = append(append(dst, '"'), text[:plain]...)
	if plain == len(text) {
		return append(dst, '"')
	}
	for _, r := range string(text[plain:]) {
		switch {
		case r == '"' || r == '\\':
			dst = append(dst, '\\', byte(r))
		case r >= ' ' && r < 0x7f:
			dst = append(dst, byte(r))
		case r == '\n':
			dst = append(dst, `\n`...)
		case r == '\t':
			dst = append(dst, `\t`...)
		case r < 0xa0 || r == '\u2028' || r == '\u2029':
			dst = fmt.Appendf(dst, `\u%04x`, r)
		default:
			dst = utf8.AppendRune(dst, r)
		}
	}
	return append(dst, '"')
}

func appendBase64(dst, b []byte) []byte {
	return append(base64.StdEncoding.AppendEncode(append(dst, '"'), b), '"')
}

func (l Literal) base64() ([]byte, error) {
	if l.IsString() {
		if b, err := base64.StdEncoding.Strict().AppendDecode(nil, l.Text()); err == nil {
			return b, nil
		}
	}
	return nil, l.isNot("a string in base64, with its padding")
}
