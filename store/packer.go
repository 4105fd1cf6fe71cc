package store

import (
	"bytes"
	"encoding/binary"
	"slices"

	"github.com/weir-io/weir/keygroups"
)

// packer writes one segment.
type packer struct {
	*segment
	put      func(key, value []byte) error
	page     []byte
	inPage   int
	searched bool
	key      []byte
}

// share says, before the first entry, what all the keys begin with.
func (p *packer) share(common []byte) { p.common = bytes.Clone(common[:min(len(common), maxCommon)]) }

func (p *packer) add(e *Entry) error {
	if p.inPage == 0 {
		p.firsts = append(p.firsts, e.Key...)
		p.ends = append(p.ends, uint32(len(p.firsts)))
	}
	if p.filter != nil {
		p.filter.add(keygroups.Hash(e.Key))
	}
	rest := e.Key[len(p.common):]
	if p.page = append(append(appendSizes(p.page, len(rest), len(e.Value), e.Deleted), rest...), e.Value...); e.Deleted {
		p.deletions++
	} else {
		p.payload += len(e.Key) + len(e.Value)
	}
	if p.inPage++; (p.inPage < pageEntries || !p.searched) && len(p.page) < pageBytes {
		return nil
	}
	return p.endPage()
}

func (p *packer) addBatch(b *batch) error {
	if len(p.ends) == 0 {
		p.share(b.common())
	}
	for i := 0; i < len(b.ranks); i++ {
		if err := p.add(b.entry(i)); err != nil {
			return err
		}
		if b.short && !p.searched && p.inPage > 0 {
			i += p.addShort(b, i+1)
		}
	}
	return nil
}

// shortValue is the size up to which a value is moved in one piece, which takes no call.
const shortValue = 16

// addShort does for a third of the cost what add would, in the middle of a page that is
// not searched. It takes short entries from one that is not a batch's first, and returns how many.
func (p *packer) addShort(b *batch, from int) (n int) {
	const most = 2 + 8 + shortValue
	page := (*[pageBytes]byte)(slices.Grow(p.page, pageBytes-len(p.page))[:pageBytes])
	ranks, ends, values := b.ranks[from:], b.ends[from:len(b.ranks)], b.values[:cap(b.values)]
	at, start, skip := len(p.page), int(b.ends[from-1]), len(p.common)
	for ; n < len(ranks) && at < pageBytes-most; n++ {
		r, end := ranks[n], int(ends[n])
		if end-start > shortValue || r.meta&present == 0 {
			break
		}
		entry, key := (*[most]byte)(page[at:]), int(r.meta&formOf)-skip
		entry[0], entry[1] = byte(key), byte(end-start+1)
		binary.BigEndian.PutUint64(entry[2:], r.prefix<<(8*skip&63))
		value := [shortValue]byte(values[start : start+shortValue])
		*(*[shortValue]byte)(entry[2+key:]) = value
		at, start = at+2+key+end-start, end
	}
	p.payload += at - len(p.page) + n*(skip-2)
	p.page, p.inPage = page[:at], p.inPage+n
	return n
}

func (p *packer) endPage() error {
	if p.inPage == 0 {
		return nil
	}
	p.key = p.pageKey(p.key[:0], len(p.ends)-1)
	page := p.page
	p.entries, p.size = p.entries+p.inPage, p.size+int64(len(page)+p.inPage*len(p.common))
	p.page, p.inPage = page[:0], 0
	return p.put(p.key, page)
}
