package files

import (
	"strings"
	"testing"
)

const (
	cleanJSON = `{"user":"ann","amount":5}` + "\n" + `{"user":"zoë😀","amount":-7}` + "\n" + `{"user":"","amount":0}` + "\n"
	cleanCSV  = "user,amount\nann,5\nzoë😀,-7\n,0\n"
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
		"title.txt":       "[Export]\n" + cleanCSV,
		"separators.csv":  cleanCSV + ",\n,,,\n",
		"order.csv":       "Note,AMOUNT,User\nx,5,ann\n,-7,zoë😀\ny,0,\n",
		"numbers.csv":     "user,amount\nann, +5 \nzoë😀,-7.00\n,\" 0\"\n",
		"padded.csv":      "amount , user\n5 , ann\n-7 , \"zoë😀\" \n0 , \n",
		"quoted.csv":      "\"user\",\"a\nnote\",\"amount\"\n\"ann\",\"x,\n\"\"y\"\"\",\"5\"\nzoë😀,5\" disk,-7\n\"\",,0\n",
		"latin-extra.csv": "user,amount,caf\xe9\nann,5,\xe9\nzoë😀,-7,\n,0,\n",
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
