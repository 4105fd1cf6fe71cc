package codec

import (
	"fmt"
	"runtime"
	"strings"
	"testing"
	"unsafe"
	"weak"
)

type pageView struct {
	Count int64
	Page  string
	From  struct{ Country string }
}

// startedInterner has seen one value, which is when it begins to look.
func startedInterner(t *testing.T) *Interner[pageView] {
	c, err := For[pageView]()
	if err != nil {
		t.Fatal(err)
	}
	in := c.Interner()
	in.Intern(new(pageView))
	return &in
}

func sharesBytes(a, b string) bool { return unsafe.StringData(a) == unsafe.StringData(b) }

// sharesPage reports whether two values with equal pages come to share them.
func sharesPage(in *Interner[pageView], page string) bool {
	first, second := pageView{Page: strings.Clone(page)}, pageView{Page: strings.Clone(page)}
	in.Intern(&first)
	in.Intern(&second)
	return sharesBytes(first.Page, second.Page)
}

func TestInterningSharesShortStringsAndChangesNoValue(t *testing.T) {
	in := startedInterner(t)
	var first pageView
	for i := range 10 * recentStrings {
		v := pageView{Count: int64(i), Page: fmt.Sprint("page ", i/3)}
		v.From.Country = strings.Clone("Chile")
		want := v
		in.Intern(&v)
		if i == 0 {
			first = v
		}
		if v != want || !sharesBytes(v.From.Country, first.From.Country) {
			t.Fatalf("got %+v, want %+v with the first value's country", v, want)
		}
	}
	if sharesPage(in, strings.Repeat("x", maxInternedBytes+1)) {
		t.Fatal("a long string is shared")
	}
}

func TestAFieldWithoutRepeatsIsLeftAloneAndTriedAgain(t *testing.T) {
	in := startedInterner(t)
	for i := range 2 * recentStrings {
		in.Intern(&pageView{Page: fmt.Sprint("page ", i)})
	}
	if sharesPage(in, "home") {
		t.Fatal("a field without repeats is still interned")
	}
	v := pageView{Page: "home"}
	for range valuesBetweenTries {
		in.Intern(&v)
	}
	if !sharesPage(in, "home") {
		t.Fatal("the field is not tried again")
	}
}

func TestAnInternerKeepsNoBufferAlive(t *testing.T) {
	in := startedInterner(t)
	line := strings.Repeat("home,", 1<<16)
	buffer := weak.Make(unsafe.StringData(line))
	in.Intern(&pageView{Page: line[:4]})
	runtime.GC()
	if buffer.Value() != nil {
		t.Fatal("the line that a string was cut from is kept")
	}
	runtime.KeepAlive(in)
}
