package node

import (
	"bytes"
	"fmt"
	"io"
	"os"
	"runtime/debug"
	"sync"
	"time"

	"gopkg.in/natefinch/lumberjack.v2"
)

// A log is begun anew at logMiB, and so many old ones are kept beside it.
const (
	logMiB   = 10
	logsKept = 3
)

// jobLog writes to a job's log file, and to whoever is watching.
type jobLog struct {
	mu      sync.Mutex
	file    *lumberjack.Logger // nil once it is closed
	watcher io.Writer
}

func openLog(path string, watcher io.Writer) (*jobLog, error) {
	file, err := os.OpenFile(path, os.O_WRONLY|os.O_CREATE|os.O_APPEND, 0o600)
	if err != nil {
		return nil, err
	}
	_ = debug.SetCrashOutput(file, debug.CrashOptions{})
	return &jobLog{file: &lumberjack.Logger{Filename: path, MaxSize: logMiB, MaxBackups: logsKept}, watcher: watcher}, file.Close()
}

// Write never fails, so that a full disk does not block the worker whose output this is.
func (l *jobLog) Write(text []byte) (int, error) {
	l.write(text, text)
	return len(text), nil
}

func (l *jobLog) write(watched, filed []byte) {
	l.mu.Lock()
	defer l.mu.Unlock()
	if len(watched) > 0 {
		_, _ = l.watcher.Write(watched)
	}
	if l.file != nil {
		_, _ = l.file.Write(filed)
	}
}

func (l *jobLog) printf(format string, args ...any) {
	line := fmt.Appendf(nil, format+"\n", args...)
	l.write(line, append([]byte(time.Now().UTC().Format(time.RFC3339)+" "), line...))
}

func (l *jobLog) close() {
	l.mu.Lock()
	defer l.mu.Unlock()
	_, l.file = l.file.Close(), nil
}

// loggedOutput is the standard output of a detached job's worker. It keeps lines of up to a MiB whole.
type loggedOutput struct {
	log     *jobLog
	partial []byte
}

func (o *loggedOutput) Write(text []byte) (int, error) {
	o.partial = append(o.partial, text...)
	end := bytes.LastIndexByte(o.partial, '\n') + 1
	if len(o.partial) > 1<<20 {
		end = len(o.partial)
	}
	o.log.write(nil, o.partial[:end])
	o.partial = append(o.partial[:0], o.partial[end:]...)
	return len(text), nil
}
