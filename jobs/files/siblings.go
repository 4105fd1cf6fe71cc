package files

// This file serves an input that is one file. It tells that file's rotations from the other files beside it.

// live is the split that was under the name of a single file when a round began, and its first lines then.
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

// stayed reports whether the file cannot have been rotated in this round. One line may be a header that each file has.
func (l live) stayed(name string) bool {
	s := l.split
	return s != nil && s.file != nil && s.name == name && l.head.lines() > 1 && l.head.agrees(s.head)
}
