package format

import (
	"bytes"
	"cmp"
	"encoding"
	"encoding/json"
	"errors"
	"fmt"
	"reflect"
	"slices"
	"strings"
	"unicode/utf8"

	"github.com/weir-io/weir/internal/timetext"
	"github.com/weir-io/weir/jobs"
)

// plan is what decoding needs to know of a type, worked out once.
type plan struct {
	typ  reflect.Type
	kind reflect.Kind
	// ownJSON and ownText say that the type has UnmarshalJSON or UnmarshalText.
	ownJSON, ownText bool
	isTime           bool // a jobs.Time or a time.Time
	timeFormat       timetext.Format
	// fromFlags says that errors suggest a flag of the job's, and not a tag.
	fromFlags bool
	key, elem *plan
	fields    []field
	byName    map[string]int // index in fields
	// byLowerName has -1 for a name that several fields have.
	byLowerName map[string]int
	keys        spellings
}

type field struct {
	name     string
	index    []int
	plan     *plan
	optional bool
	quoted   bool     // a string with the ",string" option: JSON within a JSON string
	nulls    []string // the null markers that the job has stated, or nil
}

// planner remembers the plans begun so far, so that a type may refer to itself.
type planner struct {
	dialect jobs.Dialect
	begun   map[planKey]*plan
}

type planKey struct {
	typ        reflect.Type
	timeFormat string
}

func newPlanner(dialect jobs.Dialect) planner { return planner{dialect, map[planKey]*plan{}} }

// plan applies timeFormat to t and to its elements. The fields of a struct have their own.
func (known planner) plan(t reflect.Type, timeFormat string) (*plan, error) {
	if p := known.begun[planKey{t, timeFormat}]; p != nil {
		return p, nil
	}
	format, err := timetext.ParseFormat(timeFormat)
	if err != nil {
		return nil, err
	}
	p := &plan{
		typ:        t,
		kind:       t.Kind(),
		isTime:     t == jobsTimeType || t == goTimeType,
		timeFormat: format,
		fromFlags:  known.dialect.FromFlags,
		ownJSON:    implements[json.Unmarshaler](t),
		ownText:    implements[encoding.TextUnmarshaler](t),
	}
	known.begun[planKey{t, timeFormat}] = p
	if p.ownJSON || p.ownText {
		return p, nil
	}
	switch p.kind {
	case reflect.Struct:
		err = known.planFields(p)
	case reflect.Map:
		if p.key, err = known.plan(t.Key(), timeFormat); err != nil {
			return nil, err
		}
		if !p.key.ownText && !isScalar(p.key.kind) {
			return nil, fmt.Errorf("text cannot fill the keys of a %s", t)
		}
		p.elem, err = known.plan(t.Elem(), timeFormat)
	case reflect.Pointer, reflect.Slice, reflect.Array:
		p.elem, err = known.plan(t.Elem(), timeFormat)
	default:
		if !isScalar(p.kind) && (p.kind != reflect.Interface || t.NumMethod() > 0) {
			err = fmt.Errorf("text cannot fill a %s; tag the field `json:\"-\"`", t)
		}
	}
	return p, err
}

func (known planner) planFields(p *plan) error {
	all, err := known.collect(p.typ, nil, []reflect.Type{p.typ})
	if err != nil {
		return err
	}
	if len(all) == 0 && p.typ.NumField() > 0 {
		return errors.New("it has no exported field")
	}
	// As in Go, a field hides those of the same name that are embedded deeper.
	slices.SortStableFunc(all, func(a, b field) int { return len(a.index) - len(b.index) })
	p.byName = map[string]int{}
	p.byLowerName = map[string]int{}
	p.keys.byText = map[string]*spelling{}
	for _, f := range all {
		if i, taken := p.byName[f.name]; taken {
			if len(p.fields[i].index) == len(f.index) {
				return fmt.Errorf("two fields are named %q", f.name)
			}
			continue
		}
		p.byName[f.name] = len(p.fields)
		addUnique(p.byLowerName, strings.ToLower(f.name), len(p.fields))
		p.fields = append(p.fields, f)
	}
	return nil
}

// addUnique gives a name its index, or -1 if it has one already.
func addUnique(indexes map[string]int, name string, i int) {
	if _, taken := indexes[name]; taken {
		i = -1
	}
	indexes[name] = i
}

// collect lists the fields of t and of the structs that it embeds.
func (known planner) collect(t reflect.Type, path []int, outer []reflect.Type) ([]field, error) {
	var all []field
	for i := range t.NumField() {
		sf := t.Field(i)
		tag := parseTag(sf)
		index := append(slices.Clone(path), i)
		inner := sf.Type
		if inner.Kind() == reflect.Pointer {
			inner = inner.Elem()
		}
		switch {
		case tag.skip:
		case sf.Anonymous && !tag.named && inner.Kind() == reflect.Struct:
			if slices.Contains(outer, inner) {
				continue
			}
			if inner != sf.Type && !sf.IsExported() {
				return nil, fmt.Errorf("the embedded pointer %s is not exported", sf.Type)
			}
			embedded, err := known.collect(inner, index, append(outer, inner))
			if err != nil {
				return nil, err
			}
			for _, f := range embedded {
				f.optional = f.optional || inner != sf.Type
				all = append(all, f)
			}
		case sf.IsExported():
			p, err := known.planField(sf)
			if err != nil {
				return nil, fmt.Errorf("field %s: %w", sf.Name, err)
			}
			all = append(all, field{
				name:     tag.name,
				index:    index,
				plan:     p,
				optional: tag.omitEmpty || tag.omitZero || p.kind == reflect.Pointer,
				quoted:   tag.quoted && inner.Kind() == reflect.String,
				nulls:    statedNulls(sf, known.dialect),
			})
		}
	}
	return all, nil
}

func (known planner) planField(sf reflect.StructField) (*plan, error) {
	tagged := sf.Tag.Get("time")
	p, err := known.plan(sf.Type, cmp.Or(tagged, known.dialect.Time))
	if err == nil && tagged != "" && !p.holdsTimes() {
		err = fmt.Errorf("the tag `time:%q` needs a jobs.Time or a time.Time, and this is a %s", tagged, sf.Type)
	}
	return p, err
}

// holdsTimes reports whether the type is a time, or a pointer to or a collection of times.
func (p *plan) holdsTimes() bool {
	for seen := map[*plan]bool{}; p != nil && !seen[p]; p = p.elem {
		if p.isTime || p.key != nil && p.key.isTime {
			return true
		}
		seen[p] = true
	}
	return false
}

// target returns the plan of what a pointer points to, or else p.
func (p *plan) target() *plan {
	if p.kind == reflect.Pointer {
		return p.elem
	}
	return p
}

// match is how well a key or a column's name fits a field. Only the best that a record has counts.
type match uint8

const (
	noMatch match = iota
	sameWords
	otherCase
	exactName
)

// lookup finds the field of a name, or else the only one whose name differs in letter case.
func (p *plan) lookup(name []byte) (int, match) {
	if i, ok := p.byName[string(name)]; ok {
		return i, exactName
	}
	var room [64]byte
	lower := room[:0]
	for _, c := range name {
		if c >= utf8.RuneSelf {
			lower = bytes.ToLower(name)
			break
		}
		if 'A' <= c && c <= 'Z' {
			c += 'a' - 'A'
		}
		lower = append(lower, c)
	}
	if i, ok := p.byLowerName[string(lower)]; ok && i >= 0 {
		return i, otherCase
	}
	return -1, noMatch
}

// hasASCIIName reports whether a field's name is spelled alike in UTF-8 and in the legacy encodings.
func (f *field) hasASCIIName() bool { return utf8.RuneCountInString(f.name) == len(f.name) }

// in returns the field within its struct, making embedded pointers on the way.
func (f *field) in(v reflect.Value) reflect.Value {
	v = v.Field(f.index[0])
	for _, i := range f.index[1:] {
		if v.Kind() == reflect.Pointer {
			if v.IsNil() {
				v.Set(reflect.New(v.Type().Elem()))
			}
			v = v.Elem()
		}
		v = v.Field(i)
	}
	return v
}

// wrapError returns the record's error for a field that could not be filled. It returns nil if the field is optional
// and absent.
func (f *field) wrapError(err error) error {
	if f.optional && isAbsent(err) {
		return nil
	}
	return within(fmt.Sprintf("field %q", f.name), err)
}

// isBytes reports whether the type is written as base64.
func (p *plan) isBytes() bool {
	return p.kind == reflect.Slice && p.elem.kind == reflect.Uint8 && !p.elem.ownJSON && !p.elem.ownText
}

func implements[I any](t reflect.Type) bool {
	return reflect.PointerTo(t).Implements(reflect.TypeFor[I]())
}

func isScalar(k reflect.Kind) bool {
	return k == reflect.String || reflect.Bool <= k && k <= reflect.Float64
}
