// Package envelope stores one protobuf message in a file, under a checksum and the version of the snapshot format.
// Every version keeps this envelope, so that an older weir can tell a newer file from a damaged one.
//
//	+-----------+--------------+---------+-------------+
//	| magic (8) | version (4)  | message | CRC32C (4)  |
//	+-----------+--------------+---------+-------------+
//
// Numbers are little-endian, and the checksum covers all that is before it.
package envelope

import (
	"context"
	"encoding/binary"
	"fmt"
	"hash/crc32"

	"google.golang.org/protobuf/proto"

	"github.com/weir-io/weir/internal/stored"
	"github.com/weir-io/weir/savepoint/objstorage"
)

const (
	magicBytes    = 8
	headerBytes   = magicBytes + 4
	checksumBytes = 4
	maxBytes      = 1 << 30
)

// Kind is what a file holds.
type Kind struct {
	magic   string
	content string // as an error calls it
}

// The kinds of file.
var (
	Metadata = Kind{"weirmeta", "the state that is not keyed"}
	Manifest = Kind{"weirjob\x00", "the job's manifest"}
	Name     = Kind{"weirname", "the job's name"}
	History  = Kind{"weirhist", "the job's history"}
	Events   = Kind{"weirevts", "the job's list of events"}
)

var castagnoli = crc32.MakeTable(crc32.Castagnoli)

// Size returns the size of the file that holds a message.
func Size(message proto.Message) int { return headerBytes + proto.Size(message) + checksumBytes }

// Checksum returns the checksum that ends the content of a file.
func Checksum(content []byte) uint32 {
	return binary.LittleEndian.Uint32(content[len(content)-checksumBytes:])
}

// Wrap returns the content of a file of some version, for a message that is already marshalled.
func (k Kind) Wrap(version uint32, message []byte) []byte {
	content := make([]byte, 0, headerBytes+len(message)+checksumBytes)
	content = append(content, k.magic...)
	content = binary.LittleEndian.AppendUint32(content, version)
	content = append(content, message...)
	return binary.LittleEndian.AppendUint32(content, crc32.Checksum(content, castagnoli))
}

// Encode returns the content of the file that holds a message.
func (k Kind) Encode(message proto.Message) ([]byte, error) {
	marshalled, err := proto.MarshalOptions{Deterministic: true}.Marshal(message)
	if err != nil {
		return nil, err
	}
	if headerBytes+len(marshalled)+checksumBytes > maxBytes {
		return nil, fmt.Errorf("%s takes %d bytes, and the limit is %d", k.content, len(marshalled), maxBytes)
	}
	return k.Wrap(stored.Snapshot.Version, marshalled), nil
}

// Write makes or replaces a file.
func (k Kind) Write(ctx context.Context, file objstorage.Location, message proto.Message) (checksum uint32, err error) {
	content, err := k.Encode(message)
	if err != nil {
		return 0, err
	}
	return Checksum(content), file.Write(ctx, content)
}

// Read checks every byte of a file, and fills in the message.
func (k Kind) Read(ctx context.Context, file objstorage.Location, message proto.Message) (checksum uint32, err error) {
	content, err := file.ReadAll(ctx, maxBytes)
	if err != nil {
		return 0, err
	}
	if len(content) < headerBytes+checksumBytes {
		return 0, file.Damaged("it is cut short, at %d bytes", len(content))
	}
	if string(content[:magicBytes]) != k.magic {
		return 0, file.Damaged("it does not begin like a file of weir's")
	}
	body := content[:len(content)-checksumBytes]
	if crc32.Checksum(body, castagnoli) != Checksum(content) {
		return 0, file.Damaged("its checksum does not match, so it was changed or cut short")
	}
	version := binary.LittleEndian.Uint32(content[magicBytes:])
	if err := stored.Snapshot.Check(file.String(), uint64(version)); err != nil {
		return 0, err
	}
	if err := proto.Unmarshal(body[headerBytes:], message); err != nil {
		return 0, file.Damaged("%v", err)
	}
	return Checksum(content), nil
}
