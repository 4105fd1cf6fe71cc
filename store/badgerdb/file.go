package badgerdb

import (
	"encoding/binary"
	"errors"
	"io"
	"sync"

	"github.com/dgraph-io/badger/v4"

	"github.com/weir-io/weir/store"
)

// A file is cut into pieces, each of which is one Badger value:
//
//	key: | 0x80 | number of the file (8) | number of the piece (4) |
//
// A piece is small enough to stay in the CPU cache until Badger has copied it.
const (
	pieceBytes = 512 << 10
	keyBytes   = 13
)

var errLost = errors.New("a part of the working folder is gone or damaged; check its disk")

type file struct {
	db     *DB // nil while the file is empty
	number uint64
	pieces int
}

func (f *file) appendKey(dst []byte, piece int) []byte {
	return binary.BigEndian.AppendUint32(binary.BigEndian.AppendUint64(append(dst, 0x80), f.number), uint32(piece))
}

// Create implements store.Backing.
func (d *DB) Create() store.FileWriter {
	return newFileWriter(func(bool) (*DB, error) { return d, nil })
}

func newFileWriter(chooseDB func(small bool) (*DB, error)) *fileWriter {
	return &fileWriter{chooseDB: chooseDB, file: new(file)}
}

type fileWriter struct {
	// chooseDB is called for the first piece. A small file is less than one piece.
	chooseDB func(small bool) (*DB, error)
	file     *file
	piece    *[keyBytes + pieceBytes]byte
	size     int // the bytes in piece
}

var piecePool = sync.Pool{New: func() any { return new([keyBytes + pieceBytes]byte) }}

func (d *fileWriter) Write(content []byte) (written int, err error) {
	for written < len(content) && err == nil {
		if d.piece == nil {
			d.piece = piecePool.Get().(*[keyBytes + pieceBytes]byte)
		}
		n := copy(d.piece[keyBytes+d.size:], content[written:])
		written += n
		d.size += n
		if d.size == pieceBytes {
			err = d.writePiece()
		}
	}
	return written, err
}

func (d *fileWriter) writePiece() error {
	if d.piece == nil {
		return nil
	}
	if d.file.db == nil {
		db, err := d.chooseDB(d.size < pieceBytes)
		if err != nil {
			return err
		}
		d.file.db = db
		d.file.number = db.files.Add(1)
	}
	d.file.appendKey(d.piece[:0], d.file.pieces)
	d.file.pieces++
	err := d.file.db.commit(&writeBatch{bytes: d.piece[:keyBytes+d.size], writes: []write{{keyBytes, keyBytes + d.size}}})
	piecePool.Put(d.piece)
	d.piece = nil
	d.size = 0
	return err
}

func (d *fileWriter) Finish() (store.File, error) { return d.file, d.writePiece() }

func (f *file) Close() error {
	if f.pieces == 0 {
		return nil
	}
	deletions := &writeBatch{deletes: true}
	for piece := range f.pieces {
		deletions.bytes = f.appendKey(deletions.bytes, piece)
		deletions.writes = append(deletions.writes, write{len(deletions.bytes), len(deletions.bytes)})
	}
	return f.db.commit(deletions)
}

func (f *file) NewReader() io.ReaderAt { return &reader{file: f} }

// reader caches where each piece is in the log, so that only the first read of a piece searches Badger's tree.
type reader struct {
	file  *file
	items map[int]*badger.Item
}

// maxItems limits the size of that cache.
const maxItems = 8 << 10

func (r *reader) ReadAt(into []byte, offset int64) (n int, err error) {
	for n < len(into) && err == nil {
		at := offset + int64(n)
		piece, within := int(at/pieceBytes), int(at%pieceBytes)
		some := into[n:min(len(into), n+pieceBytes-within)]
		if err = r.readPiece(some, piece, within); err == nil {
			n += len(some)
		}
	}
	return n, err
}

// readPiece reads part of a piece. It retries a few times, since Badger returns an empty value if a GC has just moved
// it.
func (r *reader) readPiece(into []byte, piece, offset int) (err error) {
	if piece >= r.file.pieces {
		return io.EOF
	}
	const moves = 4
	for range moves {
		item := r.items[piece]
		if item == nil {
			item, err = r.file.db.latest.Get(r.file.appendKey(nil, piece))
			if errors.Is(err, badger.ErrKeyNotFound) {
				break
			} else if err != nil {
				return err
			}
			if r.items == nil || len(r.items) == maxItems {
				r.items = map[int]*badger.Item{}
			}
			r.items[piece] = item
		}
		read := false
		err = item.Value(func(whole []byte) error {
			read = offset+len(into) <= len(whole) && copy(into, whole[offset:]) > 0
			return nil
		})
		if read || err != nil {
			return err
		}
		delete(r.items, piece)
	}
	return errLost
}
