package codec

import "fmt"

// Raw is a valid encoding that can be taken apart and put together without its Go type. The zero Raw stands for a part
// that the schema does not have.
type Raw struct {
	shape   *shape
	encoded []byte
}

// Raw checks an encoding, and shares its memory. It is not for keys.
func (j *JSON) Raw(encoded []byte) (Raw, error) {
	d := decoder{src: encoded}
	d.skip(j.root)
	if err := d.end(); err != nil {
		return Raw{}, fmt.Errorf("cannot decode %s: %w", j.root.Schema, err)
	}
	return Raw{j.root, encoded}, nil
}

// Bytes returns the encoding.
func (r Raw) Bytes() []byte { return r.encoded }

func (r Raw) is(k Kind) bool { return r.shape != nil && r.shape.Kind == k }

// IsList reports whether r is a slice, which may be one of bytes.
func (r Raw) IsList() bool { return r.is(Slice) || r.is(Bytes) }

// Int64 returns 0 for any other kind.
func (r Raw) Int64() int64 {
	if !r.is(Int64) {
		return 0
	}
	d := decoder{src: r.encoded}
	return int64(d.integer(Int64))
}

func (d *decoder) raw(s *shape) Raw {
	from := d.src
	d.skip(s)
	return Raw{s, from[:len(from)-len(d.src)]}
}

// findField also returns where the field begins.
func (r Raw) findField(name string) (field Raw, start int) {
	if !r.is(Struct) {
		return Raw{}, 0
	}
	d := decoder{src: r.encoded}
	for i, f := range r.shape.fields {
		field = d.raw(f)
		if r.shape.Fields[i].Name == name {
			return field, start
		}
		start += len(field.encoded)
	}
	return Raw{}, 0
}

// Field returns a field of a struct.
func (r Raw) Field(name string) Raw {
	field, _ := r.findField(name)
	return field
}

// WithField returns a copy of a struct in which a field has another value of its type.
func (r Raw) WithField(name string, value Raw) Raw {
	old, start := r.findField(name)
	encoded := make([]byte, 0, len(r.encoded)-len(old.encoded)+len(value.encoded))
	encoded = append(append(encoded, r.encoded[:start]...), value.encoded...)
	return Raw{r.shape, append(encoded, r.encoded[start+len(old.encoded):]...)}
}

// listItems returns the length of a list, and the encodings of its elements.
func (r Raw) listItems() (count int, items []byte) {
	if !r.IsList() {
		return 0, nil
	}
	d := decoder{src: r.encoded}
	count = max(d.count(r.shape), 0)
	return count, d.src
}

// Len returns the length of a list.
func (r Raw) Len() int {
	count, _ := r.listItems()
	return count
}

// Elements returns the elements of a slice. It returns nil for a []byte.
func (r Raw) Elements() []Raw {
	if !r.is(Slice) {
		return nil
	}
	count, items := r.listItems()
	d := decoder{src: items}
	elements := make([]Raw, count)
	for i := range elements {
		elements[i] = d.raw(r.shape.elem)
	}
	return elements
}

// WithElements returns a slice of r's type. It is nil if there are no elements.
func (r Raw) WithElements(elements []Raw) Raw {
	if !r.is(Slice) {
		return r
	}
	encoded := beginList(len(elements))
	for _, element := range elements {
		encoded = append(encoded, element.encoded...)
	}
	return Raw{r.shape, pad(encoded, r.shape, len(elements))}
}

// After returns the concatenation of some earlier lists and r, which must all have the same type. An empty result is a
// nil list.
func (r Raw) After(earlier []Raw) Raw {
	if !r.IsList() {
		return r
	}
	total, own := r.listItems()
	for _, list := range earlier {
		total += list.Len()
	}
	encoded := beginList(total)
	for _, list := range earlier {
		_, items := list.listItems()
		encoded = append(encoded, items...)
	}
	return Raw{r.shape, append(encoded, own...)}
}

// beginList begins the encoding of a list, which is nil if it is empty.
func beginList(count int) []byte {
	if count == 0 {
		return []byte{0}
	}
	return appendSize(nil, count)
}
