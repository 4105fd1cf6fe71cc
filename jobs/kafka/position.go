package kafka

import (
	"fmt"

	"github.com/weir-io/weir/internal/fault"
)

// Position is a place in a partition. Snapshots store it.
type Position struct {
	// Offset is the next offset to read. It is -1 for the earliest offset of a partition that has not been seen yet.
	Offset int64
	// Epoch is the leader epoch of the record just before Offset, or -1. It detects a log that was truncated and has
	// grown again.
	Epoch int32
	// TopicID tells a topic from a later one of the same name.
	TopicID [16]byte
	// End is the offset at which the job with the id EndOf stops. Other jobs ignore it.
	End   int64
	EndOf string
}

const unknown = -1

// checkTopic returns an error if the position belongs to a different topic with the same name.
func (p Position) checkTopic(uid string, id partitionID, now [16]byte) error {
	if none := [16]byte{}; p.TopicID == now || p.TopicID == none || now == none {
		return nil
	}
	return refuse("partition %s: the job is at offset %d of another topic of that name, which was deleted or is on another cluster; "+
		"restore with %s to read this one from the job's start position", id, p.Offset, fault.DropFlag(uid, id.topic))
}

// checkRange returns an error if the position is outside the offsets that the log holds.
func (p Position) checkRange(uid string, id partitionID, log offsetRange) error {
	gap := log.gap(p.Offset)
	if gap == "" {
		return nil
	}
	return refuse("partition %s: the job is at offset %d, but %s; %s", id, p.Offset, gap, gapAdvice(uid, id))
}

// gap describes how far an offset is outside the log. It returns "" if it is inside.
func (log offsetRange) gap(offset int64) string {
	switch {
	case offset < log.first:
		return fmt.Sprintf("the log now begins at %d: the %d offsets between were deleted unread", log.first, log.first-offset)
	case offset > log.end:
		return fmt.Sprintf("the log now ends at %d: it has lost the %d offsets between", log.end, offset-log.end)
	}
	return ""
}

func gapAdvice(uid string, id partitionID) string {
	return fmt.Sprintf("to accept that, restore with %s, which reads the partition from its earliest offset", fault.DropFlag(uid, id.String()))
}
