package store

import (
	"encoding/binary"
	"fmt"
	"reflect"
	"unsafe"
)

// header is the start of a row, and a *header is how this package points to a row.
//
// A row is a struct whose type is built when the job starts: the header, the key, and the fields of each column. So one
// lookup reaches all of a key's state. Fields are accessed by their offsets, which is why this package uses unsafe: an
// access takes 1 ns, against about 10 ns with reflection.
type header struct {
	// epoch is the store's epoch when the row was last used, or 0 if the row is free.
	epoch uint32
	flags uint8
	// present has a bit for each of the first eight Value columns.
	present uint8
	// filled counts the columns that hold something.
	filled uint16
}

const (
	dirty      = 1 << iota // the row has changed since it was last encoded
	stored                 // a table has some version of the row, or a running flush will write one
	referenced             // the row has been used since the clock's hand last passed it
	firstWake              // the row has a wake-up on timeline 0; the next bits are for the other timelines
)

// The key follows the header. An integer key is one word. Any other key is a length byte and up to inlineKeyBytes
// bytes. A longer key is kept in rowSet.longKeys, and the row then has longKey as its length byte, followed by its own
// id.
const (
	keyOffset      = unsafe.Sizeof(header{})
	inlineKeyBytes = 39
	longKey        = 0xff
)

type inlineKey [1 + inlineKeyBytes]byte

func field[T any](row *header, offset uintptr) *T {
	return (*T)(unsafe.Add(unsafe.Pointer(row), offset))
}

func (row *header) word() *uint64   { return field[uint64](row, keyOffset) }
func (row *header) key() *inlineKey { return field[inlineKey](row, keyOffset) }

func (k *inlineKey) longID() uint32 { return binary.LittleEndian.Uint32(k[1:]) }

// layout collects the fields of a row.
type layout struct {
	fields []reflect.StructField
	size   uintptr
	// pointers are the fields whose targets are worth prefetching.
	pointers pointers
	// extras has the offset of the extras pointer of each collection with names or stamps.
	extras []uintptr
	// valueColumns counts the Value columns. Each has a presence bit.
	valueColumns int
}

// addField returns the offset of a new field of type T.
func addField[T any](l *layout) uintptr {
	t := reflect.TypeFor[T]()
	align := uintptr(t.Align())
	offset := (l.size + align - 1) / align * align
	l.fields = append(l.fields, reflect.StructField{Name: fmt.Sprint("F", len(l.fields)), Type: t})
	l.size = offset + t.Size()
	return offset
}

// addPresence returns the offset and the mask of a new presence bit.
func (l *layout) addPresence() (offset uintptr, mask uint8) {
	l.valueColumns++
	if l.valueColumns <= 8 {
		return unsafe.Offsetof(header{}.present), 1 << (l.valueColumns - 1)
	}
	return addField[uint8](l), 1
}

// Field is scratch space in each row, which is never saved. It must be zero after BeforeSave has returned, and in a row
// that holds no state.
type Field[T any] struct {
	set    *rowSet
	offset uintptr
}

// NewField adds a field to a store's rows.
func NewField[T any](s *Store) Field[T] { return Field[T]{&s.main, addField[T](&s.main.layout)} }

// Peek returns the selected key's field, which must not be changed.
func (f Field[T]) Peek() *T { return field[T](f.set.row, f.offset) }

// Edit returns the selected key's field for writing.
func (f Field[T]) Edit() *T { return field[T](f.set.edit(), f.offset) }
