package statetext

import (
	"bytes"
	"errors"
	"fmt"
	"math"
	"strconv"

	"github.com/weir-io/weir/internal/codec"
)

// Many tools read every number as a float64, and so round large integers, even in
// lines that they are not asked to change. A line with large integers repeats them as
// strings in this field. An import uses those to tell rounding from an edit.
const exactField = "exact"

// minLargeDigits is the number of digits in codec.MaxExactInteger.
const minLargeDigits = 16

// hasLongDigits reports whether text has minLargeDigits digits in a row. It scans each
// window backwards, so that it can skip past the last character that is not a digit.
func hasLongDigits(text []byte) bool {
	for len(text) >= minLargeDigits {
		start := minLargeDigits
		for start > 0 && text[start-1] >= '0' && text[start-1] <= '9' {
			start--
		}
		if start == 0 {
			return true
		}
		text = text[start:]
	}
	return false
}

// asLarge returns an integer as a float64, and whether it is so large that this may have rounded it.
func asLarge(number []byte) (rounded float64, large bool) {
	if len(number) < minLargeDigits || bytes.ContainsAny(number, ".eE") {
		return 0, false
	}
	rounded, err := strconv.ParseFloat(string(number), 64)
	return rounded, err == nil && math.Abs(rounded) > codec.MaxExactInteger
}

// endWithExact ends a line that may be imported, and adds the exactField if it needs one.
func (p *printer) endWithExact() error {
	if p.err != nil || !hasLongDigits(p.line) {
		return p.end()
	}
	var large []string
	for number := range codec.Literal(p.line).Numbers() {
		if _, is := asLarge(number); is {
			large = append(large, string(number))
		}
	}
	if len(large) > 0 {
		printArray(p, exactField, large, appendText)
	}
	return p.end()
}

func appendText(dst []byte, text string) []byte { return codec.AppendText(dst, []byte(text)) }

// checkExact refuses a line in which a large integer looks like a tool's rounding.
func checkExact(line, listed codec.Literal) error {
	exact := map[string]bool{}
	sources := map[string]string{}
	for element := range listed.Elements() {
		if !element.IsString() {
			listed = nil
		} else if rounded, large := asLarge(element.Text()); large {
			exact[string(element.Text())] = true
			for _, spelling := range spellings(rounded) {
				sources[spelling] = string(element.Text())
			}
		}
	}
	if !listed.IsArray() {
		return errors.New(exactField + ": it is not an array of strings; keep it as it was exported, or leave it out")
	}
	const wayOut = "use a tool that keeps 64-bit integers, or put the number in quotes if you mean it"
	for number := range line.Numbers() {
		rounded, large := asLarge(number)
		if !large || exact[string(number)] {
			continue
		}
		if source := sources[string(number)]; source != "" {
			return fmt.Errorf("%s looks like %s after a tool has rounded it; %s", number, source, wayOut)
		}
		// Arithmetic on a float64 shows in the zeros that stand for its last digits.
		if all := spellings(rounded); string(number) == all[1] && all[0] != all[1] && !isRound(number) {
			return fmt.Errorf("%s looks like a number that a tool has rounded; %s", number, wayOut)
		}
	}
	return nil
}

// isRound reports whether a number ends in more zeros than rounding is likely to leave.
func isRound(number []byte) bool { return len(bytes.Trim(number, "-0")) < 15 }

// spellings returns how tools write a float64 with no exponent: with every
// digit, with the fewest that identify it, with 17, and with a spreadsheet's 15.
func spellings(f float64) (all [4]string) {
	all[0] = strconv.FormatFloat(f, 'f', 0, 64)
	all[1] = strconv.FormatFloat(f, 'f', -1, 64)
	for i, digits := range []int{17, 15} {
		mantissa, exponent, _ := bytes.Cut(strconv.AppendFloat(nil, f, 'e', digits-1, 64), []byte("e"))
		power, _ := strconv.Atoi(string(exponent))
		mantissa = append(bytes.Replace(mantissa, []byte("."), nil, 1), bytes.Repeat([]byte("0"), max(power+1-digits, 0))...)
		all[2+i] = string(mantissa[:len(mantissa)-max(digits-power-1, 0)])
	}
	return all
}
