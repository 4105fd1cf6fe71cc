package progress

import (
	"bytes"
	"errors"
	"io"
	"os"
	"sync/atomic"
	"time"
)

const (
	// An unfinished line is buffered for up to holdTime or holdBytes, so that other text does not land in the middle of
	// it.
	holdTime  = time.Second
	holdBytes = 1 << 20
)

// Share returns a pipe through which other processes write to the terminal, above the line.
// Once they have ended, finish waits for the last of what they wrote.
func (d *Display) Share(terminal io.Writer) (_ *os.File, finish func(), _ error) {
	ours, theirs, err := os.Pipe()
	if err != nil {
		return nil, nil, err
	}
	var finishing atomic.Bool
	copied := make(chan struct{})
	go func() {
		defer close(copied)
		defer ours.Close()
		var held []byte
		for chunk := make([]byte, 64<<10); ; {
			last := finishing.Load()
			_ = ours.SetReadDeadline(time.Now().Add(holdTime))
			n, err := ours.Read(chunk)
			held = append(held, chunk[:n]...)
			end := bytes.LastIndexByte(held, '\n') + 1
			if err != nil || len(held) > holdBytes {
				end = len(held)
			}
			if end > 0 {
				_, _ = d.write(terminal, held[:end])
				held = append(held[:0], held[end:]...)
			}
			// One of their children may keep the pipe open forever, so a timeout also ends it.
			if err != nil && (last || !errors.Is(err, os.ErrDeadlineExceeded)) {
				return
			}
		}
	}()
	return theirs, func() {
		finishing.Store(true)
		_ = theirs.Close()
		<-copied
	}, nil
}
