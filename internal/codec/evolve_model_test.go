package codec

import (
	"fmt"
	"math"
	"math/big"
	"net/netip"
	"reflect"
	"slices"
	"strings"
	"testing"
	"time"
)

var (
	numberTypes = typesOf(int8(0), int16(0), int32(0), int64(0), 0, uint8(0), uint16(0), uint32(0), uint64(0), float32(0), 0.0, complex64(0), 0i)
	opaqueTypes = typesOf(time.Time{}, big.Int{}, netip.Addr{}, color(0), []byte{})
	// The one migration that random pairs have.
	migratedFrom, migratedTo = reflect.TypeFor[priceV2](), reflect.TypeFor[priceV3]()
)

// mutate returns a type as a programmer might have changed it, for better or worse.
func (g generator) mutate(t reflect.Type) reflect.Type {
	switch roll := g.IntN(40); {
	case t == migratedFrom:
		return migratedTo
	case roll == 0:
		return g.typ(1)
	case roll < 3:
		return reflect.PointerTo(g.mutate(t))
	case slices.Contains(numberTypes, t) && roll < 14:
		return pick(g, numberTypes...)
	case t.Name() != "" || slices.Contains(opaqueTypes, t):
		return t
	}
	switch t.Kind() {
	case reflect.Array:
		return reflect.ArrayOf(t.Len()+g.IntN(20)/19, g.mutate(t.Elem()))
	case reflect.Slice:
		return reflect.SliceOf(g.mutate(t.Elem()))
	case reflect.Pointer:
		return reflect.PointerTo(g.mutate(t.Elem()))
	case reflect.Map:
		return reflect.MapOf(pick(g, t.Key(), t.Key(), t.Key(), t.Key(), reflect.TypeFor[int64](), pick(g, mapKeyTypes...)), g.mutate(t.Elem()))
	}
	return g.mutateFields(t)
}

func (g generator) mutateFields(t reflect.Type) reflect.Type {
	var fields []reflect.StructField
	for f := range t.Fields() {
		f.Type = g.mutate(f.Type)
		switch g.IntN(14) {
		case 0:
			continue
		case 1:
			f.Name, f.Tag = "Re"+f.Name, reflect.StructTag(pick(g, `weir:"was=`+f.Name+`"`, `weir:"was=Older`+f.Name+`,was=`+f.Name+`"`, `weir:"new"`, ""))
		case 2:
			f.Tag = pick[reflect.StructTag](g, `weir:"-"`, "")
		}
		fields = append(fields, f)
	}
	if g.IntN(4) == 0 {
		// The name is one that another struct may just have lost.
		fields = append(fields, reflect.StructField{Name: fmt.Sprint("F", t.NumField()+5*g.IntN(2)), Type: g.typ(1), Tag: pick[reflect.StructTag](g, `weir:"new"`, "")})
	}
	if g.IntN(4) == 0 {
		g.Shuffle(len(fields), func(i, j int) { fields[i], fields[j] = fields[j], fields[i] })
	}
	return reflect.StructOf(fields)
}

// A model is the manual's rules, written over Go types and values. It knows nothing of schemas or bytes.
type model struct {
	seen        map[[2]reflect.Type]bool
	gone, fresh []string // the names of fields, less those tagged as new
}

func (m *model) accepts(was, now reflect.Type) bool {
	return m.fits(was, now) && !slices.ContainsFunc(m.gone, func(name string) bool { return slices.Contains(m.fresh, name) })
}

// exactRange returns the run of integers that a number type holds with no gap.
func exactRange(t reflect.Type) (low, high float64) {
	switch v := reflect.Zero(t); {
	case v.CanUint():
		return 0, math.Ldexp(1, t.Bits())
	case v.CanInt():
		return -math.Ldexp(1, t.Bits()-1), math.Ldexp(1, t.Bits()-1)
	case t.Bits() == 32:
		return -1 << 24, 1 << 24
	}
	return -1 << 53, 1 << 53
}

func holdsEvery(was, now reflect.Type) bool {
	if !slices.Contains(numberTypes, was) || !slices.Contains(numberTypes, now) {
		return false
	}
	from, to := reflect.Zero(was), reflect.Zero(now)
	if from.CanComplex() || to.CanComplex() || from.CanFloat() {
		return from.CanComplex() == to.CanComplex() && from.CanFloat() == to.CanFloat() && was.Bits() <= now.Bits()
	}
	wasLow, wasHigh := exactRange(was)
	nowLow, nowHigh := exactRange(now)
	return nowLow <= wasLow && wasHigh <= nowHigh
}

func (m *model) fits(was, now reflect.Type) bool {
	pair := [2]reflect.Type{was, now}
	switch {
	case was == now, holdsEvery(was, now), m.seen[pair], was == migratedFrom && now == migratedTo:
		return true
	case was.Kind() != reflect.Pointer && now.Kind() == reflect.Pointer:
		return now.Elem().Kind() != reflect.Pointer && m.fits(was, now.Elem())
	case was.Kind() != now.Kind(), slices.Contains(opaqueTypes, was), slices.Contains(opaqueTypes, now):
		return false
	}
	m.seen[pair] = true
	switch was.Kind() {
	case reflect.Array:
		return was.Len() == now.Len() && m.fits(was.Elem(), now.Elem())
	case reflect.Map:
		return (was.Key() == now.Key() || holdsEvery(was.Key(), now.Key())) && m.fits(was.Elem(), now.Elem())
	case reflect.Struct:
		return m.fieldsFit(was, now)
	}
	return m.fits(was.Elem(), now.Elem())
}

// sourceOf returns the stored field that a new one takes its value from.
func sourceOf(was reflect.Type, f reflect.StructField) (reflect.StructField, bool) {
	tag := f.Tag.Get("weir")
	for old := range was.Fields() {
		if tag != "-" && old.Tag == "" && (old.Name == f.Name || strings.HasSuffix(tag, "was="+old.Name)) {
			return old, true
		}
	}
	return reflect.StructField{}, false
}

func (m *model) fieldsFit(was, now reflect.Type) bool {
	var taken, gone, fresh []string
	for f := range now.Fields() {
		old, found := sourceOf(was, f)
		if tag := f.Tag.Get("weir"); !found && tag != "-" && tag != "new" {
			fresh = append(fresh, f.Name)
		}
		taken = append(taken, old.Name)
		if found && !m.fits(old.Type, f.Type) {
			return false
		}
	}
	for old := range was.Fields() {
		if old.Tag == "" && !slices.Contains(taken, old.Name) {
			gone = append(gone, old.Name)
		}
	}
	m.gone = append(m.gone, gone...)
	m.fresh = append(m.fresh, fresh...)
	return gone == nil || fresh == nil
}

// carry returns what a value must be as one of another type.
func carry(v reflect.Value, now reflect.Type) reflect.Value {
	out := reflect.New(now).Elem()
	switch {
	case v.Type() == now:
		return v
	case now == migratedTo:
		out.Field(0).SetInt(100 * v.Field(0).Int())
	case slices.Contains(numberTypes, now):
		return v.Convert(now)
	case now.Kind() == reflect.Struct:
		for f, field := range out.Fields() {
			if old, found := sourceOf(v.Type(), f); found {
				field.Set(carry(v.FieldByIndex(old.Index), f.Type))
			}
		}
	case v.Kind() == now.Kind() && now.Kind() != reflect.Array && v.IsNil():
	case now.Kind() == reflect.Pointer:
		out.Set(reflect.New(now.Elem()))
		out.Elem().Set(carry(reflect.Indirect(v), now.Elem()))
	case now.Kind() == reflect.Map:
		out.Set(reflect.MakeMap(now))
		for key, elem := range v.Seq2() {
			out.SetMapIndex(carry(key, now.Key()), carry(elem, now.Elem()))
		}
	default:
		if now.Kind() == reflect.Slice {
			out.Set(reflect.MakeSlice(now, v.Len(), v.Len()))
		}
		for i := range v.Len() {
			out.Index(i).Set(carry(v.Index(i), now.Elem()))
		}
	}
	return out
}

func TestRandomChangesAreJudgedAndMadeAsTheModelSays(t *testing.T) {
	migrations := []Migration{migrationOf(t, toCents)}
	outcomes := map[string]int{}
	for seed := range uint64(3000) {
		g := newGenerator(t, seed)
		was := g.typ(3)
		if g.IntN(3) == 0 {
			was = reflect.StructOf([]reflect.StructField{{Name: "Rest", Type: was}, {Name: "Prices", Type: reflect.SliceOf(migratedFrom)}})
		}
		now := g.mutate(was)
		if !t.Run(fmt.Sprint("seed ", seed), func(t *testing.T) { outcomes[tryChange(t, seed, was, now, migrations)]++ }) {
			t.Fatalf("the type was %s\nand is now   %s", was, now)
		}
	}
	t.Log(outcomes)
	if min(outcomes["refused"], outcomes["converted"], outcomes["unchanged"]) < 500 {
		t.Errorf("the pairs are too much alike: %v", outcomes)
	}
}

func specimenOf(t *testing.T, typ reflect.Type, seed uint64) specimen {
	root, schema, err := compile(typ)
	if err != nil {
		t.Fatal(err)
	}
	return specimen{T: t, node: root, schema: schema, seed: seed}
}

func tryChange(t *testing.T, seed uint64, wasType, nowType reflect.Type, migrations []Migration) (outcome string) {
	was, now := specimenOf(t, wasType, seed), specimenOf(t, nowType, seed)
	e, err := judge(t, was.schema, now.schema, migrations)
	m := model{seen: map[[2]reflect.Type]bool{}}
	if accepted := m.accepts(wasType, nowType); accepted != (err == nil) {
		t.Fatalf("the model accepts it: %t; weir says %q", accepted, verdict(e, err))
	} else if !accepted {
		return "refused"
	}
	if losesData := strings.Contains(verdict(e, nil), "(loses data)"); losesData != (m.gone != nil) {
		t.Fatalf("the model loses the fields %q; weir says %q", m.gone, verdict(e, nil))
	}
	for variant := range uint64(3) {
		value := was.make(variant, false)
		data := was.bytes(value)
		if e != nil {
			if _, err := e.Convert(nil, append(slices.Clone(data), 0)); err == nil {
				t.Fatal("a byte too many was accepted")
			}
			if _, err := e.Convert(nil, data[:len(data)/2]); len(data) > 0 && (err == nil || strings.Contains(err.Error(), "panic")) {
				t.Fatalf("half of the bytes gave %v", err)
			}
			data, err = e.Convert(nil, data)
			now.must(err)
		}
		got, err := now.read(data)
		now.must(err)
		now.expect("the converted value", got, carry(value, nowType))
	}
	if e == nil {
		return "unchanged"
	}
	return "converted"
}
