package savepoint

import (
	"context"
	"encoding/binary"
	"errors"
	"fmt"
	"hash/crc32"

	"google.golang.org/protobuf/proto"

	"github.com/weir-io/weir/internal/fault"
	"github.com/weir-io/weir/internal/stored"
)

// A _metadata file, and a version of a ledger or a name, is one protobuf message in an envelope.
// Numbers are little-endian, and the checksum covers all that is before it. Every
// version keeps this envelope, so that an older weir can tell a newer file from a damaged one.
//
//	+-----------+--------------+---------+-------------+
//	| magic (8) | version (4)  | message | CRC32C (4)  |
//	+-----------+--------------+---------+-------------+
const (
	metadataMagic = "weirmeta"
	ledgerMagic   = "weirjob\x00"
	nameMagic     = "weirname"
	headerBytes   = 12
	checksumBytes = 4

	maxEnvelopeBytes = 1 << 30
)

var castagnoli = crc32.MakeTable(crc32.Castagnoli)

// ErrDamaged marks a snapshot file that is missing or is not what was written.
var ErrDamaged = errors.New("is damaged")

func damaged(file Location, format string, args ...any) error {
	return fault.Permanent(fmt.Errorf("%s %w: %s", file, ErrDamaged, fmt.Sprintf(format, args...)))
}

func seal(magic string, message proto.Message) (content []byte, checksum uint32, err error) {
	content = make([]byte, 0, headerBytes+proto.Size(message)+checksumBytes)
	content = binary.LittleEndian.AppendUint32(append(content, magic...), stored.Snapshot.Version)
	if content, err = (proto.MarshalOptions{Deterministic: true}).MarshalAppend(content, message); err != nil {
		return nil, 0, err
	}
	if len(content)+checksumBytes > maxEnvelopeBytes {
		return nil, 0, fmt.Errorf("the state that is not keyed takes %d bytes, and the limit is %d", len(content), maxEnvelopeBytes)
	}
	checksum = crc32.Checksum(content, castagnoli)
	return binary.LittleEndian.AppendUint32(content, checksum), checksum, nil
}

func writeEnvelope(ctx context.Context, file Location, magic string, message proto.Message) (checksum uint32, err error) {
	content, checksum, err := seal(magic, message)
	if err != nil {
		return 0, err
	}
	return checksum, file.write(ctx, content, false)
}

func readEnvelope(ctx context.Context, file Location, magic string, message proto.Message) (checksum uint32, err error) {
	content, err := file.readAll(ctx, maxEnvelopeBytes)
	if err != nil {
		return 0, err
	}
	if len(content) < headerBytes+checksumBytes {
		return 0, damaged(file, "it is cut short, at %d bytes", len(content))
	}
	if string(content[:len(magic)]) != magic {
		return 0, damaged(file, "it does not begin like a file of weir's")
	}
	end := len(content) - checksumBytes
	if checksum = crc32.Checksum(content[:end], castagnoli); checksum != binary.LittleEndian.Uint32(content[end:]) {
		return 0, damaged(file, "its checksum does not match, so it was changed or cut short")
	}
	if err := stored.Snapshot.Check(file.String(), uint64(binary.LittleEndian.Uint32(content[len(magic):]))); err != nil {
		return 0, err
	}
	if err := proto.Unmarshal(content[headerBytes:end], message); err != nil {
		return 0, damaged(file, "%v", err)
	}
	return checksum, nil
}
