package wire

import (
	"bufio"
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
		message := M(new(T))
		if (protodelim.UnmarshalOptions{MaxSize: -1}).UnmarshalFrom(in, message) != nil {
			return
		}
		handle(message)
	}
}
