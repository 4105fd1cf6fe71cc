package store

import (
	"encoding/binary"
	"fmt"
	"reflect"
	"unsafe"
)

// A row is a struct that is put together when a job starts: a header, the key, and the fields of each column.
// So one lookup reaches all of a key's state. Fields are read through their offsets, which is why this
// package uses unsafe: that takes 1 ns, and reflection about 10.
type header struct {
	// epoch is the store's when the row was last used, or 0 if the row is free.
	epoch uint32
	flags uint8
	// present has a bit for each of the first eight Value columns.
	present uint8
	// filled counts the columns that hold something.
	filled uint16
}

const (
	dirty      = 1 << iota // it has changed since it was last encoded
	stored                 // a table has some version of it, or will soon
	referenced             // it has been used since the clock last passed
	firstWake              // it has a wake-up on timeline 0. The next bits are for the others
)

// A key that is no word is its size and its bytes. A longer one than inlineKeyBytes has
// the size longKey and then its row's id, and is kept beside the row's page.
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
	// extras are the offsets of the extras of collections that are named or stamped.
	extras []uintptr
	// valueColumns is how many have been given a presence bit.
	valueColumns int
}

// addField returns the offset of a new field of type T.
func addField[T any](l *layout) uintptr {
	t := reflect.TypeFor[T]()
	align := uintptr(t.Align())
	offset := (l.size + align - 1) / align * align
	l.fields, l.size = append(l.fields, reflect.StructField{Name: fmt.Sprint("F", len(l.fields)), Type: t}), offset+t.Size()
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

// Field is room in each row for what no snapshot holds. It must be zero once BeforeSave has returned, and in a row that holds nothing.
type Field[T any] struct {
	set    *rowSet
	offset uintptr
}

// NewField adds a field to a store's rows.
func NewField[T any](s *Store) Field[T] { return Field[T]{&s.main, addField[T](&s.main.layout)} }

// Peek returns the selected key's field, which must not be changed.
func (f Field[T]) Peek() *T { return field[T](f.set.row, f.offset) }

// Edit returns it to be changed.
func (f Field[T]) Edit() *T { return field[T](f.set.edit(), f.offset) }
