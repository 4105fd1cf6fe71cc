package operator_test

import (
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/weir-io/weir/jobs"
)

func (p *pair) mustHaveLogged(lines int, first, last string) {
	p.Helper()
	if len(p.logged) != lines || p.logged[0] != first || !strings.HasSuffix(p.logged[lines-1], last) {
		p.Fatalf("the log has %d lines, want %d:\n%s", len(p.logged), lines, strings.Join(p.logged, "\n"))
	}
}

func TestTheFirstLateRecordsAreLoggedWithTheirPosition(t *testing.T) {
	records := append([]int64{60_000}, slices.Repeat([]int64{5}, 5000)...)
	p := startPair(t, scriptedSource{{Split: "b", Finished: true}, {Split: "a", Records: records}}, func(in jobs.Stream[int64]) {
		jobs.Collect(byValue(in), "op", jobs.Tumbling(time.Second), func(*jobs.Context[int64, int], jobs.Window, []int64) error { return nil })
	})
	p.read()
	p.read()
	p.mustHaveLogged(12, `operator "op": record 2 of split "a" of "in" is late and is dropped: `+
		"its time is 1970-01-01T00:00:00.005Z, and the watermark is 1970-01-01T00:00:59.999Z", "subtask 0 has had 1000 such records")
}

func TestTheFirstSkippedRecordsAreLoggedWithTheirCause(t *testing.T) {
	b := jobs.Batch[int64, int]{Split: "a"}
	for line := 1; line <= 500; line++ {
		b.Rejected = append(b.Rejected, jobs.Rejected{Position: fmt.Sprint("a:", line), Cause: "it is torn"})
	}
	p := startPairOf(t, 1<<10, scriptedSource{b}, func(in jobs.Stream[int64]) {
		jobs.Process(byValue(in), "op", func(*jobs.Context[int64, int], int64) error { return nil })
	}, jobs.SkipMalformed(true))
	p.read()
	p.mustHaveLogged(11, `operator "in" skips a malformed record: a:1: it is torn`, "a:100: it is torn; subtask 0 has had 100 such records")
}
