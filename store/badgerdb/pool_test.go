package badgerdb

import (
	"bytes"
	"os"
	"path/filepath"
	"testing"
)

func TestAPoolOpensOnlyTheDatabasesThatItsTablesNeed(t *testing.T) {
	dir := t.TempDir()
	pool, err := NewPool(dir, 2, 0)
	if err != nil {
		t.Fatal(err)
	}
	backing := pool.NewBacking() // of the second database
	for _, step := range []struct{ bytes, wantOpen int }{{0, 0}, {100, 1}, {pieceBytes + 100, 2}} {
		content := bytes.Repeat([]byte{7}, step.bytes)
		writer := backing.Create()
		if _, err := writer.Write(content); err != nil {
			t.Fatal(err)
		}
		file, err := writer.Finish()
		if err != nil {
			t.Fatal(err)
		}
		read := make([]byte, len(content))
		if _, err := file.NewReader().ReadAt(read, 0); err != nil || !bytes.Equal(read, content) {
			t.Errorf("a file of %d bytes did not come back as it was written: %v", step.bytes, err)
		}
		if open, _ := os.ReadDir(dir); len(open) != step.wantOpen {
			t.Errorf("%d databases are open after a file of %d bytes, want %d", len(open), step.bytes, step.wantOpen)
		}
	}
	for _, open := range pool.open {
		if db, err := open(); err != nil || db.Close() != nil {
			t.Error("a database could not be closed")
		}
	}
}

func TestAPoolRefusesAFolderThatCannotBeMade(t *testing.T) {
	if _, err := NewPool(filepath.Join(os.DevNull, "work"), 1, 0); err == nil {
		t.Error("it was accepted")
	}
}
