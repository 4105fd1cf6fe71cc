package files

import (
	"context"
	"errors"
	"fmt"
	"time"
)

// restTime is how long a file must be unchanged before its writer is taken to have paused.
const restTime = 5 * time.Second

// file is a name in the input, and what the tracker last saw under it.
type file struct {
	name, path string
	origins    []string
	wanted     bool // any other is looked at only in case a split goes on in it
	folder     uint64
	sample
	changedAt             time.Time
	settled, rested, grew bool

	split    *trackedSplit // the split that is read from this file
	copyOf   *trackedSplit // the split that is read from another file with the same records
	compared bool          // the two files have been compared in full

	listed, looked int // the last round in which it was listed, and looked at
	unlisted       bool
}

// sample is a file at one moment. It is zero if there was none.
type sample struct {
	status
	head  head
	tail  span // of a plain file
	empty bool // it has nothing yet to know it by
}

func (f *file) exists() bool { return f.regular }

// wasPutInPlace reports whether a file that was never seen to grow was moved after it was written.
func (f *file) wasPutInPlace() bool { return !f.grew && f.changed > f.modified }

func (f *file) facts() facts {
	return facts{
		Identity: f.identity(), Folder: f.folder, Stamp: f.stamp(), Settled: f.settled, Size: f.size,
		Head: f.head, Tail: f.tail, Rested: f.rested, Closed: f.rested && f.wasPutInPlace(),
	}
}

// update takes a new sample if the file has changed, or has come to rest.
func (f *file) update(ctx context.Context, now time.Time) (changed bool, err error) {
	st, err := statPath(f.path)
	if err == nil && st == f.status && (f.rested || now.Sub(f.changedAt) < restTime) {
		return false, nil
	}
	var next sample
	if err == nil && st.regular {
		next, err = takeSample(ctx, f.path)
	}
	if err != nil && f.wanted && !isGone(err) {
		return false, err
	}
	if !next.regular && !f.exists() {
		return false, nil
	}
	if next.status != f.status {
		f.grew = next.identity() == f.identity() && (f.grew || next.size != f.size)
		f.changedAt = now.Add(-max(next.age(), 0))
		f.compared = false
	}
	f.sample = next
	f.settled = next.age() >= settleTime
	f.rested = now.Sub(f.changedAt) >= restTime
	return true, nil
}

func takeSample(ctx context.Context, path string) (sample, error) {
	c, err := openContent(path)
	if err != nil {
		return sample{}, err
	}
	defer c.close()
	for {
		s, err := c.sample(ctx)
		if !errors.Is(err, errShortened) {
			return s, err
		}
	}
}

func (c *content) sample(ctx context.Context) (s sample, err error) {
	if s.status, err = statFile(c.file); err != nil || !s.regular {
		return sample{}, err
	}
	s.head, err = readHead(c, c.sizeOr(s.size))
	s.empty = s.size == 0 || s.head.lines() == 0 && errors.Is(err, errIncomplete)
	if err != nil && !isEnd(err) {
		return sample{}, err
	}
	if c.compressed() {
		return s, nil
	}
	if s.tail, err = readSpan(ctx, c, max(s.size-tailBytes, 0), s.size); err != nil {
		return sample{}, err
	}
	if now, err := statFile(c.file); err == nil && now.size < s.size {
		return sample{}, errShortened
	}
	return s, nil
}

// open returns errMoved if the name has been given to another file since the sample.
func (f *file) open() (*content, error) { return openIdentity(f.path, f.identity()) }

var errMoved = errors.New("the file was moved, truncated or replaced while it was being read")

func moved(path string) error { return fmt.Errorf("%s: %w", path, errMoved) }

func openIdentity(path string, identity uint64) (*content, error) {
	c, err := openContent(path)
	if isGone(err) {
		return nil, moved(path)
	} else if err != nil {
		return nil, err
	}
	st, err := statFile(c.file)
	if err == nil && st.identity() != identity {
		err = moved(path)
	}
	if err != nil {
		c.close()
		return nil, err
	}
	return c, nil
}
