package files

import (
	"context"
	"sync"

	"github.com/weir-io/weir/jobs"
)

// Read returns a source of the records in a JSON Lines or CSV file, or in every
// file under a folder, except those whose names begin with a dot and weir's own snapshots.
//
// A field of T is named by its `json` tag or else its Go name, in any letter
// case. A record that lacks a value for it is malformed, unless the field is a
// pointer or is tagged omitempty or omitzero. See jobs.Rejects.
func Read[T any](path string, options ...ReadOption) jobs.Source[T, Position] {
	return newSource(path, options, newRecordParser[T])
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
}

// Follow keeps a source reading as files grow and appear, so that it never ends.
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

	mu      sync.Mutex
	listing *listing // kept between calls when following
	lookout lookout
	renames renames
}

func newSource[T any](location string, options []ReadOption, newParser func(settings) (parser[T], error)) *source[T] {
	s := &source[T]{location: location, newParser: newParser}
	for _, option := range options {
		option(&s.settings)
	}
	return s
}

func (s *source[T]) Splits(ctx context.Context) (ids []string, more bool, err error) {
	in, err := findInput(s.location)
	if err != nil {
		return nil, false, err
	}
	if in.only != "" {
		return []string{splitID(in.only)}, false, nil
	}
	inputFolders.Store(in.folder, nil)
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.listing == nil || !s.follow {
		s.listing, s.lookout = &listing{root: in.folder, follow: s.follow}, lookout{}
	}
	if ids, err = s.listing.refresh(ctx); err == nil && s.follow && !s.renames.seesAll() {
		err = s.lookout.check(ctx, s.listing)
	}
	if err != nil {
		s.listing = nil
		return nil, false, err
	}
	return ids, s.follow, nil
}

func (s *source[T]) Open(_ context.Context, task jobs.Task) (jobs.Reader[T, Position], error) {
	in, err := findInput(s.location)
	if err != nil {
		return nil, err
	}
	parser, err := s.newParser(s.settings)
	if err != nil {
		return nil, jobs.Permanent(err)
	}
	return &reader[T]{
		settings: s.settings,
		input:    in,
		uid:      task.UID,
		parser:   parser,
		renames:  s.renames.of(task),
		watch:    newWatch(task.Parallelism),
	}, nil
}
