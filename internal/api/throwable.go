package api

import (
	"encoding/binary"
	"math"
	"unicode/utf16"

	"github.com/weir-io/weir/internal/fault"
)

// throwable is an error as Flink reports that of an operation. Scripts read
// the first two fields, and Flink's client only the last.
type throwable struct {
	Class      string `json:"class"`
	StackTrace string `json:"stack-trace"`
	Serialized []byte `json:"serialized-throwable"`
}

func exceptionName(code fault.Code) string { return "weir." + string(code) }

func throwableOf(err error) *throwable {
	class := exceptionName(fault.CodeOf(err))
	trace := class + ": " + err.Error() + "\n"
	return &throwable{class, trace, serialize(err.Error(), trace, class)}
}

// Tags of Java's object serialization stream.
const (
	javaMagic, javaVersion = 0xaced, 5

	javaNull, javaClass, javaObject, javaString, javaEndBlock = 0x70, 0x72, 0x73, 0x74, 0x78
	javaSerializable                                          = 2
)

// serialize writes a SerializedThrowable with only its three texts. Java gives a field that a stream lacks its default.
func serialize(message, trace, class string) []byte {
	b := binary.BigEndian.AppendUint32(nil, javaMagic<<16|javaVersion)
	b = appendClass(append(b, javaObject), "org.apache.flink.util.SerializedThrowable", 0x65169df51fa713f3, "fullStringifiedStackTrace", "originalErrorClassName")
	b = append(appendClass(b, "java.lang.Throwable", 0xd5c635273977b8cb, "detailMessage"), javaNull)
	for _, value := range []string{message, trace, class} { // the superclass's come first
		b = appendUTF(append(b, javaString), value)
	}
	return b
}

// appendClass describes a class whose fields are all strings.
func appendClass(b []byte, name string, serialVersion uint64, fields ...string) []byte {
	b = binary.BigEndian.AppendUint64(appendUTF(append(b, javaClass), name), serialVersion)
	b = binary.BigEndian.AppendUint16(append(b, javaSerializable), uint16(len(fields)))
	for _, field := range fields {
		b = appendUTF(append(b, 'L'), field)
		b = appendUTF(append(b, javaString), "Ljava/lang/String;")
	}
	return append(b, javaEndBlock)
}

// appendUTF writes Java's modified UTF-8, cut short at the 64 KiB that its length allows.
func appendUTF(b []byte, text string) []byte {
	var encoded []byte
	for _, unit := range utf16.Encode([]rune(text)) {
		switch {
		case len(encoded) > math.MaxUint16-3:
		case unit > 0 && unit < 0x80:
			encoded = append(encoded, byte(unit))
		case unit < 0x800:
			encoded = append(encoded, 0xc0|byte(unit>>6), 0x80|byte(unit)&0x3f)
		default:
			encoded = append(encoded, 0xe0|byte(unit>>12), 0x80|byte(unit>>6)&0x3f, 0x80|byte(unit)&0x3f)
		}
	}
	return append(binary.BigEndian.AppendUint16(b, uint16(len(encoded))), encoded...)
}
