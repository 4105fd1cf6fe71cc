package files

import (
	"errors"
	"fmt"
	"net"
	"slices"
	"strings"
	"testing"

	"github.com/weir-io/weir/jobs"
)

func csvSource[T any](t *testing.T, content string, options ...ReadOption) jobs.Source[T, Position] {
	t.Helper()
	return Read[T](write(t, t.TempDir(), "a.csv", content), options...)
}

// checkEveryRestore reads a source whole, and again from each position that a batch of one record ends at.
func checkEveryRestore[T any](t *testing.T, source jobs.Source[T, Position], want ...T) {
	t.Helper()
	r := mustStart(t, source, nil)
	r.limit = 1
	for len(r.records) < len(want) {
		_, err := r.step()
		must(t, r.orRejection(err))
		rest := mustRead(t, source, r.positions)
		must(t, rest.orRejection(nil))
		equal(t, slices.Concat(r.records, rest.records), want...)
	}
}

func TestARowAboveTheHeaderThatReadsAsARecordIsNeverLost(t *testing.T) {
	for above, want := range map[string]string{
		"ann,5\n":                            "a.csv:2: line 1, above this header, reads as a record",
		"NULL,5\n":                           "line 1",
		"ann, 5\n":                           "line 1",
		"Report\n\nann,5\ncat,1\n":           "a.csv:5: the 2 rows above this header read as records, from line 3 on",
		strings.Repeat("a,1\n", 90) + "b,\n": "the 90 rows",
		"\"Report\nann,5\n":                  "line 2",
		"\"two\nlines\",5\n":                 "line 1",
	} {
		_, err := readAll(t, csvSource[event](t, above+cleanCSV), nil)
		refused(t, err, want, "files.In(jobs.Dialect{SkipPreamble: true})")
		equal(t, mustRead(t, csvSource[event](t, above+cleanCSV, In(jobs.Dialect{SkipPreamble: true})), nil).records, cleanEvents...)
	}
}

func TestARowOfOneValueAboveTheHeaderIsARecordOnlyIfItHasEveryColumn(t *testing.T) {
	type place struct {
		Name string
		Note *string
	}
	for _, content := range []string{"Oslo\nname\nRome\n", "Oslo,\nname,note\nRome,\n"} {
		_, err := readAll(t, csvSource[place](t, content), nil)
		refused(t, err, "line 1, above this header")
	}
	for _, content := range []string{"Places\nname,note\nRome,\n", "sep=;\nname\nRome\n"} {
		equal(t, mustRead(t, csvSource[place](t, content), nil).records, place{Name: "Rome"})
	}
}

func TestARowAboveTheHeaderWithAnAmbiguousDateIsNeverLost(t *testing.T) {
	type dated struct{ Day jobs.Time }
	_, err := readAll(t, csvSource[dated](t, "01/05/2024\nday\n13/05/2024\n"), nil)
	refused(t, err, "line 1, above this header")
	equal(t, mustRead(t, csvSource[dated](t, "Report\nday\n13/05/2024\n"), nil).records, dated{1715558400000})
}

func TestARestoreBelowTheHeaderDoesNotJudgeWhatIsAboveIt(t *testing.T) {
	path := write(t, t.TempDir(), "a.csv", "Account,17\n"+cleanCSV)
	r := mustStart(t, Read[event](path, In(jobs.Dialect{SkipPreamble: true})), nil)
	r.limit = 1
	_, err := r.step()
	must(t, err)
	equal(t, mustRead(t, Read[event](path), r.positions).records, cleanEvents[1:]...)
}

func TestALaterHeaderGovernsTheRowsBelowIt(t *testing.T) {
	type transfer struct {
		From, To string
		Note     string `json:",omitempty"`
	}
	for name, second := range map[string]string{
		"the same":         "from,to,amount\nc,d,2\ne,f,3\n",
		"another order":    "to,from,amount\nd,c,2\nf,e,3\n",
		"a mark":           "\ufeffto,amount,from\r\nd,2,c\r\nf,3,e\r\n",
		"quotes and case":  "\ufeff\"To\",\"From\",\"Amount\"\nd,c,2\nf,e,3\n",
		"more columns":     "2024,amount,to,from\nx,2,d,c\nx,3,f,e\n",
		"other separators": "sep=;\nto;from;amount\nd;c;2\nf;e;3\n",
		"a name of lines":  "\"a\nb\",to,from,amount\n,d,c,2\n,f,e,3\n",
		"and back":         "to,from,amount\nd,c,2\nfrom,to,amount\ne,f,3\n",
		"no header":        "\ufeffc,d,2\ne,f,3\n",
	} {
		t.Run(name, func(t *testing.T) {
			content := "from,to,amount\na,b,1\n" + second
			checkEveryRestore(t, csvSource[transfer](t, content), transfer{From: "a", To: "b"}, transfer{From: "c", To: "d"}, transfer{From: "e", To: "f"})

			type paid struct {
				From   string
				Amount int
			}
			checkEveryRestore(t, csvSource[paid](t, content), paid{"a", 1}, paid{"c", 2}, paid{"e", 3})
		})
	}
}

func TestALaterHeaderMayGainAndLoseOptionalColumns(t *testing.T) {
	type tipped struct {
		User string
		Tip  int `json:",omitempty"`
	}
	checkEveryRestore(t, csvSource[tipped](t, "user\nann\ntip,user\n5,bob\nuser\ncat\n"), tipped{"ann", 0}, tipped{"bob", 5}, tipped{"cat", 0})
}

func TestALaterHeaderThatLacksAColumnRefusesTheRowsBelowIt(t *testing.T) {
	r, err := readAll(t, csvSource[event](t, "user,amount\nann,5\nmerchant,amount\nshop,7\n"), nil)
	refused(t, err, "a.csv:3:", `has no column "user"`)
	equal(t, r.records, event{"ann", 5})

	type letter struct{ From, To, Text string }
	_, err = readAll(t, csvSource[letter](t, "from,to,text\na,b,c\nto,from,subject\nd,e,f\n"), nil)
	refused(t, err, "a.csv:3:", `has no column "Text"`)
}

func TestAValueThatIsAColumnsNameMakesNoHeader(t *testing.T) {
	type account struct{ User string }
	checkEveryRestore(t, csvSource[account](t, "user,role\nann,user\nuser,admin\nbob,user\n"), account{"ann"}, account{"user"}, account{"bob"})
	checkEveryRestore(t, csvSource[account](t, "user\nuser\n"), account{"user"})
	checkEveryRestore(t, csvSource[event](t, "user,amount,sort\nuser,5,amount\nbob,7,\n"), event{"user", 5}, event{"bob", 7})

	r := mustRead(t, csvSource[event](t, "user,amount\nuser,x\nann,5user,amount\nbob,7\n"), nil)
	equal(t, r.records, event{"bob", 7})
	equal(t, []int{len(r.rejected)}, 2)

	doubtful := mustRead(t, csvSource[account](t, "user,role,city\nrole,user,town\n"), nil)
	refused(t, doubtful.orRejection(nil), "a.csv:2: the row reads as a record, and also as the header")
}

func TestALastRowOfTotalsIsNoRecord(t *testing.T) {
	for _, totals := range []string{"Total,-2\n", "\nGrand Total,-2\n,\n\n", "\"TOTAL:\",-2"} {
		r := mustRead(t, csvSource[event](t, cleanCSV+totals), nil)
		equal(t, r.records, cleanEvents...)
		refused(t, r.orRejection(nil), "row of totals")
	}
	checkEveryRestore(t, csvSource[event](t, "user,amount\nann,1\nTotal,2\nbob,3\n"), event{"ann", 1}, event{"Total", 2}, event{"bob", 3})
	checkEveryRestore(t, csvSource[event](t, "user,amount\nTotal,2\n"), event{"Total", 2})
}

func TestAColumnOfDayNumbersIsRefusedUntilTheJobStatesItsUnit(t *testing.T) {
	type dated struct{ Day jobs.Time }
	for _, content := range []string{"day\n45413\n", "day\n45000\n45413\n"} {
		_, err := readAll(t, csvSource[dated](t, content), nil)
		refused(t, err, "45413 looks like a spreadsheet's day number (2024-05-01 00:00:00)", `time:"spreadsheet-days"`)
	}
	checkEveryRestore(t, csvSource[dated](t, "day\n45413\n", In(jobs.Dialect{Time: "spreadsheet-days"})), dated{1714521600000})
	checkEveryRestore(t, csvSource[dated](t, "day\n45413\n", In(jobs.Dialect{Time: "milliseconds"})), dated{45413})
	checkEveryRestore(t, csvSource[dated](t, "day\n1000\n45413\n61000\n"), dated{1000}, dated{45413}, dated{61000})
}

func TestAHeaderInAnotherEncodingDoesNotLeaveAFieldEmpty(t *testing.T) {
	type order struct {
		User string
		Size *int `json:"größe"`
	}
	_, err := readAll(t, csvSource[order](t, "user,gr\xf6\xdfe\nann,5\n"), nil)
	refused(t, err, "a.csv:1:", "größe", "UTF-8")
}

// lookedUp is decoded with the help of a service that is down.
type lookedUp string

func (*lookedUp) UnmarshalText([]byte) error {
	return fmt.Errorf("registry: %w", &net.OpError{Op: "dial", Err: errors.New("refused")})
}

func TestATransientFailureOfAFieldsMethodRejectsNoRecord(t *testing.T) {
	type record struct{ User lookedUp }
	for name, content := range map[string]string{"a.csv": cleanCSV, "above.csv": "bob,1\n" + cleanCSV, "a.jsonl": cleanJSON} {
		r, err := readAll(t, Read[record](write(t, t.TempDir(), name, content)), nil)
		if !jobs.IsTransient(err) || len(r.rejected) > 0 {
			t.Errorf("%s: got %v, and %d rejected records", name, err, len(r.rejected))
		}
	}
}
