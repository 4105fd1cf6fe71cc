package format

import (
	"encoding/csv"
	"slices"
	"strings"
	"testing"

	"github.com/weir-io/weir/internal/fuzztest"
	"github.com/weir-io/weir/jobs"
)

// rowOf splits the first row of a text.
func rowOf(columns *Columns, text string) (row Row, ok bool) {
	row.Reset(columns)
	for line := range strings.SplitSeq(text, "\n") {
		if err := row.Add([]byte(line)); err != nil || !row.Open() {
			return row, err == nil
		}
	}
	return row, false
}

// Weir takes more than the library does: quotes inside a bare cell, and space around a quoted one.
func FuzzCSVAgreesWithTheStandardLibrary(f *testing.F) {
	f.Add("a,\"b,\n\"\"c\"\"\",, d ,\"\"", uint8(0))
	f.Add("a\t\t\"b\"\n", uint8(2))
	f.Fuzz(func(t *testing.T, text string, which uint8) {
		fuzztest.Bound(t, text)
		// The reader of lines has dealt with these.
		text = strings.TrimLeft(strings.ReplaceAll(text, "\r", "\n"), "\n")
		separator := separators[int(which)%len(separators)]
		row, ok := rowOf(&Columns{separator: separator, names: make([]string, len(text))}, text)
		var got []string
		for i := range row.ends {
			got = append(got, string(row.cell(i)))
		}
		library := csv.NewReader(strings.NewReader(text))
		library.Comma = rune(separator)
		if want, err := library.Read(); err == nil && (!ok || !slices.Equal(got, want)) {
			t.Fatalf("got %q, %v, and the library %q", got, ok, want)
		}
	})
}

func FuzzCSVRecords(f *testing.F) {
	type record struct {
		Small *int8
		Ratio *float32
		On    *bool
		At    *jobs.Time
		Raw   []byte `json:",omitempty"`
		Any   any    `json:",omitempty"`
		Inner *everything
		Own   *jsonMillis
	}
	f.Add("Title\nsmall;Ratio;ON;at;raw;any;in ner;own\n1.2e1;.5;TRUE;2024-01-02 03:04:05+01:00;AQ==;\"[1]\";;5")
	f.Add("inner\n\"{\"\"ID\"\":1}\"")
	f.Fuzz(func(t *testing.T, text string) {
		fuzztest.Bound(t, text)
		d, err := NewDecoder[record](jobs.Dialect{})
		if err != nil {
			t.Fatal(err)
		}
		search := d.SearchHeader()
		for range 100 {
			var line string
			line, text, _ = strings.Cut(text, "\n")
			if columns, _ := search.Add([]byte(line)); columns != nil {
				if row, ok := rowOf(columns, text); ok {
					_ = d.CSV(columns, &row, new(record))
				}
				return
			}
		}
	})
}
