package node

import (
	"bytes"
	"fmt"
	"io"
	"slices"
	"strings"
	"sync"
	"sync/atomic"

	"github.com/weir-io/weir/internal/logs"
)

// LogPage is a part of a job's log.
type LogPage = logs.Page

// Log returns the page of a job's log after a cursor, or its last if that is "".
// On a cluster, that is what was logged while this node led.
func (s *Supervisor) Log(id, after string) (LogPage, error) {
	if _, err := s.Detail(id); err != nil {
		return LogPage{}, err
	}
	return logs.Read(s.home.LogFile(id), after)
}

// Log is Supervisor.Log.
func (h Home) Log(id, after string) (LogPage, error) { return h.supervisor().Log(id, after) }

// Detail returns all that a job's record says. A live job's supervisor has newer figures.
func (h Home) Detail(id string) (Detail, error) { return h.supervisor().Detail(id) }

// entryWatcher is a Console's Log that takes entries, in place of their text.
type entryWatcher interface{ Show(logs.Entry) }

// jobLog writes to a job's log file, and to whoever is watching.
type jobLog struct {
	mu      sync.Mutex
	file    *logs.File // nil if there is none, or it is closed
	watcher io.Writer
	// restored counts the entries that all attempts have read. Only the first has a watcher that shows it.
	restored atomic.Uint64
}

func openLog(path string, watcher io.Writer) (*jobLog, error) {
	file, err := logs.Open(path)
	if err != nil {
		return nil, err
	}
	return &jobLog{file: file, watcher: watcher}, nil
}

// Write takes a line of a worker's standard error. It never fails, so that a full disk does not block the worker.
func (l *jobLog) Write(text []byte) (int, error) {
	l.add(logs.FromStream(string(text))...)
	return len(text), nil
}

// printf logs at the level that the text's first word gives.
func (l *jobLog) printf(format string, args ...any) {
	l.add(logs.FromText(fmt.Sprintf(format, args...)))
}

func (l *jobLog) add(entries ...logs.Entry) {
	l.keep(entries...)
	l.show(entries...)
}

// show writes to the watcher alone.
func (l *jobLog) show(entries ...logs.Entry) {
	l.mu.Lock()
	defer l.mu.Unlock()
	for _, e := range entries {
		if watcher, ok := l.watcher.(entryWatcher); ok {
			watcher.Show(e)
		} else {
			_, _ = io.WriteString(l.watcher, e.Text()+"\n")
		}
	}
}

// keep writes to the file alone.
func (l *jobLog) keep(entries ...logs.Entry) {
	const perWrite = 1000 // since a file is begun anew only between writes
	l.mu.Lock()
	defer l.mu.Unlock()
	for some := range slices.Chunk(entries, perWrite) {
		if l.file != nil {
			_ = logs.Encode(l.file, some...)
		}
	}
}

func (l *jobLog) close() {
	l.mu.Lock()
	defer l.mu.Unlock()
	_, l.file = l.file.Close(), nil
}

// loggedOutput is the standard output of a detached job's worker. It keeps lines of up to logs.MaxLine whole.
type loggedOutput struct {
	log     *jobLog
	partial []byte
}

func (o *loggedOutput) Write(text []byte) (int, error) {
	o.partial = append(o.partial, text...)
	end := bytes.LastIndexByte(o.partial, '\n') + 1
	if len(o.partial)-end > logs.MaxLine {
		end = len(o.partial)
	}
	var entries []logs.Entry
	for line := range strings.Lines(string(o.partial[:end])) {
		entries = append(entries, logs.Said(logs.Info, strings.TrimSuffix(line, "\n")))
	}
	o.log.keep(entries...)
	o.partial = append(o.partial[:0], o.partial[end:]...)
	return len(text), nil
}
