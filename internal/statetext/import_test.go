package statetext

import (
	"bytes"
	"fmt"
	"math/rand/v2"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"testing"

	"golang.org/x/text/encoding/unicode"

	"github.com/weir-io/weir/internal/codec"
)

func TestAnImportExportsAsItsLines(t *testing.T) {
	s, notes, err := tryImport(t, sample, false)
	check(t, err)
	mustEqual(t, exported(t, s, Filter{})+notes, sample)
	committed := edited(t, `"committed":false`, `"committed":true`, `"drained":false`, `"drained":true`)
	mustEqual(t, exported(t, imported(t, committed), Filter{}), committed)
}

func TestFilesAsPeopleSaveThemGiveTheSameState(t *testing.T) {
	lines := slices.Collect(strings.Lines(sample))
	rand.New(rand.NewPCG(1, 1)).Shuffle(len(lines)-15, func(i, j int) { lines[15+i], lines[15+j] = lines[15+j], lines[15+i] })
	wide, err := unicode.UTF16(unicode.LittleEndian, unicode.UseBOM).NewEncoder().String(sample)
	check(t, err)
	for name, text := range map[string]string{
		"CRLF": strings.ReplaceAll(sample, "\n", "\r\n"), "a byte-order mark": "\ufeff" + sample, "UTF-16": wide,
		"blank lines": "\n" + strings.ReplaceAll(sample, "\n", "\n \t\n"), "no last newline": strings.TrimSpace(sample),
		"spaces": strings.NewReplacer(`":`, `" : `, `,"`, `, "`, "\n", " \n ").Replace(sample), "any order": strings.Join(lines, ""),
		"joined files":     edited(t, sampleLine(22), "\ufeff"+sampleLine(22)),
		"reordered fields": edited(t, sampleLine(22), `{"value":{"Total":"12","Count":2},"key":"\u0061nn","state":"totals","operator":"op"}`+"\n"),
	} {
		t.Run(name, func(t *testing.T) { mustEqual(t, exported(t, imported(t, text), Filter{}), sample) })
	}
}

func TestWhatDoesNotFitIsRefusedByItsLine(t *testing.T) {
	const sessions = `"sessions with a gap of 1s in event time","key_schema":"int64","value_schema":{"kind":"slice","elem":`
	for _, c := range []struct {
		edits []string
		says  string
	}{
		{[]string{sample, ""}, "it is empty"},
		{[]string{sample, strings.ReplaceAll(sample, "\n", "\r")}, "line 1: the lines end in CR alone"},
		{[]string{sampleLine(1), ""}, "line 1: the first line must be the header"},
		{[]string{sampleLine(31), ""}, "cut short"},
		{[]string{sampleLine(31), sampleLine(31) + sample}, "line 32: it is a second header"},
		{[]string{sampleLine(31), sampleLine(31) + sampleLine(31)}, "line 32: line 31 is the end"},
		{[]string{`"version":2`, `"version":3`}, "use a newer weir"},
		{[]string{`"key_groups":1`, `"key_groups":0`}, "line 1: key_groups: 0 is not from 1 to 32768"},
		{[]string{`"job_id":"0123456789abcdef"`, `"job_id":"../x"`}, "line 1: job_id:"},
		{[]string{`,"checkpoint":3`, ``}, "line 1: ancestors[].checkpoint: it is missing"},
		{[]string{`,"committed":false`, ``}, "line 1: committed: it is missing"},
		{[]string{sampleLine(2), sampleLine(2) + sampleLine(2)}, `line 3: operator "in" has line 2 already`},
		{[]string{`,"watermark":500`, ``}, "line 6: watermark: it is missing"},
		{[]string{sampleLine(4), sampleLine(4) + sampleLine(4)}, "has its schema in line 4 already"},
		{[]string{sampleLine(9), ""}, `line 21: no earlier line has the schema of state "totals"`},
		{[]string{`"kind":"map"`, `"kind":"set"`}, `line 12: kind: "set" is not one of`},
		{[]string{`"schema":"int32"`, `"schema":"int"`}, `line 9: value_schema.fields[0].schema: "int" is not one of the kinds`},
		{[]string{`"subkey_schema":"int64","value_schema":"bool"`, `"subkey_schema":"string","value_schema":"bool"`}, `line 10: state "list" of operator "op": its subkey_schema must`},
		{[]string{`"kind":"value","key_schema":"string"`, `"kind":"value","key_schema":"float64"`}, "float64 cannot be a key"},
		{[]string{`{"operator":"win"`, `{"operator":"wim"`}, `line 30: no earlier line declares the operator "wim"`},
		{[]string{`"type":"timer",`, ``}, `line 29: the lines of state "due" of operator "op" must have the type "timer"`},
		{[]string{`{"operator":"win"`, `{"type":"window","operator":"win"`}, `line 30: the line has the type "window"`},
		{[]string{`"Count":2,`, ``}, `line 22: state "totals" of operator "op": value.Count: it is missing`},
		{[]string{`"Count":2,`, `"Count":2147483648,`}, "value.Count: 2147483648 is out of the range of int32"},
		{[]string{`"key":12,`, `"key":12,"key":13,`}, "key: it is given twice"},
		{[]string{`"key":12,`, `"key":12,"subkey":1,`}, `the field "subkey" does not belong`},
		{[]string{`"key":12,`, `"key":"twelve",`}, `line 30: state "windows" of operator "win": key: "twelve" is not an integer`},
		{[]string{`"key":"bob","value"`, `"key":"` + strings.Repeat("b", 60001) + `","value"`}, "key: it takes 60001 bytes"},
		{[]string{`"key":"ann","subkey":"m","value"`, fmt.Sprintf(`"key":"%s","subkey":"%[1]s","value"`, strings.Repeat("b", 40000))}, "take 80000 bytes"},
		{[]string{`"key":"bob","value"`, `"key":"ann","value"`}, `line 23: state "totals" of operator "op": key "ann" is in line 22 already`},
		{[]string{`"subkey":6`, `"subkey":5`}, `key "ann", subkey 5 is in line 24 already`},
		{[]string{`"subkey":6`, `"subkey":7`}, `line 25: state "list" of operator "op": key "ann", subkey 7: the element before it, in line 24`},
		{[]string{`"subkey":0`, `"subkey":-1`}, "numbered from 0"},
		{[]string{`"subtask":1`, `"subtask":2`}, "subtask: 2 is not from 0 to 1"},
		{[]string{`"subtask":1`, `"subtask":0`}, "element 0 of subtask 0 is in line 17 already"},
		{[]string{sampleLine(20), sampleLine(20) + sampleLine(20)}, "its value is in line 20 already"},
		{[]string{sampleLine(19), ""}, "only 0 of the export's 1 transactions"},
		{[]string{`"First":9`, `"First":5`}, "sessions must be in order"},
		{[]string{`"Last":20`, `"Last":8`}, "before it begins"},
		{[]string{sessions, `"an interval from 0s to 1s","key_schema":"int64","value_schema":{"kind":"map","key":"string","elem":{"kind":"slice","elem":`,
			`{"name":"First","schema":"int64"},{"name":"Last","schema":"int64"}]}`, `{"name":"Time","schema":"int64"}]}}`,
			`[{"First":1,"Last":5},{"First":9,"Last":20}]`, `{"Right":[{"Time":2},{"Time":1}]}`}, "in Right the time 1 follows 2"},
		{[]string{`"watermark":500`, `"watermark":null`}, `line 23: state "totals" of operator "op" has a time to live in event time`},
		{[]string{`"Total":1234567890123456789`, `"Total":1234567890123456800`}, "line 23: 1234567890123456800 looks like 1234567890123456789"},
		{[]string{`"Total":1234567890123456789`, `"Total":1234567890123456768`}, "rounded"},
		{[]string{`"Total":1234567890123456789`, `"Total":1234567890123460000`}, "rounded"},
		{[]string{`"Total":1234567890123456789`, `"Total":2469135780246913500`}, "rounded"},
		{[]string{`"Total":1234567890123456789`, `"Total":1.2345678901234568e+18`}, "exponent"},
		{[]string{`["1234567890123456789"]`, `[1234567890123456800]`}, "exact: it is not an array of strings"},
		{[]string{sampleLine(22), "{\n"}, "line 22: the JSON is cut short; each line must be one whole object"},
		{[]string{sampleLine(22), "7\n"}, "line 22: 7 is not an object"},
		{[]string{sample, "[\n" + sample + "]"}, "line 1: it begins a JSON array"},
		{[]string{`"value":"x"`, "\"value\":\"\xe9\""}, "line 17: the text is not UTF-8"},
	} {
		_, _, err := tryImport(t, edited(t, c.edits...), false)
		mustSay(t, err, c.says)
	}
}

func TestLargeIntegersMayBeEdited(t *testing.T) {
	for written, want := range map[string]string{
		"1234567890123456790": "1234567890123456790", `"1234567890123456800"`: "1234567890123456800",
		"4611686018427387904": "4611686018427387904", "1700000000123000000": "1700000000123000000", "-9223372036854775808": "-9223372036854775808",
	} {
		s := imported(t, edited(t, `"Total":1234567890123456789`, `"Total":`+written))
		again := exported(t, s, Filter{})
		mustSay(t, again, `"Total":`+want+`},"exact":["`+want+`"]}`)
		imported(t, again)
	}
}

func TestEveryRoundingByAFloatIsTold(t *testing.T) {
	random := rand.New(rand.NewPCG(2, 2))
	for range 5000 {
		n := int64(random.Uint64()) >> random.IntN(11)
		exact := strconv.FormatInt(n, 10)
		for _, rounded := range []string{strconv.FormatFloat(float64(n), 'f', -1, 64), strconv.FormatFloat(float64(n), 'f', 0, 64), exact} {
			if err := checkExact(codec.Literal(rounded), codec.Literal(`["`+exact+`"]`)); (err == nil) != (rounded == exact) {
				t.Fatalf("%s as %s gives: %v", exact, rounded, err)
			}
		}
	}
}

func TestEntriesWithWriteTimesNeedNoWatermark(t *testing.T) {
	imported(t, edited(t, `"watermark":500`, `"watermark":null`, sampleLine(21), sampleLine(21)+strings.Replace(sampleLine(21), "ann", "bob", 1)))
}

func TestWhatIsGoneIsSaid(t *testing.T) {
	_, notes, err := tryImport(t, edited(t, sampleLine(16), "", sampleLine(22), "", sampleLine(7), "", sampleLine(20), "", sampleLine(19), ""), true)
	check(t, err)
	mustSay(t, notes, `state "totals" of operator "op" had 2 entries, and now has 1`, "read as if it were new", "had 11 states, and there are now 10", "output may be lost")
}

func TestFiltersChooseLines(t *testing.T) {
	s := imported(t, edited(t, `"key_groups":1`, `"key_groups":64`))
	for _, c := range []struct {
		Filter
		lines []int
	}{
		{Filter{Operators: []string{"win"}}, []int{14, 15, 30}},
		{Filter{States: []string{"shared", "map"}}, []int{2, 4, 6, 11, 12, 17, 18, 27, 28}},
		{Filter{States: []string{"totals", "list"}, Keys: []string{"bob", `"bob"`, "nobody"}}, []int{6, 8, 9, 10, 23, 26}},
		{Filter{Keys: []string{"12"}}, []int{6, 8, 9, 10, 11, 12, 13, 14, 15, 30}},
	} {
		var want string
		for _, number := range c.lines {
			want += sampleLine(number)
		}
		got := slices.Collect(strings.Lines(exported(t, s, c.Filter)))
		mustEqual(t, strings.Join(got[1:len(got)-1], ""), want)
	}
	for says, f := range map[string]Filter{
		`--operator "o" chooses no state;`:                 {Operators: []string{"op", "o"}},
		`--state "total" chooses no state;`:                {States: []string{"total"}},
		`--key "x" fits the key type of no state that the`: {Operators: []string{"win"}, Keys: []string{"x"}},
	} {
		var out bytes.Buffer
		mustSay(t, Export(t.Context(), &out, s, f), says)
		mustEqual(t, out.String(), "")
	}
}

func TestAFilteredExportPassesForNoWhole(t *testing.T) {
	part := exported(t, imported(t, sample), Filter{Operators: []string{"op"}})
	_, _, err := tryImport(t, part, false)
	mustSay(t, err, "line 1: the export was filtered", "--allow-partial")
	s, notes, err := tryImport(t, part, true)
	check(t, err)
	mustSay(t, notes, "only a part")
	if s.JobId == "0123456789abcdef" || len(s.Ancestors) > 0 || s.Stopped || s.JobFolder != "" || s.State("op", "totals").Count() != 2 {
		t.Fatalf("the part is %v", s.Metadata)
	}
}

func TestAnExportOfDamagedStateCannotBeImported(t *testing.T) {
	s := imported(t, sample)
	run := filepath.Join(s.Folder.String(), s.Operator("op").Runs[0].File)
	content, err := os.ReadFile(run)
	check(t, err)
	check(t, os.WriteFile(run, bytes.Replace(content, []byte("bob"), []byte("rob"), 1), 0o666))
	var out, differences bytes.Buffer
	mustSay(t, Export(t.Context(), &out, s, Filter{}), "is damaged")
	_, _, err = tryImport(t, out.String(), false)
	mustSay(t, err, "cut short")
	_, err = Diff(t.Context(), &differences, imported(t, sample), s, Filter{}, t.TempDir())
	mustSay(t, err, "is damaged")
	mustEqual(t, differences.String(), "")
}

func TestALongLineIsRefused(t *testing.T) {
	mustSay(t, eachLine(strings.NewReader("{}\n"+strings.Repeat(" ", 100)), 64, func(*line) error { return nil }), "line 2: it is longer than the limit of 64")
}

func TestLongDigitsAreFoundAnywhereInALine(t *testing.T) {
	for before := range 40 {
		for digits := range 20 {
			for _, after := range []string{"", ",1}"} {
				text := strings.Repeat("12,", 20)[60-before:] + strings.Repeat("9", digits) + after
				if hasLongDigits([]byte(text)) != (digits >= minLargeDigits) {
					t.Fatalf("it is wrong about %s", text)
				}
			}
		}
	}
}
