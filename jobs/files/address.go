package files

import (
	"encoding/binary"
	"strings"
)

// address is what the tracker sends a reader about a split's file: where it is, and what the tracker last saw in it.
type address struct {
	// path is absolute. name is relative to the input, and origin is the name under which the split was first found.
	path, name, origin string
	facts
}

// facts holds the fields of an address that have a fixed size.
type facts struct {
	Identity, Folder uint64
	// Stamp is the file's stamp when it was sampled. StampReliable says that any later change will alter it.
	Stamp         uint64
	StampReliable bool
	// Size is the file's size on disk. When following, a reader reads no further than this in a plain file. If it did,
	// the tracker could not tell a copy of the extra bytes from new data.
	Size int64
	// Head and Tail detect that the file has been truncated and written again.
	Head head
	Tail span
	// Checked is the identity of the file in which the restored position has been verified.
	Checked uint64

	Presence presence
	// Quiescent says that the file has not changed for quietPeriod. Closed says that no more data is expected in it
	// either.
	Quiescent, Closed bool
	// Idle says that the split stops holding back the watermark once it has been read.
	Idle bool
	// Ignored says that the split must not be read. It exists only so that its file is recognised.
	Ignored bool
	// Alone says that the source follows a single file, not a folder.
	Alone bool
}

// presence says whether the input has a split's file.
type presence uint8

const (
	present presence = iota
	// missing means that the file may still come back, perhaps under another name.
	missing
	// gone means that the file has been missing for so long that the split is to be forgotten.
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
