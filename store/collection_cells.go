package store

import (
	"encoding/binary"
	"unsafe"
)

const extrasOffset = unsafe.Offsetof(chunk[struct{}]{}.extras)

// collectionColumn is a collection's column in one row set: that of the keys, or that of the collection's chunks.
type collectionColumn[V any] struct {
	*Collection[V]
	offset uintptr
}

func (c collectionColumn[V]) in(row *header) *chunk[V] { return field[chunk[V]](row, c.offset) }

func (c collectionColumn[V]) release(row *header) { c.clear(c.in(row)) }

func (c collectionColumn[V]) hasState(row *header) bool {
	return !c.in(row).isEmpty() && !c.state.Auxiliary
}

func (c collectionColumn[V]) appendCells(dst []byte, row *header) (_ []byte, err error) {
	in := c.in(row)
	var at int
	if in.isLarge() {
		dst, at = beginCell(dst, newTag(c.state, c.shape.Slot, directoryForm))
		return endSized(in.directory.appendTo(dst), at), nil
	}
	if len(in.items) == 0 {
		return dst, nil
	}
	dst, at = beginCell(dst, c.tag())
	dst = binary.AppendUvarint(dst, uint64(len(in.items)))
	for i := 0; i < len(in.items) && err == nil; i++ {
		dst = c.appendSubkey(dst, in, i)
		if c.shape.Encoded { // a string's encoding already starts with its length
			dst, err = c.codec.Append(dst, &in.items[i].Value)
		} else {
			dst, err = appendValue(dst, c.codec, &in.items[i].Value)
		}
	}
	dst = endSized(dst, at)
	if c.shape.Stamps != nil {
		dst = c.appendStamps(dst, in)
	}
	return dst, inState(c.state, err)
}

func (c *Collection[V]) appendSubkey(dst []byte, in *chunk[V], i int) []byte {
	order := in.items[i].Order
	switch {
	case c.shape.Kind == Named:
		name := in.name(i)
		return append(binary.AppendUvarint(dst, uint64(len(name))), name...)
	case i > 0:
		order -= in.items[i-1].Order
	}
	return binary.AppendVarint(dst, order)
}

func (c *Collection[V]) stampsTag() tag { return newTag(c.shape.Stamps, 0, form(c.shape.Kind)) }

func (c *Collection[V]) appendStamps(dst []byte, in *chunk[V]) []byte {
	dst, at := beginCell(dst, c.stampsTag())
	dst = binary.AppendUvarint(dst, uint64(len(in.items)))
	for i, stamp := range in.stamps {
		var valueAt int
		dst, valueAt = beginSized(c.appendSubkey(dst, in, i))
		dst = endSized(binary.AppendVarint(dst, stamp), valueAt)
	}
	return endSized(dst, at)
}

func (c *Collection[V]) register(readers []cellReader) {
	readers[c.tag()] = cellReader{c.state, c.reader(c.decodeItems), &c.chunkSet}
	readers[newTag(c.state, c.shape.Slot, directoryForm)] = cellReader{state: c.state, read: c.reader(func(into *chunk[V], payload []byte) (err error) {
		into.ensureExtras()
		into.directory, err = decodeDirectory(payload)
		return err
	})}
	if c.shape.Stamps != nil {
		readers[c.stampsTag()] = cellReader{state: c.shape.Stamps, read: c.reader(c.decodeStamps)}
	}
}

func (c *Collection[V]) reader(decode func(into *chunk[V], payload []byte) error) func(*rowSet, []byte) error {
	return func(set *rowSet, payload []byte) error {
		offset := c.inlineAt
		if set == &c.chunkSet {
			offset = c.chunkAt
		} else if !set.isMain() {
			return errMalformed
		}
		into := field[chunk[V]](set.row, offset)
		charged := into.bytes()
		wasEmpty := into.isEmpty()
		err := decode(into, payload)
		if wasEmpty {
			set.row.filled++
		}
		c.store.bytes += into.bytes() - charged
		return err
	}
}

func (c *Collection[V]) decodeItems(into *chunk[V], payload []byte) error {
	in := decoder{rest: payload}
	into.items = make([]Item[V], in.count())
	var order int64
	for i := range into.items {
		if c.shape.Kind == Named {
			name := in.sized()
			into.ensureExtras()
			order = NameOrder(name) | int64(len(into.names))
			into.names = append(into.names, name...)
		} else {
			order += in.varint()
		}
		into.items[i].Order = order
		withSize := in.rest
		value := in.sized()
		if c.shape.Encoded {
			value = withSize[:len(withSize)-len(in.rest)]
		}
		if err := c.codec.Decode(value, &into.items[i].Value); err != nil {
			return err
		}
		c.strings.Intern(&into.items[i].Value)
	}
	c.measureAll(into)
	return in.err()
}

func (c *Collection[V]) decodeStamps(into *chunk[V], payload []byte) error {
	in := decoder{rest: payload}
	if in.count() != len(into.items) {
		return errMalformed
	}
	into.ensureExtras()
	into.stamps = make([]int64, len(into.items))
	for i := range into.stamps {
		if c.shape.Kind == Named {
			in.sized()
		} else {
			in.varint()
		}
		into.stamps[i], _ = binary.Varint(in.sized())
	}
	return in.err()
}
