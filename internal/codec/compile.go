package codec

import (
	"fmt"
	"reflect"
	"slices"
	"sync"
	"unsafe"
)

// A node is a compiled type. The nodes of a recursive type form a cycle.
type node struct {
	typ       reflect.Type
	kind      Kind
	size      uintptr
	len       int // of an array
	key, elem *node
	fields    []field
	removed   []string // the fields that a struct declares to be gone

	// These are set only for a type with a marshaler.
	format          string
	binding         Binding
	version, oldest int

	// steps are the leaves of the type, with nested structs flattened.
	steps     []step
	minBytes  int // the size of the shortest encoding
	plain     bool
	fixed     bool
	noHeap    bool // its footprint is always 0
	mayDiffer bool // a decoded copy may not be == to the original, so it is risky as a map key
	finished  bool

	entries sync.Pool // for a map, a pool of *entry
}

type field struct {
	name   string
	offset uintptr
	tag
	*node
}

// A step is one leaf field of a value. Accessing leaves by their offsets is why this package uses unsafe: a struct of
// two int64 is encoded in 9 ns, against 20 ns by reflection (BenchmarkValues and BenchmarkReflection, on an AMD EPYC).
type step struct {
	kind   Kind
	offset uintptr
	node   *node
}

// These kinds occur in steps and never in a schema.
const (
	skipped   = BackRef + 1 + iota // a field that is zeroed and not stored
	byteArray                      // an array of 8-bit integers, copied in bulk
)

// sliceHeader is the representation of any slice.
type sliceHeader struct {
	data     unsafe.Pointer
	len, cap int
}

// at returns the address of element i of the array or slice data at p.
func (n *node) at(p unsafe.Pointer, i int) unsafe.Pointer {
	return unsafe.Add(p, uintptr(i)*n.elem.size)
}

// value returns the settable value at p.
func (n *node) value(p unsafe.Pointer) reflect.Value { return reflect.NewAt(n.typ, p).Elem() }

// itemBytes returns the minimum encoded size of a slice element or a map entry, without padding.
func (n *node) itemBytes() int {
	if n.kind == Map {
		return n.key.minBytes + n.elem.minBytes
	}
	return n.elem.minBytes
}

type compiled struct {
	root   *node
	schema *Schema
}

var cache sync.Map // reflect.Type to compiled

func compile(t reflect.Type) (*node, *Schema, error) {
	if c, ok := cache.Load(t); ok {
		return c.(compiled).root, c.(compiled).schema, nil
	}
	nodes := compiler{}
	root, err := nodes.build(t, "")
	if err != nil {
		return nil, nil, err
	}
	budget := maxSchemaNodes
	schema, err := root.describe(nil, &budget)
	if err == nil {
		err = schema.Validate()
	}
	if err != nil {
		return nil, nil, err
	}
	for _, n := range nodes {
		n.finish()
	}
	schema.compiled = root
	cache.Store(t, compiled{root, schema})
	return root, schema, nil
}

// A compiler holds the nodes met so far, some of them still being built.
type compiler map[reflect.Type]*node

const orSkip = "or skip the field with the tag `weir:\"-\"`"

func (c compiler) build(t reflect.Type, at path) (*node, error) {
	if n, ok := c[t]; ok {
		return n, nil
	}
	kind, missing := classify(t)
	if kind == 0 {
		return nil, unstorable(t, missing, at)
	}
	n := &node{typ: t, kind: kind, size: t.Size()}
	c[t] = n
	var err error
	switch kind {
	case Binary, Text:
		err = n.bindMarshaler(at)
	case Struct:
		err = c.buildFields(n, at)
	case Array:
		n.len = t.Len()
		n.elem, err = c.build(t.Elem(), at.elem())
	case Slice:
		n.elem, err = c.build(t.Elem(), at.elem())
	case Pointer:
		n.elem, err = c.build(t.Elem(), at)
	case Map:
		if err = checkMapKey(t.Key(), at.key()); err != nil {
			return nil, err
		}
		if n.key, err = c.build(t.Key(), at.key()); err != nil {
			return nil, err
		}
		n.elem, err = c.build(t.Elem(), at.elem())
	}
	return n, err
}

func unstorable(t reflect.Type, missing string, at path) error {
	what := "an address"
	remedy := "store the data that it stands for"
	switch {
	case missing != "":
		what = "a marshaler with no " + missing + " method"
		remedy = "add that method"
	case t.Kind() == reflect.Interface:
		what = "an interface"
		remedy = "use a concrete type, such as a struct with a pointer for each case"
	case t.Kind() == reflect.Chan:
		what = "a channel"
	case t.Kind() == reflect.Func:
		what = "a function"
	}
	if at != "" {
		remedy += ", " + orSkip
	}
	return fmt.Errorf("%s is %s (%s); %s", at, what, t, remedy)
}

func (c compiler) buildFields(n *node, at path) error {
	for f := range n.typ.Fields() {
		at := at.field(f.Name)
		tag, err := tagOf(f, at)
		if err != nil {
			return err
		}
		var child *node
		switch {
		case f.Name == "_":
			n.removed = append(n.removed, tag.removed...)
			continue
		case tag.skip:
			child = &node{typ: f.Type, kind: skipped}
		case !isVisible(f):
			return unexported(n.typ, at)
		default:
			if child, err = c.build(f.Type, at); err != nil {
				return err
			}
		}
		n.fields = append(n.fields, field{f.Name, f.Offset, tag, child})
	}
	return checkFormerNames(n.fields, n.removed, at)
}

func unexported(owner reflect.Type, at path) error {
	remedy := "give " + owner.String() + " MarshalBinary and UnmarshalBinary methods"
	for _, m := range marshalers {
		if embeds(owner, m.marshal) || embeds(owner, m.unmarshal) {
			remedy += " and give its embedded marshaler a field name"
			break
		}
	}
	return fmt.Errorf("%s is unexported; export it, %s, %s", at, remedy, orSkip)
}

// checkMapKey refuses a map key that could not be looked up once decoded.
func checkMapKey(t reflect.Type, at path) error {
	switch kind, _ := classify(t); kind {
	case Pointer:
		return fmt.Errorf("%s is a pointer, and a map compares pointers by address, which is not stored; key the map by value", at)
	case Time:
		return fmt.Errorf("%s is a time, and a map compares times by the address of their zone, which is not stored; key the map by Unix or UnixNano", at)
	case Array:
		return checkMapKey(t.Elem(), at.elem())
	case Struct:
		for f := range t.Fields() {
			at := at.field(f.Name)
			if tag, _ := tagOf(f, at); tag.skip {
				return fmt.Errorf("%s is skipped, so two map keys could become one; remove the field or its tag", at)
			}
			if !isVisible(f) {
				continue // buildFields reports it
			}
			if err := checkMapKey(f.Type, at); err != nil {
				return err
			}
		}
	}
	return nil
}

// finish computes a node's steps and properties. They depend only on what the type holds inline, so the recursion ends
// even if the nodes form a cycle.
func (n *node) finish() {
	if n.finished {
		return
	}
	n.finished = true
	n.steps = []step{{n.kind, 0, n}}
	n.minBytes = 1
	switch n.kind {
	case Bytes, Slice, Map, Pointer:
	case skipped:
		n.minBytes = 0
		n.noHeap = true
	case String:
		n.plain = true
	case Time:
		n.minBytes = 3
		n.plain = true
		n.noHeap = true
	case Binary, Text:
		var m memory
		m.scan(n.typ)
		n.plain = !m.mutable
		n.fixed = m == memory{}
		n.noHeap = !m.mutable && !m.strings
		n.mayDiffer = true
	case Array:
		e := n.elem
		e.finish()
		n.minBytes = n.len * e.minBytes
		n.plain = e.plain
		n.fixed = e.fixed
		n.noHeap = e.noHeap
		n.mayDiffer = e.mayDiffer
		if e.kind == Uint8 || e.kind == Int8 {
			n.steps[0].kind = byteArray
		}
	case Struct:
		n.finishStruct()
	case Float32, Float64, Complex64, Complex128:
		n.minBytes = int(n.size)
		n.mayDiffer = true
		fallthrough
	default:
		n.plain = true
		n.fixed = true
		n.noHeap = true
	}
}

func (n *node) finishStruct() {
	n.steps = nil
	n.minBytes = 0
	n.plain = true
	n.fixed = true
	n.noHeap = true
	for _, f := range n.fields {
		f.finish()
		for _, s := range f.steps {
			n.steps = append(n.steps, step{s.kind, f.offset + s.offset, s.node})
		}
		n.minBytes += f.minBytes
		n.plain = n.plain && f.plain
		n.fixed = n.fixed && f.fixed
		n.noHeap = n.noHeap && f.noHeap
		n.mayDiffer = n.mayDiffer || f.mayDiffer
	}
}

// describe unfolds the nodes into a tree, cutting each cycle with a BackRef.
func (n *node) describe(above []*node, budget *int) (*Schema, error) {
	*budget--
	if *budget < 0 || len(above) >= maxSchemaDepth {
		return nil, fmt.Errorf("%w; simplify the type, or give a part of it MarshalBinary and UnmarshalBinary methods", errSchemaSize)
	}
	s := &Schema{Kind: n.kind, Name: typeName(n.typ), Len: n.len, stringer: stringerOf(n)}
	if i := slices.Index(above, n); i >= 0 {
		s.Kind = BackRef
		s.Len = len(above) - i
		return s, nil
	}
	s.Version = n.version
	s.Oldest = n.oldest
	if n.format != "" {
		s.Format = n.format
		s.Name = n.binding.Name
		s.Definition = n.binding.Definition
	}
	above = append(above, n)
	s.Removed = n.removed
	var err error
	if n.key != nil {
		if s.Key, err = n.key.describe(above, budget); err != nil {
			return nil, err
		}
	}
	if n.elem != nil {
		if s.Elem, err = n.elem.describe(above, budget); err != nil {
			return nil, err
		}
	}
	for _, f := range n.fields {
		if f.kind == skipped {
			continue
		}
		child, err := f.describe(above, budget)
		if err != nil {
			return nil, err
		}
		s.Fields = append(s.Fields, Field{Name: f.name, Schema: child, Formerly: f.formerly, New: f.isNew})
	}
	return s, nil
}
