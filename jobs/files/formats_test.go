package files

import (
	"os"
	"slices"
	"strings"
	"testing"

	"github.com/weir-io/weir/jobs"
)

const (
	cleanJSON = `{"user":"ann","amount":5}` + "\n" + `{"user":"zoë😀","amount":-7}` + "\n" + `{"user":"","amount":0}` + "\n"
	cleanCSV  = "user,amount\nann,5\nzoë😀,-7\n\"\",0\n"
)

var cleanEvents = []event{{"ann", 5}, {"zoë😀", -7}, {"", 0}}

func TestFilesAsPeopleSaveThemGiveTheCleanResult(t *testing.T) {
	forms := map[string]string{
		"clean.jsonl":     cleanJSON,
		"clean.csv":       cleanCSV,
		"json.log":        cleanJSON,
		"csv.txt":         cleanCSV,
		"case.jsonl":      strings.NewReplacer("user", "USER", "amount", "Amount").Replace(cleanJSON),
		"spaced.jsonl":    strings.NewReplacer(":", " : ", ",", " , ", "{", " { ").Replace(cleanJSON),
		"extra.jsonl":     strings.ReplaceAll(cleanJSON, "{", `{"x":{"user":[1,"}"]},`),
		"joined.jsonl":    strings.Replace(cleanJSON, "\n", "\n\ufeff", 1),
		"semicolon.csv":   strings.ReplaceAll(cleanCSV, ",", ";"),
		"tab.tsv":         strings.ReplaceAll(cleanCSV, ",", "\t"),
		"pipe.csv":        strings.ReplaceAll(cleanCSV, ",", "|"),
		"hint.csv":        "sep=;\n" + strings.ReplaceAll(cleanCSV, ",", ";"),
		"title.csv":       "Amounts by user, 2024\n\"unclosed\n,,\n" + cleanCSV,
		"named.csv":       "By day, user, amount\n" + cleanCSV,
		"year.csv":        "Amounts, 2024\n" + cleanCSV,
		"preamble.csv":    "Report\nAccount,A17\nPeriod,2024,Q1\n# Owner: Ann\n" + cleanCSV,
		"title.txt":       "[Export]\n" + cleanCSV,
		"separators.csv":  cleanCSV + ",\n,,,\n",
		"order.csv":       "Note,AMOUNT,User\nx,5,ann\n,-7,zoë😀\ny,0,\"\"\n",
		"numbers.csv":     "user,amount\nann, +5 \nzoë😀,-7.00\n\"\",\" 0\"\n",
		"padded.csv":      "amount , user\n5 , ann\n-7 , \"zoë😀\" \n0 , \"\"\n",
		"quoted.csv":      "\"user\",\"a\nnote\",\"amount\"\n\"ann\",\"x,\n\"\"y\"\"\",\"5\"\nzoë😀,5\" disk,-7\n\"\",,0\n",
		"joined.csv":      strings.Replace(cleanCSV, "5\n", "5\nuser,amount\n\ufeffuser,amount\n", 1),
		"twice.csv":       "user,amount,User,amount\nann,5,x,5\nzoë😀,-7,y,-7\n\"\",0,z,0\n",
		"latin-extra.csv": "user,amount,caf\xe9\nann,5,\xe9\nzoë😀,-7,\n\"\",0,\n",
	}
	savings := map[string]func(string) string{
		"as is":       func(s string) string { return s },
		"CRLF":        func(s string) string { return strings.ReplaceAll(s, "\n", "\r\n") },
		"CR":          func(s string) string { return strings.ReplaceAll(s, "\n", "\r") },
		"BOM":         func(s string) string { return "\ufeff" + s },
		"blank lines": func(s string) string { return "\n" + strings.ReplaceAll(s, "\n", "\n \n\n") },
		"no newline":  func(s string) string { return strings.TrimSuffix(s, "\n") },
		"UTF-16LE":    func(s string) string { return inUTF16(strings.ReplaceAll(s, "\n", "\r\n"), false) },
		"UTF-16BE":    func(s string) string { return inUTF16(s, true) },
	}
	for name, content := range forms {
		for saving, save := range savings {
			t.Run(name+" "+saving, func(t *testing.T) {
				equal(t, mustRead(t, Read[event](write(t, t.TempDir(), name, save(content))), nil).records, cleanEvents...)
			})
		}
	}
}

func TestBadInputIsRefusedWithItsPlaceAndCause(t *testing.T) {
	for _, c := range []struct{ name, content, want string }{
		{"a.jsonl", cleanJSON + "\n{\"user\":\"x\"}\n", `a.jsonl:5: field "amount" is missing`},
		{"a.jsonl", "{\n  \"user\": \"x\"\n}\n", "a.jsonl:1: the JSON ends where a name in double quotes should follow; a record must be whole and on one line"},
		{"a.json", "[\n" + cleanJSON + "]", "a.json is a JSON array"},
		{"a.json", "[ {\n\"user\":\"x\",\"amount\":1 } ]", "a.json is a JSON array"},
		{"a.log", "[ {\"user\":\"x\",\"amount\":1} ]", "a.log is a JSON array"},
		{"a.csv", "ann,5\n\nbob,7\nuser,amount\nzed,1\n", "a.csv:4: the 2 rows above this header read as records"},
		{"a.txt", "1;;u1\n2;;\"u\n2\"\n3;;u3\namount;note;user", "a.txt:5: the 3 rows above this header read as records"},
		{"a.csv", "user,amount\n,5\n", `a.csv:2: field "user" is empty`},
		{"a.csv", "user,amount\r\nann,5\r\n\r\nbob,\r\n", `a.csv:4: field "amount" is empty`},
		{"a.csv", "user,amount\n\"a\nb\",5\nbob,x\n", `a.csv:4: field "amount": "x" is not a whole number`},
		{"a.csv", "user,amount\nann,1,234\n", "a.csv:2: the header in line 1 has 2 columns and the row has 3; a value that holds ',' needs quotes"},
		{"a.csv", "user,amount,note\nann,1\n", "a.csv:2: the header in line 1 has 3 columns and the row has only 2"},
		{"a.csv", "user,amount\nann,\"1,234\"\n", `"1,234" is ambiguous`},
		{"a.csv", "user;amount\nann;1.234,5\n", `"1.234,5" is ambiguous`},
		{"a.csv", "user;amount\nann;1.000\n", `"1.000" is ambiguous`},
		{"a.csv", "user,amount\nann,1.23457E+11\n", "may have been rounded"},
		{"a.csv", "user,amount\nzo\xeb,1\n", `a.csv:2: field "user": the text is not valid UTF-8`},
		{"a.csv", "user,amount\n\"ann,1\nbob,2\n", "a.csv:2: a quote is opened and never closed"},
		{"a.csv", "user,amount\n\"ann\"e,1\n", `a.csv:2: column 1 has "e" after its closing quote`},
		{"a.csv", "Title\nuser,amount,user\nann,5,bob\n", `a.csv:3: columns 1 and 3 are both named "user", and their values differ`},
		{"a.csv", "Title\nuser,amt\nann,5\n", `line 2 comes nearest, but has no column "amount"`},
		{"a.csv", "ann,5\n", "names their columns, such as user,amount"},
		{"a.csv", strings.Repeat("x\n", 100) + cleanCSV, "searched the first 100 lines"},
		{"README", "Some notes.\n", "README: not JSON Lines, and no CSV header"},
		{"a.csv", inUTF16("user,amount\n", false) + "\x00\xd8,\x001\x00", "a.csv:2: the text is not valid UTF-16"},
		{"a.csv", inUTF16(cleanCSV, false)[2:], "UTF-16 with no byte-order mark"},
		{"a.jsonl.gz", "\x1f\x8b\x08\x00", "the compressed data stops before its end"},
		{"a.jsonl", "\x1f\x8b\x08\x00", "end its name in .gz or .zst"},
		{"a.xlsx", "PK\x03\x04\x14\x00", "it is binary"},
		{"a.csv", "\xff\xfe\x00\x00u\x00\x00\x00", "has NUL bytes"},
	} {
		t.Run(c.want, func(t *testing.T) {
			r, err := readAll(t, Read[event](write(t, t.TempDir(), c.name, c.content)), nil)
			refused(t, r.orRejection(err), c.want)
		})
	}
}

func TestAMalformedRecordIsRejectedWithItsBytesPlaceAndCause(t *testing.T) {
	path := write(t, t.TempDir(), "a.jsonl", cleanJSON+`{"user":"x"}`+"\r\n"+cleanJSON+"null")
	r := mustStart(t, Read[event](path), nil)
	r.limit = 2 // so that the reader's buffer is used again
	must(t, r.drain())
	equal(t, r.records, slices.Concat(cleanEvents, cleanEvents)...)
	equal(t, r.rejected,
		jobs.Rejected{ID: "4", Position: path + ":4", Bytes: []byte(`{"user":"x"}` + "\r\n"), Cause: `field "amount" is missing`},
		jobs.Rejected{ID: "8", Position: path + ":8", Bytes: []byte("null"), Cause: "the record is null"})
}

func TestRejectsCountTowardsABatchsLimit(t *testing.T) {
	r := mustStart(t, Read[event](write(t, t.TempDir(), "a.jsonl", strings.Repeat("x\n", 5000))), nil)
	_, err := r.step()
	must(t, err)
	equal(t, []int{len(r.rejected), int(r.last.Position.Line)}, r.limit, r.limit)
}

func TestOnlyTheMalformedLinesAreRejected(t *testing.T) {
	dir := t.TempDir()
	write(t, dir, "a.csv", "user,amount\na,1\nb,x\n\"c,2\nd,3\n\"e\",4\nf\n\"g,5\nh,6\n")
	write(t, dir, "b.jsonl", "[1]\n{\n"+`{"user":"i","amount":7}`+"\nnull")
	r := mustRead(t, Read[event](dir), nil)
	equal(t, r.records, event{"a", 1}, event{"d", 3}, event{"e", 4}, event{"h", 6}, event{"i", 7})
	if len(r.rejected) != 7 {
		t.Errorf("rejected %d, want 7", len(r.rejected))
	}

	write(t, dir, "c.csv", "name,value\na,1\n")
	_, err := readAll(t, Read[event](dir), nil)
	refused(t, err, "c.csv: no CSV header")
}

func TestStringsKeepTheirSpacesAndLineBreaks(t *testing.T) {
	path := write(t, t.TempDir(), "a.csv", "user,amount\r\n ann ,1\r\n\"a\r\n\r\nb\",2\r\n")
	equal(t, mustRead(t, Read[event](path), nil).records, event{" ann ", 1}, event{"a\n\nb", 2})

	type word struct{ Word string }
	path = write(t, t.TempDir(), "a.csv", "word\nx\n\"\"\n\ny\n")
	equal(t, mustRead(t, Read[word](path), nil).records, word{"x"}, word{""}, word{"y"})
}

func TestAHeaderMayJoinANamesWordsAnyWay(t *testing.T) {
	type item struct {
		Name  string
		Price int `json:"unit_price,omitempty"`
	}
	for _, content := range []string{
		"Name,Unit Price\nnut,3\n", "name,UnitPrice\nnut,3\n", "name,unit-price\nnut,3\n", "name,\"Unit\nPrice\"\nnut,3\n",
		"Unit Price,unitprice,name,unit_price\n1,2,nut,3\n", "unit_price,name,Unit Price\n3,nut,2\n",
	} {
		equal(t, mustRead(t, Read[item](write(t, t.TempDir(), "a.csv", content)), nil).records, item{"nut", 3})
	}
	r, err := readAll(t, Read[item](write(t, t.TempDir(), "a.csv", "name,Unit Price,unit-price\nnut,1,2\n")), nil)
	refused(t, r.orRejection(err), `columns 2 and 3 are both named "unit_price"`)

	type alike struct {
		One   int `json:"a_b"`
		Other int `json:"ab"`
	}
	_, err = readAll(t, Read[alike](write(t, t.TempDir(), "a.csv", "A B,ab\n1,2\n")), nil)
	refused(t, err, `has no column "a_b"`)
}

func TestAForcedFormatOverridesTheExtension(t *testing.T) {
	dir := t.TempDir()
	equal(t, mustRead(t, Read[event](write(t, dir, "a.json", cleanCSV), As(CSV)), nil).records, cleanEvents...)
	equal(t, mustRead(t, Read[event](write(t, dir, "a.csv", cleanJSON), As(JSONLines)), nil).records, cleanEvents...)
	_, err := start(t, Read[event](dir, As("xml")), nil)
	refused(t, err, `"xml"`)
	_, err = start(t, Lines(dir, As(CSV)), nil)
	refused(t, err, "use files.Read")
	_, err = readAll(t, Read[map[string]int](dir), nil)
	refused(t, err, "a.csv is CSV", "map[string]int")
}

func TestLinesAreTextAsItStands(t *testing.T) {
	dir := t.TempDir()
	path := write(t, dir, "a.csv", "\ufeffone \r\n\n\"two\rthree")
	equal(t, mustRead(t, Lines(path), nil).records, "one ", "", `"two`, "three")
	// Both bytes of U+0A0D are those of line breaks.
	equal(t, mustRead(t, Lines(write(t, dir, "b", inUTF16("\u0a0d\u0d00\r\nb", false))), nil).records, "\u0a0d\u0d00", "b")
	r, err := readAll(t, Lines(write(t, dir, "c", "ok\ncaf\xe9\n")), nil)
	refused(t, r.orRejection(err), "c:2:", "UTF-8")
}

func TestLinesMayHaveSixteenMiBAndNoMore(t *testing.T) {
	dir := t.TempDir()
	user := strings.Repeat("x", maxLine-len(`{"user":"","amount":1}`))
	r := mustRead(t, Read[event](write(t, dir, "a", `{"user":"`+user+`","amount":1}`+"\r\n"+cleanJSON)), nil)
	if len(r.records) != 4 || r.records[0].User != user {
		t.Errorf("got %d records, or the long one is wrong", len(r.records))
	}
	path := write(t, dir, "b", cleanJSON+`{"user":"x`+user+`","amount":1}`+"\n")
	_, err := readAll(t, Read[event](path), nil)
	refused(t, err, "b:4:", "16 MiB")

	// A sparse terabyte with no line break could never be read to its end.
	path = write(t, dir, "c", "a\n")
	must(t, os.Truncate(path, 1<<40))
	_, err = readAll(t, Lines(path, Follow(true)), nil)
	refused(t, err, "c:2:", "16 MiB")

	r, err = readAll(t, Read[event](write(t, dir, "d.csv", "user,amount\n\""+strings.Repeat(user[:1023]+"\n", 17<<10))), nil)
	refused(t, r.orRejection(err), "d.csv:2:", "not closed within 16 MiB")
}

func TestABatchIsBoundedInBytes(t *testing.T) {
	r := mustStart(t, Lines(write(t, t.TempDir(), "a", strings.Repeat(strings.Repeat("x", 1023)+"\n", 900))), nil)
	_, err := r.step()
	must(t, err)
	if len(r.records) != 256 {
		t.Errorf("got %d records of 1 KiB, want 256", len(r.records))
	}
}

// Each of these lines opens a quote if it begins a row, and leaves one open if it does not.
func TestLinesThatEachOpenAQuoteAreNotReadAgainAndAgain(t *testing.T) {
	const lines = 3000
	r := mustRead(t, Read[event](write(t, t.TempDir(), "a.csv", "user,amount\n"+strings.Repeat(`x","`+"\n", lines))), nil)
	equal(t, []int{len(r.records), len(r.rejected)}, 0, lines)
	refused(t, r.orRejection(nil), "a.csv:2: a quote is opened, and the row runs on 100 columns past the header's")
}
