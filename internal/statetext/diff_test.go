package statetext

import (
	"bytes"
	"fmt"
	"slices"
	"strings"
	"testing"
)

func differences(t *testing.T, a, b string, f Filter) string {
	t.Helper()
	var out bytes.Buffer
	found, err := Diff(t.Context(), &out, imported(t, a), imported(t, b), f, t.TempDir())
	check(t, err)
	if found != uint64(strings.Count(out.String(), "\n")) {
		t.Fatalf("it counts %d in\n%s", found, &out)
	}
	return strings.TrimSpace(out.String())
}

func TestDiffPrintsWhatDiffersAndNoMore(t *testing.T) {
	for name, c := range map[string]struct {
		edits []string
		Filter
		want string
	}{
		"nothing": {},
		"what any two jobs differ in": {edits: []string{
			`"job_id":"0123456789abcdef"`, `"job_id":"bb"`, `"key_groups":1`, `"key_groups":9`, `"parallelism":3`, `"parallelism":1`, `"AQ=="`, `"Ag=="`,
			`1700000000000`, `1800000000000`, `"18446744073709551615"`, `0`, `"subtask":0,"index":0`, `"subtask":1,"index":1`, `"subkey":5`, `"subkey":1`, `"subkey":6`, `"subkey":2`,
		}},
		"an entry": {edits: []string{`"Total":12}`, `"Total":13}`, `"key":"bob","subkey":0`, `"key":"eve","subkey":0`}, want: `
{"difference":"changed","operator":"op","state":"totals","key":"ann","a":{"Count":2,"Total":12},"b":{"Count":2,"Total":13}}
{"difference":"only-a","operator":"op","state":"list","key":"bob","subkey":0,"a":true}
{"difference":"only-b","operator":"op","state":"list","key":"eve","subkey":0,"b":true}`},
		"a filter": {edits: []string{`"Total":12}`, `"Total":13}`, `"key":"bob","subkey":0`, `"key":"eve","subkey":0`, `"watermark":500`, `"watermark":501`},
			Filter: Filter{Keys: []string{"eve"}}, want: `
{"difference":"only-b","operator":"op","state":"list","key":"eve","subkey":0,"b":true}`},
		"times": {edits: []string{`"watermark":500`, `"watermark":501`, `"time":400`, `"time":401`, sampleLine(29), ""}, want: `
{"difference":"changed","type":"watermark","operator":"op","a":500,"b":501}
{"difference":"changed","type":"written","operator":"op","state":"totals/written","key":"ann","a":400,"b":401}
{"difference":"only-a","type":"timer","operator":"op","state":"due","key":"ann","time":"9223372036854775806"}`},
		"state that is not keyed": {edits: []string{`"Offset":40`, `"Offset":41`, `"18446744073709551615"`, `0`, `"value":"y"`, `"value":"x"`, `[1,2]`, `[2,1]`}, want: `
{"difference":"changed","type":"position","operator":"in","state":"splits","split":"t/0","a":{"records":4,"watermark":499,"position":{"Offset":40,"Stamp":"18446744073709551615"}},"b":{"records":4,"watermark":499,"position":{"Offset":41,"Stamp":0}}}
{"difference":"only-a","type":"element","operator":"in","state":"shared","a":"y"}
{"difference":"only-b","type":"element","operator":"in","state":"shared","b":"x"}
{"difference":"changed","type":"broadcast","operator":"op","state":"rules","a":[1,2],"b":[2,1]}`},
		"an added field": {edits: []string{
			`{"name":"Count","schema":"int32"}`, `{"name":"Max","schema":"int8"},{"name":"Count","schema":"int64"}`, `"Count":2,`, `"Max":1,"Count":3,`, `"Count":1,`, `"Max":9,"Count":1,`,
		}, want: `
{"difference":"changed","type":"schema","operator":"op","state":"totals","a":{"kind":"value","key_schema":"string","value_schema":"struct{Count int32; Total int64}"},"b":{"kind":"value","key_schema":"string","value_schema":"struct{Max int8; Count int64; Total int64}"}}
{"difference":"changed","operator":"op","state":"totals","key":"ann","a":{"Count":2,"Total":12},"b":{"Max":1,"Count":3,"Total":12}}`},
		"another key type": {edits: []string{`"subkey_schema":"string","value_schema":"float64"`, `"subkey_schema":"bool","value_schema":"float64"`, `"subkey":"m","value"`, `"subkey":true,"value"`}, want: `
{"difference":"changed","type":"schema","operator":"op","state":"map","a":{"kind":"map","key_schema":"string","subkey_schema":"string","value_schema":"float64"},"b":{"kind":"map","key_schema":"string","subkey_schema":"bool","value_schema":"float64"}}
{"difference":"only-a","operator":"op","state":"map","key":"ann","subkey":"m","a":1.5}
{"difference":"only-b","operator":"op","state":"map","key":"ann","subkey":true,"b":1.5}`},
		"a renamed state": {edits: []string{`"state":"rules","entries"`, `"state":"laws","entries"`, `"state":"rules","value"`, `"state":"laws","value"`}, want: `
{"difference":"only-a","type":"schema","operator":"op","state":"rules","a":{"kind":"broadcast","value_schema":"[]int8"}}
{"difference":"only-a","type":"broadcast","operator":"op","state":"rules","a":[1,2]}
{"difference":"only-b","type":"schema","operator":"op","state":"laws","b":{"kind":"broadcast","value_schema":"[]int8"}}
{"difference":"only-b","type":"broadcast","operator":"op","state":"laws","b":[1,2]}`},
	} {
		t.Run(name, func(t *testing.T) {
			mustEqual(t, differences(t, sample, edited(t, c.edits...), c.Filter), strings.TrimSpace(c.want))
		})
	}
}

func TestDiffMatchesKeysAcrossNumbersOfKeyGroups(t *testing.T) {
	var sides [2]string
	var want []string
	for key := range 600 {
		name := fmt.Sprintf(`"operator":"op","state":"map","key":"k%d","subkey":"%d"`, key/3, key%3)
		a, b := "{"+name+`,"value":1}`+"\n", "{"+name+`,"value":1}`+"\n"
		switch key % 7 {
		case 0:
			a = ""
			want = append(want, `{"difference":"only-b",`+name+`,"b":1}`)
		case 1:
			b = ""
			want = append(want, `{"difference":"only-a",`+name+`,"a":1}`)
		case 2:
			b = "{" + name + `,"value":2}` + "\n"
			want = append(want, `{"difference":"changed",`+name+`,"a":1,"b":2}`)
		}
		sides[0] += a
		sides[1] += b
	}
	slices.Sort(want)
	for _, groups := range [][2]string{{"16", "16"}, {"16", "5"}, {"1", "128"}} {
		in := func(side int) string { return edited(t, `"key_groups":1`, `"key_groups":`+groups[side]) + sides[side] }
		got := slices.Sorted(strings.SplitSeq(differences(t, in(0), in(1), Filter{}), "\n"))
		mustEqual(t, strings.Join(got, "\n"), strings.Join(want, "\n"))
	}
}
