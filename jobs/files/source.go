package files

import (
	"context"
	"errors"
	"time"

	"github.com/weir-io/weir/jobs"
)

// Read returns a source of the records in a JSON Lines or CSV file, or in every
// file under a folder, except those whose names begin with a dot and weir's own snapshots.
// A file whose name ends in .gz or .zst is decompressed.
//
// A field of T is named by its `json` tag or else its Go name, in any letter
// case. A record that lacks a value for it is malformed, unless the field is a
// pointer or is tagged omitempty or omitzero. See jobs.Rejects.
func Read[T any](path string, options ...ReadOption) jobs.Source[T, Position] {
	s := newSource(path, options, newRecordParser[T])
	s.decodes = true
	return s
}

// Lines returns a source of the lines of a text file, or of every file under a
// folder, without their line breaks. An empty line is a record too.
func Lines(path string, options ...ReadOption) jobs.Source[string, Position] {
	return newSource(path, options, newLineParser)
}

// ReadOption changes how a source reads.
type ReadOption func(*settings)

type settings struct {
	follow  bool
	format  Format
	dialect jobs.Dialect
	filter  filter
	decodes bool // its lines are JSON or CSV, and not mere text
	clock   func() time.Time
}

// Follow keeps a source reading as files grow, appear and are rotated, so that it never ends.
func Follow(on bool) ReadOption { return func(s *settings) { s.follow = on } }

// Format is a way to write records in a file.
type Format string

// The formats that Read understands.
const (
	JSONLines Format = "jsonl"
	CSV       Format = "csv"
)

// As makes Read take every file for the given format. Without it, or with "",
// a file's extension decides, or else its content. Lines refuses it.
func As(format Format) ReadOption { return func(s *settings) { s.format = format } }

type source[T any] struct {
	settings
	location  string
	newParser func(settings) (parser[T], error)
}

func newSource[T any](location string, options []ReadOption, newParser func(settings) (parser[T], error)) *source[T] {
	s := &source[T]{settings: settings{clock: time.Now}, location: location, newParser: newParser}
	for _, option := range options {
		option(&s.settings)
	}
	return s
}

// MaxAhead allows for a local time without a zone, which is read as UTC. No zone is more than 14 hours ahead.
func (s *source[T]) MaxAhead() time.Duration { return 24 * time.Hour }

func (s *source[T]) findInput() (input, error) {
	if err := s.filter.check(); err != nil {
		return input{}, err
	}
	in, err := findInput(s.location)
	if err == nil && in.only == "" {
		inputFolders.Store(in.folder, nil)
	}
	return in, err
}

// Track implements jobs.Tracked.
func (s *source[T]) Track(ctx context.Context, uid string, saved map[string]Position) (jobs.Tracker[Position], error) {
	in, err := s.findInput()
	if errors.Is(err, errNoInput) && s.follow {
		in, err = rotatedInput(s.location, saved, err)
	}
	if err != nil {
		return nil, err
	}
	t := newTracker(s.settings, in, uid, saved)
	t.preambleLines = s.preambleLines
	context.AfterFunc(ctx, t.folders.releaseAll)
	return t, nil
}

// preambleLines counts a CSV file's header and the lines above it that are not empty.
// It is 0 for any other file, and for one with a fault, which its reader reports.
func (s *source[T]) preambleLines(f *file) int {
	parser, err := s.newParser(s.settings)
	if err != nil {
		return 0
	}
	c, err := f.open()
	if err != nil {
		return 0
	}
	defer c.close()
	var l lines
	l.reset(text{from: c, size: c.sizeOr(f.size)}, plainUTF8, Position{})
	layout, err := parser.begin(f.path, &l, Position{})
	if err != nil || layout == nil {
		return 0
	}
	return headOf(l.buffer[:layout.start]).lines()
}

// Splits lists the files by name. It is used only by a source that wraps this one and has no Track method.
func (s *source[T]) Splits(ctx context.Context) (ids []string, more bool, err error) {
	in, err := s.findInput()
	if err != nil {
		return nil, false, err
	}
	l := listing{input: in, follow: s.follow, filter: s.filter}
	if _, err := l.refresh(ctx, s.clock()); err != nil {
		return nil, false, err
	}
	for _, name := range l.names {
		if l.wants(name) {
			ids = append(ids, splitID(name))
		}
	}
	return ids, s.follow && in.only == "", nil
}

func (s *source[T]) Open(_ context.Context, task jobs.Task) (jobs.Reader[T, Position], error) {
	parser, err := s.newParser(s.settings)
	if err != nil {
		return nil, jobs.Permanent(err)
	}
	return &reader[T]{
		settings: s.settings, location: s.location, uid: task.UID, aligned: task.Aligned, parser: parser,
		splits: map[string]*split{}, waiting: map[*split]bool{}, parked: map[*split]bool{},
	}, nil
}
