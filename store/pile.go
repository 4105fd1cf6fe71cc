package store

import (
	"bytes"
	"errors"
	"slices"
	"sync/atomic"

	"github.com/weir-io/weir/keygroups"
)

// pile is the segments of one shard, oldest first. The writer replaces the list, and anyone may read it.
type pile struct {
	segments atomic.Pointer[[]*segment]
}

func (p *pile) load() []*segment {
	if segments := p.segments.Load(); segments != nil {
		return *segments
	}
	return nil
}

var errPageLost = errors.New("a page of it is gone or damaged")

// reader finds single entries. It belongs to the store's goroutine.
type reader struct {
	backing Backing
	pageKey []byte
	key     []byte
	found   func(value []byte) error
	entry   Entry
	seen    bool // the page
	settled bool // whether the key has a value
	search  func(page []byte) error

	// recent spares a Get for keys that are read in order: a list's elements, or windows that are due together.
	recent [8]recentPage
	oldest int
	wanted pageID
}

type pageID struct {
	segment *segment
	page    int
}

type recentPage struct {
	pageID
	content []byte
}

func newReader(backing Backing) *reader {
	r := &reader{backing: backing}
	r.search = r.searchFetched
	return r
}

// get calls found with the value of r.key, if it has one.
func (r *reader) get(p *pile, found func(value []byte) error) error {
	r.found = found
	for hash := keygroups.Hash(r.key); ; {
		// A merge may delete a segment's pages, but only after it has replaced the list.
		listed := p.segments.Load()
		if listed == nil {
			return nil
		}
		if err := r.getFrom(*listed, hash); !errors.Is(err, errPageLost) || p.segments.Load() == listed {
			return err
		}
	}
}

func (r *reader) getFrom(segments []*segment, hash uint64) error {
	for _, s := range slices.Backward(segments) {
		if !s.filter.mayHave(hash) || !bytes.HasPrefix(r.key, s.common) {
			continue
		}
		page := s.pageOf(r.key)
		if page < 0 {
			continue
		}
		r.wanted, r.seen, r.settled = pageID{s, page}, false, false
		if err := r.searchWanted(); err != nil || r.settled {
			return err
		} else if !r.seen {
			return errPageLost
		}
	}
	return nil
}

func (r *reader) searchWanted() error {
	for i := range r.recent {
		if r.recent[i].pageID == r.wanted {
			return r.searchPage(r.recent[i].content)
		}
	}
	r.pageKey = r.wanted.segment.pageKey(r.pageKey[:0], r.wanted.page)
	return r.backing.Get(r.pageKey, r.search)
}

func (r *reader) searchFetched(page []byte) error {
	if len(page) <= 2*pageBytes {
		kept := &r.recent[r.oldest]
		kept.pageID, kept.content, r.oldest = r.wanted, append(kept.content[:0], page...), (r.oldest+1)%len(r.recent)
	}
	return r.searchPage(page)
}

func (r *reader) searchPage(page []byte) error {
	rest := r.key[len(r.wanted.segment.common):]
	for r.seen = true; len(page) > 0; {
		var ok bool
		if page, ok = CutEntry(page, &r.entry); !ok {
			return errPageLost
		}
		if order := bytes.Compare(r.entry.Key, rest); order > 0 {
			break
		} else if r.settled = order == 0; r.settled && !r.entry.Deleted {
			return r.found(r.entry.Value)
		} else if r.settled {
			break
		}
	}
	return nil
}

// pageCursor reads a segment through a view.
type pageCursor struct {
	view       View
	segment    *segment
	next       int
	page, rest []byte
	entry      Entry
}

func (c *pageCursor) Next() (*Entry, error) {
	if len(c.rest) == 0 {
		if c.next == len(c.segment.ends) {
			return nil, nil
		}
		err := c.view.Get(c.segment.pageKey(nil, c.next), func(page []byte) (err error) {
			c.page, err = c.segment.appendWhole(c.page[:0], page)
			c.rest = c.page
			return err
		})
		if c.next++; err != nil {
			return nil, err
		}
	}
	var ok bool
	if c.rest, ok = CutEntry(c.rest, &c.entry); !ok {
		return nil, errPageLost
	}
	return &c.entry, nil
}

// mergeSegments visits the newest entry of each key in some segments of one shard.
func mergeSegments(view View, segments []*segment, group, state int, visit func(*Entry) error) error {
	cursors := make([]Cursor, len(segments))
	for i, s := range segments {
		cursors[i] = &pageCursor{view: view, segment: s, entry: Entry{Group: group, State: state}}
	}
	return Merge(cursors, visit)
}

// eachPage visits the pages with whole keys, and spares a lookup for each of them.
func (s *segment) eachPage(view View, visit func(page []byte) error) error {
	pages, whole := 0, []byte(nil)
	err := view.Scan(s.prefix, nil, func(_, page []byte) (err error) {
		pages++
		if whole, err = s.appendWhole(whole[:0], page); err != nil {
			return err
		}
		return visit(whole)
	})
	if err == nil && pages != len(s.ends) {
		return errPageLost
	}
	return err
}
