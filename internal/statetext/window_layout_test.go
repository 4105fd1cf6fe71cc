package statetext

import (
	"fmt"
	"strings"
	"testing"

	"github.com/weir-io/weir/internal/codec"
	"github.com/weir-io/weir/internal/operator"
)

// windowState is the setting and the schemas of a state, as package operator declares them.
type windowState string

const (
	accField     = `{"name":"Acc","schema":{"kind":"slice","elem":"int64"}}`
	spanFields   = `{"name":"First","schema":"int64"},{"name":"Last","schema":"int64"},`
	timedRecords = `{"kind":"slice","elem":{"kind":"struct","fields":[{"name":"Time","schema":"int64"}]}}`

	tumbling windowState = `"tumbling windows of 1s in event time","subkey_schema":"int64","value_schema":{"kind":"struct","fields":[{"name":"Fired","schema":"bool"},` + accField + `]}`
	ofBytes  windowState = `"tumbling windows of 1s in event time","subkey_schema":"int64","value_schema":{"kind":"struct","fields":[{"name":"Acc","schema":"[]byte"}]}`
	ofBlanks windowState = `"tumbling windows of 1s in event time","subkey_schema":"int64","value_schema":{"kind":"struct","fields":[{"name":"Acc","schema":{"kind":"slice","elem":{"kind":"struct"}}}]}`
	counted  windowState = `"windows of 5 records","value_schema":{"kind":"struct","fields":[{"name":"Count","schema":"int64"},` + accField + `]}`
	sessions windowState = `"sessions with a gap of 1s in event time","value_schema":{"kind":"slice","elem":{"kind":"struct","fields":[` + spanFields + accField + `]}}`
	// At the watermark 500, its left records have expired up to the time 480, and its right ones up to 490.
	joined windowState = `"an interval from -10ms to 20ms","value_schema":{"kind":"struct","fields":[{"name":"Left","schema":` + timedRecords + `},{"name":"Right","schema":` + timedRecords + `}]}`
)

// with returns an export whose entries begin in line 4. Each is the fields that follow the key "k", unless it begins with a key.
func (w windowState) with(entries ...string) string {
	text := sampleLine(1) + sampleLine(6) + `{"type":"schema","operator":"op","state":"w","entries":0,"kind":"windows","key_schema":"string","setting":` + string(w) + "}\n"
	for _, entry := range entries {
		if !strings.HasPrefix(entry, `"key"`) {
			entry = `"key":"k",` + entry
		}
		text += `{"operator":"op","state":"w",` + entry + "}\n"
	}
	return text + `{"type":"end","states":1,"transactions":0}`
}

// waiting returns the value of a join whose records have these times, as in "1 2".
func waiting(left, right string) string {
	records := func(times string) string {
		var all []string
		for time := range strings.FieldsSeq(times) {
			all = append(all, `{"Time":`+time+`}`)
		}
		return "[" + strings.Join(all, ",") + "]"
	}
	return fmt.Sprintf(`"value":{"Left":%s,"Right":%s}`, records(left), records(right))
}

func TestDiffComparesRecordsHoweverTheyAreCut(t *testing.T) {
	const changed = `{"difference":"changed","operator":"op","state":"w","key":"k",`
	for name, c := range map[string]struct{ a, b, want string }{
		"tumbling windows": {
			a: tumbling.with(`"subkey":1,"value":{"Fired":true,"Acc":[1,2,3]}`, `"subkey":2,"value":{"Fired":false,"Acc":[4,5]}`, `"key":"l","subkey":1,"value":{"Fired":false,"Acc":[6]}`),
			b: tumbling.with(`"subkey":1,"value":{"Fired":true,"Acc":[3]}`, `"subkey":2,"value":{"Fired":false,"Acc":null}`, `"key":"l","subkey":1,"value":{"Fired":false,"Acc":[6]}`,
				`"subkey":1,"part":1,"value":{"Fired":false,"Acc":[1]}`, `"subkey":2,"part":2,"value":{"Fired":false,"Acc":[4,5]}`, `"subkey":1,"part":3,"value":{"Fired":false,"Acc":[2]}`),
		},
		"records in another order": {
			a:    tumbling.with(`"subkey":1,"value":{"Fired":false,"Acc":[1,2]}`),
			b:    tumbling.with(`"subkey":1,"value":{"Fired":false,"Acc":[1]}`, `"subkey":1,"part":1,"value":{"Fired":false,"Acc":[2]}`),
			want: changed + `"subkey":1,"a":{"Fired":false,"Acc":[1,2]},"b":{"Fired":false,"Acc":[2,1]}}`,
		},
		"records that are bytes": {
			a: ofBytes.with(`"subkey":1,"value":{"Acc":"AQI="}`),
			b: ofBytes.with(`"subkey":1,"value":{"Acc":"Ag=="}`, `"subkey":1,"part":1,"value":{"Acc":"AQ=="}`),
		},
		"records with no fields": {
			a: ofBlanks.with(`"subkey":1,"value":{"Acc":[{},{},{}]}`),
			b: ofBlanks.with(`"subkey":1,"value":{"Acc":[{}]}`, `"subkey":1,"part":1,"value":{"Acc":[{},{}]}`),
		},
		"count windows": {
			a: counted.with(`"value":{"Count":3,"Acc":[2,3]}`, `"part":1,"value":{"Count":1,"Acc":[1]}`),
			b: counted.with(`"value":{"Count":3,"Acc":[3]}`, `"part":1,"value":{"Count":2,"Acc":[1,2]}`),
		},
		"sessions": {
			a: sessions.with(`"value":[{"First":1,"Last":5,"Acc":[1,2,3]},{"First":9,"Last":20,"Acc":[4,5]}]`),
			b: sessions.with(`"value":[{"First":1,"Last":5,"Acc":[3]},{"First":9,"Last":20,"Acc":[5]}]`, `"part":1,"value":[{"First":1,"Last":5,"Acc":[2]}]`,
				`"part":2,"value":[{"First":9,"Last":12,"Acc":[4]}]`, `"part":3,"value":[{"First":1,"Last":3,"Acc":[1]}]`),
		},
		"a record in another session": {
			a:    sessions.with(`"value":[{"First":1,"Last":5,"Acc":[1]},{"First":9,"Last":20,"Acc":[3]}]`, `"part":1,"value":[{"First":1,"Last":5,"Acc":[2]}]`),
			b:    sessions.with(`"value":[{"First":1,"Last":5,"Acc":[1]},{"First":9,"Last":20,"Acc":[3]}]`, `"part":1,"value":[{"First":9,"Last":9,"Acc":[2]}]`),
			want: changed + `"a":[{"First":1,"Last":5,"Acc":[2,1]},{"First":9,"Last":20,"Acc":[3]}],"b":[{"First":1,"Last":5,"Acc":[1]},{"First":9,"Last":20,"Acc":[2,3]}]}`,
		},
		"a join": {
			a: joined.with(waiting("501 502 503", "504 505")),
			b: joined.with(waiting("503", "505"), `"part":1,`+waiting("501", ""), `"part":2,`+waiting("", "504"), `"part":3,`+waiting("502", "")),
		},
		"expired records": {
			a: joined.with(`"value":{"Left":[{"Time":481}],"Right":null}`),
			b: joined.with(waiting("", "490"), `"part":1,`+waiting("480 481", ""), `"key":"l",`+waiting("480", "490")),
		},
		"records that have not expired": {
			a:    joined.with(waiting("480 481", "490")),
			b:    joined.with(waiting("480", "490 491")),
			want: changed + `"a":{"Left":[{"Time":481}],"Right":null},"b":{"Left":null,"Right":[{"Time":491}]}}`,
		},
		"a join with no watermark": {
			a:    strings.Replace(joined.with(waiting("-100", "")), `"watermark":500`, `"watermark":null`, 1),
			b:    strings.Replace(joined.with(), `"watermark":500`, `"watermark":null`, 1),
			want: `{"difference":"only-a","operator":"op","state":"w","key":"k","a":{"Left":[{"Time":-100}],"Right":null}}`,
		},
	} {
		t.Run(name, func(t *testing.T) {
			for _, groups := range []string{"1", "7"} {
				mustEqual(t, differences(t, c.a, strings.Replace(c.b, `"key_groups":1`, `"key_groups":`+groups, 1), Filter{}), c.want)
			}
		})
	}
}

func TestAPartIsCheckedAgainstItsWindow(t *testing.T) {
	const noWindow = `: its window has no line without "part"`
	const session = `"value":[{"First":1,"Last":5,"Acc":[1]}]`
	for _, c := range []struct {
		text string
		line int
		says string
	}{
		{tumbling.with(`"subkey":1,"value":{"Fired":false,"Acc":[1]}`, `"subkey":2,"part":1,"value":{"Fired":false,"Acc":[1]}`), 5, `key "k", subkey 2, part 1` + noWindow},
		{counted.with(`"part":1,"value":{"Count":1,"Acc":[1]}`, `"key":"l","value":{"Count":1,"Acc":[1]}`), 4, `key "k", part 1` + noWindow},
		{counted.with(`"value":{"Count":1,"Acc":[1]}`, `"key":"l","part":1,"value":{"Count":1,"Acc":[1]}`), 5, `key "l", part 1` + noWindow},
		{sessions.with(`"part":1,` + session), 4, noWindow},
		{joined.with(`"part":1,` + waiting("1", "")), 4, noWindow},
		{counted.with(`"value":{"Count":4,"Acc":[5]}`, `"part":1,"value":{"Count":2,"Acc":[1,2]}`, `"part":2,"value":{"Count":4,"Acc":[3,4]}`), 6, "has 5 records, and its Count in line 4 is 4"},
		{sessions.with(session, `"part":1,"value":[{"First":6,"Last":6,"Acc":[1]}]`), 5, "its Last is 6, and no session in line 4"},
		{sessions.with(session, `"part":1,"value":[{"First":1,"Last":2,"Acc":[1]},{"First":4,"Last":5,"Acc":[1]}]`), 5, "it has 2 sessions"},
		{joined.with(waiting("9", "9"), `"part":1,`+waiting("1", "1")), 5, "either Left or Right"},
		{joined.with(waiting("9", "9"), `"part":1,`+waiting("", "")), 5, "either Left or Right"},
		{joined.with(waiting("9", "9"), `"part":1,`+waiting("2 1", "")), 5, "in Left the time 1 follows 2"},
		{joined.with(waiting("9", "9"), `"part":1,`+waiting("1 3", ""), `"part":2,`+waiting("", "1"), `"part":3,`+waiting("2 4", "")), 7, "in Left the time 2 follows 3 of line 5"},
		{joined.with(waiting("9", "5 9"), `"part":1,`+waiting("", "4 6")), 5, "in Right the time 6 comes before 5 of line 4"},
	} {
		_, _, err := tryImport(t, c.text, false)
		mustSay(t, err, fmt.Sprintf("line %d: state", c.line), c.says)
	}
}

func TestAJoinsPartsMayShareATime(t *testing.T) {
	s := imported(t, joined.with(waiting("3", ""), `"part":1,`+waiting("1 3", ""), `"part":2,`+waiting("3 3", "")))
	if count := s.State("op", "w").Count(); count != 3 {
		t.Fatalf("it has %d entries", count)
	}
}

func TestWindowsAreLaidOutAsTheOperatorsDeclareThem(t *testing.T) {
	records, err := codec.For[int64]()
	check(t, err)
	windows := func(shape operator.WindowShape) *operator.State {
		return operator.DeclareWindows[int64, []int64](operator.Windows{Shape: shape, Size: 5, Slide: 1, Collects: true}, records)
	}
	for _, c := range []struct {
		declared *operator.State
		want     windowSetting
		fields   []string
	}{
		{windows(operator.SlidingWindows), windowSetting{kind: numberedWindows}, []string{"Acc"}},
		{windows(operator.CountWindows), windowSetting{kind: countWindows, size: 5}, []string{"Count", "Acc"}},
		{windows(operator.SessionWindows), windowSetting{kind: sessionWindows}, []string{"First", "Last", "Acc"}},
		{operator.DeclareInterval[int64, int64](-90_001, 20), windowSetting{kind: intervalJoin, lifetimes: [2]int64{20, 90_001}}, []string{"Left", "Right", "Time"}},
	} {
		check(t, c.declared.Err)
		stored := c.declared.Stored[0]
		if got := parseWindowSetting(stored.Setting); got != c.want {
			t.Errorf("%q is read as %+v", stored.Setting, got)
		}
		for _, field := range c.fields {
			mustSay(t, string(stored.Value.AppendJSON(nil)), `{"name":"`+field+`","schema"`)
		}
	}
}
