package files

import (
	"fmt"
	"reflect"
	"testing"

	"github.com/weir-io/weir/internal/codec"
)

func storedFields[T any](t *testing.T) (fields []string) {
	_, err := codec.For[T]()
	must(t, err)
	for f := range reflect.TypeFor[T]().Fields() {
		fields = append(fields, fmt.Sprint(f.Name, " ", f.Type))
	}
	return fields
}

// Existing snapshots hold these types and checksums, and owe files of these names.
func TestWhatSnapshotsStoreDoesNotChange(t *testing.T) {
	equal(t, storedFields[Position](t), "Offset int64", "Line int64", "Checksum uint32", "Size int64", "Identity uint64", "Stamp uint64",
		"Header string", "Origin string", "Name string", "Head [8]uint32", "Folder uint64", "Alone bool")
	equal(t, storedFields[transaction](t), "Folder string", "Part string", "Size int64", "Checksum uint32")
	equal(t, []prefix{prefix{}.plus([]byte("123456789"))}, prefix{9, 0xe3069283})
	equal(t, []string{stagedName(partName(taskA, 7))}, ".part-"+jobA+"-000000000007-00000-0001-output.staged")
}
