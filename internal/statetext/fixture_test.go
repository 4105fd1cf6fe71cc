package statetext

import (
	"bytes"
	"fmt"
	"strings"
	"testing"

	"github.com/weir-io/weir/savepoint"
	"github.com/weir-io/weir/savepoint/objstorage"
)

// sample has a line of every type, and is in the order of an export.
const sample = `{"type":"header","version":2,"partial":false,"key_groups":1,"job_id":"0123456789abcdef","job_name":"j","checkpoint":7,"checkpoints":"/c/0123456789abcdef","backend":"badger","ancestors":[{"job_id":"aa","checkpoint":3,"rewound_after":1}],"rewound_after":4,"stopped":true,"drained":false,"committed":false}
{"type":"operator","operator":"in","name":"Input","parallelism":2,"watermark":null}
{"type":"schema","operator":"in","state":"splits","entries":1,"kind":"splits","topics":["t"],"value_schema":{"kind":"struct","name":"files.Position","fields":[{"name":"Offset","schema":"int64"},{"name":"Stamp","schema":"uint64"}]}}
{"type":"schema","operator":"in","state":"shared","entries":2,"kind":"split-list","value_schema":"string"}
{"type":"schema","operator":"in","state":"transactions","entries":1,"kind":"transactions","value_schema":"[]byte"}
{"type":"operator","operator":"op","name":"op","parallelism":3,"watermark":500}
{"type":"schema","operator":"op","state":"rules","entries":1,"kind":"broadcast","value_schema":{"kind":"slice","elem":"int8"}}
{"type":"schema","operator":"op","state":"totals/written","entries":1,"kind":"write-times","setting":"event time","key_schema":"string","subkey_schema":{"kind":"struct"},"value_schema":"int64"}
{"type":"schema","operator":"op","state":"totals","entries":2,"kind":"value","key_schema":"string","value_schema":{"kind":"struct","fields":[{"name":"Count","schema":"int32"},{"name":"Total","schema":"int64"}]}}
{"type":"schema","operator":"op","state":"list","entries":3,"kind":"list","key_schema":"string","subkey_schema":"int64","value_schema":"bool"}
{"type":"schema","operator":"op","state":"map/written","entries":1,"kind":"write-times","setting":"processing time","key_schema":"string","subkey_schema":"string","value_schema":"int64"}
{"type":"schema","operator":"op","state":"map","entries":1,"kind":"map","key_schema":"string","subkey_schema":"string","value_schema":"float64"}
{"type":"schema","operator":"op","state":"due","entries":1,"kind":"timers","setting":"event time","key_schema":"string","subkey_schema":"int64","value_schema":{"kind":"struct"}}
{"type":"operator","operator":"win","name":"win","parallelism":1,"watermark":"9223372036854775807"}
{"type":"schema","operator":"win","state":"windows","entries":1,"kind":"windows","setting":"sessions with a gap of 1s in event time","key_schema":"int64","value_schema":{"kind":"slice","elem":{"kind":"struct","fields":[{"name":"First","schema":"int64"},{"name":"Last","schema":"int64"}]}}}
{"type":"position","operator":"in","state":"splits","split":"t/0","records":4,"watermark":499,"position":{"Offset":40,"Stamp":"18446744073709551615"}}
{"type":"element","operator":"in","state":"shared","subtask":0,"index":0,"value":"x"}
{"type":"element","operator":"in","state":"shared","subtask":1,"index":0,"value":"y"}
{"type":"transaction","operator":"in","state":"transactions","id":"7/0","transaction":"AQ=="}
{"type":"broadcast","operator":"op","state":"rules","value":[1,2]}
{"type":"written","operator":"op","state":"totals/written","key":"ann","time":400}
{"operator":"op","state":"totals","key":"ann","value":{"Count":2,"Total":12}}
{"operator":"op","state":"totals","key":"bob","value":{"Count":1,"Total":1234567890123456789},"exact":["1234567890123456789"]}
{"operator":"op","state":"list","key":"ann","subkey":5,"value":true}
{"operator":"op","state":"list","key":"ann","subkey":6,"value":false}
{"operator":"op","state":"list","key":"bob","subkey":0,"value":true}
{"type":"written","operator":"op","state":"map/written","key":"ann","subkey":"m","time":1700000000000}
{"operator":"op","state":"map","key":"ann","subkey":"m","value":1.5}
{"type":"timer","operator":"op","state":"due","key":"ann","time":"9223372036854775806"}
{"operator":"win","state":"windows","key":12,"value":[{"First":1,"Last":5},{"First":9,"Last":20}]}
{"type":"end","states":11,"transactions":1}
`

func check(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// edited returns the sample after replacements, each of a text that it has once.
func edited(t testing.TB, oldAndNew ...string) string {
	t.Helper()
	text := sample
	for ; len(oldAndNew) > 0; oldAndNew = oldAndNew[2:] {
		if n := strings.Count(text, oldAndNew[0]); n != 1 {
			t.Fatalf("the sample has %s %d times", oldAndNew[0], n)
		}
		text = strings.Replace(text, oldAndNew[0], oldAndNew[1], 1)
	}
	return text
}

// sampleLine returns a line by its number.
func sampleLine(number int) string { return strings.SplitAfter(sample, "\n")[number-1] }

func tryImport(t testing.TB, text string, allowPartial bool) (_ *savepoint.Snapshot, notes string, _ error) {
	t.Helper()
	im, err := Read(t.Context(), strings.NewReader(text), ImportOptions{Scratch: t.TempDir(), AllowPartial: allowPartial})
	if err != nil {
		return nil, "", err
	}
	defer im.Close()
	parent, err := objstorage.Parse(t.TempDir())
	check(t, err)
	folder, err := im.Write(t.Context(), parent)
	check(t, err)
	s, err := savepoint.Open(t.Context(), folder)
	check(t, err)
	check(t, s.Verify(t.Context()))
	return s, strings.Join(im.Notes, "\n"), nil
}

func imported(t testing.TB, text string) *savepoint.Snapshot {
	t.Helper()
	s, _, err := tryImport(t, text, false)
	check(t, err)
	return s
}

func exported(t testing.TB, s *savepoint.Snapshot, f Filter) string {
	t.Helper()
	var out bytes.Buffer
	check(t, Export(t.Context(), &out, s, f))
	return out.String()
}

func mustSay(t testing.TB, said any, parts ...string) {
	t.Helper()
	for _, part := range parts {
		if !strings.Contains(fmt.Sprint(said), part) {
			t.Errorf("%.1000v\ndoes not say %q", said, part)
		}
	}
}

func mustEqual(t testing.TB, got, want string) {
	t.Helper()
	if got != want {
		t.Errorf("got\n%s\nwant\n%s", got, want)
	}
}
