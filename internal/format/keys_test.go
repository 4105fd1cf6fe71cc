package format

import (
	"fmt"
	"math/rand/v2"
	"strings"
	"testing"

	"github.com/weir-io/weir/jobs"
)

func TestEarlierRecordsDoNotChangeHowOneIsRead(t *testing.T) {
	keys := []string{`"user"`, `"USER" `, `"us\u0065r"`, `"users"`, `"use"`, `"amount"`, ` "Amount"`, `"amount":`, `""`, `"` + strings.Repeat("k", maxSpellingBytes) + `"`}
	random := rand.New(rand.NewPCG(1, 1))
	used, _ := NewDecoder[event](jobs.Dialect{})
	read := 0
	for n := range 5000 {
		members := make([]string, 1+random.IntN(4))
		for i := range members {
			key := keys[random.IntN(len(keys))]
			if random.IntN(10) == 0 {
				key = fmt.Sprintf(`"once-%d"`, n)
			}
			members[i] = fmt.Sprintf(`%s:"%d"`, key, i)
		}
		text := "{" + strings.Join(members, ",") + "}"
		var got event
		err := used.JSON([]byte(text), &got)
		if first, firstErr := fromJSON[event](t, text); got != first || fmt.Sprint(err) != fmt.Sprint(firstErr) {
			t.Fatalf("%s gave %v, %v; a new decoder gives %v, %v", text, got, err, first, firstErr)
		}
		if err == nil {
			read++
		}
	}
	if kept := len(used.root.keys.byText); kept != maxSpellings || read < 100 {
		t.Errorf("kept %d keys, and read %d records", kept, read)
	}
}

func TestAnErrorNamesAnEscapedKeyAfterAnEscapedValue(t *testing.T) {
	_, err := fromJSON[map[string]int](t, `{"caf\u00e9":"\u0078yz"}`)
	if err == nil || !strings.Contains(err.Error(), `key "café": "xyz"`) {
		t.Errorf("got %v", err)
	}
}
