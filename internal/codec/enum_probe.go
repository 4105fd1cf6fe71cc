package codec

import (
	"cmp"
	"fmt"
	"maps"
	"reflect"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"sync"
)

// Go keeps no list of a type's constants, so they are found by calling String on likely values.
const (
	// Every value from lowestProbe to highestProbe is tried.
	lowestProbe, highestProbe = -1024, 4095
	// runLength is how many values are tried after each larger constant.
	runLength    = 16
	maxConstants = 10000

	// A text that at least sharedText values share is a fallback, and not a name. So is a text that sharedPattern
	// values share apart from their own number, as in Status(7).
	sharedText, sharedPattern = 4, 64
	// An enum has few fallbacks. A quantity that is printed rounded has many.
	maxFallbacks = 4
)

var (
	stringerType = reflect.TypeFor[fmt.Stringer]()
	enums        sync.Map // reflect.Type to *Enum
)

// stringerOf returns the type that may name the values of a node, or nil.
func stringerOf(n *node) reflect.Type {
	t := n.typ
	if n.kind == Bytes {
		t = t.Elem()
	} else if !n.kind.isInteger() {
		return nil
	}
	if !reflect.PointerTo(t).Implements(stringerType) || units[t.String()] != "" {
		return nil
	}
	return t
}

// enumOf returns the enum of a type, or nil if it is not one. It must not be called while a type is compiled. That
// happens during the initialization of package variables, perhaps before the table that String reads exists.
func enumOf(t reflect.Type) *Enum {
	known, ok := enums.Load(t)
	if !ok {
		p := prober{typ: t, texts: map[int64]string{}, patterns: map[int64][]string{}}
		known, _ = enums.LoadOrStore(t, p.discover())
	}
	return known.(*Enum)
}

func byValue(a, b Constant) int { return cmp.Compare(a.Value, b.Value) }

// A prober holds what String has returned for each value that was tried. That is "" after a panic.
type prober struct {
	typ      reflect.Type
	texts    map[int64]string
	patterns map[int64][]string
}

// discover finds the type's constants. It tries negative and large values last, since the String method of flags or of
// a quantity may not cope with them.
func (p prober) discover() *Enum {
	p.tryRange(0, highestProbe)
	e, isEnum := p.classify()
	if flags := p.flags(e); flags != nil {
		return p.withFormerNames(flags)
	}
	if !isEnum {
		return nil
	}
	p.tryRange(lowestProbe, -1)
	p.tryRoundNumbers()
	for tried := 0; tried < len(p.texts) && isEnum; {
		tried = len(p.texts)
		e, isEnum = p.classify()
		for _, c := range e.Constants {
			p.tryRange(c.Value, c.Value+runLength)
		}
	}
	if !isEnum || len(e.Constants) == 0 {
		return nil
	}
	return p.withFormerNames(e)
}

// pointerTo returns a pointer to the value as the probed type, or nil if the type cannot hold it.
func (p prober) pointerTo(value int64) fmt.Stringer {
	pointer := reflect.New(p.typ)
	switch v := pointer.Elem(); {
	case v.CanInt() && !v.OverflowInt(value):
		v.SetInt(value)
	case v.CanUint() && value >= 0 && !v.OverflowUint(uint64(value)):
		v.SetUint(uint64(value))
	default:
		return nil
	}
	return pointer.Interface().(fmt.Stringer)
}

func (p prober) try(value int64) string {
	if _, tried := p.texts[value]; tried {
		return p.texts[value]
	}
	if pointer := p.pointerTo(value); pointer != nil {
		p.texts[value] = unlessItPanics(pointer.String)
	}
	return p.texts[value]
}

func unlessItPanics[T any](call func() T) (result T) {
	defer func() { _ = recover() }()
	return call()
}

func (p prober) tryRange(first, last int64) {
	for value := first; value <= last; value++ {
		p.try(value)
	}
}

// tryRoundNumbers tries where sparse constants begin: at or just after a power of two, or a number of up to three significant digits.
func (p prober) tryRoundNumbers() {
	for bit := range 62 {
		p.tryRange(1<<bit-1, 1<<bit+1)
	}
	for scale := int64(10); scale <= 10_000; scale *= 10 {
		for digits := int64(100); digits < 1000; digits++ {
			p.tryRange(digits*scale, digits*scale+1)
		}
	}
}

var numberFormats = []struct {
	base   int
	digits *regexp.Regexp
}{
	{10, regexp.MustCompile(`[0-9]+`)}, {16, regexp.MustCompile(`[0-9a-fA-F]+`)}, {8, regexp.MustCompile(`[0-7]+`)}, {2, regexp.MustCompile(`[01]+`)},
}

// patternsOf returns a value's text with the value's own number removed. There is one pattern for each place where the
// number occurs.
func (p prober) patternsOf(value int64) []string {
	if patterns, known := p.patterns[value]; known {
		return patterns
	}
	var patterns []string
	text := p.texts[value]
	spellings := []uint64{uint64(max(value, -value)), uint64(value), uint64(value) << (64 - p.typ.Bits()) >> (64 - p.typ.Bits())}
	for _, format := range numberFormats {
		for _, span := range format.digits.FindAllStringIndex(text, -1) {
			if n, err := strconv.ParseUint(text[span[0]:span[1]], format.base, 64); err == nil && slices.Contains(spellings, n) {
				patterns = append(patterns, text[:span[0]]+"\x00"+text[span[1]:])
			}
		}
	}
	slices.Sort(patterns)
	p.patterns[value] = slices.Compact(patterns)
	return p.patterns[value]
}

// classify returns the values tried so far that have names of their own, and whether those look like the constants of an enum.
func (p prober) classify() (e *Enum, isEnum bool) {
	byText, byPattern := map[string]int{}, map[string]int{}
	for value, text := range p.texts {
		byText[text]++
		for _, pattern := range p.patternsOf(value) {
			byPattern[pattern]++
		}
	}
	e = new(Enum)
	fallbacks := map[string]bool{}
	values := slices.Sorted(maps.Keys(p.texts))
	for _, value := range values {
		text := p.texts[value]
		patterns := p.patternsOf(value)
		switch shared := slices.IndexFunc(patterns, func(pattern string) bool { return byPattern[pattern] >= sharedPattern }); {
		case text == "":
		case byText[text] >= sharedText:
			fallbacks[text] = true
			if 2*byText[text] > len(values) {
				e.DefaultName = text
			}
		case shared >= 0:
			fallbacks[patterns[shared]] = true
		default:
			e.Constants = append(e.Constants, Constant{Value: value, Name: text})
		}
	}
	// A quantity has a text for every value, up to the highest.
	hasUnnamed := slices.ContainsFunc(values[len(values)-runLength:], func(value int64) bool { return e.nameOf(value) == "" })
	return e, hasUnnamed && len(fallbacks) <= maxFallbacks && len(e.Constants) <= maxConstants
}

// flags returns the single bits of a type whose String joins the names of a value's bits, or nil for any other type.
func (p prober) flags(plain *Enum) *Enum {
	const lowBits = 7 // which every integer type has
	low := p.namedBits(lowBits, plain.DefaultName)
	distinct := false // false if String just repeats one text, as many times as the value says
	for i, a := range low {
		for _, b := range low[:i] {
			if both := p.try(a.Value | b.Value); !hasWordsOf(both, a.Name) || !hasWordsOf(both, b.Name) {
				return nil
			}
			distinct = distinct || !hasWordsOf(a.Name, b.Name) && !hasWordsOf(b.Name, a.Name)
		}
	}
	if !distinct {
		return nil
	}
	return &Enum{Constants: p.namedBits(63, plain.DefaultName)}
}

// namedBits returns those of the lowest count bits that have a unique text which does not just contain their number.
func (p prober) namedBits(count int, defaultName string) (named []Constant) {
	uses := map[string]int{"": 1, p.try(0): 1, defaultName: 1}
	for bit := range count {
		uses[p.try(1<<bit)]++
	}
	for bit := range count {
		if text := p.try(1 << bit); uses[text] == 1 && len(p.patternsOf(1<<bit)) == 0 {
			named = append(named, Constant{Value: 1 << bit, Name: text})
		}
	}
	return named
}

var words = regexp.MustCompile(`[\pL\pN]+`)

func hasWordsOf(text, name string) bool {
	return !slices.ContainsFunc(words.FindAllString(name, -1), func(word string) bool { return !strings.Contains(text, word) })
}

func (p prober) withFormerNames(e *Enum) *Enum {
	for i, c := range e.Constants {
		if renamed, ok := p.pointerTo(c.Value).(interface{ Formerly() []string }); ok {
			e.Constants[i].Formerly = unlessItPanics(renamed.Formerly)
		}
	}
	return e
}
