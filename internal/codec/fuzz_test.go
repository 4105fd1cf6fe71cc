package codec

import (
	"bytes"
	"encoding/json"
	"fmt"
	"reflect"
	"strings"
	"testing"
	"unicode/utf8"

	"github.com/weir-io/weir/internal/fuzztest"
)

func addMedleys(f *testing.F, c *Codec[medley]) {
	for seed := range uint64(10) {
		f.Add(encode(f, c, new(randomValue[medley](newGenerator(f, seed)))))
	}
}

func FuzzDecode(f *testing.F) {
	c := codecOf[medley](f)
	addMedleys(f, c)
	f.Fuzz(func(t *testing.T, src []byte) {
		fuzztest.Bound(t, src)
		var v medley
		if c.Decode(src, &v) != nil {
			return
		}
		back := roundTrip(t, v)
		if a, b := encode(t, c, &v), encode(t, c, &back); !bytes.Equal(a, b) {
			t.Errorf("a round trip turns % x into % x", a, b)
		}
	})
}

func FuzzDecodeKey(f *testing.F) {
	k := keyOf[compositeKey](f)
	f.Add(k.Bytes(new([]byte), new(randomValue[compositeKey](newGenerator(f, 1)))))
	f.Fuzz(func(t *testing.T, src []byte) {
		fuzztest.Bound(t, src)
		checkDecodedKeyIsCanonical(t, k, src)
	})
}

// A narrow becomes a wide by every way but a migration.
type (
	narrow struct {
		Gone   medley
		N      int8
		F      float32
		Kids   []narrow
		ByID   map[int16]narrow
		Next   *narrow
		Pair   [2]uint16
		Blanks []struct{}
	}
	wide struct {
		F      float64
		N      *int64
		Kids   []wide
		ByID   map[int32]wide
		Next   *wide
		Pair   [2]uint32
		Blanks []struct{ N int }
	}
)

func FuzzConvert(f *testing.F) {
	was, now := codecOf[narrow](f), codecOf[wide](f)
	e, err := Evolve(was.Schema(), now.Schema(), nil)
	if err != nil {
		f.Fatal(err)
	}
	f.Add(encode(f, was, &narrow{N: -3, Kids: []narrow{{}}, ByID: map[int16]narrow{1: {}}, Next: &narrow{}, Blanks: make([]struct{}, 2)}))
	f.Fuzz(func(t *testing.T, stored []byte) {
		fuzztest.Bound(t, stored)
		var before narrow
		var after wide
		converted, err := e.Convert(nil, stored)
		if err != nil && strings.HasPrefix(err.Error(), "panic") {
			t.Fatal(err)
		}
		if was.Decode(stored, &before) != nil {
			return
		}
		if err != nil || now.Decode(converted, &after) != nil || *after.N != int64(before.N) || len(after.Kids) != len(before.Kids) || len(after.ByID) != len(before.ByID) {
			t.Fatalf("%+v becomes %+v, %v", before, after, err)
		}
	})
}

func FuzzLiteral(f *testing.F) {
	f.Add(codecOf[medley](f).Schema().AppendJSON(nil))
	f.Add([]byte(` {"a\u00e9" : [-1.5e+3, "\ud83d\ude00\\", null, {}], "b":true} `))
	f.Fuzz(func(t *testing.T, text []byte) {
		fuzztest.Bound(t, text)
		l, err := ParseLiteral(text)
		valid := json.Valid(text) && utf8.Valid(text)
		if err != nil && (!valid || strings.Contains(err.Error(), "stands for no character")) || len(text) > maxDepth {
			return // the library nests less deep
		} else if err != nil || !valid {
			t.Fatalf("got %v, and the library says %v", err, valid)
		}
		var want any
		d := json.NewDecoder(bytes.NewReader(text))
		d.UseNumber()
		if err := d.Decode(&want); err != nil || !reflect.DeepEqual(treeOf(l), want) {
			t.Fatalf("got %v, and the library %v, %v", treeOf(l), want, err)
		}
		for number := range l.Numbers() {
			if !json.Valid(number) {
				t.Fatalf("%s is no number", number)
			}
		}
		if s, err := l.Schema(); err == nil {
			checkSchemaJSON(t, s)
		}
	})
}

func treeOf(l Literal) any {
	switch {
	case l.IsObject():
		members := map[string]any{}
		for name, value := range l.Members() {
			members[string(name.Text())] = treeOf(value)
		}
		return members
	case l.IsArray():
		elements := []any{}
		for element := range l.Elements() {
			elements = append(elements, treeOf(element))
		}
		return elements
	case l.IsString():
		return string(l.Text())
	case l.isNumber():
		return json.Number(l)
	case l.isNull():
		return nil
	}
	return string(l) == "true"
}

func checkSchemaJSON(t *testing.T, s *Schema) {
	text := s.AppendJSON(nil)
	if back, err := Literal(text).Schema(); err != nil || !reflect.DeepEqual(back, s) {
		t.Fatalf("%s comes back as %s, %v", text, back, err)
	}
}

// A recipe spells a schema in few bytes, so that most mutations give another.
// Each kind is followed by its length, if it has one, and then by its parts.
type recipe []byte

func (r *recipe) next() (b byte) {
	if len(*r) > 0 {
		b = (*r)[0]
		*r = (*r)[1:]
	}
	return b
}

func (r *recipe) schema() *Schema {
	s := &Schema{Kind: max(Kind(r.next())%(BackRef+1), Bool)}
	switch s.Kind {
	case Binary, Text:
		s.Name = "T"
		s.Version = int(r.next() % 2)
	case Struct:
		for range r.next() % 5 {
			s.Fields = append(s.Fields, Field{Name: fmt.Sprint("F", r.next()%8), Schema: r.schema()})
		}
	case Array:
		s.Len = []int{0, 1, 2, 3, 300, 1<<31 - 1}[r.next()%6]
		s.Elem = r.schema()
	case Map:
		s.Key = r.schema()
		s.Elem = r.schema()
	case Slice, Pointer:
		s.Elem = r.schema()
	case BackRef:
		s.Len = int(r.next() % 5)
	}
	return s
}

func spell(kinds ...Kind) (r []byte) {
	for _, k := range kinds {
		r = append(r, byte(k))
	}
	return r
}

var recipes = [][]byte{
	spell(Struct, 3, 0, Int16, 1, String, 2, Time), spell(Map, String, Slice, BackRef, 2), spell(Array, 2, Bytes),
	spell(Pointer, Pointer, Complex64), spell(Map, Float32, Binary, 0), spell(Slice, Struct, 0),
}

// eachJSON visits the JSON of a schema's values, and that of its keys if it can be one.
func eachJSON(s *Schema, visit func(*JSON)) {
	for _, of := range []func(*Schema) (*JSON, error){JSONOf, JSONOfKey} {
		if j, err := of(s); err == nil {
			visit(j)
		}
	}
}

// FuzzStoredValues reads any bytes by any schema, as an export, a diff and a plan do.
func FuzzStoredValues(f *testing.F) {
	for i, r := range recipes {
		f.Add(r, recipes[(i+1)%len(recipes)], []byte{2, 1, 'a', 1, 0, 0})
		f.Add(r, r, []byte{1, 0, 0, 0, 0})
	}
	f.Fuzz(func(t *testing.T, one, other, stored []byte) {
		fuzztest.Bound(t, one, other, stored)
		s, now := (*recipe)(&one).schema(), (*recipe)(&other).schema()
		if s.Validate() != nil {
			return
		}
		checkSchemaJSON(t, s)
		if _, err := Evolve(s, now, nil); err != nil && Difference(s, now) == "" {
			t.Fatalf("%s cannot become %s, which is no different: %v", s, now, err)
		}
		eachJSON(s, func(j *JSON) {
			if theirs, err := JSONOf(now); err == nil && !j.isKey {
				_, _ = j.AppendShared(nil, stored, theirs)
			}
			text, err := j.Append(nil, stored)
			if err != nil {
				return
			}
			l, err := ParseLiteral(text)
			if err != nil {
				t.Fatalf("% x as %s is %s: %v", stored, s, text, err)
			}
			if back, err := j.Encode(nil, l); err != nil || !bytes.Equal(back, stored) {
				t.Fatalf("% x as %s is %s, which comes back as % x, %v", stored, s, text, back, err)
			}
		})
	})
}

// FuzzEditedValues reads any JSON by any schema, as an import does.
func FuzzEditedValues(f *testing.F) {
	for i, text := range []string{
		`{"F0":-7,"F1":{"base64":"/w=="},"F2":{"time":"2024-07-01T12:00:00.5-04:00","abbreviation":"EDT","zone":"America/New_York"}}`,
		`{"b":[null,{}],"a":null}`, `["AQ==",null]`, `[[1.5e3,"NaN:7fc00001"]]`, `[["-Infinity",""],[-0.0,"AQ=="]]`, `[{},{}]`,
	} {
		f.Add(recipes[i], []byte(text))
	}
	f.Add(spell(Time), []byte(`{"seconds":"1","nanos":2,"offset":3,"abbreviation":"","local":true}`))
	f.Fuzz(func(t *testing.T, spelled, text []byte) {
		fuzztest.Bound(t, spelled, text)
		l, err := ParseLiteral(text)
		if err != nil {
			return
		}
		s := (*recipe)(&spelled).schema()
		eachJSON(s, func(j *JSON) {
			stored, err := j.Encode(nil, l)
			if err != nil {
				return
			}
			shown, err := j.Append(nil, stored)
			if err != nil {
				t.Fatalf("%s as %s is % x: %v", text, s, stored, err)
			}
			if back, err := j.Encode(nil, shown); err != nil || !bytes.Equal(back, stored) {
				t.Fatalf("%s as %s is % x, and then %s and % x, %v", text, s, stored, shown, back, err)
			}
		})
	})
}
