package statetext

import (
	"fmt"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"
)

// withCollected returns the sample with a state of windows that collect their records, and some lines of it.
func withCollected(t *testing.T, lines ...string) string {
	const schema = `{"type":"schema","operator":"win","state":"collected","entries":%d,"kind":"windows","setting":"tumbling windows",` +
		`"key_schema":"string","subkey_schema":"int64","value_schema":{"kind":"struct","fields":[{"name":"Acc","schema":{"kind":"slice","elem":"string"}}]}}` + "\n"
	return edited(t, sampleLine(15), sampleLine(15)+fmt.Sprintf(schema, len(lines)), sampleLine(30), sampleLine(30)+strings.Join(lines, ""), `"states":11`, `"states":12`)
}

// collected returns a line of that state. Part 0 is the window itself.
func collected(window, part int, record string) string {
	var field string
	if part > 0 {
		field = fmt.Sprintf(`"part":%d,`, part)
	}
	return fmt.Sprintf(`{"operator":"win","state":"collected","key":"k","subkey":%d,%s"value":{"Acc":[%q]}}`+"\n", window, field, record)
}

func TestPartsKeepTheirOrderThroughImportAndExport(t *testing.T) {
	lines := []string{collected(-1, 0, "a"), collected(7, 0, "b")}
	for part := 1; part <= 300; part++ { // which take several rows
		lines = append(lines, collected([]int{-1, 7}[part/200], part, fmt.Sprint(part, strings.Repeat("r", 1000))))
	}
	shuffled := slices.Clone(lines)
	rand.New(rand.NewPCG(3, 3)).Shuffle(len(shuffled), func(i, j int) { shuffled[i], shuffled[j] = shuffled[j], shuffled[i] })
	s := imported(t, withCollected(t, shuffled...))
	mustEqual(t, exported(t, s, Filter{}), withCollected(t, lines...))
	mustSay(t, exported(t, s, Filter{Keys: []string{"k"}}), strings.Join(lines, ""))
}

func TestAStateWithNoSubkeyHasPartsToo(t *testing.T) {
	const part = `{"operator":"win","state":"windows","key":12,"part":1,"value":[{"First":9,"Last":20}]}` + "\n"
	const schema = `"entries":%d,"kind":"windows"`
	text := edited(t, sampleLine(30), sampleLine(30)+part, fmt.Sprintf(schema, 1), fmt.Sprintf(schema, 2))
	mustEqual(t, exported(t, imported(t, text), Filter{}), text)
	mustEqual(t, differences(t, sample, text, Filter{}), `{"difference":"only-b","operator":"win","state":"windows","key":12,"part":1,"b":[{"First":9,"Last":20}]}`)
}

func TestPartsAreNumberedAnewWhenOneIsLeftOut(t *testing.T) {
	s := imported(t, withCollected(t, collected(1, 0, "a"), collected(1, 2, "b"), collected(1, 9, "c")))
	mustEqual(t, exported(t, s, Filter{}), withCollected(t, collected(1, 0, "a"), collected(1, 1, "b"), collected(1, 2, "c")))
}

func TestAPartThatDoesNotFitIsRefusedByItsLine(t *testing.T) {
	for says, text := range map[string]string{
		`key "k", subkey 1, part 2 is in line 32 already`: withCollected(t, collected(1, 2, "a"), collected(1, 2, "b"), collected(1, 0, "c")),
		"part: 0 is not from 1":                           edited(t, `"key":12,`, `"key":12,"part":0,`),
		`the field "part" does not belong`:                edited(t, `"subkey":5,`, `"subkey":5,"part":1,`),
	} {
		_, _, err := tryImport(t, text, false)
		mustSay(t, err, says)
	}
}
