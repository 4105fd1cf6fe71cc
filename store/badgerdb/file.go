package badgerdb

import (
	"encoding/binary"
	"errors"
	"io"
	"sync"

	"github.com/dgraph-io/badger/v4"

	"github.com/weir-io/weir/store"
)

// A file is cut into pieces, each of which is one of Badger's values:
//
//	key: | 0x80 | number of the file (8) | number of the piece (4) |
//
// A piece is small enough to stay in the processor's cache until Badger has copied it.
const (
	pieceBytes = 512 << 10
	keyBytes   = 13
)

var errLost = errors.New("a part of the working folder is gone or damaged; check its disk")

type file struct {
	db     *DB
	number uint64
	pieces int
}

func (f *file) appendKey(dst []byte, piece int) []byte {
	return binary.BigEndian.AppendUint32(binary.BigEndian.AppendUint64(append(dst, 0x80), f.number), uint32(piece))
}

// Create implements store.Backing.
func (d *DB) Create() store.FileWriter { return &draft{file: &file{db: d, number: d.files.Add(1)}} }

type draft struct {
	file  *file
	piece *[keyBytes + pieceBytes]byte
	size  int // of the piece in hand
}

var sparePieces = sync.Pool{New: func() any { return new([keyBytes + pieceBytes]byte) }}

func (d *draft) Write(content []byte) (written int, err error) {
	for written < len(content) && err == nil {
		if d.piece == nil {
			d.piece = sparePieces.Get().(*[keyBytes + pieceBytes]byte)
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

func (d *draft) writePiece() error {
	if d.piece == nil {
		return nil
	}
	d.file.appendKey(d.piece[:0], d.file.pieces)
	d.file.pieces++
	err := d.file.db.commit(&staging{bytes: d.piece[:keyBytes+d.size], writes: []write{{keyBytes, keyBytes + d.size}}})
	sparePieces.Put(d.piece)
	d.piece = nil
	d.size = 0
	return err
}

func (d *draft) Finish() (store.File, error) { return d.file, d.writePiece() }

func (f *file) Close() error {
	if f.pieces == 0 {
		return nil
	}
	deletions := &staging{deletes: true}
	for piece := range f.pieces {
		deletions.bytes = f.appendKey(deletions.bytes, piece)
		deletions.writes = append(deletions.writes, write{len(deletions.bytes), len(deletions.bytes)})
	}
	return f.db.commit(deletions)
}

func (f *file) NewReader() io.ReaderAt { return &reader{file: f} }

// reader remembers where in the log each piece is, so that only its first read searches Badger's tree.
type reader struct {
	file  *file
	items map[int]*badger.Item
}

// mostItems bounds that memory.
const mostItems = 8 << 10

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

// readPiece looks for a piece several times, since Badger gives an empty value if a sweep has just moved it.
func (r *reader) readPiece(into []byte, piece, offset int) (err error) {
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
			if r.items == nil || len(r.items) == mostItems {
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
