package badgerdb

import (
	"bytes"
	"errors"
	"io"
	"math/rand/v2"
	"os"
	"path/filepath"
	"slices"
	"testing"
	"time"

	"github.com/dgraph-io/badger/v4"

	"github.com/weir-io/weir/store"
)

func logBytes(dir string) (total int64) {
	logs, _ := filepath.Glob(filepath.Join(dir, "*.vlog"))
	for _, log := range logs[:len(logs)-1] { // the last is sparse
		if info, err := os.Stat(log); err == nil {
			total += info.Size()
		}
	}
	return total
}

func open(t *testing.T, dir string) *DB {
	db, err := Open(dir, 0)
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { db.Close() })
	return db
}

func create(db *DB, content []byte) (store.File, error) {
	draft := db.Create()
	_, err := draft.Write(content)
	file, finishErr := draft.Finish()
	return file, errors.Join(err, finishErr)
}

func mustCreate(t *testing.T, db *DB, content []byte) store.File {
	t.Helper()
	file, err := create(db, content)
	if err != nil {
		t.Fatal(err)
	}
	return file
}

func mustClose(t *testing.T, file store.File) {
	t.Helper()
	if err := file.Close(); err != nil {
		t.Fatal(err)
	}
}

func mustRead(t *testing.T, from io.ReaderAt, offset int, want []byte) {
	t.Helper()
	got := make([]byte, len(want))
	if n, err := from.ReadAt(got, int64(offset)); err != nil || n != len(want) || !bytes.Equal(got, want) {
		t.Fatalf("reading %d bytes at %d gave %d, starting %.20x, and %v", len(want), offset, n, got, err)
	}
}

func TestAFileReadsBackAcrossItsPieces(t *testing.T) {
	db := open(t, t.TempDir())
	random := rand.New(rand.NewPCG(1, 1))
	for _, size := range []int{0, 1, pieceBytes - 1, pieceBytes, pieceBytes + 1, 3*pieceBytes + 100} {
		content := make([]byte, size)
		draft := db.Create()
		_, _ = rand.NewChaCha8([32]byte{byte(size)}).Read(content) // it cannot fail
		for some := range slices.Chunk(content, 100_000) {
			if n, err := draft.Write(some); n != len(some) || err != nil {
				t.Fatalf("it wrote %d of %d bytes: %v", n, len(some), err)
			}
		}
		file, err := draft.Finish()
		if err != nil {
			t.Fatal(err)
		}
		from := file.NewReader()
		mustRead(t, from, 0, content)
		for range 20 {
			start := random.IntN(size + 1)
			mustRead(t, from, start, content[start:][:random.IntN(size-start+1)])
		}
		if _, err := from.ReadAt(make([]byte, 1), int64(size)); err == nil {
			t.Errorf("a file of %d bytes has one more", size)
		}
		mustClose(t, file)
	}
}

func TestClosedFilesGiveTheirSpaceBackAndTheRestStayReadable(t *testing.T) {
	dir := t.TempDir()
	db := open(t, dir)
	kept := []byte("what is kept")
	large := make([]byte, 1<<20)
	opened := mustCreate(t, db, kept).NewReader()
	first := filepath.Join(dir, "000001.vlog")
	deadline := time.Now().Add(3 * time.Minute)
	var closed store.File
	for n, gone := 0, false; !gone; n++ {
		_, err := os.Stat(first)
		gone = errors.Is(err, os.ErrNotExist)
		closed = mustCreate(t, db, large)
		mustClose(t, closed)
		mustRead(t, opened, 8, kept[8:])
		for db.sinceGC.Load() >= gcBytes && time.Now().Before(deadline) {
			time.Sleep(time.Millisecond)
		}
		if n > 1000 {
			t.Fatalf("the log still takes %d MiB", logBytes(dir)>>20)
		}
	}
	if _, err := closed.NewReader().ReadAt(make([]byte, 1), 0); !errors.Is(err, errLost) {
		t.Fatalf("a closed file gave %v", err)
	}
}

// countPieces counts the keys of files, and leaves out the GC's filler.
func countPieces(db *DB) (count int) {
	keys := db.latest.NewIterator(badger.IteratorOptions{Prefix: new(file).appendKey(nil, 0)[:1]})
	defer keys.Close()
	for keys.Rewind(); keys.Valid(); keys.Next() {
		count++
	}
	return count
}

func TestAGCBringsNoClosedFileBack(t *testing.T) {
	const kept = 4000
	db := open(t, t.TempDir())
	content := make([]byte, 16<<10)
	random := rand.New(rand.NewPCG(1, 1))
	live := make([]store.File, kept)
	for n := range 10 * kept {
		place := &live[n%kept]
		if n >= kept {
			place = &live[random.IntN(kept)]
			mustClose(t, *place)
		}
		*place = mustCreate(t, db, content)
		if (n+1)%kept != 0 {
			continue
		}
		if found := countPieces(db); found != kept {
			t.Fatalf("after %d files there are %d, want %d", n+1, found, kept)
		}
	}
}
