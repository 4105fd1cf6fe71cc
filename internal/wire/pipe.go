package wire

import (
	"bufio"
	"encoding/binary"
	"io"
	"sync"

	"google.golang.org/protobuf/encoding/protodelim"
	"google.golang.org/protobuf/proto"
)

// The descriptors on which a worker finds its supervisor.
const (
	CommandsFD = 3
	EventsFD   = 4
)

// OutOfTouch is the exit status of a worker whose pings have stopped.
const OutOfTouch = 75

// Sender returns a function that writes messages to a pipe, from any goroutine.
// It drops them once the pipe is broken: the receiving side of each process notices that.
func Sender[M proto.Message](pipe io.Writer) func(M) {
	var mu sync.Mutex
	return func(message M) {
		mu.Lock()
		defer mu.Unlock()
		_, _ = protodelim.MarshalTo(pipe, message)
	}
}

// Receive calls handle with each message from a pipe, until it ends.
func Receive[T any, M interface {
	*T
	proto.Message
}](pipe io.Reader, handle func(M)) {
	in := bufio.NewReader(pipe)
	for {
		size, err := binary.ReadUvarint(in)
		if err != nil {
			return
		}
		content, err := readMessage(in, size)
		message := M(new(T))
		if err != nil || proto.Unmarshal(content, message) != nil {
			return
		}
		handle(message)
	}
}

// readMessage reads size bytes. Protodelim would allocate all that the size claims before any of it has come.
// This allocates in proportion to what has come, in steps so steep that little of a large message is copied.
func readMessage(in io.Reader, size uint64) ([]byte, error) {
	const firstBytes, growth = 64 << 10, 64
	var content []byte
	for room := uint64(firstBytes); uint64(len(content)) < size; room *= growth {
		larger := make([]byte, min(size, room))
		have := copy(larger, content)
		if _, err := io.ReadFull(in, larger[have:]); err != nil {
			return nil, err
		}
		content = larger
	}
	return content, nil
}
