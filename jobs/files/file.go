package files

import (
	"context"
	"errors"
	"fmt"
	"time"
)

// quietPeriod is how long a file must be unchanged before its writer is assumed to have paused. The file is then
// quiescent.
const quietPeriod = 5 * time.Second

// file is a name in the input, and what the tracker last saw under it.
type file struct {
	name, path string
	origins    []string
	wanted     bool // the file is input; other files are checked only in case a split continues in them
	folder     uint64
	sample
	changedAt                      time.Time
	stampReliable, quiescent, grew bool

	split    *trackedSplit // the split that is read from this file
	copyOf   *trackedSplit // the split of which this file is a duplicate
	compared bool          // the duplicate has been compared in full

	listed, checked int // the last rounds in which the file was listed and checked
	unlisted        bool
}

// sample describes a file at one moment. It is zero if the file did not exist.
type sample struct {
	status
	head  head
	tail  span // the last bytes, unless the file is compressed
	empty bool // the file has no content yet by which to recognise it
}

func (f *file) exists() bool { return f.regular }

// wasPutInPlace reports whether the file seems to have been written elsewhere and then moved here.
func (f *file) wasPutInPlace() bool { return !f.grew && f.changed > f.modified }

func (f *file) facts() facts {
	return facts{
		Identity: f.identity(), Folder: f.folder, Stamp: f.stamp(), StampReliable: f.stampReliable, Size: f.size,
		Head: f.head, Tail: f.tail, Quiescent: f.quiescent, Closed: f.quiescent && f.wasPutInPlace(),
	}
}

// update takes a new sample if the file has changed or has become quiescent.
func (f *file) update(ctx context.Context, now time.Time) (changed bool, err error) {
	st, err := statPath(f.path)
	if err == nil && st == f.status && (f.quiescent || now.Sub(f.changedAt) < quietPeriod) {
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
	f.stampReliable = next.age() >= clockGranularity
	f.quiescent = now.Sub(f.changedAt) >= quietPeriod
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

// open opens the sampled file. It returns errMoved if another file has taken its name since.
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
