package files

import (
	"encoding/binary"
	"strings"
)

// address is what the tracker tells a reader of a split's file.
type address struct {
	// path is absolute. name is within the input, and origin is the name that the split was found under.
	path, name, origin string
	facts
}

// facts are the parts of an address that have a fixed size.
type facts struct {
	Identity, Folder uint64
	// Stamp is the file's when it was sampled. Settled says that any later change alters it.
	Stamp   uint64
	Settled bool
	// Size is the file's, on the disk. A follower reads no further in a plain file, since
	// the tracker could not tell a copy of the rest from new data.
	Size int64
	// Head and Tail tell the file from one that was truncated and written again.
	Head head
	Tail span
	// Checked is the identity of the file in which the restored position has been verified.
	Checked uint64

	Presence presence
	// Rested says that the file has not changed for restTime, and Closed that nothing more is expected in it either.
	Rested, Closed bool
	// Idle says that the split is to hold the watermark no more, once it has been read.
	Idle bool
	// Ignored says that the split is not to be read. It is kept only so that its file is recognised.
	Ignored bool
	// Alone says that one file is followed, and not a folder.
	Alone bool
}

// presence says whether the input has a split's file.
type presence uint8

const (
	present presence = iota
	// missing is a file that may yet come back, perhaps under another name.
	missing
	// gone is one that has been missing for so long that it is to be forgotten.
	gone
)

func (a address) encode() []byte {
	data, _ := binary.Append(nil, binary.LittleEndian, a.facts) // fails only for a type of no fixed size
	return append(data, a.path+"\x00"+a.name+"\x00"+a.origin...)
}

func decodeAddress(data []byte) (a address, err error) {
	n, err := binary.Decode(data, binary.LittleEndian, &a.facts)
	a.path, a.name, _ = strings.Cut(string(data[n:]), "\x00")
	a.name, a.origin, _ = strings.Cut(a.name, "\x00")
	return a, err
}
