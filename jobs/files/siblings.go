package files

import (
	"cmp"
	"path"
	"path/filepath"
	"regexp"
	"strings"
)

// This file handles an input that is a single file. It tells that file's rotations from the unrelated files beside it.

// rotatedInput returns a missing file as the input if the job followed it before, since a rotated log
// may not be created again until its next line is written. Otherwise it returns notFound.
func rotatedInput(location string, saved map[string]Position, notFound error) (input, error) {
	abs, err := localPath("input", location)
	if err != nil {
		return input{}, err
	}
	in := input{folder: filepath.Dir(abs), only: filepath.Base(abs)}
	if _, err := statPath(in.folder); err != nil {
		return input{}, notFound
	}
	for id, p := range saved {
		if p.Alone && nameOf(cmp.Or(p.Origin, id)) == in.only {
			return in, nil
		}
	}
	return input{}, notFound
}

// live is the split that had the single input file's name when a round began, and its head at that time.
type live struct {
	split *trackedSplit
	head  head
}

func (t *tracker) liveSplit() live {
	if t.input.only == "" {
		return live{}
	}
	var found live
	for _, s := range t.splits {
		if s.name == t.input.only && (s.file != nil || found.split == nil) {
			found = live{s, s.head}
		}
	}
	return found
}

// stayed reports whether the file is certain not to have been rotated in this round. One matching line is not enough,
// since it may be a header.
func (l live) stayed(name string) bool {
	s := l.split
	return s != nil && s.file != nil && s.name == name && l.head.lines() > 1 && l.head.agrees(s.head)
}

// isMissedRotation reports whether a file that continues no split is a rotation that the tracker missed: it had the
// input's name only between two rounds. stayed says that the input file is the same as in the last round.
func (t *tracker) isMissedRotation(name string, stayed bool) bool {
	switch {
	case t.input.only == "" || !t.knowsSiblings:
		return false
	case isPlainlyRotation(name, t.input.only):
		// In the first round, a checkpoint may hold the log's new lines, but not yet the rotation that came before
		// them.
		return !stayed || t.round == 1
	case stayed:
		return false
	}
	for _, s := range t.splits {
		if s.origin == t.input.only && namingScheme(s.name) == namingScheme(name) {
			return true
		}
	}
	return false
}

var (
	digits       = regexp.MustCompile(`\d+`)
	rotationMark = regexp.MustCompile(`^(\.|[-_](20\d\d|\d{6}))`)
)

// namingScheme is the same for names that differ only in their numbers, or in being compressed.
func namingScheme(name string) string { return digits.ReplaceAllString(plainName(name), "0") }

// isPlainlyRotation reports whether a name can only be a rotation of live. That is so for app.log.1, app.log.old,
// app.1.log, app-20240501.log and app-1.log.gz, but not for app-1.log or app.error.log, which may be other logs.
func isPlainlyRotation(name, live string) bool {
	plain := plainName(name)
	ext := path.Ext(live)
	if isNumbered(name, live) || plain == live || plain == live+".old" {
		return true
	}
	stem := strings.TrimSuffix(live, ext)
	if !isNumbered(name, stem) {
		return false
	}
	return rotationMark.MatchString(name[len(stem):]) || isCompressed(name) && path.Ext(plain) == ext
}
