package store

import (
	"io"
	"strings"
	"testing"
)

func TestEntryWriterRefusesASubkeyThatIsNoNumber(t *testing.T) {
	for size := range 10 {
		for _, c := range []struct {
			named bool
			part  int
		}{{false, 0}, {false, 1}, {true, 0}, {true, 1}} {
			e := Entry{Key: JoinKey(nil, []byte("k"), make([]byte, size)), Part: c.part}
			err := NewEntryWriter(io.Discard).Add(&e, EntryShape{Number: 1, Nested: true, Named: c.named})
			fits := size == 0 || size == 8 || c.named && c.part == 0
			if fits != (err == nil) || err != nil && !strings.Contains(err.Error(), `the key "k" has a subkey of`) {
				t.Errorf("a subkey of %d bytes in %+v gives: %v", size, c, err)
			}
		}
	}
}
