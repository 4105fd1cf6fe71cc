package table

import (
	"encoding/binary"
	"hash/crc32"
	"io"
)

// A block or a partition ends with the entry that reaches either of its two limits.
const (
	blockBytes       = 2 << 10
	blockEntries     = 64
	partitionBytes   = 256 << 10
	partitionEntries = 2048
)

// Writer writes one table. After an error it writes nothing more, and Finish returns that error.
type Writer struct {
	out      io.Writer
	err      error
	info     Info
	top      []byte
	section  uint32
	filtered bool
	lastKey  []byte // the last key of the section's previous block

	// The current partition.
	blocks, handles, fences []byte
	fence                   []byte
	hashes                  []uint64
	entries, deletions      int
	index                   []byte
	// The current block: its offset in blocks, the offset of its last entry, and its number of entries.
	blockStart, lastEntry, inBlock int
}

// NewWriter returns a writer to out. Call Begin before Add.
func NewWriter(out io.Writer) *Writer { return &Writer{out: out} }

// Begin starts a section. Section numbers must increase. If filtered is set the section gets Bloom filters, which only
// lookups of single keys need.
func (w *Writer) Begin(section uint32, filtered bool) {
	w.endPartition()
	w.section = section
	w.filtered = filtered
	w.lastKey = w.lastKey[:0]
}

// Add appends an entry. Keys must increase within a section.
func (w *Writer) Add(e *Entry) error {
	if w.inBlock == 0 {
		w.beginBlock(e.Key)
	}
	if w.filtered {
		w.hashes = append(w.hashes, filterHash(e.Key))
	}
	if e.Deleted {
		w.deletions++
	}
	w.lastEntry = len(w.blocks)
	w.blocks = AppendEntry(w.blocks, e)
	w.entries++
	w.inBlock++
	if w.inBlock < blockEntries && len(w.blocks)-w.blockStart < blockBytes {
		return nil
	}
	w.endBlock()
	if w.entries >= partitionEntries || len(w.blocks) >= partitionBytes {
		w.endPartition()
	}
	return w.err
}

// beginBlock writes a block's fence. Keys may be long, so the fence is the shortest prefix of the block's first key
// that is greater than the previous key.
func (w *Writer) beginBlock(first []byte) {
	shared := 0
	for shared < len(w.lastKey) && first[shared] == w.lastKey[shared] {
		shared++
	}
	fence := first[:max(shared+1, MinKeyBytes)]
	if w.entries == 0 {
		w.fence = append(w.fence[:0], fence...)
	}
	w.fences = append(w.fences, fence[MinKeyBytes:]...)
	w.handles = binary.LittleEndian.AppendUint32(append(w.handles, fence[:MinKeyBytes]...), uint32(len(w.fences)))
}

func (w *Writer) endBlock() {
	if w.inBlock == 0 {
		return
	}
	var last Entry
	CutEntry(w.blocks[w.lastEntry:], &last)
	w.lastKey = append(w.lastKey[:0], last.Key...)
	w.handles = binary.LittleEndian.AppendUint32(w.handles, uint32(len(w.blocks)))
	w.handles = binary.LittleEndian.AppendUint32(w.handles, crc32.Checksum(w.blocks[w.blockStart:], castagnoli))
	w.blockStart = len(w.blocks)
	w.inBlock = 0
}

func (w *Writer) endPartition() {
	w.endBlock()
	if w.entries == 0 {
		return
	}
	w.buildIndex()
	numbers := [...]int{int(w.section), len(w.index), int(crc32.Checksum(w.index, castagnoli)), len(w.blocks), w.entries, w.deletions, len(w.fence)}
	for _, number := range numbers {
		w.top = binary.AppendUvarint(w.top, uint64(number))
	}
	w.top = append(w.top, w.fence...)
	w.write(w.index)
	w.write(w.blocks)
	w.blocks = w.blocks[:0]
	w.handles = w.handles[:0]
	w.fences = w.fences[:0]
	w.hashes = w.hashes[:0]
	w.entries = 0
	w.deletions = 0
	w.blockStart = 0
}

func (w *Writer) buildIndex() {
	var filterSize int
	if w.filtered {
		filterSize = filterBytes(len(w.hashes))
	}
	x := binary.LittleEndian.AppendUint32(w.index[:0], uint32(len(w.handles)/handleBytes))
	x = binary.LittleEndian.AppendUint32(x, uint32(filterSize))
	x = append(x, make([]byte, filterSize)...)
	for _, hash := range w.hashes {
		filter(x[indexHeaderBytes:]).add(hash)
	}
	w.index = append(append(x, w.handles...), w.fences...)
}

func (w *Writer) write(content []byte) {
	if w.err == nil {
		w.info.Size += int64(len(content))
		w.info.Checksum = crc32.Update(w.info.Checksum, castagnoli, content)
		_, w.err = w.out.Write(content)
	}
}

// Finish writes the top index.
func (w *Writer) Finish() (*Table, error) {
	w.endPartition()
	w.info.IndexSize = uint32(len(w.top))
	w.info.IndexChecksum = crc32.Checksum(w.top, castagnoli)
	w.write(append(binary.LittleEndian.AppendUint32(w.top, w.info.IndexSize), magic...))
	if w.err != nil {
		return nil, w.err
	}
	return parseTopIndex(w.top, w.info)
}
